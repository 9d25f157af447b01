// The reader: what is open, and the parts that show it. What is open is kept in the address, so Back and links work.

import { Channel } from "./channel.js";
import { byId } from "./dom.js";
import { drawChannels, setUpFrame, showPane } from "./frame.js";
import { Heading } from "./heading.js";
import { Inspector } from "./inspector.js";
import { bindShortcuts } from "./keys.js";
import { Query } from "./search.js";
import { ThreadList } from "./thread-list.js";
import { Timeline } from "./timeline.js";
import { Transcript } from "./transcript.js";
import { clockIn } from "./wording.js";

const NO_ACTIONS = { forMessage: () => [], forThread: () => [] };
const AS_WRITTEN = clockIn("UTC", { named: false });

export class Viewer {
  channel = new Channel(null);
  threadId = null;
  /** It stays while one of its hits is read in its thread. */
  query = new Query("");
  /** The period of the digest, on the live page. It too stays while one of its threads is read. */
  digest = null;
  onDraw = () => {};
  #channels = [];
  #leftAt = {};
  #frame = 0;

  /** `open(name)` gives a Channel. `actions` gives further buttons for the selected message and the open thread. */
  constructor({ open, clock, actions = NO_ACTIONS }) {
    Object.assign(this, { open, clock, actions });
    this.transcript = new Transcript(this, {
      onView: () => this.#viewed(),
      onSelect: () => {
        this.inspector.draw(this.selected);
        this.onDraw();
      },
    });
    this.threads = new ThreadList(this);
    this.timeline = new Timeline(this);
    this.heading = new Heading(this);
    this.inspector = new Inspector(this);
    setUpFrame();
    bindShortcuts(this);
    addEventListener("popstate", () => this.#followAddress());
    byId("search").addEventListener("input", ({ target }) => this.search(target.value));
    byId("latest").addEventListener("click", () => this.draw("end"));
  }

  get selected() {
    return this.transcript.cursor.item;
  }

  /** What fills the middle of the page. */
  get view() {
    if (this.threadId !== null) return "thread";
    if (this.query.text.trim()) return "search";
    return this.digest ? "digest" : "all";
  }

  /** A time that named no zone was stored as UTC, so UTC shows it as it was written. */
  clockOf(message) {
    return message?.metadata?.zoneless === true ? AS_WRITTEN : this.clock;
  }

  /** Lists the channels. If none is open, opens the one in the address, or else the first. */
  setChannels(channels) {
    this.#channels = channels;
    if (this.channel.name === null) this.#followAddress();
    this.#drawChannels();
  }

  openChannel(name) {
    this.#go({ name });
  }

  /** Opens the channel afresh, at the same place. */
  reopen() {
    this.#switchTo(null);
    this.#followAddress();
  }

  /** Leaves a channel that is gone, for the first of the others. */
  leave() {
    this.#channels = this.#channels.filter(({ name }) => name !== this.channel.name);
    writeAddress({}, true);
    this.reopen();
  }

  openThread(threadId, messageId = null) {
    this.#go({ threadId, messageId, query: this.query.text, digest: this.digest });
    (this.transcript.list.rows.get(this.selected) ?? byId("transcript")).focus({ preventScroll: true });
  }

  openDigest(period) {
    this.#go({ digest: period, replace: this.view === "digest" });
  }

  /** All the keystrokes of one search are one step of the history. */
  search(query) {
    this.#go({ query, replace: this.threadId === null && this.query.text !== "" });
  }

  /** From a thread to where it was opened, and from there to all messages. */
  back() {
    if (this.view === "all") return this.deselect();
    const kept = this.view === "thread" && { query: this.query.text, digest: this.digest };
    this.#go({ messageId: this.selected?.id, ...kept });
    byId("transcript").focus({ preventScroll: true });
  }

  deselect() {
    this.transcript.cursor.set(null);
    byId("transcript").focus({ preventScroll: true });
  }

  goToParent() {
    const { selected } = this;
    if (!selected?.parent_id) return;
    const parent = this.channel.known.get(selected.parent_id);
    if (this.transcript.list.items.includes(parent)) this.transcript.cursor.go(parent);
    else this.openThread(selected.thread_id, selected.parent_id);
  }

  draw(place) {
    const { channel, view, selected } = this;
    const merged = channel.threads.get(this.threadId)?.merged_into;
    if (merged) return this.#go({ threadId: merged, messageId: selected?.id, query: this.query.text, replace: true });
    if (selected && channel.known.get(selected.id) !== selected) this.transcript.cursor.set(null);
    const found = view === "search" ? channel.search(this.query) : null;
    const messages = this.#messages(found);
    document.body.dataset.view = view;
    byId("no-messages").hidden = messages.length > 0;
    byId("no-messages").textContent = this.#whyEmpty(found);
    this.onDraw();
    this.heading.draw(found);
    this.inspector.draw(this.selected);
    this.transcript.list.show(messages, place);
    this.threads.draw();
    this.#drawChannels();
  }

  #messages(found) {
    if (this.view === "thread") return this.channel.messagesOf(this.threadId);
    return found ? found.messages : this.channel.messages;
  }

