// What a field has been: a chart, and the changes with their causes.

import { call } from "../hub-client/api.js";
import { keepLoaded } from "../hub-client/auto-refresh.js";
import { now, on } from "../hub-client/house-state.js";
import { chart } from "../ui/chart.js";
import { muted, options, segments } from "../ui/components.js";
import { h, show } from "../ui/dom.js";
import { joined, leadOf, namesOf, say, title, when, who } from "../ui/format.js";
import { throttled } from "../ui/timing.js";

const HOUR = 3600;
const SPANS = Object.entries({ Hour: HOUR, Day: 24 * HOUR, Week: 7 * 24 * HOUR, Month: 30 * 24 * HOUR });
const BUCKETS = 120;
const MAX_CHANGES = 50;

export function historyPanel(entity, signal) {
  let span = 24 * HOUR;
  const lead = entity.kind === "climate" && "temperature" in entity.state ? "temperature" : leadOf(entity);
  const names = new Set([lead, ...namesOf(entity), entity.kind === "button" && "event", "available"].filter(Boolean));
  const chooser = h(
    "select",
    { "aria-label": "Reading", onchange: () => reload() },
    options([...names].map((name) => [name, title(name)])),
  );
  const spans = segments(
    "Period",
    SPANS.map(([label, seconds]) => [seconds, label]),
    (seconds) => {
      span = seconds;
      spans.mark(span);
      reload();
    },
  );
  const body = h("div", { class: "stack" }, muted("Loading…"));

  async function load() {
    const name = chooser.value;
    // A button has no such field until it is first pressed.
    const about = { target: entity.id, field: name === "event" ? undefined : name };
    const {
      known_since: known,
      more,
      ...latest
    } = await call("get_history", { ...about, since: `${span}s`, limit: MAX_CHANGES });
    const changes = latest.changes.filter((change) => change.field === name);
    // A record that began minutes ago would be a sliver of a day, so the chart begins with it.
    const seconds = known ? Math.min(span, Math.max(1, Math.ceil((now() - Date.parse(known)) / 1000))) : span;
    const bucket = `${Math.ceil(seconds / BUCKETS)}s`;
    const all = (await call("get_history", { ...about, since: `${seconds}s`, bucket })).buckets;
    const first = all.findIndex((each) => "mean" in each || "kwh" in each || "seconds" in each);
    const buckets = known ? all.slice(Math.max(0, first)) : all;
    const field = entity.fields[name];
    const period = { start: Date.parse(buckets[0].from), end: Math.max(now(), Date.parse(buckets.at(-1).from) + 1) };
    show(
      body,
      name !== "event" && chart({ name, field, buckets, changes, ...period }),
      known && muted(`The record begins at ${when(known)}.`),
      changeList(changes, field, more),
    );
  }

  const { reload, error } = keepLoaded({ signal, every: 60_000 }, load);
  const reloadSoon = throttled(3000, reload);
  on("entity", signal, (id) => id === entity.id && reloadSoon());
  spans.mark(span);
  return [h("div", { class: "choosers" }, chooser, spans), error, body];
}

function changeList(changes, field, more) {
  if (!changes.length) return muted("No changes in this period.");
  const line = ({ at, field: name, to, cause, via, likely_cause: likely }) =>
    h(
      "li",
      {},
      h("time", {}, when(at)),
      h("strong", {}, say(name, to, field)),
      h("span", {}, likely ? `probably ${likely}` : joined(who(cause), via)),
    );
  return [
    h("ol", { class: "changes", "aria-label": "Changes and their causes" }, changes.map(line).reverse()),
    more && muted(`These are the latest ${MAX_CHANGES} changes.`),
  ];
}
