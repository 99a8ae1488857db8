// Sends commands, and says how they really went. Nothing is ever resent.

import { call, HubError } from "../hub-client/api.js";
import { emit, house, update } from "../hub-client/house-state.js";
import { forPeople } from "../hub-client/rewording.js";
import { listed, OUTCOMES, sayState, wentWrong, worstOf } from "../ui/format.js";
import { sleep } from "../ui/timing.js";
import { clearPassing, toast, toastFailure } from "../ui/toasts.js";
import { answer, askToConfirm } from "./confirmation.js";

const MAX_NAMED = 6;
const MARKED_FOR_MS = 30_000;
const ARRIVAL_CHECK_MS = 400;
const MAX_ARRIVAL_CHECKS = 10;

export const setState = (entity, state, more) => move(entity, "set_state", { state, ...more }, { aim: state });

/** With `quiet`, only trouble is told, as for a cue whose result is on the screen. */
export function runAction(entity, action, given = {}, { quiet } = {}) {
  const undoable = action === "activate" && entity.kind === "scene" && entity.id.startsWith("hub.");
  return move(
    entity,
    "run_action",
    { action, arguments: given },
    { quiet, undoable, subject: undoable && entity.name },
  );
}

export const endTimer = (timer) => command("manage_platform", { operation: "end_timer", arguments: { timer } });

export const undo = (id) => command("undo", { command: id });

export const answerConfirmation = (token, yes) => reporting(() => answer(token, yes), {});

/** Send a command to one entity, which shows that it is busy, where it is heading, and what went wrong. */
async function move(entity, tool, given, { aim = {}, undoable = tool === "set_state", ...options }) {
  update(entity.id, { busy: (entity.busy ?? 0) + 1, aim, trouble: null });
  const { outcome, id } = await command(tool, { targets: [entity.id], ...given }, { undoable, ...options });
  update(entity.id, { busy: entity.busy - 1 });
  if (outcome === "in_progress" && "moving" in entity.state) followTravel(entity, aim, id);
  else conclude(entity, aim, outcome);
}

function conclude(entity, aim, outcome) {
  const [word, tone] = OUTCOMES[outcome] ?? [];
  const trouble = wentWrong(outcome) ? { word, tone } : null;
  update(entity.id, { trouble, ...(entity.aim === aim && { aim: null }) });
  if (trouble) setTimeout(() => entity.trouble === trouble && update(entity.id, { trouble: null }), MARKED_FOR_MS);
}

/** Wait for a blind or a gate to stop, and warn if the hub found it short of where it was sent. */
async function followTravel(entity, aim, id) {
  let outcome = "in_progress";
  for (let checks = 0; outcome === "in_progress" && checks < MAX_ARRIVAL_CHECKS; ) {
    await sleep(ARRIVAL_CHECK_MS);
    if (entity.aim !== aim || !house.entities.has(entity.id)) return;
    if (entity.available && entity.state.moving) continue;
    checks += 1;
    const { entries: [entry] = [] } = await call("get_audit_log", { command: id }).catch(() => ({}));
    outcome = worstOf(entry?.summary ?? {}) ?? outcome;
  }
  if (entity.aim !== aim) return;
  const at = entity.available && entity.state.position != null ? ` at ${entity.state.position}%` : "";
  if (wentWrong(outcome))
    toast("warn", `${entity.name} stopped short${at}. It was sent to ${sayState(aim, entity.fields)}.`);
  conclude(entity, aim, outcome);
}

/** Call a tool that moves something. Options: `subject` to name it by, `undoable` and `quiet`. */
export function command(tool, given, options = {}) {
  return reporting(async () => {
    const reply = await call(tool, given);
    return reply.confirm_token ? askToConfirm(reply) : reply;
  }, options);
}

/** Return the worst `outcome` and the command's `id`. */
async function reporting(send, options) {
  // An earlier "done" must not be read as the answer to this.
  clearPassing();
  try {
    const reply = await send();
    return reply ? { outcome: report(reply, options), id: reply.command } : {};
  } catch (error) {
    if (!(error instanceof HubError)) throw error;
    toastFailure(error);
    return { outcome: !error.status ? "unconfirmed" : error.status < 500 ? "refused" : "failed" };
  } finally {
    emit("command");
  }
}

function report(reply, { subject, undoable, quiet }) {
  const { results = [], summary = {}, left_out: leftOut = [], cannot_undo: notUndone = [], warning } = reply;
  const outcome = worstOf(summary);
  const remarks = [
    exceptions("Left out", leftOut),
    exceptions("Not undone", notUndone),
    reply.cancelled_timers && "Its timer is cancelled.",
    warning,
  ].filter(Boolean);
  const [word, tone] = OUTCOMES[outcome] ?? ["", "good"];
  const worst = results.filter((result) => result.outcome === outcome);
  const names = listed(
    worst.map((result) => result.name),
    summary[outcome],
    1,
  );
  const done = wentWrong(outcome) && summary.confirmed ? `${summary.confirmed} done.` : "";
  const verdict = outcome && `${(!wentWrong(outcome) && subject) || names}: ${word.toLowerCase()}.`;
  const reason = outcome !== "confirmed" || !subject ? worst[0]?.reason : "";
  const text = [verdict, forPeople(reason), done, ...remarks].filter(Boolean).join(" ") || "Done.";
  const lasting = leftOut.length || notUndone.length || warning;
  const action = undoable && summary.confirmed && { label: "Undo", run: () => undo(reply.command) };
  if (!quiet || lasting || wentWrong(outcome)) toast(lasting && tone !== "bad" ? "warn" : tone, text, action);
  return outcome;
}

/** Name them, with the reason if they have one in common. */
function exceptions(heading, items) {
  const names = items.map((each) => each.name).filter(Boolean);
  const reasons = new Set(items.map((each) => each.reason).filter(Boolean));
  const reason = reasons.size === 1 || !names.length ? forPeople([...reasons][0]) : "";
  const who = names.length ? `: ${listed(names, names.length + (items.at(-1).more ?? 0), MAX_NAMED)}` : "";
  return items.length > 0 && `${heading}${who}${reason.endsWith(".") ? `. ${reason}` : reason ? ` (${reason}).` : "."}`;
}
