// Values, states and times as people say them. Unknown is always "Unknown".

/** For each flag: its word when true and when false. */
const FLAGS = new Map(
  Object.entries({
    on: ["On", "Off"],
    open: ["Open", "Closed"],
    locked: ["Locked", "Unlocked"],
    playing: ["Playing", "Not playing"],
    enabled: ["Enabled", "Disabled"],
    running: ["Running", "Not running"],
    available: ["Available", "Unavailable"],
    motion: ["Motion", "No motion"],
    leak: ["Leak", "Dry"],
    smoke: ["Smoke", "No smoke"],
    home: ["Home", "Away"],
  }),
);
const TITLES = new Map(
  Object.entries({
    on: "State",
    kelvin: "Warmth",
    color: "Colour",
    co2: "CO₂",
    url: "URL",
    target_heat: "Heat to",
    target_cool: "Cool to",
    target_co2: "CO₂ target",
    aliases: "Other names",
    area: "Room",
  }),
);
const ALARMS = ["leak", "smoke", "fire", "gas", "carbon_monoxide", "glass_break", "alarm", "tamper"];
const LEADING = ["on", "locked", "open", "playing", "enabled", "running", "value", "home", "mode"];
const WHILE_ACTIVE = ["brightness", "position", "speed", "volume", "power", "zone_name"];
const SECONDARY = ["battery", "battery_low", "fault", "mixed"];
export const OUTCOMES = {
  confirmed: ["Done", "good"],
  done: ["Done", "good"],
  unchanged: ["Already so", "good"],
  in_progress: ["Under way", "plain"],
  sent: ["Sent", "plain"],
  scheduled: ["Scheduled", "plain"],
  awaiting_confirmation: ["Asked first", "plain"],
  declined: ["Declined", "plain"],
  unconfirmed: ["Not confirmed", "warn"],
  partly: ["Partly done", "warn"],
  nothing_undone: ["Nothing undone", "warn"],
  failed: ["Failed", "bad"],
  refused: ["Refused", "bad"],
};
const WORST_FIRST = ["failed", "unconfirmed", "in_progress", "sent", "scheduled", "confirmed", "unchanged"];

/** Return the worst outcome of a command's `summary`. */
export const worstOf = (summary) => WORST_FIRST.find((each) => summary[each]);

export const wentWrong = (outcome) => ["warn", "bad"].includes(OUTCOMES[outcome]?.[1]);

const numbers = new Intl.NumberFormat(undefined, { maximumFractionDigits: 2 });
const tenths = new Intl.NumberFormat(undefined, { maximumFractionDigits: 1 });
const whole = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const calendar = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short" });

export const capitalised = (word) => word.charAt(0).toUpperCase() + word.slice(1).replaceAll("_", " ");

/** The label of a field, an action or an argument. A value is only `capitalised`: a fan's "on" is no "State". */
export const title = (name) => TITLES.get(name) ?? capitalised(name);

export const joined = (...parts) => parts.filter(Boolean).join(" · ");

/** Return "A, B and 3 others" for the first few names of `total`. */
export function listed(names, total = names.length, shown = 3) {
  const first = names.slice(0, shown);
  return first.join(", ") + (total > first.length ? ` and ${count(total - first.length, "other")}` : "");
}

export const count = (number, one, many = `${one}s`) => `${numbers.format(number)} ${number === 1 ? one : many}`;

export function say(name, value, field) {
  if (value == null) return "Unknown";
  if (typeof value === "boolean") return (FLAGS.get(name) ?? ["Yes", "No"])[value ? 0 : 1];
  if (Array.isArray(value)) return value.map((each) => say(name, each, field)).join(", ");
  if (typeof value === "object") return sayState(value);
  if (typeof value === "string") return field?.type === "choice" ? capitalised(value) : value;
  const unit = field?.unit ?? "";
  return (
    (unit.startsWith("°") ? tenths : numbers).format(value) + (["", "%", "°"].includes(unit) ? unit : `\u00a0${unit}`)
  );
}

export const isFlag = (name) => FLAGS.has(name);

/** Like `say`, with the field's name where the value does not tell it. */
export function sayNamed(name, value, field) {
  return isFlag(name) && value != null ? say(name, value) : `${title(name)}: ${say(name, value, field)}`;
}

export const sayState = (state, fields = {}) =>
  Object.entries(state)
    .sort(([one], [other]) => isFlag(other) - isFlag(one))
    .map(([name, value]) => sayNamed(name, value, fields[name]))
    .join(", ");

/** A little energy is said in watt-hours, so that it never reads as none. */
export function sayEnergy(kwh) {
  const [value, unit] = kwh && Math.abs(kwh) < 1 ? [kwh * 1000, "Wh"] : [kwh, "kWh"];
  return `${(Math.abs(value) < 100 ? tenths : whole).format(value)}\u00a0${unit}`;
}

export function when(moment) {
  const date = new Date(moment);
  const today = date.toDateString() === new Date().toDateString();
  return today ? clock.format(date) : `${calendar.format(date)}, ${clock.format(date)}`;
}

export function duration(seconds) {
  const [size, unit] = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
  ].find(([each]) => seconds >= 2 * each) ?? [1, "s"];
  return `${tenths.format(seconds / size)}\u00a0${unit}`;
}

/** `token:anna` is "anna", and `rule:Porch` is "rule Porch". */
export const who = (label) => label.replace(/^token:/, "").replace(/^rule:/, "rule ");

export const namesOf = (entity) => Object.keys({ ...entity.state, ...entity.fields });

/** What a device last said is not how it is now. */
export const readingOf = (entity, name) => (entity.available ? entity.state[name] : null);

/** Return the field that says most about an entity. */
export function leadOf(entity) {
  const names = namesOf(entity);
  return LEADING.find((name) => names.includes(name)) ?? names.find((name) => !SECONDARY.includes(name)) ?? names[0];
}

export function summary(entity) {
  const { state, fields, event } = entity;
  const lead = leadOf(entity);
  if (!entity.available) return "Unavailable";
  if (state.fault) return sayNamed("fault", state.fault);
  if (state.moving) return entity.aim?.position == null ? "Moving…" : `Moving to ${entity.aim.position}%`;
  if (state.mixed && state[lead] == null && isFlag(lead)) return `Some ${say(lead, true).toLowerCase()}`;
  if (state.running && (state.paused || state.cue)) return joined(state.paused && "Paused", state.cue);
  if (event && !lead) return `${title(event.name)} at ${when(event.at * 1000)}`;
  if (!lead || (lead === "running" && state.running === false)) return title(entity.kind);
  const known = (name) => name !== lead && state[name] != null;
  const more = [...(state[lead] === true ? WHILE_ACTIVE : []), "temperature", "humidity"].filter(known).slice(0, 1);
  const first = typeof state[lead] === "boolean" ? sayNamed : say;
  const parts = [first(lead, state[lead], fields[lead]), ...more.map((name) => say(name, state[name], fields[name]))];
  const alarms = ALARMS.filter((name) => name !== lead && state[name] === true).map(title);
  const aim = state.on !== false && known("target") ? ` → ${say("target", state.target)}°` : "";
  return [...alarms, ...parts].join(" · ") + aim;
}

/** Return how an entity should look: `away`, `alarm`, `unknown`, `active` or `idle`. */
export function toneOf(entity) {
  const { state } = entity;
  const lead = leadOf(entity);
  if (!entity.available) return "away";
  if (state.fault || ALARMS.some((name) => state[name] === true)) return "alarm";
  if (lead && state[lead] == null) return state.mixed ? "active" : "unknown";
  return state[lead] === (lead !== "locked") ? "active" : "idle";
}
