"""From an intent to a write. Pure."""

from itertools import product

from msgspec.structs import replace

from adapters.qlc.commands import frames
from adapters.qlc.files.workspace import Function, Widget
from adapters.qlc.fixtures.entities import Unit
from adapters.qlc.fixtures.hazards import Hazard
from adapters.qlc.fixtures.lights import Light
from adapters.qlc.live.reach import Reaches
from hub.errors import Refused
from hub.model import Intent, State
from hub.writes import Reach, Step, Write

_TIMEOUT = 1.5
_BLINK, _SWEEP_STEP, _PRESS = 0.3, 0.7, 0.2
_CUE_WORDS = {"next": "NEXT", "previous": "PREV"}
_COVERED = "Its channels are unknown, and any that the hub holds will not follow it until release_channels."


def _one(frame: frames.Frame, expect: State | None = None, reach: Reach = Reach()) -> Write:  # noqa: B008
    return Write(steps=(Step(frame),), expect=expect, timeout=_TIMEOUT, reach=reach)


def plan_unit(unit: Unit, intent: Intent, now: State, reaches: Reaches) -> Write:
    key, driver = unit.device.key, unit.driver
    if intent.action == "blackout":
        return _one(frames.Darken(key), {"on": False} if driver else {})
    if intent.action == "release" or driver is None:
        return Write(steps=(Step(frames.Release(key)),), expect={}, settle=0.08, reach=reaches.releasing_beside(unit))
    if intent.action and isinstance(driver, Light):
        return _effect(key, driver, intent.action)
    asked = intent.state
    if "strobe" in asked:  # It alone of a light's fields may come without `on`.
        asked = {"on": bool(asked["strobe"] or now.get("on")), **asked}
    state = driver.nearest(asked)
    if isinstance(driver, Hazard) and state["on"] and not driver.startable:
        raise Refused(
            f"The definition of {unit.device.name} does not say which channel starts it. "
            "Start it with a scene, or with set_channels."
        )
    return _one(frames.Show(key, state), state)


def _effect(key: str, light: Light, action: str) -> Write:
    def lit(color: str) -> State:
        full: State = {"on": True, "brightness": 100, "color": color, "strobe": 0}
        return light.nearest({name: value for name, value in full.items() if name in light.fields})

    if action == "sweep":
        pause, states = _SWEEP_STEP, [lit(color) for color in ("#ff0000", "#00ff00", "#0000ff")]
    else:
        pause, states = _BLINK, [state for _, state in product(range(3), (lit("#ffffff"), {"on": False}))]
    first, *rest = states
    steps = Step(frames.Flash(key, first, True)), *(Step(frames.Flash(key, each), pause) for each in [*rest, rest[-1]])
    return Write(steps=steps, expect={}, lasting=True, restore=(Step(frames.Restore(key)),))


def plan_control(control: Function | Widget, intent: Intent, reaches: Reaches) -> Write:
    write = _control(control, intent, reaches)
    starts = intent.action != "stop" and all(intent.state.values())
    return replace(write, note=_COVERED) if starts and reaches.may_be_covered(control) else write


def _control(control: Function | Widget, intent: Intent, reaches: Reaches) -> Write:
    key = control.key
    if intent.action == "stop":
        return _one(frames.Play(key, False), {"running": False}, reaches.stopping(control))
    if intent.action == "activate" or isinstance(control, Function):
        return _one(frames.Play(key, True), {"running": True}, reaches.starting(control))
    if control.type == "Button":
        return _button(control, intent, reaches)
    if control.type == "Slider":
        value = round(float(intent.state["value"] or 0))
        reach = reaches.starting(control) if value or not control.in_file else reaches.stopping(control)
        return _one(frames.Slide(key, value), {"value": value}, reach)
    if intent.action in _CUE_WORDS:
        cue = Step(frames.Cue(key, _CUE_WORDS[intent.action]))
        return Write(steps=(cue,), expect={}, settle=0.08, reach=reaches.starting(control))
    if (step := intent.arguments.get("step")) is None or step != int(step):
        raise Refused("go_to needs `step`: the number of a cue, counted from 1.")
    return _one(frames.Cue(key, f"STEP|{int(step) - 1}"), {"running": True, "step": step}, reaches.starting(control))


def _button(button: Widget, intent: Intent, reaches: Reaches) -> Write:
    key, wanted = button.key, None if intent.action else bool(intent.state["on"])
    if button.action == "Blackout":
        reach = Reach() if wanted else reaches.lifting_blackout()
    else:
        reach = reaches.stopping(button) if wanted is False and button.in_file else reaches.starting(button)
    if wanted is not None:
        return _one(frames.Push(key, wanted), reach=reach)
    flash = Step(frames.Push(key, True)), Step(frames.Push(key, False), _PRESS)
    return Write(
        steps=flash if button.action == "Flash" else (Step(frames.Push(key)),), expect={}, settle=0.08, reach=reach
    )


def plan_grand_master(key: str, intent: Intent, reaches: Reaches) -> Write:
    value = round(float(intent.state["value"] or 0) * 255 / 100)
    return _one(
        frames.Slide(key, value), {"value": round(value / 2.55)}, reaches.lifting_blackout() if value else Reach()
    )
