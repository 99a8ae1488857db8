"""From what people say to the entities that they mean."""

import asyncio
import sys
from importlib import import_module

from hub.entities.registry import Registry
from hub.model import Entity
from hub.search.finder import Answer
from hub.search.index import Accept, Index
from hub.search.lexicon import lexicon
from hub.search.resolver import MAX_QUERY_LENGTH, Resolution, Resolver, checked
from hub.store import DelayedWriter, Store
from hub.tasks import without_pausing

__all__ = ["MAX_QUERY_LENGTH", "Accept", "Answer", "Resolution", "Search"]

_LARGE_HOUSE = 5000


class Search(Resolver):
    """Adds generous finding, for reads, to the strict resolving of writes. Answers never wait for the stored index."""

    def __init__(self, registry: Registry, store: Store) -> None:
        super().__init__(registry, Index(registry, store))
        lexicon()  # Reading the word lists would hold up the first request, and every event with it.

    async def run(self) -> None:
        """Store each change soon after it, until cancelled. Answers do not wait for that."""
        writer = DelayedWriter(self.save, 0)
        writer.note()
        signals = self._registry.described, self._registry.removed
        subscriptions = [signal.subscribe(lambda _: writer.note()) for signal in signals]
        try:
            await asyncio.Future()
        finally:
            for unsubscribe in subscriptions:
                unsubscribe()
            self.index.stopping = True
            await writer.close()

    async def save(self) -> None:
        await self._places.catch_up()
        await self.index.save()
        if len(self._registry.entities) > _LARGE_HOUSE:
            await _import_rapidfuzz()

    async def answer(self, query: str, accept: Accept) -> Answer:
        """Return every accepted match, and what the query's state words did. The house may change meanwhile."""
        await _import_rapidfuzz()
        await self.index.catch_up()
        return await self._finder.answer(checked(query), accept)

    async def near(self, query: str, accept: Accept) -> list[Entity]:
        """Return a few accepted entities that resemble a query which found nothing."""
        return await self._finder.near(checked(query), accept)

    def find(self, query: str, accept: Accept) -> list[Entity]:
        """Return every accepted match, best first, without pausing."""
        found = without_pausing(self._finder.answer(checked(query), accept)).found
        return without_pausing(found.first(len(found), accept))


async def _import_rapidfuzz() -> None:
    """It takes 12 ms and 4 MB. A small hub waits for its first search, as it may never have one."""
    if "rapidfuzz" not in sys.modules:
        await asyncio.to_thread(import_module, "rapidfuzz")
