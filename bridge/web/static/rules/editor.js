// The form for a rule. It can be saved only after its dry run has been shown. Keys that it has no field for are kept.

import { devicePicker, entityOf, stepsEditor } from "../commands/steps-editor.js";
import { call } from "../hub-client/api.js";
import { house } from "../hub-client/house-state.js";
import { forPeople } from "../hub-client/rewording.js";
import { go } from "../shell/address.js";
import { checkbox, editor, linkButton, muted, options, whenLoaded } from "../ui/components.js";
import { h, labelled, setText, show } from "../ui/dom.js";
import { capitalised, count, duration, isFlag, joined, listed, namesOf, say, title, when } from "../ui/format.js";
import { toast } from "../ui/toasts.js";
import { warningLine } from "./rules.js";

const DURATIONS = [60, 300, 600, 1800, 3600].map((seconds) => [seconds, seconds === 60 ? "1 min" : duration(seconds)]);
const MAX_FIRINGS = 5;

export function view({ id: name, setHeading }) {
  setHeading(name ? "Edit rule" : "New rule");
  return whenLoaded(call("get_rules", { name, limit: 1 }), ({ rules, channels }) =>
    ruleForm(name ? rules[0] : {}, channels, !name),
  );
}

export function ruleForm(rule, channels, isNew) {
  let tried = null;
  const result = h("div", { role: "status" });
  const submit = h("button", { class: "primary" }, "Try it");
  const name = h("input", { required: true, maxlength: 80, autocomplete: "off", value: rule.name, readonly: !isNew });
  const { fields, sections } = fieldsOf(rule, channels, forget);
  const read = () => Object.entries(fields).map(([key, field]) => [key, field.read()]);
  const initial = new Map(read().map(([key, value]) => [key, JSON.stringify(value)]));

  /** Of a rule that exists, only what was changed is sent, so that its other devices stay bound as they are. */
  function written() {
    const changed = read().filter(([key, value]) => isNew || JSON.stringify(value) !== initial.get(key));
    const isEmpty = ([, value]) => !value || value.length === 0;
    const untouched = Object.entries(isNew ? rule : {}).filter(([key]) => !(key in fields));
    const keys = Object.fromEntries([...untouched, ...changed.filter((each) => !isEmpty(each))]);
    return { ...keys, name: name.value, unset: isNew ? [] : changed.filter(isEmpty).map(([key]) => key) };
  }

  function forget() {
    tried = null;
    show(result);
    setText(submit, "Try it");
  }

  async function tryOrSave() {
    const given = written();
    const taken = isNew && (await call("get_rules", { name: given.name }).catch(() => null));
    if (taken) throw new Error(`“${taken.rules[0].name}” exists already. Choose another name.`);
    if (tried === JSON.stringify(given)) {
      const saved = await call("save_rule", given);
      toast("good", `Saved “${saved.name}”.`);
      return go({ path: "rules/show", id: saved.name }, { replace: true });
    }
    show(result, dryRun(await call("save_rule", { ...given, dry_run: true })));
    tried = JSON.stringify(given);
    setText(submit, "Save");
    submit.scrollIntoView({ block: "nearest" });
  }

  const element = editor(tryOrSave, [labelled("Name", name), sections, result], submit, linkButton("#rules", "Cancel"));
  element.addEventListener("input", forget);
  return element;
}

/** Return the fields by their key in the rule, each with a `read`, and the sections that show them. */
function fieldsOf(rule, channels, onchange) {
  const steps = (label, key) => {
    const element = stepsEditor(label, rule[key] ?? [], { onchange });
    return Object.assign(element, { read: () => element.steps });
  };
  const condition = text("Condition", rule.when, { placeholder: "temperature > 25" });
  const fields = {
    targets: device(rule.targets ?? [], condition.input),
    when: condition,
    for: choice("For at least", rule.for, [["", "A moment"], ...DURATIONS]),
    at: words(text("Or at a time", rule.at?.join("; "), { placeholder: "07:30, or sunset-15m" })),
    during: choice("Time of day", rule.during, [
      ["", "Any"],
      ["dark", "After dark"],
      ["daylight", "In daylight"],
      ["22:00-06:00", "22:00 to 06:00"],
    ]),
    days: words(
      choice("Days", rule.days?.join("; "), [
        ["", "Every day"],
        ["weekdays", "Weekdays"],
        ["weekends", "Weekends"],
      ]),
    ),
    // biome-ignore lint/suspicious/noThenProperty: It is the rule's own key, and no function.
    then: steps("Do once", "then"),
    keep: steps("Hold while it lasts, then put back", "keep"),
    linger: choice("Put back", rule.linger, [
      ["", "At once"],
      ...DURATIONS.map(([value, time]) => [value, `After ${time}`]),
    ]),
    notify: channelList(rule.notify ?? [], channels),
    message: text("Message", rule.message, { placeholder: "{name} in {area}", maxlength: 2000 }),
    urgent: checkbox("Urgent, also in quiet hours", rule.urgent),
  };
  const pair = (...children) => h("div", { class: "pair" }, children);
  const section = (heading, ...children) => h("section", { class: "card stack" }, h("h2", {}, heading), children);
  const sections = [
    section("When", fields.targets, pair(fields.when, fields.for), fields.at, pair(fields.during, fields.days)),
    section("What to do", fields.then, fields.keep, fields.linger),
    section("Whom to tell", fields.notify, fields.message, fields.urgent),
  ];
  return { fields, sections };
}

