"""What is wrong in the house, judged by kind and state and never by words in a name."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from typing import Any

from hub.entities.guarded_entities import WAYS_IN
from hub.model import Entity, Kind, Role

LOW_BATTERY = 20
STALE_AFTER = 24 * 3600
SECURITY = ("open", "unlocked", "not_known_to_be_shut")
"""The problems that are reported even while a controller is offline. For the others, it stands for its devices."""
ALARMS = ("leak", "smoke", "fire", "gas", "carbon_monoxide", "glass_break", "alarm", "tamper")
_MEASURED = ("temperature", "humidity", "illuminance", "co2")
"""Readings that never stand still for a day. A contact may."""
_OPENINGS = {*WAYS_IN, Role.WINDOW}
_JUDGED_FIELDS = frozenset({*ALARMS, "fault", "battery", "battery_low", "open", "locked"})

Finding = tuple[str, dict[str, Any]]
"""A kind of problem, and its details."""


def check_health(entities: Iterable[Entity], online: Container[str], now: float) -> dict[str, list[dict[str, Any]]]:
    """Return the entities that need a look, by the kind of problem."""
    found: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    for entity in entities:
        silent = stale([entity], now).values() if can_go_stale(entity) else ()
        for problem, details in (*findings(entity), *(("stale", details) for details in silent)):
            if problem in SECURITY or entity.controller in online:
                found[problem].append(row(entity, details))
    return found


def row(entity: Entity, details: dict[str, Any]) -> dict[str, Any]:
    site = {"site": entity.site} if entity.site else {}
    return {"id": entity.id, "name": entity.name, "area": entity.area} | site | details


def findings(entity: Entity) -> tuple[Finding, ...]:
    """Return the problems that follow from an entity's state alone."""
    if entity.available and _JUDGED_FIELDS.isdisjoint(entity.state):
        return ()
    return *_openings(entity), *_problems(entity)


def can_go_stale(entity: Entity) -> bool:
    measures = entity.kind is Kind.SENSOR and not entity.state.keys().isdisjoint(_MEASURED)
    return measures and entity.available and not entity.secondary


def stale(sensors: Iterable[Entity], now: float) -> dict[Entity, dict[str, Any]]:
    since = now - STALE_AFTER
    return {each: {"hours": round((now - each.reported_at) / 3600)} for each in sensors if each.reported_at < since}


def is_insecure(entity: Entity) -> bool:
    """Say whether it is open or unlocked, or may be."""
    return any(_openings(entity))


def battery_is_low(entity: Entity) -> bool | None:
    level, flag = entity.state.get("battery"), entity.state.get("battery_low")
    if flag is not True and isinstance(level, int | float):
        return level < LOW_BATTERY
    return None if flag is None else bool(flag)


def _problems(entity: Entity) -> Iterator[Finding]:
    state = entity.state
    if state.get("fault"):
        yield "faults", {"fault": state["fault"]}
    if not entity.available:
        if not entity.secondary:
            yield "unavailable", {}
        return
    if alarms := [name for name in ALARMS if state.get(name) is True]:
        yield "alarms", {"what": alarms}
    if battery_is_low(entity):
        yield "low_battery", {"battery": state.get("battery")}


def _openings(entity: Entity) -> Iterator[Finding]:
    """Also for what cannot be reached: "is everything locked?" must not be answered from an old state."""
    state = entity.state
    if "open" in state and (entity.kind is Kind.SENSOR or entity.role in _OPENINGS):  # A blind or a valve is none.
        problem, shut = "open", None if state["open"] is None else not state["open"]
    elif "locked" in state:
        problem, shut = "unlocked", None if state["locked"] is None else bool(state["locked"])
    else:
        return
    if shut is None or not entity.available:
        yield "not_known_to_be_shut", {}
    elif not shut:
        yield problem, {}
