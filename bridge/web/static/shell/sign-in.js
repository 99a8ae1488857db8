// What is shown before the house is: the sign-in, or that the hub cannot be reached.

import { signIn } from "../hub-client/api.js";
import { editor, muted } from "../ui/components.js";
import { h, labelled } from "../ui/dom.js";

export const welcome = (...children) =>
  h("main", { class: "welcome" }, h("img", { src: "/static/icon.svg", alt: "" }), h("h1", {}, "Lintel"), children);

export function signInForm(reason) {
  const input = h("input", { type: "password", required: true, autocomplete: "current-password" });
  // The whole link is as likely to be pasted as the token in it.
  const submit = () => signIn(input.value.split("#token=").at(-1).trim()).then(() => location.reload());
  return welcome(
    h("p", { role: "status" }, reason),
    muted("Ask the owner for a sign-in link, or run ", h("code", {}, "lintel open"), " on the hub's computer."),
    editor(submit, labelled("Token or link", input), h("button", { class: "primary" }, "Sign in")),
  );
}
