"""The tools that find and describe entities."""

from collections.abc import Iterable
from functools import partial
from typing import Annotated, Any

from bridge.tools.paging import Offset, page
from bridge.tools.timers_and_confirmations import timers_of
from hub.access import Caller, Scope
from hub.arguments import about
from hub.conditions import parse_condition
from hub.core import Hub
from hub.entities.consistent_reads import read_consistently
from hub.entities.guarded_moves import how_to_lift
from hub.entities.selection import AnyKind, Selector, passing
from hub.model import OWN, Entity, Kind
from hub.operations import Operations, Reply
from hub.search import Answer
from hub.secrets import blank
from hub.tasks import in_batches, paced
from hub.times import stamp

TOOLS = Operations[Hub]()
OPERATIONS = Operations[Hub]()
MAX_LISTED = 25


@TOOLS.add(Scope.READ)
async def find_entities(
    hub: Hub,
    caller: Caller,
    query: Annotated[str, about("Words in any language: 'kitchen lights', 'open windows'.")] = "",
    area: Annotated[str | None, about("A room or a floor.")] = None,
    kind: AnyKind | None = None,
    controller: Annotated[str | None, about("Or a site.")] = None,
    tag: str | None = None,
    where: Annotated[str | None, about("On live state: 'battery < 20', 'open = true and temperature < 5'.")] = None,
    limit: Annotated[int, about("", ge=1, le=500)] = 25,
    offset: Offset = 0,
) -> Reply:
    """Search or list devices, scenes and variables, with their live state. null means unknown."""
    selector = Selector(area=area, kind=kind, controller=controller, tag=tag)
    read = partial(_find, hub, caller, query.strip(), selector, where, limit, offset)
    return await read_consistently(hub.registry, read)


async def _find(
    hub: Hub, caller: Caller, query: str, selector: Selector, where: str | None, limit: int, offset: int
) -> Reply:
    pool, selected = hub.selection.narrow(caller, selector)
    if query:
        answer = await hub.search.answer(query, selected)
        condition = where and parse_condition(where)
        found = await answer.found.where(condition.holds) if condition else answer.found
        shown = (await found.first(offset + limit, selected))[offset:]
        reply = page("entities", range(len(found)), offset, limit) | {"entities": list(map(summary, shown))}
        reply |= await _state_report(caller, answer, where, len(found))
    else:
        listed = list(pool)
        if caller.limited or selector != Selector():
            listed = [each async for batch in in_batches(listed) for each in filter(selected, batch)]
        kept = await passing(where, listed) if where else [e for e in listed if selector.tag or not e.secondary]
        reply = page("entities", kept, offset, limit, summary)
        reply |= {"filtered": {"by": where, "left_out": len(listed) - len(kept)}} if where else {}
    if not reply["total"]:
        reply |= {"near": [entity.brief() for entity in await hub.search.near(query, caller.sees)]} if query else {}
        reply["areas"] = hub.selection.area_names(caller)[:100]
        seen = in_batches(list(hub.registry.entities.values()))
        reply["kinds"] = sorted({entity.kind async for batch in seen for entity in filter(caller.sees, batch)})
    return reply


@TOOLS.add(Scope.READ)
async def get_entity(hub: Hub, caller: Caller, target: Annotated[str, about("An id or a name.")]) -> Reply:
    """One entity in full: state, ranges, actions, relations and the platform's own data."""
    entity, *others = entities = await hub.selection.matching(caller, target)
    if others:
        listed = list(map(summary, entities[:MAX_LISTED]))
        return {"total": len(entities), "entities": listed, "note": "Several match. Give an id for the details."}
    device, adapter = entity.device, hub.controllers[entity.controller].adapter
    related = {name: _visible(hub, caller, ids) for name, ids in adapter.relations(device.key).items()}
    guard = _guard(hub, entity)
    details = {
        "role": entity.role,
        "floor": hub.registry.naming.area_labels(entity.area_key).floor,
        "aliases": entity.aliases,
        "tags": entity.tags,
        "notes": entity.notes,
        "model": device.model,
        "address": device.address,
        "fields": device.fields,
        "actions": device.actions,
        "events": device.events,
        "secondary": entity.secondary,
        "guarded": bool(guard),
        "guard": guard,
        "timers": timers_of(hub, entity, caller),
        "writes": adapter.settings.writes,
        "changed": stamp(entity.changed_at, hub.home.timezone),
        "relations": {name: entities for name, entities in related.items() if entities},
        "platform": blank(adapter.details(device.key)),
    }
    core = summary(entity) | {"controller": entity.controller, "available": entity.available}
    if entity.sweep is not None:
        core["sweep"] = entity.sweep
    return core | {name: value for name, value in details.items() if value}


@OPERATIONS.add(Scope.READ)
async def list_guarded(
    hub: Hub, caller: Caller, limit: Annotated[int, about("", ge=1, le=500)] = 100, offset: Offset = 0
) -> Reply:
    """What is guarded, why (`name`, `opaque` or `kind`), and how the owner can lift each guard."""
    entities = paced(list(hub.registry.entities.values()))
    found = [each.brief() | guard async for each in entities if caller.sees(each) and (guard := _guard(hub, each))]
    return page("guarded", sorted(found, key=lambda each: each["why"] == "kind"), offset, limit)


def _guard(hub: Hub, entity: Entity) -> dict[str, Any] | None:
    fix = f"The owner can {how_to_lift(entity)}."
    if protection := entity.protection:
        why = "name" if protection.by_name else "kind"
        return {"why": why, "reason": protection.reason, "always": protection.always, "fix": fix}
    if not hub.commands.guarded(entity):
        return None
    if entity.controller == OWN or entity.device.kind is Kind.GROUP:
        return {"why": "kind", "reason": "it includes something guarded", "fix": "Take that out of it."}
    reason = "it makes a guarded move, or the hub cannot see what it does"
    return {"why": "opaque", "reason": reason, "fix": f"If it opens nothing, the owner can {how_to_lift(entity)}."}


async def _state_report(caller: Caller, answer: Answer, where: str | None, kept: int) -> Reply:
    """Say what a test of state did, so that a short list is not taken for the whole."""
    report: Reply = {}
    if answer.counts and not any(answer.counts):
        report["note"] = (
            f"Nothing that matches can be tested for '{answer.state_words}', so this is neither yes nor no."
        )
    elif answer.counts and not where:
        yes, no, unknown = answer.counts
        report["counts"] = {"test": answer.state_words, "yes": yes, "no": no, "unknown": unknown}
        if answer.ignored:
            report["note"] = f"Answered without '{' '.join(answer.ignored)}', so this may cover more than was meant."
    if answer.left_out is not None or where:
        tests = filter(None, (None if answer.left_out is None else answer.state_words, where))
        left_out = (answer.left_out or 0) + len(answer.found) - kept
        report["filtered"] = {"by": " and ".join(tests), "left_out": left_out}
        if answer.unknown:
            briefs = [entity.brief() for entity in await answer.unknown.first(MAX_LISTED, caller.sees)]
            report["filtered"] |= {"unknown": len(answer.unknown), "unknown_entities": briefs}
    return report


def summary(entity: Entity) -> dict[str, Any]:
    """The controller is the first part of the id, and `available` is only worth its bytes when false."""
    shown = entity.brief() | {"state": entity.state}
    return shown if entity.available else shown | {"available": False}


def _visible(hub: Hub, caller: Caller, entity_ids: Iterable[str]) -> list[dict[str, str]]:
    entities = map(hub.registry.entities.get, entity_ids)
    return [{"id": each.id, "name": each.name} for each in entities if each and caller.sees(each)]
