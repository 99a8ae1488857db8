"""The frames of a fade, as states of a light. Pure."""

from hub.colors import kelvin_to_rgb, to_hex, to_rgb
from hub.model import Entity, Intent, State, Value

_DIMMEST = 1
_SLACK = 3
_ANGLES = {"pan", "tilt"}


class Fade:
    """The way from a light's present state to the one asked for."""

    def __init__(self, entity: Entity, intent: Intent) -> None:
        now, goal = entity.state, intent.state
        self._from: dict[str, Value] = {}
        self._to: dict[str, Value] = {}
        lit = bool(now.get("on"))
        self._power: State = {"on": lit or bool(goal["on"])} if "on" in goal else {}
        for name in goal.keys() & _ANGLES:
            self._from[name], self._to[name] = goal[name] if now.get(name) is None else now[name], goal[name]
        if "brightness" in entity.writable and self._power.get("on"):
            self._from["brightness"] = (now.get("brightness") or 0) if lit else 0
            self._to["brightness"] = goal.get("brightness", now.get("brightness") or 100) if goal["on"] else 0
        for name in goal.keys() & {"color", "kelvin"}:
            shown = now.get(name)
            if shown is None and name == "color" and now.get("kelvin"):
                shown = to_hex(kelvin_to_rgb(float(now["kelvin"] or 0)))
            self._from[name], self._to[name] = shown if lit and shown else goal[name], goal[name]
        start, end = (float(each.get("brightness") or 0) for each in (self._from, self._to))
        self._levels = (start, end - start) if "brightness" in self._from else None
        self.goal: State = {**goal, "brightness": level} if (level := self._to.get("brightness")) else goal
        self.possible = bool(self._from) or ("brightness" in entity.writable and "on" in goal)

    @property
    def visible(self) -> bool:
        return self._from != self._to

    def passes(self, state: State, since: float, until: float) -> bool:
        """Say whether a light shows what this fade sent it between two points of its progress."""
        level = state.get("brightness")
        if not self._power.get("on"):
            return True
        if self._levels is None or not isinstance(level, int | float):
            return state.get("on") is not False
        start, span = self._levels
        one, other = start + span * max(0, since), start + span * min(1, until)
        low, high = (one, other) if span > 0 else (other, one)
        return bool(state.get("on")) and low - _SLACK <= level <= high + _SLACK

    def at(self, progress: float) -> State:
        frame = dict(self._power)
        for name, start in self._from.items():
            end = self._to[name]
            if isinstance(start, str) and isinstance(end, str):
                red, green, blue = (_between(*pair, progress) for pair in zip(to_rgb(start), to_rgb(end), strict=True))
                frame[name] = to_hex((red, green, blue))
            elif name in _ANGLES:
                frame[name] = round(_between(float(start or 0), float(end or 0), progress), 3)
            else:
                frame[name] = max(_DIMMEST, round(_between(float(start or 0), float(end or 0), progress), 1))
        return frame


def _between(start: float, end: float, progress: float) -> float:
    return start + (end - start) * progress
