// Makes a sign-in link for someone's phone, and shows it as a QR code.

import { exchange } from "../hub-client/api.js";
import { keepLoaded } from "../hub-client/auto-refresh.js";
import { compare, house } from "../hub-client/house-state.js";
import { checkbox, editor, empty, linkButton, muted, options, whenLoaded } from "../ui/components.js";
import { h, labelled, show, svg } from "../ui/dom.js";
import { when } from "../ui/format.js";
import { SCOPES } from "./people.js";

const LIFETIMES = [
  ["", "Until it is revoked"],
  [1, "A day"],
  [7, "A week"],
  [30, "A month"],
];
const QUIET_ZONE = 4;
const CHECK_EVERY_MS = 2000;
const OUT_OF_REACH =
  'The hub listens only to its own computer, so a phone cannot reach it yet. Set listen = "0.0.0.0:8750" under [hub] and restart it, or give the address of your proxy.';

const isLocal = () => /^(localhost|127\.[\d.]+|\[::1\])$/.test(location.hostname);

export function view({ signal, id: known, setHeading }) {
  setHeading(known ? `New link for ${known}` : "Add a phone");
  const element = whenLoaded(exchange("GET", "members"), ({ address }) =>
    linkForm(known, isLocal() ? address : location.origin, (link) => show(element, linkCard(link, signal))),
  );
  return element;
}

function linkForm(known, suggested, done) {
  const name = h("input", { required: true, maxlength: 64, autocomplete: "off" });
  const scope = h("select", {}, options(Object.entries(SCOPES)));
  const days = h("select", {}, options(LIFETIMES));
  const address = h("input", {
    type: "url",
    required: true,
    value: suggested,
    placeholder: "http://192.168.1.20:8750",
  });
  const here = [...house.entities.values()].filter((each) => each.area && !each.site);
  const rooms = [...new Set(here.map((each) => each.area))].sort(compare);
  const boxes = rooms.map((room) => checkbox(room));
  scope.value = "write";

  async function make() {
    const areas = rooms.filter((_, index) => boxes[index].read());
    const rights = {
      name: name.value.trim(),
      scope: scope.value,
      areas,
      days: Number(days.value) || null,
      address: address.value,
    };
    done(
      await (known
        ? exchange("POST", `members/${encodeURIComponent(known)}`, { address: address.value })
        : exchange("POST", "members", rights)),
    );
  }

  const person = [
    labelled("Whose phone", name, "Activity shows this name"),
    labelled("What they may do", scope),
    labelled("For how long", days),
    h("details", {}, h("summary", {}, "Only some rooms"), boxes),
  ];
  const fields = [
    !known && person,
    labelled("Address of the hub", address, "as the phone reaches it"),
    !suggested && h("p", { class: "caution" }, OUT_OF_REACH),
  ];
  return editor(make, fields, h("button", { class: "primary" }, "Make the link"), linkButton("#health", "Cancel"));
}

function linkCard({ name, link, expires, qr }, signal) {
  const size = qr.length + 2 * QUIET_ZONE;
  const dark = qr.flatMap((line, y) =>
    [...line].map((bit, x) => (bit === "1" ? `M${x + QUIET_ZONE} ${y + QUIET_ZONE}h1v1h-1z` : "")),
  );
  const code = svg(
    "svg",
    { class: "qr", viewBox: `0 0 ${size} ${size}`, role: "img", "aria-label": "The link as a QR code" },
    svg("path", { d: dark.join("") }),
  );
  const card = h(
    "div",
    { class: "card stack", role: "status" },
    h("p", {}, `Point the camera of ${name}'s phone at this.`),
    code,
    muted(`It signs in one browser, once, until ${when(expires * 1000)}. Whoever has it first gets in.`),
    labelled("Or send the link", h("input", { readonly: true, value: link, onfocus: ({ target }) => target.select() })),
  );
  const over = empty("check", "This link is used or has expired", "Health shows who is signed in.");
  keepLoaded({ signal, every: CHECK_EVERY_MS }, async () => {
    const { members } = await exchange("GET", "members");
    if (!members.some((each) => each.name === name && each.link_expires === expires)) show(card, over);
  });
  return h("div", { class: "stack" }, card, linkButton("#health", "Done"));
}
