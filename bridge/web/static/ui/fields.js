// A control for any field, chosen by its type and range. No kind of device is special here.

import { options, roundButton, segments } from "./components.js";
import { form, h, setText } from "./dom.js";
import { capitalised, say, title } from "./format.js";
import { debounced } from "./timing.js";

const MAX_SEGMENTS = 8;
/** Arrow keys and taps come in runs, and only where they end is meant. */
const DEBOUNCE_MS = 350;
const SIDES = ["target_heat", "target_cool"];

/** Return the setpoints that are another one under a second name, or that the present mode or preset does not have. */
export function idleSetpoints({ kind, fields, state }) {
  if (kind !== "climate" && !fields.preset) return [];
  const known = SIDES.filter((name) => state[name] != null);
  if (state.target != null && (known.length === 1 || /^(program_)?(heat|cool)$/.test(state.mode))) return SIDES;
  const depends = known.length > 0 || fields.preset || state.target != null;
  return depends ? ["target", "target_co2", ...SIDES].filter((name) => state[name] == null) : [];
}

export function writableFields(entity) {
  const idle = idleSetpoints(entity);
  return Object.entries(entity.fields).filter(([name, field]) => field.writable && !idle.includes(name));
}

/**
 * Return a field's row. `read` gives the real value, `aim` the one that it is heading for, and `write` asks for one.
 * The row's `paint` shows them, and leaves alone what the person is still changing.
 * A `local` control edits a draft inside a form, so each change counts at once.
 */
export function fieldControl(
  name,
  field,
  { read, write, aim = () => undefined, unknown = () => "Unknown", local = false },
) {
  /** What is being chosen and is not sent yet: `{ value }`, or `{}` for text that is still being typed. */
  let draft = null;
  const reading = h("span", { class: "reading" });
  const edit = {
    local,
    current: () => aim() ?? read(),
    hold(value) {
      draft = { value };
      element.paint();
    },
    async send(value) {
      const sending = write(value);
      edit.release();
      await sending;
      element.paint();
    },
    release() {
      draft = null;
      element.paint();
    },
  };
  const control = builderOf(field)(name, field, edit);
  const element = h(
    "div",
    { class: `control ${field.type}` },
    h("span", { class: "label" }, title(name)),
    reading,
    control,
  );
  element.paint = () => {
    const value = read();
    const slides = control.matches(".slider");
    const heading = draft?.value ?? (slides ? aim() : null) ?? value;
    const evident = value != null && control.matches(".segments, form, input, select");
    const now = value == null ? unknown() : say(name, value, field);
    element.classList.toggle("unknown", heading == null);
    setText(reading, evident ? "" : heading === value ? now : `${now} → ${say(name, heading, field)}`);
    if (!draft || slides) control.mark(heading);
  };
  return element;
}

function builderOf({ type, choices, minimum, maximum, secret }) {
  if (secret) return typed;
  if (type === "bool") return flag;
  if (type === "color") return colour;
  if (type === "choice" && choices?.length <= MAX_SEGMENTS) return choice;
  return type === "number" && minimum != null && maximum != null ? slider : typed;
}

const flag = (name, _, edit) =>
  segments(
    title(name),
    [false, true].map((each) => [each, say(name, each)]),
    edit.send,
  );

const choice = (name, field, edit) =>
  segments(
    title(name),
    field.choices.map((each) => [each, capitalised(each)]),
    edit.send,
  );

function slider(name, field, edit) {
  const { minimum: min, maximum: max, unit } = field;
  const step = field.step ?? (unit?.startsWith("°") ? 0.5 : max - min > 10 ? 1 : (max - min) / 100);
  let chosen = null;
  let dragging = false;
  const sendSoon = debounced(DEBOUNCE_MS, () => {
    if (dragging || chosen == null) return;
    const value = chosen;
    chosen = null;
    if (value === edit.current()) edit.release();
    else edit.send(value);
  });
  function slide() {
    if (edit.local) return edit.send(input.valueAsNumber);
    chosen = input.valueAsNumber;
    edit.hold(chosen);
    sendSoon();
  }
  // A touch ends as a touch, also where the browser has cancelled its pointer to scroll or to drag the thumb.
  function lift() {
    dragging = false;
    sendSoon();
  }
  const listeners = {
    oninput: slide,
    onpointerdown: () => (dragging = true),
    onchange: lift,
    onpointerup: lift,
    ontouchend: lift,
    ontouchcancel: lift,
    onblur: lift,
  };
  const input = h("input", { type: "range", class: name, min, max, step, "aria-label": title(name), ...listeners });
  const stepper = (label, picture, steps) =>
    roundButton(`${label} ${title(name).toLowerCase()}`, picture, () => {
      input.stepUp(steps * Math.ceil(({ "%": 5, K: 100 }[unit] ?? step) / step));
      slide();
    });
  const steppers = [stepper("Lower", "minus", -1), stepper("Raise", "plus", 1)];
  function mark(value) {
    input.value = value ?? min;
    input.ariaValueText = say(name, value, field);
    input.style.setProperty("--share", (input.value - min) / (max - min));
    for (const each of steppers) each.disabled = value == null;
  }
  return Object.assign(h("div", { class: "slider" }, steppers[0], input, steppers[1]), { mark });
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

function colour(name, _, edit) {
  const listeners = {
    oninput: () => edit.hold(input.value),
    onchange: () => edit.send(input.value),
    onblur: edit.release,
  };
  const input = h("input", { type: "color", "aria-label": title(name), ...listeners });
  const swatches = Object.entries(SWATCHES).map(([label, value]) => {
    const swatch = h("button", {
      type: "button",
      class: "swatch",
      "aria-label": label,
      onclick: () => edit.send(value),
    });
    swatch.style.background = value;
    return swatch;
  });
  return Object.assign(h("div", { class: "swatches" }, swatches, input), {
    mark: (value) => (input.value = value ?? "#808080"),
  });
}

function typed(name, field, edit) {
  if (edit.local) {
    const input = inputFor(field, { "aria-label": title(name), onchange: () => edit.send(typedValue(input, field)) });
    return Object.assign(input, { mark: (value) => (input.value = value ?? "") });
  }
  const input = inputFor(field, {
    "aria-label": title(name),
    required: field.type !== "text",
    oninput: () => edit.hold(),
  });
  const element = form({ class: "inline" }, () => edit.send(typedValue(input, field)), input, h("button", {}, "Set"));
  return Object.assign(element, { mark: (value) => (input.value = value ?? "") });
}

export function inputFor({ type, choices, minimum: min, maximum: max, secret }, attributes = {}) {
  const offered = type === "bool" ? ["yes", "no"] : choices;
  if (offered) return h("select", attributes, options(["", ...offered].map((value) => [value, capitalised(value)])));
  const kind = secret ? "password" : type === "number" ? "number" : "text";
  return h("input", { type: kind, min, max, step: "any", autocomplete: "off", ...attributes });
}

// As text, the hub would read "-2" as two less than now.
export const typedValue = (input, { type }) => (type === "number" ? Number(input.value) : input.value);
