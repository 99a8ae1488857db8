// Short messages that pop up at the foot of the page, read out by screen readers. Bad news stays until it is dismissed.

import { h } from "./dom.js";
import { icon } from "./icons.js";

const SHOWN_FOR_MS = 6000;
const MAX_TOASTS = 3;

export const toasts = h("div", { class: "toasts", role: "log", "aria-label": "Notices" });

/** Keep the toasts at the foot of an open sheet, since everything under it is dimmed and inert. */
export function placeToasts() {
  const parent = document.querySelector("dialog.sheet[open]") ?? document.body;
  if (toasts.parentNode !== parent) parent.append(toasts);
}

export const clearPassing = () => toasts.querySelector("[data-passing]")?.remove();

export function toast(tone, text, action) {
  const passing = tone === "good" || tone === "plain";
  const dismiss = () => element.remove();
  const act = () => {
    dismiss();
    return action.run();
  };
  const element = h(
    "div",
    { class: `toast ${tone}`, "data-passing": passing },
    icon(tone),
    h("p", {}, text),
    action && h("button", { onclick: act }, action.label),
    h("button", { class: "round quiet", "aria-label": "Dismiss", onclick: dismiss }, icon("close")),
  );
  clearPassing();
  if (toasts.children.length >= MAX_TOASTS) toasts.firstChild.remove();
  toasts.append(element);
  if (passing) setTimeout(() => element.matches(":hover, :focus-within") || dismiss(), SHOWN_FOR_MS);
}

export function toastFailure(error) {
  if (error.status) toast("bad", error.message);
  else toast("warn", "The hub did not answer, so it is not known whether that happened.");
}
