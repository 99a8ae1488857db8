// The controllers, what needs a look, and who is signed in.

import { call, signOut } from "../hub/api.js";
import { house, on } from "../hub/house.js";
import { openSheet } from "../sheet/sheet.js";
import { group, joined, pill, row } from "../ui/components.js";
import { h, keyed, show } from "../ui/dom.js";
import { count, say, title, when } from "../ui/format.js";
import { toast } from "../ui/notices.js";
import { repeat } from "../ui/timing.js";

const WRITES = { on: "takes commands", confirm: "asks before each command", off: "read only" };
const SCOPES = { read: "Can look", write: "Can look and control", admin: "Can do everything" };
/** Heading, picture and tone. A kind of problem that is not here is shown under its own name. */
const PROBLEMS = {
  hub: ["The hub itself", "warning", "bad"],
  alarms: ["Alarms", "warning", "bad"],
  faults: ["Faults", "warning", "bad"],
  open: ["Open", "door", "plain"],
  unlocked: ["Unlocked", "unlock", "warn"],
  low_battery: ["Low battery", "bolt", "warn"],
  stale: ["Silent for a day", "clock", "warn"],
  duplicate_names: ["Same name in one room", "group", "plain"],
};

export function healthView(signal) {
  const parts = keyed(([draw, data]) => h("section", {}, draw(data)));
  const report = h("div", { class: "column" });

  async function load() {
    try {
      const { controllers, problems } = await call("get_overview");
      show(
        report,
        parts([
          [controllerList, controllers],
          [problemList, problems],
        ]),
      );
    } catch (error) {
      show(report, h("p", { class: "problem", role: "alert" }, error.message));
    }
  }

  on("status", signal, load);
  repeat(10_000, signal, load);
  return h("div", { class: "column" }, report, h("section", {}, group("This browser", [account()])));
}

const controllerList = (controllers) => group("Controllers", controllers.map(controllerRow));

function controllerRow({ name, platform, online, writes, entities, reason, since }) {
  const tone = online ? "good" : "bad";
  return row({
    picture: "pulse",
    tone,
    heading: name,
    beside: pill(online ? "Online" : "Offline", tone),
    lines: [
      joined(platform !== name && platform, count(entities, "entity", "entities"), WRITES[writes]),
      !online && joined(`Since ${when(since)}`, reason),
    ],
  });
}

function problemList({ offline, ...problems }) {
  const rows = Object.entries(problems).map(([kind, found]) => {
    const [heading, picture, tone] = PROBLEMS[kind] ?? [title(kind), "warning", "warn"];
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
          { class: "findings" },
          items.map((item) => h("li", {}, finding(item))),
        ),
      ],
    });
  });
  return group("Worth a look", rows);
}

function finding(item) {
  if (typeof item === "string") return item;
  if (item.more) return `and ${item.more} more`;
  const entity = house.entities.get(item.id ?? item.ids?.[0]);
  const detail = joined(
    item.area,
    item.battery != null && `${item.battery}%`,
    item.fault,
    item.what?.map(title).join(", "),
  );
  return [
    entity ? h("button", { class: "link", onclick: () => openSheet(entity) }, item.name) : item.name,
    h("small", {}, ` ${detail}`),
  ];
}

function account() {
  const { name, scope, limited } = house.me;
  const leave = () =>
    signOut().then(
      () => location.replace("/"),
      (error) => toast("bad", `You are still signed in. ${error.message}`),
    );
  return row({
    picture: "lock",
    heading: `Signed in as ${name}`,
    lines: [SCOPES[scope] + (limited ? " in a part of the house" : "")],
    buttons: [h("button", { onclick: leave }, "Sign out")],
  });
}
