// Numbers, times and messages as short phrases.

import { withEmoji } from "./text.js";

const DOUBTFUL = Number(document.documentElement.dataset.doubtful);
const DAY = 86_400_000;

export const isDoubtful = (message) => message.kind !== "system" && (message.confidence ?? 1) < DOUBTFUL;

export const percent = (probability) => `${Math.floor(probability * 100)}%`;

export const count = (number, noun, plural = `${noun}s`) =>
  `${number.toLocaleString()} ${number === 1 ? noun : plural}`;

export const excerpt = (message) =>
  message.deleted ? "(deleted)" : withEmoji(message.text.trim().slice(0, 300)).toWellFormed() || "(no text)";

export function people(names) {
  const shown = names.slice(0, 3).map((name) => `\u2068${name}\u2069`); // isolated, in case one runs right to left
  return shown.join(", ") + (names.length > 3 ? ` +${names.length - 3}` : "");
}

/** Formatters of timestamps in one time zone; by default the reader's. */
export function clockIn(timeZone, { named = true } = {}) {
  const formatter = (options, undated) => {
    const format = new Intl.DateTimeFormat(undefined, { timeZone, ...options });
    return (timestamp) => {
      const moment = new Date(timestamp);
      if (moment.getUTCFullYear() !== 1970) return format.format(moment);
      // A log that gives no dates is read as starting on 1970-01-01, UTC.
      return undated(`Day ${Math.floor(moment / DAY) + 1}`, moment.toISOString().slice(11, 16));
    };
  };
  const both = (day, time) => `${day}, ${time}`;
  const hours = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  const time = formatter(hours, (_, time) => time);
  const day = formatter({ dateStyle: "full" }, (day) => day);
  const dated = formatter({ day: "numeric", month: "short", year: "numeric", ...hours }, both);
  return {
    time,
    day,
    date: formatter({ dateStyle: "medium" }, (day) => day),
    full: formatter({ dateStyle: "medium", timeStyle: named ? "long" : "medium" }, both),
    /** The time alone if it falls on the same day as `reference`. */
    near: (timestamp, reference) => (reference && day(timestamp) === day(reference) ? time : dated)(timestamp),
  };
}
