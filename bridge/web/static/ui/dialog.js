// Dialogs. The browser traps the focus, closes them on Escape and gives the focus back.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { placeToasts } from "./toasts.js";

/** Open a dialog. Escape and a tap beside it call `dismiss`, which by default closes it. */
export function openDialog({ dismiss: own, ...attributes }, ...children) {
  const dismiss = own ?? (() => dialog.close());
  let pressedOutside = false;
  const listeners = {
    onclose() {
      placeToasts();
      dialog.remove();
    },
    oncancel(event) {
      event.preventDefault();
      dismiss();
    },
    onpointerdown: ({ target }) => (pressedOutside = target === dialog),
    // Not on the press itself, or the release would land on whatever lies underneath.
    onclick: ({ target }) => target === dialog && pressedOutside && dismiss(),
  };
  const dialog = h("dialog", { ...attributes, ...listeners }, h("div", { class: "paper" }, children));
  document.body.append(dialog);
  dialog.showModal();
  placeToasts();
  return dialog;
}

let questions = 0;

/** Resolve to true only if the person presses `yes`. The question goes away when `signal` aborts. */
export function ask({ heading, picture = "warning", yes, signal }, ...details) {
  const id = `question-${++questions}`;
  const dialog = openDialog(
    { class: "question", role: "alertdialog", "aria-labelledby": id, "aria-describedby": `${id}-details` },
    h("span", { class: "badge warn" }, icon(picture)),
    h("h2", { id }, heading),
    h("div", { id: `${id}-details` }, details),
    h(
      "div",
      { class: "buttons" },
      h("button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"),
      h("button", { class: "primary", onclick: () => dialog.close("yes") }, yes),
    ),
  );
  signal?.addEventListener("abort", () => dialog.close());
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}
