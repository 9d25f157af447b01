// The messages, each in its thread's letter and colour.

import { drawArcs } from "./arcs.js";
import { Cursor } from "./cursor.js";
import { button, byId, el, svg } from "./dom.js";
import { isDoubtful, percent } from "./format.js";
import { nameplate } from "./legend.js";
import { outcomeTag } from "./tags.js";
import { richText } from "./text.js";
import { VirtualList } from "./virtual-list.js";

const PLACED = new Map([
  ["correction", "corrected"],
  ["review", "reviewed"],
]);

export class Transcript {
  #expanded = new WeakSet();
  #arcs = svg("svg", { class: "arcs", "aria-hidden": "true" });

  constructor(viewer, { onView, onSelect }) {
    this.viewer = viewer;
    this.list = new VirtualList(byId("transcript"), {
      render: (message, previous) => this.#row(message, previous),
      version: (message) =>
        [message.revision, this.#role(message), this.#expanded.has(message), viewer.query.text].join(),
      rowHeight: 32,
      sticky: "end",
      onDraw: () => this.#decorate(),
      onView,
    });
    this.cursor = new Cursor(this.list, {
      onMove: () => {
        this.#decorate();
        onSelect();
      },
      onEnter: (message) => viewer.openThread(message.thread_id, message.id),
    });
    this.list.scroller.append(this.#arcs);
  }

  #decorate() {
    this.cursor.mark();
    const texts = [...this.list.body.querySelectorAll(".message:not(.expanded) .text")];
    const overflows = texts.map((text) => bottomOf(text.lastElementChild) > text.clientHeight + 4);
    texts.forEach((text, index) => text.parentNode.classList.toggle("long", overflows[index]));
    for (const text of texts.filter((_, index) => overflows[index])) showFirstMark(text);
    drawArcs(this.#arcs, this.list, this.viewer.channel, this.cursor.item);
  }

  /** A question's outcome, or "answer". Outside its thread, only a question that waits stands out. */
  #role({ id }) {
    const { channel, view } = this.viewer;
    const outcome = channel.questions.get(id)?.outcome;
    if (view !== "thread" || !channel.live) return outcome === "ignored" ? outcome : null;
    return outcome ?? ([...channel.questions.values()].some((asked) => asked.answer_ids[0] === id) ? "answer" : null);
  }

  #toggle(message) {
    if (!this.#expanded.delete(message)) this.#expanded.add(message);
    const offset = this.list.rows.get(message).offsetTop - this.list.scroller.scrollTop;
    this.list.show(this.list.items, { item: message, offset: Math.max(0, offset) });
  }

  #row(message, previous) {
    const clock = this.viewer.clockOf(message);
    const day = clock.day(message.timestamp);
    const time = el(
      "time",
      { datetime: message.timestamp, title: clock.full(message.timestamp) },
      clock.time(message.timestamp),
    );
    return el(
      "article",
      { tabindex: -1, "data-id": message.id },
      (!previous || this.viewer.clockOf(previous).day(previous.timestamp) !== day) && el("h3", { class: "day" }, day),
      message.kind === "system"
        ? el("div", { class: "system" }, this.#text(message), time)
        : this.#message(message, time),
    );
  }

  #message(message, time) {
    const { viewer } = this;
    const { channel } = viewer;
    const { letter, colour } = channel.legend.of(message.thread_id);
    const [doubtful, expanded] = [isDoubtful(message), this.#expanded.has(message)];
    const open = () => viewer.openThread(message.thread_id, message.id);
    const onclick = ({ target }) => {
      if (target.closest("a, button") || !getSelection().isCollapsed) return;
      if (viewer.view === "search") open();
      else this.cursor.go(message);
    };
    const label = `Read thread ${letter}`;
    const style = { minWidth: `${Math.max(22, 8 + 9 * letter.length)}px` }; // so that the columns line up
    const kinds = ["message", message.kind === "action" && "action", doubtful && "doubtful", expanded && "expanded"];
    return el(
      "div",
      { class: kinds.filter(Boolean).join(" "), "data-colour": colour, onclick },
      el(
        "button",
        {
          class: message.parent_id ? "badge" : "badge filled",
          title: label,
          "aria-label": label,
          style,
          onclick: open,
        },
        letter,
      ),
      nameplate(message.author, channel.legend.person(message)),
      el(
        "div",
        { class: "body" },
        this.#text(message),
        button(expanded ? "Show less" : "Show more", () => this.#toggle(message), "more"),
      ),
      el(
        "span",
        { class: "notes" },
        message.bot && el("span", { class: "tag" }, "bot"),
        outcomeTag(this.#role(message)),
        PLACED.has(message.source) && el("span", { class: "tag" }, PLACED.get(message.source)),
        doubtful && el("span", { class: "tag guess" }, `doubtful ${percent(message.confidence)}`),
        time,
      ),
    );
  }

  #text(message) {
    const absent = message.deleted ? "Deleted" : !message.text.trim() && "No text";
    if (absent) return el("div", { class: "text absent" }, absent);
    return el("div", { class: "text" }, richText(message.text.trimEnd(), this.viewer.query.highlight));
  }
}

const bottomOf = (node) => (node ? node.offsetTop + node.offsetHeight : 0);

/** A folded message shows the part in which the search found something. */
export function showFirstMark(text) {
  const mark = text.querySelector("mark");
  if (!mark) return;
  const depth = mark.getBoundingClientRect().top - text.getBoundingClientRect().top + text.scrollTop;
  text.scrollTop = depth > text.clientHeight * 0.7 ? depth - text.clientHeight / 3 : 0;
}
