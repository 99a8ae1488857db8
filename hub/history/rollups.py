"""Sums up the history by hour, day and month, into figures that outlive it."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import astuple

from hub.entities.registry import Registry, Status
from hub.errors import StoreError
from hub.history.aggregates import METER, spans_without, summarise
from hub.history.recorder import ALERT, Recorder
from hub.history.series_queries import (
    CHUNK,
    Series,
    as_json,
    chunks,
    first_change,
    read_connections,
    read_records,
    series_of,
)
from hub.history.tariff import Tariff
from hub.settings import HubSettings
from hub.store import Store
from hub.times import end_of

HOUR, DAY, MONTH = range(3)
ENERGY_FIELDS = METER, "power"
HOURLY_FIELDS = frozenset({*ENERGY_FIELDS, "temperature", "humidity", "illuminance", "co2"})
"""These change all day long. Other fields are summed up by the day, and their few changes answer for its parts."""
TOTALLED_FIELDS = sorted({*HOURLY_FIELDS, "on", "open", "motion"})
"""A house may have hundreds of these."""
FIRST_AFTER, THEN_EVERY = 2.0, 60.0
ROLL_UP_CHUNK = 500
SUMS = (
    "total(covered), total(total), min(low), max(high), coalesce(sum(count), 0), total(coalesce(price * total, cost))"
)

_INSERT = f"""INSERT OR REPLACE INTO statistics
    SELECT {", ".join(f"value ->> {column}" for column in range(8))} FROM json_each(?)"""
_ROLL_UP = f"""WITH parts AS MATERIALIZED (SELECT value ->> 0 AS id, value ->> 1 AS price FROM json_each(?2))
    INSERT OR REPLACE INTO statistics SELECT ?1, series, {SUMS}
    FROM parts CROSS JOIN statistics ON period = parts.id AND series IN (SELECT value FROM json_each(?3))
    GROUP BY series"""
ADD_UP_FIELDS = f"""INSERT OR REPLACE INTO field_totals SELECT period, field, {SUMS}
    FROM (SELECT NULL AS price) CROSS JOIN statistics CROSS JOIN series ON id = series
    WHERE period IN (SELECT value FROM json_each(?1)) AND field IN (SELECT value FROM json_each(?2))
    GROUP BY period, field"""
_FORGET_TOTALS = "DELETE FROM field_totals WHERE field IN (SELECT value ->> 1 FROM json_each(?))"
_CONVERT = """UPDATE statistics SET total = total * :factor + covered * :offset,
    low = round(low * :factor + :offset, 2), high = round(high * :factor + :offset, 2)
    WHERE low NOTNULL AND period IN (SELECT id FROM periods) AND series IN (
        SELECT series.id FROM json_each(:series) AS pair
        JOIN series ON entity = pair.value ->> 0 AND field = pair.value ->> 1)"""


class Period(NamedTuple):
    """An hour, a day or a month, as the hub's time zone had it when it was summed up."""

    level: int
    since: int
    until: int

    @property
    def id(self) -> int:
        """Known before its row exists, and short, since each of its figures repeats it."""
        return self.level << 28 | self.since // 60


