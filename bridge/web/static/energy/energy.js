// Energy by day, week, month and year: the total, its cost, and what used the most. What is not known is a gap.

import { call } from "../hub-client/api.js";
import { keepLoaded } from "../hub-client/auto-refresh.js";
import { house, now, on } from "../hub-client/house-state.js";
import { forPeople } from "../hub-client/rewording.js";
import { go, openSheet, place } from "../shell/address.js";
import { chart } from "../ui/chart.js";
import { empty, muted, roundButton, segments } from "../ui/components.js";
import { h, keyed, setText, show } from "../ui/dom.js";
import { capitalised, joined, sayEnergy } from "../ui/format.js";
import { bounds, PERIODS, wallClock } from "./periods.js";

const MAX_USERS = 10;
const MAX_BACK = 1000;
const REFRESH_MS = 60_000;

function chosen() {
  const { period, back } = place();
  return {
    name: Object.hasOwn(PERIODS, period) ? period : "day",
    back: Math.min(MAX_BACK, Math.max(0, Math.trunc(back) || 0)),
  };
}

export function view({ signal }) {
  const tabs = segments(
    "Period",
    Object.keys(PERIODS).map((each) => [each, capitalised(each)]),
    (period) => go({ period, back: null }),
  );
  const step = (label, picture, by) =>
    roundButton(label, picture, () => go({ back: chosen().back + by }, { replace: true }));
  const [earlier, later] = [step("Earlier", "back", 1), step("Later", "forward", -1)];
  const heading = h("h2", { role: "status" });
  const body = h("div", { class: "column" });
  const parts = keyed(([draw, ...data]) => draw(...data));

  async function load() {
    const { name, back } = chosen();
    const period = PERIODS[name];
    const [start, end] = bounds(period, new Date(now() + house.utc_offset * 1000), back);
    const [since, until] = [start, end].map((each) => each.toISOString().slice(0, 19));
    tabs.mark(name);
    later.disabled = back === 0;
    setText(heading, period.name(start, end));
    body.ariaBusy = true;
    const ask = (by) =>
      call("get_statistics", { field: "energy", since, until, by, limit: by === "entity" ? MAX_USERS : undefined });
    const [byTime, byUser] = await Promise.all([ask(period.by), ask("entity")]).catch((error) => {
      show(body);
      throw error;
    });
    body.ariaBusy = false;
    if (byTime.total.kwh == null) show(body, nothingKnown());
    else
      show(
        body,
        parts([
          [overview, byTime, name, +start, +end],
          [largestUsers, byUser.rows, byUser.currency],
        ]),
      );
  }

  const { reload, error } = keepLoaded({ signal, every: REFRESH_MS }, load);
  on("address", signal, reload);
  return h(
    "div",
    { class: "column" },
    h("div", { class: "period" }, tabs, h("div", {}, earlier, heading, later)),
    error,
    body,
  );
}

const nothingKnown = () =>
  empty(
    "bolt",
    "Nothing is known about this time",
    "Energy is counted from devices that report their power or have a meter.",
  );

function money(amount, currency) {
  const style = /^[A-Z]{3}$/.test(currency)
    ? { style: "currency", currency }
    : { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  return amount == null
    ? ""
    : `${new Intl.NumberFormat(undefined, style).format(amount)} ${style.currency ? "" : (currency ?? "")}`.trim();
}

function overview({ total, rows, currency, note }, name, start, end) {
  const { label } = PERIODS[name];
  const buckets = rows.map((row) => ({ ...row, from: wallClock(row.from).toISOString() }));
  // The bar of the present hour is as wide as the others, and what follows it is yet to come, not a gap.
  const last = wallClock(rows.at(-1).from);
  const next = {
    hour: +last + 3_600_000,
    day: +last + 86_400_000,
    month: Date.UTC(last.getUTCFullYear(), last.getUTCMonth() + 1),
  };
  buckets.at(-1).until = next[PERIODS[name].by];
  const figure = (caption, text) => h("div", {}, muted(caption), h("strong", {}, text));
  const line = (row) =>
    h(
      "div",
      {},
      h("dt", {}, label(wallClock(row.from))),
      h(
        "dd",
        {},
        row.kwh == null
          ? "Unknown"
          : joined(sayEnergy(row.kwh), money(row.cost, currency), row.covered < 0.99 && "known in part"),
      ),
    );
  return h(
    "section",
    { class: "card stack" },
    h(
      "div",
      { class: "board" },
      figure("Metered", sayEnergy(total.kwh)),
      total.cost != null && figure("Cost", money(total.cost, currency)),
    ),
    chart({
      name: "energy",
      heading: `By ${PERIODS[name].by}`,
      buckets,
      start,
      end,
      label,
      axis: [label(start), label((start + end) / 2), label(end - 1)],
    }),
    total.covered < 0.99 &&
      muted(
        `Readings cover ${Math.floor(total.covered * 100) || "under 1"}% of this, so more may have been used. Grey is a gap, and a pale bar is known in part.`,
      ),
    total.cost == null && muted("To see the cost, set “price” under [energy] in the hub's config."),
    note && muted(forPeople(note)),
    h("details", {}, h("summary", {}, "As a table"), h("dl", {}, rows.map(line))),
  );
}

function largestUsers(rows, currency) {
  const known = rows.filter((row) => row.kwh != null);
  const most = Math.max(...known.map((row) => row.kwh)) || 1;
  const line = ({ id, name, area, kwh, cost }) => {
    const entity = house.entities.get(id);
    const item = h(
      "li",
      {},
      h(
        "span",
        {},
        entity ? h("button", { class: "link", onclick: () => openSheet(entity) }, name) : name,
        area && h("small", {}, ` ${area}`),
      ),
      h("span", {}, joined(sayEnergy(kwh), money(cost, currency))),
    );
    item.style.setProperty("--share", Math.max(0, kwh / most));
    return item;
  };
  return h("section", {}, h("h2", {}, "Largest users"), h("ol", { class: "card users" }, known.map(line)));
}
