"""Writes the stream of changes to the store, in batches."""

import asyncio
import sqlite3
from collections import defaultdict
from contextlib import suppress

import msgspec

from hub.entities.registry import Registry
from hub.errors import StoreError
from hub.metrics import Metrics
from hub.model import Change, Event, Value
from hub.store import Store

FOUND_ON_CONNECTING = 0
WRITTEN_WITHIN = 5.0
BATCH = 20_000
MAX_WAITING = 100_000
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
    def __init__(self, registry: Registry, store: Store, metrics: Metrics) -> None:
        self._store = store
        self._metrics = metrics
        self._series: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._last_series = 0
        for series, entity_id, name in store.read("SELECT id, entity, field FROM series ORDER BY id"):
            self._series[entity_id][name] = self._last_series = series
        self._new_series: list[tuple[int, str, str]] = []
        self._rows: list[_Row] = []
        self._last_at = 0
        self._some, self._many, self._writing = asyncio.Event(), asyncio.Event(), asyncio.Lock()
        registry.changed.subscribe(self._changed)
        registry.events.subscribe(self._happened)
        metrics.gauges["history_queue"] = lambda: len(self._rows)

    def series_of(self, entity_id: str) -> dict[str, int]:
        return self._series.get(entity_id, {})

    async def run(self) -> None:
        while True:
            await self._some.wait()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._many.wait(), WRITTEN_WITHIN)
            try:
                await asyncio.shield(self.flush())
            except StoreError:
                await asyncio.sleep(WRITTEN_WITHIN)

    async def flush(self) -> None:
        """Write all that is waiting. If the store fails, it waits on, up to the limit."""
        async with self._writing:
            for _ in range(0, len(self._rows), BATCH):
                await self._write(self._rows[:BATCH], self._new_series[:])
            if len(self._rows) < BATCH:
                self._many.clear()
            if not self._rows:
                self._some.clear()

    async def _write(self, rows: list[_Row], series: list[tuple[int, str, str]]) -> None:
        found = [row for row in rows if row[3] == FOUND_ON_CONNECTING]
        encoded = [msgspec.json.encode(data).decode() for data in (series, rows, found)]

        def write(connection: sqlite3.Connection) -> None:
            for statement, data in zip((_INSERT_SERIES, _INSERT, _DROP_REPEATS), encoded, strict=True):
                connection.execute(statement, (data,))

        await self._store.write(write)
        del self._rows[: len(rows)], self._new_series[: len(series)]

    def _changed(self, change: Change) -> None:
        entity, cause = change.entity, change.cause
        if change.resync:
            self._found(change)
            return
        for name, value in change.changed.items():
            caused = cause and (name in _FOLLOW_A_COMMAND or name in entity.writable)
            self._add(entity.id, name, change.at, value, cause.command if cause and caused else None)

    def _found(self, change: Change) -> None:
        """Losing a controller is its own news, not each device's. The end of a device's own absence is recorded."""
        entity = change.entity
        found = {**change.changed, **entity.state} if entity.available else {}
        if "available" not in self.series_of(entity.id):
            found.pop("available", None)
        for name, value in found.items():
            self._add(entity.id, name, change.at, value, FOUND_ON_CONNECTING)

    def _happened(self, event: Event) -> None:
        self._add(event.entity.id, "event", event.at, event.name, None)

    def _add(self, entity_id: str, name: str, at: float, value: Value, command: int | None) -> None:
        waiting = len(self._rows)
        if waiting >= MAX_WAITING:
            self._metrics.counters["history_dropped_total"] += 1
            return
        series = self._series[entity_id]
        if name not in series:
            series[name] = self._last_series = self._last_series + 1
            self._new_series.append((self._last_series, entity_id, name))
        # Time is half of the key, so two changes in one tick of the clock must not share it.
        moment = int(at * 1e6)
        self._last_at = moment = self._last_at + 1 if 0 <= self._last_at - moment < 1000 else moment
        self._rows.append((series[name], moment, value, command))
        if not waiting:
            self._some.set()
        elif waiting >= BATCH:
            self._many.set()
