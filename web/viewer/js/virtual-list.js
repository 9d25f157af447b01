// A list of any length with rows of any height. Only the rows near the view exist; two spacers stand for the rest.

import { el } from "./dom.js";

const SPARE_ROWS = 20;
const EDGE_PIXELS = 200;
const MOST_PIXELS = 8e6; // browsers cannot scroll an element much taller

export class VirtualList {
  items = [];
  /** The rows that exist, in order, by item. */
  rows = new Map();
  #start = 0;
  #rest = { scrollTop: -1, place: "start" };

  /**
   * `render(item, previous)` makes a row, `rowHeight` is a short row's height, and `sticky` is "start", "end" or
   * null. A row is made again when `version(item)` changes.
   */
  constructor(scroller, { render, version, rowHeight, sticky, onDraw, onView }) {
    Object.assign(this, { scroller, render, version, rowHeight, sticky, onDraw, onView });
    [this.above, this.body, this.below] = [el("div"), el("div"), el("div")];
    scroller.classList.add("virtual");
    scroller.append(this.above, this.body, this.below);
    scroller.addEventListener("scroll", () => this.#scrolled(), { passive: true });
    // By now the rows have wrapped anew, so the place to keep is the one noted before.
    new ResizeObserver(() => this.show(this.items, this.#rest.place)).observe(scroller);
  }

  /** Shows `items`. `place` is "start", "end" or `{item, offset}`; by default what is in view stays where it is. */
  show(items, place = this.place()) {
    this.items = items;
    const last = items.length - 1;
    const index = place === "start" ? 0 : place === "end" ? last : items.indexOf(place.item);
    const centre = index < 0 ? Math.min(place.index ?? 0, last) : index;
    this.#draw(centre);
    const top =
      place === "end" ? this.scroller.scrollHeight : (this.rows.get(items[centre])?.offsetTop ?? 0) - place.offset;
    const wanted = place === "start" ? 0 : top;
    if (Math.abs(this.scroller.scrollTop - wanted) >= 1) this.scroller.scrollTop = wanted;
    this.#note();
    this.onDraw();
    this.onView();
  }

  place() {
    if (this.scroller.scrollTop !== this.#rest.scrollTop) this.#note();
    return this.#rest.place;
  }

  /** Whether the view rests at the `sticky` end, and so stays there as items arrive. */
  get pinned() {
    return this.place() === this.sticky;
  }

  visible() {
    const { scrollTop, clientHeight } = this.scroller;
    const inView = (row) => row.offsetTop + row.offsetHeight > scrollTop && row.offsetTop < scrollTop + clientHeight;
    return [...this.rows].filter(([, row]) => inView(row)).map(([item]) => item);
  }

  reveal(item) {
    if (!this.rows.has(item)) this.show(this.items, { item, offset: this.scroller.clientHeight / 3 });
    this.rows.get(item)?.scrollIntoView({ block: "nearest" });
    this.#scrolled();
  }

  #note() {
    const place = this.sticky && this.#at(this.sticky) ? this.sticky : this.#anchor();
    this.#rest = { scrollTop: this.scroller.scrollTop, place };
  }

  #at(end) {
    const { scrollTop, scrollHeight, clientHeight } = this.scroller;
    return (end === "start" ? scrollTop : scrollHeight - clientHeight - scrollTop) < 4;
  }

  get #unit() {
    return Math.min(this.rowHeight, MOST_PIXELS / this.items.length);
  }

  #anchor() {
    const { scrollTop } = this.scroller;
    const [item] = this.visible();
    const row = this.rows.get(item);
    if (row) return { item, index: row.getAttribute("aria-posinset") - 1, offset: row.offsetTop - scrollTop };
    // The scroll bar was dragged into a spacer.
    const beyond = scrollTop - this.below.offsetTop;
    const index = beyond < 0 ? scrollTop / this.#unit : this.#start + this.rows.size + beyond / this.#unit;
    return { index: Math.floor(index), offset: 0 };
  }

  #scrolled() {
    const { scrollTop, clientHeight } = this.scroller;
    const place = this.place();
    const lacksAbove = this.#start > 0 && scrollTop < this.body.offsetTop + EDGE_PIXELS;
    const lacksBelow =
      this.#start + this.rows.size < this.items.length && scrollTop + clientHeight > this.below.offsetTop - EDGE_PIXELS;
    if (lacksAbove || lacksBelow) this.show(this.items, ["start", "end"].find((end) => this.#at(end)) ?? place);
    else this.onView();
  }

  #draw(centre) {
    const reach = Math.ceil(this.scroller.clientHeight / this.rowHeight) + SPARE_ROWS;
    const [start, end] = [Math.max(0, centre - reach), Math.min(this.items.length, centre + reach)];
    const focused = [...this.rows].find(([, row]) => row.contains(document.activeElement))?.[0];
    const rows = new Map();
    for (let index = start; index < end; index++) rows.set(this.items[index], this.#row(index));
    for (const [item, row] of this.rows) if (rows.get(item) !== row) row.remove();
    // Rows that stay are not touched, so selected text stays selected.
    let next = this.body.firstChild;
    for (const row of rows.values()) {
      if (row === next) next = next.nextSibling;
      else this.body.insertBefore(row, next);
    }
    this.rows = rows;
    this.#start = start;
    this.above.style.height = `${Math.round(start * this.#unit)}px`;
    this.below.style.height = `${Math.round((this.items.length - end) * this.#unit)}px`;
    if (focused && !this.scroller.contains(document.activeElement)) {
      (rows.get(focused) ?? this.scroller).focus({ preventScroll: true });
    }
  }

  #row(index) {
    const [item, previous] = [this.items[index], this.items[index - 1]];
    let row = this.rows.get(item);
    const version = this.version(item);
    if (!row || row.drawn.version !== version || row.drawn.previous !== previous) {
      row = Object.assign(this.render(item, previous), { drawn: { version, previous } });
    }
    row.setAttribute("aria-posinset", index + 1);
    row.setAttribute("aria-setsize", this.items.length);
    return row;
  }
}
