// What an entity can be set to and asked to do, its timers, and its other readings.

import { runAction, setState } from "../commands/commands.js";
import { timerLine } from "../commands/timers.js";
import { call } from "../hub-client/api.js";
import { mayWrite, on } from "../hub-client/house-state.js";
import { forPeople, sayGuard } from "../hub-client/rewording.js";
import { addressOf } from "../shell/address.js";
import { linkButton, muted } from "../ui/components.js";
import { form, h, keyed, labelled, setText, show } from "../ui/dom.js";
import { fieldControl, idleSetpoints, inputFor, typedValue, writableFields } from "../ui/fields.js";
import { namesOf, readingOf, say, title } from "../ui/format.js";

export const hasControls = (entity) => !["sensor", "button"].includes(entity.kind) || writable(entity).length > 0;

const writable = (entity) => (mayWrite() ? writableFields(entity) : []);

export function controlsPanel(entity, signal) {
  const fieldRows = keyed(([name, field]) => liveControl(entity, name, field));
  const actionRows = keyed(([name, action]) => actionControl(entity, name, action));
  const timerRows = keyed((timer) => timerLine(entity, timer));
  const readingRows = keyed(([name, text]) => h("div", {}, h("dt", {}, name), h("dd", {}, text)));
  const [timers, fields, actions] = ["timers", "stack", "actions"].map((kind) => h("div", { class: kind }));
  const controls = h("fieldset", { class: "stack" }, fields, actions);
  const cues =
    entity.actions.next &&
    "step" in entity.state &&
    linkButton(addressOf("scenes/cues", { id: entity.id }), "Open the cue list");
  const noTarget = muted("It has no target in this mode or preset.");
  const [readings, guard] = [h("dl", {}), muted()];

  function paint() {
    const settable = writable(entity);
    const rows = fieldRows(settable);
    const covered = new Set([...settable.map(([name]) => name), ...idleSetpoints(entity), "mixed"]);
    const read = (name) => [title(name), say(name, readingOf(entity, name), entity.fields[name])];
    const lacksTarget =
      rows.length > 0 && entity.fields.target && !settable.some(([name]) => name.startsWith("target"));
    for (const each of rows) each.paint();
    show(timers, timerRows(entity.timers));
    show(fields, rows, lacksTarget && noTarget);
    show(actions, actionRows(mayWrite() ? Object.entries(entity.actions) : []));
    show(
      readings,
      readingRows([
        ...namesOf(entity)
          .filter((name) => !covered.has(name))
          .map(read),
        ["Id", entity.id],
      ]),
    );
    controls.disabled = !entity.available;
  }

  call("get_entity", { target: entity.id }).then(
    ({ guard: why }) => setText(guard, why ? `Guarded. ${sayGuard(why)}` : ""),
    () => {}, // The controls work without it.
  );
  on("entity", signal, (id) => id === entity.id && paint());
  paint();
  return [timers, cues, controls, readings, guard];
}

const liveControl = (entity, name, field) =>
  fieldControl(name, field, {
    read: () => readingOf(entity, name),
    aim: () => entity.aim?.[name],
    write: (value) => setState(entity, { [name]: value }),
    unknown: () => (entity.available && entity.state.mixed ? "Mixed" : "Unknown"),
  });

function actionControl(entity, name, { help, arguments: described = {}, free = [] }) {
  const fields = [...Object.entries(described), ...free.map((key) => [key, { type: "json" }])];
  if (!fields.length)
    return h("button", { title: forPeople(help), onclick: () => runAction(entity, name) }, title(name));
  const inputs = fields.map(([key, field]) => ({ key, field, input: inputFor(field) }));
  const read = ({ key, field, input }) => [key, field.type === "json" ? parsed(input.value) : typedValue(input, field)];
  const run = () => runAction(entity, name, Object.fromEntries(inputs.filter(({ input }) => input.value).map(read)));
  const labels = inputs.map(({ key, field, input }) => labelled(title(key), input, field.unit));
  const body = form({ class: "stack" }, run, help && muted(forPeople(help)), labels, h("button", {}, title(name)));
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
