// Builds elements. A string always becomes a text node, so nothing from the house is ever read as markup.

import { press } from "./tap-guard.js";

export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") element.addEventListener("click", (event) => press(element, () => value(event)));
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter(Boolean);

/** Make these the children. Those that stay are not touched, so they keep the focus and a press under way. */
export function show(parent, ...children) {
  const wanted = present(children);
  const staying = new Set(wanted);
  const focused = [...parent.children].findIndex((child) => !staying.has(child) && child.matches(":focus-within"));
  for (const child of [...parent.childNodes]) if (!staying.has(child)) child.remove();
  let next = parent.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else if (next) next.before(child);
    else parent.append(child);
  }
  if (focused >= 0) focusOn(parent.children[focused] ?? parent);
}

/** Keep a keyboard's place when what it was on is replaced. A button that is there already must not take the next key. */
function focusOn(element) {
  const place = element.matches("button, a, input, select") ? element.parentElement : element;
  place.tabIndex = -1;
  place.focus({ preventScroll: true });
}

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Return a function from items to their elements, which builds one anew only when its item's key is new. */
export function keyed(build, keyOf = JSON.stringify) {
  let made = new Map();
  return (items) => {
    const before = made;
    made = new Map();
    for (const item of items) {
      const key = keyOf(item);
      made.set(key, before.get(key) ?? build(item));
    }
    return [...made.values()];
  };
}

/** Return a form that is never sent by the browser itself. Its button waits for `submit` as any other does. */
export function form(attributes, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    press(event.submitter ?? event.target, submit);
  };
  return h("form", { ...attributes, onsubmit }, children);
}

export const labelled = (label, input, hint) =>
  h("label", { class: "labelled" }, h("span", {}, label, hint && h("small", {}, ` ${hint}`)), input);
