"""The building blocks of the device tables. Those that are made by functions are cached, so like devices share them."""

import math
import re
from collections.abc import Callable, Mapping
from datetime import tzinfo
from functools import cache, lru_cache
from typing import Any, NamedTuple

from adapters.indigo.object_types import Raw
from hub import fields
from hub.model import Action, Field, Kind, Role, State, Value
from hub.units import TemperatureUnit, convert_temperature, tidy

Command = tuple[str, dict[str, Any]]
"""The message without `indigo.`, and its parameters."""


class Channel(NamedTuple):
    """One state field."""

    field: Field | None
    read: Callable[[Raw], Value]
    write: Callable[[Raw, Any], Command] | None = None


class DeviceAction(NamedTuple):
    """One action. Its plan gives the command, and the state that shows success."""

    action: Action
    plan: Callable[[Raw, Mapping[str, Any]], tuple[Command, State]]


class Profile(NamedTuple):
    """How one object is read and written."""

    kind: Kind
    channels: Mapping[str, Channel]
    """Written in this order."""
    actions: Mapping[str, DeviceAction] = {}
    role: Role | None = None
    timeout: float = 3


_NUMERAL = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")
_FLAGS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
_DEGREES: dict[str, TemperatureUnit] = {"°C": "C", "°F": "F"}
_UNITS = {
    spelling: unit
    for unit, spellings in {
        "°C": "°c ºc degc c celsius ℃",
        "°F": "°f ºf degf f fahrenheit ℉",
        "%": "% %rh",
        "lx": "lx lux",
        "W": "w watts",
        "kW": "kw",
        "Wh": "wh",
        "kWh": "kwh",
        "V": "v",
        "A": "a",
        "ppm": "ppm",
        "hPa": "hpa mbar",
    }.items()
    for spelling in spellings.split()
}


def unit_in(text: object) -> str | None:
    """Return the unit at the end of a display text. Indigo names units nowhere else."""
    return _UNITS.get(text.lstrip("0123456789.,+- ").replace(" ", "").lower()) if isinstance(text, str) else None


def unit_of(raw: Raw, key: str) -> str | None:
    states = raw.get("states") or {}
    displayed = raw.get("displayStateValUi") if raw.get("displayStateId") == key else None
    return unit_in(states.get(f"{key}.ui")) or unit_in(displayed) or unit_in(states.get(f"{key}Unit"))


class Locale(NamedTuple):
    """What the config says about units and time."""

    unit: TemperatureUnit
    """The hub's."""
    usual: TemperatureUnit | None
    by_device: Mapping[int, TemperatureUnit]
    zone: tzinfo

    def scale_of(self, raw: Raw, *keys: str) -> TemperatureUnit | None:
        """Return the unit of a device's temperatures. A house can mix them, and a value's size proves nothing."""
        shown = (_DEGREES.get(unit_of(raw, key) or "") for key in keys)
        return self.by_device.get(raw["id"]) or next(filter(None, shown), self.usual)


@lru_cache(maxsize=1024)
def temperature(scale: TemperatureUnit | None, unit: TemperatureUnit, read: Callable[[Raw], float | None]) -> Channel:
    def converted(raw: Raw) -> Value:
        degrees = read(raw)
        return None if degrees is None or scale is None else convert_temperature(degrees, scale, unit)

    return Channel(Field("number", unit=f"°{unit}"), converted)


def number(value: object) -> float | None:
    if isinstance(value, str):
        value = float(value) if _NUMERAL.fullmatch(value) else None
    if type(value) is float:
        return tidy(value, 3) if math.isfinite(value) and abs(value) < 1e15 else None
    return value if type(value) is int and abs(value) < 1e15 else None


def flag(value: object) -> bool | None:
    """Plugins and the SQL Logger write booleans as text and as numbers too."""
    return value if value is None or isinstance(value, bool) else _FLAGS.get(str(value).lower())


@cache
def value_at(key: str, decode: Callable[[Any], Any] = number) -> Callable[[Raw], Any]:
    return lambda raw: decode(raw.get(key))


@lru_cache(maxsize=1024)
def item_at(key: str, index: int, decode: Callable[[Any], Any] = number) -> Callable[[Raw], Any]:
    return lambda raw: decode(items[index]) if len(items := raw.get(key) or ()) > index else None


def owner_props(raw: Raw) -> Raw:
    """Return the settings of the plugin that owns a device. `ownerProps` can lag behind `globalProps`."""
    return {**(raw.get("ownerProps") or {}), **(raw.get("globalProps") or {}).get(raw.get("pluginId"), {})}


def plain_action(action: Action, message: str, **expected: Value) -> DeviceAction:
    return DeviceAction(action, lambda raw, given: ((message, {}), expected))


is_on = value_at("onState", flag)
ON = Channel(fields.SWITCHABLE, is_on, lambda raw, on: ("device.turnOn" if on else "device.turnOff", {}))
