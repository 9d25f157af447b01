// A channel's digest, and the ways to take it away.

import { button, byId, el, redrawer } from "../../viewer/js/dom.js";
import { count, excerpt, people } from "../../viewer/js/format.js";
import { nameplate } from "../../viewer/js/legend.js";
import { stateTag } from "../../viewer/js/tags.js";
import { channelPath, get } from "./api.js";
import { answerOf, card, questionCard, quote, segments } from "./cards.js";
import { copy, save } from "./saving.js";

const DAY = 86_400;
const PERIODS = new Map([
  ["1d", "Day"],
  ["7d", "Week"],
  ["30d", "Month"],
  ["all", "All time"],
]);

export class DigestView {
  #node = byId("digest");
  #redraw = redrawer(this.#node);
  #names = el("input", { type: "checkbox", checked: true });
  #scrolled = 0;

  constructor(viewer) {
    this.viewer = viewer;
    byId("show-digest").addEventListener("click", () => this.toggle());
    this.#node.addEventListener("scroll", () => viewer.view === "digest" && (this.#scrolled = this.#node.scrollTop));
  }

  toggle() {
    const { viewer } = this;
    if (viewer.view === "digest") viewer.back();
    else viewer.openPanel("digest", viewer.panel === "digest" ? viewer.tab : null);
  }

  draw() {
    const { viewer } = this;
    const { channel, view, panel, tab } = viewer;
    byId("show-digest").setAttribute("aria-pressed", view === "digest");
    if (panel !== "digest") this.#scrolled = 0;
    if (view !== "digest") return this.#redraw(null, () => []);
    const period = PERIODS.has(tab) ? tab : "7d";
    const span = period === "all" ? null : period;
    const { value, error, loading } = channel.loaded ? channel.digest.about({ span }) : { loading: true };
    const returning = !this.#node.firstChild;
    this.#redraw([channel.name, period, value, error, loading], () => [
      el(
        "header",
        {},
        el("div", { class: "about" }, el("h2", {}, "Digest"), value?.since && this.#dates(value)),
        segments("Period", PERIODS, period, (chosen) => viewer.openPanel("digest", chosen)),
      ),
      value?.messages
        ? [this.#exports(value.from), this.#report(value)]
        : note(error ?? (loading ? "Loading…" : "Nothing was said in this period.")),
    ]);
    if (returning) this.#node.scrollTop = this.#scrolled;
  }

  #exports(since) {
    const { name } = this.viewer.channel;
    const report = (format) => get(channelPath(name, "digest"), { since, format, anonymize: !this.#names.checked });
    const file = (ending) => (this.#names.checked ? `digest of ${name}.${ending}` : `digest.${ending}`);
    return el(
      "div",
      { class: "actions" },
      button("Copy", ({ target }) => copy(report("text"), target)),
      button("Save HTML", () => save(report("html"), file("html"))),
      button("Save Markdown", () => save(report("markdown"), file("md"))),
      el("label", {}, this.#names, " with names"),
    );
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
        open.map((question) => questionCard(this.viewer, question)),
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
      nameplate(author, this.viewer.channel.legend.person({ author })),
      el("span", { class: "count" }, tally.filter(Boolean).join(" · ")),
    ];
  }
}

const note = (text) => el("p", { class: "note" }, text);

function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 2 * DAY ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / DAY)} days`;
}

/** A thread with its opening, where the title leaves some of that out, and its answer. */
function threadCard(viewer, thread) {
  const { opening, asked } = thread;
  const facts = [
    el("span", {}, people(thread.participants)),
    el("span", {}, count(thread.size, "message")),
    stateTag(thread),
  ];
  const opens = excerpt(opening).replace(/\s+/g, " ") !== excerpt({ text: thread.title });
  const lines = [opens && quote(opening, "opening"), asked && answerOf(asked)];
  return card(viewer, opening, { title: thread.title, facts, lines });
}
