"""One entity's history in buckets of any length, as for a chart. Pure."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, time, timedelta
from itertools import pairwise, takewhile
from typing import Any

from hub.errors import Refused
from hub.history.aggregates import METER, WATT_SECONDS_PER_KWH, Reading, Span, held, overlaps, share, summarise
from hub.history.meter_selection import gives_kwh
from hub.model import Entity
from hub.units import tidy

MAX_BUCKETS = 400
MAX_STATES = 20
DAY = 86400


def edges(since: datetime, until: datetime, seconds: float) -> list[float]:
    """Return where buckets begin and end. Whole days run from local midnight, however long the clocks make them."""
    start, end = since.timestamp(), until.timestamp()
    if not seconds or (end - start) / seconds > MAX_BUCKETS:
        raise Refused(f"That makes more than {MAX_BUCKETS} buckets. Choose a longer `bucket` or a shorter time.")
    midnight = datetime.combine(since.date(), time(), since.tzinfo)
    steps = range(1, MAX_BUCKETS + 2)
    if seconds % DAY:
        first = start - (start - midnight.timestamp()) % seconds
        inner = (first + step * seconds for step in steps)
    else:
        inner = ((midnight + timedelta(seconds=step * seconds)).timestamp() for step in steps)
    return [start, *takewhile(lambda edge: edge < end, inner), end]


def buckets(
    entity: Entity, field: str, readings: Sequence[Reading], gaps: Sequence[Span], bounds: Sequence[float]
) -> list[dict[str, Any]]:
    """Return a summary of one field for each bucket. One of which nothing is known is empty."""
    if any(isinstance(value, bool | str) for _, value in readings):
        return _of_states(readings, gaps, bounds)
    summaries: list[dict[str, Any]] = [{} for _ in bounds[1:]]
    energy = gives_kwh(entity, field)
    for index, figures in summarise(field if energy else "", [(readings, gaps)], bounds).items():
        summaries[index] = figures.as_number()
        if energy:
            summaries[index]["kwh"] = tidy(figures.total / (1 if field == METER else WATT_SECONDS_PER_KWH), 3)
    return summaries


def coverage(known_since: float, gaps: Sequence[Span], bounds: Sequence[float]) -> list[float]:
    """Return the share of each bucket that is on record."""
    found = summarise("", [([(known_since, True)], gaps)], bounds)
    return [share(found[i].covered, b - a) if i in found else 0 for i, (a, b) in enumerate(pairwise(bounds))]


def _of_states(readings: Sequence[Reading], gaps: Sequence[Span], bounds: Sequence[float]) -> list[dict[str, Any]]:
    milliseconds: list[Counter[str]] = [Counter() for _ in bounds[1:]]
    for start, stop, value in held(readings, gaps, bounds):
        state = str(value).lower() if isinstance(value, bool) else str(value)[:100]
        for index, seconds in overlaps(start, stop, bounds):
            milliseconds[index][state] += round(seconds * 1000)
    shown = ({state: tidy(ms / 1000, 1) for state, ms in each.most_common(MAX_STATES) if ms} for each in milliseconds)
    return [{"seconds": each} if each else {} for each in shown]
