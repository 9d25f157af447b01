// A channel of the running service: a run of its messages, further pages and questions on demand, and the feed.

import { Channel } from "../../viewer/js/channel.js";
import { channelPath, get, getPromptly, LARGEST_PAGE, patiently } from "./api.js";
import { Feed } from "./feed.js";
import { Lookup } from "./lookup.js";
import { complain } from "./notices.js";

const MESSAGES_A_PAGE = 500;
const ITEMS_A_PAGE = 100;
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
  #wholeQuestions = new Set();
  #lacking = new Set();
  /** Where each list goes on, or null. */
  #next = { older: null, newer: null, threads: null, questions: null };
  digest = new Lookup(this, async ({ span }) => {
    const { since } = span ? await get("period", { channel: this.name, since: span }) : {};
    return { ...(await get(channelPath(this.name, "digest"), { since })), from: since };
  });
  similar = new Lookup(this, (query) => get("similar", { ...query, exclude_in: this.name }));

  /** `onStatus(text)` hears how the connection stands. */
  constructor(name, onStatus) {
    super(name);
    this.onStatus = onStatus;
    this.#feed = new Feed(name, {
      onFrame: (frame) => this.#inTurn(() => this.#apply(frame)),
      onConnection: (connected) => {
        onStatus(connected ? "Live" : "Reconnecting…");
        // A browser does not say why a socket failed. There may be history to read all the same, or a reason to show.
        if (!connected && !this.loaded) this.#once("all", () => this.#loadAll());
      },
    });
  }

  close() {
    this.closed = true;
    this.#feed.close();
  }

  loadOlder() {
    if (this.hasOlder) this.#once("older", () => this.hasOlder && this.#loadOlder(this.#next.older));
  }

  loadNewer() {
    if (this.hasNewer) this.#once("newer", async () => this.hasNewer && this.#addNewer(await this.#newer()));
  }

  /** Moves the transcript to a message, however far back that is. */
  async loadAround(id) {
    await this.#firstLoad.promise;
    await this.#inTurn(async () => {
      const message = this.known.get(id) ?? (await this.#get(["messages", id]));
      if (!message || this.messages.includes(message)) return;
      const newer = await this.#newer(message.seq);
      await this.#loadOlder(message.seq + 1, true);
      this.#addNewer(newer);
    });
  }

  loadLatest() {
    if (this.hasNewer) return this.#once("latest", () => this.#loadOlder(null, true));
  }

  /** Puts a new message at the end of the transcript. */
  append(message) {
    // After a reload the feed may lag behind the page that was loaded. What it brings from before would leave a hole.
    if (this.hasNewer || (this.hasOlder && message.seq < this.messages[0]?.seq)) this.remember(message);
    else this.extend([message]);
  }

  lacksThread(id) {
    return this.#lacking.has(id) && !this.threads.has(id);
  }

  hasMoreThreads(unanswered) {
    return this.#next[unanswered ? "questions" : "threads"] !== null;
  }

  loadThreads(unanswered) {
    const list = unanswered ? "questions" : "threads";
    if (this.#next[list]) return this.#once(list, () => this.#loadList(list, this.#next[list]));
  }

  /** A thread's questions, oldest first, whatever became of them. Those that are not known yet are fetched. */
  questionsIn(threadId) {
    if (this.loaded && !this.#wholeQuestions.has(threadId)) {
      this.#wholeQuestions.add(threadId);
      this.#inTurn(async () => {
        const page = await this.#get(["questions"], { thread: threadId, open: "false", limit: LARGEST_PAGE });
        for (const question of page?.messages ?? []) this.#rememberQuestion(question);
      });
    }
    const isWithin = ({ id }) => this.known.get(id).thread_id === threadId && !this.known.get(id).deleted;
    return [...this.questions.values()].filter(isWithin).sort((a, b) => a.seq - b.seq);
  }

  /** The question that a message states, or else the nearest that it follows, or else the last before it. */
  questionFor(message) {
    const earlier = this.questionsIn(message.thread_id).filter(({ seq }) => seq <= message.seq);
    for (let step = message; step; step = this.known.get(step.parent_id)) {
      const asked = earlier.find(({ id, line_ids: lines }) => id === step.id || lines.includes(step.id));
      if (asked) return asked;
    }
    return earlier.at(-1);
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
    if (this.messages.length > MOST_MESSAGES) this.#once("all", () => this.#loadAll());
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
      () => getPromptly(channelPath(this.name, ...segments), query),
      () => !this.closed,
    ).catch((error) => {
      if (error.code === "channel_forbidden") this.#refuse(error.message);
      else if (error.status !== 404 && !this.closed) complain(error);
      return null;
    });
  }

  #refuse(reason) {
    this.refusal = `This channel cannot be opened: ${reason}.`;
    this.#feed.close();
    if (!this.closed) this.onStatus("No access");
  }

  #rememberQuestion(question) {
    this.questions.set(question.id, question);
    if (this.known.has(question.id)) return;
    const { title, full_text, answer, answer_text, confirmation, first_reply, ...message } = question;
    this.remember(message);
  }

  async #apply(frame) {
    const { type, message, thread, question } = frame;
    if (type === "hello" || type === "gap") return this.#loadAll();
    if (type === "message") this.append(message);
    else if (message) this.remember(message);
    if (thread) this.rememberThread(thread);
    if (type === "moved") this.#move(frame);
    if (question) this.#rememberQuestion(question);
    else if (type === "question") this.questions.delete(message.id);
    for (const lookup of [this.digest, this.similar]) lookup[type === "deleted" ? "forget" : "expire"]();
  }

  #move({ message_ids: ids, from_thread_id: from, to_thread_id: to, from_thread: left }) {
    for (const id of ids) if (this.known.has(id)) this.remember({ ...this.known.get(id), thread_id: to });
    for (const whole of [this.#wholeThreads, this.#wholeQuestions]) whole.delete(to);
    if (left) this.rememberThread(left);
    else this.threads.delete(from);
  }

  async #loadAll() {
    const page = await this.#page("desc", null);
    for (const held of [this.known, this.threads, this.questions]) held.clear();
    for (const whole of [this.#wholeThreads, this.#wholeQuestions]) whole.clear();
    for (const lookup of [this.digest, this.similar]) lookup.forget();
    this.#addOlder(page, true);
    await Promise.all(["threads", "questions"].map((list) => this.#loadList(list, null)));
    this.loaded = true;
    this.#firstLoad.resolve();
  }

  #page(order, after) {
    return this.#get(["messages"], { order, limit: MESSAGES_A_PAGE, after });
  }

  #newer(after = this.#next.newer) {
    return this.#page("asc", after);
  }

  async #loadOlder(after, afresh = false) {
    this.#addOlder(await this.#page("desc", after), afresh);
  }

  #addOlder(page, afresh) {
    if (afresh) {
      this.clearTranscript();
      this.hasNewer = false;
    }
    this.extend((page?.messages ?? []).filter(isAssigned).reverse());
    this.#next.older = page?.next ?? null;
    this.hasOlder = this.#next.older !== null;
  }

  #addNewer(page) {
    this.messages = [...this.messages]; // or the list on screen, which rests at its end, would leap to the new one
    this.extend((page?.messages ?? []).filter(isAssigned));
    this.#next.newer = page?.messages.every(isAssigned) ? page.next : null;
    this.hasNewer = this.#next.newer !== null;
  }

  async #loadList(list, after) {
    const page = await this.#get([list], { limit: ITEMS_A_PAGE, after });
    for (const thread of page?.threads ?? []) this.rememberThread(thread);
    for (const question of page?.messages ?? []) this.#rememberQuestion(question);
    this.#next[list] = page?.next ?? null;
  }
}

/** Those still pending will come by the feed. */
const isAssigned = (message) => message.status === "assigned";
