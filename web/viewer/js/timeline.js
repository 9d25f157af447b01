// The threads around the view as lanes. Messages are evenly spaced, so that a quiet night takes no room.

import { byId, el, redrawer } from "./dom.js";
import { isDoubtful } from "./format.js";
import { badge } from "./legend.js";

const PIXELS_A_MESSAGE = 13;
const FEWEST_SLOTS = 16;
const ROOMY_LANES = 5;

export class Timeline {
  #node = byId("timeline");
  #redraw = redrawer(this.#node);
  #inView = el("div", { class: "in-view" });

  constructor(viewer) {
    this.viewer = viewer;
  }

  draw(visible) {
    const { channel, threadId } = this.viewer;
    const width = this.#node.clientWidth;
    const shown = around(
      visible[0],
      channel,
      threadId,
      Math.max(FEWEST_SLOTS * 2, Math.round(width / PIXELS_A_MESSAGE)),
    );
    const x = (slot) => (100 * slot) / Math.max(shown.length, FEWEST_SLOTS);
    const spans = spansOf(shown);
    const key = [
      channel.name,
      threadId,
      width,
      shown.map((m) => [m.id, m.revision]),
      spans.map((s) => channel.titleOf(s.id)),
    ];
    this.#redraw(key, () => {
      const lanes = pack(spans);
      this.#node.classList.toggle("crowded", lanes > ROOMY_LANES + 1);
      const drawn = spans.map((span) => this.#span(span, shown, x, lanes));
      return [this.#inView, ...this.#ticks(shown, x, width), ...drawn];
    });
    const inView = (message) => message.seq >= visible[0]?.seq && message.seq <= visible.at(-1)?.seq;
    const [first, last] = [shown.findIndex(inView), shown.findLastIndex(inView)];
    this.#inView.hidden = first < 0 || last - first + 1 === shown.length;
    Object.assign(this.#inView.style, { left: `${x(first)}%`, width: `${x(last - first + 1)}%` });
  }

  #span({ id, slots, lane, until }, shown, x, lanes) {
    const { channel, threadId } = this.viewer;
    const [symbol, title] = [channel.legend.of(id), channel.titleOf(id)];
    const room = (until ?? Math.max(shown.length, FEWEST_SLOTS)) - slots[0];
    const along = (slot) => `${(100 * (slot - slots[0])) / room}%`;
    const dot = (slot) =>
      el("i", { class: isDoubtful(shown[slot]) ? "dot doubtful" : "dot", style: { left: along(slot) } });
    return el(
      "button",
      {
        class: threadId !== null && threadId !== id ? "lane faded" : "lane",
        "data-colour": symbol.colour,
        "aria-label": `Thread ${symbol.letter}: ${title}`,
        title,
        tabindex: -1, // the list of threads offers the same to the keyboard
        style: {
          left: `${x(slots[0])}%`,
          width: `${x(room)}%`,
          top: `${(100 * lane) / lanes}%`,
          height: `${100 / lanes}%`,
        },
        onclick: () => this.viewer.openThread(id),
      },
      el("i", { class: "strand", style: { width: along(slots.at(-1)) } }),
      slots.slice(1).map(dot),
      badge(symbol),
      el("bdi", {}, title),
    );
  }

  #ticks(shown, x, width) {
    const every = Math.ceil((Math.max(shown.length, FEWEST_SLOTS) * 150) / Math.max(width, 1));
    const ticks = [];
    for (let slot = 0; slot < shown.length && x(slot) < 92; slot += every) {
      const label = this.viewer
        .clockOf(shown[slot])
        .near(shown[slot].timestamp, shown[Math.max(0, slot - every)].timestamp);
      ticks.push(el("span", { class: "tick", style: { left: `${x(slot)}%` } }, label));
    }
    return ticks;
  }
}

/** About `size` messages around `first`. The range moves in steps, so that the lanes hold still while one reads. */
function around(first, channel, threadId, size) {
  let { messages } = channel;
  if (first && !messages.includes(first)) messages = channel.messagesOf(threadId);
  const step = Math.ceil(size / 3);
  const start = Math.floor(Math.max(0, messages.indexOf(first) - step / 2) / step) * step;
  const from = Math.max(0, Math.min(start, messages.length - size));
  return messages.slice(from, from + size).filter((message) => message.kind !== "system");
}

function spansOf(shown) {
  const spans = new Map();
  shown.forEach(({ thread_id: id }, slot) => {
    if (!spans.has(id)) spans.set(id, { id, slots: [] });
    spans.get(id).slots.push(slot);
  });
  return [...spans.values()];
}

/** Gives each span the lane that has been free longest, and returns the number of lanes. */
function pack(spans) {
  const latest = [];
  for (const span of spans) {
    const [free] = latest
      .filter((other) => other.slots.at(-1) + 2 < span.slots[0])
      .sort((a, b) => a.slots.at(-1) - b.slots.at(-1));
    const reused = latest.length >= ROOMY_LANES && free;
    if (reused) free.until = span.slots[0];
    span.lane = reused ? free.lane : latest.length;
    latest[span.lane] = span;
  }
  return Math.max(latest.length, ROOMY_LANES);
}
