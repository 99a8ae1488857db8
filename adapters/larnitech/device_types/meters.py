"""M-Bus meters: numbered values, and beside them a description of each."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from adapters.larnitech.device import Fields, Row, Widget
from adapters.larnitech.device_types.temperature_units import THERMOMETER
from adapters.larnitech.wire_values import number, text
from hub.model import Field, Kind, Role, State, Value
from hub.units import convert_temperature, tidy

MAX_REGISTERS = 100
_UNITS = {"Wh": "kWh", "m3": "m³", "m3/h": "m³/h", "seconds": "s", "days": "d"}
_OF_WATER = re.compile("volume|flow|return_temperature|temperature_difference")
_TAKEN = ("", "available", "fault", "moving", "battery")


class _Register(NamedTuple):
    key: str
    name: str
    unit: str | None


def _registers(widget: Widget) -> Iterator[_Register]:
    """all-null: a missed poll nulls the descriptions too, so the last ones are used."""
    described = widget.known.get("descr")
    described = described if type(described) is dict else {}
    indexes = (key for key in {*described, *widget.known, *widget.status} if re.fullmatch("[0-9]{1,3}", key))
    taken = set(_TAKEN)
    for index in sorted(indexes, key=int)[:MAX_REGISTERS]:
        about = described[index] if type(described.get(index)) is dict else {}
        name = "_".join(re.findall("[a-z]+", (text(about.get("typ")) or "").lower()))[:40]
        # A kind of value can repeat. Only the first present-day one has the plain name: never last month's, nor a peak.
        if name in taken or about.get("stor") or re.search("max|min|error", str(about.get("func")).lower()):
            name = f"{name or 'value'}_{index}"
        taken.add(name)
        yield _Register(index, name, text(about.get("dim")) or None)


def _fields(widget: Widget) -> Fields:
    return {
        name: THERMOMETER[widget.site.unit] if unit == "C" else Field("number", unit=_UNITS.get(unit or "", unit))
        for _, name, unit in _registers(widget)
    }


def _role(widget: Widget) -> Role | None:
    """No key names the medium. A meter that counts energy and also measures water counts heat."""
    names = {register.name for register in _registers(widget)}
    return Role.HEAT_METER if "energy" in names and any(map(_OF_WATER.search, names)) else None


def _value(widget: Widget, register: _Register) -> Value:
    if (value := number(widget.status.get(register.key))) is None:
        return None
    if register.unit == "C":
        return convert_temperature(value, "C", widget.site.unit)
    return tidy(value / 1000, 3) if register.unit == "Wh" else value


def _read(widget: Widget) -> State:
    return {register.name: _value(widget, register) for register in _registers(widget)}


ROWS = {"json/MBUS": Row(kind=Kind.SENSOR, fields=_fields, read=_read, role=_role, shifting=True)}
