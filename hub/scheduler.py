"""Calls that are due after a wait or at a time of day, and the waits between retries."""

import asyncio
import time
from collections.abc import Callable, Hashable, Iterator

CLOCK_CHECK = 1.0
CLOCK_TOLERANCE = 2.0
"""A wall clock that has moved this far against the monotonic one was set, or the machine slept."""

Call = Callable[[], object]


class Scheduler:
    """Makes calls later, on the loop. Each part that waits has one, and closes it.

    A call replaces the one under the same key, and is never made before the method that sets it returns.
    """

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._waiting: dict[Hashable, tuple[asyncio.TimerHandle, float]] = {}
        self._on_the_clock: dict[Hashable, tuple[float, Call]] = {}
        self._listeners: list[Callable[[float], object]] = []
        self._check: asyncio.TimerHandle | None = None
        self._lead = 0.0
        self._closed = False

    def __contains__(self, key: Hashable) -> bool:
        return key in self._waiting

    def after(self, key: Hashable, seconds: float, call: Call) -> None:
        """Call after this long, whatever the wall clock does."""
        self.cancel(key)
        if not self._closed:
            loop = asyncio.get_running_loop()
            self._waiting[key] = loop.call_later(max(seconds, 0), self._run, key, call), loop.time() + seconds

    def within(self, key: Hashable, seconds: float, call: Call) -> None:
        """As `after`, but a call under this key that is due sooner stays."""
        waiting = self._waiting.get(key)
        if waiting is None or waiting[1] > asyncio.get_running_loop().time() + seconds:
            self.after(key, seconds, call)

    def at(self, key: Hashable, due: float | None, call: Call) -> None:
        """Call when the wall clock reaches `due`, also if it is set meanwhile. None only cancels."""
        self.cancel(key)
        if due is not None and not self._closed:
            self.after(key, due - self._clock(), lambda: self.at(key, due, call) if self._clock() < due else call())
            self._on_the_clock[key] = due, call
            self._watch_clock()

    def when_clock_is_set(self, listener: Callable[[float], object]) -> None:
        """Tell the listener by how many seconds the wall clock jumped, before the calls of `at` are moved."""
        self._listeners.append(listener)
        self._watch_clock()

    def cancel(self, key: Hashable) -> None:
        if waiting := self._waiting.pop(key, None):
            waiting[0].cancel()
            self._on_the_clock.pop(key, None)

    def close(self) -> None:
        self._closed = True
        for key in list(self._waiting):
            self.cancel(key)
        if self._check:
            self._check.cancel()

    def _run(self, key: Hashable, call: Call) -> None:
        del self._waiting[key]
        self._on_the_clock.pop(key, None)
        call()

    def _watch_clock(self) -> None:
        if self._check is None and not self._closed:
            loop = asyncio.get_running_loop()
            self._lead = self._clock() - loop.time()
            self._check = loop.call_later(CLOCK_CHECK, self._check_clock)

    def _check_clock(self) -> None:
        before, self._check = self._lead, None
        self._watch_clock()
        if abs(jump := self._lead - before) > CLOCK_TOLERANCE:
            for listener in self._listeners:
                listener(jump)
            for key, (due, call) in list(self._on_the_clock.items()):
                self.at(key, due, call)


def backoff(first: float, longest: float) -> Iterator[float]:
    """Yield the waits between retries, each twice the last, up to `longest`. Make a new one after a success."""
    wait = first
    while True:
        yield wait
        wait = min(wait * 2, longest)
