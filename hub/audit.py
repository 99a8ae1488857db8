"""The append-only record of every write, refusals and failures included."""

import asyncio
import itertools
import sqlite3
import time
from collections.abc import Container, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from hub.access import Caller
from hub.arguments import plain
from hub.errors import StoreError
from hub.metrics import Metrics
from hub.secrets import blank
from hub.store import Store
from hub.tasks import Tasks

LONGEST_ARGUMENTS = 65536
PATIENCE = 3.0


class Entry(msgspec.Struct, frozen=True):
    id: int
    at: float
    caller: str
    door: str
    tool: str
    arguments: Any
    outcomes: list[tuple[float, str, dict[str, Any]]]
    """When, in a word, and the details; oldest first."""


class Audit:
    def __init__(self, store: Store, metrics: Metrics) -> None:
        self._store = store
        self._metrics = metrics
        self._tasks = Tasks()
        self._ids = itertools.count(store.read("SELECT coalesce(max(id), 0) + 1 FROM commands")[0][0])

    def begin(self, caller: Caller, tool: str, arguments: object, may_be_secret: bool = False) -> int:
        """Record what was asked, without waiting for the disk, and return the command's id.

        `may_be_secret` blanks each `value`, for when it may be meant for a variable that holds a PIN.
        """
        text = _encode(arguments, ("value",) if may_be_secret else ())
        if len(text) > LONGEST_ARGUMENTS:
            text = _encode({"cut": text[:LONGEST_ARGUMENTS]})
        command: int = next(self._ids)
        row = command, time.time(), caller.label, caller.source, tool[:100], text
        self._tasks.spawn(self._append("INSERT INTO commands VALUES (?, ?, ?, ?, ?, ?)", row))
        return command

    def append(self, command: int, outcome: str, details: Mapping[str, Any]) -> asyncio.Task[bool]:
        """Record how a command went, or how something that it left running ended."""
        row = command, time.time(), outcome, _encode(details)
        return self._tasks.spawn(self._append("INSERT INTO outcomes VALUES (?, ?, ?, ?)", row))

    async def conclude(self, command: int, outcome: str, details: Mapping[str, Any]) -> bool:
        """Append, and say whether that is safely stored. A broken store must not hold up the house."""
        task = self.append(command, outcome, details)
        await asyncio.wait([task], timeout=0.1 if self._store.failing else PATIENCE)
        return task.done() and task.result()

    async def entries(self, test: str, parameters: Mapping[str, Any], limit: int) -> list[Entry]:
        """Return the newest entries that pass an SQL test on `commands`."""

        def query(connection: sqlite3.Connection) -> list[Entry]:
            found = connection.execute(
                f"SELECT * FROM commands WHERE {test} ORDER BY id DESC LIMIT :limit", {**parameters, "limit": limit}
            )
            return [_entry(connection, *row) for row in found.fetchall()]

        return await self._store.scan(query)

    async def close(self) -> None:
        await self._tasks.finish(PATIENCE)

    async def _append(self, sql: str, row: tuple[Any, ...]) -> bool:
        with suppress(StoreError):
            await self._store.execute(sql, row)
            return True
        self._metrics.counters["audit_dropped_total"] += 1
        return False


def _entry(
    connection: sqlite3.Connection, command: int, at: float, caller: str, door: str, tool: str, arguments: str
) -> Entry:
    rows = connection.execute("SELECT at, outcome, details FROM outcomes WHERE command = ? ORDER BY rowid", (command,))
    outcomes = [(ended, outcome, msgspec.json.decode(details)) for ended, outcome, details in rows]
    return Entry(command, at, caller, door, tool, msgspec.json.decode(arguments), outcomes)


def _encode(data: object, secret_names: Container[str] = ()) -> str:
    return msgspec.json.encode(blank(msgspec.to_builtins(data, enc_hook=plain), secret_names)).decode()
