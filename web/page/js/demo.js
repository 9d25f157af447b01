// Plays the made-up conversation. Only names, text and times are posted: the threads are the model's own.

import { byId } from "../../viewer/js/dom.js";
import { recall, retain } from "../../viewer/js/storage.js";
import { channelPath, get, patiently, pause, send } from "./api.js";
import { complain } from "./notices.js";

const CHANNEL = "made-up-demo";
const SECONDS_A_MESSAGE = 0.6;

export class Demo {
  #lines = JSON.parse(byId("data").textContent).map((line, index) => ({ ...line, id: `demo-${index}` }));
  #playing = null;

  constructor(viewer) {
    for (const start of [byId("play-demo"), byId("finish-demo")]) {
      start.addEventListener("click", () => {
        viewer.openChannel(CHANNEL);
        this.#play();
      });
    }
    if (recall("demo", "sessionStorage")) this.#play();
  }

  /** Offers the rest of a demo whose tab was closed. */
  offer(channels) {
    const begun = channels.some(({ name, size }) => name === CHANNEL && size < this.#lines.length);
    byId("finish-demo").hidden = !begun || this.#playing !== null;
  }

  /** Resolves once nothing more will be posted to `channel`. */
  async stop(channel) {
    if (channel !== CHANNEL) return;
    const playing = this.#playing;
    this.#playing = null;
    await playing?.posted;
  }

  async #play() {
    if (this.#playing) return;
    const playing = (this.#playing = {});
    const wanted = () => this.#playing === playing;
    const path = channelPath(CHANNEL, "messages");
    retain("demo", "playing", "sessionStorage");
    byId("finish-demo").hidden = true;
    try {
      const page = await patiently(() => get(path), wanted).catch((error) => {
        if (error.status !== 404) throw error;
      });
      const rest = this.#lines.filter(({ id }) => !page?.messages.some((message) => message.id === id));
      let timestamp = Math.floor(Date.now() / 1000) - rest.reduce((seconds, line) => seconds + line.after, 0);
      // The rest keeps to the times of the first part, so that the pause does not cut its threads.
      if (page?.messages.length) timestamp = Date.parse(page.messages.at(-1).timestamp) / 1000;
      for (const { after, ...line } of rest) {
        if (!wanted()) break;
        const message = { ...line, timestamp: (timestamp += after), metadata: { made_up: true } };
        playing.posted = Promise.all([patiently(() => send("POST", path, message), wanted), pause(SECONDS_A_MESSAGE)]);
        await playing.posted;
      }
    } catch (error) {
      complain(error, "The demo stopped");
    }
    retain("demo", null, "sessionStorage");
    this.#playing = null;
  }
}
