"""The one table of device types, by `type` or `type/sub-type`. A type that no family has is only shown."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from adapters.larnitech.device import Row, Widget
from adapters.larnitech.device_types import (
    air_conditioners,
    climate_zones,
    covers_and_valves,
    heating_outputs,
    lights_relays_and_locks,
    meters,
    sensors,
    speakers,
    virtual,
    wall_keys,
)
from adapters.larnitech.wire_values import number, text
from hub.model import Kind, State


def _read_raw(widget: Widget) -> State:
    if "hex" in widget.status:
        return {"hex": text(widget.status["hex"]), "opaque": True}
    value = widget.status.get("state")
    return {"value": text(value) if type(value) is str else number(value)}


UNKNOWN = Row(kind=Kind.OTHER, read=_read_raw, wired=False)
_INTERNAL = (
    "com-port", "ir-transmitter", "ir-receiver", "remote-control", "intercom", "mic", "rtsp", "security-card-reader",
    "panel1", "low-level", "import-script", "goog-control", "json/btunreg",
)  # fmt: skip
_UNREAD = (
    "security", "virtual/gate", "virtual/gate120", "virtual/jalousie", "virtual/jalousie120", "virtual/prf",
    "virtual/plan",
)  # fmt: skip
TYPES: dict[str, Row] = {
    **lights_relays_and_locks.ROWS,
    **covers_and_valves.ROWS,
    **heating_outputs.ROWS,
    **air_conditioners.ROWS,
    **climate_zones.ROWS,
    **sensors.ROWS,
    **wall_keys.ROWS,
    **virtual.ROWS,
    **meters.ROWS,
    **speakers.ROWS,
    **dict.fromkeys(_UNREAD, UNKNOWN),
    # These have no state: a serial port can emit every frame on its bus, and a card reader emits card numbers.
    **dict.fromkeys(_INTERNAL, replace(UNKNOWN, read=lambda _: {}, hidden=True)),
}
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
    return UNKNOWN if variant and variant != name and name in _GENERIC else TYPES.get(name, UNKNOWN)
