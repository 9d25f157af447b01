// The live page's entry.

import { byId, put } from "../../viewer/js/dom.js";
import { clockIn } from "../../viewer/js/format.js";
import { bindKey } from "../../viewer/js/keys.js";
import { Viewer } from "../../viewer/js/viewer.js";
import { channelPath, faultOf, send } from "./api.js";
import { Board } from "./board.js";
import { Composer } from "./composer.js";
import { Demo } from "./demo.js";
import { DigestView } from "./digest.js";
import { Directory } from "./directory.js";
import { AskedBefore, FaqView, SearchView } from "./finding.js";
import { Imports } from "./imports.js";
import { offerKeyChange } from "./key.js";
import { LiveChannel } from "./live-channel.js";
import { bindMarkKeys, markActions, threadActions } from "./marking.js";
import { moveActions, offerMove } from "./move.js";
import { complain, dismiss, setUpNotices } from "./notices.js";
import { QuestionsView } from "./questions.js";

for (const template of document.querySelectorAll("template[data-into]"))
  byId(template.dataset.into).append(template.content);
const placeholder = byId("search").offsetWidth > 120 ? "Ask or search" : "Ask";
Object.assign(byId("search"), { placeholder, ariaLabel: "Ask a question, or search messages" });
setUpNotices();

function showConnection(text) {
  if (byId("connection").textContent !== text) byId("connection").textContent = text;
  byId("connection").classList.toggle("live", text === "Live");
}

function open(name) {
  showConnection("Connecting…");
  document.title = `${name} · unbraid`;
  return new LiveChannel(name, showConnection);
}

const viewer = new Viewer({
  open,
  clock: clockIn(),
  actions: {
    forMessage: (message) => [...markActions(viewer.channel, message), ...moveActions(viewer.channel, message)],
    forThread: (thread) => threadActions(viewer.channel, thread),
  },
  panels: new Map(Object.entries({ questions: "Questions", faq: "FAQ", digest: "Digest" })),
});
const composer = new Composer(viewer);
const board = new Board(viewer);
board.views = { questions: new QuestionsView(board, composer), faq: new FaqView(board), search: new SearchView(board) };
const askedBefore = new AskedBefore(viewer);
const digest = new DigestView(viewer);
const demo = new Demo(viewer);
const directory = new Directory((channels) => {
  viewer.setChannels(channels);
  demo.offer(channels);
});

viewer.onDraw = () => {
  const { channel, view } = viewer;
  byId("welcome").hidden = channel.name !== null;
  document.body.classList.toggle("welcoming", channel.name === null);
  for (const part of [board, composer, askedBefore, digest]) part.draw();
  if (channel.live && viewer.transcript.list.pinned && view === "all") channel.shrink();
};

bindKey("m", "Move the message to another thread", () => {
  if (viewer.selected && viewer.selected.kind !== "system") offerMove(viewer.channel, viewer.selected);
});
bindMarkKeys(viewer, composer);
bindKey("q", "The questions of all channels", () => board.open("questions"));
bindKey("f", "The FAQ", () => board.open("faq"));
bindKey("d", "The digest", () => digest.toggle());

byId("new-channel").addEventListener("submit", (event) => {
  event.preventDefault();
  const name = event.target.elements.channel.value.trim();
  if (["", ".", ".."].includes(name))
    return complain(new Error(`"${name}" cannot name a channel; choose another name.`));
  event.target.reset();
  viewer.openChannel(name);
  composer.focus();
});

async function deleteChannel(name) {
  await demo.stop(name);
  try {
    await send("DELETE", channelPath(name));
  } catch (error) {
    if (error.status !== 404) throw error; // one that was never written to exists on this page alone
  }
  composer.outbox.forget(name);
  await directory.refresh();
  if (viewer.channel.name !== name) return;
  document.title = "unbraid";
  showConnection("");
  viewer.leave();
}

byId("delete-channel").addEventListener("click", () => {
  const { name } = viewer.channel;
  put(byId("deleting"), name);
  byId("confirm-delete").onclick = () => deleteChannel(name).catch((error) => complain(error, "Not deleted"));
  byId("delete").showModal();
});

offerKeyChange({
  faultOf,
  onChange() {
    dismiss(".forbidden");
    composer.outbox.retryForbidden();
    board.close();
    directory.refresh().then(() => viewer.reopen(), complain);
  },
});

new Imports({
  onOpen: (name) => viewer.openChannel(name),
  countStored: async () => (await directory.refresh()).reduce((total, { size }) => total + size, 0),
});

document.body.classList.add("welcoming");
directory.watch((reached) => {
  if (viewer.channel.name === null) showConnection(reached ? "" : "Reconnecting…");
});
