// What waits for a person: commands to approve, and alerts to acknowledge or snooze.

import { answerConfirmation } from "../commands/commands.js";
import { planList, sayReasons } from "../commands/plan.js";
import { call } from "../hub-client/api.js";
import { house, mayWrite, on } from "../hub-client/house-state.js";
import { empty, muted, pill, row, rowList } from "../ui/components.js";
import { h, show } from "../ui/dom.js";
import { capitalised, joined, when, who } from "../ui/format.js";
import { toast } from "../ui/toasts.js";

const SNOOZE_HOURS = [1, 8];
const STATES = { firing: ["Firing", "bad"], recovered: ["Recovered", "good"], pending: ["Not yet firing", "plain"] };

export function view({ signal }) {
  const confirmations = rowList("Waiting for your approval", confirmationRow, (each) => each.token);
  const alerts = rowList("Active", alertRow);
  const element = h("div", { class: "column" });
  const nothing = empty(
    "check",
    "Nothing is waiting",
    "Alerts from your rules, and commands that need approval, appear here.",
  );

  function draw() {
    const sections = [confirmations(house.confirmations), alerts(house.alerts.alerts)];
    const unlisted = house.alerts.total - house.alerts.alerts.length;
    show(
      element,
      sections,
      unlisted > 0 && muted(`And ${unlisted} less pressing.`),
      !sections.some(Boolean) && nothing,
    );
  }

  on("status", signal, draw);
  draw();
  return element;
}

const confirmationRow = ({ token, by, reasons, preview, expires }) =>
  row({
    picture: "shield",
    tone: "warn",
    heading: `Asked by ${who(by)}`,
    beside: pill(`Until ${when(expires)}`),
    lines: [sayReasons(reasons), planList(preview)],
    buttons: [
      h("button", { onclick: () => answerConfirmation(token, false) }, "Decline"),
      h("button", { class: "primary", onclick: () => answerConfirmation(token, true) }, "Approve"),
    ],
  });

function alertRow({ id, rule, state, name, area, message, by, since, snoozed_until: until }) {
  const button = (label, given, text = label) =>
    h("button", { "aria-label": label, onclick: () => answerAlert(id, given) }, text);
  const snoozes = SNOOZE_HOURS.map((hours, index) =>
    button(`Snooze ${hours} h`, { action: "snooze", duration: `${hours}h` }, index ? `${hours} h` : undefined),
  );
  const [acknowledge, reopen] = [
    button("Acknowledge", { action: "acknowledge" }),
    button("Reopen", { action: "reopen" }),
  ];
  const offered = { firing: [...snoozes, acknowledge], snoozed: [reopen, acknowledge], acknowledged: [reopen] };
  const [word, tone] = STATES[state] ?? [capitalised(state), "plain"];
  return row({
    picture: "bell",
    tone,
    heading: message ?? name,
    beside: pill(until ? `Snoozed until ${when(until)}` : word, tone),
    lines: [joined(rule, area, `since ${when(since)}`, by && `answered by ${who(by)}`)],
    buttons: (mayWrite() && offered[state]) || [],
  });
}

async function answerAlert(alert, given) {
  const { warning } = await call("update_alert", { alert, ...given });
  const done = { acknowledge: "Acknowledged.", snooze: "Snoozed.", reopen: "Reopened." }[given.action];
  const undo = given.action !== "reopen" && { label: "Undo", run: () => answerAlert(alert, { action: "reopen" }) };
  toast(warning ? "warn" : "good", warning ?? done, undo);
}
