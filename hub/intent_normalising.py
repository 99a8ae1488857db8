"""From an intent as it was asked to one that an adapter can take. Pure."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from hub.colors import WHITES, kelvin_to_rgb, to_hex
from hub.errors import Refused, look_up, suggest
from hub.model import Entity, Field, Intent, Kind, State, Value
from hub.values import agrees, is_relative, read_value

POWER_FIELDS = ("on", "open", "playing", "enabled")
"""What `toggle` turns over, and what "for ten minutes" ends."""
_LEVELS = {Kind.LIGHT: "brightness", Kind.FAN: "speed"}
COLORS = frozenset({"color", "kelvin"})
DARK = frozenset({*_LEVELS.values(), *COLORS, "strobe"})
"""What means nothing while a light or a fan is off."""
AIM = frozenset({"pan", "tilt", "gobo"})
"""A moving head's fields, which are no part of its look."""
RIVALS = (COLORS, frozenset({"open", "position"}))
_ONE_LOOK = {Kind.LIGHT, Kind.FAN, Kind.COVER}
"""Kinds whose writable fields describe one thing together."""


def translate(entity: Entity, asked: Intent) -> Intent:
    """Put what people say in the entity's own terms: a scene is "on", a light is "warm", a switch is toggled."""
    writable, actions = entity.writable, entity.device.actions
    if asked.action == "toggle" and "toggle" not in actions:
        if name := next((name for name in (*POWER_FIELDS, "locked") if name in writable), None):
            return Intent({name: "toggle"}, transition=asked.transition)
        asked = Intent({"on": "toggle"}, transition=asked.transition) if "activate" in actions else asked
    if entity.kind in (Kind.SCENE, Kind.SEQUENCE) and asked.state.keys() == {"on"} and "on" not in writable:
        start = _checked(entity, "on", Field("bool"), asked.state["on"], entity.state.get("running"))
        return Intent(action="activate" if start else "stop", transition=asked.transition)
    state = dict(asked.state)
    if white := WHITES.get(str(state.get("color")).strip().lower()):
        del state["color"]
        state["kelvin"] = _nearest(entity.device.fields.get("kelvin"), white)
    if state.get("kelvin") is not None and "kelvin" not in writable and "color" in writable:
        kelvin = _checked(entity, "kelvin", Field("number", unit="K", minimum=1000, maximum=15000), state["kelvin"])
        state = {"color": to_hex(kelvin_to_rgb(float(kelvin or 0)))} | state
        del state["kelvin"]
    return replace(asked, state=state)


def fit(entity: Entity, asked: Intent) -> tuple[Intent | None, str | None]:
    """Cut an intent for many entities down to what this one can do. Return it, or None, and what was left out."""
    if asked.action:
        return (asked if asked.action in entity.device.actions else None), None
    writable = entity.writable
    state = {name: value for name, value in asked.state.items() if name in writable}
    left_out = [name for name in asked.state if name not in writable]
    level = asked.state.get("brightness")
    if "brightness" in left_out and entity.kind is Kind.LIGHT and "on" in writable and str(level)[:1] not in "+-":
        state.setdefault("on", bool(_checked(entity, "brightness", Field("number", unit="%", minimum=0), level)))
    notes = [f"It has no {' or '.join(left_out)}."] if left_out else []
    if isinstance(kelvin := state.get("kelvin"), int | float) and 1000 <= kelvin <= 15000:
        state["kelvin"] = _nearest(entity.device.fields["kelvin"], kelvin)
        notes += [f"Its nearest white is {state['kelvin']:g} K."] if state["kelvin"] != kelvin else []
    return (replace(asked, state=state) if state else None), " ".join(notes) or None


def settle(entity: Entity, asked: Intent, current: State) -> Intent:
    """Return the intent with absolute, checked values and nothing implied left unsaid, or refuse it."""
    if asked.action:
        return replace(asked, arguments=_action_arguments(entity, asked))
    state: dict[str, Value] = {}
    for name, given in asked.state.items():
        field = entity.device.fields.get(name)
        if field and field.writable and given is not None:
            # An off light may remember a level, but "dimmer" starts from what can be seen.
            dark = name == _LEVELS.get(entity.device.kind) and current.get("on") is False and isinstance(given, str)
            state[name] = _checked(entity, name, field, given, 0 if dark else current.get(name))
            if name == _LEVELS.get(entity.device.kind) and current.get("on") and is_relative(field, given):
                state[name] = state[name] or field.step or 1  # Dimming stops at the lowest level.
        elif (name, given) not in [*current.items(), ("available", entity.available)]:
            raise Refused(_not_writable(entity, name))
    if state and state.items() <= current.items() and state.keys() >= _known_look(entity, current):
        return replace(asked, state=state)
    return replace(asked, state=_implied(entity, state, current))


