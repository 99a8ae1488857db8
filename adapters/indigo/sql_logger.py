"""Rows of Indigo's SQL Logger, read through the same tables as live state, so that names and units agree."""

from typing import Any

from adapters.indigo.companion_client import CompanionClient
from adapters.indigo.devices.catalogue import read
from adapters.indigo.feed_patches import READINGS
from adapters.indigo.incoming_redaction import is_secret
from adapters.indigo.mirror import IndigoObject
from adapters.indigo.object_types import DEVICE, VARIABLE, Raw
from hub.adapter import Reading
from hub.model import State

STATE_KEYS = {
    "onState": "onOffState", "brightness": "brightnessLevel", "sensorValue": "sensorValue",
    "batteryLevel": "batteryLevel", "energyCurLevel": "curEnergyLevel", "energyAccumTotal": "accumEnergyTotal",
    "heatSetpoint": "setpointHeat", "coolSetpoint": "setpointCool", "speedIndex": "speedIndex",
    "speedLevel": "speedLevel", "redLevel": "redLevel", "greenLevel": "greenLevel", "blueLevel": "blueLevel",
    "whiteTemperature": "whiteTemperature", "activeZone": "activeZone",
}  # fmt: skip
"""The attributes that Indigo repeats among a device's states, which are what it logs."""
_ATTRIBUTES = {key: attribute for attribute, key in STATE_KEYS.items()} | {"value": "value"}
_LISTS = {
    "temperatureInput": "temperatures", "humidityInput": "humidities", "binaryInput": "binaryInputs",
    "binaryOutput": "binaryOutputs", "analogInput": "analogInputs", "sensorInput": "sensorInputs",
}  # fmt: skip


async def logged_readings(companion: CompanionClient, obj: IndigoObject, since: float, until: float) -> list[Reading]:
    if obj.family not in (DEVICE, VARIABLE) or obj.secret:
        return []
    states = obj.raw.get("states") or {}
    keys = {key.lower(): key for key in states if "." not in key and not is_secret(key)} or {"value": "value"}
    logged = await companion.call("history", obj.reference | {"since": since, "until": until, "states": list(keys)})
    then = _blank(obj.raw)
    before: State = read(obj.family, obj.profile, then)[0]
    readings: list[Reading] = []
    for at, *values in logged["rows"]:
        for column, value in zip(logged["states"], values, strict=True):
            if value is not None:
                _put(then, keys[column], value)
        state = read(obj.family, obj.profile, then)[0]
        readings += [
            (at, name, value) for name, value in state.items() if name != "fault" and value != before.get(name)
        ]
        before = state
    opening = {reading[1]: reading for reading in readings if reading[0] < since}
    return sorted(opening.values(), key=lambda reading: reading[0]) + [each for each in readings if each[0] >= since]


def _blank(raw: Raw) -> Raw:
    """Return the object with nothing known of its state."""
    lists = {name: [None] * len(raw.get(name) or ()) for name in _LISTS.values()}
    texts = {key: value for key, value in (raw.get("states") or {}).items() if key.endswith(".ui")}
    return raw | dict.fromkeys(READINGS) | lists | {"states": texts}


def _put(raw: Raw, key: str, value: Any) -> None:
    raw["states"][key] = value
    stem = key.rstrip("0123456789")
    if key in _ATTRIBUTES:
        raw[_ATTRIBUTES[key]] = value
    elif stem in _LISTS and 0 < (place := int(key[len(stem) :] or 0)) <= len(raw[_LISTS[stem]]):
        raw[_LISTS[stem]][place - 1] = value
