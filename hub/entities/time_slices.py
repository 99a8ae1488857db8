"""Lets a read of the whole house share the loop with events. Planning a command never pauses."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")
SLICE = 0.0015
BATCH = 250
_resumed = 0.0


async def pause() -> None:
    """Let the loop run other work, unless it has just done so."""
    global _resumed
    if time.perf_counter() - _resumed > SLICE:
        await asyncio.sleep(0)
        _resumed = time.perf_counter()


async def in_batches(items: Iterable[T], size: int = BATCH) -> AsyncIterator[list[T]]:
    """The house may change between two batches, so `items` must not be a live view of it."""
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch
        if len(batch) == size:
            await pause()


async def one_by_one(items: Iterable[T]) -> AsyncIterator[T]:
    """As `in_batches`, where each item is much work."""
    for item in items:
        yield item
        await pause()


async def filtered(test: Callable[[T], object], items: Iterable[T]) -> list[T]:
    return [item async for batch in in_batches(list(items)) for item in filter(test, batch)]


def without_pausing(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that awaits nothing but `pause` to its end, with no other work in between."""
    try:
        while True:
            work.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
