// What the service works out from the whole channel: the digest, and where a question was asked before.

import { button, byId, el, link, redrawer } from "../../viewer/js/dom.js";
import { badge, nameplate } from "../../viewer/js/marks.js";
import { stateTag } from "../../viewer/js/thread-list.js";
import { count, excerpt, people } from "../../viewer/js/wording.js";

const DAY = 86_400;
const PERIODS = new Map([
  ["1d", { label: "Day", seconds: DAY }],
  ["7d", { label: "Week", seconds: 7 * DAY }],
  ["30d", { label: "Month", seconds: 30 * DAY }],
  ["all", { label: "All time" }],
]);
const MOST_SIMILAR = 3;
const LONGEST_QUESTION = 400; // it travels in the address

export class AskedBefore {
  #node = byId("similar");
  #redraw = redrawer(this.#node.querySelector("ul"));

  constructor(viewer) {
    this.viewer = viewer;
    this.#node.open = matchMedia("(min-height: 600px)").matches;
  }

  draw() {
    const { channel } = this.viewer;
    const subject = this.#subject();
    const found = (subject && channel.similar.about(subject).value?.threads) || [];
    const isEarlier = (thread) => !subject.before || Date.parse(thread.started_at) <= subject.before;
    const threads = found.filter(isEarlier).slice(0, MOST_SIMILAR);
    this.#node.hidden = threads.length === 0;
    this.#node.querySelector(".count").textContent = threads.length;
    this.#redraw(threads, () => threads.map((thread) => el("li", {}, threadCard(this.viewer, thread))));
  }

  /** The words of a search, the open question that is selected, or the question that opens the thread. */
  #subject() {
    const { channel, view, query, threadId, selected } = this.viewer;
    const cut = (text) => [...text].slice(0, LONGEST_QUESTION).join("");
    if (view === "search") return query.words && !query.author ? { text: cut(query.words) } : null;
    if (view !== "thread") return null;
    const opening = channel.threads.get(threadId)?.question && channel.known.get(threadId);
    const asked = selected && channel.isOpenQuestion(selected) ? selected : opening;
    if (!asked || !asked.text.trim()) return null;
    return { text: cut(asked.text), exclude: threadId, before: Date.parse(asked.timestamp) };
  }
}

export class DigestView {
  #node = byId("digest");
  #redraw = redrawer(this.#node);
  /** The period that is shown, and where it starts. */
  #period = {};
  #scrolled = 0;

  constructor(viewer) {
    this.viewer = viewer;
    byId("show-digest").addEventListener("click", () => this.toggle());
    this.#node.addEventListener("scroll", () => viewer.view === "digest" && (this.#scrolled = this.#node.scrollTop));
  }

  toggle() {
    const { viewer } = this;
    if (viewer.view === "digest") viewer.back();
    else viewer.openDigest(viewer.digest ?? "7d");
  }

  draw() {
    const { channel, view, digest: period } = this.viewer;
    byId("show-digest").setAttribute("aria-pressed", view === "digest");
    if (period === null) this.#period = {};
    if (view !== "digest") return this.#redraw(null, () => []);
    const { value, error, loading } = channel.loaded ? channel.digest.about(this.#since(period)) : { loading: true };
    const choice = ([name, { label }]) =>
      el("button", { "aria-pressed": String(name === period), onclick: () => this.viewer.openDigest(name) }, label);
    const returning = !this.#node.firstChild;
    this.#redraw([channel.name, period, value, error, loading], () => [
      el(
        "header",
        {},
        el("div", { class: "about" }, el("h2", {}, "Digest"), value?.since && this.#dates(value)),
        el("div", { class: "periods", role: "group", "aria-label": "Period" }, [...PERIODS].map(choice)),
      ),
      value?.messages
        ? this.#report(value)
        : note(error ?? (loading ? "Loading…" : "Nothing was said in this period.")),
    ]);
    if (returning) this.#node.scrollTop = this.#scrolled;
  }

  /** A period counts back from the latest message, so that an old export has a last week too. */
  #since(name) {
    const { channel } = this.viewer;
    if (this.#period.name !== name || this.#period.channel !== channel) {
      const spoken = channel.messages.filter(({ kind, deleted }) => kind !== "system" && !deleted);
      const latest = spoken.reduce((most, { timestamp }) => Math.max(most, Date.parse(timestamp)), -Infinity);
      const start = new Date((spoken.length ? Math.min(latest, Date.now()) : Date.now()) - PERIODS.get(name)?.seconds * 1000);
      this.#scrolled = 0;
      this.#period = { name, channel, since: start.toJSON() };
    }
    return { since: this.#period.since };
  }

