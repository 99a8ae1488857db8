"""Retained topics that are due. Only which ones is kept; what they say is read when their turn comes."""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import NoReturn

from adapters.mqtt_shared.connection import PER_TURN, Connection
from hub.tasks import MAX_TURN

log = logging.getLogger(__name__)
Job = Callable[[str], object]


class PublishQueue:
    """Jobs in order, each at most once, run at the broker's pace."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._due: OrderedDict[tuple[Job, str | None], Iterator[str] | None] = OrderedDict()
        self._filled = asyncio.Event()

    def __len__(self) -> int:
        return len(self._due)

    def add(self, job: Job, subject: str, last: bool = False) -> bool:
        """Return whether it was due already. If so it keeps its place, unless it must come `last`."""
        was_due = (job, subject) in self._due
        self._due[job, subject] = None
        if last:
            self._due.move_to_end((job, subject))
        self._filled.set()
        return was_due

    def add_all(self, job: Job, subjects: Iterable[str]) -> None:
        """Run a job for many subjects, a few in each turn of the loop. It replaces an earlier run that is not over."""
        self._due[job, None] = iter(list(subjects))
        self._filled.set()

    def hurry(self, job: Job, subject: str) -> None:
        if (job, subject) in self._due:
            del self._due[job, subject]
            job(subject)

    async def reached(self) -> None:
        """Return when all that is due now has been sent."""
        done = asyncio.Event()
        self.add(lambda _: done.set(), "")
        await done.wait()

    async def run(self) -> NoReturn:
        while True:
            await self._filled.wait()
            await self._connection.drain()
            deadline = time.perf_counter() + MAX_TURN  # Discovery takes many times as long as a state.
            for _ in range(PER_TURN):
                if not self._due or time.perf_counter() > deadline:
                    break
                (job, subject), many = next(iter(self._due.items()))
                if many is None or (subject := next(many, None)) is None:
                    self._due.popitem(last=False)
                try:
                    if subject is not None:
                        job(subject)
                except Exception:
                    log.exception("Publishing %s failed; the others go on", subject)
            if not self._due:
                self._filled.clear()
