// Who has a sign-in from this page, and whose this browser is.

import { exchange, signOut } from "../hub-client/api.js";
import { keepLoaded } from "../hub-client/auto-refresh.js";
import { house } from "../hub-client/house-state.js";
import { addressOf } from "../shell/address.js";
import { buttonFor, buttons, linkButton, muted, row, rowList } from "../ui/components.js";
import { ask } from "../ui/dialog.js";
import { h, show } from "../ui/dom.js";
import { capitalised, count, joined, when } from "../ui/format.js";
import { toast } from "../ui/toasts.js";

export const SCOPES = { read: "Can look", write: "Can look and control", admin: "Can do everything, including unlock" };

export function peopleSection(signal) {
  const list = rowList("Family", (member) => memberRow(member, reload));
  const body = h("div", {});
  const none = h(
    "section",
    {},
    h("h2", {}, "Family"),
    muted("Give someone's phone a sign-in of its own, which you can take back."),
  );
  const { reload, error } = keepLoaded({ signal, every: 10_000 }, async () => {
    show(body, list((await exchange("GET", "members")).members) || none);
  });
  return h("div", { class: "stack" }, body, error, buttons(linkButton(addressOf("health/invite"), "Add a phone")));
}

function memberRow({ name, scope, areas, expires, browsers, link_expires: waiting }, reload) {
  async function revoke() {
    const warning = muted("Their browsers are signed out at once, and the rules that they made stop.");
    if (!(await ask({ heading: `Revoke ${name}'s sign-in?`, yes: "Revoke" }, warning))) return;
    await exchange("DELETE", `members/${encodeURIComponent(name)}`);
    toast("good", `${name} is signed out.`);
    await reload();
  }

  const again = Object.assign(linkButton(addressOf("health/invite", { id: name }), "New link"), {
    ariaLabel: `New link for ${name}`,
  });
  return row({
    picture: "phone",
    heading: name,
    lines: [
      joined(SCOPES[scope], areas.map(capitalised).join(", "), expires && `until ${when(expires * 1000)}`),
      joined(
        browsers ? `Signed in on ${count(browsers, "browser")}` : "Not signed in",
        waiting && `a link works until ${when(waiting * 1000)}`,
      ),
    ],
    buttons: [again, buttonFor(name, "Revoke", revoke)],
  });
}

export function thisBrowser() {
  const leave = () =>
    signOut().then(
      () => location.replace("/"),
      (error) => toast("bad", `You are still signed in. ${error.message}`),
    );
  const own = ({ name, scope, limited }) =>
    row({
      picture: "lock",
      heading: `Signed in as ${name}`,
      lines: [SCOPES[scope] + (limited ? ", in a part of the house" : "")],
      buttons: [h("button", { onclick: leave }, "Sign out")],
    });
  return rowList("This browser", own)([house.me]);
}
