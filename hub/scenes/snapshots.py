"""Named snapshots of state, to compare with and to go back to."""

import time
from collections.abc import AsyncIterator

import msgspec

from hub.access import Caller
from hub.commands.requested_changes import Order
from hub.commands.service import CommandService
from hub.entities.registry import Registry
from hub.entities.selection import Selection, Selector
from hub.errors import Refused, look_up
from hub.intent_normalising import capture
from hub.model import Entity, Kind, State
from hub.operations import Reply
from hub.store import Store
from hub.tasks import paced
from hub.values import shows

MAX_SNAPSHOTS = 200
_SPARED = (Kind.VALVE, Kind.AUTOMATION)
"""Put back only when asked for by kind: a leak may have shut a valve, and an automation may only have been paused."""
_decode_state = msgspec.json.Decoder(State).decode


class Snapshot(msgspec.Struct, frozen=True):
    """The states of some entities at one moment."""

    at: float
    by: str
    states: msgspec.Raw
    """By entity id. Left encoded, since most snapshots are never looked at again."""


class Snapshots:
    """The saved snapshots. A token that is limited to a part of the house has names of its own, and sees no others."""

    def __init__(self, store: Store, registry: Registry, selection: Selection, commands: CommandService) -> None:
        self._stored = store.documents("snapshots", Snapshot)
        self._registry = registry
        self._selection = selection
        self._commands = commands

    def visible(self, caller: Caller) -> dict[str, Snapshot]:
        return {name: self._stored[key] for name, key in self._keys(caller).items()}

    async def save(self, caller: Caller, name: str, selector: Selector) -> int:
        """Return how many entities it holds."""
        if name in self._keys(caller) or (key := _prefix(caller) + name) in self._stored:
            raise Refused(f"There is a snapshot '{name}' already. Choose another name, or delete_snapshot first.")
        if len(self._stored) >= MAX_SNAPSHOTS:
            raise Refused(f"There are {MAX_SNAPSHOTS} snapshots, which is the limit. Delete some.")
        pool, selected = self._selection.narrow(caller, selector)
        chosen = filter(selected, pool)
        states = {each.id: each.state if each.available else dict.fromkeys(each.state) for each in chosen}
        await self._stored.put(key, Snapshot(time.time(), caller.label, msgspec.Raw(msgspec.json.encode(states))))
        return len(states)

    async def states(self, caller: Caller, name: str, selector: Selector) -> AsyncIterator[tuple[Entity, State]]:
        _, selected = self._selection.narrow(caller, selector)
        saved = msgspec.json.decode(look_up(self.visible(caller), name, "snapshot").states, type=dict[str, msgspec.Raw])
        async for entity_id, state in paced(saved.items()):
            if (entity := self._registry.entities.get(entity_id)) and selected(entity):
                yield entity, _decode_state(state)

    async def differences(self, caller: Caller, name: str, selector: Selector) -> AsyncIterator[Reply]:
        async for entity, then in self.states(caller, name, selector):
            now = entity.state if entity.available else {}
            for field in {**then, **now}:
                if (old := then.get(field)) != (new := now.get(field)):
                    yield {"id": entity.id, "name": entity.name, "field": field, "then": old, "now": new}

    async def restore(self, caller: Caller, name: str, selector: Selector, preview: bool) -> Reply:
        orders = [
            Order.of(entity.id, intent)
            async for entity, state in self.states(caller, name, selector)
            if selector.kind or entity.kind not in _SPARED
            if (intent := capture(entity, state)) and not shows(entity, intent.state)
        ]
        return await self._commands.command(caller, orders, "restore_snapshot", together=True, preview=preview)

    async def delete(self, caller: Caller, name: str) -> None:
        key = look_up(self._keys(caller), name, "snapshot")
        caller.require_own(self._stored[key].by, "Deleting a snapshot")
        await self._stored.delete(key)

    def _keys(self, caller: Caller) -> dict[str, str]:
        """Return the stored key for each name that this caller knows."""
        own = (key for key, snapshot in self._stored.items() if not caller.limited or snapshot.by == caller.label)
        return {key.removeprefix(_prefix(caller)): key for key in own}


def _prefix(caller: Caller) -> str:
    return f"{caller.label}/" if caller.limited else ""
