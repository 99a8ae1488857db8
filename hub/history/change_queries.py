"""Reads recorded changes and gaps back."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import NamedTuple

from hub.errors import Refused, StoreError
from hub.history.aggregates import Span, merge
from hub.history.recorder import FOUND_ON_CONNECTING, Recorder
from hub.history.series_queries import first_change, microseconds, read_connections
from hub.model import Entity, Value
from hub.store import Store

MAX_ROWS = 500_000
DEVICE_AWAY = "the device was unavailable"
_BEFORE = "SELECT at, value, command FROM history WHERE series = ? AND at < ? ORDER BY at DESC LIMIT 1"
_WITHIN = "SELECT at, value, command FROM history WHERE series = ? AND at BETWEEN ? AND ? ORDER BY at DESC LIMIT ?"


class Row(NamedTuple):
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


async def flush_if_possible(recorder: Recorder) -> None:
    with suppress(StoreError):  # What is already stored can still be read.
        await recorder.flush()


async def read_changes(
    store: Store,
    recorder: Recorder,
    entity_id: str,
    since: float,
    until: float,
    fields: Collection[str] | None = None,
    newest: int | None = None,
    gaps: bool = False,
) -> list[Row]:
    """Return changes oldest first, beginning with each field's last value before `since`.

    With `newest`, stop at that many for each field, and leave out the earlier value of a field that was cut.
    With `gaps`, `available` is false also while the hub or the controller was away.
    """
    await flush_if_possible(recorder)
    series = {name: number for name, number in recorder.series_of(entity_id).items() if not fields or name in fields}
    start, end = microseconds(since), microseconds(until)

    def query(connection: sqlite3.Connection) -> list[Row]:
        rows: list[Row] = []
        for name, number in series.items():
            found = connection.execute(_WITHIN, (number, start, end, newest or MAX_ROWS + 1)).fetchall()
            if len(found) != newest:
                found += connection.execute(_BEFORE, (number, start))
            rows += [Row(at / 1e6, name, bool(v) if type(v) is bytes else v, by) for at, v, by in reversed(found)]
            if len(rows) > MAX_ROWS:
                raise Refused(f"That is more than {MAX_ROWS:,} changes. Ask for one field, or a shorter time.")
        return rows

    rows = await store.scan(query)
    if gaps:
        rows = [row for row in rows if row.field != "available"]
        for away, back in spans_of(await read_entity_gaps(store, recorder, entity_id, (since, until))):
            rows.append(Row(away, "available", False, FOUND_ON_CONNECTING))
            rows += [Row(back, "available", True, FOUND_ON_CONNECTING)] if back <= until else []
    return sorted(rows, key=lambda row: row.at)


async def read_gaps(store: Store, series: dict[str, int], span: Span) -> list[Gap]:
    """Return the gaps that touch a span, oldest first, given the `online` or `available` series of each subject."""
    found = await store.scan(lambda connection: read_connections(connection, series.values(), span))
    gaps: list[Gap] = []
    for subject, number in series.items():
        for (start, value), (end, _) in pairwise([*found[number], (math.inf, True)]):
            if value is not True and start < span[1] and end > span[0]:
                reason = value if isinstance(value, str) else DEVICE_AWAY
                if gaps and (last := gaps[-1]) == (subject, last.start, start, reason):
                    start = gaps.pop().start
                gaps.append(Gap(subject, start, end, reason))
    return sorted(gaps, key=lambda gap: gap.start)


async def read_entity_gaps(store: Store, recorder: Recorder, entity_id: str, span: Span) -> list[Gap]:
    series = recorder.connections([entity_id.partition(".")[0]])
    if own := recorder.series_of(entity_id).get("available"):
        series[entity_id] = own
    return await read_gaps(store, series, span)


async def recorded_since(store: Store, recorder: Recorder, entities: Sequence[Entity]) -> dict[str, float]:
    """Return when the record of these entities begins, by controller. Infinity if it has not."""

    def query(connection: sqlite3.Connection) -> dict[str, float]:
        series: defaultdict[str, list[int]] = defaultdict(list)
        for entity in entities:
            series[entity.controller] += islice(recorder.series_of(entity.id).values(), 1)
        return {name: first_change(connection, numbers) for name, numbers in series.items()}

    return await store.scan(query)


def spans_of(gaps: Iterable[Gap]) -> list[Span]:
    return merge((gap.start, gap.end) for gap in gaps)
