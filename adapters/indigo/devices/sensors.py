"""Sensors, and the readings that any device can have: energy, battery and a plugin's own states."""

import re
from collections.abc import Callable, Container
from functools import lru_cache, partial

from adapters.indigo.devices.profile import (
    Channel,
    Locale,
    Profile,
    flag,
    is_on,
    number,
    temperature,
    unit_of,
    value_at,
)
from adapters.indigo.devices.sub_types import split, words
from adapters.indigo.incoming_redaction import is_secret, scrub
from adapters.indigo.object_types import Raw
from hub import fields
from hub.model import Field, Kind, Value
from hub.units import tidy

MAX_STATES, MAX_STATE_LENGTH = 100, 500
_DETECTS = {
    "bell": "on", "door": "open", "window": "open", "contact": "open", "motion": "motion", "presence": "motion",
    "occupancy": "motion", "gas": "gas", "water": "leak", "flood": "leak", "leak": "leak", "smoke": "smoke",
    "monoxide": "carbon_monoxide", "co": "carbon_monoxide", "glass": "glass_break", "tamper": "tamper",
}  # fmt: skip
_MEASURES = {
    "temperature": "temperature", "humidity": "humidity", "illuminance": "illuminance", "luminance": "illuminance",
    "light": "illuminance", "co2": "co2", "dioxide": "co2",
}  # fmt: skip
WORDS = _DETECTS.keys() | _MEASURES.keys()
_BY_UNIT = {
    "°C": ("temperature", 1), "°F": ("temperature", 1), "lx": ("illuminance", 1), "W": ("power", 1),
    "kW": ("power", 1000), "kWh": ("energy", 1), "Wh": ("energy", 0.001),
}  # fmt: skip
_MEASURED_IN = {"humidity": "%", "illuminance": "lx", "co2": "ppm", "power": "W", "energy": "kWh"}
_USUAL = {"temperature", "dew_point", "pressure", *_MEASURED_IN}
_METERS = {
    "power": ("energyCurLevel", Channel(fields.POWER, value_at("energyCurLevel"))),
    "energy": ("energyAccumTotal", Channel(fields.ENERGY, value_at("energyAccumTotal"))),
}
_BUILT_IN = re.compile(
    r"onOffState|sensorValue|(brightness|red|green|blue|white|speed|curEnergy)Level2?|whiteTemperature|speedIndex"
    r"|accumEnergy\w+|battery(Level|Low)?|hvac\w+|setpoint(Heat|Cool)|activeZone|zone\d+"
    r"|(temperature|humidity|binary|analog|sensor)(Input|Output)(\d+|sAll)"
)
_RESERVED = {"available", "fault", "moving", "running", "on", "open", "locked", "enabled", "battery", "battery_low"}
"""Names whose meaning the hub relies on. A plugin's state of such a name is shown as `state_<name>`."""


@lru_cache(maxsize=1024)
def _meaning(sub_type: str, icon: str, binary: bool) -> str | None:
    """Go by the sub-type, then by its label, then by an icon such as `MotionSensorTripped`."""
    table = _DETECTS if binary else _MEASURES
    said = map(words, (*split(sub_type), icon.rpartition(".")[2]))
    return next((name for each in said for word, name in table.items() if word in each), None)


def _measure(
    raw: Raw, locale: Locale, key: str, name: str | None, read: Callable[[Raw], float | None]
) -> Channel | None:
    """Return the channel of a usual reading in the hub's unit, if the device's unit allows one."""
    unit = unit_of(raw, key)
    meant, factor = _BY_UNIT.get(unit or "", (None, 1))
    if meant == "temperature" or (name == "temperature" and not unit):
        return temperature(scale, locale.unit, read) if (scale := locale.scale_of(raw, key)) else None
    if name not in _MEASURED_IN or (meant != name and unit not in (None, _MEASURED_IN[name])):
        return None
    return _scaled(_MEASURED_IN[name], factor, read)


@lru_cache(maxsize=1024)
def _scaled(unit: str, factor: float, read: Callable[[Raw], float | None]) -> Channel:
    return Channel(
        Field("number", unit=unit), lambda raw: None if (value := read(raw)) is None else tidy(value * factor, 3)
    )


