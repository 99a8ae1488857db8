"""The house at a glance."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Annotated, Any

from bridge.tools.problems import visible_problems
from bridge.tools.toolbox import Toolbox
from hub.access import Caller, Scope
from hub.arguments import about
from hub.core import Hub
from hub.entities.health import check_health, namesakes
from hub.entities.registry import Registry
from hub.model import OWN, Entity, Kind
from hub.operations import Operations, Reply
from hub.times import stamp

TOOLS = Operations[Toolbox]()
MAX_AREAS, MAX_PROBLEMS = 150, 25
_CAN_BE_ON = {Kind.LIGHT, Kind.SWITCH, Kind.FAN, Kind.MEDIA, Kind.SCENE, Kind.SEQUENCE}


@TOOLS.add(Scope.READ)
async def get_overview(
    toolbox: Toolbox, caller: Caller, limit: Annotated[int, about("Per list.", ge=1, le=500)] = 15
) -> Reply:
    """The house now: controllers, areas, what is on, what is open or unlocked, other problems, and alerts."""
    hub = toolbox.hub
    registry, now = hub.registry, hub.registry.clock()
    entities = list(filter(caller.sees, registry.entities.values()))
    online = {name for name, status in registry.controllers.items() if status.online}
    lit = [entity for entity in entities if entity.kind in _CAN_BE_ON and entity.available and _is_on(entity)]
    areas = Counter(filter(None, map(attrgetter("area"), entities)))
    found = check_health(entities, online, now) | _duplicate_names(registry, caller)
    problems = {name: _first(each[:limit], len(each)) for name, each in found.items()}
    reply: Reply = {
        "time": stamp(now, hub.home.timezone),
        "temperature_unit": hub.home.temperature_unit,
        "controllers": _controllers(hub, caller, Counter(map(attrgetter("controller"), entities))),
        "kinds": Counter(map(attrgetter("kind"), entities)),
        "areas": dict(areas.most_common(max(limit, MAX_AREAS))),
        "on": _first([entity.brief() for entity in lit[:limit]], len(lit)),
        "problems": problems | _own_problems(hub, caller),
    }
    if len(areas) > len(reply["areas"]):
        reply["more_areas"] = len(areas) - len(reply["areas"])
    for contribute in toolbox.overview:
        reply |= contribute(caller)
    return reply


def _is_on(entity: Entity) -> bool:
    return bool(entity.state.get("on") or entity.state.get("playing") or entity.state.get("running"))


def _first(items: Sequence[dict[str, Any]], total: int) -> list[dict[str, Any]]:
    rest = [{"more": total - len(items), "how": "raise `limit`, or use find_entities"}] if total > len(items) else []
    return [*items, *rest]


@lru_cache(maxsize=1)
def _namesakes(registry: Registry, revision: int) -> list[list[Entity]]:
    return namesakes(registry.entities.values())


def _duplicate_names(registry: Registry, caller: Caller) -> dict[str, list[dict[str, Any]]]:
    visible = (list(filter(caller.sees, each)) for each in _namesakes(registry, registry.revision))
    found = [{"name": s[0].name, "area": s[0].area, "ids": [each.id for each in s[:10]]} for s in visible if s[1:]]
    return {"duplicate_names": found} if found else {}


def _controllers(hub: Hub, caller: Caller, counts: Counter[str]) -> list[dict[str, Any]]:
    listed = []
    for name, controller in hub.controllers.items():
        if name != OWN and caller.sees_controller(name):
            status = hub.registry.controllers[name]
            entry = {"name": name, "platform": controller.platform, "online": status.online}
            entry |= {"writes": controller.adapter.settings.writes, "entities": counts[name]}
            if not status.online:
                entry |= {"reason": status.reason, "since": stamp(status.since, hub.home.timezone)}
            listed.append(entry)
    return listed


def _own_problems(hub: Hub, caller: Caller) -> dict[str, Any]:
    registry = hub.registry
    offline = [name for name, status in registry.controllers.items() if not status.online]
    own: dict[str, Any] = {"offline": list(filter(caller.sees_controller, offline))}
    own["hub"] = {problem.id: problem.text for problem in visible_problems(hub, caller)[:MAX_PROBLEMS]}
    if not caller.limited:
        own["dropped"] = {name: count for name, count in hub.metrics.counters.items() if "dropped" in name and count}
        # A slip in an id would otherwise leave a guard off in silence.
        unknown = hub.labels.configured_entities.keys() - registry.everything.keys()
        own["config_names_unknown_entities"] = sorted(each for each in unknown if each.partition(".")[0] not in offline)
    return {name: found for name, found in own.items() if found}
