"""The record of every write, refusals and failures included. Entries are only appended, and expire when old."""

import asyncio
import re
import sqlite3
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from hub.access import Caller
from hub.arguments import plain
from hub.errors import StoreError
from hub.metrics import Metrics
from hub.secrets import BLANK, blank
from hub.store import DelayedWriter, Store

MAX_ARGUMENTS_SIZE, MAX_TEXT_LENGTH = 16384, 1000
MAX_WAITING = 20_000
STORE_TIMEOUT = 3.0
RESERVED_IDS = 10_000
"""Set aside in advance, so that the ids of commands that a failing store never got are not used again."""
_EXPIRE_AT_ONCE = 2000
_HARMLESS = frozenset(
    {"targets", "target", "area", "kind", "controller", "tag", "exclude", "where", "action", "name", "notify"}
    | {"transition", "delay", "duration", "at", "hold", "brightness", "color", "kelvin", "position", "speed"}
)
"""Keys inside a step or a state whose values are no PIN."""
_QUOTED_DIGITS = re.compile(r"(?<=['`])\d{4,}(?=['`])")
_INSERT_COMMANDS = """INSERT INTO commands
    SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5 FROM json_each(?)"""
_INSERT_OUTCOMES = "INSERT INTO outcomes SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM json_each(?)"


class Entry(msgspec.Struct, frozen=True):
    """One command, with all that came of it."""

    id: int
    at: float
    caller: str
    source: str
    tool: str
    arguments: Any
    outcomes: list[tuple[float, str, dict[str, Any]]]
    """When, in a word, and the details; oldest first."""


