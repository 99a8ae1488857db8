"""Every entity with its state, in memory, and the one stream of changes to them."""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from msgspec import Struct

from hub.entities.naming import Naming
from hub.model import Cause, Change, Entity, Event, Report, State, Value
from hub.signals import Signal


class Status(Struct, frozen=True):
    """Whether a controller is online, since when, and if it is not, why."""

    controller: str
    online: bool
    reason: str | None
    since: float


class Watch:
    """A command's hold on an entity: it is told of each update, and the changes are put down to it."""

    __slots__ = ("cause", "notify")

    def __init__(self, cause: Cause | None, notify: Callable[[], object]) -> None:
        self.cause = cause
        self.notify = notify


class Registry:
    """The house as the hub knows it. Only adapters change it, and each change is announced once, in order.

    Hidden entities are kept, because guards must count them, but no signal mentions one.
    """

    def __init__(self, naming: Naming, clock: Callable[[], float] = time.time) -> None:
        self.naming = naming
        self.clock = clock
        self.hub_id = secrets.token_hex(10)
        """Names this run of the hub, alike for its bridge and its mounts. Even a copied data folder gives another."""
        self.everything: dict[str, Entity] = {}
        self.entities: dict[str, Entity] = {}
        """All that are not hidden, by id."""
        self.areas: dict[str, dict[str, Entity]] = {}
        """Those entities, by area key and id."""
        self.controllers: dict[str, Status] = {}
        self.revision = 0
        """Rises whenever an entity is added, described anew or removed, for whoever caches by description."""

        self.changed: Signal[Change] = Signal()
        self.events: Signal[Event] = Signal()
        self.described: Signal[Entity] = Signal()
        """An entity appeared, or its name, area, fields or the like changed."""
        self.removed: Signal[Entity] = Signal()
        """An entity went, or was hidden."""
        self.connections: Signal[Status] = Signal()
        """A controller came online, after its snapshot was applied, or went offline, before its entities do."""

        self._watches: dict[str, Watch] = {}
        self._expected: dict[str, tuple[Cause | None, float, State]] = {}
        self._held: dict[str, State] = {}

    def update(self, entity_id: str, state: State, available: bool = True, resync: bool = False) -> None:
        entity = self.everything.get(entity_id)
        if entity is None:
            return
        now, previous = self.clock(), entity.state
        if not resync:
            entity.reported_at = now
        entity.state = state
        watch = self._watches.get(entity_id)
        if entity_id not in self._held or available != entity.available:
            self._publish(entity, previous, available, now, watch, resync)
        if watch:
            watch.notify()

    def _publish(
        self, entity: Entity, previous: State, available: bool, now: float, watch: Watch | None, resync: bool
    ) -> None:
        state = entity.state
        changed = {name: value for name, value in state.items() if previous.get(name) != value}
        if previous.keys() != state.keys():
            changed |= {name: None for name, value in previous.items() if name not in state and value is not None}
        if changed:
            entity.changed_at = entity.reported_at = now
        if available != entity.available:
            changed["available"] = entity.available = available
        if changed and not entity.hidden:
            cause = watch.cause if watch else None
            if not watch and entity.id in self._expected:
                cause = self._expected_cause(entity, previous)
            self.changed.emit(Change(entity, changed, previous, now, None if resync else cause, resync))

    def _expected_cause(self, entity: Entity, previous: State) -> Cause | None:
        cause, until, goal = self._expected[entity.id]
        if time.monotonic() < until and not any(_recedes(goal[n], previous.get(n), entity.state.get(n)) for n in goal):
            return cause
        del self._expected[entity.id]
        return None

    def announce(self, entity_id: str, name: str, data: State, cause: Cause | None = None) -> None:
        if entity := self.entities.get(entity_id):
            entity.reported_at = self.clock()
            self.events.emit(Event(entity, name, entity.reported_at, data, cause))

    def report(self, controller: str, report: Report, resync: bool = False) -> Entity:
        entity = self.everything.get(f"{controller}.{report.device.key}")
        if entity is None:
            entity = self.add(Entity(controller, report.device, {}, self.clock()))
            resync = True
        else:
            # Even if it is equal: the adapter's shares its parts, and one that was read from the store does not.
            before, entity.device = entity.device, report.device
            if before != report.device:
                self._describe(entity)
        if resync or report.state != entity.state or report.available != entity.available:
            self.update(entity.id, report.state, report.available, resync)
        return entity

    def snapshot(self, controller: str, reports: Iterable[Report]) -> None:
        status = self.controllers.get(controller)
        connecting = status is None or not status.online
        if present := {self.report(controller, report, connecting).id for report in reports}:
            for entity in self.of(controller):
                if entity.id not in present:
                    self.remove(entity.id)
        if connecting:
            self._set_status(Status(controller, True, None, self.clock()))

    def disconnect(self, controller: str, reason: str) -> None:
        """Keep the controller's entities and their last state, marked unavailable."""
        status = self.controllers.get(controller)
        since = status.since if status and not status.online else self.clock()
        if (offline := Status(controller, False, reason, since)) != status:
            self._set_status(offline)
            for entity in self.of(controller):
                self.update(entity.id, entity.state, available=False, resync=True)

    def forget(self, controller: str) -> None:
        self.disconnect(controller, "removed from the config")
        for entity in self.of(controller):
            self.remove(entity.id)
        del self.controllers[controller]

    def of(self, controller: str) -> list[Entity]:
        return [entity for entity in self.everything.values() if entity.controller == controller]

    def add(self, entity: Entity) -> Entity:
        self.everything[entity.id] = entity
        self._describe(entity)
        return entity

    def remove(self, entity_id: str) -> None:
        if entity := self.everything.pop(entity_id, None):
            self.revision += 1
            if self._unlist(entity):
                self.removed.emit(entity)

    def rename(self, naming: Naming) -> None:
        before, self.naming = self.naming, naming
        affected = naming.follow(before, self.everything.values()) or ()
        for entity in filter(None, map(self.everything.get, sorted(affected))):
            self._describe(entity)

    @contextmanager
    def watching(self, entity_id: str, watch: Watch) -> Iterator[None]:
        self._watches[entity_id] = watch
        try:
            yield
        finally:
            if self._watches.get(entity_id) is watch:
                del self._watches[entity_id]

    def expect_changes(
        self, entity_ids: Iterable[str], cause: Cause | None, seconds: float, goal: State | None = None
    ) -> None:
        """Put changes down to a command that reaches these entities indirectly, as a scene does its lights.

        A change that leads away from the `goal` is someone else's, and so are those after it.
        """
        self._expected |= dict.fromkeys(entity_ids, (cause, time.monotonic() + seconds, goal or {}))

    @contextmanager
    def holding(self, entity: Entity) -> Iterator[None]:
        """Keep the frames of a fade or an effect out of the stream, and publish the net change at the end."""
        self._held[entity.id] = entity.state
        try:
            yield
        finally:
            before = self._held.pop(entity.id)
            if entity.id in self.everything:
                self._publish(entity, before, entity.available, self.clock(), self._watches.get(entity.id), False)

    def area_names(self) -> Mapping[str, str]:
        """Return each area's name by its key."""
        return {key: next(iter(members.values())).area or key for key, members in self.areas.items()}

    def _describe(self, entity: Entity) -> None:
        listed = self._unlist(entity)
        area_changed = self.naming.label(entity)
        entity.role = self.naming.settings_of(entity.id).role or entity.device.role
        self.revision += 1
        if entity.hidden:
            if listed:
                self.removed.emit(entity)
            if area_changed and (others := self.areas.get(entity.area_key or "")):  # Search must learn of its floor.
                self.described.emit(next(iter(others.values())))
            return
        self.entities[entity.id] = entity
        if entity.area_key:
            self.areas.setdefault(entity.area_key, {})[entity.id] = entity
        self.described.emit(entity)

    def _unlist(self, entity: Entity) -> bool:
        if self.entities.pop(entity.id, None) is None:
            return False
        if entity.area_key:
            del self.areas[entity.area_key][entity.id]
            if not self.areas[entity.area_key]:
                del self.areas[entity.area_key]
        return True

    def _set_status(self, status: Status) -> None:
        self.controllers[status.controller] = status
        self.connections.emit(status)


def _recedes(goal: Value, before: Value, after: Value) -> bool:
    if isinstance(goal, int | float) and isinstance(before, int | float) and isinstance(after, int | float):
        return abs(after - goal) > abs(before - goal)
    return before == goal != after
