// The house as the page knows it. Only the hub's stream changes an entity's state: a control never does.

export const house = {
  me: null,
  entities: new Map(),
  loading: true,
  offline: [],
  alerts: { total: 0, alerts: [] },
  confirmations: [],
  /** Why the hub is out of reach, while it is. */
  lost: null,
};

const notices = new EventTarget();

/** Subjects: `entity` (with its id), `layout` (which entities there are), `status` (the rest), `command`. */
export function tell(subject, detail) {
  notices.dispatchEvent(new CustomEvent(subject, { detail }));
}

export function on(subject, signal, listener) {
  notices.addEventListener(subject, (event) => listener(event.detail), { signal });
}

let skew = 0;

/** The time by the hub's clock, which history goes by. */
export const now = () => Date.now() + skew;

export const mayWrite = () => house.me.scope !== "read";

/** What an earlier connection told of and this one has not yet. What is left when it has loaded is gone. */
let unheard = new Set();

export function beginAnew() {
  unheard = new Set(house.entities.keys());
}

export function apply({ shapes, entities = [], removed = [], states = [], events = [], clock, ...status }) {
  if (clock) skew = clock * 1000 - Date.now();
  for (const each of entities) {
    unheard.delete(each.id);
    house.entities.set(each.id, Object.assign(house.entities.get(each.id) ?? {}, each, shapes[each.shape]));
  }
  const gone = status.loading === false ? [...removed, ...unheard] : removed;
  for (const id of gone) {
    house.entities.delete(id);
    unheard.delete(id);
  }
  for (const each of states) update(each.id, each);
  for (const event of events) update(event.id, { event });
  for (const each of status.confirmations ?? []) each.expires = now() + each.expires_in * 1000;
  if (house.lost || Object.keys(status).length) setStatus({ ...status, lost: null });
  if (entities.length || gone.length || "loading" in status) tell("layout");
  for (const { id } of entities) tell("entity", id);
}

export function update(id, changes) {
  if (!house.entities.has(id)) return;
  Object.assign(house.entities.get(id), changes);
  tell("entity", id);
}

export function setStatus(status) {
  Object.assign(house, status);
  tell("status");
}
