"""Reads many series at once. These functions run on a scan's thread.

Each query returns one JSON text, because every row that is fetched must win the interpreter lock back from the loop.
Each series is decoded only when its turn comes, because the decoder and the garbage collector do not give the lock up.
"""

import math
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import msgspec

from hub.history.aggregates import METER, Reading, Record, Span, merge, spans_without
from hub.history.recorder import Recorder

T = TypeVar("T")
CHUNK = 50
JSON_VALUE = "CASE {0} WHEN x'01' THEN json('true') WHEN x'' THEN json('false') ELSE {0} END"

_FIRST_CHANGE = "SELECT min((SELECT min(at) FROM history WHERE series = wanted.value)) FROM json_each(?) AS wanted"
_NEAREST = "SELECT at FROM history WHERE series = wanted.value AND"
_AROUND = f"""SELECT json_group_array(json((
    SELECT json_group_array(json_array(at, {JSON_VALUE.format("history.value")})) FROM history
    WHERE series = wanted.value AND at BETWEEN coalesce(({{before}}), 0) AND coalesce(({{after}}), :end)
))) FROM json_each(:series) AS wanted"""
_PLAIN = _AROUND.format(before=f"{_NEAREST} at < :start ORDER BY at DESC LIMIT 1", after="NULL")
# A meter's rise depends on two earlier readings, and in a gap on the next one.
_METERS = _AROUND.format(
    before=f"{_NEAREST} at < :start AND history.value NOTNULL ORDER BY at DESC LIMIT 1 OFFSET 1",
    after=f"{_NEAREST} at > :end AND history.value NOTNULL ORDER BY at LIMIT 1",
)
_WHOLE_GAPS = _AROUND.format(
    before=f"{_NEAREST} at < :start AND history.value = x'01' ORDER BY at DESC LIMIT 1",
    after=f"{_NEAREST} at > :end AND history.value = x'01' ORDER BY at LIMIT 1",
)


class Series(msgspec.Struct, frozen=True, gc=False):
    """One field of one entity, with its number in the store."""

    number: int
    entity_id: str
    field: str


def series_of(recorder: Recorder, entity_id: str) -> list[Series]:
    # The loop may add one meanwhile.
    return [Series(number, entity_id, field) for field, number in list(recorder.series_of(entity_id).items())]


def gap_series(recorder: Recorder, entity_id: str) -> dict[str, int]:
    """Return the series that say when nothing was known of an entity, by its controller's name and its own id."""
    own = recorder.series_of(entity_id).get("available")
    return recorder.connections([entity_id.partition(".")[0]]) | ({entity_id: own} if own else {})


def read_records(
    connection: sqlite3.Connection, recorder: Recorder, series: Sequence[Series], span: Span
) -> Iterator[Record]:
    """Yield all that it takes to sum up each series over a span."""
    away: dict[int, list[Span]] = {}
    for chunk in chunks(series, CHUNK):
        flags = [set(gap_series(recorder, each.entity_id).values()) - {each.number} for each in chunk]
        new = read_connections(connection, {number for some in flags for number in some if number not in away}, span)
        away |= {number: spans_without(readings) for number, readings in new.items()}
        found = _read(connection, _METERS, [each.number for each in chunk if each.field == METER], span)
        found |= _read(connection, _PLAIN, [each.number for each in chunk if each.field != METER], span)
        for each, some in zip(chunk, flags, strict=True):
            yield _readings(found[each.number]), merge(gap for number in some for gap in away[number])


def read_connections(connection: sqlite3.Connection, series: Iterable[int], span: Span) -> dict[int, list[Reading]]:
    """Return the readings of series such as `online`, with both ends of each gap that touches the span."""
    return {number: _readings(raw) for number, raw in _read(connection, _WHOLE_GAPS, list(series), span).items()}


def first_change(connection: sqlite3.Connection, series: Sequence[int]) -> float:
    """Return when the earliest of these series begins. Infinity if none has a change."""
    (at,) = connection.execute(_FIRST_CHANGE, (as_json(series),)).fetchone()
    return math.inf if at is None else float(at / 1e6)


def fetch(connection: sqlite3.Connection, sql: str, shape: Any = Any, /, **parameters: object) -> Any:
    """Run a query whose one value is JSON. Lists among the parameters are passed as JSON."""
    given = {name: as_json(value) if isinstance(value, list) else value for name, value in parameters.items()}
    return msgspec.json.decode(connection.execute(sql, given).fetchone()[0], type=shape)


def as_json(data: object) -> str:
    return msgspec.json.encode(data).decode()


def microseconds(at: float) -> int:
    return round(at * 1e6)


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[first : first + size] for first in range(0, len(items), size))


def _read(connection: sqlite3.Connection, sql: str, series: list[int], span: Span) -> dict[int, msgspec.Raw]:
    start, end = map(microseconds, span)
    found = fetch(connection, sql, list[msgspec.Raw], series=series, start=start, end=end) if series else []
    return dict(zip(series, found, strict=True))


def _readings(raw: msgspec.Raw) -> list[Reading]:
    return [(at / 1e6, value) for at, value in msgspec.json.decode(raw)]
