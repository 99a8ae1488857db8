// What waits for a person: confirmations to approve, and alerts to acknowledge or snooze.

import { command } from "../commands/commands.js";
import { previewList } from "../commands/confirmation.js";
import { call } from "../hub/api.js";
import { house, mayWrite, on } from "../hub/house.js";
import { empty, joined, pill, row } from "../ui/components.js";
import { h, keyed, show } from "../ui/dom.js";
import { title, when, who } from "../ui/format.js";
import { toast } from "../ui/notices.js";

const SNOOZE_HOURS = [1, 8];

export function alertsView(signal) {
  const sections = [
    ["Waiting for your yes", keyed(confirmationRow, (each) => each.token), () => house.confirmations],
    ["Active", keyed(alertRow), () => house.alerts.alerts],
  ].map(([heading, rows, items]) => ({
    rows,
    items,
    element: h("section", {}, h("h2", {}, heading), h("ul", { class: "rows" })),
  }));
  const view = h("div", { class: "column" });

  function draw() {
    const filled = sections.filter(({ items }) => items().length);
    const unlisted = house.alerts.total - house.alerts.alerts.length;
    for (const { rows, items, element } of filled) show(element.lastChild, rows(items()));
    show(
      view,
      filled.map(({ element }) => element),
      unlisted > 0 && h("p", { class: "muted" }, `And ${unlisted} less pressing.`),
      !filled.length &&
        empty(
          "check",
          "Nothing is waiting",
          "Alerts from your rules, and commands that need a second yes, appear here.",
        ),
    );
  }

  on("status", signal, draw);
  draw();
  return view;
}

function confirmationRow({ token, by, reasons, preview, expires }) {
  const answer = (decline) => () => command("confirm", { token, decline });
  return row({
    picture: "shield",
    tone: "warn",
    heading: `Asked by ${who(by)}`,
    beside: pill(`Until ${when(expires)}`),
    lines: [`Because ${reasons.join("; ")}.`, previewList(preview)],
    buttons: [
      h("button", { onclick: answer(true) }, "Decline"),
      h("button", { class: "primary", onclick: answer(false) }, "Approve"),
    ],
  });
}

function alertRow({ id, rule, state, name, area, message, by, since, snoozed_until: until }) {
  const button = (label, given, text = label) =>
    h("button", { "aria-label": label, onclick: () => answerAlert({ alert: id, ...given }) }, text);
  const open = mayWrite() && (state === "firing" || state === "snoozed");
  const snoozes = SNOOZE_HOURS.map((hours, index) =>
    button(`Snooze ${hours} h`, { action: "snooze", duration: `${hours}h` }, index ? `${hours} h` : undefined),
  );
  const tone = state === "firing" ? "bad" : "plain";
  return row({
    picture: "bell",
    tone,
    heading: message ?? name,
    beside: pill(until ? `Snoozed until ${when(until)}` : title(state), tone),
    lines: [joined(rule, area, `since ${when(since)}`, by && `answered by ${who(by)}`)],
    buttons: open ? [...(state === "firing" ? snoozes : []), button("Acknowledge", { action: "acknowledge" })] : [],
  });
}

async function answerAlert(given) {
  try {
    const { warning } = await call("update_alert", given);
    toast(warning ? "warn" : "good", warning ?? (given.duration ? "Snoozed." : "Acknowledged."));
  } catch (error) {
    toast("bad", error.message);
  }
}
