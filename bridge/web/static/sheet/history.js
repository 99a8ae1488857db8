// What a field has been: a chart, and the changes with their causes.

import { call } from "../hub/api.js";
import { now, on } from "../hub/house.js";
import { chart } from "../ui/chart.js";
import { segments } from "../ui/components.js";
import { h, show } from "../ui/dom.js";
import { leadOf, namesOf, say, title, when, who } from "../ui/format.js";
import { paced } from "../ui/timing.js";

const HOUR = 3600;
const SPANS = Object.entries({ Hour: HOUR, Day: 24 * HOUR, Week: 7 * 24 * HOUR, Month: 30 * 24 * HOUR });
const BUCKETS = 120;
const SHORTEST_CHART = 60;
const MOST_CHANGES = 50;

export function historyPanel(entity, signal) {
  let span = 24 * HOUR;
  let asked = 0;
  const lead = entity.kind === "climate" && "temperature" in entity.state ? "temperature" : leadOf(entity);
  const names = [
    ...new Set([lead, ...namesOf(entity), entity.kind === "button" && "event", "available"].filter(Boolean)),
  ];
  const chooser = h(
    "select",
    { "aria-label": "Reading", onchange: load },
    names.map((value) => h("option", { value }, title(value))),
  );
  const spans = segments(
    "Period",
    SPANS.map(([label, seconds]) => [seconds, label]),
    choose,
  );
  const body = h("div", { class: "stack" }, h("p", { class: "muted" }, "Loading…"));

  function choose(seconds) {
    span = seconds;
    load();
  }

  async function load() {
    const turn = ++asked;
    const name = chooser.value;
    // A button has no such field until it is first pressed.
    const about = { target: entity.id, field: name === "event" ? undefined : name };
    spans.mark(span);
    try {
      const latest = await call("get_history", { ...about, since: `${span}s`, limit: MOST_CHANGES });
      const { known_since: known, more } = latest;
      const changes = latest.changes.filter((change) => change.field === name);
      // A record that began minutes ago would be a sliver of a day.
      const seconds = known
        ? Math.min(span, Math.max(SHORTEST_CHART, Math.ceil((now() - Date.parse(known)) / 1000)))
        : span;
      const bucket = `${Math.ceil(seconds / BUCKETS)}s`;
      const { buckets } = await call("get_history", { ...about, since: `${seconds}s`, bucket });
      if (turn !== asked) return;
      const field = entity.fields[name];
      const start = Date.parse(buckets[0].from);
      const picture = name !== "event" && chart({ name, field, buckets, changes, start, end: start + seconds * 1000 });
      show(body, picture, changeList(changes, field, more));
    } catch (error) {
      if (turn === asked) show(body, h("p", { class: "problem", role: "alert" }, error.message));
    }
  }

  const reload = paced(3000, () => signal.aborted || load());
  on("entity", signal, (id) => id === entity.id && reload());
  load();
  return [h("div", { class: "choosers" }, chooser, spans), body];
}

function changeList(changes, field, more) {
  if (!changes.length) return h("p", { class: "muted" }, "No changes in this period.");
  const line = ({ at, field: name, to, cause, likely_cause: likely }) =>
    h(
      "li",
      {},
      h("time", {}, when(at)),
      h("strong", {}, say(name, to, field)),
      h("span", {}, likely ? `probably ${likely}` : who(cause)),
    );
  return [
    h("ol", { class: "changes", "aria-label": "Changes and their causes" }, changes.map(line).reverse()),
    more && h("p", { class: "muted" }, `These are the latest ${MOST_CHANGES} changes.`),
  ];
}
