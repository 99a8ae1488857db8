"""Lights, relays, locks, schemes and scripts."""

import colorsys
from functools import cache
from typing import Any

from adapters.larnitech.device import Fields, Row, Status, Widget
from adapters.larnitech.device_types.write_builders import LEVEL, frames, on_off
from adapters.larnitech.wire_values import ON_OFF, level, percent, word
from hub.colors import to_hex, to_rgb
from hub.errors import Refused
from hub.fields import ACTIVATE, COLOR, FLAG, SWITCHABLE, kelvin
from hub.model import Action, Intent, Kind, Role, State, Value
from hub.writes import Write

COLDEST, WARMEST = 6500, 2000
"""The controller reports no range; this is the one that the vendor's client assumes."""
_FIELDS = {
    "on": SWITCHABLE, "brightness": LEVEL, "color": COLOR, "kelvin": kelvin(WARMEST, COLDEST), "automatic": SWITCHABLE
}  # fmt: skip


def _white_key(widget: Widget) -> str | None:
    return next((key for key in ("color-white", "color-temp") if key in widget.known), None)


@cache
def _shared(*names: str) -> Fields:
    return {name: _FIELDS[name] for name in names}


def _automatic(widget: Widget) -> tuple[str, ...]:
    return ("automatic",) if "auto-state" in widget.known else ()


def read_relay(widget: Widget) -> dict[str, Value]:
    state: dict[str, Value] = {"on": word(widget.status.get("state"), ON_OFF)}
    if "auto-state" in widget.known:
        state["automatic"] = widget.status.get("auto-state") is True
    return state


def _read_dimmer(widget: Widget) -> State:
    state = read_relay(widget) | {"brightness": level(widget.status.get("level"))}
    if key := _white_key(widget):
        warmth = percent(widget.status.get(key))
        state["kelvin"] = None if warmth is None else round(COLDEST - warmth / 100 * (COLDEST - WARMEST))
    return state


def _read_rgb(widget: Widget) -> State:
    return read_relay(widget) | {"brightness": level(widget.status.get("level")), "color": _color(widget.status)}


def _color(status: Status) -> str | None:
    """hue-percent: hue runs to 100, not to 360."""
    hue, saturation = percent(status.get("hue")), percent(status.get("saturation"))
    if hue is None or saturation is None:
        return None
    return to_hex(colorsys.hsv_to_rgb(hue / 100, saturation / 100, 1))


def suspension(widget: Widget, wanted: State) -> Status:
    """auto-state-override: suspend the motion rules, as the vendor's app does, or they undo the command."""
    in_play = "automatic" in wanted or widget.status.get("auto-state") is True
    return {"auto-state": wanted.get("automatic", False)} if in_play else {}


def _storable(percentage: float) -> float:
    return round(round(percentage * 2.5) * 0.4, 1)


def _write_light(widget: Widget, intent: Intent, opaque: bool = False) -> Write:
    wanted: dict[str, Any] = dict(intent.state)
    status: Status = {"state": on_off(wanted["on"])} if "on" in wanted else {}
    if "brightness" in wanted:
        status["level"] = max(wanted["brightness"], 0.4) if wanted["brightness"] else 0
    if "kelvin" in wanted and (key := _white_key(widget)):
        status[key] = _storable((COLDEST - wanted["kelvin"]) / (COLDEST - WARMEST) * 100)
    if "color" in wanted:
        hue, saturation, value = colorsys.rgb_to_hsv(*to_rgb(wanted["color"]))
        if not value:
            raise Refused(f"{widget.device.name} cannot shine black. Set `on` to false.")
        status |= {"hue": _storable(hue * 100), "saturation": _storable(saturation * 100)}
        wanted["color"] = _color(status)  # How bright it is, is `brightness` alone.
    rules = suspension(widget, wanted)
    return frames(widget, status | rules, expect=wanted, revocable=bool(rules), opaque=opaque)


def _write_script(widget: Widget, intent: Intent) -> Write:
    return _write_scheme(widget, intent) if intent.action else _write_light(widget, intent, opaque=True)


def _write_scheme(widget: Widget, intent: Intent) -> Write:
    """scheme-no-feedback: its `state` proves nothing, so none is expected."""
    status = {"state": on_off(intent.action == "activate")} | suspension(widget, {})
    return frames(widget, status, expect={}, opaque=True)


def _relay(kind: Kind, role: Role | None = None) -> Row:
    return Row(kind=kind, role=role, fields=relay_fields, read=read_relay, write=_write_light)


def relay_fields(widget: Widget) -> Fields:
    return _shared("on", *_automatic(widget))


def _contact(kind: Kind, name: str, when_on: bool) -> Row:
    """A relay whose `on` goes by another name."""
    meanings = {"on": when_on, "off": not when_on}
    return Row(
        kind=kind,
        fields={name: SWITCHABLE},
        read=lambda widget: {name: word(widget.status.get("state"), meanings)},
        write=lambda widget, intent: frames(widget, {"state": on_off(intent.state[name] == when_on)}),
    )


_LAMP = _relay(Kind.LIGHT)
_SOCKET = _relay(Kind.SWITCH, Role.SOCKET)
_FLAP = _contact(Kind.VALVE, "open", when_on=True)
_DIMMER = Row(
    kind=Kind.LIGHT,
    fields=lambda widget: _shared("on", "brightness", *["kelvin"] * bool(_white_key(widget)), *_automatic(widget)),
    read=_read_dimmer,
    write=_write_light,
)
_RGB = Row(
    kind=Kind.LIGHT,
    fields=lambda widget: _shared("on", "brightness", "color", *_automatic(widget)),
    read=_read_rgb,
    write=_write_light,
)

ROWS = {
    "lamp": _LAMP,
    "lamp/socket": _SOCKET,
    "lamp/pump": _relay(Kind.SWITCH, Role.PUMP),
    "lamp/closing-switch": _relay(Kind.SWITCH),
    "lamp/dehumidifier": _relay(Kind.SWITCH),
    "lamp/air-fan": _relay(Kind.FAN),
    "lamp/valve-3": _FLAP,
    "lamp/damper": _FLAP,
    "lamp/lock": _contact(Kind.LOCK, "locked", when_on=False),  # lock-inverted
    "socket": _SOCKET,
    "switch-relay": _relay(Kind.SWITCH),
    "dimmer-lamp": _DIMMER,
    "dimer-lamp": _DIMMER,
    "rgb-lamp": _RGB,
    "virtual/lamp": _LAMP,
    "virtual/dimmer-lamp": _DIMMER,
    "virtual/dimer-lamp": _DIMMER,
    "virtual/rgb-lamp": _RGB,
    "light-scheme": Row(
        kind=Kind.SCENE,
        fields={"running": FLAG},
        actions={"activate": ACTIVATE, "stop": Action("Switch it off. Some schemes ignore this.")},
        read=lambda widget: {"running": word(widget.status.get("state"), ON_OFF)},
        write=_write_scheme,
        wired=False,
    ),
    "script": Row(
        kind=Kind.SWITCH,
        role=Role.SCRIPT,
        fields=relay_fields,
        actions={"activate": Action("Start it, even if it is on already.")},
        read=read_relay,
        write=_write_script,
        wired=False,
    ),
}
