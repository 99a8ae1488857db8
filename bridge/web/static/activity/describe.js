// Names what an entry of the audit log was about, and what was asked.

import { house, nameOf } from "../hub-client/house-state.js";
import { capitalised, duration, isFlag, joined, listed, say, sayState, title } from "../ui/format.js";

const MAX_ORDERS = 3;
const ALERT_ACTIONS = { snooze: "Snooze the alert", reopen: "Reopen the alert" };

/** For each tool that takes no orders, what its arguments say: `[subject, request]`. */
const TOOLS = new Map(
  Object.entries({
    undo: () => [null, "Undo"],
    timer: ({ target, does }) => [nameOf(target), `Timer: ${sayOrder({ ...does, targets: [target] })}`],
    end_timer: () => [null, "End a timer early"],
    cancel_timer: () => [null, "Cancel a timer"],
    update_alert: ({ alert, action, duration: time }) => [
      house.alerts.alerts.find((each) => each.id === alert)?.message,
      ALERT_ACTIONS[action ?? (time && "snooze")] ?? "Acknowledge the alert",
    ],
    save_rule: ({ name, dry_run: dry, enabled }) => [
      name,
      dry ? "Dry run of the rule" : enabled === false ? "Pause the rule" : "Save the rule",
    ],
    approve_client: ({ client, scope, sent_to: place }) => [
      client,
      `Let this assistant in with ${scope} rights, through ${place}`,
    ],
    add_member: ({ name, scope }) => [name, `Let in with ${scope} rights`],
    add_sign_in_link: ({ name }) => [name, "Make a sign-in link"],
    use_sign_in_link: ({ name }) => [name, "Sign in with a link"],
    revoke_member: ({ name }) => [name, "Revoke the sign-in"],
    edit_entity: ({ target }) => [nameOf(target), "Change its names"],
    rename_saved: ({ name }) => [name, "Rename"],
    delete_saved: () => [null, "Delete"],
  }),
);

export function describe(entry) {
  const { tool, results = [], more_results: more = 0, arguments: given } = entry;
  const moved = listed(
    results.map((each) => each.name),
    results.length + more,
  );
  const [subject, asked] = Array.isArray(given)
    ? ofOrders(
        given.filter((each) => typeof each === "object"),
        entry,
        moved,
      )
    : (TOOLS.get(tool) ?? ofOperation(tool))(given ?? {});
  const heading = subject || entry.subject || moved;
  return heading ? { heading: String(heading), asked } : { heading: asked };
}

/** A scene or a group goes by its own name, not by its members'. */
function ofOrders(orders, { via = {} }, moved) {
  const targets = [...new Set(orders.flatMap((each) => each.targets ?? []))];
  const known = (ids) => ids.length > 0 && ids.every((id) => house.entities.has(id)) && listed(ids.map(nameOf));
  const [{ area, kind } = {}] = orders;
  const selection = area && `${kind ? `Every ${kind}` : "Everything"} in ${area}`;
  const subject =
    known(targets) || (targets.length === 1 && known(Object.keys(via))) || selection || moved || listed(targets);
  return [subject, orders.slice(0, MAX_ORDERS).map(sayOrder).join("; ")];
}

/** A platform's operation, such as a raw write, has its own arguments under the controller's name. */
const ofOperation = (tool) => (given) => {
  const { target, name, ...others } = (given.controller && given.arguments) || given;
  const details = given.controller && sayState(others).slice(0, 200);
  return [
    given.controller ? nameOf(target ?? name ?? given.controller) : (house.entities.get(name)?.name ?? name),
    joined(title(tool), details),
  ];
};

/** As a request, so that a refused "Unlocked" is not read as how the door is. */
function sayOrder({ action, state = {}, targets, delay, duration: lasting }) {
  const fields = house.entities.get(targets?.[0])?.fields ?? {};
  const part = ([name, value]) =>
    `${isFlag(name) ? "" : `${title(name).toLowerCase()} `}to ${say(name, value, fields[name])}`;
  const what =
    action === "activate" ? "Run" : action ? capitalised(action) : `Set ${Object.entries(state).map(part).join(", ")}`;
  return [what, delay && `in ${duration(delay)}`, lasting && `for ${duration(lasting)}`].filter(Boolean).join(" ");
}
