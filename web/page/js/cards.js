// Questions, answers and hits as the page's lists show them. Each card leads to its message, in whichever channel.

import { bold, button, el, link } from "../../viewer/js/dom.js";
import { excerpt, people } from "../../viewer/js/format.js";
import { outcomeTag } from "../../viewer/js/tags.js";
import { richText } from "../../viewer/js/text.js";

const AGO = new Intl.RelativeTimeFormat("en");
const MINUTES = Object.entries({ year: 525_600, month: 43_800, day: 1440, hour: 60, minute: 1 });

export const openMessage = (viewer, { channel, thread_id: threadId, id }) => viewer.openThread(threadId, id, channel);

export function ago(timestamp) {
  const minutes = (Date.now() - Date.parse(timestamp)) / 60_000;
  const [unit, length] = MINUTES.find(([, size]) => minutes >= size) ?? [];
  return unit ? AGO.format(-Math.floor(minutes / length), unit) : "just now";
}

/** Where and when it was said. A log without dates, which is read as starting in 1970, has no ages. */
export function whereabouts(viewer, message) {
  const { channel, timestamp, url } = message;
  const full = viewer.clockOf(message).full(timestamp);
  return [
    viewer.view !== "digest" && el("bdi", { class: "place" }, channel),
    el("time", { datetime: timestamp, title: full }, timestamp.startsWith("1970") ? full : ago(timestamp)),
    link(url, "Original"),
  ];
}

export const titleButton = (viewer, message, title) =>
  button(el("bdi", {}, excerpt({ text: title || message.text })), () => openMessage(viewer, message), "title");

export const card = (viewer, message, { title, facts, lines, placed = true }) =>
  el(
    "div",
    { class: "card" },
    titleButton(viewer, message, title),
    el("p", { class: "facts" }, facts, placed && whereabouts(viewer, message)),
    lines,
  );

export const quote = ({ author, text }, kind) =>
  el("div", { class: `excerpt ${kind}` }, bold(author), " ", richText(text.trim()));

export const answerOf = ({ answer, answer_text: text }) => answer && quote({ ...answer, text }, "answer");

/** `tag` goes before its outcome, `text` above its answer, and `lines` under that. */
export const questionCard = (viewer, question, { tag, text, lines } = {}) =>
  card(viewer, question, {
    title: question.title,
    facts: [tag, outcomeTag(question.outcome), el("span", {}, people([question.author]))],
    lines: [text, answerOf(question), lines],
  });

/** A row of buttons of which one is chosen. `choices` has their labels by value. */
export const segments = (label, choices, chosen, onChoose) =>
  el(
    "div",
    { class: "segments", role: "group", "aria-label": label },
    [...choices].map(([value, text]) =>
      el("button", { "aria-pressed": String(value === chosen), onclick: () => onChoose(value) }, text),
    ),
  );
