// Keys that work anywhere on the page, and their list in the help.

import { byId, el } from "./dom.js";
import { showPane } from "./frame.js";

export const isTyping = (event) =>
  event.ctrlKey || event.metaKey || event.altKey || Boolean(event.target.closest("input, textarea, select, dialog"));

function describeKey(label, meaning) {
  byId("keys").append(el("dt", {}, el("kbd", {}, label)), el("dd", {}, meaning));
}

/** Each of several `keys`, such as the digits, does the same. */
export function bindKey(keys, meaning, act) {
  const all = [keys].flat();
  describeKey(all.length > 1 ? `${all[0]}–${all.at(-1)}` : keys, meaning);
  document.addEventListener("keydown", (event) => {
    if (!all.includes(event.key) || event.defaultPrevented || isTyping(event)) return;
    event.preventDefault();
    act(event);
  });
}

export function bindShortcuts(viewer) {
  const { threads } = viewer;
  const listThreads = (unanswered) => {
    showPane("threads");
    threads.choose(unanswered);
    threads.cursor.step(-Infinity);
  };
  bindKey("j", "Next message (or ↓)", () => viewer.cursor.step(1));
  bindKey("k", "Previous message (or ↑)", () => viewer.cursor.step(-1));
  describeKey("Enter", "Read its thread");
  bindKey("p", "Go to its parent", () => viewer.goToParent());
  bindKey("c", "Show it in its channel", () => viewer.selected && viewer.showInChannel(viewer.selected));
  bindKey("Escape", "Go back", () => viewer.back());
  bindKey("t", "Go to the threads", () => listThreads(false));
  bindKey("u", "Go to the unanswered questions", () => listThreads(true));
  bindKey("/", "Search", () => byId("search").focus());
  bindKey("?", "This help", () => byId("help").showModal());
  byId("search").addEventListener("keydown", (event) => {
    if (event.isComposing || !["Escape", "Enter"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Escape") viewer.back();
    else viewer.cursor.step(1);
  });
}
