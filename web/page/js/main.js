// The live page's entry.

import { byId, put } from "../../viewer/js/dom.js";
import { bindKey } from "../../viewer/js/keys.js";
import { Viewer } from "../../viewer/js/viewer.js";
import { clockIn } from "../../viewer/js/wording.js";
import { channelPath, send } from "./api.js";
import { Composer } from "./composer.js";
import { messageActions, offerMove, threadActions } from "./corrections.js";
import { Demo } from "./demo.js";
import { Directory } from "./directory.js";
import { Imports } from "./imports.js";
import { AskedBefore, DigestView } from "./insights.js";
import { offerKeyChange } from "./key.js";
import { LiveChannel } from "./live-channel.js";
import { complain } from "./notices.js";

for (const template of document.querySelectorAll("template[data-into]"))
  byId(template.dataset.into).append(template.content);

function showConnection(text) {
  if (byId("connection").textContent !== text) byId("connection").textContent = text;
  byId("connection").classList.toggle("live", text === "Live");
}

function open(name) {
  showConnection("Connecting…");
  document.title = `${name} · unbraid`;
  return new LiveChannel(name, (connected) => showConnection(connected ? "Live" : "Reconnecting…"));
}

const viewer = new Viewer({
  open,
  clock: clockIn(),
  actions: {
    forMessage: (message) => messageActions(viewer.channel, message),
    forThread: (thread) => threadActions(viewer.channel, thread),
  },
});
const composer = new Composer(viewer);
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
  if (channel.live) channel.updateQuestions();
  for (const part of [composer, askedBefore, digest]) part.draw();
  if (channel.live && viewer.transcript.list.pinned && view === "all") channel.shrink();
};

bindKey("m", "Move the message to another thread", () => {
  if (viewer.selected && viewer.selected.kind !== "system") offerMove(viewer.channel, viewer.selected);
});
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

offerKeyChange(() => directory.refresh().then(() => viewer.reopen(), complain));

new Imports({
  onOpen: (name) => viewer.openChannel(name),
  countStored: async () => (await directory.refresh()).reduce((total, { size }) => total + size, 0),
});

document.body.classList.add("welcoming");
directory.watch((reached) => {
  if (viewer.channel.name === null) showConnection(reached ? "" : "Reconnecting…");
});
