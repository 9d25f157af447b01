// The threads beside the transcript: all of them, or the questions that nobody has answered.

import { Cursor } from "./cursor.js";
import { button, byId, el, link } from "./dom.js";
import { count, excerpt, people } from "./format.js";
import { badge } from "./legend.js";
import { stateTag, waitingTag } from "./tags.js";
import { VirtualList } from "./virtual-list.js";

export class ThreadList {
  unanswered = false;
  #followed;
  #tabs = [byId("all-threads"), byId("unanswered")];

  constructor(viewer) {
    this.viewer = viewer;
    this.list = new VirtualList(byId("threads"), {
      render: (item) => (item.thread_id ? this.#question(item) : this.#card(item)),
      version: ({ id, thread_id: threadId, revision }) =>
        [revision, viewer.channel.threads.get(threadId)?.revision, viewer.channel.questions.get(id)?.title].join(),
      rowHeight: 70,
      sticky: "start",
      onDraw: () => this.#mark(),
      onView: () => {
        const { items, rows } = this.list;
        if (items.length === 0 || rows.has(items.at(-1))) viewer.channel.loadThreads(this.unanswered);
      },
    });
    this.cursor = new Cursor(this.list, { onEnter: (item) => this.#open(item) });
    this.#tabs.forEach((tab, index) => tab.addEventListener("click", () => this.choose(index === 1)));
  }

  choose(unanswered) {
    this.unanswered = unanswered;
    this.draw("start");
  }

  draw(place) {
    const { channel } = this.viewer;
    const lists = [channel.listThreads(), channel.listUnanswered()];
    this.#tabs.forEach((tab, index) => {
      const more = channel.hasMoreThreads(index === 1) ? "+" : "";
      tab.setAttribute("aria-pressed", this.unanswered === (index === 1));
      tab.querySelector(".count").textContent = lists[index].length.toLocaleString() + more;
    });
    const threads = lists[Number(this.unanswered)];
    byId("no-threads").hidden = threads.length > 0 || !channel.loaded;
    byId("no-threads").textContent = this.unanswered ? "No question is waiting for an answer." : "No threads yet.";
    this.list.show(threads, place);
  }

  /** Keeps a file's list beside the part of the transcript that is being read. */
  follow(visible) {
    const first = visible.find((message) => !message.parent_id && message.kind !== "system");
    if (!first || first === this.#followed || this.unanswered) return;
    this.#followed = first;
    const item = this.viewer.channel.threads.get(first.thread_id);
    if (item && !this.list.visible().includes(item)) this.list.show(this.list.items, { item, offset: 0 });
  }

  #mark() {
    this.cursor.mark();
    for (const [item, card] of this.list.rows)
      card.setAttribute("aria-current", (item.thread_id ?? item.id) === this.viewer.threadId);
  }

  /** An item is a thread, or a message that asks something. */
  #open(item) {
    if (item.thread_id) this.viewer.openThread(item.thread_id, item.id);
    else this.viewer.openThread(item.id);
  }

  #card(thread) {
    const state = stateTag(thread);
    return this.#entry(thread, this.viewer.channel.titleOf(thread.id), people(thread.participants), [
      el("span", {}, count(thread.size, "message")),
      this.#time(thread.updated_at, thread.id, "Last activity"),
      state,
      state && link(thread.url, "Original"),
    ]);
  }

  #question(message) {
    const { channel } = this.viewer;
    const thread = channel.threads.get(message.thread_id);
    const title = excerpt({ text: channel.questions.get(message.id).title || message.text });
    const within = thread && message.id !== thread.id ? `, in “${channel.titleOf(thread.id)}”` : "";
    return this.#entry(message, title, people([message.author]) + within, [
      this.#time(message.timestamp, message.id, "Asked"),
      waitingTag(thread),
      link(message.url, "Original"),
    ]);
  }

  #entry(item, title, who, facts) {
    const symbol = this.viewer.channel.legend.of(item.thread_id ?? item.id);
    return el(
      "article",
      { class: "thread", tabindex: -1, "data-id": item.id, "data-colour": symbol.colour },
      badge(symbol),
      button(el("bdi", {}, title), () => this.#open(item), "title"),
      el("p", { class: "people" }, who),
      el("p", { class: "facts" }, facts),
    );
  }

  #time(timestamp, messageId, title) {
    const { known, messages, live } = this.viewer.channel;
    const clock = this.viewer.clockOf(known.get(messageId) ?? messages[0]);
    return el(
      "time",
      { datetime: timestamp, title },
      clock.near(timestamp, live ? Date.now() : messages[0]?.timestamp),
    );
  }
}
