// The reader: what is open, and the parts that show it. What is open is kept in the address, so Back and links work.

import { Channel } from "./channel.js";
import { byId } from "./dom.js";
import { clockIn } from "./format.js";
import { drawChannels, setUpFrame, showPane, shownPane } from "./frame.js";
import { Heading } from "./heading.js";
import { Inspector } from "./inspector.js";
import { bindShortcuts } from "./keys.js";
import { Query } from "./search.js";
import { ThreadList } from "./thread-list.js";
import { Timeline } from "./timeline.js";
import { Transcript } from "./transcript.js";

const NO_ACTIONS = { forMessage: () => [], forThread: () => [] };
const AS_WRITTEN = clockIn("UTC", { named: false });

export class Viewer {
  channel = new Channel(null);
  threadId = null;
  /** It stays while one of its hits is read in its thread. */
  query = new Query("");
  /** One of the live page's further views, and its open `tab`. It too stays while one of its threads is read. */
  panel = null;
  tab = null;
  /** The phone's pane from which the thread was opened. */
  fromPane = "messages";
  onDraw = () => {};
  #channels = [];
  #leftAt = {};
  #lastHit = null;
  #frame = 0;

  /**
   * `open(name)` gives a Channel. `actions` gives further buttons for the selected message and the open thread.
   * `panels` has the titles of further views, by name.
   */
  constructor({ open, clock, actions = NO_ACTIONS, panels = new Map() }) {
    Object.assign(this, { open, clock, actions, panels });
    this.transcript = new Transcript(this, {
      onView: () => this.#viewed(),
      onSelect: () => {
        this.inspector.draw(this.selected);
        this.onDraw();
      },
    });
    /** The keyboard's place in the list that fills the middle of the page. */
    this.cursor = this.transcript.cursor;
    this.threads = new ThreadList(this);
    this.timeline = new Timeline(this);
    this.heading = new Heading(this);
    this.inspector = new Inspector(this);
    setUpFrame();
    bindShortcuts(this);
    addEventListener("popstate", ({ state }) => {
      this.#followAddress();
      showPane(state?.pane ?? "messages");
    });
    byId("search").addEventListener("input", ({ target }) => this.search(target.value));
    byId("latest").addEventListener("click", () => this.showLatest());
  }

  get selected() {
    return this.transcript.cursor.item;
  }

  /** What fills the middle of the page. */
  get view() {
    if (this.threadId !== null) return "thread";
    if (this.query.text.trim()) return "search";
    return this.panel ?? "all";
  }

  /** Whether one of the live page's views lies over the transcript. */
  get covered() {
    return this.channel.live && !["all", "thread"].includes(this.view);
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

  hasChannel(name) {
    return this.#channels.some((channel) => channel.name === name);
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

  openThread(threadId, messageId = null, name = this.channel.name) {
    this.#go({ name, threadId, messageId, ...this.#origin });
    this.focus();
  }

  /** Among what else was said at the time. */
  showInChannel(message) {
    this.#go({ messageId: message.id });
    this.focus();
  }

  showLatest() {
    this.draw("end");
    if (this.view === "all") this.channel.loadLatest()?.then(() => this.draw("end"));
  }

  openPanel(panel, tab = null) {
    this.#go({ panel, tab, replace: this.view === panel });
  }

  /** All the keystrokes of one search are one step of the history. */
  search(query) {
    this.#go({ query, replace: this.threadId === null && this.query.text !== "" });
  }

  /** From a thread to where it was opened, and from there to all messages. */
  back() {
    if (this.view === "all") return this.deselect();
    const pane = this.fromPane;
    this.#go({ messageId: this.selected?.id, ...(this.view === "thread" && this.#origin) });
    showPane(pane);
    this.focus();
  }

  deselect() {
    this.transcript.cursor.set(null);
    this.focus();
  }

  focus() {
    const { list, item } = this.cursor;
    (list.rows.get(item) ?? list.scroller).focus({ preventScroll: true });
  }

  get #origin() {
    return { query: this.query.text, panel: this.panel, tab: this.tab };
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
    if (merged) return this.#go({ threadId: merged, messageId: selected?.id, ...this.#origin, replace: true });
    if (selected && channel.known.get(selected.id) !== selected) this.transcript.cursor.set(null);
    const found = view === "search" && !this.covered ? channel.search(this.query) : null;
    const messages = this.#messages(found);
    document.body.dataset.view = view;
    document.body.classList.toggle("covered", this.covered);
    byId("no-messages").hidden = messages.length > 0;
    byId("no-messages").textContent = this.#whyEmpty(found);
    this.onDraw();
    this.heading.draw(found);
    this.inspector.draw(this.selected);
    this.transcript.list.sticky = view === "all" && channel.hasNewer ? null : "end";
    this.transcript.list.show(messages, place);
    this.threads.draw();
    this.#drawChannels();
  }

  #messages(found) {
    if (this.view === "thread") return this.channel.messagesOf(this.threadId);
    return found ?? this.channel.messages;
  }

