// A question to the service whose answer is on the page. It is asked when a drawing needs it, and asked again when
// something has changed, so what nobody looks at costs nothing.

import { patiently, pause } from "./api.js";

const TYPING_SECONDS = 0.15;
const REFRESH_SECONDS = 2;

export class Lookup {
  /** `null` until the first answer, and where the channel does not exist. */
  value = null;
  error = null;
  loading = true;
  #key;
  #size = 0;
  #stale = false;
  #busy = false;
  #round = 0;
  #refreshed = 0;

  /**
   * `ask(subject, size)` gives the answer. `size` is how many items are wanted, and grows by `step`.
   * `owner.onChange()` hears of each answer, until `owner.closed`.
   */
  constructor(owner, ask, step = 0) {
    Object.assign(this, { owner, ask, step });
  }

  about(subject) {
    const key = JSON.stringify(subject);
    if (key !== this.#key) {
      Object.assign(this, { subject, value: null, error: null, loading: true });
      [this.#key, this.#size] = [key, this.step];
      this.#load(TYPING_SECONDS);
    } else if (this.#stale && !this.#busy) {
      const wait = Math.max(TYPING_SECONDS, this.#refreshed + REFRESH_SECONDS - performance.now() / 1000);
      this.#refreshed = performance.now() / 1000 + wait;
      this.#load(wait);
    }
    return this;
  }

  grow() {
    if (this.#busy || !this.value?.more) return;
    this.#size += this.step;
    this.#load(0);
  }

  expire() {
    this.#stale = true;
  }

  /** For a change that should show at once. */
  refresh() {
    if (this.#key !== undefined) this.#load(0);
  }

  /** For when the answer may hold text that is gone. */
  forget() {
    this.#round++;
    [this.#key, this.value] = [undefined, null];
  }

  async #load(delay) {
    const round = ++this.#round;
    const wanted = () => round === this.#round && !this.owner.closed;
    this.#busy = true;
    await pause(delay);
    if (!wanted()) return;
    this.#stale = false;
    const outcome = await patiently(() => this.ask(this.subject, this.#size), wanted).then(
      (value) => ({ value, error: null }),
      (error) => ({ value: null, error: error.status === 404 ? null : error.message }),
    );
    if (!wanted()) return;
    Object.assign(this, outcome, { loading: false });
    this.#busy = false;
    this.owner.onChange();
  }
}
