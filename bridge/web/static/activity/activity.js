// Recent commands from every door, with how they went and a way back.

import { command } from "../commands/commands.js";
import { call } from "../hub/api.js";
import { house, mayWrite, on } from "../hub/house.js";
import { empty, joined, nameOf, pill, row } from "../ui/components.js";
import { h, keyed, setText, show } from "../ui/dom.js";
import { count, isFlag, OUTCOMES, say, title, when, who } from "../ui/format.js";
import { repeat } from "../ui/timing.js";

const PAGE = 40;
const MOST = 200;
const MOST_NAMED = 3;
const DOORS = { web: "on the page", mcp: "through an assistant", cli: "at the terminal" };

export function activityView(signal) {
  let limit = PAGE;
  const rows = keyed(entryRow);
  const list = h("ul", { class: "rows" });
  const section = h("section", {}, h("h2", {}, "Recent commands"), list);
  const problem = h("p", { class: "problem", role: "alert" });
  const view = h("div", { class: "column" }, problem);
  const earlier = h("button", { class: "more", onclick: () => load((limit += PAGE)) }, "Show earlier");

  async function load() {
    try {
      const { entries, more } = await call("get_audit_log", { limit: Math.min(limit, MOST) });
      setText(problem, "");
      show(list, rows(entries));
      show(
        view,
        problem,
        entries.length ? section : empty("clock", "No commands yet", "Whatever is asked of the house appears here."),
        more && limit < MOST && earlier,
      );
    } catch (error) {
      setText(problem, error.message);
    }
  }

  on("command", signal, load);
  repeat(5000, signal, load);
  return view;
}

function entryRow(entry) {
  // A gate that was under way has arrived since, or has not.
  const ends = entry.later?.map((each) => each.outcome) ?? [];
  const outcome =
    ends.find((each) => each === "failed" || each === "unconfirmed") ?? (entry.results?.length === 1 && ends.at(-1));
  const [word, tone] = OUTCOMES[outcome || entry.outcome] ?? [title(outcome || entry.outcome), "plain"];
  const orders = Array.isArray(entry.arguments) ? entry.arguments : [];
  const targets =
    entry.results?.map((each) => each.name) ??
    [...orders.flatMap((each) => each.targets ?? []), entry.arguments?.target].filter(Boolean).map(nameOf);
  const unnamed = Math.max(0, targets.length - MOST_NAMED) + (entry.more_results ?? 0);
  const heading =
    targets.slice(0, MOST_NAMED).join(", ") + (unnamed ? ` and ${count(unnamed, "other")}` : "") || title(entry.tool);
  const asked = orders.slice(0, MOST_NAMED).map(sayOrder).join("; ") || (targets.length > 0 && title(entry.tool));
  const undo = () => command("undo", { command: entry.command });
  return row({
    picture: tone,
    tone,
    heading,
    beside: pill(word, tone),
    lines: [
      asked && h("p", {}, asked),
      joined(
        when(entry.at),
        `${who(entry.by)} ${DOORS[entry.door] ?? ""}`,
        entry.confirmed_by && `approved by ${who(entry.confirmed_by)}`,
      ),
      tone !== "plain" && (entry.reason ?? entry.results?.find((each) => each.reason)?.reason),
    ],
    buttons: [entry.undoable && mayWrite() && h("button", { "aria-label": `Undo ${heading}`, onclick: undo }, "Undo")],
  });
}

// As a request, so that a refused "Unlocked" is not read as how the door is.
function sayOrder({ action, state = {}, targets }) {
  const fields = house.entities.get(targets?.[0])?.fields ?? {};
  const part = ([name, value]) =>
    `${isFlag(name) ? "" : `${title(name).toLowerCase()} `}to ${say(name, value, fields[name])}`;
  return action ? title(action) : `Set ${Object.entries(state).map(part).join(", ")}`;
}
