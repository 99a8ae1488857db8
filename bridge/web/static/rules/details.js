// One rule: what it says, what it last decided, and the ways to pause, change or delete it.

import { setState } from "../commands/commands.js";
import { call, manage } from "../hub-client/api.js";
import { house, mayWrite } from "../hub-client/house-state.js";
import { forPeople } from "../hub-client/rewording.js";
import { addressOf, go } from "../shell/address.js";
import { buttons, linkButton, muted, row, rowList } from "../ui/components.js";
import { ask } from "../ui/dialog.js";
import { h, keyed, show } from "../ui/dom.js";
import { capitalised, when } from "../ui/format.js";
import { toast } from "../ui/toasts.js";
import { keepRulesLoaded, ruleRow, shownOf } from "./rules.js";

const REFRESH_MS = 3000;
const PAUSES = { "1h": "Pause for an hour", "24h": "Pause for a day" };
const DECISIONS = {
  fired: ["Fired", "good"],
  failed: ["Failed", "bad"],
  skipped: ["Skipped", "warn"],
  outside_window: ["Not at this time", "plain"],
  yielded: ["Gave way to someone", "plain"],
  released: ["Put back", "plain"],
};

export function view({ signal, id: name, setHeading }) {
  setHeading(name ?? "Rule");
  const element = h("div", { class: "column" });
  const summary = rowList("What it does", (rule) => ruleRow(rule, reload));
  const decisions = rowList("Latest decisions", decisionRow, JSON.stringify);
  const controls = keyed(ruleButtons);
  const none = muted("It has had nothing to decide since the hub started.");

  async function load() {
    const [rule] = (await call("get_rules", { name })).rules;
    const { entity, enabled, made_by: by } = rule;
    const shown = [summary([shownOf(rule)]), mayWrite() && controls([{ name: rule.name, entity, enabled, by }])];
    show(element, shown, decisions(rule.decisions) || none);
  }

  const { reload, error } = keepRulesLoaded(signal, load, REFRESH_MS);
  return [error, element];
}

function ruleButtons({ name, entity: id, enabled, by }) {
  const entity = house.entities.get(id);
  const pauses = Object.entries(entity && enabled ? PAUSES : {}).map(([duration, text]) =>
    h("button", { onclick: () => setState(entity, { enabled: false }, { duration }) }, text),
  );

  async function remove() {
    if (!(await ask({ heading: `Delete “${name}”?`, yes: "Delete" }, muted("This cannot be undone.")))) return;
    await manage("delete_rule", { name });
    toast("good", `Deleted “${name}”.`);
    go({ path: "rules" }, { replace: true });
  }

  if (by === "config")
    return h("div", { class: "stack" }, buttons(pauses), muted("To change it, edit the hub's config file."));
  const edit = linkButton(addressOf("rules/edit", { id: name }), "Edit");
  return buttons(pauses, edit, h("button", { class: "danger", onclick: remove }, "Delete"));
}

function decisionRow({ at, decision, detail }) {
  const [heading, tone] = DECISIONS[decision] ?? [capitalised(decision), "plain"];
  return row({ picture: tone, tone, heading, beside: h("small", {}, when(at)), lines: [forPeople(detail)] });
}
