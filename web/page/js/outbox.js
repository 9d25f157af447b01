// What has been written and has no thread yet. Each message has its id from the start and is kept by the browser, so
// it can be sent any number of times, from any tab and after a reload, and is stored once. All tabs share one queue
// and each sends only its head, so they keep the order without a lock.

import { bold, button, byId, el, redrawer } from "../../viewer/js/dom.js";
import { follow, retain } from "../../viewer/js/storage.js";
import { channelPath, getPromptly, HUNG_SECONDS, pause, send } from "./api.js";

const SLOW_SECONDS = 4;
const PREFIX = `outbox.${location.pathname} `;

// `crypto.randomUUID` is missing on plain HTTP.
const newId = () => Array.from(crypto.getRandomValues(new Uint32Array(3)), (part) => part.toString(36)).join("");

const nameOf = (entry) => PREFIX + entry.message.id;

/** An entry's `state` is "unsent" (it is tried until it goes), "pending" (stored) or "refused" (it waits for a person). */
export class Outbox {
  #redraw = redrawer(byId("outbox"));
  #entries = [];
  /** Why this tab's key may not send an entry. Another tab's may, so it is not shared. */
  #forbidden = new Map();
  /** For each channel that has a message on its way, what cuts that attempt short. */
  #attempts = new Map();

  /** `onEdit(entry)` takes a refused message back. */
  constructor(viewer, onEdit) {
    Object.assign(this, { viewer, onEdit });
    follow(PREFIX, (kept) => {
      for (const entry of this.#entries) if (kept.get(nameOf(entry)) === null) this.#remove(entry);
      const taken = [...kept.values()].filter(Boolean).map((text) => this.#adopt(JSON.parse(text)));
      for (const entry of taken) if (entry.state === "unsent") this.#drain(entry.channel);
      this.draw();
    });
  }

  /** Only a message that `creates` its channel may do so. Any other must not bring a deleted one back. */
  add(channel, fields, creates) {
    const written = Math.max(Date.now(), (this.#entries.at(-1)?.written ?? 0) + 1);
    const entry = { channel, written, creates, message: { ...fields, id: newId() } };
    this.#entries.push(entry);
    this.#set(entry, "unsent");
    this.#drain(channel);
  }

  /** For a channel that has been deleted from here. */
  forget(channel) {
    for (const entry of this.#entries) if (entry.channel === channel) this.#remove(entry);
  }

  /** For a new key. */
  retryForbidden() {
    for (const entry of this.#entries) if (this.#forbidden.has(entry)) this.#retry(entry);
  }

  draw() {
    const { name, known } = this.viewer.channel;
    const arrived = this.#entries.find((entry) => entry.channel === name && known.has(entry.message.id));
    if (arrived) return this.#remove(arrived);
    byId("outbox").hidden = this.#entries.length === 0;
    this.#redraw([name, this.#entries, this.#forbidden.size], () => this.#entries.map((entry) => this.#row(entry)));
  }

  /** Takes in what an earlier visit or another tab has kept. */
  #adopt(kept) {
    const held = this.#entries.find(({ message }) => message.id === kept.message.id);
    const awaited = held?.state === "pending";
    const entry = Object.assign(held ?? {}, kept);
    if (!held) this.#entries = [...this.#entries, entry].sort((a, b) => a.written - b.written);
    if (entry.state === "pending" && !awaited) this.#awaitThread(entry);
    return entry;
  }

  #set(entry, state, trouble = null) {
    if (!this.#entries.includes(entry)) return;
    retain(nameOf(entry), JSON.stringify(Object.assign(entry, { state, trouble })));
    this.draw();
  }

  #remove(entry) {
    if (this.#next(entry.channel) === entry) this.#attempts.get(entry.channel)?.abort();
    this.#entries = this.#entries.filter((other) => other !== entry);
    this.#forbidden.delete(entry);
    retain(nameOf(entry), null);
    this.draw();
  }

  #next(channel) {
    return this.#entries.find((entry) => entry.channel === channel && this.#standing(entry).state === "unsent");
  }

  #standing(entry) {
    return this.#forbidden.has(entry) ? { state: "refused", trouble: this.#forbidden.get(entry) } : entry;
  }

  /** One at a time, so that they arrive in the order in which they were typed. */
  async #drain(channel) {
    if (this.#attempts.has(channel)) return;
    for (let entry; (entry = this.#next(channel));) {
      const attempt = new AbortController();
      this.#attempts.set(channel, attempt);
      const rest = await this.#post(entry, attempt.signal);
      if (rest) await Promise.race([pause(rest), new Promise((resolve) => (attempt.signal.onabort = resolve))]);
    }
    this.#attempts.delete(channel);
  }

  /** Gives the seconds to wait before the next attempt. */
  async #post(entry, signal) {
    const late = () => this.#set(entry, "unsent", entry.trouble ?? "The server has not answered.");
    const timer = setTimeout(late, SLOW_SECONDS * 1000);
    const limit = AbortSignal.any([signal, AbortSignal.timeout(HUNG_SECONDS * 1000)]);
    try {
      const path = channelPath(entry.channel, "messages") + (entry.creates === false ? "?create=false" : "");
      const stored = await send("POST", path, entry.message, limit);
      if (stored.status === "assigned") this.#deliver(entry, stored);
      else this.#awaitThread(entry);
    } catch (error) {
      if (signal.aborted) return 0;
      const trouble = error.code === "channel_not_found" ? "Its channel has been deleted." : error.message;
      if (error.status === 403) this.#forbidden.set(entry, trouble);
      else this.#set(entry, error.passing ? "unsent" : "refused", trouble);
      this.draw();
      return error.passing ? error.retryAfter : 0;
    } finally {
      clearTimeout(timer);
    }
    return 0;
  }

  /** It only asks, since posting again would bring back a message whose channel has been deleted since. */
  async #awaitThread(entry) {
    this.#set(entry, "pending");
    while (this.#entries.includes(entry)) {
      try {
        const stored = await getPromptly(channelPath(entry.channel, "messages", entry.message.id));
        if (stored.status === "assigned") return this.#deliver(entry, stored);
      } catch (error) {
        if (error.status === 404) return this.#set(entry, "refused", "The server no longer has it.");
      }
      await pause(SLOW_SECONDS);
    }
  }

  /** The feed may be down, so the transcript gets the message before its row goes. */
  #deliver(entry, stored) {
    const { channel } = this.viewer;
    if (channel.name === entry.channel && !channel.known.has(stored.id)) channel.append(stored);
    this.#remove(entry);
    this.viewer.draw();
  }

  #retry(entry) {
    this.#forbidden.delete(entry);
    this.#set(entry, "unsent");
    this.#attempts.get(entry.channel)?.abort();
    this.#drain(entry.channel);
  }

