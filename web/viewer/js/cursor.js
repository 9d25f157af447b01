// The keyboard's place in a virtual list. Only that row's controls take Tab, so a long list is no trap.

import { isTyping } from "./keys.js";

const STEPS = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };

export class Cursor {
  item = null;

  constructor(list, { onMove = () => {}, onEnter }) {
    Object.assign(this, { list, onMove });
    list.scroller.addEventListener("keydown", (event) => {
      if (isTyping(event)) return;
      if (Object.hasOwn(STEPS, event.key)) this.step(STEPS[event.key]);
      else if (event.key === "Enter" && this.item && !event.target.closest("a, button")) onEnter(this.item);
      else return;
      event.preventDefault();
    });
  }

  step(by) {
    const { items } = this.list;
    const from = items.indexOf(this.item);
    if (items.length === 0) return;
    if (from < 0 && Math.abs(by) === 1) this.go(this.list.visible().at(by > 0 ? 0 : -1));
    else this.go(items[Math.max(0, Math.min(items.length - 1, from + by))]);
  }

  go(item) {
    this.set(item);
    this.list.reveal(item);
    this.list.rows.get(item)?.focus({ preventScroll: true });
  }

  set(item) {
    this.item = item;
    this.mark();
    this.onMove(item);
  }

  mark() {
    for (const [item, row] of this.list.rows) {
      row.classList.toggle("selected", item === this.item);
      for (const control of row.querySelectorAll("a, button")) control.tabIndex = item === this.item ? 0 : -1;
    }
  }
}