def sensor(raw: Raw, locale: Locale) -> Profile:
    channels, hints = {}, (str(raw.get("subType")), str(raw.get("displayStateImageSel")))
    if raw.get("supportsOnState"):
        channels[_meaning(*hints, True) or "on"] = Channel(fields.FLAG, is_on)
    if raw.get("supportsSensorValue"):
        unit, read = unit_of(raw, "sensorValue"), value_at("sensorValue")
        name = _BY_UNIT[unit][0] if unit in _BY_UNIT else _meaning(*hints, False)
        if name and (channel := _measure(raw, locale, "sensorValue", name, read)):
            channels[name] = channel
        else:
            channels["value"] = Channel(Field("number", unit=unit), read)
    return Profile(Kind.SENSOR, channels)


def custom(raw: Raw, locale: Locale) -> Profile:
    measures = not _USUAL.isdisjoint(map(field_name, raw.get("states") or ()))
    return Profile(Kind.SENSOR if measures else Kind.OTHER, {})


def _battery(raw: Raw) -> float | None:
    states = raw.get("states") or {}
    level = number(raw.get("batteryLevel"))
    if level is None:
        # Plugins put 0 here for mains power and for "not heard yet".
        level = number(states.get("batteryLevel", states.get("battery"))) or None
    is_a_flag = level in (0, 1) and "batteryLow" in states
    return None if level is None or is_a_flag or not 0 <= level <= 100 else level


_BATTERY = Channel(fields.PERCENT, _battery)
_BATTERY_LOW = Channel(fields.FLAG, lambda raw: flag(raw["states"].get("batteryLow")))


@lru_cache(maxsize=4096)
def field_name(key: str) -> str:
    return "_".join(words(key))[:60]


@lru_cache(maxsize=4096)
def _is_shown(key: str) -> bool:
    # Dotted keys are display texts, and the cases of an enumeration.
    return not ("." in key or _BUILT_IN.fullmatch(key) or is_secret(key)) and bool(field_name(key))


def is_understood(key: str) -> bool:
    """Say whether a state, or its display text, is one of Indigo's own or a usual measurement."""
    name = key.partition(".")[0]
    return bool(_BUILT_IN.fullmatch(name)) or field_name(name) in _USUAL


def _state(key: str, raw: Raw) -> Value:
    value = raw["states"].get(key)
    if not isinstance(value, str):
        return value if isinstance(value, bool) else number(value)
    if value.lower() in ("true", "false"):
        return flag(value)
    if (numeral := number(value)) is not None:
        return numeral
    # An embedded picture can be a pairing code.
    return None if "base64," in value else scrub(value[: 8 * MAX_STATE_LENGTH])[:MAX_STATE_LENGTH]


@lru_cache(maxsize=4096)
def _readers(key: str) -> tuple[Callable[[Raw], float | None], Callable[[Raw], Value]]:
    """Return how to read a state as a measurement, and as it comes."""

    def measurement(raw: Raw) -> float | None:
        # Plugins declare every state that any of their devices might have, and those never written are a bare 0.
        value = raw["states"].get(key)
        written = value or f"{key}.ui" in raw["states"] or raw.get("displayStateId") == key
        return number(value) if written else None

    return measurement, partial(_state, key)


def extras(raw: Raw, locale: Locale, taken: Container[str]) -> dict[str, Channel]:
    states = raw.get("states") or {}
    channels = {name: meter for name, (key, meter) in _METERS.items() if raw.get(key) is not None and name not in taken}
    if raw.get("batteryLevel") is not None or "battery" in states or "batteryLevel" in states:
        channels["battery"] = _BATTERY
    if "batteryLow" in states:
        channels["battery_low"] = _BATTERY_LOW
    for key in list(filter(_is_shown, states))[:MAX_STATES]:
        name, (reading, as_it_comes) = field_name(key), _readers(key)
        channel = _measure(raw, locale, key, name, reading)
        usual, unit_unfit = name in _USUAL, not channel and (name == "temperature" or name in _MEASURED_IN)
        if name in taken or name in channels or name in _RESERVED or unit_unfit:
            name = f"state_{name}"
        channels[name] = channel or Channel(None, reading if usual else as_it_comes)
    return channels
