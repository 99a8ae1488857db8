"""A controller's own event log, kept in the store."""

import sqlite3
from collections.abc import Callable
from itertools import islice
from typing import Literal, NamedTuple

import msgspec

from hub.metrics import Metrics
from hub.store import DelayedWriter, Store

MAX_LINES, MAX_WAITING, MAX_LINE_LENGTH = 100_000, 5000, 2000
WRITE_WITHIN = 5.0
Level = Literal["debug", "info", "warning", "error"]

_INSERT = "INSERT OR IGNORE INTO journal SELECT ?, value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM json_each(?)"
_TRIM = """
DELETE FROM journal WHERE controller = ?1
AND at <= (SELECT at FROM journal WHERE controller = ?1 ORDER BY at DESC LIMIT 1 OFFSET ?2)
"""
_SELECT = "SELECT at, source, text, level FROM journal WHERE controller = ? AND at BETWEEN ? AND ? ORDER BY at DESC"


class Line(NamedTuple):
    """One entry, timed by the controller's clock."""

    at: float
    source: str
    text: str
    level: Level


class EventLog:
    """Keeps the newest lines of one controller. A line that is added twice is kept once."""

    def __init__(self, controller: str, store: Store, metrics: Metrics) -> None:
        self._controller = controller
        self._store = store
        self._metrics = metrics
        self._waiting: list[Line] = []
        self._until_trim = 0
        self._writer = DelayedWriter(self._write, WRITE_WITHIN)

    def add(self, line: Line) -> None:
        """The line must hold no secret."""
        if len(self._waiting) >= MAX_WAITING:
            self._metrics.counters["log_lines_dropped_total"] += 1
            return
        self._waiting.append(line._replace(source=line.source[:100], text=line.text[:MAX_LINE_LENGTH]))
        self._writer.note()

    async def search(self, since: float, until: float, wanted: Callable[[Line], bool], limit: int) -> list[Line]:
        """Return the newest lines that are wanted, newest first."""
        await self._writer.flush()

        def scan(connection: sqlite3.Connection) -> list[Line]:
            rows = connection.execute(_SELECT, (self._controller, since * 1e6, until * 1e6))
            return list(islice(filter(wanted, (Line(at / 1e6, *rest) for at, *rest in rows)), limit))

        return await self._store.scan(scan)

    async def close(self) -> None:
        await self._writer.close()

    async def _write(self) -> None:
        if not (rows := [(round(at * 1e6), *rest) for at, *rest in self._waiting]):
            return
        self._until_trim -= len(rows)
        if trim := self._until_trim < 0:
            self._until_trim = MAX_LINES // 100

        def write(connection: sqlite3.Connection) -> None:
            connection.execute(_INSERT, (self._controller, msgspec.json.encode(rows).decode()))
            if trim:
                connection.execute(_TRIM, (self._controller, MAX_LINES))

        await self._store.write(write)
        del self._waiting[: len(rows)]