  #row(entry) {
    const { channel, message } = entry;
    const { state, trouble } = this.#standing(entry);
    const edit = () => {
      this.onEdit(entry);
      this.#remove(entry);
    };
    return el(
      "li",
      { class: trouble ? "troubled" : null, "data-id": message.id },
      el("p", { class: "unsent" }, bold(message.author), " ", el("bdi", {}, message.text)),
      el(
        "p",
        { class: "facts" },
        channel !== this.viewer.channel.name && el("span", {}, "In ", el("bdi", {}, channel)),
        el("span", { class: "state" }, this.#status(entry)),
        trouble && button("Retry", () => this.#retry(entry)),
        state === "refused" && button("Edit", edit),
        (trouble || this.#isHeldUp(entry)) && button("Discard", () => this.#remove(entry)),
      ),
    );
  }

  #isHeldUp(entry) {
    return this.#standing(entry).state === "unsent" && Boolean(this.#next(entry.channel).trouble);
  }

  #status(entry) {
    const { state, trouble } = this.#standing(entry);
    if (state === "pending") return "Stored, and waiting for a thread…";
    if (state === "refused") return `Not sent: ${trouble}`;
    if (trouble) return `Not sent yet, still trying: ${trouble}`;
    return this.#isHeldUp(entry) ? "Not sent yet: it follows the one above." : "Sending…";
  }
}
