// The house mode: a variable of the hub that has choices and is in no room.

import { setState } from "../commands/commands.js";
import { call } from "../hub-client/api.js";
import { entitiesWhere, house, isOwn, mayEdit, mayWrite, on } from "../hub-client/house-state.js";
import { segments } from "../ui/components.js";
import { h, keyed, show } from "../ui/dom.js";
import { capitalised, readingOf } from "../ui/format.js";

const MAX_SHOWN = 2;
const MAX_CHOICES = 6;
const USUAL = { name: "House mode", value: "home", choices: ["home", "away", "night", "holiday"] };

const isMode = (entity) =>
  isOwn(entity) && !entity.area && entity.fields.value?.writable && entity.fields.value.choices?.length <= MAX_CHOICES;

/** Return the choosers, and the button that makes a house mode while there is none. */
export function houseMode(signal) {
  let modes = [];
  const choosers = h("div", { class: "modes" });
  const offer = h("div", {});
  const add = h("button", { class: "more", onclick: () => call("save_variable", USUAL) }, "Add a house mode");
  const rows = keyed(chooser, ({ id, name, fields }) => JSON.stringify([id, name, fields]));

  function paint() {
    const elements = rows(modes);
    for (const each of elements) each.paint();
    show(choosers, elements);
  }

  function draw() {
    modes = entitiesWhere(isMode).slice(0, MAX_SHOWN);
    show(offer, !modes.length && !house.loading && house.entities.size > 0 && mayEdit() && add);
    paint();
  }

  on("entity", signal, (id) => modes.some((each) => each.id === id) && paint());
  on("layout", signal, draw);
  draw();
  return { choosers, offer };
}

function chooser(entity) {
  const choices = entity.fields.value.choices.map((each) => [each, capitalised(each)]);
  const control = segments(entity.name, choices, (value) => setState(entity, { value }));
  const element = h(
    "fieldset",
    { class: "control", disabled: !mayWrite() },
    h("span", { class: "label" }, entity.name),
    control,
  );
  return Object.assign(element, { paint: () => control.mark(readingOf(entity, "value")) });
}
