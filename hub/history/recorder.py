"""Writes the stream of changes to the store, in batches, with the times at which it could not see them."""

import sqlite3
import sys
import time
from collections import defaultdict
from collections.abc import Iterable

import msgspec

from hub.entities.registry import Registry, Status
from hub.metrics import Metrics
from hub.model import OWN, Change, Entity, Event, Value
from hub.scheduler import Scheduler
from hub.store import DelayedWriter, Store
from hub.supervisor import CONNECTING
from hub.tasks import paced

FOUND_ON_CONNECTING = 0
"""Stands in for the command of a change that was not seen happening."""
ONLINE = "online"
"""The series of a controller, under its name: true, or else why nothing is known of its entities."""
HUB_AWAY, CONTROLLER_AWAY = "the hub was not running", "the controller was offline"
NOT_STORED = "the store could not take the changes"
ALERT = "alert"
WHOLE_HOUSE = ""
"""Stands in for the entity of an alert that is about none."""
WRITTEN_WITHIN, HEARTBEAT = 5.0, 60.0
BATCH = 20_000
MAX_WAITING = 100_000
MAX_ALERT_LENGTH = 300
_FOLLOW_A_COMMAND = {"moving", "running", "open"}

_Row = tuple[int, int, Value, int | None]
_INSERT = """
INSERT OR REPLACE INTO history
SELECT value ->> 0, value ->> 1,
       CASE json_type(value, '$[2]') WHEN 'true' THEN x'01' WHEN 'false' THEN x'' ELSE value ->> 2 END, value ->> 3
FROM json_each(?)"""
# After a crash the last known state can be behind the history, so all that is found is offered, and repeats go.
_DROP_REPEATS = """
DELETE FROM history WHERE (series, at) IN (SELECT value ->> 0, value ->> 1 FROM json_each(?))
AND value IS (
    SELECT value FROM history AS earlier WHERE series = history.series AND at < history.at ORDER BY at DESC LIMIT 1)"""
_INSERT_SERIES = "INSERT OR IGNORE INTO series SELECT value ->> 0, value ->> 1, value ->> 2 FROM json_each(?)"


