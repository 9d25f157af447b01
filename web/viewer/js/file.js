// The HTML file's entry: every message is in the document.

import { Channel } from "./channel.js";
import { byId } from "./dom.js";
import { clockIn } from "./format.js";
import { Viewer } from "./viewer.js";

function readChannels() {
  const { columns, rows, threads, questions } = JSON.parse(byId("data").textContent);
  const channels = new Map();
  for (const row of rows) {
    const message = {};
    columns.forEach((column, index) => (message[column] = row[index]));
    if (!channels.has(message.channel)) channels.set(message.channel, new Channel(message.channel));
    channels.get(message.channel).extend([message]);
  }
  for (const [name, listed] of threads) for (const thread of listed) channels.get(name)?.rememberThread(thread);
  for (const [name, ids] of questions)
    for (const id of ids) channels.get(name)?.questions.set(id, { id, outcome: "ignored" });
  return channels;
}

const channels = readChannels();
document.body.classList.toggle("one-channel", channels.size <= 1);
const viewer = new Viewer({ open: (name) => channels.get(name) ?? new Channel(name), clock: clockIn("UTC") });
viewer.setChannels([...channels.values()].map(({ name, messages }) => ({ name, size: messages.length })));
viewer.draw();
