// The rooms with their tiles, and the search. Tiles are made as they come near, and painted a few in each frame.

import { call } from "../hub/api.js";
import { house, on } from "../hub/house.js";
import { empty } from "../ui/components.js";
import { form, h, keyed, setText, show } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { paced, settled } from "../ui/timing.js";
import { tile } from "./tile.js";

const BATCH = 120;
const PAINTS_PER_FRAME = 40;
const MOST_FOUND = 200;
const ORDER =
  "light switch cover climate fan lock valve media group scene sequence sensor button automation variable other";
const RANK = new Map(ORDER.split(" ").map((kind, rank) => [kind, rank]));
const NO_ROOM = "Whole house";
const { compare } = new Intl.Collator(undefined, { numeric: true });

export function roomsView(signal) {
  let limit = BATCH;
  let found = null;
  let tiles = new Map();
  const stale = new Set();
  const field = h("input", {
    type: "search",
    placeholder: "Search",
    "aria-label": "Search",
    maxlength: 200,
    oninput: settled(150, search),
  });
  const chooser = h("select", { "aria-label": "Room", onchange: () => restart(null) });
  const tally = h("p", { class: "muted tally", role: "status" });
  const list = h("div", { class: "rooms" });
  const more = h("button", { class: "more", onclick: extend }, "Show more");
  const options = keyed((name) => h("option", { value: name }, name || "All rooms"));
  const sections = keyed((name) => h("section", {}, h("h2", {}, name), h("ul", { class: "tiles" })));
  const nearing = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && extend(), { rootMargin: "800px" });

  async function search() {
    const query = field.value.trim();
    const asked = query && call("find_entities", { query, limit: MOST_FOUND });
    const reply = await Promise.resolve(asked).catch((error) => ({ error }));
    if (query === field.value.trim()) restart(reply || null);
  }

  function restart(results) {
    if (results) chooser.value = "";
    else if (chooser.value) field.value = "";
    [found, limit, tiles] = [results, BATCH, new Map()];
    draw();
  }

  function extend() {
    limit += BATCH;
    draw();
  }

  function draw() {
    const rooms = byRoom();
    show(chooser, options(["", ...rooms.keys()]));
    const groups = found ? results(found) : [...rooms].filter(([name]) => !chooser.value || name === chooser.value);
    const before = tiles;
    const drawn = [];
    tiles = new Map();
    for (const [name, members] of groups) {
      if (tiles.size >= limit || !members.length) break;
      const ids = (found ? members : members.sort(byKindAndName)).slice(0, limit - tiles.size).map((each) => each.id);
      for (const id of ids) tiles.set(id, before.get(id) ?? tile(house.entities.get(id), Boolean(found)));
      drawn.push([name, ids.map((id) => tiles.get(id))]);
    }
    const elements = sections(drawn.map(([name]) => name));
    elements.forEach((section, index) => show(section.lastChild, drawn[index][1]));
    const total = groups.reduce((sum, [, members]) => sum + members.length, 0);
    show(list, elements, total > tiles.size && more, !total && !found && !house.loading && nothingYet());
    setText(tally, found ? verdict(found) : "");
    // Observing anew reports the button again if it is still near after this batch.
    nearing.disconnect();
    nearing.observe(more);
  }

  function paint() {
    for (const id of [...stale].slice(0, PAINTS_PER_FRAME)) {
      stale.delete(id);
      tiles.get(id)?.paint();
    }
    if (stale.size) requestAnimationFrame(paint);
  }

  on("entity", signal, (id) => {
    if (!tiles.has(id)) return;
    if (!stale.size) requestAnimationFrame(paint);
    stale.add(id);
  });
  const drawSoon = paced(250, () => signal.aborted || draw());
  on("layout", signal, () => (tiles.size ? drawSoon() : draw()));
  signal.addEventListener("abort", () => nearing.disconnect());
  draw();
  return [
    form({ class: "finder", role: "search" }, search, h("label", {}, icon("search"), field), chooser),
    tally,
    list,
  ];
}

function byRoom() {
  const rooms = new Map();
  for (const entity of house.entities.values()) {
    const name = entity.area || NO_ROOM;
    rooms.get(name)?.push(entity) ?? rooms.set(name, [entity]);
  }
  return new Map([...rooms].sort(([one], [other]) => (one === NO_ROOM) - (other === NO_ROOM) || compare(one, other)));
}

const byKindAndName = (one, other) => RANK.get(one.kind) - RANK.get(other.kind) || compare(one.name, other.name);

function results({ entities = [], near = [] }) {
  const members = [...entities, ...near].map(({ id }) => house.entities.get(id)).filter(Boolean);
  return [[entities.length ? "Results" : "Similar", members]];
}

function verdict({ error, total }) {
  if (error) return error.message;
  if (!total) return "Nothing matches.";
  return count(total, "match", "matches") + (total > MOST_FOUND ? `. These are the best ${MOST_FOUND}.` : "");
}

const nothingYet = () =>
  empty("home", "No devices yet", "Add a controller with “lintel setup”, or see Health for why one is offline.");
