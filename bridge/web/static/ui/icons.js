// Line icons on a 24 by 24 grid, named by kind, role, reading, tone or use.

import { svg } from "./dom.js";

const RING = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";
const PATHS = {
  light: "M9.5 17.5v-1c0-2-3.5-3-3.5-7.5a6 6 0 0 1 12 0c0 4.5-3.5 5.5-3.5 7.5v1zM10 21h4",
  switch: "M12 3v8M7 6.2a8 8 0 1 0 10 0",
  socket: "M9 3v4M15 3v4M6 7h12v4a6 6 0 0 1-12 0zM12 17v4",
  cover: "M3 4h18M5 4v11h14V4M5 8h14M5 11.5h14M12 15v5",
  garage: "M3 20V9l9-5 9 5v11M7 20v-9h10v9M7 14h10M7 17h10",
  door: "M6 21V3h12v18M3 21h18M14.5 12v1",
  lock: "M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4M12 15v2",
  unlock: "M2 11h14v10H2zM13 11V7a4 4 0 0 1 8 0v3M9 15v2",
  valve: "M3 11v9l18-9v9zM12 15.5V6M8 6h8",
  climate: "M7 20c-4-6 4-10 0-16M12 20c-4-6 4-10 0-16M17 20c-4-6 4-10 0-16",
  temperature: "M10 14V5a2 2 0 0 1 4 0v9a4 4 0 1 1-4 0zM12 17.5v-5",
  fan: "M3 8h10a2.5 2.5 0 1 0-2.4-3.2M3 12h15a3 3 0 1 0-2.9-3.8M3 16h9a2.5 2.5 0 1 1-2.4 3.2",
  sensor: "M4.5 19a9 9 0 1 1 15 0zM12 14l4-5",
  drop: "M12 3c3 4 6 7.5 6 11.5a6 6 0 0 1-12 0C6 10.5 9 7 12 3z",
  motion: "M12 11.5v1M8.5 8.5a5 5 0 0 0 0 7M15.5 8.5a5 5 0 0 1 0 7M5.5 5.5a9 9 0 0 0 0 13M18.5 5.5a9 9 0 0 1 0 13",
  flame: "M12 3c0 4 6 6 6 12a6 6 0 0 1-12 0c0-2 1-3.5 2-4.5l2 2C11 10 9 6 12 3z",
  sun: "M8 12a4 4 0 1 0 8 0a4 4 0 1 0-8 0M12 3v1.5M12 19.5V21M3 12h1.5M19.5 12H21M5.5 5.5l1 1M17.5 17.5l1 1M5.5 18.5l1-1M17.5 6.5l1-1",
  bolt: "M13 3L5 13.5h6L10.5 21 19 10.5h-6.5z",
  button: "M4 4h16v16H4zM9 12a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
  media: "M4 9.5h3.5L12 5.5v13l-4.5-4H4zM15.5 9a4 4 0 0 1 0 6M18 6a8 8 0 0 1 0 12",
  variable: "M4 9h16M4 15h16M10 4L8 20M16 4l-2 16",
  scene: "M11 5l2 6 6 2-6 2-2 6-2-6-6-2 6-2zM19 3v4M17 5h4",
  sequence: "M3 19h5v-5h5V9h5V4h3",
  automation: "M4 11a8 8 0 0 1 15-3M19.5 3.5V8H15M20 13a8 8 0 0 1-15 3M4.5 20.5V16H9",
  group: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
  other: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  home: "M4 10.5L12 4l8 6.5V20h-5.5v-6h-5v6H4z",
  bell: "M4.5 17.5c1.5-2 1.5-4 1.5-7.5a6 6 0 0 1 12 0c0 3.5 0 5.5 1.5 7.5zM10 21h4",
  clock: `${RING}M12 7v5l3.5 2`,
  pulse: "M3 12h4l2.5-7 5 14 2.5-7h4",
  search: "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5l5 5",
  shield: "M12 3l8 3v6c0 4.5-3.5 7.5-8 9-4.5-1.5-8-4.5-8-9V6zM12 8v4.5M12 15.5v.5",
  warning: "M12 4l9.5 16h-19zM12 10v4M12 17v.2",
  check: `${RING}M8 12.5l3 3 5-6`,
  star: "M12 3.5l2.6 5.4 5.9.8-4.3 4.1 1 5.9-5.2-2.8-5.2 2.8 1-5.9-4.3-4.1 5.9-.8z",
  person: "M8 8a4 4 0 1 0 8 0a4 4 0 1 0-8 0M4.5 20.5c0-7 15-7 15 0",
  phone: "M7 3h10v18H7zM11 17.5h2",
  back: "M15 6l-6 6 6 6",
  forward: "M9 6l6 6-6 6",
  up: "M6 15l6-6 6 6",
  down: "M6 9l6 6 6-6",
  stop: "M7.5 7.5h9v9h-9z",
  play: "M8.5 5.5L18.5 12l-10 6.5z",
  pause: "M9 6v12M15 6v12",
  plus: "M12 6v12M6 12h12",
  minus: "M6 12h12",
  close: "M6 6l12 12M18 6L6 18",
};
const BORROWED = {
  gate: "garage",
  alarm: "shield",
  siren: "bell",
  sprinkler: "drop",
  humidity: "drop",
  leak: "drop",
  smoke: "flame",
  fire: "flame",
  illuminance: "sun",
  power: "bolt",
  energy: "bolt",
  open: "door",
  co2: "fan",
  good: "check",
  plain: "clock",
  warn: "warning",
  bad: "warning",
};

const pathOf = (name) => (Object.hasOwn(PATHS, name) ? PATHS[name] : PATHS[BORROWED[name]]);

/** Return the icon of the first name that has one. */
export const icon = (...names) =>
  svg(
    "svg",
    { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" },
    svg("path", { d: names.map(pathOf).find(Boolean) }),
  );

export const iconOf = ({ role, kind, fields, state }) =>
  icon(role, ...(kind === "sensor" ? Object.keys({ ...state, ...fields }) : []), kind, "other");
