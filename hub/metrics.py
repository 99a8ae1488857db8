"""Counters, gauges and timings, so that whatever is dropped or slow is shown."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable

BUCKETS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, float("inf"))


class Timing:
    """A histogram over `BUCKETS`."""

    def __init__(self) -> None:
        self.counts = [0] * len(BUCKETS)
        self.total = 0.0


class Metrics:
    """Names are in Prometheus style, without the `lintel_` prefix: `history_dropped_total`, `mqtt_queue`."""

    def __init__(self) -> None:
        self.counters: Counter[str] = Counter()
        self.gauges: dict[str, Callable[[], float]] = {}
        self.timings: dict[str, Timing] = {}

    def observe(self, name: str, seconds: float) -> None:
        timing = self.timings.get(name) or self.timings.setdefault(name, Timing())
        timing.counts[bisect_left(BUCKETS, seconds)] += 1
        timing.total += seconds
