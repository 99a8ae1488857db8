// Asks before a guarded command. Another browser can answer it too, so what is said afterwards is what the hub says.

import { call, HubError, query } from "../hub-client/api.js";
import { house, on } from "../hub-client/house-state.js";
import { forPeople } from "../hub-client/rewording.js";
import { muted } from "../ui/components.js";
import { ask } from "../ui/dialog.js";
import { who } from "../ui/format.js";
import { repeat } from "../ui/timing.js";
import { toast } from "../ui/toasts.js";
import { planList, sayReasons } from "./plan.js";

const CHECK_EVERY_MS = 2000;

const statusOf = (token) => query("get_confirmation", { token });

/** Return the reply of the confirmed command, or nothing if this page did not carry it out and has said why. */
export async function askToConfirm({ confirm_token: token, preview, reasons }) {
  const open = new AbortController();
  let ended;
  async function check() {
    if (!house.lost && house.confirmations.some((each) => each.token === token)) return;
    const found = await statusOf(token).catch(() => null);
    if (!found || found.status === "waiting" || open.signal.aborted) return;
    ended = found;
    open.abort();
  }
  on("status", open.signal, check);
  repeat(CHECK_EVERY_MS, open.signal, check);
  const question = { heading: "Go ahead?", picture: "shield", yes: "Confirm", signal: open.signal };
  const yes = await ask(question, muted(sayReasons(reasons)), planList(preview));
  open.abort();
  return ended ? sayEnded(ended) : answer(token, yes);
}

/** Approve or decline, and return as `askToConfirm` does. */
export async function answer(token, yes) {
  try {
    const reply = await call("confirm", { token, decline: !yes });
    if (reply.approved_by && !yes) sayEnded({ status: "approved", by: reply.approved_by });
    if (!reply.declined) return reply;
    if (reply.declined_by) sayEnded({ status: "declined", by: reply.declined_by });
    else toast("plain", "Nothing was done.");
  } catch (error) {
    if (!(error instanceof HubError)) throw error;
    const found = await statusOf(token).catch(() => null);
    if (found && found.status !== "waiting") return sayEnded(found);
    if (yes || error.status) throw error;
    toast("warn", "The hub may not have got the cancel. Until the request expires, it can be approved under Alerts.");
  }
}

function sayEnded({ status, by, reason }) {
  if (status === "approved") toast("warn", `It was approved by ${who(by)}. Activity shows how it went.`);
  else if (status === "declined") toast("plain", `It was declined by ${who(by)}. Nothing was done.`);
  else if (status === "expired") toast("warn", "A request expired before anyone answered it.");
  else toast("warn", forPeople(reason) || "The request no longer stands.");
}
