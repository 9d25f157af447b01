// A channel of the running service: its latest messages, older pages and searches on demand, and the feed.

import { Channel } from "../../viewer/js/channel.js";
import { channelPath, get, patiently } from "./api.js";
import { Feed } from "./feed.js";
import { Lookup } from "./lookup.js";
import { complain } from "./notices.js";

const MESSAGES_A_PAGE = 500;
const THREADS_A_PAGE = 100;
const FOUND_A_PAGE = 100;
const SIMILAR_THREADS = 10;
const LARGEST_PAGE = 1000;
const LONGEST_NAME = 256;
const MOST_MESSAGES = 50_000;

export class LiveChannel extends Channel {
  live = true;
  loaded = false;
  closed = false;
  #feed;
  #queue = Promise.resolve();
  #firstLoad = Promise.withResolvers();
  /** Loads that are under way, by name, so that each is asked for once. */
  #loading = new Map();
  #wholeThreads = new Set();
  #lacking = new Set();
  #older = null;
  #moreThreads = { all: null, unanswered: null };
  digest = new Lookup(this, (query) => get(channelPath(this.name, "digest"), query));
  similar = new Lookup(this, ({ text, exclude }) =>
    get(channelPath(this.name, "similar"), { text, exclude, limit: SIMILAR_THREADS }),
  );
  #matches = new Lookup(this, (query, size) => this.#search(query, size), FOUND_A_PAGE);
  #questions = new Lookup(this, (query, size) => this.#latest("questions", query, size), FOUND_A_PAGE);
  #lookups = [this.digest, this.similar, this.#matches, this.#questions];

