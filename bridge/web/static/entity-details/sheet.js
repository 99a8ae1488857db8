// One entity in full: its controls, readings, history and names.

import { exchange } from "../hub-client/api.js";
import { house, mayEdit, on, roomOf } from "../hub-client/house-state.js";
import { closeSheet } from "../shell/address.js";
import { roundButton, segments } from "../ui/components.js";
import { openDialog } from "../ui/dialog.js";
import { h, setText, show } from "../ui/dom.js";
import { joined, summary, toneOf } from "../ui/format.js";
import { iconOf } from "../ui/icons.js";
import { controlsPanel, hasControls } from "./controls.js";
import { historyPanel } from "./history.js";
import { namesPanel } from "./names.js";

/** Show the sheet until `signal` aborts. The address says whether it is open, so closing it changes that. */
export function showSheet(entity, signal) {
  const builders = { Controls: controlsPanel, History: historyPanel, ...(mayEdit() && { Names: namesPanel }) };
  /** Each is built once, so that what was typed in it outlasts a look at another. */
  const panels = {};
  let leaving = false;
  const [heading, status] = [h("h2", { id: "sheet" }), h("p", { class: "muted" })];
  const body = h("div", { class: "panel" });
  const tabs = segments(
    "Section",
    Object.keys(builders).map((name) => [name, name]),
    turnTo,
  );
  const pin = roundButton("Favourite", "star", () =>
    exchange(pin.ariaPressed === "true" ? "DELETE" : "PUT", `favourites/${entity.id}`),
  );
  const closer = roundButton("Close", "close", dismiss);
  const header = h(
    "header",
    {},
    h("span", { class: "badge" }, iconOf(entity)),
    h("div", {}, heading, status),
    pin,
    closer,
  );

  function dismiss() {
    if (!leaving && !signal.aborted) closeSheet();
    leaving = true;
  }

  function turnTo(name) {
    panels[name] ??= builders[name](entity, signal);
    tabs.mark(name);
    show(body, panels[name]);
  }

  function paint() {
    setText(heading, entity.name);
    setText(status, joined(house.lost ? "The hub is out of reach" : summary(entity), roomOf(entity)));
    header.className = `${toneOf(entity)} kind-${entity.kind}`;
    header.ariaBusy = Boolean(entity.busy);
    pin.ariaPressed = house.favourites.includes(entity.id);
  }

  on("entity", signal, (id) => id === entity.id && paint());
  on("status", signal, paint);
  paint();
  turnTo(hasControls(entity) ? "Controls" : "History");
  closer.autofocus = true;
  const dialog = openDialog({ class: "sheet", "aria-labelledby": "sheet", dismiss }, header, tabs, body);
  // A browser may close a dialog without asking.
  dialog.addEventListener("close", dismiss);
  signal.addEventListener("abort", () => dialog.close());
}
