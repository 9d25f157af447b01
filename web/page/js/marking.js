// What a person says of a question, over the model: the buttons, and the keys that press them.

import { button } from "../../viewer/js/dom.js";
import { bindKey } from "../../viewer/js/keys.js";
import { channelPath, send } from "./api.js";
import { complain } from "./notices.js";

const questionPath = ({ channel, id }, ...rest) => channelPath(channel, "questions", id, ...rest);

/** Whether it was stored. The page changes when the feed says so, as it does for everyone else. */
async function stored(request) {
  try {
    await request;
    return true;
  } catch (error) {
    complain(error, "Not changed");
    return false;
  }
}

export const mark = (question, change) => stored(send("PATCH", questionPath(question), change));

/** Gives the question the mark that it had when it was read, or none. */
export async function restoreMark(question) {
  const earlier = question.marks?.find(({ source }) => source === "correction");
  if (!(await stored(send("DELETE", questionPath(question, "mark")))) || !earlier) return;
  const { outcome, answer_ids, title } = earlier;
  const set = Object.fromEntries(Object.entries({ outcome, answer_ids, title }).filter(([, value]) => value));
  if (earlier.reopened_after && question.outcome === "ignored") await mark(question, { reopen: true });
  await mark(question, { question: true, ...set });
}

/** A button that `key` presses while its message is selected. */
export const keyed = (key, label, act) =>
  Object.assign(button(label, act), { ariaKeyShortcuts: key, title: `Key: ${key}` });

/** `onMark(change, done)` is given what to send, and words for having done so. */
export function outcomeActions({ outcome }, onMark) {
  return [
    outcome !== "solved" && keyed("s", "Mark solved", () => onMark({ outcome: "solved" }, "Marked solved")),
    outcome !== "ignored" && keyed("o", "Reopen", () => onMark({ reopen: true }, "Reopened")),
    keyed("n", "Not a question", () => onMark({ outcome: null }, "Marked as no question")),
  ];
}

/** For a message that is selected in the transcript. */
export function markActions(channel, message) {
  if (message.deleted) return [];
  const question = channel.questionFor(message);
  if (question?.id === message.id) return outcomeActions(question, (change) => mark(message, change));
  const answers = question && question.answer_ids[0] !== message.id;
  const answer = answers && keyed("a", "Mark as the answer", () => mark(question, { answer_ids: [message.id] }));
  return [
    answer && Object.assign(answer, { title: `To “${question.title}”. ${answer.title}` }),
    button("Mark as a question", () => mark(message, { question: true })),
  ];
}

export function threadActions(channel, thread) {
  const path = channelPath(channel.name, "threads", thread.id);
  const toggle = () => stored(send("PATCH", path, { resolved: !thread.resolved }));
  return thread.question ? [button(thread.resolved ? "Reopen thread" : "Mark resolved", toggle)] : [];
}

export function bindMarkKeys(viewer, composer) {
  const press = ({ key, repeat }) => {
    const places = viewer.covered ? "#board.shown header, #board.shown .selected" : "#inspector";
    if (!repeat) document.querySelector(`:is(${places}) [aria-keyshortcuts~="${key}"]`)?.click();
  };
  bindKey("r", "Reply", (event) => {
    const { covered, selected } = viewer;
    if (covered || !selected) return press(event);
    viewer.openThread(selected.thread_id, selected.id);
    composer.focus();
  });
  bindKey("a", "Mark the message as the answer", press);
  bindKey([..."123456789"], "In Questions: mark that reply as the answer", press);
  bindKey("s", "Mark the question solved", press);
  bindKey("o", "Reopen it", press);
  bindKey("n", "Say that it is no question", press);
  bindKey("z", "In Questions: undo", press);
}
