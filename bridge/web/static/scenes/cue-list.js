// Runs a cue list by hand: the present cue, the next one, and GO.

import { runAction } from "../commands/commands.js";
import { query } from "../hub-client/api.js";
import { house, isOwn, mayWrite, on } from "../hub-client/house-state.js";
import { buttons, errorLine, muted } from "../ui/components.js";
import { h, setText, show } from "../ui/dom.js";
import { joined } from "../ui/format.js";

export function view({ signal, id, setHeading }) {
  const entity = house.entities.get(id);
  if (!entity?.actions.next) return errorLine("There is no such cue list.");
  setHeading(entity.name);
  let names = [];
  const run = (action, given) => runAction(entity, action, given, { quiet: true });
  const control = (action, text) => entity.actions[action] && h("button", { onclick: () => run(action) }, text);
  const [current, next] = [h("strong", {}), h("strong", {})];
  const go = h("button", { class: "go primary", "aria-keyshortcuts": "Space", onclick: () => run("next") }, "GO");
  const [previous, pause, resume, stop] = Object.entries({
    previous: "Previous",
    pause: "Pause",
    resume: "Resume",
    stop: "Stop",
  }).map(([action, text]) => control(action, text));
  const transport = buttons();
  const list = h("ol", { class: "cues rows", "aria-label": "Cues" });

  function paint() {
    const { running, paused, step, cue, next_cue: upcoming } = entity.state;
    const position = running ? (step ?? 0) : 0;
    const ended = running && upcoming === null;
    const playing = running ? joined(cue ?? (step ? `Cue ${step}` : "Started"), paused && "paused") : "Not running";
    setText(current, entity.available ? playing : "Unavailable");
    setText(next, ended ? "End of the list" : (upcoming ?? names[position] ?? `Cue ${position + 1}`));
    go.disabled = ended || !entity.available || !mayWrite();
    show(transport, mayWrite() && [previous, paused ? resume : pause, stop]);
    for (const each of transport.children) each.disabled = !entity.available || running === false;
    for (const [index, item] of [...list.children].entries()) item.ariaCurrent = index + 1 === position ? "step" : null;
  }

  // The space bar is GO wherever the focus is, as on a lighting desk. Enter still presses the other buttons.
  function onSpace(event) {
    if (event.code !== "Space" || event.ctrlKey || event.altKey || event.metaKey || document.querySelector("dialog"))
      return;
    event.preventDefault();
    if (event.type === "keydown" && !event.repeat) go.click();
  }

  async function listCues() {
    const { cues = [] } = await query("describe_saved", { target: id });
    names = cues.map((each, index) => each.name ?? `Cue ${index + 1}`);
    show(
      list,
      cues.map((each, index) => h("li", {}, names[index], !each.go && h("small", {}, " follows by itself"))),
    );
    paint();
  }

  for (const type of ["keydown", "keyup"]) addEventListener(type, onSpace, { signal });
  on("entity", signal, (changed) => changed === id && paint());
  if (isOwn(entity)) listCues();
  paint();
  const board = h(
    "div",
    { class: "board", role: "status" },
    h("div", {}, muted("Now"), current),
    h("div", {}, muted("Next"), next),
  );
  return h("div", { class: "column cue-list" }, board, go, transport, list);
}
