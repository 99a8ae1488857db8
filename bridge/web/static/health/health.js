// The hub's problems, the controllers, what needs a look, what is guarded, and who is signed in.

import { call, manage, query } from "../hub-client/api.js";
import { keepLoaded } from "../hub-client/auto-refresh.js";
import { house, isOwner, on } from "../hub-client/house-state.js";
import { forPeople, sayGuard } from "../hub-client/rewording.js";
import { openSheet } from "../shell/address.js";
import { muted, pill, row, rowList } from "../ui/components.js";
import { h, keyed, show } from "../ui/dom.js";
import { count, joined, say, title, when } from "../ui/format.js";
import { peopleSection, thisBrowser } from "./people.js";

const WRITES = { on: "takes commands", confirm: "asks before each command", off: "read only" };
/** Heading, picture and tone. A kind of finding that is not here is shown under its own name. */
const FINDINGS = {
  alarms: ["Alarms", "warning", "bad"],
  faults: ["Faults", "warning", "bad"],
  open: ["Open", "door", "plain"],
  unlocked: ["Unlocked", "unlock", "warn"],
  low_battery: ["Low battery", "bolt", "warn"],
  stale: ["Silent for a day", "clock", "warn"],
  duplicate_names: ["Same name in one room", "group", "plain"],
  config_names_unknown_entities: ["In the config, but not in the house", "warning", "warn"],
};

export function view({ signal }) {
  const lists = {
    problems: rowList("Problems", problemRow),
    controllers: rowList("Controllers", controllerRow),
    findings: rowList("Worth a look", findingRow),
  };
  const [problems, report] = [h("div", {}), h("div", { class: "column" })];
  const showProblems = () => show(problems, lists.problems(house.problems));

  const { error } = keepLoaded({ signal, subjects: ["status", "entity"] }, async () => {
    const { controllers, problems: all } = await call("get_overview");
    const findings = Object.entries(all).filter(([kind]) => kind !== "offline" && kind !== "hub");
    show(report, lists.controllers(controllers), lists.findings(findings));
  });
  on("status", signal, showProblems);
  showProblems();
  return h(
    "div",
    { class: "column" },
    error,
    problems,
    report,
    guardedSection(signal),
    isOwner() && peopleSection(signal),
    thisBrowser(),
  );
}

const problemRow = ({ problem, text, since }) =>
  row({
    picture: "warning",
    tone: "bad",
    heading: `Since ${when(since)}`,
    lines: [h("p", {}, forPeople(text))],
    buttons: [
      house.me.scope === "admin" && h("button", { onclick: () => manage("dismiss_problem", { problem }) }, "Dismiss"),
    ],
  });

function controllerRow({ name, platform, online, writes, entities, reason, since }) {
  const tone = online ? "good" : "bad";
  return row({
    picture: "pulse",
    tone,
    heading: name,
    beside: pill(online ? "Online" : "Offline", tone),
    lines: [
      joined(platform !== name && platform, count(entities, "device"), WRITES[writes]),
      !online && joined(`Since ${when(since)}`, forPeople(reason)),
    ],
  });
}

function findingRow([kind, found]) {
  const [heading, picture, tone] = FINDINGS[kind] ?? [title(kind), "warning", "warn"];
  const items = Array.isArray(found)
    ? found
    : Object.entries(found).map(([part, what]) => `${title(part)}: ${say(part, what)}`);
  return row({
    picture,
    tone,
    heading,
    lines: [
      h(
        "ul",
        {},
        items.map((item) => h("li", {}, finding(item))),
      ),
    ],
  });
}

function finding(item) {
  if (typeof item === "string") return item;
  if (item.more) return `and ${item.more} more`;
  const id = item.id ?? item.ids?.[0];
  const detail = joined(
    item.area,
    item.battery != null && `${item.battery}%`,
    item.fault,
    item.what?.map(title).join(", "),
  );
  return [
    id ? h("button", { class: "link", onclick: () => openSheet({ id }) }, item.name) : item.name,
    h("small", {}, ` ${detail}`),
  ];
}

function guardedSection(signal) {
  const list = h("ul", {});
  const lines = keyed((each) => h("li", {}, finding(each), muted(sayGuard(each))));
  const rest = h("div", {});
  const { error } = keepLoaded({ signal, subjects: ["layout"], every: 300_000 }, async () => {
    const { guarded, total } = await query("list_guarded");
    show(list, lines(guarded));
    show(
      rest,
      total > guarded.length && muted(`And ${total - guarded.length} more. A device's sheet says why it is guarded.`),
      !total && muted("Nothing is guarded."),
    );
  });
  const about = muted("Opening or starting one of these takes an admin and a confirmation.");
  return h(
    "section",
    {},
    h("h2", {}, "Guarded"),
    h("details", { class: "card guarded" }, h("summary", {}, "What is guarded, and why"), about, error, list, rest),
  );
}
