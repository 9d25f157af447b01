// The line above the transcript that says what it has been narrowed to.

import { button, byId, el, link, redrawer } from "./dom.js";
import { count, people } from "./format.js";
import { badge } from "./legend.js";
import { stateTag } from "./tags.js";

export class Heading {
  #node = byId("heading");
  #redraw = redrawer(this.#node);

  constructor(viewer) {
    this.viewer = viewer;
  }

  /** `found` is what the search gave, if one is shown. */
  draw(found) {
    const { channel, view, threadId } = this.viewer;
    const origin = this.#origin();
    const thread = view === "thread" && [channel.threads.get(threadId), channel.lacksThread(threadId)];
    this.#node.hidden = !found && !thread;
    this.#redraw([channel.name, threadId, origin, found?.length, thread], () => {
      if (this.#node.hidden) return [];
      const back = button(`← ${origin}`, () => this.viewer.back());
      return [back, ...(thread ? this.#thread(...thread) : [tally(found)])];
    });
  }

  #origin() {
    const { view, query, panel, panels, fromPane, threads } = this.viewer;
    if (view !== "thread") return "All messages";
    if (fromPane === "threads") return threads.unanswered ? "Unanswered" : "Threads";
    return query.text.trim() ? "Results" : (panels.get(panel) ?? "All messages");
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
      badge(channel.legend.of(threadId)),
      el("div", { class: "about" }, el("h2", {}, el("bdi", {}, channel.titleOf(threadId))), facts),
      ...actions.forThread(thread),
    ];
  }
}

const tally = (found) => el("p", { class: "about", role: "status" }, count(found.length, "match", "matches"));
