"""Sums up a field over spans of time. A value counts for as long as it held. Pure."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta
from itertools import pairwise, takewhile
from typing import Any

from hub.errors import Refused
from hub.history.reading import Row
from hub.model import Value
from hub.units import tidy

MAX_BUCKETS = 400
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


def summarise(field: str, rows: Sequence[Row], bounds: Sequence[float]) -> Iterator[dict[str, Any]]:
    """Yield one summary for each bucket. `rows` are this field's, with those of `available` among them."""
    moments, values = _timeline(field, rows)
    for start, end in pairwise(bounds):
        first, last = max(0, bisect_right(moments, start) - 1), bisect_right(moments, end)
        times = [*(max(start, moment) for moment in moments[first:last]), end]
        spans = [(value, b - a) for value, (a, b) in zip(values[first:last], pairwise(times), strict=True)]
        known = [(value, seconds) for value, seconds in spans if value is not None]
        numbers = [(value, held) for value, held in known if isinstance(value, int | float) and type(value) is not bool]
        if known and len(numbers) == len(known):
            yield _of_numbers(field, numbers)
        else:
            yield _of_states(known)


def _timeline(field: str, rows: Sequence[Row]) -> tuple[list[float], list[Value]]:
    value: Value = None
    available, values = True, []
    for row in rows:
        if row.field == field:
            value = row.value
        if row.field == "available":
            available = bool(row.value)
        elif row.field == field:
            available = True
        # A meter keeps counting while it cannot be reached; any other reading is then unknown.
        values.append(value if available or field in ("available", "energy") else None)
    return [row.at for row in rows], values


def _of_numbers(field: str, spans: Sequence[tuple[float, float]]) -> dict[str, Any]:
    values = [value for value, _ in spans]
    if field == "energy":
        # A fall to under half is a meter that was reset; a smaller one is a correction.
        used = (b if b < a / 2 else b - a for a, b in pairwise(values))
        return {"kwh": tidy(sum(used), 3)}
    held = [value for value, seconds in spans if seconds] or values
    seconds, area = sum(seconds for _, seconds in spans), sum(value * seconds for value, seconds in spans)
    summary = {"min": min(held), "max": max(held), "mean": tidy(area / seconds if seconds else values[-1])}
    return summary | ({"kwh": tidy(area / 3.6e6, 3)} if field == "power" else {})


def _of_states(spans: Sequence[tuple[Value, float]]) -> dict[str, Any]:
    held: Counter[str] = Counter()
    for value, seconds in spans:
        held[str(value).lower() if isinstance(value, bool) else str(value)[:100]] += round(seconds * 1000)
    return {"seconds": {value: tidy(ms / 1000, 1) for value, ms in held.most_common(20) if ms}} if held else {}
