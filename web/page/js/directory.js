// Keeps the list of channels and the trial notice current.

import { byId, el, put } from "../../viewer/js/dom.js";
import { getPromptly, pause } from "./api.js";
import { complain } from "./notices.js";

const SECONDS_BETWEEN = 3;
const CHANNELS_A_PAGE = 200;

export class Directory {
  #pages = 1;

  constructor(onChannels) {
    this.onChannels = onChannels;
    const trial = byId("trial");
    trial.querySelector("button").addEventListener("click", () => (trial.hidden = true));
    byId("more-channels").addEventListener("click", () => {
      this.#pages++;
      this.refresh().catch(complain);
    });
  }

  /** `onReach(reached)` hears how each round went. */
  async watch(onReach) {
    for (let reached = false; ; await pause(SECONDS_BETWEEN)) {
      if (reached && document.hidden) continue;
      try {
        await this.refresh();
        if (!reached) showTrial(await getPromptly("healthz"));
        reached = true;
      } catch (error) {
        if (!error.passing) complain(error);
        reached = false;
      }
      onReach(reached);
    }
  }

  async refresh() {
    const channels = [];
    let after = null;
    for (let number = 0; number === 0 || (after && number < this.#pages); number++) {
      const page = await getPromptly("channels", { after, limit: CHANNELS_A_PAGE });
      channels.push(...page.channels);
      after = page.next;
    }
    byId("more-channels").hidden = !after;
    this.onChannels(channels);
    return channels;
  }
}

function showTrial({ trial, notice }) {
  byId("trial").hidden = !trial;
  const parts = (notice ?? "").split("`").map((part, index) => (index % 2 ? el("code", {}, part) : part));
  put(byId("trial").querySelector("p"), parts);
}
