// Starts the page: signs in from a link, then follows the house for as long as the session lasts.

import { signIn } from "./hub/api.js";
import { house, on } from "./hub/house.js";
import { follow } from "./hub/stream.js";
import { frame } from "./shell/shell.js";
import { signInForm, welcome } from "./shell/sign-in.js";
import { h, show } from "./ui/dom.js";
import { toast, toasts } from "./ui/notices.js";

const linkedToken = () => new URLSearchParams(location.hash.slice(1)).get("token");

// A link opened in a tab that already shows the page changes only the hash.
addEventListener("hashchange", () => linkedToken() && location.reload());

let complaint;
const token = linkedToken();
if (token) {
  history.replaceState(null, "", "/");
  await signIn(token).catch((error) => (complaint = error.message));
}

const waiting = new AbortController();
on("status", waiting.signal, () => {
  if (!house.me)
    return show(
      document.body,
      welcome(h("p", { class: "problem", role: "alert" }, `No contact with the hub. ${house.lost}`)),
    );
  waiting.abort();
  show(document.body, frame(), toasts);
  if (complaint) toast("bad", `${complaint} You are still signed in as ${house.me.name}.`);
});

await follow();
// Loading anew leaves nothing of the house behind in a page that is signed out.
if (house.me) location.reload();
else show(document.body, signInForm(complaint));
