"""Heating valves, fancoils and vents: outputs that the controller regulates itself while a preset is chosen.

Under a preset the status says `off` when the output is merely idle. So `on` means that the device is in service, and
`active` that its output is on now.
"""

from dataclasses import replace
from typing import Any

import msgspec

from adapters.larnitech.device import Fields, Row, Status, Widget
from adapters.larnitech.device_types.temperature_units import THERMOMETER, celsius, room_temperature, setpoint
from adapters.larnitech.device_types.write_builders import LEVEL, differences, frames, on_off
from adapters.larnitech.wire_values import ON_OFF, count, degrees, level, one_of, text, word
from hub.errors import Refused
from hub.fields import FLAG, SWITCHABLE, choice
from hub.model import Field, Intent, Kind, Role, State, Value
from hub.writes import Step, Write

ALWAYS_OFF = "always-off"
PPM = Field("number", unit="ppm")
_CO2_TARGET = Field("number", writable=True, unit="ppm", minimum=0, maximum=5000, step=50, tolerance=1)
_MODES = ("heat", "cool")
_TARGETS = ("target", "target_co2")
_SPEEDS = ("fan", "speed")


def present_preset(widget: Widget) -> str:
    preset = widget.status.get("automation")
    return str(preset) if text(preset) else ""


def presets(widget: Widget) -> tuple[str, ...]:
    """Names stay as the controller spells them, because they are sent back."""
    listed = widget.record.get("automations")
    names = (*(listed if type(listed) is list else ()), present_preset(widget))
    return tuple(dict.fromkeys(name for name in names if text(name)))


def _regulating_presets(widget: Widget) -> list[str]:
    return [name for name in presets(widget) if name != ALWAYS_OFF]


def _manual(widget: Widget) -> str:
    return "no preset" if "manual" in presets(widget) else "manual"


def _preset_fields(widget: Widget) -> dict[str, Field]:
    return {"preset": choice(*_regulating_presets(widget), _manual(widget), ALWAYS_OFF)}


def _heating_fields(widget: Widget) -> dict[str, Field]:
    fields, unit = {"on": SWITCHABLE, "active": FLAG}, widget.site.unit
    if widget.known.keys() & {"current", "target", "automation"}:  # Without a sensor it is a plain relay.
        fields |= _preset_fields(widget) | {"target": setpoint(widget, 0, 32), "temperature": THERMOMETER[unit]}
    return fields


def _fancoil_fields(widget: Widget) -> Fields:
    return _heating_fields(widget) | {"fan": LEVEL} | ({"mode": choice(*_MODES)} if "mode" in widget.known else {})


def _vent_fields(widget: Widget) -> Fields:
    fields = {"on": SWITCHABLE, "active": FLAG, "speed": LEVEL}
    if presets(widget) or "automation" in widget.known:
        fields |= _preset_fields(widget) | {"target_co2": _CO2_TARGET, "co2": PPM}
    return fields


def _read(widget: Widget) -> State:
    status, preset = widget.status, present_preset(widget)
    active = word(status.get("state"), ON_OFF)
    readings: dict[str, Value] = {
        "on": preset != ALWAYS_OFF if preset else active,
        "active": active,
        "preset": preset or _manual(widget),
        "target": degrees(status.get("target"), widget.site.unit),
        "temperature": room_temperature(widget),
        "target_co2": count(status.get("target")),
        "co2": count(status.get("current") or None),
        **dict.fromkeys(_SPEEDS, level(status.get("fan"))),
        "mode": one_of(status.get("mode"), _MODES),
    }
    return {name: value for name, value in readings.items() if name in widget.device.fields}


def _destination(widget: Widget, wanted: State, changes: State) -> Any:
    """Return the `automation` to end up under: a preset, `always-off`, or "" for manual."""
    name, present, on = widget.device.name, present_preset(widget), wanted.get("on")
    if "preset" in changes:
        goal = "" if wanted["preset"] == _manual(widget) else wanted["preset"]
        if goal and on is (goal == ALWAYS_OFF):
            raise Refused(f"{name}: `on` and `preset` contradict each other. Give one of them.")
        return goal
    if "on" not in changes:
        return present
    if not on:
        return present if present == ALWAYS_OFF else ""
    choices = ", ".join((*_regulating_presets(widget), _manual(widget)))
    if present == ALWAYS_OFF:
        raise Refused(f"{name} is locked off by the preset `always-off`. Set `preset` to one of: {choices}.")
    if present or "preset" in wanted:
        return present
    if (paused := widget.site.paused.get(widget.addr)) in ("", *presets(widget)):
        return paused
    if _has_thermostat(widget):
        raise Refused(f"{name} has no preset, so it would run without end. Set `preset` too, to one of: {choices}.")
    return ""


def _has_thermostat(widget: Widget) -> bool:
    return "target" in widget.device.fields and bool(_regulating_presets(widget))


def _write(widget: Widget, intent: Intent) -> Write:
    """Each key goes in a frame of its own, because the controller thinks again after each and overrides the rest.

    That is automation-before-off, fancoil-mode-then-state and vent-state-then-fan.
    """
    wanted, present = intent.state, present_preset(widget)
    changes = differences(widget, wanted)
    goal = _destination(widget, wanted, changes)
    regulating, moved = goal not in ("", ALWAYS_OFF), goal != present
    statuses: list[Status] = [{"automation": goal}] if moved else []
    if "mode" in changes:
        statuses.append({"mode": changes["mode"]})
    on = wanted.get("on", widget.status.get("state") == "on" if "mode" in changes else None)
    by_hand = not goal and on is not None and (statuses or "on" in changes)
    if by_hand or (regulating and "mode" in changes and wanted.get("on")):
        statuses.append({"state": on_off(on)})
    statuses += [{"fan": changes[name]} for name in _SPEEDS if name in changes]
    for name in _TARGETS:
        if name in changes and not (regulating and (moved or "target" in widget.status)):
            choices = ", ".join(_regulating_presets(widget)) or "none are set up in LT Setup"
            raise Refused(f"{widget.device.name} takes a `{name}` only under a `preset`. Choose one too: {choices}.")
        if name in changes or (name in wanted and regulating and moved):
            statuses.append({"target": celsius(widget, wanted[name]) if name == "target" else wanted[name]})
    lost = () if regulating or not moved else ("preset", *_TARGETS)
    expect = {name: value for name, value in wanted.items() if name in changes or name not in lost}
    write = frames(widget, *statuses, expect=expect, revocable=True)
    if by_hand and on and _has_thermostat(widget):
        return msgspec.structs.replace(write, note="With no preset, it stays on whatever the temperature.")
    was_running = moved or widget.status.get("state") == "on"
    return _pausing(write, present) if was_running and not goal and on is False and "preset" not in changes else write


def _pausing(write: Write, preset: str) -> Write:
    """Have the adapter remember how the device ran, for the next `on`."""
    first, *rest = write.steps
    return msgspec.structs.replace(write, steps=(Step(first.frame | {"remember": preset}), *rest))


_HEATING = Row(
    kind=Kind.CLIMATE,
    role=Role.HEATER,
    fields=_heating_fields,
    read=_read,
    write=_write,
    shifting=True,
    reread_after=frozenset({"automation", "mode"}),
)

ROWS = {
    "valve-heating": _HEATING,
    "valve-heating/warm-floor": _HEATING,
    "fancoil": replace(_HEATING, role=None, fields=_fancoil_fields),
    "vent": replace(_HEATING, kind=Kind.FAN, role=None, fields=_vent_fields),
}
