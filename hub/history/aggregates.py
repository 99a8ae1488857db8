"""Sums up one field over spans of time. A value counts for as long as it was known to hold. Pure."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any

from msgspec import Struct

from hub.model import Value
from hub.units import tidy

Reading = tuple[float, Value]
Span = tuple[float, float]
Record = tuple[Sequence[Reading], Sequence[Span]]
"""The readings of one series, and its gaps, both in order."""

METER = "energy"
WATT_SECONDS_PER_KWH = 3.6e6
MAX_ROLLOVER_KWH = 10
MAX_PLAUSIBLE_KW, MAX_POSSIBLE_KW = 100, 1000
_NUMBER = int, float


class Figures(Struct, array_like=True, gc=False):
    """What is kept of a span of time. Those of several spans, or of several entities, add up."""

    covered: float = 0
    """The seconds for which the value is known."""
    total: float = 0
    """A meter's kWh, a number's sum over seconds, or the seconds for which a flag was true."""
    low: float | None = None
    high: float | None = None
    count: int = 0
    """How often a flag turned true, a word changed or an event happened."""
    cost: float = 0
    """`total` times the price at the time."""

    def hold(self, seconds: float, value: Value) -> None:
        """Count a value as known for this long."""
        self.covered += seconds
        if value is True:
            self.total += seconds
        elif value is not False and isinstance(value, _NUMBER):
            self.total += value * seconds
            if self.low is None or value < self.low:
                self.low = value
            if self.high is None or value > self.high:
                self.high = value

    def add(self, other: "Figures", scale: float = 1) -> None:
        self.covered += other.covered
        self.total += other.total * scale
        self.cost += other.cost * scale
        self.count += other.count
        if other.low is not None and other.high is not None:
            self.low = other.low if self.low is None else min(self.low, other.low)
            self.high = other.high if self.high is None else max(self.high, other.high)

    def remove(self, other: "Figures") -> None:
        """Undo `add`, for figures without `low` and `high`. Rounding keeps nothing from looking like something."""
        self.covered, self.total = round(self.covered - other.covered, 4), round(self.total - other.total, 6)
        self.cost -= other.cost
        self.count -= other.count

    def as_number(self) -> dict[str, Any]:
        if self.low is None or self.high is None or not self.covered:
            return {}
        return {"min": tidy(self.low, 6), "max": tidy(self.high, 6), "mean": tidy(self.total / self.covered)}


def summarise(field: str, records: Iterable[Record], bounds: Sequence[float]) -> dict[int, Figures]:
    """Add up the records between each two bounds. Return those of which anything is known, by the first one's index."""
    found: defaultdict[int, Figures] = defaultdict(Figures)
    # A flag holds through many buckets, so only the two ends of each stretch are noted: by bucket, how many more are
    # open at its end than at its start, and the seconds by which that count is off within it.
    flags: defaultdict[bool, tuple[list[int], list[float]]] = defaultdict(
        lambda: ([0] * len(bounds), [0] * len(bounds))
    )
    for readings, gaps in records:
        for start, stop, value in held(readings, gaps, bounds):
            first, last = bisect_right(bounds, start) - 1, bisect_right(bounds, stop) - 1
            if type(value) is bool:
                opened, offsets = flags[value]
                opened[first] += 1
                opened[last] -= 1
                offsets[first] -= start - bounds[first]
                offsets[last] += stop - bounds[last]
            else:
                for index, seconds in [(first, stop - start)] if first == last else overlaps(start, stop, bounds):
                    found[index].hold(seconds, None if field == METER else value)
        for index, kwh in _metered(readings, gaps, bounds) if field == METER else ():
            found[index].total += kwh
        for at in _occurrences(field, readings):
            if bounds[0] <= at < bounds[-1]:
                found[bisect_right(bounds, at) - 1].count += 1
    for flag, (opened, offsets) in flags.items():
        for index, count in enumerate(accumulate(opened[:-1])):
            if seconds := round(count * (bounds[index + 1] - bounds[index]) + offsets[index], 6):
                found[index].hold(seconds, flag)
    return found


