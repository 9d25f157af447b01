// A channel's WebSocket feed, which reconnects by itself and resumes after the last frame that it saw.

import { address, channelPath } from "./api.js";
import { subprotocols } from "./key.js";

const LONGEST_WAIT = 5000;

export class Feed {
  #cursor = null;
  #failures = 0;
  #socket;
  #timer;

  /** A `hello` reaches `onFrame` only when the feed starts afresh, with no cursor to resume from. */
  constructor(channel, { onFrame, onConnection }) {
    Object.assign(this, { channel, onFrame, onConnection });
    this.#connect();
  }

  close() {
    clearTimeout(this.#timer);
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
  }

  #connect() {
    const url = address(channelPath(this.channel, "feed"), { after: this.#cursor });
    url.protocol = url.protocol.replace("http", "ws");
    this.#socket = new WebSocket(url, subprotocols());
    this.#socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    this.#socket.onclose = () => {
      this.onConnection(false);
      // Spread out, so that a restarted server is not met by every page at once.
      const wait = Math.min(LONGEST_WAIT, 250 * 2 ** this.#failures++) * (0.5 + Math.random() / 2);
      this.#timer = setTimeout(() => this.#connect(), wait);
    };
  }

  #receive(frame) {
    if (frame.type === "hello") {
      this.#failures = 0;
      this.onConnection(true);
      if (this.#cursor !== null) return;
    }
    this.#cursor = frame.cursor ?? this.#cursor;
    this.onFrame(frame);
  }
}
