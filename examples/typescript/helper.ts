// A bot that builds a language model's prompt from the conversation in which it is addressed.
import { on } from "node:events";
import createClient from "openapi-fetch";
import WebSocket from "ws";
import type { components, paths } from "./api.js";

type Event = components["schemas"]["Event"];
type Message = components["schemas"]["StoredMessage"];

const NAME = "helper";
const channel = process.argv[2] ?? "general";
const baseUrl = process.env.UNBRAID_URL ?? "http://127.0.0.1:8000";
const key = process.env.UNBRAID_API_KEY;
const headers = key ? { authorization: `Bearer ${key}` } : {};
const api = createClient<paths>({ baseUrl, headers });

/** Call your language model here. This one only shows the prompt. */
async function complete(prompt: string): Promise<string> {
  console.log(`${prompt}\n`);
  return "(the model's answer goes here)";
}

function isForUs(message: Message): boolean {
  // A name is found in the text only once its owner has written in the channel.
  return !message.bot && (message.addressees?.includes(NAME) || message.text.startsWith(`@${NAME} `));
}

async function answer(asked: Message): Promise<void> {
  const context = await api.GET("/channels/{channel}/messages/{id}/context", {
    params: { path: { channel, id: asked.id }, query: { follow: "parents", max_chars: 4000, format: "text" } },
    parseAs: "text",
  });
  if (context.error) throw new Error(context.error.detail);
  const text = await complete(`You are ${NAME}. Reply to the last message.\n${context.data}`);
  const posted = await api.POST("/channels/{channel}/messages", {
    params: { path: { channel } },
    body: { id: `${NAME}-${asked.seq}`, author: NAME, text, bot: true, reply_to: asked.id },
  });
  if (posted.error) throw new Error(posted.error.detail);
}

// To miss nothing across a restart, keep each event's cursor and connect with ?after=CURSOR.
const feed = new WebSocket(`${baseUrl.replace(/^http/, "ws")}/channels/${encodeURIComponent(channel)}/feed`, { headers });
for await (const [frame] of on(feed, "message")) {
  const event: Event = JSON.parse(String(frame));
  if (event.type === "hello") console.log(`Listening for '@${NAME} ...'`);
  if (event.type === "message" && event.message && isForUs(event.message)) await answer(event.message);
}
