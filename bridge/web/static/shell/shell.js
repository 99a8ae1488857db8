// What surrounds every view: the navigation, the open sheet, and banners for what must not be missed.

import { house, on } from "../hub-client/house-state.js";
import { roomsView } from "../rooms/rooms.js";
import { errorLine } from "../ui/components.js";
import { h, keyed, setText, show } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { toast } from "../ui/toasts.js";
import { addressOf, go, place } from "./address.js";

const TABS = [
  { path: "rooms", name: "Rooms", picture: "home" },
  { path: "scenes", name: "Scenes", picture: "scene" },
  { path: "rules", name: "Rules", picture: "automation" },
  { path: "energy", name: "Energy", picture: "bolt" },
  { path: "alerts", name: "Alerts", picture: "bell" },
  { path: "activity", name: "Activity", picture: "clock" },
  { path: "health", name: "Health", picture: "pulse" },
];
/** Each module's `view({ signal, id, setHeading })` returns its elements. Only Rooms is loaded before the first tiles. */
const VIEWS = new Map(
  Object.entries({
    rooms: async () => ({ view: roomsView }),
    scenes: () => import("../scenes/scenes.js"),
    "scenes/edit": () => import("../scenes/editor.js"),
    "scenes/cues": () => import("../scenes/cue-list.js"),
    rules: () => import("../rules/rules.js"),
    "rules/show": () => import("../rules/details.js"),
    "rules/new": () => import("../rules/recipes.js"),
    "rules/edit": () => import("../rules/editor.js"),
    energy: () => import("../energy/energy.js"),
    alerts: () => import("../alerts/alerts.js"),
    activity: () => import("../activity/activity.js"),
    health: () => import("../health/health.js"),
    "health/invite": () => import("../health/invite.js"),
  }),
);
const NOT_LOADED = "This part of the page could not be loaded. Reload the page when the hub is back.";

export function shell() {
  let shown = {};
  let sheet = {};
  const counts = { alerts: h("span", { class: "count" }), health: h("span", { class: "count" }) };
  const links = TABS.map(({ path, name, picture }) =>
    h("a", { href: addressOf(path) }, icon(picture), h("span", {}, name), counts[path]),
  );
  const heading = h("h1", { tabindex: -1 });
  const header = h("header", {}, heading);
  const banners = h("div", { class: "banners", role: "status" });
  const body = h("div", { class: "view" });
  const bannerList = keyed(({ tone, picture, text, path }) =>
    h(path ? "a" : "p", { class: `banner ${tone}`, href: path && addressOf(path) }, icon(picture), text),
  );

  function setHeading(text) {
    document.title = `${text} · Lintel`;
    setText(heading, text);
  }

  async function showView() {
    const { path: asked, id } = place();
    const path = VIEWS.has(asked) ? asked : "rooms";
    if (path === shown.path && id === shown.id) return;
    const tab = TABS.find((each) => path.startsWith(each.path));
    const back = h(
      "a",
      { class: "back", href: addressOf(tab.path), "aria-label": `Back to ${tab.name}` },
      icon("back"),
    );
    const first = !shown.path;
    shown.life?.abort();
    shown = { path, id, life: new AbortController() };
    const { signal } = shown.life;
    for (const [index, link] of links.entries()) link.ariaCurrent = TABS[index] === tab ? "page" : null;
    setHeading(tab.name);
    show(header, path !== tab.path && back, heading);
    show(body);
    paint();
    if (!first) {
      scrollTo(0, 0);
      heading.focus({ preventScroll: true });
    }
    const module = await VIEWS.get(path)().catch(() => null);
    // A view that is about one thing must not take a house that is still loading for one that lacks it.
    if (path !== tab.path) await loaded(signal);
    if (!signal.aborted) show(body, module ? module.view({ signal, id, setHeading }) : errorLine(NOT_LOADED));
  }

  async function showSheet() {
    const { sheet: id } = place();
    const entity = house.entities.get(id);
    if (id && !entity && !house.loading) return go({ sheet: null }, { replace: true });
    if (entity === sheet.entity) return;
    sheet.life?.abort();
    sheet = { entity, life: new AbortController() };
    if (!entity) return;
    const { signal } = sheet.life;
    const module = await import("../entity-details/sheet.js").catch(() => toast("bad", NOT_LOADED));
    if (!signal.aborted) module?.showSheet(entity, signal);
  }

  function paint() {
    const firing = house.alerts.alerts.filter((alert) => alert.state === "firing");
    setText(counts.alerts, String(firing.length + house.confirmations.length || ""));
    setText(counts.health, String(house.problems.length || ""));
    show(banners, bannerList(warnings(firing).filter((each) => each && each.path !== shown.path)));
    document.body.classList.toggle("lost", Boolean(house.lost));
  }

  for (const listener of [showView, showSheet]) on("address", undefined, listener);
  on("layout", undefined, showSheet);
  on("status", undefined, paint);
  showView();
  const brand = h("p", { class: "brand" }, h("img", { src: "/static/icon.svg", alt: "" }), "Lintel");
  return [h("nav", { "aria-label": "Views" }, brand, links), h("main", {}, header, body, banners)];
}

const loaded = (signal) =>
  house.loading && new Promise((resolve) => on("layout", signal, () => house.loading || resolve()));

function warnings(firing) {
  const { lost, offline, confirmations } = house;
  if (lost) return [{ tone: "bad late", picture: "warning", text: `Lost the hub. ${lost}` }];
  const urgent = firing.find((alert) => alert.urgent);
  return [
    urgent && { tone: "bad", picture: "bell", path: "alerts", text: urgent.message },
    confirmations.length && {
      tone: "warn",
      picture: "shield",
      path: "alerts",
      text: `${count(confirmations.length, "command waits", "commands wait")} for your approval`,
    },
    offline.length && { tone: "warn", picture: "pulse", path: "health", text: `Offline: ${offline.join(", ")}` },
  ];
}
