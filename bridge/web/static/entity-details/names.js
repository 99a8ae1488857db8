// The form that renames an entity, moves it to another room and gives it other names.

import { call } from "../hub-client/api.js";
import { house } from "../hub-client/house-state.js";
import { editor, muted } from "../ui/components.js";
import { h, labelled } from "../ui/dom.js";
import { toast } from "../ui/toasts.js";

export function namesPanel(entity) {
  const inputs = {
    name: h("input", { maxlength: 100, autocomplete: "off" }),
    area: h("input", { maxlength: 100, list: "areas" }),
    aliases: h("textarea", { rows: 3 }),
  };
  const areas = new Set([...house.entities.values()].map((each) => each.area).filter(Boolean));
  const fields = h(
    "fieldset",
    { class: "stack", disabled: true },
    labelled("Name", inputs.name),
    labelled("Room", inputs.area),
    h(
      "datalist",
      { id: "areas" },
      [...areas].map((value) => h("option", { value })),
    ),
    labelled("Other names", inputs.aliases, "one on each line"),
    muted("Only Lintel's names change. Leave one empty to go back to the controller's."),
  );

  function fill({ name, area, aliases = [] }) {
    for (const [key, text] of Object.entries({ name, area: area ?? "", aliases: aliases.join("\n") })) {
      inputs[key].defaultValue = text;
      inputs[key].value = text;
    }
    fields.disabled = false;
  }

  async function save() {
    const edit = { target: entity.id, clear: [] };
    const changed = Object.entries(inputs).filter(([, input]) => input.value !== input.defaultValue);
    for (const [key, { value }] of changed) {
      if (!value.trim()) edit.clear.push(key);
      else edit[key] = key === "aliases" ? value.split("\n").filter((line) => line.trim()) : value;
    }
    if (changed.length) fill(await call("edit_entity", edit));
    toast("good", changed.length ? "Saved." : "Nothing was changed.");
  }

  call("get_entity", { target: entity.id }).then(fill);
  return editor(save, fields, h("button", { class: "primary" }, "Save"));
}
