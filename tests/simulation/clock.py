"""An event loop on which waiting takes no time, and which both clocks follow."""

import asyncio
from contextlib import contextmanager
from unittest.mock import patch

import looptime
import time_machine

NOON = 1_773_486_000.0
"""Saturday 14 March 2026, 12:00 in Berlin."""


class VirtualClock(looptime.LoopTimeEventLoop, asyncio.SelectorEventLoop):
    """Work for threads is done on the loop, so that a run can be repeated exactly."""

    def __init__(self, traveller, start):
        self._traveller, self._lead, self._shown = traveller, start, None
        super().__init__(noop_cycles=0)

    def run(self, work):
        return self.run_until_complete(work)

    def jump(self, seconds):
        """Set the wall clock forward or back."""
        self._lead += seconds
        self.time()

    def time(self):
        now = super().time()
        if self._shown != self._lead + now:
            self._shown = self._lead + now
            self._traveller.move_to(self._shown)
        return now

    def run_in_executor(self, executor, work, *arguments):
        def run():
            try:
                result = work(*arguments)
            except Exception as error:
                return done.cancelled() or done.set_exception(error)
            return done.cancelled() or done.set_result(result)

        done = self.create_future()
        self.call_soon(run)
        return done


@contextmanager
def virtual_time(start=NOON):
    with time_machine.travel(start, tick=False) as traveller:
        clock = VirtualClock(traveller, start)
        with asyncio.Runner(loop_factory=lambda: clock), patch("time.monotonic", clock.time):
            yield clock