class Recorder:
    """Keeps every change, event and gap. A change never waits for the disk, and reaches it within `WRITTEN_WITHIN`.

    Each write also stores the time, so that the next start knows where its gap begins, even after a kill.
    """

    def __init__(self, registry: Registry, store: Store, metrics: Metrics) -> None:
        self._registry = registry
        self._store = store
        self._metrics = metrics
        self.series: defaultdict[str, dict[str, int]] = defaultdict(dict)
        """The number of each series, by entity id and field."""
        self.last_series = 0
        for series, entity_id, name in store.read("SELECT id, entity, field FROM series ORDER BY id"):
            self.series[entity_id][sys.intern(name)] = self.last_series = series
        self._new_series: list[tuple[int, str, str]] = []
        self._rows: list[_Row] = []
        self._last_at = 0
        self._online: dict[str, Value] = {}
        self._limit = MAX_WAITING
        self._dropped: set[str] = set()
        """The entities that lost changes in the gap that is open. Until it is closed, the limit is 0."""
        self._writer = DelayedWriter(self._write_all, WRITTEN_WITHIN)
        self._scheduler = Scheduler()
        registry.changed.subscribe(self._changed)
        registry.events.subscribe(self._happened)
        registry.connections.subscribe(self._connected)
        registry.removed.subscribe(lambda entity: self._note_absent(entity.id))
        registry.described.subscribe(self._described)
        metrics.gauges["history_queue"] = lambda: len(self._rows)

    def start(self) -> None:
        """Record that the hub was away. Call it before any controller connects."""
        known = self._registry.everything.values()
        # A store of format 1 holds no such time. The last word from any device is the nearest to it.
        [(until,)] = self._store.read("SELECT at FROM recorded_until") or [
            (max((entity.reported_at for entity in known), default=None),)
        ]
        if until is not None:
            for controller in {entity.controller for entity in known}:
                self._note_online(controller, HUB_AWAY, min(until, self._registry.clock()))
        self._scheduler.when_clock_is_set(self._clock_set)
        self._beat()

    async def close(self) -> None:
        self._scheduler.close()
        await self._writer.close()

    def series_of(self, entity_id: str) -> dict[str, int]:
        return self.series.get(entity_id, {})

    def connections(self, controllers: Iterable[str]) -> dict[str, int]:
        """Return the series that holds the gaps of each of these controllers that has one."""
        return {name: number for name in controllers if (number := self.series_of(name).get(ONLINE))}

    def note_alert(self, entity_id: str | None, text: str) -> None:
        self._add(entity_id or WHOLE_HOUSE, ALERT, self._registry.clock(), text[:MAX_ALERT_LENGTH], None)

    async def flush(self) -> None:
        """Write all that is waiting, or raise `StoreError`. What is not written waits on, up to the limit."""
        if self._rows:
            await self._writer.flush()

    def _beat(self) -> None:
        self._writer.note()
        self._scheduler.after(self, HEARTBEAT, self._beat)

    async def _write_all(self) -> None:
        now, waiting = time.time(), len(self._rows)
        for _ in range(BATCH, waiting, BATCH):
            await self._write(self._rows[:BATCH], self._rows[BATCH][1] / 1e6)
            waiting -= BATCH
        await self._write(self._rows[:waiting], now)
        if not self._limit:
            await self._close_gap()
        if self._rows:
            self._writer.note(0 if len(self._rows) >= BATCH else None)

    async def _write(self, rows: list[_Row], complete_until: float) -> None:
        series = self._new_series[:]
        found = [row for row in rows if row[3] == FOUND_ON_CONNECTING]
        work = {_INSERT_SERIES: series, _INSERT: rows, _DROP_REPEATS: found}
        encoded = {statement: msgspec.json.encode(data).decode() for statement, data in work.items() if data}

        def write(connection: sqlite3.Connection) -> None:
            for statement, data in encoded.items():
                connection.execute(statement, (data,))
            connection.execute("INSERT OR REPLACE INTO recorded_until VALUES (1, ?)", (complete_until,))

        await self._store.write(write)
        del self._rows[: len(rows)], self._new_series[: len(series)]

    def _changed(self, change: Change) -> None:
        entity, cause = change.entity, change.cause
        if not change.resync:
            for name, value in change.changed.items():
                caused = cause and (name in _FOLLOW_A_COMMAND or entity.controller == OWN or name in entity.writable)
                self._add(entity.id, name, change.at, value, cause.command if cause and caused else None)
        elif entity.available:
            self._note_found(entity, {**change.changed, **entity.state}, change.at)
        elif self._online.get(entity.controller) is True:  # Losing a controller is one gap, not one for each device.
            self._note_absent(entity.id)

    def _happened(self, event: Event) -> None:
        self._add(event.entity.id, "event", event.at, event.name, event.cause.command if event.cause else None)

    def _described(self, entity: Entity) -> None:
        """It may have been hidden, and nothing was recorded meanwhile."""
        if entity.available and "available" in self.series_of(entity.id):
            self._note_found(entity, {**entity.state, "available": True}, self._registry.clock())

    def _connected(self, status: Status) -> None:
        name = status.controller
        if status.online:
            self._note_online(name, True, status.since)
            for entity in self._registry.of(name):
                if entity.hidden or not entity.available:
                    self._note_absent(entity.id)
        elif name in self._online and (self._online[name] is True or status.reason != CONNECTING):
            self._note_online(name, CONTROLLER_AWAY, self._registry.clock())

    def _clock_set(self, jump: float) -> None:
        """The machine slept, or its clock was behind: nothing was seen of the time that was skipped."""
        now = self._registry.clock()
        for controller, online in list(self._online.items()):
            if jump > 0 and online is True:
                self._note_online(controller, HUB_AWAY, now - jump)
                self._note_online(controller, True, now)

    def _note_online(self, controller: str, value: Value, at: float) -> None:
        if self._online.get(controller) != value:
            self._online[controller] = value
            self._add(controller, ONLINE, at, value, None)

    def _drop(self, entity_id: str, at: float) -> None:
        if self._limit:
            self._limit = len(self._rows) + len(self._online)
            for controller in self._online:
                self._add(controller, ONLINE, at, NOT_STORED, None)
            self._limit = 0
        self._dropped.add(entity_id)
        self._metrics.counters["history_dropped_total"] += 1

    async def _close_gap(self) -> None:
        """Record how things stand now, wherever a change was lost."""
        dropped, self._dropped, self._limit = self._dropped, set(), MAX_WAITING
        for controller, online in self._online.items():
            self._add(controller, ONLINE, self._registry.clock(), online, None)
        async for entity_id in paced(dropped):
            if (entity := self._registry.entities.get(entity_id)) and entity.available:
                self._note_found(entity, {**entity.state, "available": True}, self._registry.clock())
            elif "." in entity_id:
                self._note_absent(entity_id)

    def _note_found(self, entity: Entity, found: dict[str, Value], at: float) -> None:
        if "available" not in self.series_of(entity.id):
            found.pop("available", None)
        for name, value in found.items():
            self._add(entity.id, name, at, value, FOUND_ON_CONNECTING)

    def _note_absent(self, entity_id: str) -> None:
        if self.series_of(entity_id):
            self._add(entity_id, "available", self._registry.clock(), False, FOUND_ON_CONNECTING)

    def _add(self, entity_id: str, name: str, at: float, value: Value, command: int | None) -> None:
        if (waiting := len(self._rows)) >= self._limit:
            self._drop(entity_id, at)
            return
        series = self.series[entity_id]
        if name not in series:
            series[name] = self.last_series = self.last_series + 1
            self._new_series.append((self.last_series, entity_id, name))
        # Time is half of the key, so two changes in one tick of the clock must not share it.
        moment = int(at * 1e6)
        self._last_at = moment = self._last_at + 1 if 0 <= self._last_at - moment < 1000 else moment
        self._rows.append((series[name], moment, value, command))
        if not waiting:
            self._writer.note()
        elif waiting == BATCH:
            self._writer.note(0)
