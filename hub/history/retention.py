"""Keeps the history bounded: old numbers are thinned, and older changes dropped."""

import asyncio
import sqlite3
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

from hub.errors import StoreError
from hub.history.series_queries import chunks, microseconds
from hub.settings import HubSettings
from hub.store import Store

HOUR, DAY = 3600, 86400
FIRST_AFTER, THEN_EVERY = 600, 6 * HOUR
MAX_ADVANCE = 2 * DAY
_Step = Callable[[float], Awaitable[object]]

# The last change before the cut stays, since it says what the value has been ever since.
_DROP = """DELETE FROM history WHERE series = :series
    AND at < (SELECT max(at) FROM history WHERE series = :series AND at <= :drop)"""
_OLD = "series = :series AND at >= :start AND at < :end"
_NUMBERS = f"{_OLD} AND typeof(value) IN ('integer', 'real')"
_EACH_HOUR = f"FROM history WHERE {_NUMBERS} GROUP BY at / {HOUR * 10**6}"
_THIN = f"""DELETE FROM history WHERE {_NUMBERS} AND coalesce(command, 0) = 0 AND at NOT IN (
    SELECT at FROM (SELECT at, min(value) {_EACH_HOUR}) UNION SELECT at FROM (SELECT at, max(value) {_EACH_HOUR})
    UNION SELECT max(at) {_EACH_HOUR})"""


class Retention:
    """Thins and drops old changes, a few times a day. The audit log and the long-term figures are not its concern."""

    def __init__(self, store: Store, home: Callable[[], HubSettings]) -> None:
        self._store = store
        self._home = home
        self._marks = store.documents("retention", float)

    async def run(self, sum_up: _Step, expiries: Sequence[_Step]) -> None:
        """`sum_up` comes first, while the changes are there. `expiries` get a time that no leap of the clock moves."""
        await asyncio.sleep(FIRST_AFTER)
        while True:
            with suppress(StoreError):
                await sum_up(now := time.time())
                await self.prune(now)
                for expire in expiries:
                    await expire(self._marks["now"])
            await asyncio.sleep(THEN_EVERY)

    async def prune(self, now: float) -> None:
        """Of each hour of old numbers, keep the lowest, the highest, the last and those that a command set."""
        # A clock that leaps years ahead must not take the history with it.
        now, home = min(now, self._marks.get("now", now) + MAX_ADVANCE), self._home()
        thin_from, thin_to = self._marks.get("thinned", 0), (now - home.full_history_days * DAY) // HOUR * HOUR
        drop, start, end = map(microseconds, (now - home.history_days * DAY, thin_from, thin_to))
        bounds = {"drop": drop, "start": start, "end": end}
        [(last,)] = self._store.read("SELECT coalesce(max(id), 0) FROM series")
        for some in chunks(range(1, last + 1), 10):  # A few at a time, so that no command waits long for its record.
            await self._store.write(partial(_prune, some, bounds))
        await self._marks.put("now", now)
        await self._marks.put("thinned", thin_to)


def _prune(series: Sequence[int], bounds: dict[str, int], connection: sqlite3.Connection) -> None:
    for statement in (_DROP, _THIN):
        connection.executemany(statement, [bounds | {"series": number} for number in series])
