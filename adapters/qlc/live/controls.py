"""Functions, virtual console widgets and the grand master as entities."""

from adapters.qlc.files.workspace import Function, Widget
from adapters.qlc.files.xml import whole
from adapters.qlc.protocol.websocket import API
from hub import fields
from hub.model import Action, Device, Field, Kind, State

GRAND_MASTER = Device(key="grand-master", name="Grand master", kind=Kind.VARIABLE, fields={"value": fields.LEVEL})
_PLAYABLE = {"activate": fields.ACTIVATE, "stop": fields.STOP}
_PRESS = {"press": Action("Press it and let go.")}
_CUES = {
    "next": Action("Go to the next cue."),
    "previous": Action("Go to the cue before."),
    "go_to": Action("Go to a cue, counted from 1.", {"step": Field("number", minimum=1, maximum=10_000, step=1)}),
}
_DMX = Field("number", writable=True, minimum=0, maximum=255, step=1, tolerance=0.5)
_WIDGETS: dict[str, tuple[Kind, dict[str, Field], dict[str, Action]]] = {
    "Button": (Kind.BUTTON, {"on": fields.SWITCHABLE}, _PRESS),
    "Slider": (Kind.VARIABLE, {"value": _DMX}, {}),
    "CueList": (Kind.SEQUENCE, {"running": fields.FLAG, "step": fields.NUMBER}, _PLAYABLE | _CUES),
}


def device_of(control: Function | Widget, area: str | None) -> Device:
    if isinstance(control, Function):
        kind = Kind.SCENE if control.type in ("Scene", "Collection") else Kind.SEQUENCE
        offered, actions, model, notes = {"running": fields.FLAG}, _PLAYABLE, control.type, control.folder
    else:
        kind, offered, actions = _WIDGETS[control.type]
        offered = {} if control.action == "StopAll" else offered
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
    number = whole(parts[-1])
    if control.type == "CueList":
        return {"running": "PLAY" in parts, "step": number + 1 if "PLAY" in parts and number >= 0 else None}
    if control.type == "Slider":
        return {"value": number if number >= 0 else None}
    # 127 means that its function runs, but was started by something else.
    return {} if control.action == "StopAll" else {"on": number == 255 if number >= 0 else None}
