"""An owner for background work."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Coroutine, Iterable
from itertools import islice
from typing import Any, TypeVar

from hub.errors import LintelError

log = logging.getLogger(__name__)
T = TypeVar("T")
MAX_TURN = 0.002
"""Seconds for which long jobs, all together, may hold the loop."""
BATCH = 250
_resumed, _paused = 0.0, 0


class Tasks:
    """Keeps tasks alive, logs the ones that fail, and ends them together. One failure stops no other."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def __len__(self) -> int:
        return len(self._running)

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._reap)
        return task

    async def finish(self, timeout: float) -> None:
        """Let the tasks run on for a while, then end those that are left."""
        if self._running:
            await asyncio.wait(self._running, timeout=timeout)
        await self.close()

    async def close(self) -> None:
        while self._running:
            await end(*self._running)
            self._running = {task for task in self._running if not task.done()}

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if task.cancelled() or not (error := task.exception()):
            return
        if isinstance(error, LintelError):
            log.debug("A background task ended: %s", error)
        else:
            log.error("A background task failed", exc_info=error)


async def end(*tasks: asyncio.Task[Any]) -> None:
    """Cancel tasks and wait until they have cleaned up."""
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


async def pause() -> None:
    """Let other tasks run, once this one has had its share of `MAX_TURN`. Short jobs add up, on one clock."""
    global _resumed, _paused
    if time.perf_counter() - _resumed > MAX_TURN / (1 + _paused):
        _paused += 1
        try:
            await asyncio.sleep(0)
        finally:
            _paused -= 1
        _resumed = time.perf_counter()


async def paced(items: Iterable[T]) -> AsyncIterator[T]:
    """Yield the items, with a `pause` after each. Pass a copy of what other tasks might change."""
    for item in items:
        yield item
        await pause()


async def in_batches(items: Iterable[T], size: int = BATCH) -> AsyncIterator[list[T]]:
    """As `paced`, where an item is too little work to look at the clock for."""
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch
        if len(batch) == size:
            await pause()


def without_pausing(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that awaits nothing but `pause` to its end, with no other task in between."""
    try:
        while True:
            work.send(None)
    except StopIteration as end:
        result: T = end.value
        return result


async def take_turns(steps: Iterable[object]) -> float:
    """Work through the steps of a long job, with a `pause` after each. Return the CPU seconds."""
    worked, started = 0.0, time.thread_time()
    for _ in steps:
        worked += time.thread_time() - started
        await pause()
        started = time.thread_time()
    return worked + time.thread_time() - started
