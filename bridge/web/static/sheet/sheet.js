// One entity in full: its controls, readings, history and names.

import { house, mayWrite, on } from "../hub/house.js";
import { joined, segments } from "../ui/components.js";
import { modal } from "../ui/dialog.js";
import { h, keyed, setText, show } from "../ui/dom.js";
import { namesOf, say, summary, title, toneOf } from "../ui/format.js";
import { icon, iconOf } from "../ui/icons.js";
import { actionControl, fieldControl } from "./controls.js";
import { historyPanel } from "./history.js";
import { labelsPanel } from "./names.js";

export function openSheet(entity) {
  const panels = { Controls: controlsPanel, History: historyPanel };
  if (mayWrite() && !house.me.limited) panels.Names = labelsPanel;
  const life = new AbortController();
  let panelLife;
  const [heading, status] = [h("h2", { id: "sheet" }), h("p", { class: "muted" })];
  const badge = h("span", { class: "badge" }, iconOf(entity));
  const body = h("div", { class: "panel" });
  const tabs = segments(
    "Section",
    Object.keys(panels).map((name) => [name, name]),
    turnTo,
  );
  const closer = h("button", { class: "round", "aria-label": "Close", onclick: () => dialog.close() }, icon("close"));
  const header = h("header", {}, badge, h("div", {}, heading, status), closer);

  function turnTo(name) {
    panelLife?.abort();
    panelLife = new AbortController();
    tabs.mark(name);
    show(body, panels[name](entity, panelLife.signal));
  }

  function paint() {
    setText(heading, entity.name);
    setText(status, joined(entity.area, house.lost ? "The hub is out of reach" : summary(entity)));
    header.className = `${toneOf(entity)} ${entity.kind}`;
    header.ariaBusy = Boolean(entity.busy);
  }

  on("entity", life.signal, (id) => id === entity.id && paint());
  on("status", life.signal, paint);
  on("layout", life.signal, () => house.entities.has(entity.id) || dialog.close());
  paint();
  turnTo(hasControls(entity) ? "Controls" : "History");
  const dialog = modal({ class: "sheet", "aria-labelledby": "sheet" }, header, tabs, body);
  dialog.addEventListener("close", () => [life, panelLife].forEach((each) => each.abort()));
}

const writable = (entity) => Object.entries(entity.fields).filter(([, field]) => field.writable && mayWrite());

const hasControls = (entity) => !["sensor", "button"].includes(entity.kind) || writable(entity).length > 0;

function controlsPanel(entity, signal) {
  const fieldRows = keyed(([name, field]) => fieldControl(entity, name, field));
  const actionRows = keyed(([name, action]) => actionControl(entity, name, action));
  const readingRows = keyed(([name, text]) => h("div", {}, h("dt", {}, name), h("dd", {}, text)));
  const [fields, actions] = [h("div", { class: "stack" }), h("div", { class: "actions" })];
  const controls = h("fieldset", { class: "stack" }, fields, actions);
  const readings = h("dl", {});

  function paint() {
    const rows = fieldRows(writable(entity));
    const controlled = new Set(writable(entity).map(([name]) => name));
    const read = (name) => [title(name), say(name, entity.state[name], entity.fields[name])];
    for (const each of rows) each.paint();
    show(fields, rows);
    show(actions, actionRows(mayWrite() ? Object.entries(entity.actions) : []));
    show(
      readings,
      readingRows([
        ...namesOf(entity)
          .filter((name) => !controlled.has(name))
          .map(read),
        ["Id", entity.id],
      ]),
    );
    controls.disabled = !entity.available;
  }

  on("entity", signal, (id) => id === entity.id && paint());
  paint();
  return [controls, readings];
}
