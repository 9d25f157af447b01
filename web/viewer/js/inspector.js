// Why the selected message stands where it does, and what can be done with it.

import { bold, button, byId, closeButton, el, link, redrawer } from "./dom.js";
import { excerpt, isDoubtful, percent } from "./format.js";

const SOURCES = {
  reply: "Placed by its writer",
  correction: "Placed by a person",
  review: "Placed by a reviewer that read the later messages",
  rule: "Placed by rule",
};

export class Inspector {
  #node = byId("inspector");
  #redraw = redrawer(this.#node);

  constructor(viewer) {
    this.viewer = viewer;
  }

  draw(message) {
    const { viewer } = this;
    const parent = viewer.channel.known.get(message?.parent_id);
    this.#node.hidden = !message || message.kind === "system";
    const actions = this.#node.hidden ? [] : viewer.actions.forMessage(message);
    const labels = actions.map((action) => action && action.outerHTML);
    this.#redraw([message, parent, viewer.threadId, labels], () => {
      if (this.#node.hidden) return [];
      return [
        el(
          "div",
          { class: "about" },
          el("p", {}, place(message, parent)),
          el("p", { class: "facts" }, grounds(message), link(message.url, "Original")),
        ),
        el(
          "div",
          { class: "actions" },
          actions,
          message.parent_id && el("button", { onclick: () => viewer.goToParent() }, "Go to parent"),
          viewer.threadId === null
            ? button("Read thread", () => viewer.openThread(message.thread_id, message.id))
            : button("Show in channel", () => viewer.showInChannel(message)),
        ),
        closeButton("Close", () => viewer.deselect()),
      ];
    });
  }
}

function place(message, parent) {
  if (!message.parent_id) return "Starts a thread";
  if (!parent) return "Follows an earlier message";
  if (parent.deleted) return "Follows a deleted message";
  return ["Follows ", bold(parent.author), ": ", el("bdi", {}, excerpt(parent))];
}

function grounds(message) {
  const sure = `${percent(message.confidence)} sure of the thread`;
  const guess = isDoubtful(message) ? `A doubtful guess: the model is ${sure}` : `The model is ${sure}`;
  return el("span", {}, Object.hasOwn(SOURCES, message.source) ? SOURCES[message.source] : guess);
}
