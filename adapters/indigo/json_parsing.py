"""Indigo's JSON, read so that a large house takes little memory and does not hold up the hub."""

import asyncio
import json
from collections.abc import Callable
from functools import partial
from typing import Any

from adapters.indigo.object_types import Raw

UNUSED = frozenset({
    "allowOnStateChange", "allowSensorValueChange", "analogInputCount", "binaryInputCount", "binaryOutputCount",
    "buttonConfiguredCount", "buttonGroupCount", "configured", "defaultBrightness", "displayStateValRaw",
    "energyAccumTimeDelta", "humiditySensorCount", "ledStates", "onBrightensToDefaultToggle", "onBrightensToLast",
    "pluginProps", "sensorInputCount", "sharedProps", "subModel", "supportsAllOff", "supportsColor",
    "supportsRGBandWhiteSimultaneously", "supportsStatusRequest", "supportsTwoWhiteLevelsSimultaneously",
    "temperatureSensorCount",
})  # fmt: skip
"""Attributes that Lintel never reads. Long lists are kept without them, and patches to them are passed over."""
SHARED = ("globalProps", "ownerProps")
"""Plugin settings. Objects of a long list share equal ones, so they are copied before a patch changes them."""
_LONG = 64 * 1024


async def parse(text: bytes | bytearray, wanted: Callable[[Raw], bool] | None = None) -> Any:
    """Return None for what is not JSON. In a long list, objects that are not `wanted` become None as they are read."""
    # Indigo writes with Python's `json`, whose NaN a stricter parser would refuse, with all around it.
    try:
        if len(text) < _LONG:
            return json.loads(text)
        return await asyncio.to_thread(json.loads, text, object_hook=partial(_compact, {}, wanted))
    except (ValueError, RecursionError):
        return None


def _compact(seen: dict[Any, Any], wanted: Callable[[Raw], bool] | None, table: Raw) -> Raw | None:
    """Most of a device's texts and settings are the same as another's, so they are shared."""
    if "class" in table and "folderId" in table:
        if wanted and not wanted(table):
            return None
        table = {name: value for name, value in table.items() if name not in UNUSED}
        table |= {name: seen.setdefault((repr(table[name]),), table[name]) for name in SHARED if name in table}
    for name, value in table.items():
        if type(value) is str:
            table[name] = seen.setdefault(value, value)
    return table
