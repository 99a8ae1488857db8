"""Gates, jalousies, blinds and valves."""

from typing import Any

from adapters.larnitech.device import Fields, Row, Widget
from adapters.larnitech.device_types.write_builders import LEVEL, frames
from adapters.larnitech.wire_values import number, word
from hub.errors import Refused
from hub.fields import FLAG, STOP, SWITCHABLE
from hub.model import Intent, Kind, Role, State
from hub.units import tidy
from hub.writes import Write

_PHASES: dict[str, State] = {
    "opened": {"open": True, "moving": False},
    "closed": {"open": False, "moving": False},
    "opening": {"open": True, "moving": True},
    "closing": {"open": True, "moving": True},
    "middle": {"open": True, "moving": False, "ajar": True},
}
_UNKNOWN: State = {"open": None, "moving": None}
_MOTOR = {"open": SWITCHABLE, "moving": FLAG}


def _motor_fields(widget: Widget) -> Fields:
    return _MOTOR | {"ajar": SWITCHABLE} if widget.status.get("state") == "middle" else _MOTOR


def _stop(widget: Widget) -> Write:
    return frames(widget, {"state": "stop"}, expect={"moving": False})


def _write_motor(widget: Widget, intent: Intent) -> Write:
    """verb-not-state: the words that it reports are acknowledged and ignored."""
    if intent.action:
        return _stop(widget)
    if intent.state.get("open") is False:
        return frames(widget, {"state": "close"}, expect={"open": False})
    if intent.state.get("ajar") or "open" not in intent.state:
        raise Refused(f"{widget.device.name} has no positions. Set `open`, and run `stop` while it moves.")
    return frames(widget, {"state": "open"}, expect={"open": True, "ajar": None})


def _openness(raw: Any) -> float | None:
    """blinds-inverted: 0 is open. blinds-overshoot: in motion it reads a little past either end."""
    shut = number(raw)
    return round(100 - min(100, max(0, shut))) if shut is not None and -10 <= shut <= 110 else None


def _read_blinds(widget: Widget) -> State:
    position, target = _openness(widget.status.get("position")), _openness(widget.status.get("target"))
    if position is None:
        return {"position": None, **_UNKNOWN}
    moving = widget.status.get("state") in ("opening", "closing") if target is None else position != target
    return {"position": position, "open": position > 0, "moving": moving}


def _write_blinds(widget: Widget, intent: Intent) -> Write:
    if intent.action:
        return _stop(widget)
    position: Any = intent.state.get("position", 100 if intent.state.get("open") else 0)
    return frames(widget, {"target": tidy(100 - position)}, expect={"position": position})


def _motor(role: Role) -> Row:
    return Row(
        kind=Kind.COVER,
        role=role,
        fields=_motor_fields,
        actions={"stop": STOP},
        read=lambda widget: word(widget.status.get("state"), _PHASES) or _UNKNOWN,
        write=_write_motor,
        shifting=True,
    )


_GATE, _JALOUSIE = _motor(Role.GATE), _motor(Role.BLIND)
_VALVE_WORDS = {"opened": True, "closed": False}

ROWS = {
    "gate": _GATE,
    "gate120": _GATE,
    "jalousie": _JALOUSIE,
    "jalousie120": _JALOUSIE,
    "curtain": _JALOUSIE,
    "blinds": Row(
        kind=Kind.COVER,
        role=Role.BLIND,
        fields={"position": LEVEL, **_MOTOR},
        actions={"stop": STOP},
        read=_read_blinds,
        write=_write_blinds,
    ),
    "valve": Row(
        kind=Kind.VALVE,
        fields={"open": SWITCHABLE},
        read=lambda widget: {"open": word(widget.status.get("state"), _VALVE_WORDS)},
        # valve-verbs
        write=lambda widget, intent: frames(widget, {"state": "open" if intent.state["open"] else "close"}),
    ),
}