class Rollups:
    """Sums up each period once it is over, oldest first, and so also fills in a store that has history and no figures.

    It works in small transactions. A period is marked done only when it is whole, so an interruption costs at most a
    day's work, and until then a question about it is answered from the history.
    """

    def __init__(
        self,
        registry: Registry,
        store: Store,
        recorder: Recorder,
        home: Callable[[], HubSettings],
        tariff: Callable[[], Tariff],
    ) -> None:
        self._registry = registry
        self._store = store
        self._recorder = recorder
        self._home = home
        self._tariff = tariff
        self._marks = store.documents("retention", float)
        self._working, self._reconnected = asyncio.Lock(), asyncio.Event()
        registry.connections.subscribe(self._connected)

    async def run(self) -> None:
        await asyncio.sleep(FIRST_AFTER)
        while True:
            self._reconnected.clear()
            with suppress(StoreError):
                await self.catch_up(time.time())
            with suppress(TimeoutError):
                await asyncio.wait_for(self._reconnected.wait(), THEN_EVERY)

    async def catch_up(self, now: float) -> None:
        """Sum up all that ended before `now`."""
        async with self._working:
            await self._recorder.flush()
            tariff = self._tariff()
            await self._forget_after(now)
            if tariff.name:  # First, so that no month is added up from days at other prices.
                await self._roll_up_again(self._periods("level > 0 AND tariff != ?", tariff.name), tariff)
            await self._spread_closed_gaps(now, tariff)
            start = self._done_until(HOUR) or await self._first_hour(now)
            while start and (bounds := _hours_over(start, now, tariff))[1:]:
                await self._sum_up(bounds, tariff)
                start = bounds[-1]

    def _connected(self, status: Status) -> None:
        if status.online:
            self._reconnected.set()

    async def _first_hour(self, now: float) -> int | None:
        """Changes from before the retention's limit only say what held since, or come from a clock that was not set."""
        series = await self._series()
        first = await self._store.scan(lambda connection: first_change(connection, [each.number for each in series]))
        if first > now:
            return None
        home = self._home()
        return end_of("hour", max(first, now - (home.history_days + 1) * 86400, 7200) - 3600, home.timezone)

    async def _sum_up(self, bounds: list[int], tariff: Tariff) -> None:
        """Do these hours, which are of one day, and the day and the month that end with them."""
        start, end = bounds[0], bounds[-1]
        periods = hours = [Period(HOUR, *span) for span in pairwise(bounds)]
        for level, unit in ((DAY, "day"), (MONTH, "month")):
            if end == end_of(unit, start, tariff.zone):
                first = self._periods("level = 0 ORDER BY until LIMIT 1") or hours
                periods = [*periods, Period(level, self._done_until(level) or first[0].since, end)]
        await self._store.write(partial(_delete, periods))
        series = await self._series()
        hourly = await self._series(lambda each: each.field in HOURLY_FIELDS)
        await self._summarise(hourly, hours)
        for period in periods[len(hours) :]:
            await self._roll_up(period, hourly if period.level == DAY else series, tariff, periods)
            if period.level == DAY:
                await self._summarise(await self._series(lambda each: each.field not in HOURLY_FIELDS), [period])
        await self._add_up_fields(periods, TOTALLED_FIELDS)
        await self._store.write(partial(_mark_done, periods, tariff))

    async def _add_up_fields(self, periods: Sequence[Period], fields: Sequence[str]) -> None:
        for period in periods:
            await self._store.execute(ADD_UP_FIELDS, (as_json([period.id]), as_json(fields)))

    async def _summarise(self, series: Sequence[Series], periods: Sequence[Period]) -> None:
        bounds = [periods[0].since, *(period.until for period in periods)]

        def read(chunk: Sequence[Series], connection: sqlite3.Connection) -> str:
            records = zip(chunk, read_records(connection, self._recorder, chunk, (bounds[0], bounds[-1])), strict=True)
            found = ((one.number, summarise(one.field, [record], bounds)) for one, record in records)
            return as_json([(periods[i].id, number, *astuple(each[i])) for number, each in found for i in each])

        for chunk in chunks(series, CHUNK):
            await self._store.execute(_INSERT, (await self._store.scan(partial(read, chunk)),))

    async def _roll_up(
        self, period: Period, series: Sequence[Series], tariff: Tariff, unmarked: Sequence[Period] = ()
    ) -> None:
        """Add up a day's hours, at their prices, or a month's days."""
        parts = self._periods("level = ? AND until > ? AND until <= ?", period.level - 1, period.since, period.until)
        parts += [each for each in unmarked if each.level == period.level - 1]
        priced = as_json([(each.id, tariff.price(*each[1:]) if each.level == HOUR else None) for each in parts])
        for chunk in chunks(series, ROLL_UP_CHUNK):
            await self._store.execute(_ROLL_UP, (period.id, priced, as_json([each.number for each in chunk])))

    async def _roll_up_again(self, periods: list[Period], tariff: Tariff) -> None:
        if not periods:
            return
        series = await self._series(lambda each: each.field in ENERGY_FIELDS)
        for period in sorted(periods):
            await self._roll_up(period, series, tariff)
            await self._add_up_fields([period], ENERGY_FIELDS)
            await self._store.write(partial(_mark_done, [period], tariff))

    async def _spread_closed_gaps(self, now: float, tariff: Tariff) -> None:
        """What a meter counted in a gap is known only afterwards, so the hours that were done meanwhile are redone."""
        checked = min(self._marks.get("gaps", 0), now)
        online = self._recorder.connections(self._registry.controllers)
        found = await self._store.scan(lambda connection: read_connections(connection, online.values(), (checked, now)))
        closed = [(name, a, b) for name in online for a, b in spans_without(found[online[name]]) if checked < b <= now]
        for name, start, end in closed:
            if hours := self._periods("level = 0 AND until > ? AND since < ? ORDER BY until", start, end):
                series = await self._series(lambda each: each.field == METER)
                meters = [each for each in series if each.entity_id.startswith(f"{name}.")]
                for some in chunks(hours, 24):
                    await self._summarise(meters, some)
                    await self._add_up_fields(some, [METER])
                wider = self._periods("level > 0 AND until > ? AND since < ?", start, end)
                await self._roll_up_again(wider, tariff)
        if closed:
            await self._marks.put("gaps", now)

    async def _forget_after(self, now: float) -> None:
        """The clock was set back. Only what can be summed up again is given up, in case it is the clock that errs."""
        limit = max(now, self._marks.get("thinned", 0))
        future = self._periods("level IN (0, 1, 2) AND until > ? ORDER BY until DESC, level DESC", limit)
        for some in chunks(future, 24):
            await self._store.write(partial(_delete, some))

    async def _series(self, wanted: Callable[[Series], bool] = lambda _: True) -> list[Series]:
        """Return those of entities, in the store's order. Controllers' own series and alerts have no figures."""
        ids = (name for name in list(self._recorder.series) if "." in name)
        series = (each for name in ids for each in series_of(self._recorder, name) if each.field != ALERT)
        return await asyncio.to_thread(sorted, filter(wanted, series), key=lambda each: each.number)

    def _done_until(self, level: int) -> int | None:
        until: int | None = self._store.read("SELECT max(until) FROM periods WHERE level = ?", (level,))[0][0]
        return until

    def _periods(self, test: str, *parameters: object) -> list[Period]:
        sql = f"SELECT level, since, until FROM periods WHERE {test}"
        return [Period(*row) for row in self._store.read(sql, parameters)]


