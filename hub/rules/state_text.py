"""Readings, and the state of the house, in words and with their units."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hub.conditions import SILENT, UNREADABLE
from hub.entities.health import check_health
from hub.model import Entity, Value
from hub.rules.rule import EVENT

MAX_NAMED = 12
_FLAGS = {
    "on": ("is on", "is off"),
    "open": ("is open", "is closed"),
    "locked": ("is locked", "is unlocked"),
    "enabled": ("is enabled", "is disabled"),
    "playing": ("is playing", "is not playing"),
    "running": ("is running", "is not running"),
    "moving": ("is moving", "is not moving"),
    "value": ("is on", "is off"),
    "leak": ("detects a leak", "is dry"),
    "available": ("answers", "does not answer"),
    "battery_low": ("has a low battery", "has a good battery"),
    **{name: (f"detects {name}", f"detects no {name}") for name in ("motion", "smoke", "gas", "fire")},
}
_FINDINGS = {
    "alarms": "Alarm",
    "open": "Open",
    "unlocked": "Unlocked",
    "not_known_to_be_shut": "Not known to be closed or locked",
    "faults": "Faulty",
    "unavailable": "Not answering",
    "stale": "No reading for over a day",
    "low_battery": "Battery low",
}


def spell(value: Value) -> str:
    """Return a value as one line of plain text."""
    if value is None or value is UNREADABLE:
        return "unknown"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float) else " ".join(str(value).split())[:200]


def length(seconds: float) -> str:
    """Return `45 s`, `10 min` or `1 h 30 min`."""
    if seconds < 60:
        return f"{seconds:.3g} s"
    parts, rest = [], round(seconds)
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        count, rest = divmod(rest, size)
        parts += [f"{count} {unit}"] if count else []
    return " ".join(parts[:2])


def listing(items: Sequence[str], most: int = MAX_NAMED) -> str:
    """Return `a, b and c`."""
    *others, last = [*items[:most], f"{len(items) - most} more"] if len(items) > most else items
    return f"{', '.join(others)} and {last}" if others else last


def with_unit(entity: Entity | None, field: str, text: str) -> str:
    described = entity.device.fields.get(field) if entity else None
    unit = described.unit if described and text[-1:].isdigit() else None
    return text + ("" if not unit else unit if unit == "%" else f" {unit}")


def flag(field: str, value: bool) -> str:
    """Return `is open`, or `detects no smoke`."""
    words = field.replace("_", " ")
    return _FLAGS.get(field, (f"reports {words}", f"reports no {words}"))[not value]


def amount(entity: Entity | None, field: str, value: Value) -> str:
    """Return one reading with no name: `open`, `detects a leak` or `4.5 °C`."""
    if isinstance(value, bool):
        return flag(field, value).removeprefix("is ")
    return with_unit(entity, field, spell(value))


def readings(name: str, entity: Entity | None, values: Mapping[str, Value]) -> str:
    """Return `Front Door is unlocked`, or `Freezer: temperature is -16 °C`. With no name, return the rest."""
    said, measured = [], []
    for field, value in values.items():
        known = value is not None and value is not UNREADABLE
        if isinstance(value, bool):
            said.append(flag(field, value))
        elif field == SILENT and known:
            said.append(f"was last heard {length(round(float(value or 0)))} ago")
        elif field == EVENT:
            said += [f"reports a {spell(value).replace('_', ' ')}"] if known else []
        elif field == "value":
            said.append(f"is {amount(entity, field, value)}")
        else:
            measured.append(f"{field.replace('_', ' ')} is {amount(entity, field, value)}")
    lead = f"{name} {' and '.join(said)}".strip() if name else " and ".join(said).removeprefix("is ")
    return ": ".join(filter(None, (lead, ", ".join(measured)))) if said or measured else ""


def summary(entities: Iterable[Entity], controllers: Mapping[str, bool], now: float) -> str:
    """Return what is open, unlocked, faulty or low, a line for each. `controllers` says which are online."""
    found = check_health(entities, {name for name, online in controllers.items() if online}, now)
    lines = {label: list(map(_finding, found[key])) for key, label in _FINDINGS.items() if found.get(key)}
    if offline := [name for name, online in controllers.items() if not online]:
        lines["Offline"] = offline
    text = "\n".join(f"{label}: {listing(names)}." for label, names in lines.items())
    return text or "Nothing is open, unlocked, faulty or low."


def _finding(found: Mapping[str, Any]) -> str:
    battery = found.get("battery")
    details = [found["area"], found.get("fault"), *found.get("what", ()), battery is not None and f"{spell(battery)}%"]
    said = ", ".join(spell(each) for each in details if each)
    return spell(found["name"]) + (f" ({said})" if said else "")
