// What has been written and has no thread yet. Each message has its id from the start and is kept by the browser, so
// it can be sent any number of times, from any tab and after a reload, and is stored once.

import { button, byId, el, redrawer } from "../../viewer/js/dom.js";
import { recallAll, retain } from "../../viewer/js/memory.js";
import { channelPath, get, pause, send } from "./api.js";

const SLOW_SECONDS = 4;
const HUNG_SECONDS = 45; // the server answers 202 after 30, unless it is set otherwise
const PREFIX = `outbox.${location.pathname} `;

// `crypto.randomUUID` is missing on plain HTTP.
const newId = () => Array.from(crypto.getRandomValues(new Uint32Array(3)), (part) => part.toString(36)).join("");

const nameOf = (entry) => PREFIX + entry.message.id;

/** An entry's `state` is "unsent" (it is tried until it goes), "pending" (stored) or "refused" (it waits for a person). */
export class Outbox {
  #redraw = redrawer(byId("outbox"));
  #entries = recallAll(PREFIX)
    .map((kept) => JSON.parse(kept))
    .sort((a, b) => a.written - b.written);
  /** For each channel that has a message on its way, what cuts that attempt short. */
  #attempts = new Map();

  /** `onEdit(entry)` takes a refused message back. */
  constructor(viewer, onEdit) {
    Object.assign(this, { viewer, onEdit });
    for (const entry of this.#entries) {
      if (entry.state === "pending") this.#awaitThread(entry);
      else this.#drain(entry.channel);
    }
    // Another tab has sent or discarded it.
    addEventListener("storage", ({ key, newValue }) => {
      const entry = this.#entries.find((other) => key?.endsWith(nameOf(other)));
      if (entry && newValue === null) this.#remove(entry);
    });
  }

  add(channel, fields) {
    const written = Math.max(Date.now(), (this.#entries.at(-1)?.written ?? 0) + 1);
    const entry = { channel, written, message: { ...fields, id: newId() } };
    this.#entries.push(entry);
    this.#set(entry, "unsent");
    this.#drain(channel);
  }

  /** So that a message that was still waiting does not bring a deleted channel back. */
  forget(channel) {
    for (const entry of this.#entries) if (entry.channel === channel) this.#remove(entry);
  }

  draw() {
    const { name, known } = this.viewer.channel;
    const arrived = this.#entries.find((entry) => entry.channel === name && known.has(entry.message.id));
    if (arrived) return this.#remove(arrived);
    byId("outbox").hidden = this.#entries.length === 0;
    this.#redraw([name, this.#entries], () => this.#entries.map((entry) => this.#row(entry)));
  }

  #set(entry, state, trouble = null) {
    if (!this.#entries.includes(entry)) return;
    retain(nameOf(entry), JSON.stringify(Object.assign(entry, { state, trouble })));
    this.draw();
  }

  #remove(entry) {
    if (this.#next(entry.channel) === entry) this.#attempts.get(entry.channel)?.abort();
    this.#entries = this.#entries.filter((other) => other !== entry);
    retain(nameOf(entry), null);
    this.draw();
  }

  #next(channel) {
    return this.#entries.find((entry) => entry.channel === channel && entry.state === "unsent");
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
      const stored = await send("POST", channelPath(entry.channel, "messages"), entry.message, limit);
      if (stored.status === "assigned") this.#deliver(entry, stored);
      else this.#awaitThread(entry);
    } catch (error) {
      if (signal.aborted) return 0;
      this.#set(entry, error.passing ? "unsent" : "refused", error.message);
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
        const stored = await get(channelPath(entry.channel, "messages", entry.message.id));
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
    this.#set(entry, "unsent");
    this.#attempts.get(entry.channel)?.abort();
    this.#drain(entry.channel);
  }

  #row(entry) {
    const { channel, message, state, trouble } = entry;
    const edit = () => {
      this.onEdit(entry);
      this.#remove(entry);
    };
    return el(
      "li",
      { class: trouble ? "troubled" : null, "data-id": message.id },
      el("p", { class: "unsent" }, el("b", {}, el("bdi", {}, message.author)), " ", el("bdi", {}, message.text)),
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
    return entry.state === "unsent" && Boolean(this.#next(entry.channel).trouble);
  }

  #status(entry) {
    if (entry.state === "pending") return "Stored, and waiting for a thread…";
    if (entry.state === "refused") return `Not sent: ${entry.trouble}`;
    if (entry.trouble) return `Not sent yet, still trying: ${entry.trouble}`;
    return this.#isHeldUp(entry) ? "Not sent yet: it follows the one above." : "Sending…";
  }
}
