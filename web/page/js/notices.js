// Reports above the columns. They take room of their own, so they cover nothing, and stay until they are dismissed.

import { byId, closeButton, el } from "../../viewer/js/dom.js";

export function pin(toast) {
  byId("toasts").prepend(toast);
  byId("toasts").scrollTop = 0;
  return toast;
}

export function complain(error, what) {
  const text = what ? `${what}: ${error.message}` : error.message;
  const toast = el("div", { class: "toast failure" }, el("p", {}, text));
  toast.append(closeButton("Dismiss", () => toast.remove()));
  for (const other of [...byId("toasts").children]) if (other.textContent === toast.textContent) other.remove();
  return pin(toast);
}
