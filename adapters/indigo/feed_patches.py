"""Indigo's patches: `dictdiffer` output with no sequence numbers. The old values in them reveal a missed one."""

from copy import deepcopy
from functools import lru_cache
from typing import Any

import dictdiffer

from adapters.indigo.devices.profile import unit_in
from adapters.indigo.incoming_redaction import is_secret
from adapters.indigo.json_parsing import SHARED, UNUSED
from adapters.indigo.object_types import Raw

READINGS = frozenset({
    "activeZone", "analogInputs", "batteryLevel", "binaryInputs", "binaryOutputs", "blueLevel", "brightness",
    "coolIsOn", "coolSetpoint", "displayStateImageSel", "displayStateValRaw", "displayStateValUi", "energyAccumTotal",
    "energyCurLevel", "fanIsOn", "fanMode", "greenLevel", "heatIsOn", "heatSetpoint", "humidities", "hvacMode",
    "onState", "pausedScheduleZone", "redLevel", "sensorInputs", "sensorValue", "speedIndex", "speedLevel", "states",
    "temperatures", "value", "whiteLevel", "whiteLevel2", "whiteTemperature",
})  # fmt: skip
"""The keys that hold an object's state rather than say what it is."""
_CLOCKS = ("lastChanged", "lastSuccessfulComm", "energyAccumTimeDelta", "accumEnergyTimeDelta")
"""These may advance without a patch."""


class PatchMismatch(Exception):
    """The patch was made for another version of the object, which may now be half changed."""


def apply_patch(raw: Raw, patch: Any) -> bool:
    """Change the object in place, and say whether more than its readings changed."""
    try:
        reshaped = False
        for operation, path, values in patch:
            attribute = path and (path.partition(".") if isinstance(path, str) else path)[0]
            if attribute and attribute in UNUSED:
                continue
            if attribute in SHARED:
                raw[attribute] = deepcopy(raw[attribute])
            if operation == "change":
                reshaped |= _change(raw, path if isinstance(path, str) else tuple(path), *values)
            else:
                _check_resize(operation, dictdiffer.dot_lookup(raw, path), values)
                dictdiffer.patch([(operation, path, values)], raw, in_place=True)
                reshaped = True
    except (LookupError, TypeError, ValueError) as error:
        raise PatchMismatch from error
    return reshaped


@lru_cache(maxsize=4096)
def _route(path: str | tuple[Any, ...]) -> tuple[list[Any], Any, bool, bool]:
    *parents, leaf = steps = path.split(".") if isinstance(path, str) else path
    return parents, leaf, str(leaf).startswith(_CLOCKS), steps[0] in READINGS and not is_secret(str(leaf))


def _change(holder: Any, path: str | tuple[Any, ...], old: Any, new: Any) -> bool:
    parents, leaf, clock, reading = _route(path)
    for step in parents:
        holder = holder[step]
    if not clock and holder[leaf] != old:
        raise PatchMismatch
    holder[leaf] = new
    if clock or not reading or old is None:
        return not clock
    return isinstance(new, str) and unit_in(new) != unit_in(old)


def _check_resize(operation: str, holder: Any, values: list[Any]) -> None:
    if operation == "remove":
        fits = all(holder[key] == value for key, value in values)
    else:
        fits = values[0][0] == len(holder) if isinstance(holder, list) else all(key not in holder for key, _ in values)
    if not fits:
        raise PatchMismatch
