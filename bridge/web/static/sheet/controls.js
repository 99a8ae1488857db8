// A control for any field, chosen by its type and range, and one for any action. No kind is special here.

import { runAction, setState } from "../commands/commands.js";
import { segments } from "../ui/components.js";
import { form, h, labelled, setText } from "../ui/dom.js";
import { say, title } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { settled } from "../ui/timing.js";

const MOST_SEGMENTS = 8;
/** Arrow keys and taps come in runs, and only where they end is meant. */
const SETTLE = 350;

/** Return a writable field's row, whose `paint` shows the real state and leaves a change in hand alone. */
export function fieldControl(entity, name, field) {
  /** While the person changes it: `{ value }`, or `{}` for text that is still being typed. */
  let wish = null;
  const reading = h("span", { class: "reading" });
  const hand = {
    hold(value) {
      wish = { value };
      element.paint();
    },
    async send(value) {
      const mine = wish;
      await setState(entity, { [name]: value });
      if (mine === wish) hand.release();
    },
    release() {
      wish = null;
      element.paint();
    },
  };
  const control = builderOf(field)(name, field, hand);
  const element = h(
    "div",
    { class: `control ${field.type}` },
    h("span", { class: "label" }, title(name)),
    reading,
    control,
  );
  element.paint = () => {
    const value = entity.state[name];
    element.classList.toggle("unknown", value == null && !wish);
    const evident = !wish && value != null && control.matches(".segments, form");
    const aim = wish?.value === undefined ? "" : ` → ${say(name, wish.value, field)}`;
    setText(reading, evident ? "" : say(name, value, field) + aim);
    if (!wish) control.mark(value);
  };
  return element;
}

function builderOf({ type, choices, minimum, maximum, secret }) {
  if (secret) return typed;
  if (type === "bool") return flag;
  if (type === "color") return colour;
  if (type === "choice" && choices?.length <= MOST_SEGMENTS) return choice;
  return type === "number" && minimum != null && maximum != null ? slider : typed;
}

const flag = (name, _, hand) =>
  segments(
    title(name),
    [false, true].map((each) => [each, say(name, each)]),
    hand.send,
  );

const choice = (name, field, hand) =>
  segments(
    title(name),
    field.choices.map((each) => [each, title(each)]),
    hand.send,
  );

function slider(name, field, hand) {
  const { minimum: min, maximum: max, unit } = field;
  const step = field.step ?? (unit?.startsWith("°") ? 0.5 : max - min > 10 ? 1 : (max - min) / 100);
  const send = settled(SETTLE, () => hand.send(input.valueAsNumber));
  const slide = () => {
    hand.hold(input.valueAsNumber);
    mark(input.valueAsNumber);
  };
  // A drag that ends where it began sends no `change`.
  let changed = false;
  const onchange = () => {
    changed = true;
    send();
  };
  const onpointerdown = () => (changed = false);
  const onpointerup = () => setTimeout(() => changed || hand.release());
  const listeners = { oninput: slide, onchange, onpointerdown, onpointerup, onpointercancel: onpointerup };
  const input = h("input", { type: "range", class: name, min, max, step, "aria-label": title(name), ...listeners });
  const nudger = (label, picture, steps) => {
    const onclick = () => {
      input.stepUp(steps * (unit === "%" ? 5 : unit === "K" ? Math.ceil(100 / step) : 1));
      slide();
      send();
    };
    return h(
      "button",
      { class: "round", "aria-label": `${label} ${title(name).toLowerCase()}`, onclick },
      icon(picture),
    );
  };
  const nudgers = [nudger("Lower", "minus", -1), nudger("Raise", "plus", 1)];
  function mark(value) {
    input.value = value ?? min;
    input.ariaValueText = say(name, value, field);
    input.style.setProperty("--share", (input.value - min) / (max - min));
    for (const each of nudgers) each.disabled = value == null;
  }
  return Object.assign(h("div", { class: "slider" }, nudgers[0], input, nudgers[1]), { mark });
}

const SWATCHES = {
  Red: "#ff0000",
  Orange: "#ff8000",
  Yellow: "#ffd000",
  Green: "#00ff40",
  Cyan: "#00e0ff",
  Blue: "#0040ff",
  Pink: "#ff00c0",
};

function colour(name, _, hand) {
  const listeners = {
    oninput: () => hand.hold(input.value),
    onchange: () => hand.send(input.value),
    onblur: hand.release,
  };
  const input = h("input", { type: "color", "aria-label": title(name), ...listeners });
  const swatches = Object.entries(SWATCHES).map(([label, value]) => {
    const swatch = h("button", { class: "swatch", "aria-label": label, onclick: () => hand.send(value) });
    swatch.style.background = value;
    return swatch;
  });
  return Object.assign(h("div", { class: "swatches" }, swatches, input), {
    mark: (value) => (input.value = value ?? "#808080"),
  });
}

function typed(name, field, hand) {
  const input = inputFor(field, {
    "aria-label": title(name),
    required: field.type !== "text",
    oninput: () => hand.hold(),
  });
  const element = form({ class: "inline" }, () => hand.send(valueOf(input, field)), input, h("button", {}, "Set"));
  return Object.assign(element, { mark: (value) => (input.value = value ?? "") });
}

function inputFor({ type, choices, minimum: min, maximum: max, secret }, attributes = {}) {
  const offered = type === "bool" ? ["yes", "no"] : choices;
  if (offered)
    return h(
      "select",
      attributes,
      ["", ...offered].map((value) => h("option", { value }, title(value))),
    );
  const kind = secret ? "password" : type === "number" ? "number" : "text";
  return h("input", { type: kind, min, max, step: "any", autocomplete: "off", ...attributes });
}

// As text, the hub would read "-2" as two less than now.
const valueOf = (input, { type }) => (type === "number" ? Number(input.value) : input.value);

export function actionControl(entity, name, { help, arguments: described = {}, free = [] }) {
  const fields = [...Object.entries(described), ...free.map((key) => [key, { type: "json" }])];
  if (!fields.length) return h("button", { title: help, onclick: () => runAction(entity, name) }, title(name));
  const inputs = fields.map(([key, field]) => ({ key, field, input: inputFor(field) }));
  const read = ({ key, field, input }) => [key, field.type === "json" ? parsed(input.value) : valueOf(input, field)];
  const run = () => runAction(entity, name, Object.fromEntries(inputs.filter(({ input }) => input.value).map(read)));
  const labels = inputs.map(({ key, field, input }) =>
    labelled(title(key), input, field.type === "json" ? "as JSON" : field.unit),
  );
  const body = form(
    { class: "stack" },
    run,
    help && h("p", { class: "muted" }, help),
    labels,
    h("button", {}, title(name)),
  );
  return h("details", {}, h("summary", {}, title(name)), body);
}

/** What is not JSON goes as text, and the hub says what it wanted. */
function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
