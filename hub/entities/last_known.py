"""Stores the entities as last seen, and puts them back at start."""

import sqlite3
from collections.abc import Container
from contextlib import suppress
from typing import Any

import msgspec

from hub.entities.registry import Registry
from hub.errors import StoreError
from hub.model import Change, Device, Entity, State
from hub.store import DelayedWriter, Store

DESCRIPTIONS_WITHIN, STATES_WITHIN = 1.0, 300.0
_BATCH = 250


class _Record(msgspec.Struct, array_like=True):
    controller: str
    device: Device
    state: State
    changed_at: float
    reported_at: float


class LastKnown:
    """So that a controller that is down at start is unavailable, not missing."""

    def __init__(self, registry: Registry, store: Store) -> None:
        self._registry = registry
        self._store = store
        self._unsaved: set[str] = set()
        self._writer = DelayedWriter(self._save, STATES_WITHIN)

    def restore(self, controllers: Container[str]) -> None:
        decode = msgspec.json.Decoder(_Record).decode
        shapes: dict[bytes, dict[str, Any]] = {}
        for raw_id, text in self._store.read("SELECT CAST(id AS BLOB), CAST(record AS BLOB) FROM entities"):
            entity_id, record = raw_id.decode(errors="replace"), None
            with suppress(ValueError):  # Its controller will describe it again.
                record = decode(text)
            if record and record.controller in controllers:
                # Most devices have the same fields and actions as others, so they share them.
                shape = {"fields": record.device.fields, "actions": record.device.actions}
                device = msgspec.structs.replace(record.device, **shapes.setdefault(msgspec.json.encode(shape), shape))
                entity = Entity(record.controller, device, record.state, record.changed_at)
                entity.reported_at = record.reported_at
                self._registry.add(entity)
            else:
                self._unsaved.add(entity_id)
                self._writer.note()
        self._registry.changed.subscribe(self._changed)
        self._registry.described.subscribe(self._described)
        self._registry.removed.subscribe(self._described)

    async def close(self) -> None:
        await self._writer.close()

    async def _save(self) -> None:
        while self._unsaved:
            batch = [self._unsaved.pop() for _ in range(min(_BATCH, len(self._unsaved)))]
            try:
                await self._write(batch)
            except StoreError:
                self._unsaved.update(batch)
                raise

    async def _write(self, entity_ids: list[str]) -> None:
        records = {
            each.id: _Record(each.controller, each.device, each.state, each.changed_at, each.reported_at)
            for each in map(self._registry.everything.get, entity_ids)
            if each
        }
        gone, kept = (msgspec.json.encode(data).decode() for data in (list(set(entity_ids) - set(records)), records))

        def write(connection: sqlite3.Connection) -> None:
            connection.execute("DELETE FROM entities WHERE id IN (SELECT value FROM json_each(?))", (gone,))
            connection.execute("INSERT OR REPLACE INTO entities SELECT key, value FROM json_each(?)", (kept,))

        await self._store.write(write)

    def _changed(self, change: Change) -> None:
        if not change.resync or change.changed.keys() != {"available"}:
            if not self._unsaved:
                self._writer.note()
            self._unsaved.add(change.entity.id)

    def _described(self, entity: Entity) -> None:
        self._unsaved.add(entity.id)
        self._writer.note(DESCRIPTIONS_WITHIN)
