"""Functions, virtual console widgets and the grand master as entities."""

from msgspec.structs import replace

from adapters.qlc.files.workspace import Function, Widget
from adapters.qlc.files.xml import whole
from adapters.qlc.fixtures.position import axis_field
from adapters.qlc.protocol.websocket import API
from hub import fields
from hub.model import Action, Device, Field, Kind, State

GRAND_MASTER = Device(key="grand-master", name="Grand master", kind=Kind.VARIABLE, fields={"value": fields.LEVEL})
_PLAYABLE = {"activate": fields.ACTIVATE, "stop": fields.STOP}
_PRESS = {"press": Action("Press it and let go.")}
_CUES = {
    "next": Action("Go to the next cue."),
    "previous": Action("Go to the cue before."),
    "go_to": Action("Go to a cue, by its name or its number from 1.", {"step": fields.TEXT}),
}
_DMX = Field("number", writable=True, minimum=0, maximum=255, step=1, tolerance=0.5)
_CUE_FIELDS = {"running": fields.FLAG, "step": fields.NUMBER, "cue": fields.TEXT, "next_cue": fields.TEXT}
PAD_SIZE = 255 + 255 / 256
_PAD_AXIS = replace(axis_field(fine=True), tolerance=0.01)
_WIDGETS: dict[str, tuple[Kind, dict[str, Field], dict[str, Action]]] = {
    "Button": (Kind.BUTTON, {"on": fields.SWITCHABLE}, _PRESS),
    "Slider": (Kind.VARIABLE, {"value": _DMX}, {}),
    "CueList": (Kind.SEQUENCE, _CUE_FIELDS, _PLAYABLE | _CUES),
    "SpeedDial": (Kind.VARIABLE, {"value": replace(_DMX, unit="ms", maximum=86_400_000)}, {}),
    "XYPad": (Kind.VARIABLE, {"pan": _PAD_AXIS, "tilt": _PAD_AXIS}, {}),
}


def device_of(control: Function | Widget, area: str | None) -> Device:
    if isinstance(control, Function):
        kind = Kind.SCENE if control.type in ("Scene", "Collection") else Kind.SEQUENCE
        offered, actions, model, notes = {"running": fields.FLAG}, _PLAYABLE, control.type, control.folder
    else:
        kind, offered, actions = _WIDGETS[control.type]
        offered = {} if control.action == "StopAll" else offered
        if control.type == "Slider":
            offered = {"value": replace(_DMX, minimum=control.limits[0], maximum=control.limits[1])}
        model, notes = f"{control.action if control.action.isalpha() else ''} {control.type}".strip(), ""
    return Device(
        key=control.key,
        name=control.name or f"{control.type} {control.id}",
        kind=kind,
        area=area,
        fields=offered,
        actions=actions,
        model=model,
        notes=notes,
        hidden=isinstance(control, Function) and control.internal,
    )


def status_query(control: Function | Widget) -> str:
    return f"{API}get{'Function' if isinstance(control, Function) else 'Widget'}Status|{control.id}"


def state_of(control: Function | Widget, reply: str) -> State:
    if isinstance(control, Function):
        return {"running": {"Running": True, "Stopped": False}.get(reply)}
    parts = reply.rstrip("|").split("|")  # From 4.14 the widget's id comes first.
    if control.type == "XYPad":
        x, y = ["", *parts][-2:]
        return {"pan": _percent(x), "tilt": _percent(y)}
    number = whole(parts[-1])
    if control.type == "CueList":
        return {"running": "PLAY" in parts, "step": number + 1 if "PLAY" in parts and number >= 0 else None}
    if control.type in ("Slider", "SpeedDial"):
        return {"value": number if number >= 0 else None}
    # 127 means that its function runs, but was started by something else.
    return {} if control.action == "StopAll" else {"on": number == 255 if number >= 0 else None}


def step_after(chaser: Function, step: int) -> int | None:
    """Return the cue that follows, counted from 1, where the chaser's order tells."""
    run_order, direction = chaser.order
    following = step + (1 if direction == "Forward" else -1)
    if run_order == "Loop":
        return (following - 1) % len(chaser.cues) + 1
    return following if run_order == "SingleShot" and 1 <= following <= len(chaser.cues) else None


def _percent(position: str) -> float | None:
    try:
        return round(min(100, max(0, float(position) / PAD_SIZE * 100)), 2)
    except ValueError:
        return None
