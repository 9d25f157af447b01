// Finding an answer in any channel: the box, the FAQ, and "Asked before" above a thread.

import { button, byId, el, redrawer } from "../../viewer/js/dom.js";
import { count, people } from "../../viewer/js/format.js";
import { ROOMY } from "../../viewer/js/frame.js";
import { outcomeTag } from "../../viewer/js/tags.js";
import { richText } from "../../viewer/js/text.js";
import { collect, get, LARGEST_PAGE, within } from "./api.js";
import { ago, answerOf, card, openMessage, questionCard, titleButton, whereabouts } from "./cards.js";
import { save } from "./saving.js";

const LONGEST_QUERY = 400; // it travels in the address
const SIMILAR_THREADS = 10;
const MOST_CLOSE = 5;
const MOST_SHOWN = 3;

/** The start of a long text, up to the end of a word. */
export function searchable(text) {
  const start = [...text.toWellFormed()].slice(0, LONGEST_QUERY).join("");
  return start.length < text.length ? start.replace(/(?<=\S)\s+\S{1,40}$/, "") : start;
}

const answeredFirst = (threads) => threads.toSorted((a, b) => Boolean(b.answer) - Boolean(a.answer));

export class SearchView {
  title = "Results";
  empty = "Nothing like it was asked, and no message has all of these words.";

  constructor({ viewer }) {
    this.viewer = viewer;
  }

  subject() {
    const { text, words, namesAuthor } = this.viewer.query;
    return { q: searchable(text.trim()), text: namesAuthor ? null : searchable(words) };
  }

  controls() {
    const isCut = this.subject().q.length < this.viewer.query.text.trim().length;
    return isCut && el("p", { class: "facts" }, "That is long, so only its start was looked for.");
  }

  async load({ channel, q, text }, size) {
    const [{ threads }, { messages, more }] = await Promise.all([
      text ? get(within(channel, "similar"), { text, min_score: "0", limit: SIMILAR_THREADS }) : { threads: [] },
      collect(within(channel, "search"), { q, or_author: true }, size),
    ]);
    const close = answeredFirst(threads.filter((thread) => thread.close)).slice(0, MOST_CLOSE);
    const sectionOf = ({ close, answer }) => {
      if (!close) return "Nothing close was asked. The nearest questions";
      return answer ? "Earlier answers" : "Asked before, with no answer";
    };
    const asked = (close.length > 0 ? close : threads.slice(0, MOST_SHOWN)).map((thread) => ({
      section: sectionOf(thread),
      message: thread.question,
      unsure: !thread.close,
    }));
    const hits = messages.map((message) => ({ section: "Messages with these words", message, opensOnClick: true }));
    return { entries: [...asked, ...hits], more };
  }

  render({ message, unsure, opensOnClick: isHit }) {
    const { viewer } = this;
    if (!isHit) return questionCard(viewer, message, { tag: unsure && el("span", { class: "tag guess" }, "unsure") });
    const read = button("Read thread", () => openMessage(viewer, message), "link");
    // A long hit is scrolled to its first match, so its author stands apart.
    const text = el("div", { class: "excerpt hit" }, richText(message.text.trim(), viewer.query.highlight));
    const facts = el("p", { class: "facts" }, people([message.author]), whereabouts(viewer, message), read);
    return el("div", { class: "card" }, text, facts);
  }
}

export class FaqView {
  title = "FAQ";
  empty = "Nothing has been asked by two people yet.";

  constructor(board) {
    Object.assign(this, { board, viewer: board.viewer });
  }

  subject() {
    return {};
  }

  controls(channel) {
    return button("Save HTML", () => save(get(within(channel, "faq"), { format: "html" }), "faq.html"));
  }

  async load({ channel }, size) {
    const { entries } = await get(within(channel, "faq"), { limit: Math.min(size, LARGEST_PAGE) });
    const more = entries.length === size;
    return { entries: entries.map((entry) => ({ ...entry, message: entry.questions[0] })), more };
  }

  render(entry, selected) {
    const { viewer } = this;
    const facts = [
      !entry.answer && el("span", { class: "tag waiting" }, "no answer"),
      button(`Asked ${count(entry.count, "time")}`, () => this.board.cursor.go(entry), "link"),
      el("span", {}, `last ${ago(entry.last_asked_at)}`),
    ];
    const asking = (question) => {
      const about = [outcomeTag(question.outcome), people([question.author]), whereabouts(viewer, question)];
      return el("li", {}, titleButton(viewer, question, question.title), el("p", { class: "facts" }, about));
    };
    const askings = selected && el("ul", { class: "askings" }, entry.questions.map(asking));
    return card(viewer, entry.message, { title: entry.title, facts, lines: [answerOf(entry), askings], placed: false });
  }
}

export class AskedBefore {
  #node = byId("similar");
  #redraw = redrawer(this.#node.querySelector("ul"));

  constructor(viewer) {
    this.viewer = viewer;
    this.#node.open = ROOMY;
  }

  draw() {
    const subject = this.#subject();
    const found = (subject && this.viewer.channel.similar.about(subject).value?.threads) || [];
    const threads = answeredFirst(found).slice(0, MOST_SHOWN);
    this.#node.hidden = threads.length === 0;
    this.#node.querySelector(".count").textContent = threads.length;
    this.#redraw(threads, () => threads.map(({ question }) => el("li", {}, questionCard(this.viewer, question))));
  }

  /** The question that the selected message states or follows, or with none selected the thread's first. */
  #subject() {
    const { channel, threadId, selected } = this.viewer;
    if (threadId === null) return null;
    const asked = selected ? channel.questionFor(selected) : channel.questionsIn(threadId)[0];
    const text = searchable(asked?.full_text.trim() ?? "");
    return text ? { text, exclude: threadId, until: asked.timestamp, limit: SIMILAR_THREADS } : null;
  }
}
