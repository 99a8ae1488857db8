"""Adds up series over any span: from the long-term figures where they fit, and from the history for the rest.

These functions run on a scan's thread.
"""

import sqlite3
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise

from hub.errors import Refused
from hub.history.aggregates import Figures, Record, Span, edges_within, merge, remainder, summarise
from hub.history.recorder import Recorder
from hub.history.rollups import DAY, ENERGY_FIELDS, HOUR, HOURLY_FIELDS, MONTH, SUMS, Period
from hub.history.series_queries import Series, as_json, fetch, first_change, read_records
from hub.history.tariff import Tariff

MAX_CHANGES = 3_000_000
_Part = tuple[int, float | None]
"""The id of a period, and for an hour its price."""

_PERIODS = """SELECT json_group_array(json_array(level, since, until)) FROM json_each(:spans) AS span
    CROSS JOIN periods ON level = :level AND until > span.value ->> 0 AND until <= span.value ->> 1
    AND since >= span.value ->> 0 AND (:tariff = '' OR level = 0 OR tariff = :tariff)"""
# Grouping by the key of the outer table needs no sorting, which would take longer than the sums.
_PREPARE = """PRAGMA temp_store = MEMORY;
    CREATE TEMP TABLE IF NOT EXISTS chosen (number INTEGER PRIMARY KEY);
    CREATE TEMP TABLE IF NOT EXISTS parts (id INTEGER PRIMARY KEY, price REAL);
    DELETE FROM chosen; DELETE FROM parts"""
_ADD_UP = f"""WITH sums (key, covered, total, low, high, count, cost) AS (
    SELECT {{key}}, {SUMS} FROM {{tables}} CROSS JOIN statistics ON period = id AND series = number GROUP BY {{key}}
) SELECT json_group_object(CAST(key AS TEXT), json_array(covered, total, low, high, count, cost)) FROM sums"""
_BY_SERIES = _ADD_UP.format(key="number", tables="chosen CROSS JOIN parts")
_BY_PERIOD = _ADD_UP.format(key="id", tables="parts CROSS JOIN chosen")
_TOTALS = """SELECT json_group_object(CAST(id AS TEXT), json_array(
    covered, total, low, high, count, coalesce(price * total, cost)
)) FROM parts CROSS JOIN field_totals ON period = id AND field = :field"""
_OTHERS = "SELECT json_group_array(id) FROM series WHERE field = :field AND id NOT IN chosen"
_FIRST_HOUR = f"""SELECT since FROM periods CROSS JOIN statistics ON period = id AND series = ?
    WHERE level = {HOUR} AND until > ? AND until <= ? + 3600 AND (covered OR total) ORDER BY until LIMIT 1"""


def add_up(
    connection: sqlite3.Connection,
    recorder: Recorder,
    tariff: Tariff,
    series: Sequence[Series],
    bounds: Sequence[float],
    by_series: bool,
) -> dict[int, Figures]:
    """Return the figures of series of one field, by their number or else by the index of each bucket."""
    sums: defaultdict[int, Figures] = defaultdict(Figures)
    field = series[0].field
    priced = bool(tariff.name) and field in ENERGY_FIELDS
    periods, rest = _fit(connection, field, list(pairwise(bounds)), tariff.name if priced else "")
    parts = [(each.id, tariff.price(*each[1:]) if priced and each.level == HOUR else None) for each in periods]
    numbers = [each.number for each in series]
    _choose(connection, numbers, parts)
    if by_series:
        sums.update(fetch(connection, _BY_SERIES, dict[int, Figures]))
    else:
        buckets = {period.id: bisect_right(bounds, period.since) - 1 for period in periods}
        for period, figures in _by_period(connection, field, numbers, parts).items():
            sums[buckets[period]].add(figures)
    for start, end in merge(rest):
        edges = edges_within(bounds, start, end)
        if priced:
            recorded = min(end, first_change(connection, numbers))
            edges = sorted({*edges, *tariff.hours(max(start, recorded), end)})
        price = cache(tariff.price)
        records = _limited(read_records(connection, recorder, series, (start, end)))
        groups: Iterable[Iterable[Record]] = ([record] for record in records) if by_series else [records]
        for place, some in enumerate(groups):
            for index, figures in summarise(field, some, edges).items():
                figures.cost = figures.total * price(edges[index], edges[index + 1]) if priced else 0
                sums[series[place].number if by_series else bisect_right(bounds, edges[index]) - 1].add(figures)
    return sums


def counts_from(connection: sqlite3.Connection, meter: Series, start: float) -> float:
    """Return when a meter began, or `start` if earlier. Once summed up, to the hour: history is thinned and dropped."""
    if (first := first_change(connection, [meter.number])) > start:
        (hour,) = connection.execute(_FIRST_HOUR, (meter.number, start, first)).fetchone() or (first,)
        first = min(first, hour)
    return max(first, start)


def _choose(connection: sqlite3.Connection, series: list[int], parts: list[_Part]) -> None:
    connection.executescript(_PREPARE)
    connection.execute("INSERT INTO parts SELECT value ->> 0, value ->> 1 FROM json_each(?)", (as_json(parts),))
    connection.execute("INSERT INTO chosen SELECT value FROM json_each(?)", (as_json(series),))


def _by_period(connection: sqlite3.Connection, field: str, series: list[int], parts: list[_Part]) -> dict[int, Figures]:
    """For most of a field's series it is quicker to take the others from its total. A minimum allows no such thing."""
    others = fetch(connection, _OTHERS, field=field)
    totals: dict[int, Figures] = {}
    if len(others) < len(series):
        totals = fetch(connection, _TOTALS, dict[int, Figures], field=field)
        totals = {period: figures for period, figures in totals.items() if not others or figures.low is None}
        _choose(connection, others, [part for part in parts if part[0] in totals])
        for period, figures in fetch(connection, _BY_PERIOD, dict[int, Figures]).items():
            totals[period].remove(figures)
        _choose(connection, series, [part for part in parts if part[0] not in totals])
    return totals | dict(fetch(connection, _BY_PERIOD, dict[int, Figures]))


def _limited(records: Iterable[Record]) -> Iterator[Record]:
    changes = 0
    for record in records:
        if (changes := changes + len(record[0])) > MAX_CHANGES:
            why = f"That takes more than {MAX_CHANGES:,} changes that are not summed up."
            raise Refused(f"{why} Ask for fewer entities or a shorter time; after an upgrade, try again later.")
        yield record


def _fit(connection: sqlite3.Connection, field: str, spans: list[Span], tariff: str) -> tuple[list[Period], list[Span]]:
    """Fill the spans with the longest periods that lie within them. Return those, and what is left."""
    periods: list[Period] = []
    for level in (MONTH, DAY, HOUR) if field in HOURLY_FIELDS else (MONTH, DAY):
        found = fetch(connection, _PERIODS, list[Period], spans=spans, level=level, tariff=tariff)
        periods += found
        spans = remainder(spans, (period[1:] for period in found))
    return periods, spans
