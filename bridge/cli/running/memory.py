"""Keeps the garbage collector's passes short, since they hold the loop, and hands freed memory back to the system."""

import asyncio
import gc
import sys
import time
from collections.abc import AsyncIterator, Mapping, Sized
from contextlib import asynccontextmanager

from hub.tasks import MAX_TURN, Tasks

SPARE_FREEZES, ENTITIES_PER_FREEZE = 5, 500
FIRST_RELEASE, RELEASE_EVERY = 5.0, 60.0


class GcFreezer:
    """Leaves what has survived a slow pass out of later ones.

    A cycle among frozen objects is never freed, so it freezes only about as often as loading the house once takes.
    """

    def __init__(self, entities: Sized) -> None:
        self._entities = entities
        self._freezes = 0
        self._started = 0.0

    def __call__(self, phase: str, details: Mapping[str, int]) -> None:
        if phase == "start":
            self._started = time.thread_time()
        elif (
            details["generation"] == 2
            and time.thread_time() - self._started > MAX_TURN
            and self._freezes < SPARE_FREEZES + len(self._entities) // ENTITIES_PER_FREEZE
        ):
            self._freezes += 1
            gc.freeze()


@asynccontextmanager
async def managed_memory(entities: Sized) -> AsyncIterator[None]:
    """Enter it once the hub has started. The collector is then on, whatever it was before."""
    freezer, thresholds, tasks = GcFreezer(entities), gc.get_threshold(), Tasks()
    if gc.isenabled():  # Not at the first start. After a restore, the whole former hub is garbage.
        gc.collect()
    gc.freeze()
    gc.set_threshold(700, 10, 1)  # Full passes come sooner, and so each has less to walk.
    gc.callbacks.append(freezer)
    gc.enable()
    tasks.spawn(_release())
    try:
        yield
    finally:
        gc.callbacks.remove(freezer)
        gc.set_threshold(*thresholds)
        gc.unfreeze()
        await tasks.close()


async def _release() -> None:
    """GNU's allocator would keep for good the megabytes through which snapshots have passed."""
    if sys.platform == "linux":
        import ctypes

        await asyncio.sleep(FIRST_RELEASE)
        while trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            await asyncio.to_thread(trim, 0)
            await asyncio.sleep(RELEASE_EVERY)
