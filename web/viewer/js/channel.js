// What is known of one channel. Here that is all of it; the live page extends this to fetch the rest.

import { Marks } from "./marks.js";
import { withEmoji } from "./text.js";
import { excerpt } from "./wording.js";

const bySeq = (a, b) => a.seq - b.seq;

export const isUnanswered = (thread) => Boolean(thread.question && !thread.answered && !thread.resolved);

export class Channel {
  live = false;
  loaded = true;
  hasOlder = false;
  marks = new Marks();
  onChange = () => {};
  /** The transcript: an unbroken run of messages, oldest first. */
  messages = [];
  /** Those, and any others that were fetched for a thread. */
  known = new Map();
  threads = new Map();
  /** The questions that nobody has taken up, by id. */
  questions = new Set();
  #listed = new Set();
  #found;

  constructor(name) {
    this.name = name;
  }

  hasMoreThreads() {
    return false;
  }

  loadOlder() {}

  loadOlderMatches() {}

  loadThreads() {}

  loadThread() {}

  close() {}

  clear() {
    this.messages = [];
    for (const collection of [this.known, this.threads, this.questions, this.#listed]) collection.clear();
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
      this.marks.use(message.thread_id);
      this.marks.person(message);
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

  /** `messages`, oldest first. The live page may also give `more`, `loading` and `error`. */
  search(query) {
    if (this.#found?.query !== query) this.#found = { query, messages: this.messages.filter((m) => query.matches(m)) };
    return this.#found;
  }

  /** Whether it is an open question in the middle of a thread. A thread's summary speaks for its first message. */
  isOpenQuestion(message) {
    return (
      this.questions.has(message.id) &&
      message.id !== message.thread_id &&
      !message.deleted &&
      !this.threads.get(message.thread_id)?.resolved
    );
  }

  /** The threads that nobody has answered, and the messages within threads, in the order of `listThreads`. */
  listUnanswered(threads) {
    const asked = [...this.questions].map((id) => this.known.get(id)).filter((m) => m && this.isOpenQuestion(m));
    const time = (item) => item.activity ?? Date.parse(item.timestamp);
    const seq = (item) => this.known.get(item.id)?.seq ?? 0;
    // After “anyone here?”, the question itself stands for its thread.
    const covered = new Set(asked.map((message) => message.thread_id));
    const items = [...threads.filter((thread) => isUnanswered(thread) && !covered.has(thread.id)), ...asked];
    return items.sort(this.live ? (a, b) => time(b) - time(a) || seq(b) - seq(a) : (a, b) => seq(a) - seq(b));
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
