// Small parts that several views share.

import { form, h, keyed, setText, show } from "./dom.js";
import { icon } from "./icons.js";

export const muted = (...text) => h("p", { class: "muted" }, text);

export const errorLine = (text) => h("p", { class: "error", role: "alert" }, text);

export const empty = (picture, heading, text) =>
  h("div", { class: "empty" }, h("span", { class: "badge good" }, icon(picture)), h("h2", {}, heading), muted(text));

export const pill = (text, tone = "plain") => h("span", { class: `pill ${tone}` }, text);

export const buttons = (...children) => h("div", { class: "buttons" }, children);

/** A button whose text, such as "Undo", is read out with what it is for. */
export const buttonFor = (subject, text, onclick, kind) =>
  h("button", { type: "button", class: kind, "aria-label": `${text} ${subject}`, onclick }, text);

export const roundButton = (label, picture, onclick) =>
  h("button", { type: "button", class: "round", "aria-label": label, title: label, onclick }, icon(picture));

export const linkButton = (href, text, kind = "") => h("a", { href, class: `button ${kind}` }, text);

export const options = (choices) => choices.map(([value, text]) => h("option", { value }, text));

/** A line in a list: a picture, a heading with what stands beside it, lines of detail, and buttons. */
export function row({ picture, tone = "plain", heading, href, beside, lines = [], buttons: controls = [] }) {
  const details = lines.map((line) => line && (line instanceof Node ? line : muted(line)));
  const name = h("h3", {}, href ? h("a", { href }, heading) : heading);
  return h(
    "li",
    { class: "row" },
    h("span", { class: `badge ${tone}` }, icon(picture)),
    h("div", { class: "text" }, h("div", { class: "heading" }, name, beside), details),
    controls.some(Boolean) && buttons(controls),
  );
}

/** Return a function from items to a section of their rows, or to nothing if there are none. Unchanged rows stay. */
export function rowList(heading, build, keyOf) {
  const rows = keyed(build, keyOf);
  const list = h("ul", { class: "rows" });
  const section = h("section", {}, h("h2", {}, heading), list);
  return (items) => {
    show(list, rows(items));
    return items.length > 0 && section;
  };
}

/** Return buttons of which one is pressed. `mark` shows which; a press alone does not change that. */
export function segments(label, choices, choose) {
  const all = choices.map(([value, text]) => h("button", { type: "button", onclick: () => choose(value) }, text));
  const element = h("div", { class: "segments", role: "group", "aria-label": label }, all);
  element.mark = (current) => {
    for (const [index, button] of all.entries()) button.ariaPressed = choices[index][0] === current;
  };
  return element;
}

/** Return a form that shows a refusal above its buttons, and keeps what was typed. */
export function editor(save, fields, ...controls) {
  const error = errorLine();
  async function submit() {
    setText(error, "");
    await save().catch((failure) => setText(error, failure.message));
  }
  return form({ class: "stack" }, submit, fields, error, buttons(controls));
}

export function checkbox(label, checked = false) {
  const input = h("input", { type: "checkbox", checked });
  return Object.assign(h("label", { class: "check" }, input, label), { read: () => input.checked });
}

/** Return an element that shows what `draw` makes of the data when it comes, or why it did not. */
export function whenLoaded(data, draw) {
  const element = h("div", { class: "narrow" }, muted("Loading…"));
  Promise.resolve(data).then(
    (found) => show(element, draw(found)),
    (error) => show(element, errorLine(error.message)),
  );
  return element;
}
