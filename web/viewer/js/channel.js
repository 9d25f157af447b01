// What is known of one channel. Here that is all of it; the live page extends this to fetch the rest.

import { excerpt } from "./format.js";
import { Legend } from "./legend.js";
import { withEmoji } from "./text.js";

const bySeq = (a, b) => a.seq - b.seq;

export class Channel {
  live = false;
  loaded = true;
  hasOlder = false;
  hasNewer = false;
  /** Why the service will not show it. */
  refusal = null;
  legend = new Legend();
  onChange = () => {};
  /** The transcript: an unbroken run of messages, oldest first. */
  messages = [];
  /** Those, and any others that were fetched for a thread. */
  known = new Map();
  threads = new Map();
  /** By id, each with its `outcome`. A file has only those that nobody has taken up. */
  questions = new Map();
  #listed = new Set();
  #found;

  constructor(name) {
    this.name = name;
  }

  hasMoreThreads() {
    return false;
  }

  loadOlder() {}

  loadNewer() {}

  loadAround() {}

  loadLatest() {}

  loadThreads() {}

  loadThread() {}

  close() {}

  clearTranscript() {
    this.messages = [];
    this.#listed.clear();
  }

  /** Adds messages, oldest first, to the transcript. */
  extend(messages) {
    let ordered = true;
    for (const message of messages.map((fields) => this.remember(fields))) {
      if (this.#listed.has(message)) continue;
      ordered &&= message.seq > (this.messages.at(-1)?.seq ?? 0);
      this.#listed.add(message);
      this.messages.push(message);
      if (message.kind === "system") continue;
      this.legend.use(message.thread_id);
      this.legend.person(message);
    }
    if (!ordered) this.messages.sort(bySeq);
  }

  remember(message) {
    return update(this.known, message);
  }

  rememberThread({ messages, next, ...thread }) {
    return update(this.threads, { ...thread, activity: Date.parse(thread.updated_at) });
  }

  messagesOf(threadId) {
    return [...this.known.values()].filter((message) => message.thread_id === threadId).sort(bySeq);
  }

  titleOf(threadId) {
    const first = this.known.get(threadId);
    return withEmoji(this.threads.get(threadId)?.title ?? "") || (first ? excerpt(first) : "An earlier thread");
  }

  lacksThread(threadId) {
    return !this.threads.has(threadId);
  }

  search(query) {
    if (this.#found?.query !== query) this.#found = { query, messages: this.messages.filter((m) => query.matches(m)) };
    return this.#found.messages;
  }

  /** The messages whose question nobody has taken up: the newest first while live, and in a file the oldest. */
  listUnanswered() {
    const waiting = [...this.questions.values()].filter(({ outcome }) => outcome === "ignored");
    const asked = waiting.map(({ id }) => this.known.get(id)).filter((message) => message && !message.deleted);
    return asked.sort(this.live ? (a, b) => bySeq(b, a) : bySeq);
  }

  /** Latest activity first while live; in a file, the order in which they began. */
  listThreads() {
    const isTalk = (thread) => thread.size > (this.known.get(thread.id)?.kind === "system" ? 1 : 0);
    const threads = [...this.threads.values()].filter((thread) => isTalk(thread) && !thread.merged_into);
    const start = (thread) => this.known.get(thread.id)?.seq ?? 0;
    return threads.sort(
      this.live ? (a, b) => b.activity - a.activity || start(b) - start(a) : (a, b) => start(a) - start(b),
    );
  }
}

/** An id keeps one object for life, and its `revision` tells the lists when to draw it again. */
function update(collection, fields) {
  const item = collection.get(fields.id);
  if (!item) return collection.set(fields.id, fields).get(fields.id);
  const revision = (item.revision ?? 0) + 1;
  for (const name of Object.keys(item)) if (!(name in fields)) item[name] = undefined;
  return Object.assign(item, fields, { revision });
}