function text(label, value, attributes) {
  const input = h("input", { value, autocomplete: "off", autocapitalize: "off", ...attributes });
  return Object.assign(labelled(label, input), { input, read: () => input.value.trim() });
}

function choice(label, value, choices) {
  const own = value && !choices.some(([each]) => each === value);
  const input = h(
    "select",
    {},
    options(own ? [...choices, [value, typeof value === "number" ? duration(value) : value]] : choices),
  );
  input.value = value ?? "";
  return Object.assign(labelled(label, input), { read: () => input.value });
}

function words(field) {
  const { read } = field;
  return Object.assign(field, {
    read: () =>
      read()
        .split(";")
        .map((each) => each.trim())
        .filter(Boolean),
  });
}

function channelList(chosen, channels) {
  const names = [...new Set([...channels, ...chosen])];
  const boxes = names.map((name) => checkbox(capitalised(name), chosen.includes(name)));
  const none = muted("No channel is set up, so alerts show only under Alerts. “lintel notify add” sets one up.");
  return Object.assign(h("div", {}, boxes.length ? boxes : none), {
    read: () => names.filter((_, index) => boxes[index].read()),
  });
}

/** The device to watch, and what can be said of it, which fills in the condition. */
function device(targets, condition) {
  const picker = devicePicker(
    { onchange: suggest },
    "Any device",
    (each) => namesOf(each).length > 0 || each.kind === "button",
  );
  const single = targets.length === 1 && entityOf(targets[0]);
  if (targets.length && !single) picker.append(h("option", { value: "*" }, targets.join(", ")));
  picker.value = targets.length ? single?.id || "*" : "";
  const suggestions = h("select", { onchange: () => (condition.value = suggestions.value || condition.value) });
  const suggester = labelled("Watch for", suggestions);

  function suggest() {
    const entity = house.entities.get(picker.value);
    show(suggestions, options([["", "Choose…"], ...(entity ? conditionsOf(entity) : [])]));
    suggestions.disabled = !entity;
  }

  suggest();
  const read = () => (picker.value === "*" ? targets : [picker.value].filter(Boolean));
  return Object.assign(h("div", { class: "pair" }, labelled("Device", picker), suggester), { read });
}

function conditionsOf(entity) {
  const of = (name) => {
    const [field, value] = [entity.fields[name], entity.state[name]];
    const equal = (each) => [
      `${name} = ${JSON.stringify(each)}`,
      joined(!isFlag(name) && title(name), say(name, each, field)),
    ];
    if (field?.type === "bool" || typeof value === "boolean") return [true, false].map(equal);
    if (field?.type !== "number" && typeof value !== "number") return (field?.choices ?? []).map(equal);
    const level = Math.round(value ?? 0);
    return [
      [`${name} > ${level}`, `${title(name)} above…`],
      [`${name} < ${level}`, `${title(name)} below…`],
    ];
  };
  const pressed = entity.kind === "button" ? [["event = press", "A press"]] : [];
  return [...pressed, ...namesOf(entity).flatMap(of), ["available = false", "Unavailable"]];
}

function dryRun({
  sentence,
  matches = [],
  warnings = [],
  times_fired: times,
  would_have_fired: firings = [],
  next_run: next,
  note,
}) {
  const past = times
    ? `In the last week it would have fired ${times === 1 ? "once" : count(times, "time")}.`
    : "It would not have fired in the last week.";
  const names = matches.map((each) => each.name ?? each.controller ?? "the house");
  return h(
    "section",
    { class: "card dry-run" },
    h("h2", {}, "Dry run"),
    h("p", {}, sentence),
    muted(times == null ? "" : past, " ", forPeople(note)),
    h(
      "ul",
      {},
      firings.slice(-MAX_FIRINGS).map((each) => h("li", { class: "muted" }, joined(when(each.at), each.name))),
    ),
    names.length > 0 && h("p", {}, `Its condition holds now for ${listed(names)}.`),
    next && muted(`Next: ${when(next)}`),
    warnings.map(warningLine),
    muted("Nothing is saved yet, and nothing has moved."),
  );
}
