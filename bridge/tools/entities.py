"""The tools that find and describe entities."""

from collections.abc import Iterable
from typing import Annotated, Any

from bridge.tools.paging import Offset, page
from hub.access import Caller, Scope
from hub.arguments import about
from hub.conditions import parse_condition
from hub.core import Hub
from hub.entities.selection import AnyKind, Selector
from hub.model import Entity
from hub.operations import Operations, Reply
from hub.secrets import blank
from hub.times import stamp

TOOLS = Operations[Hub]()


@TOOLS.add(Scope.READ)
async def find_entities(
    hub: Hub,
    caller: Caller,
    query: Annotated[str, about("Words in any language: 'kitchen lights', 'open windows'.")] = "",
    area: Annotated[str | None, about("A room or a floor.")] = None,
    kind: AnyKind | None = None,
    controller: str | None = None,
    tag: str | None = None,
    where: Annotated[str | None, about("On live state: 'battery < 20', 'open = true and temperature < 5'.")] = None,
    limit: Annotated[int, about("", ge=1, le=500)] = 25,
    offset: Offset = 0,
) -> Reply:
    """Search or list devices, scenes and variables, with their live state. null means unknown."""
    pool, selected = hub.selection.narrow(caller, Selector(area=area, kind=kind, controller=controller, tag=tag))
    found = hub.search.find(query, selected) if query.strip() else list(filter(selected, pool))
    if where:
        condition = parse_condition(where)
        found = [entity for entity in found if condition.holds(entity)]
    reply = page("entities", found, offset, limit, summary)
    if not found:
        reply |= {"near": [entity.brief() for entity in hub.search.near(query, caller.sees)]} if query.strip() else {}
        reply["areas"] = hub.selection.area_names(caller)[:100]
        reply["kinds"] = sorted({entity.kind for entity in hub.registry.entities.values() if caller.sees(entity)})
    return reply


@TOOLS.add(Scope.READ)
async def get_entity(hub: Hub, caller: Caller, target: Annotated[str, about("An id or a name.")]) -> Reply:
    """One entity in full: state, ranges, actions, relations and the platform's own data."""
    entity, *others = hub.selection.for_read(caller, target)
    if others:
        listed = [summary(each) for each in (entity, *others[:24])]
        return {"total": 1 + len(others), "entities": listed, "note": "Several match. Give an id for the details."}
    device, adapter = entity.device, hub.controllers[entity.controller].adapter
    related = {name: _visible(hub, caller, ids) for name, ids in adapter.relations(device.key).items()}
    area = hub.registry.naming.area_settings(entity.area_key)
    details = {
        "role": entity.role,
        "floor": area.floor if area else None,
        "aliases": entity.aliases,
        "tags": entity.tags,
        "notes": entity.notes,
        "model": device.model,
        "address": device.address,
        "fields": device.fields,
        "actions": device.actions,
        "events": device.events,
        "guarded": hub.commands.guarded(entity),
        "writes": adapter.settings.writes,
        "changed": stamp(entity.changed_at, hub.home.timezone),
        "relations": {name: entities for name, entities in related.items() if entities},
        "platform": blank(adapter.details(device.key)),
    }
    core = summary(entity) | {"controller": entity.controller, "available": entity.available}
    return core | {name: value for name, value in details.items() if value}


def summary(entity: Entity) -> dict[str, Any]:
    """The controller is the first part of the id, and `available` is only worth its bytes when false."""
    shown = {"id": entity.id, "name": entity.name, "kind": entity.kind, "area": entity.area, "state": entity.state}
    return shown if entity.available else shown | {"available": False}


def _visible(hub: Hub, caller: Caller, entity_ids: Iterable[str]) -> list[dict[str, str]]:
    entities = map(hub.registry.entities.get, entity_ids)
    return [{"id": each.id, "name": each.name} for each in entities if each and caller.sees(each)]
