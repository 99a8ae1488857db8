"""The operations on named snapshots of state."""

from typing import Annotated

from bridge.tools.paging import Offset, page
from hub.access import Caller, Scope
from hub.arguments import about
from hub.core import Hub
from hub.entities.selection import AnyKind, Selector
from hub.operations import Operations, Reply
from hub.times import stamp

OPERATIONS = Operations[Hub]()
PAGE = 200


@OPERATIONS.add(Scope.WRITE)
async def save_snapshot(
    hub: Hub,
    caller: Caller,
    name: Annotated[str, about("", min_length=1, max_length=100)],
    area: str | None = None,
    kind: AnyKind | None = None,
    controller: str | None = None,
) -> Reply:
    """Keep the present state of the house, or of a part of it, under a new name."""
    count = await hub.snapshots.save(caller, name, Selector(area=area, kind=kind, controller=controller))
    return {"saved": name, "entities": count}


@OPERATIONS.add(Scope.READ)
async def list_snapshots(hub: Hub, caller: Caller) -> Reply:
    """The saved snapshots."""
    zone, visible = hub.home.timezone, hub.snapshots.visible(caller)
    return {"snapshots": [{"name": name, "at": stamp(each.at, zone), "by": each.by} for name, each in visible.items()]}


@OPERATIONS.add(Scope.READ)
async def read_snapshot(hub: Hub, caller: Caller, name: str, area: str | None = None, offset: Offset = 0) -> Reply:
    """The states in a snapshot, 200 entities at a time."""
    saved = [each async for each in hub.snapshots.states(caller, name, Selector(area=area))]
    return page("entities", saved, offset, PAGE, lambda pair: pair[0].brief() | {"state": pair[1]})


@OPERATIONS.add(Scope.READ)
async def compare_snapshot(hub: Hub, caller: Caller, name: str, area: str | None = None, offset: Offset = 0) -> Reply:
    """What differs between a snapshot and now."""
    found = [each async for each in hub.snapshots.differences(caller, name, Selector(area=area))]
    return page("differences", found, offset, PAGE)


@OPERATIONS.add(Scope.WRITE, self_recording=True)
async def restore_snapshot(
    hub: Hub,
    caller: Caller,
    name: str,
    area: str | None = None,
    kind: AnyKind | None = None,
    controller: str | None = None,
    preview: bool = False,
) -> Reply:
    """Put back everything in a snapshot that can be set and differs now. Valves only with kind=valve, since a leak
    may have shut them, and automations only with kind=automation. Guards hold as for any command."""
    return await hub.snapshots.restore(caller, name, Selector(area=area, kind=kind, controller=controller), preview)


@OPERATIONS.add(Scope.WRITE)
async def delete_snapshot(hub: Hub, caller: Caller, name: str) -> Reply:
    """Delete one of your snapshots. An admin can delete anyone's."""
    await hub.snapshots.delete(caller, name)
    return {"deleted": name}