class Audit:
    """Never holds up a command. What a failing store does not take waits in memory, and no id is given out twice."""

    def __init__(self, store: Store, metrics: Metrics) -> None:
        self._store = store
        self._metrics = metrics
        self._marks = store.documents("audit", int)
        self._commands: list[tuple[Any, ...]] = []
        self._outcomes: list[tuple[Any, ...]] = []
        self._writer = DelayedWriter(self._write, 0)
        after_last = store.read("SELECT coalesce(max(id), 0) + 1 FROM commands")[0][0]
        self._next_id: int = max(after_last, self._marks.get("next_id", 0))
        if self._next_id > after_last and "stopped" not in self._marks:
            self._marks["complete_from"] = self._next_id
        self._marks.pop("stopped", None)
        self._marks["next_id"] = self._next_id + RESERVED_IDS

    @property
    def complete_from(self) -> int:
        """Commands before this id may be missing: the hub was killed, or the store failed for long."""
        return self._marks.get("complete_from", 0)

    def begin(self, caller: Caller, tool: str, arguments: object, may_be_secret: bool = False) -> int:
        """Record what was asked, without waiting for the disk, and return the command's id.

        `may_be_secret` keeps only the values that cannot be a PIN, for when nobody knows yet what they are meant for.
        """
        command, self._next_id = self._next_id, self._next_id + 1
        if self._marks["next_id"] - command < RESERVED_IDS // 2:
            self._marks["next_id"] = command + RESERVED_IDS
        data = _shortened(_builtins(arguments))
        text = _encode(_without_values(data) if may_be_secret else data)
        if len(text) > MAX_ARGUMENTS_SIZE:
            text = _encode({"cut": text[: MAX_ARGUMENTS_SIZE // 2]})
        self._add(self._commands, (command, time.time(), caller.label, caller.source, tool[:100], text))
        return command

    def append(self, command: int, outcome: str, details: Mapping[str, Any]) -> None:
        """Record how a command went, or how something that it left running ended."""
        if outcome == "refused" and "reason" in details:  # It may quote a PIN that was given in the wrong place.
            details = {**details, "reason": _QUOTED_DIGITS.sub(BLANK, _shortened(str(details["reason"])))}
        self._add(self._outcomes, (command, time.time(), outcome, _encode(_builtins(details))))

    async def conclude(self, command: int, outcome: str, details: Mapping[str, Any]) -> bool:
        """Append, and say whether that is safely stored."""
        self.append(command, outcome, details)
        with suppress(StoreError, TimeoutError):
            async with asyncio.timeout(0.1 if self._store.failing else STORE_TIMEOUT):
                await self._writer.flush()
            return True
        return False

    async def entries(self, test: str, parameters: Mapping[str, Any], limit: int) -> list[Entry]:
        """Return the newest entries that pass an SQL test on `commands`. Raise `StoreError` if some are not stored."""

        def query(connection: sqlite3.Connection) -> list[Entry]:
            found = connection.execute(
                f"SELECT * FROM commands WHERE {test} ORDER BY id DESC LIMIT :limit", {**parameters, "limit": limit}
            )
            return [_entry(connection, *row) for row in found.fetchall()]

        await self._writer.flush()
        return await self._store.scan(query)

    async def expire(self, before: float, keep: Iterable[int]) -> None:
        """Delete the entries that are older than a time, except the commands to `keep`."""

        def delete(connection: sqlite3.Connection) -> int:
            # Only up to the first entry that is young, so that one dated by a wrong clock takes no others with it.
            young = connection.execute("SELECT min(id) FROM commands WHERE at >= ?", (before,)).fetchone()[0]
            old = "SELECT id FROM commands WHERE id < ?1 AND id NOT IN (SELECT value FROM json_each(?2)) LIMIT ?3"
            values = young or self._next_id, kept, _EXPIRE_AT_ONCE
            connection.execute("UPDATE audit_expiry SET below = ?", values[:1])
            connection.execute(f"DELETE FROM outcomes WHERE command IN ({old})", values)
            deleted = connection.execute(f"DELETE FROM commands WHERE id IN ({old})", values).rowcount
            connection.execute("UPDATE audit_expiry SET below = 0")
            return deleted

        kept = msgspec.json.encode(list(keep)).decode()
        while await self._store.write(delete) == _EXPIRE_AT_ONCE:
            pass

    async def close(self) -> None:
        await self._writer.close()
        if not (self._commands or self._outcomes):
            self._marks.update(next_id=self._next_id, stopped=1)

    def _add(self, rows: list[tuple[Any, ...]], row: tuple[Any, ...]) -> None:
        if len(rows) < MAX_WAITING:
            rows.append(row)
            self._writer.note()
        else:
            self._metrics.counters["audit_dropped_total"] += 1
            self._marks["complete_from"] = self._next_id

    async def _write(self) -> None:
        commands, outcomes = self._commands[:], self._outcomes[:]

        def write(connection: sqlite3.Connection) -> None:
            for statement, rows in ((_INSERT_COMMANDS, commands), (_INSERT_OUTCOMES, outcomes)):
                if rows:
                    connection.execute(statement, (msgspec.json.encode(rows).decode(),))

        if commands or outcomes:
            await self._store.write(write)
            del self._commands[: len(commands)], self._outcomes[: len(outcomes)]


def _entry(
    connection: sqlite3.Connection, command: int, at: float, caller: str, source: str, tool: str, arguments: str
) -> Entry:
    rows = connection.execute("SELECT at, outcome, details FROM outcomes WHERE command = ? ORDER BY rowid", (command,))
    outcomes = [(ended, outcome, _decode(details)) for ended, outcome, details in rows]
    return Entry(command, at, caller, source, tool, _decode(arguments), outcomes)


def _builtins(data: object) -> Any:
    return blank(msgspec.to_builtins(data, enc_hook=plain))


def _shortened(data: Any) -> Any:
    if isinstance(data, dict):
        return {str(name)[:100]: _shortened(value) for name, value in data.items()}
    if isinstance(data, list):
        return [_shortened(item) for item in data]
    return f"{data[:MAX_TEXT_LENGTH]}…" if isinstance(data, str) and len(data) > MAX_TEXT_LENGTH else data


def _without_values(data: Any, name: str = "", depth: int = 0) -> Any:
    """Keep a tool's own arguments. Inside a step or a state, a PIN may be under any misspelt name."""
    if isinstance(data, dict):
        return {key: _without_values(value, key, depth + 1) for key, value in data.items()}
    if isinstance(data, list):
        return [_without_values(item, name, depth) for item in data]
    harmless = (
        isinstance(data, bool) or name in _HARMLESS or (depth < 2 and name not in ("value", "state", "arguments"))
    )
    return data if harmless else BLANK


def _encode(data: object) -> str:
    return msgspec.json.encode(data).decode()


def _decode(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return {"reason": "This part of the record is damaged."}
