// Short notices, read out by screen readers. Bad news stays until it is dismissed.

import { h } from "./dom.js";
import { icon } from "./icons.js";

const LINGER = 6000;
const MOST = 3;

export const toasts = h("div", { class: "toasts", role: "log", "aria-label": "Notices" });

/** Keep the notices in the topmost dialog, since everything under it is dimmed and inert. */
export function raiseToasts() {
  const top = [...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body;
  if (toasts.parentNode !== top) top.append(toasts);
}

export const clearPassing = () => toasts.querySelector("[data-passing]")?.remove();

export function toast(tone, text, action) {
  const passing = tone === "good" || tone === "plain";
  const dismiss = () => notice.remove();
  const act = () => {
    dismiss();
    action.run();
  };
  const notice = h(
    "div",
    { class: `toast ${tone}`, "data-passing": passing },
    icon(tone),
    h("p", {}, text),
    action && h("button", { onclick: act }, action.label),
    h("button", { class: "round quiet", "aria-label": "Dismiss", onclick: dismiss }, icon("close")),
  );
  clearPassing();
  if (toasts.children.length >= MOST) toasts.firstChild.remove();
  toasts.append(notice);
  if (passing) setTimeout(() => notice.matches(":hover, :focus-within") || dismiss(), LINGER);
}
