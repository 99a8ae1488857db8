"""How often one token may call."""

import math
import time
from collections.abc import Callable

from hub.access import Caller, Scope
from hub.errors import Refused
from hub.settings import HubSettings

ADMIN_FACTOR = 10


class TooOften(Refused):
    """A token has used its calls."""

    def __init__(self, reason: str, retry_after: int) -> None:
        super().__init__(f"{reason} Try again in {retry_after} s.")
        self.retry_after = retry_after


class RateLimits:
    """Counts each caller's calls by the minute and by the day."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._windows: dict[tuple[str, str], tuple[float, int]] = {}

    def count(self, caller: Caller, home: HubSettings) -> None:
        now, counted = self._clock(), {}
        for period, seconds, most in (("minute", 60, home.calls_per_minute), ("day", 86400, home.calls_per_day)):
            most *= ADMIN_FACTOR if caller.scope is Scope.ADMIN else 1
            ends, calls = self._windows.get((caller.label, period), (now, 0))
            if now >= ends:
                ends, calls = now + seconds, 0
            if calls >= most:
                raise TooOften(f"{caller.label} has used its {most} calls for this {period}.", math.ceil(ends - now))
            counted[caller.label, period] = ends, calls + 1
        self._windows |= counted
