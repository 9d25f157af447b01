// The box in which to write under any name.

import { byId } from "../../viewer/js/dom.js";
import { showPane } from "../../viewer/js/frame.js";
import { bindKey } from "../../viewer/js/keys.js";
import { recall, retain } from "../../viewer/js/memory.js";
import { Outbox } from "./outbox.js";

const FIRST_CHANNEL = "general";

const isBlank = (text) => !/[^\s\p{Cc}\p{Default_Ignorable_Code_Point}]/u.test(text);

export class Composer {
  #form = byId("composer");

  constructor(viewer) {
    this.viewer = viewer;
    this.outbox = new Outbox(viewer, (entry) => this.#takeBack(entry));
    const { author, text } = this.#form.elements;
    author.value = recall("name") ?? "";
    text.value = recall("draft", "sessionStorage") ?? "";
    text.addEventListener("input", () => retain("draft", text.value, "sessionStorage"));
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#submit();
    });
    text.addEventListener("keydown", (event) => {
      if (event.key === "Escape") byId("transcript").focus();
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.#form.requestSubmit();
    });
    bindKey("w", "Write a message", () => this.focus());
  }

  focus() {
    const { author, text } = this.#form.elements;
    showPane("messages");
    (author.value ? text : author).focus();
  }

  draw() {
    const { channel, threadId } = this.viewer;
    const { text } = this.#form.elements;
    const lacking = threadId !== null && channel.lacksThread(threadId);
    for (const control of this.#form.elements) control.disabled = lacking;
    if (threadId === null) text.placeholder = "Write a message";
    else text.placeholder = this.#canSend() ? `Reply in thread ${channel.marks.of(threadId).letter}` : "";
    this.outbox.draw();
  }

  /** The service takes any `in_thread`, as a platform's own, so a reply waits until the thread is known to exist. */
  #canSend() {
    const { channel, threadId } = this.viewer;
    return threadId === null || channel.threads.has(threadId) || channel.known.get(threadId)?.thread_id === threadId;
  }

  #submit() {
    const { viewer } = this;
    const { author, text } = this.#form.elements;
    const blank = [author, text].find((field) => isBlank(field.value));
    if (blank) {
      blank.value = "";
      return blank.reportValidity();
    }
    if (!this.#canSend()) return;
    if (viewer.view !== "thread") viewer.openChannel(viewer.channel.name ?? FIRST_CHANNEL);
    const message = { author: author.value.trim(), text: text.value.toWellFormed(), in_thread: viewer.threadId };
    this.outbox.add(viewer.channel.name, message);
    retain("name", message.author);
    this.#write("");
    viewer.draw("end");
  }

  #takeBack({ channel, message }) {
    this.viewer.openChannel(channel);
    if (message.in_thread !== null) this.viewer.openThread(message.in_thread);
    this.#write([this.#form.elements.text.value, message.text].filter(Boolean).join("\n"));
  }

  #write(draft) {
    this.#form.elements.text.value = draft;
    this.#form.elements.text.focus();
    retain("draft", draft, "sessionStorage");
  }
}
