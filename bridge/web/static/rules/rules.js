// Each rule as a sentence, with its switch.

import { setState } from "../commands/commands.js";
import { timerLine } from "../commands/timers.js";
import { call } from "../hub-client/api.js";
import { keepLoaded } from "../hub-client/auto-refresh.js";
import { house, isRule, mayWrite, on } from "../hub-client/house-state.js";
import { forPeople } from "../hub-client/rewording.js";
import { addressOf } from "../shell/address.js";
import { buttonFor, buttons, empty, linkButton, pill, row, rowList } from "../ui/components.js";
import { h, show } from "../ui/dom.js";
import { when } from "../ui/format.js";

const PAGE_SIZE = 50;

export function view({ signal }) {
  let pages = 1;
  const list = rowList("In this house", (rule) => ruleRow(rule, reload, addressOf("rules/show", { id: rule.name })));
  const element = h("div", { class: "column" });
  const add = mayWrite() && buttons(linkButton(addressOf("rules/new"), "New rule", "primary"));
  const nothing = empty(
    "automation",
    "No rules yet",
    "A rule acts or tells you when something happens. Start from a recipe.",
  );
  const more = h("button", { class: "more", onclick: showMore }, "Show more");

  function showMore() {
    pages += 1;
    return reload();
  }

  const { reload, error } = keepRulesLoaded(signal, async () => {
    const offsets = Array.from({ length: pages }, (_, page) => page * PAGE_SIZE);
    const replies = await Promise.all(offsets.map((offset) => call("get_rules", { offset, limit: PAGE_SIZE })));
    const rules = replies.flatMap((reply) => reply.rules).map(shownOf);
    show(element, add, list(rules) || nothing, replies[0].total > rules.length && more);
  });
  return [error, element];
}

/** Like `keepLoaded`, and again whenever a rule is made, switched or deleted anywhere. */
export function keepRulesLoaded(signal, load, every) {
  const loader = keepLoaded({ signal, subjects: ["layout"], every }, load);
  on("entity", signal, (id) => isRule(house.entities.get(id)) && loader.reloadSoon());
  return loader;
}

/** Return what a row shows of a rule, so that it is built anew only when that changes. */
export const shownOf = ({ name, sentence, entity, enabled, warnings, next_run: next, off_because: why }) => ({
  name,
  sentence,
  entity,
  enabled,
  warnings,
  next,
  why,
  timers: house.entities.get(entity)?.timers ?? [],
});

export function ruleRow({ name, sentence, entity: id, enabled, warnings, next, why, timers }, reload, href) {
  const entity = house.entities.get(id);
  // A sign-in for some rooms does not see the entity, which is in none.
  const toggle = () =>
    (entity ? setState(entity, { enabled: !enabled }) : call("save_rule", { name, enabled: !enabled })).then(reload);
  return row({
    picture: "automation",
    tone: enabled ? "good" : "plain",
    heading: name,
    href,
    beside: !enabled && pill("Paused"),
    lines: [
      h("p", {}, sentence),
      enabled ? next && `Next: ${when(next)}` : !timers.length && forPeople(why),
      ...timers.map((timer) => timerLine(entity, timer)),
      ...warnings.map(warningLine),
    ],
    buttons: [mayWrite() && buttonFor(name, enabled ? "Pause" : "Resume", toggle)],
  });
}

export const warningLine = (text) => h("p", { class: "caution" }, forPeople(text));
