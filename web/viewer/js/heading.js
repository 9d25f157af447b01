// The line above the transcript that says what it has been narrowed to.

import { button, byId, el, link, redrawer } from "./dom.js";
import { badge } from "./marks.js";
import { stateTag } from "./thread-list.js";
import { count, people } from "./wording.js";

export class Heading {
  #node = byId("heading");
  #redraw = redrawer(this.#node);

  constructor(viewer) {
    this.viewer = viewer;
  }

  /** `found` is what the search gave, if one is shown. */
  draw(found) {
    const { channel, view, threadId, query, digest } = this.viewer;
    const origin = view === "thread" && (query.text.trim() ? "Results" : digest && "Digest");
    const matches = found && !found.loading && !found.error && [found.messages.length, found.more];
    const thread = view === "thread" && [channel.threads.get(threadId), channel.lacksThread(threadId)];
    this.#node.hidden = !found && !thread;
    this.#redraw([channel.name, threadId, origin, matches, thread], () => {
      if (this.#node.hidden) return [];
      const back = button(`← ${origin || "All messages"}`, () => this.viewer.back());
      return [back, ...(thread ? this.#thread(...thread) : [tally(matches)])];
    });
  }

  #thread(thread, lacking) {
    const { channel, threadId, actions } = this.viewer;
    if (!thread) return [el("div", { class: "about" }, el("h2", {}, lacking ? "No such thread" : ""))];
    const facts = el(
      "p",
      { class: "facts" },
      el("span", {}, people(thread.participants)),
      el("span", {}, count(thread.size, "message")),
      stateTag(thread),
      link(thread.url, "Original"),
    );
    return [
      badge(channel.marks.of(threadId)),
      el("div", { class: "about" }, el("h2", {}, el("bdi", {}, channel.titleOf(threadId))), facts),
      ...actions.forThread(thread),
    ];
  }
}

function tally(matches) {
  const [shown, more] = matches || [];
  const text = more ? `The latest ${shown} matches; scroll up for more` : matches && count(shown, "match", "matches");
  return el("p", { class: "about", role: "status" }, text);
}
