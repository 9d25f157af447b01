// What surrounds the reader: the list of channels, a phone's three panes, the theme and the help.

import { byId, el, redrawer } from "./dom.js";
import { recall, retain } from "./storage.js";

const paneButtons = document.querySelectorAll("#panes button");
const redrawChannels = redrawer(byId("channels"));

/** Whether there is room to start with the parts that fold open. */
export const ROOMY = matchMedia("(min-width: 761px) and (min-height: 600px)").matches;

export function showPane(pane) {
  document.body.dataset.pane = pane;
  for (const tab of paneButtons) tab.setAttribute("aria-pressed", tab.dataset.pane === pane);
}

/** A wide window has no tabs, and always shows the messages. */
export const shownPane = () => (byId("panes").offsetParent ? document.body.dataset.pane : "messages");

export function drawChannels(channels, current, onChoose) {
  const entry = ({ name, size }) =>
    el(
      "button",
      { "aria-current": String(name === current), title: name, onclick: () => onChoose(name) },
      el("bdi", {}, name),
      el("span", { class: "count" }, size.toLocaleString()),
    );
  redrawChannels([channels, current], () => channels.map((channel) => el("li", {}, entry(channel))));
}

export function setUpFrame() {
  const root = document.documentElement;
  const system = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.dataset.theme = recall("theme") ?? "";
  byId("theme").addEventListener("click", () => {
    const chosen = (root.dataset.theme || system()) === "dark" ? "light" : "dark";
    root.dataset.theme = chosen === system() ? "" : chosen;
    retain("theme", root.dataset.theme);
  });
  byId("show-help").addEventListener("click", () => byId("help").showModal());
  byId("timeline-box").open = ROOMY;
  for (const tab of paneButtons) tab.addEventListener("click", () => showPane(tab.dataset.pane));
  showPane("messages");
}
