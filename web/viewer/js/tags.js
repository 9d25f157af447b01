// What has become of a question or a thread, in a word.

import { el } from "./dom.js";

const KINDS = { ignored: "tag waiting", solved: "tag good", answered: "tag good", answer: "tag good" };

export const outcomeTag = (outcome) =>
  outcome && el("span", { class: KINDS[outcome] ?? "tag" }, outcome === "ignored" ? "unanswered" : outcome);

export const waitingTag = (thread) =>
  thread?.possibly_answered
    ? el("span", { class: "tag guess", title: "Others wrote in its thread afterwards" }, "possibly answered")
    : outcomeTag("ignored");

export function stateTag(thread) {
  if (thread.resolved) return el("span", { class: "tag" }, "resolved");
  return thread.question && !thread.answered ? waitingTag(thread) : null;
}
