// The steps of a scene or a rule, to add, change and remove. Nothing moves while they are edited.

import { compare, entitiesWhere, house, isRule, nameOf, roomOf } from "../hub-client/house-state.js";
import { buttonFor, muted } from "../ui/components.js";
import { h, keyed, setText, show } from "../ui/dom.js";
import { fieldControl, writableFields } from "../ui/fields.js";
import { capitalised, duration, joined, leadOf, sayState, summary, title } from "../ui/format.js";

/** Fields of which a step gives only one. */
const RIVALS = { color: "kelvin", kelvin: "color", open: "position", position: "open" };

export const isSettable = (entity) => writableFields(entity).length > 0;

/** Return a list of the entities that pass `test`, by room. */
export function devicePicker(attributes, prompt, test) {
  const rooms = new Map();
  for (const entity of entitiesWhere((each) => !isRule(each) && test(each))) {
    const room = roomOf(entity) || "Whole house";
    if (!rooms.has(room)) rooms.set(room, h("optgroup", { label: room }));
    rooms.get(room).append(h("option", { value: entity.id }, entity.name));
  }
  const groups = [...rooms.values()].sort((one, other) => compare(one.label, other.label));
  return h("select", attributes, h("option", { value: "" }, prompt), groups);
}

/** A target is an id, or a name as someone typed it. */
export function entityOf(target) {
  const named = house.entities.has(target)
    ? [house.entities.get(target)]
    : entitiesWhere((each) => each.name === target);
  return named.length === 1 ? named[0] : null;
}

/**
 * Return an element whose `steps` are the arguments of `run_batch` steps, and which `onchange` hears of.
 * With `capture`, a step that has neither a state nor an action stands for its device as it is now.
 */
export function stepsEditor(label, initial, { capture = false, onchange = () => {} } = {}) {
  const list = h("ul", { class: "steps" });
  const rows = keyed(
    (step) => stepRow(step, onchange, () => replace(element.steps.filter((each) => each !== step))),
    (step) => step,
  );
  const picker = devicePicker(
    { "aria-label": `Device to add to: ${label}` },
    "Choose a device…",
    (each) => isSettable(each) || each.actions.activate,
  );
  const adder = h("div", { class: "inline" }, picker, buttonFor(`to: ${label}`, "Add", add));
  const element = h("fieldset", { class: "labelled" }, h("legend", {}, label), list, adder);

  function add() {
    const entity = house.entities.get(picker.value);
    picker.value = "";
    if (entity) replace([...element.steps, { targets: [entity.id], ...firstIntent(entity, capture) }]);
  }

  function replace(steps) {
    element.steps = steps;
    show(list, rows(steps));
    onchange();
  }

  replace(structuredClone(initial));
  return Object.assign(element, { replace });
}

function firstIntent(entity, capture) {
  if (entity.actions.activate) return { action: "activate" };
  if (capture) return {};
  const fields = writableFields(entity);
  const [name, field] = fields.find(([each]) => each === leadOf(entity)) ?? fields[0];
  return {
    state: { [name]: entity.state[name] ?? (field.type === "bool" ? name === "locked" : (field.minimum ?? "")) },
  };
}

function stepRow(step, onchange, remove) {
  const entity = step.targets?.length === 1 && entityOf(step.targets[0]);
  const name = step.targets?.map(nameOf).join(", ") || joined(`Every ${step.kind ?? "device"}`, step.area);
  const text = muted();
  const plain =
    entity && !step.action && !Object.values(step.state ?? {}).some((value) => /^[{+-]|^toggle$/.test(value));
  const controls = (plain ? writableFields(entity) : []).map(([key, field]) =>
    fieldControl(key, field, {
      read: () => step.state?.[key],
      write: (value) => set(key, value),
      unknown: () => "Not set",
      local: true,
    }),
  );

  function set(key, value) {
    const { on, [RIVALS[key]]: _, ...others } = step.state ?? {};
    step.state = key === "on" && !value ? { on: false } : { ...(on && { on }), ...others, [key]: value };
    paint();
    onchange();
  }

  function paint() {
    const does = step.action ? title(step.action) : step.state && sayState(step.state, entity?.fields);
    const timing = Object.entries({ over: step.transition, after: step.delay, for: step.duration }).map(
      ([word, time]) => time && `${word} ${typeof time === "number" ? duration(time) : time}`,
    );
    setText(
      text,
      joined(does ?? `As it is now: ${entity ? summary(entity) : "gone"}`, ...timing, step.where && `if ${step.where}`),
    );
    for (const each of controls) each.paint();
  }

  paint();
  const heading = h("div", {}, h("strong", {}, capitalised(name)), text);
  const body = controls.length
    ? h("details", {}, h("summary", {}, heading), h("div", { class: "stack" }, controls))
    : heading;
  return h("li", {}, body, buttonFor(name, "Remove", remove, "link"));
}
