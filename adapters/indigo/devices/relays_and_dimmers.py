"""Relays, dimmers, speed controls and I/O modules, with the locks, doors, blinds and fans that pose as them."""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

from adapters.indigo.devices.profile import (
    ON,
    Channel,
    Command,
    DeviceAction,
    Locale,
    Profile,
    flag,
    is_on,
    item_at,
    number,
    owner_props,
    value_at,
)
from adapters.indigo.devices.sub_types import Load, load_of, takes_lock_commands
from adapters.indigo.object_types import Raw
from hub import fields
from hub.colors import to_hex, to_rgb
from hub.errors import Refused
from hub.model import Action, Field, Kind, Role, State
from hub.units import tidy

_RGB = ("redLevel", "greenLevel", "blueLevel")
_WHITES = {"white": "whiteLevel", "white_2": "whiteLevel2"}
_OPENINGS = {Load.GARAGE: Role.GARAGE, Load.GATE: Role.GATE, Load.DOOR: Role.DOOR}
_GUARDED = _OPENINGS | {Load.LOCK: Role.DOOR, Load.SIREN: Role.SIREN}


def _whole(level: float) -> int:
    return max(1, round(level)) if level else 0


def _bolt(raw: Raw, shut: bool) -> Command:
    return "device.lock" if shut else "device.unlock", {}


def _in_mode(raw: Raw, white: bool) -> bool:
    """A lit bulb also reports the colour or the white that it is not showing."""
    mode = (raw.get("states") or {}).get("colorMode")
    return not (mode and raw.get("onState")) or (str(mode).lower() in ("color_temp", "ct", "white")) == white


def _read_color(raw: Raw) -> str | None:
    red, green, blue = (number(raw.get(key)) for key in _RGB)
    if red is None or green is None or blue is None or not _in_mode(raw, white=False):
        return None
    return to_hex((red / 100, green / 100, blue / 100))


def _write_color(raw: Raw, color: str) -> Command:
    return "dimmer.setColorLevels", {key: tidy(part * 100, 1) for key, part in zip(_RGB, to_rgb(color), strict=True)}


def _kelvin(raw: Raw) -> Channel:
    props = owner_props(raw)
    return _whites(number(props.get("WhiteTemperatureMin")) or 1200, number(props.get("WhiteTemperatureMax")) or 15000)


@lru_cache
def _whites(warmest: float, coldest: float) -> Channel:
    return Channel(
        fields.kelvin(warmest, coldest),
        lambda raw: (number(raw.get("whiteTemperature")) or None) if _in_mode(raw, white=True) else None,
        lambda raw, kelvin: ("dimmer.setColorLevels", {"whiteTemperature": round(kelvin)}),
    )


def _set_white(raw: Raw, given: Mapping[str, Any]) -> tuple[Command, State]:
    if not given:
        raise Refused(f"{raw['name']}: give `white`, from 0 to 100.")
    return ("dimmer.setColorLevels", {_WHITES[name]: level for name, level in given.items()}), given


_LEVEL = Channel(
    fields.LEVEL, value_at("brightness"), lambda raw, level: ("dimmer.setBrightness", {"value": _whole(level)})
)
_COLOR = Channel(fields.COLOR, _read_color, _write_color)
_LOCK = Profile(Kind.LOCK, {"locked": Channel(fields.SWITCHABLE, is_on, _bolt)}, timeout=10)
_OPENER = Channel(
    fields.SWITCHABLE, lambda raw: None if is_on(raw) is None else not is_on(raw), lambda raw, to: _bolt(raw, not to)
)
_RAISED = Channel(
    fields.SWITCHABLE,
    lambda raw: None if (level := _LEVEL.read(raw)) is None else bool(level),
    lambda raw, to: ("dimmer.setBrightness", {"value": 100 if to else 0}),
)


def relay(raw: Raw, locale: Locale) -> Profile:
    load = load_of(raw)
    if takes_lock_commands(raw):
        return Profile(Kind.COVER, {"open": _OPENER}, role=_OPENINGS[load], timeout=25) if load in _OPENINGS else _LOCK
    if load is Load.LIGHT or (load in (Load.SOCKET, Load.GENERIC) and raw.get("supportsAllLightsOnOff")):
        return Profile(Kind.LIGHT, {"on": ON})
    # Nothing says whether "on" opens or shuts a door, so it stays a switch, which its role guards both ways.
    role = Role.SOCKET if load is Load.SOCKET else _GUARDED.get(load)
    return Profile(Kind.FAN if load is Load.FAN else Kind.SWITCH, {"on": ON}, role=role)


