"""Sensors: measurements and contacts."""

from collections.abc import Callable, Mapping
from typing import Any

from adapters.larnitech.device import Row, Widget
from adapters.larnitech.device_types.heating_outputs import PPM
from adapters.larnitech.device_types.temperature_units import THERMOMETER
from adapters.larnitech.wire_values import count, degrees, number, percent, word
from hub.fields import ENERGY, FLAG, NUMBER, PERCENT, POWER
from hub.model import Field, Kind, Role, State, Value
from hub.units import tidy

_CONTACT = dict.fromkeys(("opened", "open", "on", "alarm", "fire"), True) | {"closed": False, "off": False}
_WET = {"leakage": True, "leak": True, "ok": False}
_THERMOMETERS = {unit: {"temperature": field} for unit, field in THERMOMETER.items()}
_LIGHT_METER = {"illuminance": Field("number", unit="lx"), "light_level": PERCENT}


def _gauge(name: str, field: Field, read: Callable[[Any], Value] = number) -> Row:
    return Row(kind=Kind.SENSOR, fields={name: field}, read=lambda widget: {name: read(widget.status.get("state"))})


def _scaled(name: str, field: Field, factor: float = 1) -> Row:
    """raw-256: these arrive as 256 times the value."""
    return _gauge(name, field, lambda raw: None if (value := number(raw)) is None else tidy(value * factor / 256, 3))


def _flag(name: str, role: Role | None = None, meanings: Mapping[str, bool] = _CONTACT) -> Row:
    return Row(
        kind=Kind.SENSOR,
        role=role,
        fields={name: FLAG},
        read=lambda widget: {name: word(widget.status.get("state"), meanings)},
        vital=True,
    )


def _read_humidity(widget: Widget) -> State:
    return {"humidity": percent(widget.status.get("state", widget.status.get("current-humidity")))}


def _read_light(widget: Widget) -> State:
    """It reports a level and not lux; the curve is the vendor's."""
    if (level := percent(widget.status.get("state"))) is None:
        return dict.fromkeys(_LIGHT_METER)
    lux = 2000 if level == 100 else 0.0027 * level**3 - 0.0966 * level**2 + 2.8386 * level - 5.6581
    return {"illuminance": min(2000, max(0, round(lux))), "light_level": level}


def _read_motion(widget: Widget) -> State:
    """motion-level: the level itself never rests, so it is left to the raw status."""
    level = percent(widget.status.get("state"))
    return {"motion": None if level is None else level > widget.site.motion_threshold}


ROWS = {
    "temperature-sensor": Row(
        kind=Kind.SENSOR,
        fields=lambda widget: _THERMOMETERS[widget.site.unit],
        read=lambda widget: {"temperature": degrees(widget.status.get("state"), widget.site.unit)},
    ),
    "humidity-sensor": Row(kind=Kind.SENSOR, fields={"humidity": PERCENT}, read=_read_humidity),
    "illumination-sensor": Row(kind=Kind.SENSOR, fields=_LIGHT_METER, read=_read_light),
    "motion-sensor": Row(kind=Kind.SENSOR, fields={"motion": FLAG}, read=_read_motion),
    "co2-sensor": _gauge("co2", PPM, count),
    "current-sensor": _gauge("current", Field("number", unit="mA"), count),
    "voltage-sensor": _scaled("voltage", Field("number", unit="V")),
    "power-sensor": _scaled("power", POWER, factor=1000),
    "freq-sensor": _scaled("frequency", Field("number", unit="Hz")),
    "consumption-sensor": _scaled("energy", ENERGY),
    "percent-sensor": _scaled("value", PERCENT),
    "float-sensor": _scaled("value", NUMBER),
    "energy-sensor": _gauge("energy", ENERGY),
    "pressure-sensor": _gauge("pressure", Field("number", unit="hPa")),
    "noise-sensor": _gauge("noise", Field("number", unit="dB")),
    "leak-sensor": _flag("leak", meanings=_WET),
    "door-sensor": _flag("open", Role.DOOR),
    "door-sensor/contact": _flag("open"),
    "door-sensor/motion": _flag("motion"),
    "door-sensor/fire": _flag("fire"),
    "door-sensor/smoke": _flag("smoke"),
    "door-sensor/gas": _flag("gas"),
    "door-sensor/co2": _flag("co2_alarm"),
    "door-sensor/leak": _flag("leak"),
    "door-sensor/glass": _flag("glass_break"),
    "door-sensor/lock": _flag("locked", meanings={said: not active for said, active in _CONTACT.items()}),
    "door-sensor/alarm": _flag("alarm"),
    "smoke-sensor": _flag("smoke"),
    "window-sensor": _flag("open", Role.WINDOW),
    "presence-sensor": _flag("motion"),
}
