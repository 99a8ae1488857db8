// What is shown before the house is: the sign-in, or that the hub cannot be reached.

import { signIn } from "../hub/api.js";
import { form, h, labelled, setText } from "../ui/dom.js";

export const welcome = (...children) =>
  h("main", { class: "welcome" }, h("img", { src: "/static/icon.svg", alt: "" }), h("h1", {}, "Lintel"), children);

export function signInForm(complaint) {
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "current-password",
    placeholder: "lintel_…",
  });
  const problem = h("p", { class: "problem", role: "alert" }, complaint);
  // The whole link is as likely to be pasted as the token in it.
  const submit = () =>
    signIn(input.value.split("#token=").at(-1).trim()).then(
      () => location.reload(),
      (error) => setText(problem, error.message),
    );
  return welcome(
    h(
      "p",
      { class: "muted" },
      "Run ",
      h("code", {}, "lintel open"),
      " on the hub's computer for a link that signs you in, or paste a token.",
    ),
    form({ class: "stack" }, submit, labelled("Token", input), problem, h("button", { class: "primary" }, "Sign in")),
  );
}
