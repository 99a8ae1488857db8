// Captures a room as a new scene, or changes or deletes one.

import { isSettable, stepsEditor } from "../commands/steps-editor.js";
import { call, manage, query } from "../hub-client/api.js";
import { compare, entitiesWhere, house, isOwn, nameOf, roomOf } from "../hub-client/house-state.js";
import { go } from "../shell/address.js";
import { editor, linkButton, muted, options, whenLoaded } from "../ui/components.js";
import { ask } from "../ui/dialog.js";
import { h, labelled } from "../ui/dom.js";
import { listed } from "../ui/format.js";
import { toast } from "../ui/toasts.js";

const sameName = new Intl.Collator("en", { sensitivity: "base", ignorePunctuation: true });

/** A scene of a room is its look. Heating, sockets and doors are in it only if they are added. */
const isLook = (entity) =>
  isSettable(entity) && entity.available && (entity.kind === "light" || entity.role === "blind");

export function view({ id, setHeading }) {
  setHeading(id ? "Edit scene" : "New scene");
  return whenLoaded(id && query("describe_saved", { target: id }), (scene) => sceneForm(scene || { moves: [] }));
}

function sceneForm(scene) {
  const name = h("input", { required: true, maxlength: 100, autocomplete: "off", value: scene.name });
  const saved = scene.moves.map(({ id, does, where }) => ({ targets: [id], ...does, where }));
  const steps = stepsEditor("Devices", saved, { capture: true });
  const capture = (ids) => steps.replace(ids.map((id) => ({ targets: [id] })));
  const looks = entitiesWhere((each) => each.area && isLook(each));
  const inRoom = () => looks.filter((each) => roomOf(each) === room.value);
  const rooms = [...new Set(looks.map(roomOf))].sort(compare);
  const room = h(
    "select",
    { onchange: () => capture(inRoom().map((each) => each.id)) },
    options([["", "Choose a room…"], ...rooms.map((each) => [each, each])]),
  );

  function recapture() {
    steps.replace(steps.steps.map((step) => (step.action ? step : { targets: step.targets, where: step.where })));
  }

  async function save() {
    const namesake = entitiesWhere(
      (each) => isOwn(each) && each.id !== scene.id && !sameName.compare(each.name, name.value),
    );
    if (namesake.length) throw new Error(`“${namesake[0].name}” exists already. Choose another name.`);
    if (!steps.steps.length) throw new Error("Choose a room, or add a device.");
    const asItIs = (step) => !step.state && !step.action;
    const [first] = inRoom();
    const reply = await call("save_scene", {
      name: scene.id ?? name.value,
      area: first && !first.site ? first.area : undefined,
      capture_targets: steps.steps.filter(asItIs).flatMap((step) => step.targets),
      steps: steps.steps.filter((step) => !asItIs(step)),
    });
    if (scene.id && name.value !== scene.name) await manage("rename_saved", { target: scene.id, name: name.value });
    const leftOut = (reply.left_out ?? []).map((each) => each.name ?? nameOf(each));
    if (leftOut.length) toast("warn", `Saved without ${listed(leftOut)}, whose state is not known.`);
    else toast("good", `Saved “${name.value}”.`);
    go({ path: "scenes" }, { replace: true });
  }

  async function remove() {
    if (!(await ask({ heading: `Delete “${scene.name}”?`, yes: "Delete" }, muted("This cannot be undone.")))) return;
    await manage("delete_saved", { target: scene.id });
    toast("good", `Deleted “${scene.name}”.`);
    go({ path: "scenes" }, { replace: true });
  }

  const source = scene.id
    ? h("button", { type: "button", onclick: recapture }, "Take all as they are now")
    : labelled("Room", room, "its lights and blinds are kept as they are now");
  const gone =
    scene.moves.some(({ id }) => !house.entities.has(id)) && muted("Remove the devices that are gone before you save.");
  return editor(
    save,
    [labelled("Name", name), source, steps, gone],
    h("button", { class: "primary" }, "Save"),
    linkButton("#scenes", "Cancel"),
    scene.id && h("button", { type: "button", class: "danger", onclick: remove }, "Delete"),
  );
}