  #whyEmpty(found) {
    if (found) return "No message has all of these words.";
    if (this.channel.refusal) return this.channel.refusal;
    if (this.view !== "thread") return this.channel.loaded ? "No messages here." : "Loading…";
    if (!this.channel.lacksThread(this.threadId)) return "Loading…";
    return "This channel has no such thread. The link may be mistyped, or its channel may have been deleted.";
  }

  #followAddress() {
    const fields = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    const name = fields.channel || this.#channels[0]?.name;
    if (name === undefined) return this.draw();
    const { thread, message, q, view, tab } = fields;
    const panel = this.panels.has(view) ? view : null;
    this.#go({ name, threadId: thread || null, messageId: message, query: q, panel, tab, replace: true });
  }

  #go({ name = this.channel.name, threadId = null, messageId, query = "", panel = null, tab = null, replace = false }) {
    if (name === null) return;
    const [from, pane] = [this.view, shownPane()];
    this.#leftAt[from] = this.transcript.list.place();
    if (name !== this.channel.name) this.#switchTo(name);
    const { channel } = this;
    // Leaving a search shows what was said around the hit that was read last.
    if (from === "search" && !query) messageId ??= this.#lastHit;
    if (query !== this.query.text) [this.query, this.#leftAt.search] = [new Query(query), null];
    if (threadId !== null || !query) this.#lastHit = query ? messageId : null;
    if (threadId === null || from !== "thread" || pane !== "messages") this.fromPane = threadId ? pane : "messages";
    Object.assign(this, { threadId, panel, tab });
    if (byId("search").value !== query) byId("search").value = query;
    if (this.covered) messageId = null;
    const message = this.view !== "search" && messageId;
    writeAddress({ channel: name, thread: threadId, message, q: query, view: panel, tab }, replace, pane);
    showPane("messages");
    this.transcript.cursor.set(null);
    if (threadId === null) return this.#return(messageId);
    // The thread's first messages may have yet to be fetched.
    const loading = channel.loadThread(threadId);
    this.#settle("start", messageId);
    loading?.then(() => this.threadId === threadId && this.#settle("start", this.selected?.id ?? messageId));
  }

  async #return(messageId) {
    const { channel, view } = this;
    this.#settle(this.#leftAt[view] ?? (channel.live ? "end" : "start"), messageId);
    if (!messageId || this.selected || view !== "all") return;
    await channel.loadAround(messageId);
    const item = channel.known.get(messageId);
    if (!item || this.channel !== channel || this.view !== view) return;
    this.#settle({ item, offset: byId("transcript").clientHeight / 3 }, messageId);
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
    this.channel.onChange = () => this.drawSoon();
    Object.assign(this, { threadId: null, query: new Query(""), panel: null, tab: null });
    [this.#leftAt, this.#lastHit] = [{}, null];
    byId("channel-name").textContent = name;
    this.transcript.list.show([]); // or the last channel's rows would take this one's first letters
    this.threads.draw("start");
  }

  /** However fast messages come, the page is drawn once a frame. */
  drawSoon() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.draw();
    });
  }

  #drawChannels() {
    const { name, messages } = this.channel;
    const listed = name === null || this.hasChannel(name);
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
    if (view === "all" && list.rows.has(list.items.at(-1))) channel.loadNewer();
    if (view === "thread") channel.loadThread(this.threadId);
  }
}

/** The step that is left keeps its `pane`, for Back. */
function writeAddress(fields, replace, pane) {
  const hash = `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`;
  try {
    if (hash === location.hash) return;
    if (!replace) history.replaceState({ pane }, "");
    history[replace ? "replaceState" : "pushState"](null, "", hash);
  } catch {
    // A sandboxed preview has no history to write to.
  }
}