  get #clock() {
    return this.viewer.clockOf(this.viewer.channel.messages.at(-1));
  }

  #dates({ since, until }) {
    return el("p", { class: "facts" }, [...new Set([since, until].map(this.#clock.date))].join(" – "));
  }

  #report(digest) {
    const { threads, helpers, open_questions: open, open_question_count: openCount } = digest;
    const figure = (value, label) => el("li", {}, el("b", {}, value.toLocaleString()), " ", label);
    const counted = (number, one, many = `${one}s`) => figure(number, number === 1 ? one : many);
    const section = (title, items, otherwise, kind) => [
      el("h3", {}, title),
      items.length > 0
        ? el(
            "ul",
            { class: kind },
            items.map((item) => el("li", {}, item)),
          )
        : note(otherwise),
    ];
    const openTitle = open.length < openCount ? `Open questions: the latest ${open.length}` : "Open questions";
    return [
      el(
        "ul",
        { class: "figures" },
        counted(digest.messages, "message"),
        counted(digest.people, "person", "people"),
        counted(digest.thread_count, "thread"),
        counted(openCount, "open question"),
        digest.median_wait_seconds !== null && figure(duration(digest.median_wait_seconds), "median wait for a reply"),
      ),
      this.#plot(digest.activity),
      section(
        "Main threads",
        threads.map((thread) => threadCard(this.viewer, thread)),
        "No thread stands out.",
      ),
      section(
        "Who helped",
        helpers.map((helper) => this.#helper(helper)),
        "Nobody has answered a question.",
        "helpers",
      ),
      section(
        openTitle,
        open.map((message) => this.#question(message)),
        "No question is waiting for an answer.",
      ),
    ];
  }

  #plot(activity) {
    if (activity.length < 3) return null;
    const most = Math.max(...activity.map(({ messages }) => messages));
    const when = ({ start }) => this.#clock.near(start);
    const bar = (step) =>
      el("i", {
        title: `${when(step)}: ${count(step.messages, "message")}`,
        style: { height: `${(100 * step.messages) / most}%` },
      });
    const busiest = `Busiest: ${count(most, "message")} from ${when(activity.find((step) => step.messages === most))}`;
    return [
      el("div", { class: "plot", role: "img", "aria-label": `Messages over time. ${busiest}` }, activity.map(bar)),
      el(
        "p",
        { class: "facts axis" },
        [activity[0], activity.at(-1)].map((step) => el("span", {}, when(step))),
      ),
    ];
  }

  #helper({ author, answers, threads }) {
    const tally = [answers > 0 && count(answers, "answer"), `replied to ${count(threads, "question")}`];
    return [
      nameplate(author, this.viewer.channel.marks.person({ author })),
      el("span", { class: "count" }, tally.filter(Boolean).join(" · ")),
    ];
  }

  #question(message) {
    const { viewer } = this;
    return card(viewer, message.thread_id, message.id, excerpt(message), [
      el(
        "p",
        { class: "facts" },
        el("span", {}, people([message.author])),
        el("time", { datetime: message.timestamp }, viewer.clockOf(message).near(message.timestamp)),
        link(message.url, "Original"),
      ),
    ]);
  }
}

const note = (text) => el("p", { class: "note" }, text);

function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 2 * DAY ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / DAY)} days`;
}

function card(viewer, threadId, messageId, title, lines) {
  const mark = viewer.channel.marks.of(threadId);
  const open = button(el("bdi", {}, title), () => viewer.openThread(threadId, messageId), "title");
  return el("div", { class: "thread", "data-colour": mark.colour }, badge(mark), open, lines);
}

/** A thread with its opening, where the title leaves some of that out, and its answer. */
function threadCard(viewer, thread) {
  const { id, opening, answer } = thread;
  const title = excerpt({ text: thread.title });
  const quote = (message, kind) =>
    el(
      "p",
      { class: `excerpt ${kind}` },
      el("b", {}, el("bdi", {}, message.author)),
      " ",
      el("bdi", {}, excerpt(message)),
    );
  const clock = viewer.clockOf(opening ?? answer ?? viewer.channel.messages[0]);
  return card(viewer, id, opening ? null : answer?.id, title, [
    opening && excerpt(opening).replace(/\s+/g, " ") !== title && quote(opening, "opening"),
    answer && quote(answer, "answer"),
    el(
      "p",
      { class: "facts" },
      el("span", {}, people(thread.participants)),
      el("span", {}, count(thread.size, "message")),
      el("time", { datetime: thread.started_at }, clock.near(thread.started_at)),
      stateTag(thread),
      link(thread.url, "Original"),
    ),
  ]);
}
