"""The one table of device types, by `type` or `type/sub-type`."""

from collections.abc import Mapping
from typing import Any

from adapters.larnitech.device_types import (
    air_conditioners,
    climate_zones,
    covers,
    lights,
    meters,
    read_only,
    sensors,
    speakers,
    valves_and_fancoils,
    virtual,
    wall_keys,
)
from adapters.larnitech.widget import Row

_FAMILIES = (
    lights,
    covers,
    valves_and_fancoils,
    air_conditioners,
    climate_zones,
    sensors,
    wall_keys,
    virtual,
    meters,
    speakers,
    read_only,
)
TYPES: dict[str, Row] = {model: row for family in _FAMILIES for model, row in family.ROWS.items()}
WEATHER_ADDRESS = "999:9"
_GENERIC = ("lamp", "door-sensor")
"""Any relay and any contact. The sub-type says what is wired to it, so an unknown one is neither a light nor a door."""


def row_for(record: Mapping[str, Any]) -> Row:
    name, _, variant = str(record.get("type")).partition("/")
    variant = str(record.get("sub-type") or variant)
    if name == "virtual" and not variant and record["addr"] == WEATHER_ADDRESS:
        variant = "weather"
    if row := TYPES.get(f"{name}/{variant}"):
        return row
    return read_only.UNKNOWN if variant and variant != name and name in _GENERIC else TYPES.get(name, read_only.UNKNOWN)
