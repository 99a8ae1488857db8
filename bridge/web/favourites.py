"""The entities that each token has pinned to the top of Rooms."""

from hub.access import Caller
from hub.entities.registry import Registry
from hub.errors import Refused
from hub.store import Store

MAX_FAVOURITES = 100


class Favourites:
    """Kept by the token's name, so that they follow a person to a new phone."""

    def __init__(self, registry: Registry, store: Store) -> None:
        self._registry = registry
        self._pinned = store.documents("page_favourites", list[str])

    def of(self, caller: Caller) -> list[str]:
        return [each for each in self._pinned.get(caller.name, ()) if self._sees(caller, each)]

    async def pin(self, caller: Caller, entity_id: str) -> None:
        others = [each for each in self.of(caller) if each != entity_id]
        if not self._sees(caller, entity_id):
            raise Refused("There is no such device.")
        if len(others) >= MAX_FAVOURITES:
            raise Refused(f"You have {MAX_FAVOURITES} favourites, which is the limit. Unpin one first.")
        await self._pinned.put(caller.name, [*others, entity_id])

    async def unpin(self, caller: Caller, entity_id: str) -> None:
        await self._pinned.put(caller.name, [each for each in self.of(caller) if each != entity_id])

    def _sees(self, caller: Caller, entity_id: str) -> bool:
        entity = self._registry.entities.get(entity_id)
        return entity is not None and caller.sees(entity)
