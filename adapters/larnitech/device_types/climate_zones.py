"""`climate-control`: a zone that drives its own heaters and coolers."""

from typing import Any

from adapters.larnitech.device import Fields, Row, Status, Widget
from adapters.larnitech.device_types.heating_outputs import PPM, present_preset, presets
from adapters.larnitech.device_types.temperature_units import THERMOMETER, celsius, room_temperature, setpoint
from adapters.larnitech.device_types.write_builders import LEVEL, differences, frames, on_off
from adapters.larnitech.wire_values import ON_OFF, count, degrees, number, one_of, percent, word
from hub.errors import Refused
from hub.fields import PERCENT, SWITCHABLE, choice
from hub.model import Intent, Kind, State, Value
from hub.writes import Write

_MODES = ("heat", "cool", "auto")
_SETPOINTS = {"target_heat": "setpoint-heat", "target_cool": "setpoint-cool"}
_TARGETS = ("target", *_SETPOINTS)


def _main_setpoint(status: Status, mode: Any) -> str:
    """Return the key that `target` stands for."""
    if mode in ("heat", "cool") and f"setpoint-{mode}" in status:
        return f"setpoint-{mode}"
    single = status.keys() & _SETPOINTS.values()
    return single.pop() if len(single) == 1 and "setpoint" not in status else "setpoint"


def _fields(widget: Widget) -> Fields:
    listed = widget.record.get("modes")
    offered = [*listed, "auto", widget.status.get("mode")] if type(listed) is list else _MODES
    fields = {
        "on": SWITCHABLE,
        "mode": choice(*(mode for mode in _MODES if mode in offered)),
        **dict.fromkeys(_TARGETS, setpoint(widget, 5, 35)),
        "temperature": THERMOMETER[widget.site.unit],
    }
    if names := presets(widget):
        fields["preset"] = choice(*names)
    optional = {
        "target-humidity": {"target_humidity": LEVEL},
        "current-humidity": {"humidity": PERCENT},
        "current-co2": {"co2": PPM},
        "pid-temperature": {"demand": PERCENT},
    }
    return fields | {name: field for key in optional if key in widget.known for name, field in optional[key].items()}


def _read(widget: Widget) -> State:
    status, unit = widget.status, widget.site.unit
    readings: dict[str, Value] = {
        "on": word(status.get("state"), ON_OFF),
        "mode": one_of(status.get("mode"), _MODES),
        "preset": present_preset(widget) or None,
        "target": degrees(status.get(_main_setpoint(status, status.get("mode"))), unit),
        **{name: degrees(status.get(key), unit) for name, key in _SETPOINTS.items()},
        "target_humidity": percent(status.get("target-humidity")),
        "temperature": room_temperature(widget, "current-temperature"),
        "humidity": percent(status.get("current-humidity") or None),
        "co2": count(status.get("current-co2") or None),
        "demand": number(status.get("pid-temperature")),
    }
    return {name: value for name, value in readings.items() if name in widget.device.fields}


def _setpoints(widget: Widget, asked: State, mode: Any, regrouping: bool) -> Status:
    """setpoint-group: only the setpoints that its mode and preset use are there, and only those can be written."""
    name, written = widget.device.name, Status()
    present: Status = widget.status
    if regrouping:
        present = dict.fromkeys(
            [f"setpoint-{mode}"] if mode in ("heat", "cool") else ["setpoint", *_SETPOINTS.values()]
        )
    for field in (field for field in _TARGETS if field in asked):
        key, value = _SETPOINTS.get(field) or _main_setpoint(present, mode), celsius(widget, asked[field])
        if key not in present:
            usable = [each for each, value in _read(widget).items() if each in _TARGETS and value is not None]
            fix = f"Set {' or '.join(usable)}" if usable and not regrouping else "Choose another `mode` or `preset`"
            raise Refused(f"{name} has no `{field}` in that mode and preset. {fix}.")
        if written.setdefault(key, value) != value:
            raise Refused(f"{name}: in that mode `target` and `{field}` are one setpoint. Give one of them.")
    both = (widget.status if not regrouping else {}) | written
    heat, cool = (number(both.get(key)) for key in _SETPOINTS.values())
    if written.keys() & _SETPOINTS.values() and heat is not None and cool is not None and heat > cool:
        raise Refused(f"{name}: `target_heat` must not be above `target_cool`, or it would heat and cool at once.")
    return written


def _write(widget: Widget, intent: Intent) -> Write:
    changes = differences(widget, intent.state)
    status: Status = {"state": on_off(changes["on"])} if "on" in changes else {}
    keys = {"mode": "mode", "preset": "automation", "target_humidity": "target-humidity"}
    status |= {key: changes[name] for name, key in keys.items() if name in changes}
    regrouping = bool(changes.keys() & {"mode", "preset"})
    asked = intent.state if regrouping else changes
    setpoints = _setpoints(widget, asked, changes.get("mode", widget.status.get("mode")), regrouping)
    # `target` and one of the pair can be the same setpoint, and then the one that was left as it was follows.
    expect = {name: value for name, value in intent.state.items() if name in asked or name not in _TARGETS}
    statuses = (status, setpoints) if regrouping else (status | setpoints,)
    return frames(widget, *statuses, expect=expect or None, revocable=True)


ROWS = {
    "climate-control": Row(
        kind=Kind.CLIMATE,
        fields=_fields,
        read=_read,
        write=_write,
        shifting=True,
        reread_after=frozenset({"automation", "mode"}),
    )
}
