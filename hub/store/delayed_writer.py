"""Brings the store into line with memory, a little after each change."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from hub.errors import StoreError
from hub.scheduler import Scheduler, backoff
from hub.tasks import Tasks

FIRST_RETRY, MAX_RETRY = 0.5, 5.0


class DelayedWriter:
    """Calls `write`, never twice at once, and again after each `StoreError` until it succeeds.

    `write` stores whatever is unsaved, and keeps that if it fails.
    """

    def __init__(self, write: Callable[[], Awaitable[object]], delay: float) -> None:
        self._write = write
        self._delay = delay
        self._scheduler = Scheduler()
        self._tasks = Tasks()
        self._writing = asyncio.Lock()
        self._retries = backoff(FIRST_RETRY, MAX_RETRY)
        self._failing = False

    def note(self, within: float | None = None) -> None:
        """Say that something is unsaved. It is written within the usual delay, or within this many seconds."""
        if not self._failing:
            self._scheduler.within(self, self._delay if within is None else within, self._start)

    async def flush(self) -> None:
        """Write now, or raise `StoreError`."""
        await asyncio.shield(self._start())  # A write that is cancelled halfway would lose its batch.

    async def close(self) -> None:
        self._scheduler.close()
        with suppress(StoreError):
            await self.flush()

    def _start(self) -> asyncio.Task[None]:
        return self._tasks.spawn(self._run())

    async def _run(self) -> None:
        async with self._writing:
            self._scheduler.cancel(self)
            self._failing = False
            try:
                await self._write()
            except StoreError:
                self._failing = True
                self._scheduler.after(self, next(self._retries), self._start)
                raise
            self._retries = backoff(FIRST_RETRY, MAX_RETRY)
