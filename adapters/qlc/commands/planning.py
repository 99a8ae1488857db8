"""From an intent to a write. Pure."""

from collections.abc import Sequence

from msgspec.structs import replace

from adapters.qlc.commands import plan_steps
from adapters.qlc.files.workspace import Function, Widget
from adapters.qlc.files.xml import whole
from adapters.qlc.fixtures.entities import Unit
from adapters.qlc.fixtures.lights import DARK, Light
from adapters.qlc.fixtures.smoke_and_lasers import Hazard
from adapters.qlc.live.affected_entities import AffectedEntities
from hub.errors import Refused, suggest
from hub.model import Intent, State
from hub.text import fold
from hub.writes import Reach, Step, Write

_TIMEOUT = 1.5
_MAX_CUES = 10_000
_BLINK, _SWEEP_STEP, _PRESS = 0.3, 0.7, 0.2
_COVERED = "Its channels are unknown, and any that the hub holds will not follow it until release_channels."


def _one(frame: plan_steps.Frame, expect: State | None = None, reach: Reach = Reach()) -> Write:  # noqa: B008
    return Write(steps=(Step(frame),), expect=expect, timeout=_TIMEOUT, reach=reach)


def _unobserved(*steps: Step, reach: Reach) -> Write:
    """For what has no state to check. The result waits until QLC+ has had a few ticks to act."""
    return Write(steps=steps, expect={}, settle=0.08, reach=reach)


def plan_unit(unit: Unit, intent: Intent, now: State, affected: AffectedEntities) -> Write:
    key, driver = unit.device.key, unit.driver
    if intent.action == "blackout":
        return _one(plan_steps.Show(key, DARK), DARK if driver else {})
    if intent.action == "release" and (given := intent.arguments.get("channels")) is not None:
        changes = _own_channels(unit, given)
        return _unobserved(
            Step(plan_steps.Release(key, changes)), reach=affected.beside(unit, affected.channels(changes))
        )
    if intent.action == "release" or driver is None:
        return _unobserved(Step(plan_steps.Release(key)), reach=affected.releasing_beside(unit))
    if intent.action and isinstance(driver, Light):
        return _effect(key, driver, intent.action)
    asked = intent.state
    if "strobe" in asked:  # It alone of a light's fields may come without `on`.
        asked = {"on": bool(asked["strobe"] or now.get("on")), **asked}
    state = unit.nearest(asked)
    if isinstance(driver, Hazard) and state["on"] and not driver.startable:
        raise Refused(
            f"The definition of {unit.device.name} does not say which channel starts it. "
            "Start it with a scene, or with set_channels."
        )
    return _one(plan_steps.Show(key, state), state)


def _own_channels(unit: Unit, given: object) -> dict[int, int | None]:
    own = {str(at - unit.fixture.span.start + 1): at for at in sorted(unit.addresses | unit.position.addresses)}
    if not (
        isinstance(unit.driver, Light)
        and isinstance(given, dict)
        and given.keys() <= own.keys()
        and all(value is None or (type(value) is int and 0 <= value <= 255) for value in given.values())
    ):
        raise Refused(
            '`channels` takes a light\'s own channels by number, each null or 0 to 255: {"1": null, "2": 20}.'
        )
    return {own[number]: value for number, value in given.items()}


def _effect(key: str, light: Light, action: str) -> Write:
    def lit(color: str) -> State:
        full: State = {"on": True, "brightness": 100, "color": color, "strobe": 0}
        return light.nearest({name: value for name, value in full.items() if name in light.fields})

    if action == "sweep":
        pause, states = _SWEEP_STEP, [lit(color) for color in ("#ff0000", "#00ff00", "#0000ff")]
    else:
        pause, states = _BLINK, [lit("#ffffff"), DARK] * 3
    first, *rest = states
    steps = (
        Step(plan_steps.Flash(key, first, True)),
        *(Step(plan_steps.Flash(key, each), pause) for each in [*rest, rest[-1]]),
    )
    return Write(steps=steps, expect={}, lasting=True, restore=(Step(plan_steps.Restore(key)),))


