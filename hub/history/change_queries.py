"""Reads recorded changes and gaps back."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from itertools import islice, pairwise
from typing import NamedTuple

from msgspec import Struct

from hub.errors import Refused, StoreError
from hub.history.aggregates import Span, merge
from hub.history.recorder import FOUND_ON_CONNECTING, Recorder
from hub.history.series_queries import T, first_change, gap_series, microseconds, read_connections
from hub.model import Entity, Value
from hub.store import Store

MAX_ROWS = 500_000
DEVICE_AWAY = "the device was unavailable"
_BEFORE = "SELECT at, value, command FROM history WHERE series = ? AND at < ? ORDER BY at DESC LIMIT 1"
_WITHIN = "SELECT at, value, command FROM history WHERE series = ? AND at BETWEEN ? AND ? ORDER BY at DESC LIMIT ?"


class Row(Struct, frozen=True, gc=False):
    """One change of one entity. `command` is None for a change from outside the hub."""

    at: float
    field: str
    value: Value
    command: int | None = None


class Gap(NamedTuple):
    """A time of which nothing is known, for a controller or an entity. One that is not over ends at infinity."""

    subject: str
    start: float
    end: float
    reason: str


async def scan_history(store: Store, recorder: Recorder, work: Callable[[sqlite3.Connection], T]) -> T:
    """Run a query that sees every change up to now."""
    with suppress(StoreError):  # What is already stored can still be read.
        await recorder.flush()
    return await store.scan(work)


async def read_changes(
    store: Store,
    recorder: Recorder,
    entity_id: str,
    since: float,
    until: float,
    fields: Collection[str],
    newest: int | None = None,
    gaps: bool = False,
) -> list[Row]:
    """Return changes oldest first, beginning with each field's last value before `since`.

    With `newest`, stop at that many for each field, and leave out the earlier value of a field that was cut.
    With `gaps`, `available` is false also while the hub or the controller was away.
    """
    series = [(name, number) for name, number in recorder.series_of(entity_id).items() if name in fields]
    start, end = microseconds(since), microseconds(until)

    def query(connection: sqlite3.Connection) -> list[Row]:
        rows: list[Row] = []
        for name, number in series:
            found = connection.execute(_WITHIN, (number, start, end, newest or MAX_ROWS + 1)).fetchall()
            if len(found) != newest:
                found += connection.execute(_BEFORE, (number, start))
            rows += [Row(at / 1e6, name, bool(v) if type(v) is bytes else v, by) for at, v, by in reversed(found)]
            if len(rows) > MAX_ROWS:
                raise Refused(f"That is more than {MAX_ROWS:,} changes. Ask for one field, or a shorter time.")
        if gaps:
            rows = [row for row in rows if row.field != "available"]
            for away, back in spans_of(read_gaps(connection, gap_series(recorder, entity_id), (since, until))):
                rows.append(Row(away, "available", False, FOUND_ON_CONNECTING))
                rows += [Row(back, "available", True, FOUND_ON_CONNECTING)] if back <= until else []
        return sorted(rows, key=lambda row: row.at)

    return await scan_history(store, recorder, query)


def read_gaps(connection: sqlite3.Connection, series: dict[str, int], span: Span) -> list[Gap]:
    """Return the gaps that touch a span, oldest first, given the `online` or `available` series of each subject."""
    found = read_connections(connection, series.values(), span)
    gaps: list[Gap] = []
    for subject, number in series.items():
        for (start, value), (end, _) in pairwise([*found[number], (math.inf, True)]):
            if value is not True and start < span[1] and end > span[0]:
                reason = value if isinstance(value, str) else DEVICE_AWAY
                if gaps and (last := gaps[-1]) == (subject, last.start, start, reason):
                    start = gaps.pop().start
                gaps.append(Gap(subject, start, end, reason))
    return sorted(gaps, key=lambda gap: gap.start)


def recorded_since(connection: sqlite3.Connection, recorder: Recorder, entities: Iterable[Entity]) -> dict[str, float]:
    """Return when the record of these entities begins, by controller. Infinity if it has not."""
    series: defaultdict[str, list[int]] = defaultdict(list)
    for entity in entities:
        series[entity.controller] += islice(recorder.series_of(entity.id).values(), 1)
    return {name: first_change(connection, numbers) for name, numbers in series.items()}


def spans_of(gaps: Iterable[Gap]) -> list[Span]:
    return merge((gap.start, gap.end) for gap in gaps)
