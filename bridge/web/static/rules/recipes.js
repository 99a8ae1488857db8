// Starts a new rule from a recipe: choose one, choose its devices, then look it over in the form.

import { devicePicker } from "../commands/steps-editor.js";
import { call, query } from "../hub-client/api.js";
import { addressOf } from "../shell/address.js";
import { editor, muted, row, rowList, whenLoaded } from "../ui/components.js";
import { h, labelled, show } from "../ui/dom.js";
import { ruleForm } from "./editor.js";

export function view({ id, setHeading }) {
  setHeading(id ?? "New rule");
  return whenLoaded(
    Promise.all([query("list_recipes"), call("get_rules", { limit: 1 })]),
    ([{ recipes }, { channels }]) => {
      const recipe = recipes.find((each) => each.name === id);
      return recipe ? deviceForm(recipe, channels) : choices(recipes);
    },
  );
}

function choices(recipes) {
  const link = ({ name, about, href }) => row({ picture: "automation", heading: name, href, lines: [about] });
  const blank = {
    name: "Start from a blank form",
    about: "Say when, and what to do or whom to tell.",
    href: addressOf("rules/edit"),
  };
  const listed = recipes.map((each) => ({ ...each, href: addressOf("rules/new", { id: each.name }) }));
  return h("div", { class: "column" }, rowList("Your own", link)([blank]), rowList("Recipes", link)(listed));
}

function deviceForm({ about, devices = [], rule }, channels) {
  // A socket can drive a fan, and a contact can watch a door, so only a thing that is switched needs the right kind.
  const fits =
    ({ kind, field }) =>
    (entity) =>
      field in { ...entity.state, ...entity.fields } &&
      (field !== "on" || [kind, "switch", "group"].includes(entity.kind));
  const pickers = devices.map((each) => devicePicker({ required: true }, "Choose…", fits(each)));
  const element = h("div", {});

  async function proceed() {
    const chosen = new Map(devices.map(({ placeholder }, index) => [placeholder, pickers[index].value]));
    const text = (_, value) =>
      typeof value === "string"
        ? (chosen.get(value) ??
          value.replace(/"([^"]*)"/g, (quoted, name) => (chosen.has(name) ? `"${chosen.get(name)}"` : quoted)))
        : value;
    const notify = rule.notify && channels.slice(0, 1);
    show(element, ruleForm({ ...JSON.parse(JSON.stringify(rule), text), notify }, channels, true));
  }

  const fields = devices.map(({ label }, index) =>
    labelled(label, pickers[index], pickers[index].length > 1 ? "" : "this house has none"),
  );
  show(element, editor(proceed, [muted(about), fields], h("button", { class: "primary" }, "Continue")));
  return element;
}
