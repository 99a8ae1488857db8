"""What is wrong in the house, judged by kind and state and never by words in a name."""

from collections import defaultdict
from collections.abc import Container, Iterable
from typing import Any

from hub.model import Entity, Kind, Role
from hub.text import fold

LOW_BATTERY = 20
STALE_AFTER = 24 * 3600
_ALARMS = ("leak", "smoke", "fire", "gas", "carbon_monoxide", "glass_break", "alarm", "tamper")
_MEASURED = ("temperature", "humidity", "illuminance", "co2")
"""Readings that never stand still for a day. A contact may."""
_TELLING = frozenset({*_ALARMS, "fault", "battery", "battery_low", "open", "locked"})
_OPENINGS = {Role.GATE, Role.GARAGE, Role.DOOR, Role.WINDOW}


def check_health(entities: Iterable[Entity], online: Container[str], now: float) -> dict[str, list[dict[str, Any]]]:
    """Return the entities that need a look, by the kind of problem. An offline controller stands for its devices."""
    found: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    for entity in entities:
        if entity.available and now - entity.reported_at < STALE_AFTER and _TELLING.isdisjoint(entity.state):
            continue
        for problem, details in (*_openings(entity), *(_problems(entity, now) if entity.controller in online else ())):
            found[problem].append({"id": entity.id, "name": entity.name, "area": entity.area} | details)
    return found


def namesakes(entities: Iterable[Entity]) -> list[list[Entity]]:
    """Return the sets of entities that name, area and kind cannot tell apart."""
    alike: defaultdict[tuple[str, str | None, Kind], list[Entity]] = defaultdict(list)
    for entity in entities:
        alike[fold(entity.name), entity.area_key, entity.kind].append(entity)
    return [each for each in alike.values() if len(each) > 1]


def _problems(entity: Entity, now: float) -> Iterable[tuple[str, dict[str, Any]]]:
    state = entity.state
    if state.get("fault"):
        yield "faults", {"fault": state["fault"]}
    if not entity.available:
        yield "unavailable", {}
        return
    if alarms := [name for name in _ALARMS if state.get(name) is True]:
        yield "alarms", {"what": alarms}
    battery = state.get("battery")
    if state.get("battery_low") is True or (isinstance(battery, int | float) and battery < LOW_BATTERY):
        yield "low_battery", {"battery": battery}
    if now - entity.reported_at > STALE_AFTER and entity.kind is Kind.SENSOR and not state.keys().isdisjoint(_MEASURED):
        yield "stale", {"hours": round((now - entity.reported_at) / 3600)}


def _openings(entity: Entity) -> Iterable[tuple[str, dict[str, Any]]]:
    """Also for what cannot be reached: "is everything locked?" must not be answered from an old state."""
    state = entity.state
    if "open" in state and (entity.kind is Kind.SENSOR or entity.role in _OPENINGS):
        problem, shut = "open", None if state["open"] is None else not state["open"]
    elif "locked" in state:
        problem, shut = "unlocked", None if state["locked"] is None else bool(state["locked"])
    else:
        return
    if shut is None or not entity.available:
        yield "not_known_to_be_shut", {}
    elif not shut:
        yield problem, {}
