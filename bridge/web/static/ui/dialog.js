// Dialogs. The browser traps the focus, closes them on Escape and gives the focus back.

import { h } from "./dom.js";
import { raiseToasts } from "./notices.js";

export function modal(attributes, ...children) {
  const onclose = () => {
    raiseToasts();
    dialog.remove();
  };
  const onpointerdown = ({ target }) => (dialog.pressedOutside = target === dialog);
  // Not on the press itself, or the release would land on whatever lies underneath.
  const onclick = ({ target }) => target === dialog && dialog.pressedOutside && dialog.close();
  const dialog = h(
    "dialog",
    { ...attributes, onclose, onpointerdown, onclick },
    h("div", { class: "paper" }, children),
  );
  document.body.append(dialog);
  dialog.showModal();
  raiseToasts();
  return dialog;
}