def plan_control(
    control: Function | Widget, intent: Intent, now: State, cues: Sequence[str], affected: AffectedEntities
) -> Write:
    """`cues` are the names of a cue list's cues, if they are known."""
    write = _control(control, intent, now, cues, affected)
    starts = intent.action != "stop" and all(intent.state.values())
    return replace(write, note=_COVERED) if starts and affected.may_stay_blocked(control) else write


def _control(
    control: Function | Widget, intent: Intent, now: State, cues: Sequence[str], affected: AffectedEntities
) -> Write:
    key = control.key
    if intent.action == "stop":
        return _one(plan_steps.Play(key, False), {"running": False}, affected.stopping(control))
    if intent.action == "activate" or isinstance(control, Function):
        return _one(plan_steps.Play(key, True), {"running": True}, affected.starting(control))
    if control.type == "Button":
        return _button(control, intent, affected)
    if control.type in ("Slider", "SpeedDial"):
        value = round(float(intent.state["value"] or 0))
        reach = affected.starting(control) if value or not control.in_file else affected.stopping(control)
        return _one(plan_steps.Slide(key, value), {"value": value}, reach if control.type == "Slider" else Reach())
    if control.type == "XYPad":
        pan, tilt = (intent.state.get(axis, now[axis]) for axis in ("pan", "tilt"))
        if pan is None or tilt is None:
            raise Refused(f"Where {control.name} points is unknown, and it moves on both axes. Give `pan` and `tilt`.")
        return _one(plan_steps.Point(key, float(pan), float(tilt)), reach=affected.starting(control))
    if intent.action != "go_to":
        return _unobserved(Step(plan_steps.Advance(key, intent.action == "next")), reach=affected.starting(control))
    step = _cue_number(control, str(intent.arguments.get("step", "")), cues)
    return _one(plan_steps.GoTo(key, step), {"running": True, "step": step}, affected.starting(control))


def _cue_number(cue_list: Widget, given: str, cues: Sequence[str]) -> int:
    """A number counts before a name, so that a `step` that was read can be given back."""
    if 1 <= (number := whole(given.removesuffix(".0"))) <= (len(cues) or _MAX_CUES):
        return number
    named = [number for number, name in enumerate(cues, 1) if fold(name) == fold(given)]
    if len(named) > 1:
        raise Refused(f"Cues {', '.join(map(str, named[:20]))} are all called '{given[:100]}'. Give the number.")
    if not named:
        choice = f"its name, or its number from 1 to {len(cues)}" if cues else "its number, counted from 1"
        hint = suggest(given, cues) if given and cues else ""
        raise Refused(f"{cue_list.name} has no cue '{given[:100]}'. Give `step`: {choice}. {hint}".strip())
    return named[0]


def _button(button: Widget, intent: Intent, affected: AffectedEntities) -> Write:
    key, wanted = button.key, None if intent.action else bool(intent.state["on"])
    if button.action == "Blackout":
        reach = Reach() if wanted else affected.lifting_blackout()
    else:
        reach = affected.stopping(button) if wanted is False and button.in_file else affected.starting(button)
    if wanted is not None:
        return _one(plan_steps.Push(key, wanted), reach=reach)
    if button.action == "Flash":
        return _unobserved(Step(plan_steps.Push(key, True)), Step(plan_steps.Push(key, False), _PRESS), reach=reach)
    return _unobserved(Step(plan_steps.Push(key)), reach=reach)


def plan_grand_master(key: str, intent: Intent, affected: AffectedEntities) -> Write:
    value = round(float(intent.state["value"] or 0) * 255 / 100)
    reach = affected.lifting_blackout() if value else Reach()
    return _one(plan_steps.Slide(key, value), {"value": round(value / 2.55)}, reach)
