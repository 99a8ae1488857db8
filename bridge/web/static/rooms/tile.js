// One entity at a glance, with its one or two everyday controls. Sliders are in the sheet, safe from a scrolling thumb.

import { runAction, setState } from "../commands/commands.js";
import { timerLine } from "../commands/timers.js";
import { mayWrite, roomOf } from "../hub-client/house-state.js";
import { openSheet } from "../shell/address.js";
import { h, keyed, setText, show } from "../ui/dom.js";
import { leadOf, summary, toneOf } from "../ui/format.js";
import { icon, iconOf } from "../ui/icons.js";

/** Flags that are set by a button each way, as label and icon: a gate is not something to toggle. */
const PAIRS = new Map([
  [
    "open",
    [
      ["Open", "up"],
      ["Close", "down"],
    ],
  ],
  [
    "locked",
    [
      ["Lock", "lock"],
      ["Unlock", "unlock"],
    ],
  ],
  [
    "playing",
    [
      ["Play", "play"],
      ["Pause", "pause"],
    ],
  ],
]);
const WHEN_UNKNOWN = [
  ["Turn on", "switch"],
  ["Turn off", "close"],
];

/** Return the tile's element, whose `paint` brings it up to date. */
export function tile(entity, withRoom) {
  const [badge, name, status, note] = ["badge", "name", "status", "note"].map((part) => h("span", { class: part }));
  const [quick, timers] = ["quick", "timers"].map((part) => h("div", { class: part }));
  const timerLines = keyed((timer) => timerLine(entity, timer));
  const opener = h("button", { class: "opener", "aria-haspopup": "dialog", onclick: () => openSheet(entity) }, name);
  const element = h("li", { class: "tile", "data-id": entity.id }, opener, status, note, badge, quick, timers);
  const controls = keyed(
    (control) => quickButton(entity, control),
    (control) => `${control.label} ${entity.name} ${leadOf(entity)}`,
  );
  const picture = keyed(() => iconOf(entity));
  element.paint = () => {
    const { state, trouble } = entity;
    const tone = toneOf(entity);
    const buttons = controls(mayWrite() && entity.available ? quickControls(entity) : []);
    setText(name, entity.name);
    setText(status, summary(entity));
    setText(note, trouble?.word ?? (withRoom ? roomOf(entity) : null) ?? "");
    note.className = `note ${trouble?.tone ?? ""}`;
    element.className = `tile ${tone} kind-${entity.kind}`;
    element.ariaBusy = Boolean(entity.busy);
    element.style.setProperty("--glow", tone === "active" && /^#[0-9a-f]{6}$/.test(state.color) ? state.color : "");
    show(badge, picture([[entity.kind, entity.role, leadOf(entity)]]));
    show(quick, buttons);
    show(timers, timerLines(entity.timers.slice(-1)));
    if (buttons[0]?.matches(".toggle")) buttons[0].ariaChecked = state[leadOf(entity)];
  };
  element.paint();
  return element;
}

function quickControls(entity) {
  const { fields, actions, state } = entity;
  const lead = leadOf(entity);
  const stop = { label: "Stop", picture: "stop", run: () => runAction(entity, "stop") };
  if (fields[lead]?.writable && fields[lead].type === "bool") {
    if (state[lead] != null && !PAIRS.has(lead))
      return [{ label: "", run: ({ target }) => setState(entity, { [lead]: target.ariaChecked === "false" }) }];
    const [yes, no] = (PAIRS.get(lead) ?? WHEN_UNKNOWN).map(([label, picture], index) => ({
      label,
      picture,
      run: () => setState(entity, { [lead]: index === 0 }),
    }));
    return entity.kind === "cover" && actions.stop ? [yes, stop, no] : [yes, no];
  }
  const run = { label: "Run", picture: "play", run: () => runAction(entity, "activate") };
  if (actions.next && state.running)
    return [stop, { label: "Next cue of", picture: "forward", run: () => runAction(entity, "next") }];
  return [actions.stop && state.running !== false && stop, actions.activate && run].filter(Boolean);
}

function quickButton(entity, { label, picture, run }) {
  const attributes = { "aria-label": `${label} ${entity.name}`.trim(), title: label || null, onclick: run };
  if (picture) return h("button", { ...attributes, class: "round" }, icon(picture));
  return h("button", { ...attributes, class: "toggle", role: "switch" });
}
