// A WebSocket feed, which reconnects by itself. One channel's resumes after the last frame that it saw.

import { address, within } from "./api.js";
import { subprotocols } from "./key.js";

const LONGEST_WAIT = 5000;
const HEARTBEAT_SECONDS = 5;
const LONGEST_SILENCE = 3 * HEARTBEAT_SECONDS * 1000;

export class Feed {
  #cursor = null;
  #failures = 0;
  #socket;
  #timer;

  /** With no `channel` it covers all. A `hello` reaches `onFrame` only when there is no cursor to resume from. */
  constructor(channel, { onFrame, onConnection = () => {} }) {
    Object.assign(this, { channel, onFrame, onConnection });
    this.#connect();
  }

  close() {
    clearTimeout(this.#timer);
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
  }

  #connect() {
    const query = { after: this.#cursor, questions: true, heartbeat: HEARTBEAT_SECONDS };
    const url = address(within(this.channel, "feed"), query);
    url.protocol = url.protocol.replace("http", "ws");
    this.#socket = new WebSocket(url, subprotocols());
    this.#socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    this.#socket.onclose = () => this.#lose();
    this.#listen();
  }

  /** A proxy can stop passing a socket without closing it, and only the silence shows that. */
  #listen() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#lose(), LONGEST_SILENCE);
  }

  #lose() {
    this.close();
    // Spread out, so that a restarted server is not met by every page at once.
    const wait = Math.min(LONGEST_WAIT, 250 * 2 ** this.#failures++) * (0.5 + Math.random() / 2);
    this.#timer = setTimeout(() => this.#connect(), wait);
    this.onConnection(false);
  }

  #receive(frame) {
    this.#listen();
    if (frame.type === "heartbeat") return;
    if (frame.type === "hello") {
      this.#failures = 0;
      this.onConnection(true);
      if (this.#cursor !== null) return;
    }
    if (this.channel) this.#cursor = frame.cursor ?? this.#cursor;
    this.onFrame(frame);
  }
}
