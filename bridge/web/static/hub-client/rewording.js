// The hub words its refusals for programs too, with arguments and tools in them. This rewords them for a person.

import { say, title } from "../ui/format.js";
import { nameOf } from "./house-state.js";

const REWORDINGS = [
  // An id, unless it is part of a command or a config table to type.
  [/`[^`]{1,200}`|\[entities\."[^"]{1,200}"\]|\b[\w-]{1,64}\.[\w-]{1,64}/g, (id) => nameOf(id)],
  // "aliases.0: give 1 to 100 characters."
  [/(^|\. )([a-z_]+)(?:\.\w+)*: /g, (_, start, name) => `${start}${title(name)}: `],
  [/Set `on` to (true|false)/g, (_, on) => `Switch it ${on === "true" ? "on" : "off"}`],
  [/Set `(\w+)` to (true|false)/g, (_, name, flag) => `Choose ${say(name, flag === "true")}`],
  [/ needs the (\w+) scope, and .*/, " needs a sign-in with $1 rights."],
  [/It has no `notify`, so .*/, "It tells nobody, so its alerts show only under Alerts."],
  [/marked sweep = false/g, "marked to be left alone"],
  [/ without sweep = true/g, ""],
  [/ Send the command again\./, " Try again."],
  [/`(\w+)`/g, (_, name) => `“${title(name)}”`],
  [/`([^`]{1,200})`/g, "“$1”"],
  [/\btoken:/g, ""],
];

export const forPeople = (text) => REWORDINGS.reduce((result, [from, to]) => result.replace(from, to), text ?? "");

export function sayGuard({ reason, fix }) {
  const sentence = (text) => text && `${text[0].toUpperCase()}${text.slice(1).replace(/\.$/, "")}.`;
  return forPeople([reason, fix].map(sentence).filter(Boolean).join(" "));
}
