"""From what people say to the entities that they mean."""

import asyncio
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module

from hub.entities.registry import Registry
from hub.errors import Refused
from hub.model import Entity
from hub.search.finder import Answer, Finder
from hub.search.index import Accept, Index
from hub.search.lexicon import lexicon
from hub.search.phrases import read
from hub.search.places import Places
from hub.search.resolver import Resolution, Resolver
from hub.store import DelayedWriter, Store
from hub.tasks import without_pausing

__all__ = ["MAX_QUERY_LENGTH", "Accept", "Answer", "Resolution", "Search"]

MAX_QUERY_LENGTH = 300
_LARGE_HOUSE = 5000


class Search:
    """Finds entities generously for reads, and strictly for writes. Answers never wait for the stored index."""

    def __init__(self, registry: Registry, store: Store) -> None:
        self._registry = registry
        self.index = Index(registry, store)
        self._places = Places(registry)
        self._finder = Finder(self.index)
        self._resolver = Resolver(registry, self.index, self._places, self._finder)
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
        return await self._finder.answer(_checked(query), accept)

    async def near(self, query: str, accept: Accept) -> list[Entity]:
        """Return a few accepted entities that resemble a query which found nothing."""
        return await self._finder.near(_checked(query), accept)

    def find(self, query: str, accept: Accept) -> list[Entity]:
        """Return every accepted match, best first, without pausing."""
        found = without_pausing(self._finder.answer(_checked(query), accept)).found
        return without_pausing(found.first(len(found), accept))

    def candidates(self, phrase: str, accept: Accept) -> list[Entity]:
        """Return a few accepted entities that a refused phrase may have meant."""
        return without_pausing(self._finder.candidates(_checked(phrase), accept))

    def resolve(self, phrase: str, accept: Accept) -> Resolution:
        """Return exactly what a write may act on, or raise `Refused` with the candidates."""
        if found := self.match(phrase, accept):
            return found
        raise self.no_match(phrase, accept)

    def match(self, phrase: str, accept: Accept) -> Resolution | None:
        """As `resolve`, but return None where nothing fits. Several that fit equally are still refused."""
        return self._resolver.match(_checked(phrase), accept)

    def no_match(self, phrase: str, accept: Accept) -> Refused:
        """Return the refusal for a phrase that fits nothing, with what to say instead."""
        return self._resolver.no_match(phrase, accept)

    def named(self, name: str, accept: Accept) -> list[Entity]:
        """Return the accepted entities with this whole name or alias."""
        return self._resolver.named(_checked(name), accept)

    def check_free(self, name: str, accept: Accept, owner: Entity | None = None, area_key: str | None = None) -> None:
        """Refuse a new name for `owner`, or for a new entity, that already means something else in a command.

        With an `area_key`, namesakes in other areas are allowed. They capture nothing: from then on the bare name is
        refused, and the name with the area tells them apart.
        """
        if name in self._registry.entities:
            raise Refused(f"'{name}' is an id. Choose another name.")
        if meant := self._resolver.named(_checked(name), accept):
            meant = [other for other in meant if area_key in (None, other.area_key or "")]
        else:
            with suppress(Refused):
                meant = found.entities if (found := self.match(name, accept)) else []
        if others := [other for other in meant if other is not owner]:
            raise self._resolver.refusal(
                name, "already means something else in a command. Choose another name.", others
            )

    def areas(self, name: str) -> Mapping[str, Mapping[str, Entity]]:
        """Return the members of the area, or of each area on the floor, of this name, by area key. No guessing."""
        areas, key = self._registry.areas, self._registry.naming.area_key(_checked(name))
        return {each: areas[each] for each in ([key] if key in areas else sorted(self._places.areas(read(name).words)))}


async def _import_rapidfuzz() -> None:
    """It takes 12 ms and 4 MB. A small hub waits for its first search, as it may never have one."""
    if "rapidfuzz" not in sys.modules:
        await asyncio.to_thread(import_module, "rapidfuzz")


def _checked(text: str) -> str:
    if len(text) > MAX_QUERY_LENGTH:
        raise Refused(
            f"A query or a name can be {MAX_QUERY_LENGTH} characters long, and this has {len(text)}. Shorten it."
        )
    return text