  #whyEmpty(found) {
    if (found) return found.error ?? (found.loading ? "Searching…" : "No message has all of these words.");
    if (this.view !== "thread") return this.channel.loaded ? "No messages here." : "Loading…";
    if (!this.channel.lacksThread(this.threadId)) return "Loading…";
    return "This channel has no such thread. The link may be mistyped, or its channel may have been deleted.";
  }

  #followAddress() {
    const fields = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    const name = fields.channel || this.#channels[0]?.name;
    if (name === undefined) return this.draw();
    const { thread, message, q, digest } = fields;
    this.#go({ name, threadId: thread || null, messageId: message, query: q, digest, replace: true });
  }

  #go({ name = this.channel.name, threadId = null, messageId = null, query = "", digest = null, replace = false }) {
    if (name === null) return;
    this.#leftAt[this.view] = this.transcript.list.place();
    if (name !== this.channel.name) this.#switchTo(name);
    const { channel } = this;
    if (query !== this.query.text) [this.query, this.#leftAt.search] = [new Query(query), null];
    Object.assign(this, { threadId, digest: channel.live ? digest : null });
    if (byId("search").value !== query) byId("search").value = query;
    const message = threadId !== null && messageId;
    writeAddress({ channel: name, thread: threadId, message, q: query, digest: this.digest }, replace);
    showPane("messages");
    this.transcript.cursor.set(null);
    if (threadId === null) return this.#settle(this.#leftAt[this.view] ?? (channel.live ? "end" : "start"), messageId);
    // The thread's first messages may have yet to be fetched.
    const loading = channel.loadThread(threadId);
    this.#settle("start", messageId);
    loading?.then(() => this.threadId === threadId && this.#settle("start", this.selected?.id ?? messageId));
  }

  #settle(place, messageId) {
    this.draw(place);
    const { list, cursor } = this.transcript;
    const message = this.channel.known.get(messageId);
    if (!list.items.includes(message)) return;
    cursor.set(message);
    list.reveal(message);
    if (list.scroller.contains(document.activeElement)) cursor.go(message);
  }

  #switchTo(name) {
    this.channel.close();
    this.channel = name === null ? new Channel(null) : this.open(name);
    this.channel.onChange = () => this.#drawSoon();
    Object.assign(this, { threadId: null, query: new Query(""), digest: null });
    this.#leftAt = {};
    byId("channel-name").textContent = name;
    this.transcript.list.show([]); // or the last channel's rows would take this one's first letters
    this.threads.draw("start");
  }

  /** However fast messages come, the page is drawn once a frame. */
  #drawSoon() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.draw();
    });
  }

  #drawChannels() {
    const { name, messages } = this.channel;
    const listed = name === null || this.#channels.some((channel) => channel.name === name);
    const channels = [...(listed ? [] : [{ name, size: 0 }]), ...this.#channels].map((channel) =>
      channel.name === name ? { name, size: Math.max(channel.size, messages.at(-1)?.seq ?? 0) } : channel,
    );
    drawChannels(channels, name, (chosen) => this.openChannel(chosen));
  }

  #viewed() {
    const { channel, view } = this;
    const { list } = this.transcript;
    const [visible, atTop] = [list.visible(), list.items.length === 0 || list.rows.has(list.items[0])];
    this.timeline.draw(visible);
    byId("latest").hidden = !channel.live || list.pinned || view !== "all";
    if (view === "all" && !channel.live) this.threads.follow(visible);
    if (view === "all" && atTop) channel.loadOlder();
    if (view === "search" && atTop) channel.loadOlderMatches();
    if (view === "thread") channel.loadThread(this.threadId);
  }
}

function writeAddress(fields, replace) {
  const hash = `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`;
  try {
    if (hash !== location.hash) history[replace ? "replaceState" : "pushState"](null, "", hash);
  } catch {
    // A sandboxed preview has no history to write to.
  }
}
