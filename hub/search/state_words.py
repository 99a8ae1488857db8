"""What the state words of a query test."""

from collections.abc import Callable
from typing import NamedTuple

from hub.entities.health import battery_is_low
from hub.model import DISARMED, Entity


class StateTest(NamedTuple):
    """One state word's meaning."""

    fields: tuple[str, ...]
    """It applies to an entity with any of these. None at all: to every entity, reachable or not."""
    holds: Callable[[Entity], bool | None]
    """None where the state is unknown, which is neither so nor not so."""
    at_rest: bool = False
    """It is how one wants to leave the house, so whoever asks for it is looking for the exceptions."""


def _flag(wanted: bool, *fields: str, at_rest: bool = False) -> StateTest:
    def holds(entity: Entity) -> bool | None:
        for field in fields:
            if (value := entity.state.get(field)) is not None:
                return bool(value) is wanted
        return None

    return StateTest(fields, holds, at_rest)


def _armed(wanted: bool) -> StateTest:
    def holds(entity: Entity) -> bool | None:
        panel = entity.device.fields.get("mode")
        if not panel or DISARMED not in panel.choices:
            return False
        return None if (mode := entity.state.get("mode")) is None else (mode != DISARMED) is wanted

    return StateTest(("mode",), holds, at_rest=wanted)


_POWER = ("on", "playing", "running", "enabled", "motion")
_LOW_BATTERY = StateTest(("battery", "battery_low"), battery_is_low)
STATES = {
    "on": _flag(True, *_POWER),
    "off": _flag(False, *_POWER, at_rest=True),
    "open": _flag(True, "open", "position"),
    "closed": _flag(False, "open", "position", at_rest=True),
    "locked": _flag(True, "locked", at_rest=True),
    "unlocked": _flag(False, "locked"),
    "armed": _armed(True),
    "disarmed": _armed(False),
    "playing": _flag(True, "playing"),
    "wet": _flag(True, "leak"),
    "present": _flag(True, "home"),
    "low_battery": _LOW_BATTERY,
    "low": _LOW_BATTERY,
    "offline": StateTest((), lambda entity: not entity.available),
    "faulty": StateTest((), lambda entity: bool(entity.state.get("fault")) or not entity.available),
}
