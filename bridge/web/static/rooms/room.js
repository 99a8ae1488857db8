// One room: its heading, a line that sums it up, the buttons that switch it off, and its tiles.

import { command } from "../commands/commands.js";
import { mayWrite } from "../hub-client/house-state.js";
import { h, setText, show } from "../ui/dom.js";
import { count, joined, readingOf, say, toneOf } from "../ui/format.js";

/** Return the section. `fill` gives it its members and tiles, and `paint` sums the members up again. */
export function roomSection(name, isRoom) {
  let members = [];
  const line = h("p", { class: "muted" });
  const heading = h("h2", {}, name);
  const header = h("header", {});
  const list = h("ul", { class: "tiles" });
  const [lightsOff, allOff] = [offButton("Lights off", "light"), offButton("All off")];

  // By room, not by id: the hub knows what "all" must spare, such as the fridge, and says what it left out.
  function offButton(text, kind) {
    const subject = `${text} in ${name}`;
    const order = () => ({ area: members[0].area, controller: members[0].site, kind, state: { on: false } });
    const onclick = () => command("set_state", order(), { subject, undoable: true });
    return h("button", { "aria-label": subject, onclick }, text);
  }

  const paint = () => isRoom && setText(line, summarise(members));

  function fill(all, tiles) {
    members = all;
    const has = (...kinds) => isRoom && mayWrite() && members.some((each) => kinds.includes(each.kind));
    show(
      header,
      heading,
      has("light") && lightsOff,
      has("light", "fan") && has("switch", "fan", "media") && allOff,
      isRoom && line,
    );
    show(list, tiles);
    paint();
  }

  return Object.assign(h("section", {}, header, list), { fill, paint });
}

function summarise(members) {
  const number = (test) => members.filter(test).length;
  const some = (test, word) => number(test) > 0 && `${number(test)} ${word}`;
  const lights = members.filter((each) => each.kind === "light");
  const lit = lights.filter((each) => readingOf(each, "on")).length;
  const dark = lights.length > 0 && lights.every((each) => readingOf(each, "on") === false);
  // A floor's probe is not the room's air.
  const thermometers = members.filter((each) => readingOf(each, "temperature") != null);
  const [thermometer] =
    thermometers.length === 1 ? thermometers : thermometers.filter((each) => each.kind === "climate");
  const isWayIn = ({ kind, role }) => kind === "sensor" || ["gate", "garage", "door", "window"].includes(role);
  return (
    joined(
      some((each) => toneOf(each) === "alarm", "in trouble"),
      some((each) => readingOf(each, "locked") === false, "unlocked"),
      some((each) => isWayIn(each) && readingOf(each, "open"), "open"),
      lit ? `${count(lit, "light")} on` : dark && "No lights on",
      thermometer && say("temperature", thermometer.state.temperature, thermometer.fields.temperature),
      some((each) => !each.available, "unavailable"),
    ) || count(members.length, "device")
  );
}
