"""Air conditioners, and ventilation units that a script runs: they take words, and several keys in one frame."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from adapters.larnitech.device import Fields, Row, Status, Widget
from adapters.larnitech.device_types.lights_relays_and_locks import read_relay, relay_fields, suspension
from adapters.larnitech.device_types.temperature_units import THERMOMETER, celsius, room_temperature, setpoint
from adapters.larnitech.device_types.write_builders import differences, frames, on_off
from adapters.larnitech.wire_values import degrees, mask, one_of
from hub.fields import choice
from hub.model import Intent, Kind, State, Value
from hub.units import convert_temperature
from hub.writes import Write

_MODES = ("fan", "cool", "dry", "heat", "auto")
_FANS = ("auto", "low", "middle", "high")  # ac-fan-words: it refuses any other, and reads them as null.
_VERTICAL = ("auto", "top", "upper", "middle", "lower", "bottom", "swing")
_HORIZONTAL = ("far left", "left", "middle", "right", "far right", "sides low", "sides high", "sides to middle")
_VANES = {"vane_vertical": ("vane-ver", _VERTICAL), "vane_horizontal": ("vane-hor", _HORIZONTAL)}
_DEFAULT_MASKS: Mapping[str, Mapping[str, int]] = {
    "AC": {"modes": 0x1F, "vane-ver": 0x7E, "vane-hor": 0x00},
    "conditioner": {"modes": 0x1F, "vane-ver": 0x7F, "vane-hor": 0x7F},
}


def _whole_degrees(widget: Widget) -> bool:
    return bool(widget.record["type"] == "conditioner")


def _allowed(widget: Widget, key: str, names: tuple[str, ...], present: Value) -> tuple[str, ...]:
    """ac-masks: bit n allows the nth name. What it reads now is allowed too, so that it can be written back."""
    given = widget.record.get(key)
    if type(given) is list:
        return tuple(name for name in names if name in given or name == present)
    if (bits := mask(given)) is None:
        bits = _DEFAULT_MASKS["conditioner" if _whole_degrees(widget) else "AC"][key]
    return tuple(name for bit, name in enumerate(names) if bits >> bit & 1 or name == present)


def _vane(raw: Any, names: tuple[str, ...]) -> str | None:
    return names[int(raw)] if type(raw) in (int, float) and raw in range(len(names)) else None


def _readings(widget: Widget) -> State:
    status = widget.status
    return read_relay(widget) | {
        "mode": one_of(status.get("mode"), _MODES),
        "fan": one_of(status.get("fan"), _FANS),
        "target": degrees(status.get("target"), widget.site.unit),
        "temperature": room_temperature(widget),
        **{name: _vane(status.get(key), names) for name, (key, names) in _VANES.items()},
    }


def _read(widget: Widget) -> State:
    readings = _readings(widget)
    return {name: readings[name] for name in widget.device.fields if name in readings}


def _conditioner_fields(widget: Widget) -> Fields:
    now = _readings(widget)
    fields = {
        **relay_fields(widget),
        "mode": choice(*_allowed(widget, "modes", _MODES, now["mode"])),
        "target": setpoint(widget, 16, 32, step=1 if _whole_degrees(widget) else 0.5),
        "temperature": THERMOMETER[widget.site.unit],
        "fan": choice(*_FANS),
    }
    for name, (key, names) in _VANES.items():
        if _allowed(widget, key, names, None):
            fields[name] = choice(*_allowed(widget, key, names, now[name]))
    return fields


def _ventilation_fields(widget: Widget) -> Fields:
    fields = {**relay_fields(widget), "fan": choice(*_FANS)}
    if widget.known.keys() & {"target", "current"}:
        fields |= {"target": setpoint(widget, 0, 32), "temperature": THERMOMETER[widget.site.unit]}
    return fields


def _write(widget: Widget, intent: Intent) -> Write:
    expect: dict[str, Any] = dict(intent.state)
    changes = differences(widget, expect)
    status: Status = {"state": on_off(changes["on"])} if "on" in changes else {}
    status |= {name: changes[name] for name in ("mode", "fan") if name in changes}
    status |= {key: names.index(changes[name]) for name, (key, names) in _VANES.items() if name in changes}
    if "target" in changes:
        status["target"] = celsius(widget, changes["target"])
        if _whole_degrees(widget):  # It would cut 22.9 down to 22.
            status["target"] = int(status["target"] + 0.5)
            expect["target"] = convert_temperature(status["target"], "C", widget.site.unit)
    elif status.keys() & {"state", "mode"} and (target := degrees(widget.status.get("target"), "C")) is not None:
        status["target"] = target  # ac-target-reset: without it, the setpoint is lost.
    return frames(widget, status | suspension(widget, expect) if changes else {}, expect=expect, revocable=True)


_CONDITIONER = Row(kind=Kind.CLIMATE, fields=_conditioner_fields, read=_read, write=_write, shifting=True)

ROWS = {
    "AC": _CONDITIONER,
    "conditioner": _CONDITIONER,
    "virtual/ventilation": replace(_CONDITIONER, kind=Kind.FAN, fields=_ventilation_fields),
}
