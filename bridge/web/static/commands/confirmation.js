// What a guarded command would do, and the question whether to do it.

import { house } from "../hub/house.js";
import { nameOf } from "../ui/components.js";
import { modal } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { duration, say, sayNamed, sayState, title } from "../ui/format.js";
import { icon } from "../ui/icons.js";

/** Every part of the plan is shown, since the yes covers all of it. */
export const previewList = (preview) => h("ul", { class: "plan" }, preview.map(step));

function step({ id, name, area, from, to, action, operation, controller, arguments: given, then, steps, ...rest }) {
  const fields = house.entities.get(id)?.fields ?? {};
  const change = ([key, value]) => `${sayNamed(key, from?.[key], fields[key])} → ${say(key, value, fields[key])}`;
  const moves = typeof to === "string" ? [`Set to ${to}`] : Object.entries(to ?? {}).map(change);
  const lines = [...moves, (action ?? operation) && title(action ?? operation), given && sayState(given)];
  const extras = Object.entries(rest).map(([key, value]) =>
    sayNamed(key, typeof value === "number" ? duration(value) : value),
  );
  const reverts = Object.entries(then ?? {}).map(([target, { action, state }]) => {
    const back = action ? title(action) : sayState(state, fields);
    return `Then: ${target === id ? back : `${nameOf(target)}, ${back}`}`;
  });
  return h(
    "li",
    {},
    h("strong", {}, name ?? controller ?? "The hub"),
    area && h("small", {}, ` ${area}`),
    [...lines, ...extras, ...reverts].map((line) => line && h("p", {}, line)),
  );
}

/** Resolve to true only if the person presses Confirm. */
export function ask(preview, reasons) {
  const dialog = modal(
    { class: "question", role: "alertdialog", "aria-labelledby": "question", "aria-describedby": "plan" },
    h("span", { class: "badge warn" }, icon("shield")),
    h("h2", { id: "question" }, "Go ahead?"),
    h("div", { id: "plan" }, h("p", { class: "muted" }, reasons), previewList(preview)),
    h(
      "div",
      { class: "buttons" },
      h("button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"),
      h("button", { class: "primary", onclick: () => dialog.close("yes") }, "Confirm"),
    ),
  );
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}
