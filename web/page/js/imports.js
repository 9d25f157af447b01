// Chat exports, dropped anywhere on the page or chosen. Each file has a card that follows it to its report.

import { bold, button, byId, closeButton, el, put } from "../../viewer/js/dom.js";
import { count } from "../../viewer/js/format.js";
import { upload } from "./api.js";
import { complain, failure, pin } from "./notices.js";

const FIELDS = {
  author: "Author",
  text: "Text",
  timestamp: "Time",
  id: "Id",
  reply_to: "Reply to",
  channel: "Channel",
};
const MOST_CHANNELS = 4;

export class Imports {
  #queue = Promise.resolve();
  #unfinished = 0;

  /** `onOpen(name)` shows a channel. `countStored()` gives the number of messages on the server. */
  constructor({ onOpen, countStored }) {
    Object.assign(this, { onOpen, countStored });
    const picker = byId("file");
    const take = (files) => [...files].forEach((file) => this.#add(pin(el("div")), file, {}));
    for (const zone of document.querySelectorAll(".drop-zone")) zone.addEventListener("click", () => picker.click());
    for (const offer of document.querySelectorAll(".import-options"))
      offer.addEventListener("click", () => this.#offerOptions());
    picker.addEventListener("change", () => {
      take(picker.files);
      picker.value = "";
    });
    for (const type of ["dragover", "dragleave", "drop"]) {
      addEventListener(type, (event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        byId("dropping").hidden = type !== "dragover";
        if (type !== "drop") return;
        const folder = [...event.dataTransfer.items].some((item) => item.webkitGetAsEntry()?.isDirectory);
        if (folder) complain(new Error("A folder cannot be imported; zip it first."));
        else take(event.dataTransfer.files);
      });
    }
    addEventListener("beforeunload", (event) => this.#unfinished > 0 && event.preventDefault());
    put(
      byId("zones"),
      ["UTC", ...Intl.supportedValuesOf("timeZone")].map((zone) => el("option", { value: zone })),
    );
  }

  #offerOptions() {
    const card = pin(el("div"));
    const form = optionsForm({}, null, (options, files) => {
      card.remove();
      for (const file of files) this.#add(pin(el("div")), file, options);
    });
    form.prepend(
      el("label", {}, "Files", el("input", { type: "file", name: "files", multiple: true, required: true })),
    );
    fill(card, "question", el("p", {}, el("b", {}, "Import with options")), form);
    form.elements.files.focus();
  }

  /** Files go one at a time, so that a second export of a chat finds the first. */
  #add(card, file, options) {
    this.#unfinished++;
    fill(card, "busy", line(file, "is waiting for its turn."));
    this.#queue = this.#queue.then(() => this.#import(card, file, options)).finally(() => this.#unfinished--);
  }

  async #import(card, file, options) {
    const [status, bar] = [el("span", {}, "is being sent…"), el("progress", { value: 0, "aria-label": file.name })];
    fill(card, "busy", line(file, status), bar);
    let before = null;
    const watch = async () => {
      const stored = await this.countStored();
      before ??= stored;
      if (stored > before) status.textContent = `is being threaded: about ${count(stored - before, "message")} so far…`;
    };
    const timer = setInterval(() => watch().catch(() => {}), 1000); // the import's own answer tells of any failure
    const onProgress = (share) => {
      status.textContent = share < 1 ? `is being sent: ${Math.floor(share * 100)}%` : "is being read…";
      if (share < 1) bar.value = share;
      else bar.removeAttribute("value");
    };
    try {
      await watch().catch(() => {});
      this.#report(card, file, await upload(file, options, onProgress));
    } catch (error) {
      this.#ask(card, file, options, error);
    } finally {
      clearInterval(timer);
    }
  }

