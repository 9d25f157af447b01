// The API key: asked for when the server wants one, and kept for this tab alone.

import { byId } from "../../viewer/js/dom.js";
import { recall, retain } from "../../viewer/js/storage.js";

const dialog = byId("key");
const form = dialog.querySelector("form");
const waiting = [];
let key = recall("key", "sessionStorage");

export const currentKey = () => key;

/** Resolves once there is a key to try in place of `refused`. */
export async function askForKey(refused) {
  if (key !== refused) return;
  show({ needed: true, refused });
  await new Promise((resolve) => waiting.push(resolve));
}

/** A key is taken only if `faultOf(key)` finds none. `onChange()` is called once it has replaced another. */
export function offerKeyChange({ faultOf, onChange }) {
  const offer = byId("change-key");
  offer.hidden = !key;
  offer.addEventListener("click", () => show({ needed: false }));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const [typed, replaced] = [form.elements.key.value.trim(), key];
    const fault = await faultOf(typed);
    if (fault || !dialog.open) return showFault(fault);
    key = typed;
    retain("key", key, "sessionStorage");
    offer.hidden = false;
    for (const resume of waiting.splice(0)) resume();
    dialog.close();
    if (replaced) onChange();
  });
}

function showFault(fault) {
  Object.assign(byId("key-refused"), { hidden: !fault, textContent: fault });
  form.elements.key.select();
}

function show({ needed, refused }) {
  byId("key-title").textContent = needed ? "This server needs an API key" : "Use another API key";
  byId("keep-key").hidden = byId("forget-key").hidden = needed;
  if (dialog.open) return;
  showFault(refused && "The server no longer takes this tab's key.");
  dialog.showModal();
}

/** A browser cannot set a WebSocket's headers, and a key in the address would reach logs. */
export function subprotocols() {
  if (!key) return [];
  return ["unbraid", `bearer.${btoa(key).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`];
}

byId("keep-key").addEventListener("click", () => dialog.close());

byId("forget-key").addEventListener("click", () => {
  retain("key", null, "sessionStorage");
  location.reload();
});

// Nothing works without the key, so Escape does not dismiss the question.
dialog.addEventListener("close", () => {
  form.reset();
  if (waiting.length > 0 && !dialog.open) dialog.showModal();
});
