"""Named snapshots of state."""

import time
from collections.abc import Iterator
from typing import Annotated

import msgspec

from bridge.tools.paging import Offset, page
from hub.access import Caller, Scope
from hub.arguments import about
from hub.commands.orders import Order
from hub.core import Hub
from hub.entities.selection import AnyKind, Selector
from hub.errors import Refused, look_up
from hub.intents import capture
from hub.model import Entity, Kind, State
from hub.operations import Operations, Reply
from hub.times import stamp
from hub.values import shows

MAX_SNAPSHOTS = 200
PAGE = 200
Name = Annotated[str, about("", min_length=1, max_length=100)]


class Snapshot(msgspec.Struct, frozen=True):
    at: float
    by: str
    states: msgspec.Raw
    """By entity id. Left encoded, since most snapshots are never looked at again."""


class Snapshots:
    def __init__(self, hub: Hub) -> None:
        self.hub = hub
        self.stored = hub.store.documents("snapshots", Snapshot)

    def states(self, caller: Caller, name: str, selector: Selector | None = None) -> Iterator[tuple[Entity, State]]:
        _, selected = self.hub.selection.narrow(caller, selector or Selector())
        saved = msgspec.json.decode(look_up(self.stored, name, "snapshot").states, type=dict[str, State])
        for entity_id, state in saved.items():
            if (entity := self.hub.registry.entities.get(entity_id)) and selected(entity):
                yield entity, state


OPERATIONS = Operations[Snapshots]()


@OPERATIONS.add(Scope.WRITE)
async def save_snapshot(
    snapshots: Snapshots,
    caller: Caller,
    name: Name,
    area: str | None = None,
    kind: AnyKind | None = None,
    controller: str | None = None,
) -> Reply:
    """Keep the present state of the house, or of a part of it, under a new name."""
    if name in snapshots.stored:
        raise Refused(f"There is a snapshot '{name}' already. Choose another name, or delete_snapshot first.")
    if len(snapshots.stored) >= MAX_SNAPSHOTS:
        raise Refused(f"There are {MAX_SNAPSHOTS} snapshots, which is the limit. Delete some.")
    pool, selected = snapshots.hub.selection.narrow(caller, Selector(area=area, kind=kind, controller=controller))
    states = {each.id: each.state if each.available else dict.fromkeys(each.state) for each in filter(selected, pool)}
    await snapshots.stored.put(name, Snapshot(time.time(), caller.label, msgspec.Raw(msgspec.json.encode(states))))
    return {"saved": name, "entities": len(states)}


@OPERATIONS.add(Scope.READ)
async def list_snapshots(snapshots: Snapshots) -> Reply:
    """The saved snapshots."""
    zone = snapshots.hub.home.timezone
    return {"snapshots": [{"name": name, "at": stamp(s.at, zone), "by": s.by} for name, s in snapshots.stored.items()]}


@OPERATIONS.add(Scope.READ)
async def read_snapshot(
    snapshots: Snapshots, caller: Caller, name: str, area: str | None = None, offset: Offset = 0
) -> Reply:
    """The states in a snapshot, 200 entities at a time."""
    saved = snapshots.states(caller, name, Selector(area=area))
    return page("entities", [entity.brief() | {"state": state} for entity, state in saved], offset, PAGE)


@OPERATIONS.add(Scope.READ)
async def compare_snapshot(
    snapshots: Snapshots, caller: Caller, name: str, area: str | None = None, offset: Offset = 0
) -> Reply:
    """What differs between a snapshot and now."""
    differences: list[dict[str, object]] = []
    for entity, then in snapshots.states(caller, name, Selector(area=area)):
        now = entity.state if entity.available else {}
        differences += [
            {"id": entity.id, "name": entity.name, "field": field, "then": then.get(field), "now": now.get(field)}
            for field in {**then, **now}
            if then.get(field) != now.get(field)
        ]
    return page("differences", differences, offset, PAGE)


@OPERATIONS.add(Scope.WRITE, self_recording=True)
async def restore_snapshot(
    snapshots: Snapshots,
    caller: Caller,
    name: str,
    area: str | None = None,
    kind: AnyKind | None = None,
    controller: str | None = None,
    preview: bool = False,
) -> Reply:
    """Put back everything in a snapshot that can be set and differs now. Valves only with kind=valve, since a leak
    may have shut them. Guards hold as for any command."""
    saved = snapshots.states(caller, name, Selector(area=area, kind=kind, controller=controller))
    wanted = ((entity, capture(entity, state)) for entity, state in saved if kind or entity.kind is not Kind.VALVE)
    orders = [Order.of(entity.id, intent) for entity, intent in wanted if intent and not shows(entity, intent.state)]
    return await snapshots.hub.commands.command(caller, orders, "restore_snapshot", together=True, preview=preview)


@OPERATIONS.add(Scope.WRITE)
async def delete_snapshot(snapshots: Snapshots, caller: Caller, name: str) -> Reply:
    """Delete one of your snapshots. An admin can delete anyone's."""
    caller.require_own(look_up(snapshots.stored, name, "snapshot").by, "Deleting a snapshot")
    await snapshots.stored.delete(name)
    return {"deleted": name}
