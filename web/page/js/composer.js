// The box in which to write under any name.

import { button, byId, el, redrawer } from "../../viewer/js/dom.js";
import { excerpt, people } from "../../viewer/js/format.js";
import { showPane } from "../../viewer/js/frame.js";
import { bindKey } from "../../viewer/js/keys.js";
import { recall, retain } from "../../viewer/js/storage.js";
import { Outbox } from "./outbox.js";

const FIRST_CHANNEL = "general";

const isBlank = (text) => !/[^\s\p{Cc}\p{Default_Ignorable_Code_Point}]/u.test(text);

/** A phone's keyboard has no Shift-Enter, and nobody means to send half a code block. */
function sends({ key, isComposing, shiftKey, ctrlKey, metaKey, target }) {
  if (key !== "Enter" || isComposing || shiftKey) return false;
  const inCode = target.value.slice(0, target.selectionStart).split("```").length % 2 === 0;
  return ctrlKey || metaKey || !(inCode || matchMedia("(pointer: coarse)").matches);
}

export class Composer {
  #form = byId("composer");
  #redraw = redrawer(byId("replying"));
  /** A question that is being replied to from a list, and what to do once that is sent. */
  #aside = null;
  /** The name under which the box's text is kept. Each channel has its own, and so has each such question. */
  #draft;

  constructor(viewer) {
    this.viewer = viewer;
    this.outbox = new Outbox(viewer, (entry) => this.#takeBack(entry));
    const { author, text } = this.#form.elements;
    author.value = recall("name") ?? "";
    text.addEventListener("input", () => retain(this.#draft, text.value, "sessionStorage"));
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#submit();
    });
    this.#form.addEventListener("keydown", ({ key, isComposing }) => key === "Escape" && !isComposing && this.#leave());
    text.addEventListener("keydown", (event) => {
      if (!sends(event)) return;
      event.preventDefault();
      this.#form.requestSubmit();
    });
    bindKey("w", "Write a message", () => this.focus());
    this.draw();
  }

  focus() {
    const { author, text } = this.#form.elements;
    showPane("messages");
    (author.value ? text : author).focus();
  }

  replyTo(question, onSent) {
    this.#aside = { question, onSent };
    this.draw();
    this.focus();
  }

  draw() {
    const { channel, threadId, covered } = this.viewer;
    const { text } = this.#form.elements;
    if (this.viewer.view !== "questions") this.#aside = null;
    this.#form.hidden = covered && !this.#aside;
    const barred = !this.#aside && (channel.refusal || (threadId !== null && channel.lacksThread(threadId)));
    for (const control of this.#form.elements) control.disabled = barred;
    if (threadId === null) text.placeholder = this.#aside ? "Write a reply" : "Write a message";
    else text.placeholder = this.#canSend() ? `Reply in thread ${channel.legend.of(threadId).letter}` : "";
    const { question } = this.#aside ?? {};
    const draft = `draft ${JSON.stringify(question ? [question.channel, question.id] : channel.name)}`;
    if (draft !== this.#draft) text.value = recall((this.#draft = draft), "sessionStorage") ?? "";
    this.#drawTarget(this.#target());
    this.outbox.draw();
  }

  #drawTarget(target) {
    const said = target && `Replying to ${people([target.author])}: ${excerpt(target)}`;
    byId("replying").hidden = !target;
    this.#redraw([said, !this.#aside], () => [
      el("span", {}, said),
      this.#aside && button("Cancel", () => this.#leave(), "link"),
    ]);
  }

  /** In a thread it is the selected message, or else the latest question that waits. */
  #target() {
    const { channel, threadId, selected } = this.viewer;
    if (threadId === null) return this.#aside?.question;
    if (selected && selected.kind !== "system" && !selected.deleted) return selected;
    return channel.known.get(channel.questionsIn(threadId).findLast(({ outcome }) => outcome === "ignored")?.id);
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
    const [target, aside] = [this.#target(), this.#aside];
    const place = { in_thread: target?.thread_id ?? viewer.threadId, reply_to: target?.id };
    const message = { author: author.value.trim(), text: text.value.toWellFormed(), ...place };
    retain("name", message.author);
    this.#write("");
    if (viewer.channel.name === null) viewer.openChannel(FIRST_CHANNEL);
    const { name, loaded, messages } = viewer.channel;
    const creates = place.in_thread === null && (loaded ? messages.length === 0 : !viewer.hasChannel(name));
    this.outbox.add(target?.channel ?? name, message, creates);
    if (!aside) return viewer.showLatest();
    this.#leave();
    aside.onSent();
  }

  #leave() {
    this.#aside = null;
    this.draw();
    this.viewer.focus();
  }

  /** If its channel is gone, so is its thread. */
  #takeBack({ channel, message }) {
    const { viewer } = this;
    const { text } = this.#form.elements;
    if (message.in_thread === null || !viewer.hasChannel(channel)) viewer.openChannel(channel);
    else viewer.openThread(message.in_thread, message.reply_to, channel);
    this.#write([text.value, message.text].filter(Boolean).join("\n"));
    text.focus();
  }

  #write(draft) {
    this.#form.elements.text.value = draft;
    retain(this.#draft, draft || null, "sessionStorage");
  }
}
