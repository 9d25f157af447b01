// What a person can put right: a message's thread, and whether a question is settled.

import { button, byId, el, put } from "../../viewer/js/dom.js";
import { badge } from "../../viewer/js/marks.js";
import { excerpt, isDoubtful, percent } from "../../viewer/js/wording.js";
import { channelPath, send } from "./api.js";
import { complain } from "./notices.js";

const MOST_DESTINATIONS = 50;

export function messageActions(channel, message) {
  return [
    isDoubtful(message) && button("Keep here", () => setParent(channel, message, message.parent_id)),
    button("Move…", () => offerMove(channel, message)),
  ];
}

export function threadActions(channel, thread) {
  const toggle = () =>
    send("PATCH", channelPath(channel.name, "threads", thread.id), { resolved: !thread.resolved }).catch((error) =>
      complain(error, "Not changed"),
    );
  return thread.question ? [button(thread.resolved ? "Reopen" : "Mark resolved", toggle)] : [];
}

export function offerMove(channel, message) {
  const dialog = byId("move");
  const search = dialog.querySelector("input");
  const all = destinations(channel, message);
  const option = (parentId, ...label) =>
    button(label, () => {
      dialog.close();
      setParent(channel, message, parentId);
    });
  const draw = () => {
    const words = search.value.trim().toLowerCase();
    const found = all.filter(({ mark, about }) => about.includes(words) || mark.letter.toLowerCase() === words);
    const options = found
      .slice(0, MOST_DESTINATIONS)
      .map(({ parentId, mark, title, chance }) =>
        option(
          parentId,
          badge(mark),
          el("bdi", {}, title),
          chance >= 0.01 && el("span", { class: "count" }, percent(chance)),
        ),
      );
    const fresh =
      message.parent_id &&
      !words &&
      option(null, el("span", { class: "badge", "aria-hidden": "true" }, "+"), el("bdi", {}, "A new thread"));
    put(
      byId("destinations"),
      fresh || null,
      options,
      !fresh && options.length === 0 && el("p", {}, "No earlier thread to move it to."),
    );
  };
  put(byId("moving"), el("b", {}, el("bdi", {}, message.author)), ": ", el("bdi", {}, excerpt(message)));
  search.value = "";
  search.oninput = draw;
  search.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== "ArrowDown") return;
    event.preventDefault();
    byId("destinations").querySelector("button")?.focus();
  };
  draw();
  dialog.showModal();
}

/** Each thread that began before the message, with the parent that it would get: the model's runners-up, then the nearest. */
function destinations(channel, message) {
  const found = new Map();
  const offer = (threadId, parentId, chance = 0) => {
    if (threadId !== message.thread_id && !found.has(threadId)) found.set(threadId, { parentId, chance });
  };
  for (const { parent_id: id, probability } of message.alternatives ?? []) {
    if (channel.known.has(id)) offer(channel.known.get(id).thread_id, id, probability);
  }
  const earlier = [...channel.known.values()].filter((other) => other.seq < message.seq && other.kind !== "system");
  for (const other of earlier.sort((a, b) => b.seq - a.seq)) offer(other.thread_id, other.id);
  for (const thread of channel.listThreads()) {
    if (!channel.known.has(thread.id) && Date.parse(thread.started_at) <= Date.parse(message.timestamp))
      offer(thread.id, thread.id);
  }
  return [...found].map(([id, choice]) => {
    const title = channel.titleOf(id);
    const about = [title, ...(channel.threads.get(id)?.participants ?? [])].join(" ").toLowerCase();
    return { ...choice, mark: channel.marks.of(id), title, about };
  });
}

/** The page changes when the feed says so, as it does for everyone else. */
function setParent(channel, message, parentId) {
  const path = channelPath(channel.name, "messages", message.id, "parent");
  send("PUT", path, { parent_id: parentId }).catch((error) => complain(error, "Not moved"));
}
