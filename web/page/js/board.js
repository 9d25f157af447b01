// The list that lies over the transcript and covers all channels. The questions, the FAQ and a search take turns in it.
//
// A view has a `title`, `subject()`, and `load(subject, size)`, which gives `{entries, more}`. An entry has a `message`
// to open and may have a `section`. `render(entry, selected)` draws one, `controls()` go in the header, and `empty`
// stands for no entries. `detail(entry)` may fetch more for the selected one.

import { Cursor } from "../../viewer/js/cursor.js";
import { byId, el, redrawer } from "../../viewer/js/dom.js";
import { showFirstMark } from "../../viewer/js/transcript.js";
import { VirtualList } from "../../viewer/js/virtual-list.js";
import { ago, openMessage, segments } from "./cards.js";
import { Feed } from "./feed.js";
import { Lookup } from "./lookup.js";

const ENTRIES_A_PAGE = 50;
const SCOPES = new Map([
  [false, "All channels"],
  [true, "This channel"],
]);

export class Board {
  views = {};
  /** It stays while one of its entries is read in its thread. */
  #view = null;
  #onlyHere = false;
  #feed = null;
  #answer = null;
  #entries = new Map();
  #lookup = new Lookup(this, ({ name, ...subject }, size) => this.views[name].load(subject, size), ENTRIES_A_PAGE);
  #detail = new Lookup(this, () => this.#view.detail(this.cursor.item));
  #redraw = redrawer(byId("board").querySelector("header"));

  constructor(viewer) {
    this.viewer = viewer;
    this.list = new VirtualList(byId("entries"), {
      render: (entry, previous) => this.#row(entry, previous),
      version: (entry) => [entry.version, ago(entry.message.timestamp), JSON.stringify(this.#selection(entry))].join(),
      rowHeight: 80,
      sticky: "start",
      onDraw: () => {
        this.cursor.mark();
        this.list.body.querySelectorAll(".hit").forEach(showFirstMark);
      },
      onView: () => this.list.rows.has(this.list.items.at(-1)) && this.#lookup.grow(),
    });
    this.cursor = new Cursor(this.list, {
      onMove: () => this.list.show(this.list.items),
      onEnter: ({ message }) => openMessage(viewer, message),
    });
    for (const tab of byId("views").children) tab.addEventListener("click", () => this.open(tab.dataset.panel));
  }

  open(panel) {
    this.viewer.openPanel(panel);
    this.viewer.focus();
  }

  onChange() {
    this.viewer.draw();
  }

  refresh() {
    for (const lookup of [this.#lookup, this.#detail]) lookup.refresh();
  }

  /** Lets go of all that it has read. */
  close() {
    this.#feed?.close();
    for (const lookup of [this.#lookup, this.#detail]) lookup.forget();
    this.#feed = this.#view = null;
    this.#take(null);
  }

  draw() {
    const { viewer } = this;
    const name = viewer.query.text.trim() ? "search" : viewer.panel;
    const [view, shown] = [this.views[name] ?? null, viewer.covered && name in this.views];
    if (view !== this.#view) this.close();
    this.#view = view;
    viewer.cursor = shown ? this.cursor : viewer.transcript.cursor;
    byId("board").classList.toggle("shown", shown);
    for (const tab of byId("views").children) tab.ariaCurrent = tab.dataset.panel === name;
    if (!shown) return this.#take(this.#lookup.value);
    this.#feed ??= new Feed(null, { onFrame: (frame) => this.#hear(frame) });
    const channel = this.#onlyHere ? viewer.channel.name : null;
    const { value, error, loading } = this.#lookup.about({ name, channel, ...view.subject() });
    const controls = el("div", { class: "actions" }, view.controls(channel));
    this.#redraw([name, channel, controls.outerHTML], () => [
      el("h2", { id: "board-title" }, view.title),
      segments("Where", SCOPES, this.#onlyHere, (onlyHere) => {
        this.#onlyHere = onlyHere;
        this.draw();
      }),
      controls,
    ]);
    byId("no-entries").hidden = value?.entries.length > 0;
    byId("no-entries").textContent = error ?? (loading ? "Loading…" : view.empty);
    this.#take(value);
  }

  #hear({ type }) {
    if (type === "deleted" || type === "gap") return this.refresh();
    this.#detail.expire();
    if (type !== "message" || this.#view === this.views.search) this.#lookup.expire();
    this.viewer.drawSoon();
  }

  /** An entry keeps one object for as long as it stays in its section, and so keeps the cursor and its place. */
  #take(answer) {
    const isFirst = this.#answer === null && answer !== null;
    if (answer !== this.#answer) {
      const keyed = (answer?.entries ?? []).map((entry) => {
        const key = JSON.stringify([entry.section, entry.message.channel, entry.message.id]);
        return [key, Object.assign(this.#entries.get(key) ?? {}, entry, { version: JSON.stringify(entry) })];
      });
      [this.#answer, this.#entries] = [answer, new Map(keyed)];
    }
    const entries = [...this.#entries.values()];
    if (!entries.includes(this.cursor.item)) this.cursor.item = null;
    if (isFirst && this.#view.selectsFirst) this.cursor.item = entries[0] ?? null;
    this.list.show(entries, isFirst ? "start" : undefined);
  }

  /** Null for any entry but the selected one. */
  #selection(entry) {
    if (entry !== this.cursor.item) return null;
    const { channel, id } = entry.message;
    return { detail: this.#view.detail && this.#detail.about([channel, id]).value };
  }

  #row(entry, previous) {
    const onclick = ({ target }) => {
      if (target.closest("a, button") || !getSelection().isCollapsed) return;
      if (entry.opensOnClick) openMessage(this.viewer, entry.message);
      else this.cursor.go(entry);
    };
    return el(
      "article",
      { tabindex: -1, "data-id": entry.message.id, onclick },
      entry.section !== previous?.section && el("h3", {}, entry.section),
      this.#view.render(entry, this.#selection(entry)),
    );
  }
}
