"""What an installer wants to know of each device, as one row."""

from contextlib import suppress
from functools import partial
from typing import Annotated

from bridge.tools.history import Since, select_entities, window
from bridge.tools.paging import Offset, page
from hub.access import Caller, Scope
from hub.arguments import about
from hub.core import Hub
from hub.entities.health import battery_is_low, can_go_stale, stale
from hub.entities.selection import Selector
from hub.errors import Refused
from hub.history.timeline import count_failures
from hub.model import Entity
from hub.operations import Operations, Reply
from hub.rules.repository import Entry
from hub.times import stamp

OPERATIONS = Operations[Hub]()


@OPERATIONS.add(Scope.READ)
async def list_inventory(
    hub: Hub,
    caller: Caller,
    selector: Selector | None = None,
    since: Since = "30d",
    until: str = "now",
    limit: Annotated[int, about("", ge=1, le=500)] = 200,
    offset: Offset = 0,
) -> Reply:
    """Each entity with its model, address, guard, battery and faults, and how many commands it failed or ignored."""
    start, end = (moment.timestamp() for moment in window(hub, since, until))
    failures = await hub.store.scan(lambda connection: count_failures(connection, (start, end)))
    entities = await select_entities(hub, caller, selector or Selector())
    return page("entities", entities, offset, limit, partial(_row, hub, failures))


@OPERATIONS.add(Scope.READ)
async def list_site_rules(hub: Hub, caller: Caller, site: str) -> Reply:
    """Name the rules that watch or move something at one site or controller."""
    there = set(await select_entities(hub, caller, Selector(controller=site)))

    async def concerns(entry: Entry) -> bool:
        bound = hub.rules.bind(entry)
        entities = {*bound.named.values(), *filter(None, map(hub.registry.entities.get, bound.subjects()))}
        for step in (step for steps in bound.steps.values() for step in steps):
            with suppress(Refused):
                entities.update(await select_entities(hub, caller, step))
        return not there.isdisjoint(entities)

    rules = list(hub.rules.repository.visible(caller).items())
    return {"rules": [name for name, entry in rules if await concerns(entry)]}


def _row(hub: Hub, failures: dict[str, tuple[int, int]], entity: Entity) -> Reply:
    device, state, guard = entity.device, entity.state, entity.protection
    silent = stale([entity] if can_go_stale(entity) else [], hub.registry.clock()).get(entity, {})
    ignored, failed = failures.get(entity.id, (0, 0))
    indirect = "it may move something that is guarded" if not guard and hub.commands.guarded(entity) else None
    return {
        "id": entity.id,
        "name": entity.name,
        "kind": entity.kind,
        "role": entity.role,
        "site": entity.site,
        "area": entity.area,
        "controller": entity.controller,
        "model": device.model,
        "address": device.address,
        "tags": ", ".join(entity.tags),
        "guard": guard.reason if guard else indirect,
        "available": entity.available,
        "state": state,
        "battery": state.get("battery"),
        "battery_low": battery_is_low(entity),
        "fault": state.get("fault"),
        "last_report": stamp(entity.reported_at, hub.home.timezone),
        "silent_hours": silent.get("hours"),
        "ignored_commands": ignored,
        "failed_commands": failed,
    }
