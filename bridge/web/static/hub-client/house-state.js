// The house as the page knows it. Only the hub's stream changes an entity's state: a control never does.

export const house = {
  me: null,
  entities: new Map(),
  loading: true,
  offline: [],
  alerts: { total: 0, alerts: [] },
  confirmations: [],
  problems: [],
  favourites: [],
  /** Why the hub is out of reach, while it is. */
  lost: null,
};

const updates = new EventTarget();

/** Subjects: `entity` (with its id), `layout` (which entities there are), `status` (the rest), `command`, `address`. */
export function emit(subject, detail) {
  updates.dispatchEvent(new CustomEvent(subject, { detail }));
}

export function on(subject, signal, listener) {
  updates.addEventListener(subject, (event) => listener(event.detail), { signal });
}

/** The stream leaves these out where there are none. */
const ABSENT = { site: null, secondary: false, timers: [] };

let skew = 0;

/** The time by the hub's clock, which history goes by. */
export const now = () => Date.now() + skew;

export const mayWrite = () => house.me.scope !== "read";

/** Names, scenes and variables belong to the whole house. */
export const mayEdit = () => mayWrite() && !house.me.limited;

export const isOwner = () => house.me.scope === "admin" && !house.me.limited;

export const nameOf = (id) => house.entities.get(id)?.name ?? id;

/** Whether the hub itself keeps it, and no controller. */
export const isOwn = (entity) => entity.id.startsWith("hub.");

export const isRule = (entity) => entity.id.startsWith("hub.rule-");

/** Two homes can each have a kitchen. */
export const roomOf = ({ site, area }) => [site, area].filter(Boolean).join(" · ");

export const { compare } = new Intl.Collator(undefined, { numeric: true });

export const entitiesWhere = (test) =>
  [...house.entities.values()].filter(test).sort((one, other) => compare(one.name, other.name));

/** What an earlier connection told of and this one has not yet. What is left when it has loaded is gone. */
let unconfirmed = new Set();

export function beginSync() {
  unconfirmed = new Set(house.entities.keys());
}

export function apply({ shapes, entities = [], removed = [], states = [], events = [], clock, ...status }) {
  if (clock) skew = clock * 1000 - Date.now();
  for (const each of entities) {
    unconfirmed.delete(each.id);
    house.entities.set(each.id, Object.assign(house.entities.get(each.id) ?? {}, ABSENT, each, shapes[each.shape]));
  }
  const gone = status.loading === false ? [...removed, ...unconfirmed] : removed;
  for (const id of gone) {
    house.entities.delete(id);
    unconfirmed.delete(id);
  }
  for (const each of states) update(each.id, { timers: ABSENT.timers, ...each });
  for (const event of events) update(event.id, { event });
  for (const each of status.confirmations ?? []) each.expires = now() + each.expires_in * 1000;
  if (house.lost || Object.keys(status).length) setStatus({ ...status, lost: null });
  if (entities.length || gone.length || "loading" in status) emit("layout");
  for (const { id } of entities) emit("entity", id);
}

export function update(id, changes) {
  if (!house.entities.has(id)) return;
  Object.assign(house.entities.get(id), changes);
  emit("entity", id);
}

export function setStatus(status) {
  Object.assign(house, status);
  emit("status");
}