  constructor(name, onConnection) {
    super(name);
    this.#feed = new Feed(name, {
      onFrame: (frame) => this.#inTurn(() => this.#apply(frame)),
      onConnection: (connected) => {
        onConnection(connected);
        // Without a socket there is still history to read, or a reason to show.
        if (!connected && !this.loaded) this.#once("latest", () => this.#loadLatest());
      },
    });
  }

  close() {
    this.closed = true;
    this.#feed.close();
  }

  loadOlder() {
    if (this.hasOlder) this.#once("older", async () => this.hasOlder && this.#addPage(await this.#page(this.#older)));
  }

  /** Puts a new message at the end of the transcript. */
  append(message) {
    // After a reload the feed may lag behind the page that was loaded. What it brings from before would leave a hole.
    if (this.hasOlder && message.seq < this.messages[0]?.seq) this.remember(message);
    else this.extend([message]);
  }

  search(query) {
    if (!this.loaded) return { messages: [], loading: true };
    const { value, loading, error } = this.#matches.about(query);
    return { messages: this.#adopt(value).reverse(), more: value?.more, loading, error };
  }

  loadOlderMatches() {
    this.#matches.grow();
  }

  /** Brings `questions` up to date with the service's latest answer. */
  updateQuestions() {
    if (this.loaded)
      this.questions = new Set(this.#adopt(this.#questions.about({ open: true }).value).map(({ id }) => id));
  }

  lacksThread(id) {
    return this.#lacking.has(id) && !this.threads.has(id);
  }

  hasMoreThreads(unanswered) {
    return this.#moreThreads[listName(unanswered)] !== null || (unanswered && Boolean(this.#questions.value?.more));
  }

  loadThreads(unanswered) {
    const name = listName(unanswered);
    if (unanswered) this.#questions.grow();
    if (this.#moreThreads[name]) this.#once(name, () => this.#loadThreadPage(unanswered, this.#moreThreads[name]));
  }

  loadThread(id) {
    // The first load starts from nothing, so it would drop what had come before it.
    if (!this.loaded) return this.#firstLoad.promise.then(() => this.loadThread(id));
    if (this.#wholeThreads.has(id)) return this.#loading.get(`thread ${id}`);
    return this.#once(`thread ${id}`, async () => {
      this.#wholeThreads.add(id);
      for (let after, thread; (thread = await this.#get(["threads", id], { after, limit: LARGEST_PAGE }));) {
        this.rememberThread(thread);
        for (const message of thread.messages) this.remember(message);
        if (!(after = thread.next)) break;
      }
      if (!this.threads.has(id)) this.#lacking.add(id);
    });
  }

  /** Lets go of old messages, so that a page left open on a busy channel does not grow for ever. */
  shrink() {
    if (this.messages.length > MOST_MESSAGES) this.#once("latest", () => this.#loadLatest());
  }

  /** Loads and frames take turns, so that a slow answer never overwrites a newer frame. */
  #inTurn(task) {
    const run = async () => {
      try {
        if (!this.closed) await task();
      } catch (error) {
        if (!this.closed) complain(error);
      }
      if (!this.closed) this.onChange();
    };
    return (this.#queue = this.#queue.then(run));
  }

  #once(name, task) {
    if (!this.#loading.has(name))
      this.#loading.set(
        name,
        this.#inTurn(task).then(() => this.#loading.delete(name)),
      );
    return this.#loading.get(name);
  }

  /** Null where there is no such thing, or where it is refused: that ends the paging. */
  #get(segments, query) {
    return patiently(
      () => get(channelPath(this.name, ...segments), query),
      () => !this.closed,
    ).catch((error) => {
      if (error.status !== 404 && !this.closed) complain(error);
      return null;
    });
  }

  /** The newest `size` messages of a list, however many pages that takes. */
  async #latest(list, query, size) {
    const messages = [];
    let after = null;
    do {
      const limit = Math.min(LARGEST_PAGE, size - messages.length);
      const page = await get(channelPath(this.name, list), { ...query, after, limit });
      messages.push(...page.messages);
      after = page.next;
    } while (after && messages.length < size);
    return { messages, more: Boolean(after) };
  }

  async #search({ words, author }, size) {
    const mayBeName = !author && words.length <= LONGEST_NAME;
    const queries = [{ q: words, author }, ...(mayBeName ? [{ author: words }] : [])];
    const lists = await Promise.all(queries.map((query) => this.#latest("search", query, size)));
    const found = new Map(lists.flatMap(({ messages }) => messages).map((message) => [message.id, message]));
    const messages = [...found.values()].sort((a, b) => b.seq - a.seq).slice(0, size);
    return { messages, more: found.size > size || lists.some(({ more }) => more) };
  }

  /** The messages of a lookup. One that is known stays as it is, since the feed's word may be the newer. */
  #adopt(answer) {
    const adopted = (answer?.messages ?? []).map((message) => this.known.get(message.id) ?? this.remember(message));
    return adopted.filter((message) => !message.deleted);
  }

  async #apply(frame) {
    const { type, message, thread } = frame;
    if (type === "hello" || type === "gap") return this.#loadLatest();
    if (type === "message") this.append(message);
    else if (message) this.remember(message);
    if (thread) this.rememberThread(thread);
    if (type === "moved") this.#move(frame);
    for (const lookup of this.#lookups) lookup.expire();
    if (type === "deleted") for (const lookup of [this.digest, this.similar]) lookup.forget();
  }

  #move({ message_ids: ids, from_thread_id: from, to_thread_id: to, from_thread: left }) {
    for (const id of ids) if (this.known.has(id)) this.remember({ ...this.known.get(id), thread_id: to });
    this.#wholeThreads.delete(to);
    if (left) this.rememberThread(left);
    else this.threads.delete(from);
  }

  async #loadLatest() {
    const page = await this.#page(null);
    this.clear();
    this.#wholeThreads.clear();
    for (const lookup of this.#lookups) lookup.forget();
    this.#addPage(page);
    await Promise.all([false, true].map((unanswered) => this.#loadThreadPage(unanswered, null)));
    this.loaded = true;
    this.#firstLoad.resolve();
  }

  #page(after) {
    return this.#get(["messages"], { order: "desc", limit: MESSAGES_A_PAGE, after });
  }

  #addPage(page) {
    // Those still pending will come by the feed.
    this.extend((page?.messages ?? []).filter((message) => message.status === "assigned").reverse());
    this.#older = page?.next ?? null;
    this.hasOlder = this.#older !== null;
  }

  async #loadThreadPage(unanswered, after) {
    const page = await this.#get(["threads"], { unanswered, limit: THREADS_A_PAGE, after });
    for (const thread of page?.threads ?? []) this.rememberThread(thread);
    this.#moreThreads[listName(unanswered)] = page?.next ?? null;
  }
}

const listName = (unanswered) => (unanswered ? "unanswered" : "all");
