// Takes a report that is on its way from the service to a file, or to the clipboard.

import { el } from "../../viewer/js/dom.js";
import { pause } from "./api.js";
import { complain } from "./notices.js";

const KEPT_SECONDS = 60;
const SHOWN_SECONDS = 2;

export async function save(report, name) {
  try {
    const href = URL.createObjectURL(new Blob([await report], { type: "application/octet-stream" }));
    el("a", { href, download: name }).click();
    await pause(KEPT_SECONDS);
    URL.revokeObjectURL(href);
  } catch (error) {
    complain(error, "Not saved");
  }
}

/** `trigger` is the button, which says when it is done. */
export async function copy(report, trigger) {
  try {
    if (navigator.clipboard) {
      // Safari allows the write only during the click, so it is given the promise.
      const blob = report.then((text) => new Blob([text], { type: "text/plain" }));
      await Promise.all([blob, navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })])]);
    } else copyOnPlainHttp(await report);
    trigger.textContent = "Copied";
    await pause(SHOWN_SECONDS);
    trigger.textContent = "Copy";
  } catch (error) {
    complain(error, "Not copied");
  }
}

function copyOnPlainHttp(text) {
  const box = document.body.appendChild(el("textarea", { readonly: true }, text));
  box.select();
  const copied = document.execCommand("copy");
  box.remove();
  if (!copied) throw new Error("the browser did not allow it; save it instead.");
}
