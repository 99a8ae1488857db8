// What a command would do, in words.

import { house, nameOf } from "../hub-client/house-state.js";
import { forPeople } from "../hub-client/rewording.js";
import { h } from "../ui/dom.js";
import { duration, say, sayNamed, sayState, title } from "../ui/format.js";

/** Every part of the plan is shown, since a confirmation covers all of it. */
export const planList = (preview) => h("ul", { class: "plan" }, preview.map(step));

export const sayReasons = (reasons) => `This needs a confirmation, because ${forPeople(reasons.join("; "))}.`;

export const sayIntent = (id, { action, state = {} }) =>
  action ? title(action) : sayState(state, house.entities.get(id)?.fields);

function step({ id, name, area, from, to, action, operation, controller, arguments: given, then, cues, ...rest }) {
  const fields = house.entities.get(id)?.fields ?? {};
  const change = ([key, value]) => `${sayNamed(key, from?.[key], fields[key])} → ${say(key, value, fields[key])}`;
  const moves = typeof to === "string" ? [`Set to ${to}`] : Object.entries(to ?? {}).map(change);
  const lines = [...moves, (action ?? operation) && title(action ?? operation), given && sayState(given)];
  const { steps: _frames, all_cues: allCues, ...others } = rest;
  const extras = Object.entries(others).map(([key, value]) =>
    sayNamed(key, typeof value === "number" ? duration(value) : value),
  );
  const later = (cues ?? []).map((cue) => `${cue.name}: ${sayIntent(cue.id, cue.does)}`);
  const reverts = Object.entries(then ?? {}).map(
    ([target, intent]) => `Then: ${target === id ? "" : `${nameOf(target)}, `}${sayIntent(target, intent)}`,
  );
  const more = allCues && `${Number.parseInt(allCues, 10)} moves in all`;
  return h(
    "li",
    {},
    h("strong", {}, name ?? controller ?? "The hub"),
    area && h("small", {}, ` ${area}`),
    [...lines, ...extras, ...later, more, ...reverts].map((line) => line && h("p", {}, line)),
  );
}
