// Short notices, read out by screen readers. Bad news stays until it is dismissed.

import { h } from "./dom.js";
import { icon } from "./icons.js";

const SHOWN_FOR_MS = 6000;
const MAX_NOTICES = 3;

export const notices = h("div", { class: "notices", role: "log", "aria-label": "Notices" });

/** Keep the notices at the foot of an open sheet, since everything under it is dimmed and inert. */
export function placeNotices() {
  const parent = document.querySelector("dialog.sheet[open]") ?? document.body;
  if (notices.parentNode !== parent) parent.append(notices);
}

export const clearPassing = () => notices.querySelector("[data-passing]")?.remove();

export function notify(tone, text, action) {
  const passing = tone === "good" || tone === "plain";
  const dismiss = () => notice.remove();
  const act = () => {
    dismiss();
    return action.run();
  };
  const notice = h(
    "div",
    { class: `notice ${tone}`, "data-passing": passing },
    icon(tone),
    h("p", {}, text),
    action && h("button", { onclick: act }, action.label),
    h("button", { class: "round quiet", "aria-label": "Dismiss", onclick: dismiss }, icon("close")),
  );
  clearPassing();
  if (notices.children.length >= MAX_NOTICES) notices.firstChild.remove();
  notices.append(notice);
  if (passing) setTimeout(() => notice.matches(":hover, :focus-within") || dismiss(), SHOWN_FOR_MS);
}

export function notifyFailure(error) {
  if (error.status) notify("bad", error.message);
  else notify("warn", "The hub did not answer, so it is not known whether that happened.");
}
