"""Repeats a long read if the house changed in a way that matters while it paused."""

from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from hub.entities.registry import Registry
from hub.tasks import without_pausing

T = TypeVar("T")
_PAUSING_TRIES = 2
_SECURITY_FIELDS = frozenset({"open", "locked", "available"})


async def read_consistently(registry: Registry, read: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Read again if an entity was described, hidden or removed meanwhile, or may no longer be shut.

    The last try does not pause, so `read` must await nothing but `pause` by then.
    """
    fields: set[str] = set()
    unsubscribe = registry.changed.subscribe(lambda change: fields.update(change.changed))
    try:
        for _ in range(_PAUSING_TRIES):
            fields.clear()
            revision, result = registry.revision, await read()
            if revision == registry.revision and fields.isdisjoint(_SECURITY_FIELDS):
                return result
    finally:
        unsubscribe()
    return without_pausing(read())
