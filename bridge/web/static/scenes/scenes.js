// The scenes and cue lists, to run and to open.

import { runAction } from "../commands/commands.js";
import { timerLine } from "../commands/timers.js";
import { entitiesWhere, house, isOwn, mayEdit, mayWrite, on, roomOf } from "../hub-client/house-state.js";
import { addressOf } from "../shell/address.js";
import { buttonFor, buttons, empty, linkButton, muted, pill, row, rowList } from "../ui/components.js";
import { h, show } from "../ui/dom.js";
import { joined } from "../ui/format.js";
import { throttled } from "../ui/timing.js";

const MAX_LISTED = 300;

export function view({ signal }) {
  const keyOf = ({ id, name, area, available, state, timers }) =>
    JSON.stringify([id, name, area, available, state.running, state.cue, timers]);
  const lists = [
    [rowList("Cue lists", sceneRow, keyOf), (each) => each.actions.next],
    [rowList("Your scenes", sceneRow, keyOf), (each) => !each.actions.next && isOwn(each)],
    [rowList("From the controllers", sceneRow, keyOf), (each) => !each.actions.next && !isOwn(each)],
  ];
  const element = h("div", { class: "column" });
  const add = mayEdit() && buttons(linkButton(addressOf("scenes/edit"), "New scene", "primary"));
  const nothing = empty("scene", "No scenes yet", "Set a room as you like it, then keep that as a scene.");

  function draw() {
    const all = entitiesWhere(isScene);
    const found = lists.map(([, test]) => all.filter(test));
    const sections = lists.map(([list], index) => list(found[index].slice(0, MAX_LISTED)));
    const cut = found.some((each) => each.length > MAX_LISTED) && muted("Search under Rooms for the rest.");
    show(element, add, sections, cut, !all.length && !house.loading && nothing);
  }

  const drawSoon = throttled(100, () => signal.aborted || draw());
  on("layout", signal, drawSoon);
  on("entity", signal, (id) => isScene(house.entities.get(id)) && drawSoon());
  draw();
  return element;
}

const isScene = (entity) => entity.kind === "scene" || entity.kind === "sequence";

function sceneRow(entity) {
  const { id, name, kind, actions, state, available } = entity;
  const runs = mayWrite() && available;
  const link = (path, text, style) =>
    Object.assign(linkButton(addressOf(path, { id }), text, style), { ariaLabel: `${text} ${name}` });
  const start = () => runAction(entity, "activate");
  return row({
    picture: kind,
    tone: state.running ? "good" : "plain",
    heading: name,
    beside: available ? state.running && pill("Running", "good") : pill("Unavailable"),
    lines: [
      joined(roomOf(entity), state.running && state.cue),
      ...entity.timers.map((timer) => timerLine(entity, timer)),
    ],
    buttons: [
      mayEdit() && isOwn(entity) && kind === "scene" && link("scenes/edit", "Edit"),
      runs && actions.stop && state.running && buttonFor(name, "Stop", () => runAction(entity, "stop")),
      actions.next ? link("scenes/cues", "Open") : runs && actions.activate && buttonFor(name, "Run", start),
    ],
  });
}
