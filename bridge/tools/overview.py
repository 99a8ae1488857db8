"""The house at a glance."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import islice, starmap
from typing import Annotated, Any

from msgspec.structs import replace

from bridge.tools.problems import visible_problems
from bridge.tools.toolbox import Toolbox
from hub.access import Caller, Scope
from hub.arguments import about
from hub.core import Hub
from hub.entities.consistent_reads import read_consistently
from hub.entities.health import row
from hub.entities.overview import ON
from hub.model import OWN, Entity
from hub.operations import Operations, Reply
from hub.tasks import paced
from hub.times import stamp

TOOLS = Operations[Toolbox]()
MAX_AREAS, MAX_PROBLEMS = 150, 25


@TOOLS.add(Scope.READ)
async def get_overview(
    toolbox: Toolbox,
    caller: Caller,
    controller: Annotated[str | None, about("Or a site.")] = None,
    limit: Annotated[int, about("Per list.", ge=1, le=500)] = 15,
) -> Reply:
    """The house now: controllers, areas, what is on, what is open or unlocked, other problems, and alerts."""
    hub = toolbox.hub
    if controller:
        caller = replace(caller, controllers=frozenset(hub.selection.controllers(caller, controller)))
    return await read_consistently(hub.registry, partial(_overview, toolbox, caller, limit))


async def _overview(toolbox: Toolbox, caller: Caller, limit: int) -> Reply:
    hub = toolbox.hub
    await hub.overview.refresh()
    duplicates = await _duplicate_names(hub, caller, limit)
    found = await hub.overview.found_for(caller)
    tally = hub.overview.tally_for(caller)
    on = found.pop(ON, {})
    if ignored := _ignored(hub, caller):
        found["ignored_last_command"] = ignored
    problems = {name: _first(starmap(row, each.items()), len(each), limit) for name, each in found.items()}
    areas = +tally.areas
    reply: Reply = {
        "time": stamp(hub.registry.clock(), hub.home.timezone),
        "temperature_unit": hub.home.temperature_unit,
        "controllers": _controllers(hub, caller, tally.controllers),
        "kinds": +tally.kinds,
        "areas": dict(areas.most_common(max(limit, MAX_AREAS))),
        "on": _first(map(Entity.brief, on), len(on), limit),
        "problems": problems | duplicates | _own_problems(hub, caller),
    }
    if len(areas) > len(reply["areas"]):
        reply["more_areas"] = len(areas) - len(reply["areas"])
    for contribute in toolbox.overview:
        reply |= contribute(caller)
    return reply


def _first(items: Iterable[dict[str, Any]], total: int, limit: int) -> list[dict[str, Any]]:
    rest = [{"more": total - limit, "how": "raise `limit`, or use find_entities"}] if total > limit else []
    return [*islice(items, limit), *rest]


def _ignored(hub: Hub, caller: Caller) -> dict[Entity, dict[str, Any]]:
    return {
        entity: {"at": stamp(ignored.at, hub.home.timezone)}
        for entity_id, ignored in hub.commands.ignored().items()
        if (entity := hub.registry.entities.get(entity_id)) and caller.sees(entity)
    }


async def _duplicate_names(hub: Hub, caller: Caller, limit: int) -> dict[str, list[dict[str, Any]]]:
    sets = list(hub.overview.namesakes.values())
    if caller.limited:
        sets = [seen async for each in paced(sets) if len(seen := list(filter(caller.sees, each))) > 1]
    rows = ({"name": s[0].name, "area": s[0].area, "ids": [each.id for each in s[:10]]} for s in sets)
    return {"duplicate_names": _first(rows, len(sets), limit)} if sets else {}


def _controllers(hub: Hub, caller: Caller, counts: Counter[str]) -> list[dict[str, Any]]:
    listed = []
    for name, controller in hub.controllers.items():
        if name != OWN and caller.knows_controller(name, hub.registry.areas):
            status = hub.registry.controllers[name]
            entry = {"name": name, "platform": controller.platform, "online": status.online}
            entry |= {"writes": controller.adapter.settings.writes, "entities": counts[name]}
            if site := hub.registry.naming.site_of(name):
                entry["site"] = site
            if not status.online:
                entry |= {"reason": status.reason, "since": stamp(status.since, hub.home.timezone)}
            listed.append(entry)
    return listed


def _own_problems(hub: Hub, caller: Caller) -> dict[str, Any]:
    registry = hub.registry
    offline = [name for name, status in registry.controllers.items() if not status.online]
    own: dict[str, Any] = {"offline": [name for name in offline if caller.knows_controller(name, registry.areas)]}
    own["hub"] = {problem.id: problem.text for problem in visible_problems(hub, caller)[:MAX_PROBLEMS]}
    if not caller.limited:
        own["dropped"] = {name: count for name, count in hub.metrics.counters.items() if "dropped" in name and count}
        # A slip in an id would otherwise leave a guard off in silence.
        unknown = [each for each in hub.labels.configured_entities if each not in registry.everything]
        own["config_names_unknown_entities"] = sorted(each for each in unknown if each.partition(".")[0] not in offline)
    return {name: found for name, found in own.items() if found}
