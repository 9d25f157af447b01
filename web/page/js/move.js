// Gives a message another parent: in its own thread, in any earlier one, or none.

import { bold, button, byId, el, put, redrawer } from "../../viewer/js/dom.js";
import { excerpt, isDoubtful, percent } from "../../viewer/js/format.js";
import { badge } from "../../viewer/js/legend.js";
import { channelPath, get, send } from "./api.js";
import { searchable } from "./finding.js";
import { Lookup } from "./lookup.js";
import { complain } from "./notices.js";

const MOST_DESTINATIONS = 50;
const NEAREST_IN_THREAD = 5;

export function moveActions(channel, message) {
  return [
    isDoubtful(message) && button("Keep here", () => setParent(channel, message, message.parent_id)),
    button("Move…", () => offerMove(channel, message)),
  ];
}

export function offerMove(channel, message) {
  const dialog = byId("move");
  const search = dialog.querySelector("input");
  const redraw = redrawer(byId("destinations"));
  const owner = { onChange: () => dialog.open && search.oninput === draw && draw() };
  const earlier = new Lookup(owner, (words) => searchBefore(channel, message, words));
  const option = ({ parentId, threadId, label, chance }) =>
    button(
      [
        threadId ? badge(channel.legend.of(threadId)) : el("span", { class: "badge", "aria-hidden": "true" }, "+"),
        el("bdi", {}, label),
        threadId === message.thread_id && el("span", { class: "count" }, "this thread"),
        chance >= 0.01 && el("span", { class: "count" }, percent(chance)),
      ],
      () => {
        dialog.close();
        setParent(channel, message, parentId);
      },
    );
  const draw = () => {
    const words = search.value.trim().toLowerCase();
    const { value: hits, loading, error } = words ? earlier.about(words) : {};
    const fresh = message.parent_id && !words ? [{ parentId: null, label: "A new thread" }] : [];
    const found = [...fresh, ...destinations(channel, message, words, hits ?? [])].slice(0, MOST_DESTINATIONS);
    const none = error ?? (loading ? "Searching…" : "No earlier thread to move it to.");
    redraw(found.length > 0 ? found : none, () => (found.length > 0 ? found.map(option) : el("p", {}, none)));
  };
  put(byId("moving"), bold(message.author), ": ", el("bdi", {}, excerpt(message)));
  search.value = "";
  search.oninput = draw;
  search.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== "ArrowDown") return;
    event.preventDefault();
    byId("destinations").querySelector("button")?.focus();
  };
  draw();
  dialog.showModal();
  channel.loadThread(message.thread_id)?.then(owner.onChange);
}

/** The whole channel's earlier messages with these words. Where there are none, they may be a title that was set. */
async function searchBefore(channel, message, words) {
  const query = { q: searchable(words), or_author: true, until: message.timestamp };
  const { messages } = await get(channelPath(channel.name, "search"), query);
  const isTitled = () => channel.listThreads().some(({ title }) => title.toLowerCase().includes(words));
  while (messages.length === 0 && !isTitled() && channel.hasMoreThreads(false) && byId("move").open)
    await channel.loadThreads(false);
  return messages;
}

/** The model's runners-up, the messages before it in its own thread, the nearest threads, and then the `hits`. */
function destinations(channel, message, words, hits) {
  const found = new Map();
  const offer = (threadId, parentId, { chance, line, matched } = {}) => {
    const isOwn = threadId === message.thread_id;
    const key = isOwn ? `message ${parentId}` : `thread ${threadId}`;
    if (found.has(key) || parentId === message.parent_id || (isOwn && !line)) return;
    const label = isOwn || matched ? `${line.author}: ${excerpt(line)}` : channel.titleOf(threadId);
    const about = [label, ...((!isOwn && channel.threads.get(threadId)?.participants) || [])].join(" ").toLowerCase();
    if (matched || about.includes(words) || channel.legend.of(threadId).letter.toLowerCase() === words)
      found.set(key, { threadId, parentId, label, chance });
  };
  const isEarlier = (other) => other.seq < message.seq && other.kind !== "system" && !other.deleted;
  const earlier = [...channel.known.values()].filter(isEarlier).sort((a, b) => b.seq - a.seq);
  const own = earlier.filter((other) => other.thread_id === message.thread_id);
  for (const { parent_id: id, probability: chance } of message.alternatives ?? []) {
    const line = channel.known.get(id);
    if (line) offer(line.thread_id, id, { chance, line });
  }
  const isNear = (line, index) => words || index < NEAREST_IN_THREAD || channel.questions.has(line.id);
  for (const line of own.filter(isNear)) offer(line.thread_id, line.id, { line });
  for (const other of earlier) offer(other.thread_id, other.id);
  for (const thread of channel.listThreads()) {
    if (!channel.known.has(thread.id) && Date.parse(thread.started_at) <= Date.parse(message.timestamp))
      offer(thread.id, thread.id);
  }
  for (const line of hits.filter(isEarlier)) offer(line.thread_id, line.id, { line, matched: true });
  return [...found.values()];
}

/** The page changes when the feed says so, as it does for everyone else. */
function setParent(channel, message, parentId) {
  const path = channelPath(channel.name, "messages", message.id, "parent");
  send("PUT", path, { parent_id: parentId }).catch((error) => complain(error, "Not moved"));
}
