"""The building blocks of the table of domains. Attributes come from any integration, so every reader takes any JSON."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import Struct

from hub import fields
from hub.model import Action, Field, Kind, Role, State, Value
from hub.units import tidy

UNKNOWN, UNAVAILABLE = "unknown", "unavailable"
MAX_TEXT = 255
MAX_CHOICES = 500
ON_OFF = {"on": True, "off": False}


class HassState(Struct):
    """An entity's state object."""

    state: str
    attributes: dict[str, Any]

    def get(self, attribute: str) -> Any:
        return self.attributes.get(attribute)

    def supports(self, features: int) -> bool:
        """Say whether it has any of these feature bits."""
        return bool(int(number(self.get("supported_features")) or 0) & features)


class Call(NamedTuple):
    """A service of the entity's own domain."""

    service: str
    data: Mapping[str, Any] = {}


class Channel(NamedTuple):
    """One field of the hub's: how it is read, and how it is written if it can be."""

    field: Field
    read: Callable[[HassState], Value]
    write: Callable[[Any], Call] | None = None
    nearest: Callable[[Any], Value] | None = None
    """What will be read after a value was written, where that is not the value."""


class Command(NamedTuple):
    """One action of the hub's."""

    action: Action
    service: str
    expect: State | None = None
    opaque: bool = False


class Profile(Struct, frozen=True, dict=True):
    """What one entity is to the hub. It holds until an attribute in `DESCRIBING` changes."""

    kind: Kind
    channels: Mapping[str, Channel] = {}
    commands: Mapping[str, Command] = {}
    role: Role | None = None
    events: tuple[str, ...] = ()
    timeout: float = 5
    adjust: Callable[[State, State], State] | None = None
    """Given the fields that must change and the present state, return the fields to write."""

    @cached_property
    def fields(self) -> dict[str, Field]:
        return {name: channel.field for name, channel in self.channels.items()}

    @cached_property
    def actions(self) -> dict[str, Action]:
        return {name: command.action for name, command in self.commands.items()}


DESCRIBING = frozenset({
    "assumed_state", "code_format", "device_class", "effect_list", "entity_id", "event_types", "fan_modes",
    "friendly_name", "group_entities", "has_date", "has_time", "hvac_modes", "max", "max_color_temp_kelvin",
    "max_humidity", "max_temp", "min", "min_color_temp_kelvin", "min_humidity", "min_temp", "mode", "options",
    "percentage_step", "preset_modes", "source_list", "state_class", "step", "supported_color_modes",
    "supported_features", "swing_modes", "target_temp_step", "unit_of_measurement",
})  # fmt: skip


def number(raw: object) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        if isinstance(raw, int | float | str) and not isinstance(raw, bool) and abs(found := float(raw)) < 1e15:
            return tidy(found, 6)
    return None


def text(raw: object) -> str | None:
    return raw[:MAX_TEXT] if isinstance(raw, str) and raw not in (UNKNOWN, UNAVAILABLE) else None


def texts(raw: object) -> tuple[str, ...]:
    return tuple(each for each in raw if isinstance(each, str)) if isinstance(raw, list) else ()


def choices(raw: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each for each in texts(raw) if each and text(each) == each))[:MAX_CHOICES]


def present(**channels: Channel | None) -> dict[str, Channel]:
    return {name: channel for name, channel in channels.items() if channel}


def flag(meanings: Mapping[str, bool], services: tuple[str, str] | None = None) -> Channel:
    """A flag that follows the state. `services` set it to true and to false."""
    if not services:
        return Channel(fields.FLAG, lambda now: meanings.get(now.state))
    return Channel(fields.SWITCHABLE, lambda now: meanings.get(now.state), lambda on: Call(services[not on]))


POWER = flag(ON_OFF, ("turn_on", "turn_off"))
STATE_TEXT = Channel(fields.TEXT, lambda now: text(now.state))


def among(true: Iterable[str], false: Iterable[str]) -> dict[str, bool]:
    return dict.fromkeys(true, True) | dict.fromkeys(false, False)


def setting(service: str, key: str) -> Callable[[Any], Call]:
    return lambda value: Call(service, {key: value})


def switched(attribute: str, service: str) -> Channel:
    """An attribute that is true or false, and that a service takes under the same name."""

    def read(now: HassState) -> Value:
        return found if isinstance(found := now.get(attribute), bool) else None

    return Channel(fields.SWITCHABLE, read, setting(service, attribute))


def chosen(listed: object, attribute: str, service: str) -> Channel | None:
    """An attribute that is one of a list, and that a service takes under the same name."""
    if not (known := choices(listed)):
        return None

    def read(now: HassState) -> Value:
        return str(found) if (found := now.get(attribute)) in known else None

    return Channel(fields.choice(*known), read, setting(service, attribute))


def only_off(wanted: State, _: State) -> State:
    """An `adjust` for devices that any other field would turn on again."""
    return {"on": False} if wanted.get("on") is False else wanted
