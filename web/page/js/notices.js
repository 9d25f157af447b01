// Reports above the columns. They take room of their own, so they cover nothing, and stay until they are dismissed.

import { byId, closeButton, el } from "../../viewer/js/dom.js";

const toasts = (which) => [...byId("toasts").querySelectorAll(`.toast${which}`)];

/** Of several reports of success only the latest shows, and one button dismisses all that have ended. */
export function setUpNotices() {
  const [bar, unfold] = [byId("all-toasts"), byId("unfold-toasts")];
  const draw = () => {
    const folded = byId("toasts").classList.contains("unfolded") ? 0 : toasts(".done").length - 1;
    bar.hidden = toasts(":not(.busy)").length < 2;
    Object.assign(unfold, { hidden: folded < 1, textContent: `Show ${folded} more` });
    if (bar.hidden) byId("toasts").classList.toggle("unfolded", false);
  };
  new MutationObserver(draw).observe(byId("toasts"), { childList: true, subtree: true, attributeFilter: ["class"] });
  unfold.addEventListener("click", () => byId("toasts").classList.add("unfolded"));
  byId("dismiss-toasts").addEventListener("click", () => dismiss(":not(.busy)"));
}

export const dismiss = (which) => toasts(which).forEach((toast) => toast.remove());

/** A failure's classes. One that is `forbidden` ends with the key that caused it. */
export const failure = (error) => (error.status === 403 ? "failure forbidden" : "failure");

export function pin(toast) {
  byId("toasts").prepend(toast);
  byId("toasts").scrollTop = 0;
  return toast;
}

export function complain(error, what) {
  const text = what ? `${what}: ${error.message}` : error.message;
  const toast = el("div", { class: `toast ${failure(error)}` }, el("p", {}, text));
  toast.append(closeButton("Dismiss", () => toast.remove()));
  for (const other of [...byId("toasts").children]) if (other.textContent === toast.textContent) other.remove();
  return pin(toast);
}