def held(
    readings: Sequence[Reading], gaps: Sequence[Span], bounds: Sequence[float]
) -> Iterator[tuple[float, float, Value]]:
    """Yield the start, the end and the value of each stretch within the bounds that is known."""
    upcoming, first, last = iter(gaps), bounds[0], bounds[-1]
    gap = next(upcoming, None)
    for (at, value), (following, _) in pairwise([*readings, (last, None)]):
        start, stop = at if at > first else first, following if following < last else last
        while value is not None and start < stop:
            while gap and gap[1] <= start:
                gap = next(upcoming, None)
            known_until, resumes = gap if gap and gap[0] < stop else (stop, stop)
            if start < known_until:
                yield start, known_until, value
            start = resumes


def spans_without(readings: Iterable[Reading]) -> list[Span]:
    """Return when a flag such as `available` was anything but true. The last span may have no end."""
    return merge((a, b) for (a, value), (b, _) in pairwise([*readings, (math.inf, True)]) if value is not True)


def merge(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def remainder(spans: Iterable[Span], taken: Iterable[Span]) -> list[Span]:
    """Return what is left of the spans. Each taken one must lie within a span, and overlap no other."""
    # So their edges in order take turns at opening and closing what is left.
    edges = sorted(chain(*spans, *taken))
    return [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]


def edges_within(bounds: Sequence[float], start: float, end: float) -> list[float]:
    """Return a span's start and end, with the bounds that lie between them."""
    return [start, *bounds[bisect_right(bounds, start) : bisect_left(bounds, end)], end]


def share(covered: float, seconds: float) -> float:
    """Return how much is covered, from 0 to 1, in thousandths."""
    return tidy(min(1, covered / seconds), 3) if seconds > 0 else 0


def overlaps(start: float, stop: float, bounds: Sequence[float]) -> Iterator[tuple[int, float]]:
    """Yield the index of each bucket that a span touches, with the seconds that they share."""
    index, start, stop = bisect_right(bounds, start) or 1, max(start, bounds[0]), min(stop, bounds[-1])
    while start < stop:
        edge = min(stop, bounds[index])
        yield index - 1, edge - start
        index, start = index + 1, edge


def _occurrences(field: str, readings: Sequence[Reading]) -> list[float]:
    if field == METER:
        return []
    if field == "event":
        return [at for at, name in readings if name != "release"]  # A press and its release are one use.
    return [
        at
        for (_, before), (at, value) in pairwise(readings)
        if (value is True and before is False) or (type(value) is str and before not in (None, value))
    ]


def _metered(readings: Sequence[Reading], gaps: Sequence[Span], bounds: Sequence[float]) -> Iterator[tuple[int, float]]:
    """A rise counts when it is read. A meter runs on in a gap, so a rise found after one is spread evenly over it."""
    numbers = [(at, value) for at, value in readings if isinstance(value, _NUMBER)]
    earlier: float | None = None
    for (then, before), (at, value) in pairwise(numbers):
        kwh = _used(earlier, before, value, at - then)
        earlier = before
        gap = bisect_left(gaps, (at, at))
        if gap and at <= gaps[gap - 1][1] and (start := max(then, gaps[gap - 1][0])) < at:
            yield from ((index, kwh * seconds / (at - start)) for index, seconds in overlaps(start, at, bounds))
        elif bounds[0] < at <= bounds[-1]:
            yield bisect_left(bounds, at) - 1, kwh


def _used(earlier: float | None, before: float, value: float, seconds: float) -> float:
    """Return the kWh between two readings. A fall to under half is a reset or a rollover; less is a correction."""
    if 0 <= value < before / 2:
        full = 10.0 ** math.ceil(math.log10(before))
        return value + (full - before if value and full - before <= min(full / 1000, MAX_ROLLOVER_KWH) else 0)
    rise = value - before
    if earlier and 0 <= before < earlier / 2 <= value:
        goes_on = not before and MAX_ROLLOVER_KWH <= earlier <= value
        if goes_on or rise * 3600 > MAX_PLAUSIBLE_KW * seconds:
            # It was no reset: a meter that restarts may read 0 for a while and then go on where it was.
            return value - earlier - _used(None, earlier, before, 0)
    # A meter that was replaced, or first read 0, shows a total that was not used in this time.
    return 0 if abs(rise) > MAX_POSSIBLE_KW * max(1, seconds / 3600) else rise