def dimmer(raw: Raw, locale: Locale) -> Profile:
    load = load_of(raw)
    if load in (Load.LOCK, Load.SIREN, Load.BELL) or takes_lock_commands(raw):
        return relay(raw, locale)
    if load in (*_OPENINGS, Load.BLIND):
        role = _OPENINGS.get(load, Role.BLIND)
        return Profile(Kind.COVER, {"open": _RAISED, "position": _LEVEL}, role=role, timeout=15)
    if load is Load.VALVE:
        return Profile(Kind.VALVE, {"open": _RAISED, "position": _LEVEL}, timeout=15)
    if load is Load.FAN:
        return Profile(Kind.FAN, {"on": ON, "speed": _LEVEL})
    channels, actions = {"on": ON, "brightness": _LEVEL}, {}
    if raw.get("supportsRGB"):
        channels["color"] = _COLOR
    if raw.get("supportsWhiteTemperature"):
        channels["kelvin"] = _kelvin(raw)
    if raw.get("supportsWhite"):
        # An action, not a writable field: on many bulbs the white level only mirrors the brightness.
        whites = list(_WHITES)[: 2 if raw.get("supportsTwoWhiteLevels") else 1]
        channels |= {name: Channel(fields.PERCENT, value_at(_WHITES[name])) for name in whites}
        actions["set_white"] = DeviceAction(
            Action("Set its white channels.", dict.fromkeys(whites, fields.LEVEL)), _set_white
        )
    return Profile(Kind.LIGHT, channels, actions)


def _top_step(raw: Raw) -> int:
    return int(number(raw.get("speedIndexCount")) or 4) - 1


def _to_step(raw: Raw, step: float) -> tuple[Command, State]:
    index = min(_top_step(raw), max(0, round(step)))
    return ("speedcontrol.setSpeedIndex", {"value": index}), {"step": index}


def _set_step(raw: Raw, given: Mapping[str, Any]) -> tuple[Command, State]:
    if "step" not in given:
        raise Refused(f"{raw['name']}: give `step`, from 0 to {_top_step(raw)}.")
    return _to_step(raw, given["step"])


def _shift(direction: int, raw: Raw, given: Mapping[str, Any]) -> tuple[Command, State]:
    if (step := number(raw.get("speedIndex"))) is None:
        raise Refused(f"The speed of {raw['name']} is unknown now. Use set_step.")
    return _to_step(raw, step + direction * given.get("by", 1))


def speed_control(raw: Raw, locale: Locale) -> Profile:
    return _stepped_fan(_top_step(raw), raw.get("protocol") == "indigo.kProtocol.Insteon")


@lru_cache
def _stepped_fan(top: int, insteon: bool) -> Profile:
    # Insteon fans have only their steps. A plugin's fan may take any level.
    tolerance = 50 / top + 1 if insteon else 0.5
    speed = Channel(
        Field("number", writable=True, unit="%", minimum=0, maximum=100, tolerance=tolerance),
        value_at("speedLevel"),
        lambda raw, level: ("speedcontrol.setSpeedLevel", {"value": _whole(level)}),
    )
    steps = Field("number", minimum=0, maximum=top, step=1)
    actions = {
        "set_step": DeviceAction(Action("Go to a step; 0 is off.", {"step": steps}), _set_step),
        "faster": DeviceAction(Action("Go up a step, or several.", {"by": steps}), partial(_shift, 1)),
        "slower": DeviceAction(Action("Go down a step, or several.", {"by": steps}), partial(_shift, -1)),
    }
    return Profile(Kind.FAN, {"on": ON, "speed": speed, "step": Channel(steps, value_at("speedIndex"))}, actions)


def _set_output(index: int, raw: Raw, on: bool) -> Command:
    return "iodevice.setBinaryOutput", {"index": index, "value": on}


def input_output(raw: Raw, locale: Locale) -> Profile:
    def places(key: str) -> range:
        return range(len(raw.get(key) or ()))

    outputs = {
        f"output_{at + 1}": Channel(fields.SWITCHABLE, item_at("binaryOutputs", at, flag), partial(_set_output, at))
        for at in places("binaryOutputs")
    }
    inputs = {
        f"{name}_{at + 1}": Channel(field, item_at(key, at, decode))
        for name, key, field, decode in (
            ("input", "binaryInputs", fields.FLAG, flag),
            ("analog", "analogInputs", fields.NUMBER, number),
            ("sensor", "sensorInputs", fields.NUMBER, number),
        )
        for at in places(key)
    }
    return Profile(Kind.SWITCH if outputs else Kind.SENSOR, outputs | inputs, role=_GUARDED.get(load_of(raw)))
