// Small parts that several views share.

import { house } from "../hub/house.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";

export const empty = (picture, heading, text) =>
  h(
    "div",
    { class: "empty" },
    h("span", { class: "badge good" }, icon(picture)),
    h("h2", {}, heading),
    h("p", { class: "muted" }, text),
  );

export const pill = (text, tone = "plain") => h("span", { class: `pill ${tone}` }, text);

export const joined = (...parts) => parts.filter(Boolean).join(" · ");

export const nameOf = (id) => house.entities.get(id)?.name ?? id;

export const group = (heading, rows) => rows.length > 0 && [h("h2", {}, heading), h("ul", { class: "rows" }, rows)];

/** A line in a list: a picture, a heading with what stands beside it, lines of detail, and buttons. */
export function row({ picture, tone = "plain", heading, beside, lines = [], buttons = [] }) {
  const details = lines.map((line) => line && (line instanceof Node ? line : h("p", { class: "muted" }, line)));
  return h(
    "li",
    { class: "row" },
    h("span", { class: `badge ${tone}` }, icon(picture)),
    h("div", { class: "text" }, h("div", { class: "heading" }, h("h3", {}, heading), beside), details),
    buttons.some(Boolean) && h("div", { class: "buttons" }, buttons),
  );
}

/** Return buttons of which one is pressed. `mark` shows which; a press alone does not change that. */
export function segments(label, choices, choose) {
  const buttons = choices.map(([value, text]) => h("button", { type: "button", onclick: () => choose(value) }, text));
  const element = h("div", { class: "segments", role: "group", "aria-label": label }, buttons);
  element.mark = (current) => buttons.forEach((button, index) => (button.ariaPressed = choices[index][0] === current));
  return element;
}
