// Sends commands, asks where the hub wants a second yes, and says how they really went. Nothing is ever resent.

import { call } from "../hub/api.js";
import { house, tell, update } from "../hub/house.js";
import { count, OUTCOMES } from "../ui/format.js";
import { clearPassing, toast } from "../ui/notices.js";
import { ask } from "./confirmation.js";

const WORST_FIRST = ["failed", "unconfirmed", "in_progress", "sent", "scheduled", "confirmed", "unchanged"];
const MARK_FOR = 30_000;

export const setState = (entity, state) => move(entity, "set_state", { state });

export const runAction = (entity, action, given = {}) => move(entity, "run_action", { action, arguments: given });

async function move(entity, tool, given) {
  update(entity.id, { busy: (entity.busy ?? 0) + 1, trouble: null });
  const outcome = await command(tool, { targets: [entity.id], ...given });
  const [word, tone] = OUTCOMES[outcome] ?? [];
  const trouble = tone === "warn" || tone === "bad" ? { word, tone } : null;
  update(entity.id, { busy: entity.busy - 1, trouble });
  if (trouble) setTimeout(() => entity.trouble === trouble && update(entity.id, { trouble: null }), MARK_FOR);
}

/** Call a tool that changes something, and return its outcome. */
export async function command(tool, given) {
  // An earlier "done" must not be read as the answer to this.
  clearPassing();
  try {
    let reply = await call(tool, given);
    if (reply.confirm_token) {
      // The sentences after the first are meant for an assistant.
      const yes = await ask(reply.preview, reply.reason.replace(/ Ask the person.*$/, ""));
      const answer = call("confirm", { token: reply.confirm_token, decline: !yes });
      reply = await (yes ? answer : answer.catch(() => ({ declined: true })));
    }
    return report(reply, tool);
  } catch (error) {
    if (error.status) toast("bad", error.message);
    else toast("warn", "The hub did not answer, so it is not known whether that happened.");
    if (!error.status) return "unconfirmed";
    return error.status < 500 ? "refused" : "failed";
  } finally {
    tell("command");
  }
}

function report({ command: id, results = [], declined, cannot_undo: cannot = [], warning }, tool) {
  if (warning) toast("warn", warning);
  if (cannot.length)
    toast("warn", `Not undone: ${cannot.map((each) => each.name ?? each.id).join(", ")}. ${cannot[0].reason}`);
  if (declined) toast("plain", "Nothing was done.");
  const outcome = WORST_FIRST.find((each) => results.some((result) => result.outcome === each));
  if (!outcome) return declined ? "declined" : null;
  const [word, tone] = OUTCOMES[outcome];
  const [first, ...others] = results.filter((result) => result.outcome === outcome);
  const subject = first.name + (others.length ? ` and ${count(others.length, "other")}` : "");
  const undoable = outcome === "confirmed" && tool === "set_state" && house.entities.has(first.id);
  const undo = undoable && { label: "Undo", run: () => command("undo", { command: id }) };
  toast(tone, `${subject}: ${word.toLowerCase()}. ${first.reason ?? ""}`.trim(), undo);
  return outcome;
}
