// Leases and delayed moves: when they end, whose they are, and the button that ends one.

import { manage } from "../hub-client/api.js";
import { mayWrite } from "../hub-client/house-state.js";
import { buttonFor } from "../ui/components.js";
import { h } from "../ui/dom.js";
import { joined, when, who } from "../ui/format.js";
import { toast } from "../ui/toasts.js";
import { endTimer } from "./commands.js";
import { sayIntent } from "./plan.js";

export function timerLine(entity, { timer, due, does, revert, by, owed }) {
  const lease = owed ? "Not put back yet" : due ? `Until ${when(due)}` : "Held";
  const text = revert ? lease : `${sayIntent(entity.id, does)} at ${when(due)}`;
  const cancel = () => manage("cancel_timer", { timer }).then(() => toast("good", "The timer is cancelled."));
  const subject = `the timer on ${entity.name}`;
  const button = revert ? buttonFor(subject, "End", () => endTimer(timer)) : buttonFor(subject, "Cancel", cancel);
  return h("div", { class: `timer ${owed ? "warn" : ""}` }, h("span", {}, joined(text, who(by))), mayWrite() && button);
}
