// What surrounds every view: the navigation, and banners for what must not be missed.

import { activityView } from "../activity/activity.js";
import { alertsView } from "../alerts/alerts.js";
import { healthView } from "../health/health.js";
import { house, on } from "../hub/house.js";
import { roomsView } from "../rooms/rooms.js";
import { h, keyed, setText, show } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { icon } from "../ui/icons.js";

const VIEWS = [
  { hash: "#rooms", name: "Rooms", picture: "home", draw: roomsView },
  { hash: "#alerts", name: "Alerts", picture: "bell", draw: alertsView },
  { hash: "#activity", name: "Activity", picture: "clock", draw: activityView },
  { hash: "#health", name: "Health", picture: "pulse", draw: healthView },
];

export function frame() {
  let viewLife;
  const waiting = h("span", { class: "count" });
  const links = VIEWS.map(({ hash, name, picture }) =>
    h("a", { href: hash }, icon(picture), h("span", {}, name), name === "Alerts" && waiting),
  );
  const heading = h("h1", { tabindex: -1 });
  const banners = h("div", { class: "banners", role: "status" });
  const body = h("div", { class: "view" });
  const bannerList = keyed(({ tone, picture, text, hash }) =>
    h(hash ? "a" : "p", { class: `banner ${tone}`, href: hash }, icon(picture), text),
  );

  function navigate() {
    const view = VIEWS.find(({ hash }) => hash === location.hash) ?? VIEWS[0];
    viewLife?.abort();
    viewLife = new AbortController();
    links.forEach((link, index) => (link.ariaCurrent = VIEWS[index] === view ? "page" : null));
    document.title = `${view.name} · Lintel`;
    setText(heading, view.name);
    show(body, view.draw(viewLife.signal));
    paint();
  }

  function paint() {
    const firing = house.alerts.alerts.filter((alert) => alert.state === "firing");
    setText(waiting, String(firing.length + house.confirmations.length || ""));
    show(banners, bannerList(notices(firing).filter((each) => each && each.hash !== location.hash)));
    document.body.classList.toggle("lost", Boolean(house.lost));
  }

  addEventListener("hashchange", () => {
    navigate();
    scrollTo(0, 0);
    heading.focus({ preventScroll: true });
  });
  on("status", undefined, paint);
  navigate();
  const brand = h("p", { class: "brand" }, h("img", { src: "/static/icon.svg", alt: "" }), "Lintel");
  return [h("nav", { "aria-label": "Views" }, brand, links), h("main", {}, heading, body, banners)];
}

function notices(firing) {
  const { lost, offline, confirmations } = house;
  if (lost) return [{ tone: "bad late", picture: "warning", text: `Lost the hub. ${lost}` }];
  const urgent = firing.find((alert) => alert.urgent);
  return [
    urgent && { tone: "bad", picture: "bell", hash: "#alerts", text: urgent.message },
    confirmations.length && {
      tone: "warn",
      picture: "shield",
      hash: "#alerts",
      text: `${count(confirmations.length, "command waits", "commands wait")} for your yes`,
    },
    offline.length && { tone: "warn", picture: "pulse", hash: "#health", text: `Offline: ${offline.join(", ")}` },
  ];
}