  #report(card, file, { channels, warnings }) {
    const bySize = channels.toSorted((a, b) => b.size - a.size);
    const open = ({ name }) => button(el("bdi", {}, name), () => this.onOpen(name), "link");
    const each = bySize.map((channel) => el("li", {}, open(channel), `: ${tally([channel])}`));
    const only = bySize.length === 1;
    fill(
      card,
      warnings.length > 0 ? "question" : "done",
      line(file, "was imported into ", only ? open(bySize[0]) : count(bySize.length, "channel"), `: ${tally(bySize)}.`),
      !only && el("details", { open: each.length <= MOST_CHANNELS }, el("summary", {}, "Channels"), el("ul", {}, each)),
      warnings.length > 0 &&
        el(
          "ul",
          {},
          warnings.map(({ detail }) => el("li", {}, detail)),
        ),
    );
    if (bySize.length > 0) this.onOpen(bySize[0].name);
  }

  #ask(card, file, options, error) {
    const again = (changed) => this.#add(card, file, changed);
    const order = (label, name) => button(label, () => again({ ...options, date_order: name }));
    const columns = error.code === "unknown_columns" ? (error.columns ?? null) : null;
    const form = optionsForm(options, columns, again);
    const choices = (...buttons) => [
      el(
        "p",
        { class: "choices" },
        buttons,
        button("Options…", () => (form.hidden = !form.hidden)),
      ),
      Object.assign(form, { hidden: true }),
    ];
    if (columns)
      fill(card, "question", line(file, "needs your help: which columns hold the author and the text?"), form);
    else if (error.code === "ambiguous_dates") {
      const question = line(file, "has dates that can be read in two ways. Which is it?");
      fill(card, "question", question, choices(order("Day first", "dmy"), order("Month first", "mdy")));
    } else {
      const reason = error.message.startsWith(`${file.name} `)
        ? `it${error.message.slice(file.name.length)}`
        : error.message;
      // After these, some of it may be stored. Sending it again adds the rest.
      const outcome = error.passing || error.status >= 500 ? "was not imported in full" : "was not imported";
      const retry = button("Try again", () => again(options));
      fill(card, failure(error), line(file, `${outcome}: ${reason}`), choices(retry));
    }
    card.scrollIntoView({ block: "nearest" });
  }
}

const line = (file, ...rest) => el("p", {}, bold(file.name), " ", rest);

function fill(card, kind, ...content) {
  card.className = `toast ${kind}`;
  put(card, el("div", {}, content), kind !== "busy" && closeButton("Dismiss", () => card.remove()));
}

function tally(channels) {
  const sum = (outcome) => channels.reduce((total, channel) => total + channel[outcome], 0);
  return ["added", "updated", "unchanged"].map((outcome) => `${sum(outcome).toLocaleString()} ${outcome}`).join(", ");
}

/** `options` are the route's parameters. With the file's `columns` each field is a choice, and without, a box. */
function optionsForm(options, columns, onSubmit) {
  const form = byId("import-form").content.firstElementChild.cloneNode(true);
  const chosen = new Map((options.column ?? []).map((pair) => pair.split(/=(.*)/s, 2)));
  const mapping = Object.entries(FIELDS).map(([field, label]) => {
    const choices = columns && ["", ...columns].map((name) => el("option", { value: name }, name || "Automatic"));
    const control = choices ? el("select", {}, choices) : el("input", { placeholder: "Automatic" });
    if (!columns || columns.includes(chosen.get(field))) control.value = chosen.get(field) ?? "";
    control.ariaLabel = `${label} column`;
    form.querySelector(".columns").append(el("label", {}, control.ariaLabel, control));
    return [field, control];
  });
  const named = [...form.querySelectorAll("[name]")];
  for (const control of named) control.value = options[control.name] ?? "";
  form.querySelector("details").open = Boolean(columns) || chosen.size > 0;
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const column = mapping.filter(([, { value }]) => value).map(([field, { value }]) => `${field}=${value}`);
    const values = Object.fromEntries(named.map(({ name, value }) => [name, value.trim()]));
    onSubmit({ ...values, column }, form.elements.files?.files);
  });
  return form;
}