def convert_temperatures(connection: sqlite3.Connection, series: Sequence[tuple[str, str]], unit: str) -> None:
    """Convert the figures of these fields, given by entity id and name, from the other unit into this one."""
    factor, offset = (1.8, 32.0) if unit == "F" else (1 / 1.8, -32 / 1.8)
    connection.execute(_CONVERT, {"series": as_json(series), "factor": factor, "offset": offset})
    connection.execute(_FORGET_TOTALS, (as_json(series),))  # Those periods are then added up series by series.


def _hours_over(start: int, now: float, tariff: Tariff) -> list[int]:
    """Return the bounds of the hours from `start` that are over, up to the end of its day."""
    return [int(edge) for edge in tariff.hours(start, end_of("day", start, tariff.zone)) if edge < now]


def _delete(periods: Sequence[Period], connection: sqlite3.Connection) -> None:
    ids = as_json([period.id for period in periods])
    for table, column in (("periods", "id"), ("statistics", "period"), ("field_totals", "period")):
        connection.execute(f"DELETE FROM {table} WHERE {column} IN (SELECT value FROM json_each(?))", (ids,))


def _mark_done(periods: Sequence[Period], tariff: Tariff, connection: sqlite3.Connection) -> None:
    rows = [(period.id, *period, tariff.name if period.level else "") for period in periods]
    connection.executemany("INSERT OR REPLACE INTO periods VALUES (?, ?, ?, ?, ?)", rows)