def merge(earlier: Intent, later: Intent) -> Intent:
    """Return one intent for two on the same entity, as when a scene dims a room and then colours one of its lights."""
    if earlier.action or later.action:
        return later
    replaced = {name for rivals in RIVALS if rivals & later.state.keys() for name in rivals}
    if earlier.state.get("on") is False or earlier.state.get("brightness") == 0:
        replaced |= {"on", *DARK} if later.state.keys() - AIM else set()
    kept = {name: value for name, value in earlier.state.items() if name not in replaced}
    return Intent(kept | dict(later.state), transition=later.transition or earlier.transition)


def together(entity: Entity, names: Iterable[str]) -> set[str]:
    """Return these fields, with those that describe one thing with them, as a light's level and colour do."""
    found = set(names)
    return found | (set(entity.writable) - AIM) if entity.device.kind in _ONE_LOOK and found - AIM else found


def restorer(entity: Entity, intent: Intent, before: State) -> Intent | None:
    """Return the intent that takes an entity back to how it was before this one, if that is known."""
    if intent.action:
        stoppable = intent.action == "activate" and "stop" in entity.device.actions and before.get("running") is False
        return Intent(action="stop") if stoppable else None
    names = together(entity, intent.state)
    if entity.device.kind in _ONE_LOOK:
        names &= _known_look(entity, before)
    state = {name: before.get(name) for name in sorted(names)}
    return Intent(state) if state and None not in state.values() else None


def capture(entity: Entity, state: State) -> Intent | None:
    """Return the intent that brings an entity to a state that it was seen in, if any of that can be set."""
    names = () if entity.kind is Kind.GROUP or state.get("moving") else sorted(_known_look(entity, state))
    return Intent({name: state[name] for name in names}) if names else None


def _known_look(entity: Entity, current: State) -> set[str]:
    return {name for name in entity.writable if current.get(name) is not None}


def _implied(entity: Entity, state: dict[str, Value], current: State) -> State:
    fields, writable = entity.device.fields, entity.writable

    def differs(name: str) -> bool:
        return not agrees(fields[name], state[name], current.get(name))

    if "color" in state and "kelvin" in state:
        del state["color" if differs("kelvin") and not differs("color") else "kelvin"]
    if "position" in writable and "open" in state:
        if "position" in state and differs("position") and differs("open") and state["open"] != bool(state["position"]):
            raise Refused(f"{entity.name}: `open` and `position` contradict each other. Give one of them.")
        if "position" not in state or (differs("open") and not differs("position")):
            state["position"] = 100 if state["open"] else 0
        del state["open"]
    if entity.device.kind is Kind.COVER and state.get("open") and "position" not in writable:
        # With no position, a flag of its own says that it has stopped part of the way, which is not open enough.
        state = {name: False for name in writable if current.get(name) is True} | state
    level = _LEVELS.get(entity.device.kind)
    if not level or "on" not in writable or not state.keys() & {"on", level, "color", "kelvin"}:
        return state
    if state.get(level) == 0 and state.get("on") and not differs(level):
        del state[level]  # An off light that was read, with only `on` turned over.
    if state.get(level) == 0 or state.get("on") is False:
        return {name: value for name, value in state.items() if name not in DARK} | {"on": False}
    return state | {"on": True}


def _action_arguments(entity: Entity, asked: Intent) -> dict[str, Any]:
    action = look_up(entity.device.actions, asked.action or "", f"action on {entity.name} called")
    known = {**dict.fromkeys(action.free), **action.arguments}
    return {
        name: _checked(entity, name, field, given) if (field := look_up(known, name, "argument")) else given
        for name, given in asked.arguments.items()
    }


def _checked(entity: Entity, name: str, field: Field, given: Any, current: Value = None) -> Value:
    try:
        return read_value(field, given, current)
    except ValueError as error:
        raise Refused(f"{entity.name}: `{name}` {str(error).rstrip('.')}{'' if '?' in str(error) else '.'}") from None


def _nearest(field: Field | None, kelvin: float) -> float:
    return min(field.maximum or kelvin, max(field.minimum or kelvin, kelvin)) if field else kelvin


def _not_writable(entity: Entity, name: str) -> str:
    if name in entity.writable:
        return f"{entity.name}: `{name}` cannot be set to null. Leave it out."
    actions = f" Its actions are {', '.join(entity.device.actions)}." if entity.device.actions else ""
    if not entity.writable:
        return f"{entity.name} has no field that can be set.{actions}"
    return f"{entity.name} has no writable field `{name[:100]}`. {suggest(name, entity.writable)}{actions}"
