// The threads beside the transcript: all of them, or the questions that nobody has answered.

import { isUnanswered } from "./channel.js";
import { Cursor } from "./cursor.js";
import { button, byId, el, link } from "./dom.js";
import { badge } from "./marks.js";
import { VirtualList } from "./virtual-list.js";
import { count, excerpt, people } from "./wording.js";

export function stateTag(thread) {
  if (thread.resolved) return el("span", { class: "tag" }, "resolved");
  if (!isUnanswered(thread)) return null;
  return thread.possibly_answered
    ? el("span", { class: "tag guess", title: "Its only replies are doubtful guesses" }, "possibly answered")
    : el("span", { class: "tag waiting" }, "unanswered");
}

export class ThreadList {
  unanswered = false;
  #followed;
  #tabs = [byId("all-threads"), byId("unanswered")];

  constructor(viewer) {
    this.viewer = viewer;
    this.list = new VirtualList(byId("threads"), {
      render: (item) => (item.thread_id ? this.#question(item) : this.#card(item)),
      version: (item) => `${item.revision} ${viewer.channel.threads.get(item.thread_id)?.title}`,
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
    const all = channel.listThreads();
    const lists = [all, channel.listUnanswered(all)];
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

  /** An item is a thread, or a message that asks something within one. */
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
    const within = channel.threads.has(message.thread_id) ? `“${channel.titleOf(message.thread_id)}”` : "a thread";
    return this.#entry(message, excerpt(message), `${people([message.author])}, in ${within}`, [
      this.#time(message.timestamp, message.id, "Asked"),
      el("span", { class: "tag waiting" }, "open question"),
      link(message.url, "Original"),
    ]);
  }

  #entry(item, title, who, facts) {
    const mark = this.viewer.channel.marks.of(item.thread_id ?? item.id);
    return el(
      "article",
      { class: "thread", tabindex: -1, "data-id": item.id, "data-colour": mark.colour },
      badge(mark),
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
