// Recent commands from every interface, with how they went and a way back.

import { undo } from "../commands/commands.js";
import { call } from "../hub-client/api.js";
import { keepLoaded } from "../hub-client/auto-refresh.js";
import { mayWrite } from "../hub-client/house-state.js";
import { forPeople } from "../hub-client/rewording.js";
import { buttonFor, empty, pill, row, rowList } from "../ui/components.js";
import { h, show } from "../ui/dom.js";
import { capitalised, joined, OUTCOMES, wentWrong, when, who, worstOf } from "../ui/format.js";
import { describe } from "./describe.js";

const PAGE_SIZE = 40;
const MAX_ENTRIES = 200;
const REFRESH_MS = 3000;
const INTERFACES = { web: "on the page", mcp: "through an assistant", cli: "at the terminal" };

export function view({ signal }) {
  let limit = PAGE_SIZE;
  const list = rowList("Recent commands", (entry) => entryRow(entry, reload));
  const element = h("div", { class: "column" });
  const nothing = empty("clock", "No commands yet", "Whatever is asked of the house appears here.");
  const earlier = h("button", { class: "more", onclick: showEarlier }, "Show earlier");

  function showEarlier() {
    limit = Math.min(limit + PAGE_SIZE, MAX_ENTRIES);
    return reload();
  }

  const { reload, error } = keepLoaded({ signal, subjects: ["command"], every: REFRESH_MS }, async () => {
    const { entries, more } = await call("get_audit_log", { limit });
    show(element, list(entries) || nothing, more && limit < MAX_ENTRIES && earlier);
  });
  return [error, element];
}

/** The summary counts each device by how it ended, so a gate that was under way has arrived since, or has not. */
function outcomeOf({ tool, outcome, summary }) {
  if (!summary || (tool === "undo" && ["partly", "nothing_undone"].includes(outcome))) return outcome;
  const worst = worstOf(summary);
  return wentWrong(worst) && Object.keys(summary).some((each) => !wentWrong(each)) ? "partly" : worst;
}

function entryRow(entry, reload) {
  const { summary = {}, results = [] } = entry;
  const outcome = outcomeOf(entry);
  const [word, tone] = OUTCOMES[outcome] ?? [capitalised(outcome), "plain"];
  const { heading, asked } = describe(entry);
  const counts = Object.entries(summary).map(
    ([each, number]) => `${number} ${(OUTCOMES[each]?.[0] ?? each).toLowerCase()}`,
  );
  const trouble = results.find((each) => wentWrong(each.outcome) && each.reason);
  const reason = entry.reason ?? (trouble && `${results.length > 1 ? `${trouble.name}: ` : ""}${trouble.reason}`);
  return row({
    picture: tone,
    tone,
    heading,
    beside: [pill(word, tone), entry.undone_by && pill("Undone"), entry.partly_undone_by && pill("Partly undone")],
    lines: [
      asked && h("p", {}, asked),
      outcome === "partly" && counts.join(", "),
      joined(
        when(entry.at),
        `${who(entry.by)} ${INTERFACES[entry.door] ?? ""}`.trim(),
        entry.confirmed_by && `approved by ${who(entry.confirmed_by)}`,
        entry.declined_by && `declined by ${who(entry.declined_by)}`,
      ),
      tone !== "plain" && forPeople(reason),
    ],
    buttons: [
      entry.undoable &&
        entry.tool !== "undo" &&
        mayWrite() &&
        buttonFor(heading, "Undo", () => undo(entry.command).then(reload)),
    ],
  });
}
