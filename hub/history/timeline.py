"""The changes of many entities in one order of time."""

import sqlite3
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hub.access import Caller
from hub.entities.health import ALARMS
from hub.history.aggregates import Span
from hub.history.recorder import ALERT, Recorder
from hub.history.series_queries import JSON_VALUE, Series, fetch, microseconds, series_of
from hub.model import Entity, Kind, Value

EVENT_FIELDS = {
    "on", "open", "locked", "motion", "occupancy", "presence", "running", "playing", "mode", "home", "fault", "event",
    ALERT, *ALARMS,
}  # fmt: skip
"""What a person would say happened, as opposed to what was measured."""
FIRST_WINDOW = 3600

_EARLIER = "FROM history AS earlier WHERE series = {0}.series AND at < {0}.at"
# A first reading is no event. `from` is looked up only for the rows that are kept.
_NEWEST = f"""SELECT json_group_array(json_array(
    at, place, {JSON_VALUE.format("before")}, {JSON_VALUE.format("value")}, command
)) FROM (SELECT *, (SELECT value {_EARLIER.format("newest")} ORDER BY at DESC LIMIT 1) AS before FROM (
    SELECT wanted.key AS place, series, at, history.value, command
    FROM json_each(:series) AS wanted CROSS JOIN history ON series = wanted.value AND at BETWEEN :start AND :end
    WHERE command IS NOT 0 OR EXISTS (SELECT 1 {_EARLIER.format("history")})
    ORDER BY at DESC LIMIT :limit
) AS newest)"""
_IN_ORDER = f"""SELECT json_group_array(json_array(at, place, NULL, {JSON_VALUE.format("value")}, command)) FROM (
    SELECT wanted.key AS place, at, history.value, command
    FROM json_each(:series) AS wanted CROSS JOIN history
    ON series = wanted.value AND at BETWEEN iif(wanted.key = 0, :resume, :start) AND :end LIMIT :limit
)"""
_COMMANDS = """SELECT json_group_array(json_array(at, id, caller, tool, outcome)) FROM (
    SELECT at, id, caller, tool, (
        SELECT outcome FROM outcomes WHERE command = commands.id ORDER BY details ->> 'ms' ISNULL, rowid LIMIT 1
    ) AS outcome
    FROM commands WHERE id >= :first AND id < :end AND (:own ISNULL OR caller = :own) ORDER BY id DESC LIMIT :limit
)"""

_FAILURES = """SELECT json_group_object(entity, json_array(ignored, failed)) FROM (
    SELECT result.value ->> 'id' AS entity,
        count(DISTINCT iif(result.value ->> 'outcome' = 'unconfirmed', command, NULL)) AS ignored,
        count(DISTINCT iif(result.value ->> 'outcome' = 'failed', command, NULL)) AS failed
    FROM outcomes, json_each(details, '$.results') AS result
    WHERE command >= :first AND command < :end AND outcome IN ('unconfirmed', 'failed')
    AND result.type = 'object' AND entity NOTNULL GROUP BY entity
)"""


class Entry(NamedTuple):
    """One change on a timeline."""

    at: float
    series: Series
    before: Value
    value: Value
    command: int | None


class Command(NamedTuple):
    """One command on a timeline. It has no outcome if it was cut short."""

    at: float
    command: int
    caller: str
    tool: str
    outcome: str | None


def readable_series(
    recorder: Recorder, caller: Caller, entities: Iterable[Entity], field: str | None, events: bool = False
) -> Iterator[Series]:
    """Yield the series of one field, or those of events, or all."""
    for entity in entities:
        if events and (entity.secondary or entity.device.kind is Kind.GROUP):  # It would repeat others.
            continue
        for series in series_of(recorder, entity.id):
            name = series.field
            if may_read(caller, name) and (name == field if field else not events or name in EVENT_FIELDS):
                yield series


def may_read(caller: Caller, field: str) -> bool:
    """An alert's text, like its rule's name, may tell of other rooms."""
    return field != ALERT or not caller.limited


def read_newest(connection: sqlite3.Connection, series: Sequence[Series], span: Span, limit: int) -> list[Entry]:
    """Return the last changes of a span, oldest first. Looking back in growing steps spares reading it all."""
    entries: list[Entry] = []
    first, end = map(microseconds, span)
    window = microseconds(FIRST_WINDOW)
    while end >= first and len(entries) < limit:
        start = max(first, end - window)
        entries += _entries(connection, _NEWEST, series, start=start, end=end, limit=limit - len(entries))
        end, window = start - 1, window * 4
    return sorted(entries, key=lambda entry: entry.at)


def read_in_order(
    connection: sqlite3.Connection, series: Sequence[Series], span: Span, resume: float, limit: int
) -> list[Entry]:
    """Return the first changes of a span, series by series. The first series begins at `resume`."""
    start, end = map(microseconds, span)
    return _entries(connection, _IN_ORDER, series, start=start, end=end, resume=microseconds(resume), limit=limit)


def read_commands(connection: sqlite3.Connection, span: Span, own: str | None, limit: int) -> list[Command]:
    """Return the last commands of a span, of everyone or of one caller."""
    return [
        Command(*row) for row in fetch(connection, _COMMANDS, own=own, limit=limit, **_command_ids(connection, span))
    ]


def count_failures(connection: sqlite3.Connection, span: Span) -> dict[str, tuple[int, int]]:
    """Return how many commands of a span each entity ignored, and how many failed."""
    found: dict[str, tuple[int, int]] = fetch(connection, _FAILURES, **_command_ids(connection, span))
    return found


def _command_ids(connection: sqlite3.Connection, span: Span) -> dict[str, int]:
    """Ids rise with time, which spares the audit log an index."""

    def time_of(command: int) -> float:
        return float(connection.execute("SELECT at FROM commands WHERE id >= ? LIMIT 1", (command,)).fetchone()[0])

    ids = range(connection.execute("SELECT coalesce(max(id), -1) + 1 FROM commands").fetchone()[0])
    first, end = (bisect_left(ids, at, key=time_of) for at in span)
    return {"first": first, "end": end}


def _entries(connection: sqlite3.Connection, sql: str, series: Sequence[Series], **parameters: int) -> list[Entry]:
    found = fetch(connection, sql, series=[each.number for each in series], **parameters)
    return [Entry(at / 1e6, series[place], *rest) for at, place, *rest in found]
