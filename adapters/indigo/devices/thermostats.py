"""Thermostats. Indigo converts nothing, and fills what a device lacks with 0.0 and false."""

from collections.abc import Mapping
from functools import cache, partial

from adapters.indigo.devices.profile import (
    Channel,
    Command,
    Locale,
    Profile,
    flag,
    item_at,
    number,
    owner_props,
    temperature,
    value_at,
)
from adapters.indigo.object_types import Raw
from hub import fields
from hub.errors import Refused
from hub.model import Field, Kind, Role
from hub.units import TemperatureUnit, convert_temperature, tidy

Sides = tuple[str, ...]
"""Which of `heat` and `cool` a setpoint may stand for."""
MODES = {
    "off": "Off", "heat": "Heat", "cool": "Cool", "auto": "HeatCool", "program_heat": "ProgramHeat",
    "program_cool": "ProgramCool", "program_auto": "ProgramHeatCool",
}  # fmt: skip
_FANS = {"auto": "Auto", "on": "AlwaysOn"}
_SHOW_THE_UNIT = ("setpointHeat", "setpointCool", "temperatureInput1", "temperatureInputsAll", "temperature")
_LOWEST, _HIGHEST_FOR_AIR, _HIGHEST_FOR_WATER = 4, 40, 95
_GRIDS = {"F": (1, 0.33), "C": (0.5, 0.5)}
"""By the device's unit: the step that a converted setpoint is rounded to, and half of it in the other unit."""
_EQUIPMENT = {"heating": "heatIsOn", "cooling": "coolIsOn", "fan_running": "fanIsOn"}


def _enumeration(key: str, prefix: str, message: str, words: Mapping[str, str], choices: list[str]) -> Channel:
    meanings = {f"{prefix}.{word}": name for name, word in words.items()}
    return Channel(
        fields.choice(*choices),
        lambda raw: meanings.get(raw.get(key, "")),
        lambda raw, name: (message, {"value": f"{prefix}.{words[name]}"}),
    )


@cache
def _modes(sides: Sides, current: str | None) -> dict[str, Channel]:
    usable = [*sides, "auto"] if len(sides) == 2 else [*sides]
    fitting = [name for name in MODES if name == "off" or not sides or name.removeprefix("program_") in usable]
    choices = [name for name in MODES if name in fitting or name == current]
    mode = _enumeration("hvacMode", "indigo.kHvacMode", "thermostat.setHvacMode", MODES, choices)
    working = f"indigo.kHvacMode.{MODES[sides[0] if len(sides) == 1 else 'auto']}"
    on = Channel(
        fields.SWITCHABLE,
        lambda raw: None if (now := mode.read(raw)) is None else now != "off",
        lambda raw, on: ("thermostat.setHvacMode", {"value": working if on else "indigo.kHvacMode.Off"}),
    )
    return {"on": on, "mode": mode}


def _side_in_use(sides: Sides, raw: Raw) -> str | None:
    """Return the setpoint that `target` stands for: the only one, or that of the mode."""
    if len(sides) == 1:
        return sides[0]
    side = str(raw.get("hvacMode")).rpartition(".")[2].lower().removeprefix("program")
    return side if side in sides else None


def _own_setpoint(sides: Sides, raw: Raw) -> float | None:
    return number(raw.get(f"{_side_in_use(sides, raw)}Setpoint")) or None


def _setpoint(raw: Raw, unit: TemperatureUnit, scale: TemperatureUnit | None, sides: Sides) -> Channel:
    for_water = convert_temperature(_own_setpoint(sides, raw) or 0, scale or "F", "C") > _HIGHEST_FOR_AIR
    return _setpoint_channel(unit, scale, sides, _HIGHEST_FOR_WATER if for_water else _HIGHEST_FOR_AIR)


@cache
def _setpoint_channel(unit: TemperatureUnit, scale: TemperatureUnit | None, sides: Sides, highest: float) -> Channel:
    own = partial(_own_setpoint, sides)
    read = temperature(scale, unit, own).read
    grid, tolerance = _GRIDS[scale] if scale and scale != unit else (0.01, 0.05)

    def write(raw: Raw, degrees: float) -> Command:
        if scale is None:
            raise Refused(f"{raw['name']}: {_unit_needed(raw)}.")
        if (side := _side_in_use(sides, raw)) is None:
            raise Refused(f"{raw['name']} has two setpoints in this mode. Set `target_heat` or `target_cool`.")
        converted = tidy(round(convert_temperature(degrees, unit, scale) / grid) * grid)
        return f"thermostat.set{side.title()}Setpoint", {"value": own(raw) if degrees == read(raw) else converted}

    low, high = (convert_temperature(limit, "C", unit) for limit in (_LOWEST, highest))
    return Channel(Field("number", True, f"°{unit}", low, high, tolerance=tolerance), read, write)


def _unit_needed(raw: Raw) -> str:
    setting = f'temperature_units = {{ {raw["id"]} = "F" }}'
    return f'its temperature unit is unknown. Put `{setting}` (or "C") in this controller\'s table'


def lacks_unit(raw: Raw, locale: Locale) -> bool:
    return raw.get("class") == "indigo.ThermostatDevice" and locale.scale_of(raw, *_SHOW_THE_UNIT) is None


_FAN = _enumeration("fanMode", "indigo.kFanMode", "thermostat.setFanMode", _FANS, list(_FANS))
_EQUIPMENT_STATES = {name: Channel(fields.FLAG, value_at(key, flag)) for name, key in _EQUIPMENT.items()}


def thermostat(raw: Raw, locale: Locale) -> Profile:
    scale = locale.scale_of(raw, *_SHOW_THE_UNIT)
    sides = tuple(side for side in ("heat", "cool") if raw.get(f"supports{side.title()}Setpoint"))
    mode = next((name for name, word in MODES.items() if raw.get("hvacMode") == f"indigo.kHvacMode.{word}"), None)
    channels = dict(_modes(sides, mode)) if raw.get("supportsHvacOperationMode") else {}
    if sides:
        channels["target"] = _setpoint(raw, locale.unit, scale, sides)
    for side in sides:
        channels[f"target_{side}"] = _setpoint(raw, locale.unit, scale, (side,))
    if raw.get("supportsHvacFanMode"):
        channels["fan"] = _FAN
    for at in range(len(raw.get("temperatures") or ())):
        name = f"temperature_{at + 1}" if at else "temperature"
        channels[name] = temperature(scale, locale.unit, item_at("temperatures", at))
    if raw.get("humidities"):
        channels["humidity"] = Channel(fields.PERCENT, item_at("humidities", 0))
    if flag(owner_props(raw).get("ShowCoolHeatEquipmentStateUI")):
        channels |= _EQUIPMENT_STATES
    if scale is None:
        channels["fault"] = Channel(None, _unit_needed)
    return Profile(Kind.CLIMATE, channels, role=Role.HEATER if sides == ("heat",) else None, timeout=8)
