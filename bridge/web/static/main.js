// Starts the page: signs in from a link, then follows the house for as long as the session lasts.

import { HubError, signIn } from "./hub-client/api.js";
import { follow } from "./hub-client/event-stream.js";
import { house, on } from "./hub-client/house-state.js";
import { shell } from "./shell/shell.js";
import { signInForm, welcome } from "./shell/sign-in.js";
import { errorLine } from "./ui/components.js";
import { show } from "./ui/dom.js";
import { guardTaps } from "./ui/tap-guard.js";
import { toast, toastFailure, toasts } from "./ui/toasts.js";

const linkedToken = () => new URLSearchParams(location.hash.slice(1)).get("token");

// A link opened in a tab that already shows the page changes only the hash.
addEventListener("hashchange", () => linkedToken() && location.reload());
// So that no button has to handle a request that fails.
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof HubError)) return;
  event.preventDefault();
  toastFailure(event.reason);
});
guardTaps();

let refusal;
const token = linkedToken();
if (token) {
  history.replaceState(null, "", "/");
  await signIn(token).catch((error) => (refusal = error.message));
}

const waiting = new AbortController();
on("status", waiting.signal, () => {
  if (!house.me) return show(document.body, welcome(errorLine(`No contact with the hub. ${house.lost}`)));
  waiting.abort();
  show(document.body, shell(), toasts);
  if (refusal) toast("bad", `${refusal} You are still signed in as ${house.me.name}.`);
});

const reason = await follow();
// Loading anew leaves nothing of the house behind in a page that is signed out.
if (house.me) location.reload();
else show(document.body, signInForm(refusal ?? reason));
