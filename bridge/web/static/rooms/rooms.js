// The rooms with their tiles, and the search. Tiles are made as they come near, and painted a few in each frame.

import { call } from "../hub-client/api.js";
import { compare, house, isRule, on, roomOf } from "../hub-client/house-state.js";
import { go, place } from "../shell/address.js";
import { empty } from "../ui/components.js";
import { form, h, keyed, setText, show } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { debounced, throttled } from "../ui/timing.js";
import { houseMode } from "./house-mode.js";
import { roomSection } from "./room.js";
import { tile } from "./tile.js";

const BATCH = 120;
const PAINTS_PER_FRAME = 40;
const MAX_FOUND = 200;
const ORDER =
  "light switch cover climate fan lock alarm valve media group scene sequence person sensor button automation variable other";
const RANK = new Map(ORDER.split(" ").map((kind, rank) => [kind, rank]));
const NO_ROOM = "Whole house";

export function roomsView({ signal }) {
  let limit = BATCH;
  let found = null;
  let favourites = house.favourites;
  let drawnFor = { room: "", search: "" };
  /** By entity id, the tiles and room sections that show it. */
  let painters = new Map();
  const stale = new Set();
  const field = h("input", {
    type: "search",
    placeholder: "Search",
    "aria-label": "Search",
    maxlength: 200,
    oninput: debounced(150, search),
  });
  const chooser = h("select", { "aria-label": "Room", onchange: () => go({ room: chooser.value, search: null }) });
  const tally = h("p", { class: "muted tally", role: "status" });
  const list = h("div", { class: "rooms" });
  const more = h("button", { class: "more", onclick: extend }, "Show more");
  const mode = houseMode(signal);
  const choices = keyed((name) => h("option", { value: name }, name || "All rooms"));
  const sections = keyed(
    ({ name, isRoom, members }) => ({
      element: roomSection(name, isRoom && Boolean(members[0].area)),
      tilesOf: keyed(
        (entity) => tile(entity, !isRoom),
        (entity) => entity,
      ),
    }),
    ({ name, isRoom }) => `${isRoom} ${name}`,
  );
  const nearing = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && extend(), { rootMargin: "800px" });

  function search() {
    if (!signal.aborted) go({ search: field.value.trim(), room: null }, { replace: Boolean(place().search) });
  }

  async function followAddress() {
    const { room = "", search: query = "" } = place();
    if (signal.aborted || (room === drawnFor.room && query === drawnFor.search)) return;
    const asked = { room, search: query };
    drawnFor = asked;
    if (query !== field.value.trim()) field.value = query;
    const reply = query && (await call("find_entities", { query, limit: MAX_FOUND }).catch((error) => ({ error })));
    if (drawnFor !== asked) return;
    [found, limit] = [reply || null, BATCH];
    draw();
  }

  function extend() {
    limit += BATCH;
    draw();
  }

  function draw() {
    const rooms = byRoom();
    const { room } = drawnFor;
    show(chooser, choices(["", ...rooms.map(({ name }) => name)]));
    chooser.value = rooms.some(({ name }) => name === room) ? room : "";
    const pinned = { name: "Favourites", members: known(favourites) };
    const chosen =
      chooser.value || (house.loading && room) ? rooms.filter(({ name }) => name === room) : [pinned, ...rooms];
    const groups = (found ? [results(found)] : chosen).filter(({ members }) => members.length);
    let left = limit;
    const near = groups.filter((group) => {
      group.quota = left;
      left -= group.members.length;
      return group.quota > 0;
    });
    painters = new Map();
    const elements = sections(near).map((section, index) => fill(section, near[index]));
    const whole = !found && !chooser.value;
    show(
      list,
      whole && mode.choosers,
      elements,
      left < 0 ? more : whole && mode.offer,
      whole && !groups.length && !house.loading && nothingYet(),
    );
    setText(tally, found ? verdict(found) : "");
    // Observing anew reports the button again if it is still near after this batch.
    nearing.disconnect();
    nearing.observe(more);
  }

  function fill({ element, tilesOf }, { members, isRoom, quota }) {
    const tiles = tilesOf((isRoom ? members.sort(byKindAndName) : members).slice(0, quota));
    element.fill(members, tiles);
    for (const [index, { id }] of members.entries())
      painters.set(id, [...(painters.get(id) ?? []), tiles[index], element]);
    return element;
  }

  function paint() {
    const due = [...stale].slice(0, PAINTS_PER_FRAME);
    for (const id of due) stale.delete(id);
    for (const each of new Set(due.flatMap((id) => painters.get(id)))) each?.paint();
    if (stale.size) requestAnimationFrame(paint);
  }

  on("entity", signal, (id) => {
    if (!painters.has(id)) return;
    if (!stale.size) requestAnimationFrame(paint);
    stale.add(id);
  });
  const drawSoon = throttled(250, () => signal.aborted || draw());
  on("layout", signal, () => (painters.size ? drawSoon() : draw()));
  on("status", signal, () => {
    if (favourites === house.favourites) return;
    favourites = house.favourites;
    draw();
  });
  on("address", signal, followAddress);
  signal.addEventListener("abort", () => nearing.disconnect());
  followAddress();
  draw();
  return [
    form({ class: "finder", role: "search" }, search, h("label", {}, icon("search"), field), chooser),
    tally,
    list,
  ];
}

const known = (ids) => ids.map((id) => house.entities.get(id)).filter(Boolean);

/** This home's rooms come first, then what is in no room, then other homes. */
function byRoom() {
  const rooms = new Map();
  for (const entity of house.entities.values()) {
    if (isRule(entity) || entity.secondary) continue;
    const name = roomOf(entity) || NO_ROOM;
    if (!rooms.has(name))
      rooms.set(name, { name, isRoom: true, rank: entity.site ? 2 : entity.area ? 0 : 1, members: [] });
    rooms.get(name).members.push(entity);
  }
  return [...rooms.values()].sort((one, other) => one.rank - other.rank || compare(one.name, other.name));
}

const byKindAndName = (one, other) => RANK.get(one.kind) - RANK.get(other.kind) || compare(one.name, other.name);

const results = ({ entities = [], near = [] }) => ({
  name: entities.length ? "Results" : "Similar",
  members: known([...entities, ...near].map(({ id }) => id)),
});

/** A list that was tested for a state says so, lest it be taken for the whole house. */
function verdict({ error, total, counts, filtered, note }) {
  if (error) return error.message;
  const more = [
    total > MAX_FOUND && `These are the best ${MAX_FOUND}.`,
    counts && `“${counts.test}”: ${counts.yes} yes, ${counts.no} no, ${counts.unknown} unknown.`,
    filtered && `Only “${filtered.by}”: ${filtered.left_out} left out.`,
    filtered?.unknown && `Not known for ${filtered.unknown}: ${filtered.unknown_entities.map(named).join(", ")}.`,
    note,
  ].filter(Boolean);
  const found = total ? count(total, "match", "matches") + (more.length ? "." : "") : "Nothing matches.";
  return [found, ...more].join(" ");
}

const named = ({ name }) => name;

const nothingYet = () =>
  empty("home", "No devices yet", "Add a controller with “lintel setup”, or see Health for why one is offline.");
