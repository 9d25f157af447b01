// The questions of all channels, those that wait first, with all that it takes to clear them.

import { button, el } from "../../viewer/js/dom.js";
import { isDoubtful } from "../../viewer/js/format.js";
import { channelPath, collect, get, within } from "./api.js";
import { questionCard, quote, segments } from "./cards.js";
import { keyed, mark, outcomeActions, restoreMark } from "./marking.js";

const GROUPS = [
  { tab: "waiting", label: "Waiting", section: "Waiting", outcome: "ignored" },
  { tab: "replied", label: "Replied", section: "Replied to, with no answer", outcome: "replied" },
  { tab: "settled", label: "Settled", section: "Settled", outcome: "answered,solved,dropped" },
];
const TABS = new Map([[null, "All"], ...GROUPS.map(({ tab, label }) => [tab, label])]);
const MOST_REPLIES = 9; // each has a digit
const MOST_NEARBY = 2;
const LOOKED_AHEAD = 10;
const NEARBY_MILLISECONDS = 86_400_000;

export class QuestionsView {
  title = "Questions";
  selectsFirst = true;
  /** The last change, with the question as it was before. */
  #last = null;

  constructor(board, composer) {
    Object.assign(this, { board, composer, viewer: board.viewer });
  }

  get empty() {
    return this.subject().tab === "waiting" ? "No question is waiting for an answer." : "No questions here.";
  }

  subject() {
    return { tab: TABS.has(this.viewer.tab) ? this.viewer.tab : null };
  }

  controls() {
    const choose = (tab) => {
      this.viewer.openPanel("questions", tab);
      this.viewer.focus();
    };
    const undo = this.#last && [this.#last.done, " ", keyed("z", "Undo", () => this.#undo())];
    return [segments("Outcome", TABS, this.subject().tab, choose), el("p", { class: "undo", role: "status" }, undo)];
  }

  async load({ channel, tab }, size) {
    const entries = [];
    for (const { section, outcome } of GROUPS.filter((group) => !tab || group.tab === tab)) {
      if (entries.length >= size) return { entries, more: true };
      const { messages, more } = await collect(within(channel, "questions"), { outcome }, size - entries.length);
      entries.push(...messages.map((message) => ({ section, message })));
      if (more) return { entries, more };
    }
    return { entries };
  }

  /** What followed it in its thread. The answer may have been put in another, so unsure next lines come too. */
  async detail({ message: question }) {
    const { channel, thread_id: threadId, seq } = question;
    const until = new Date(Date.parse(question.timestamp) + NEARBY_MILLISECONDS).toISOString();
    const [thread, next] = await Promise.all([
      get(channelPath(channel, "threads", threadId), { after: seq, limit: 2 * MOST_REPLIES }),
      get(channelPath(channel, "messages"), { after: seq, until, limit: LOOKED_AHEAD }),
    ]);
    const isSaid = ({ id, kind, deleted }) => kind !== "system" && !deleted && !question.line_ids.includes(id);
    const isNearby = (other) =>
      other.thread_id !== threadId && other.author !== question.author && (!other.parent_id || isDoubtful(other));
    const nearby = question.answer ? [] : next.messages.filter(isSaid).filter(isNearby).slice(0, MOST_NEARBY);
    return [...thread.messages.filter(isSaid), ...nearby].slice(0, MOST_REPLIES);
  }

  render(entry, selected) {
    const { message: question } = entry;
    const replies = (selected?.detail ?? []).filter(({ id }) => !question.answer_line_ids.includes(id));
    const whole = selected && question.full_text.trim() !== question.title;
    const actions = [
      keyed("r", "Reply", () => this.#startReply(entry)),
      !selected && button("Choose the answer", () => this.board.cursor.go(entry)),
      outcomeActions(question, (change, done) => this.#mark(entry, change, done)),
    ];
    const lines = [
      !selected && !question.answer && question.first_reply && quote(question.first_reply, "reply"),
      el("div", { class: "actions" }, actions),
      replies.map((reply, index) => this.#reply(entry, reply, index + 1)),
      selected?.detail?.length === 0 && el("p", { class: "facts" }, "There is no reply to choose as its answer."),
    ];
    const text = whole && quote({ author: question.author, text: question.full_text }, "opening");
    return questionCard(this.viewer, question, { text, lines });
  }

  #startReply(entry) {
    this.board.cursor.go(entry);
    this.composer.replyTo(entry.message, () => this.#advance(entry));
  }

  #reply(entry, reply, digit) {
    const choose = () => this.#mark(entry, { answer_ids: [reply.id] }, "Answer marked");
    return el(
      "div",
      { class: "candidate", "data-id": reply.id },
      quote(reply, "reply"),
      el(
        "div",
        { class: "actions" },
        reply.thread_id !== entry.message.thread_id && el("span", { class: "count" }, "in another thread"),
        keyed(`${digit}`, ["Mark as the answer ", el("kbd", { "aria-hidden": "true" }, digit)], choose),
      ),
    );
  }

  /** The cursor moves on at once, so that one key after another clears the list. */
  async #mark(entry, change, done) {
    const { message: question } = entry;
    this.#advance(entry);
    if (!(await mark(question, change))) return;
    this.#last = { question, done: `${done}.` };
    this.board.refresh();
  }

  #advance(entry) {
    const { cursor, list } = this.board;
    if (cursor.item === entry) cursor.step(entry === list.items.at(-1) ? -1 : 1);
  }

  async #undo() {
    const { question } = this.#last;
    this.#last = null;
    this.board.draw();
    this.viewer.focus();
    await restoreMark(question);
    this.board.refresh();
  }
}
