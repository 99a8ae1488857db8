"""From a light's or a blind's history to the periods in which it was on, or shut. Pure."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hub.history.change_queries import Row
from hub.history.recorder import FOUND_ON_CONNECTING
from hub.model import State, Value

FIELDS = ("on", "brightness", "open", "position")
MIN_PERIOD, MAX_PERIOD = 60.0, 18 * 3600.0
_HALF_OPEN = 50


class Period(NamedTuple):
    """A light that was on, or a blind that was shut, and the state that it held for longest."""

    start: float
    seconds: float
    state: State


def is_in_use(state: State) -> bool | None:
    """Say whether a light is on or a blind is shut."""
    if "on" in state:
        return None if state["on"] is None else bool(state["on"])
    if isinstance(position := state.get("position"), int | float):
        return position < _HALF_OPEN
    return None if state.get("open") is None else not state["open"]


def periods(rows: Sequence[Row], since: float, until: float, writable: Sequence[str]) -> Iterator[Period]:
    """Yield those that were seen to begin between the two times, and to end. `rows` reach on past `until`."""
    state: dict[str, Value] = {}
    level = next((name for name in ("brightness", "position") if name in writable), None)
    start, held, last = None, dict[Value, float](), since
    for row in rows:
        was = is_in_use(state)
        if start is not None and level:
            held[state.get(level)] = held.get(state.get(level), 0) + row.at - last
        state[row.field], last = row.value, row.at
        if row.command == FOUND_ON_CONNECTING and is_in_use(state) != was:
            start = None  # It was switched in a gap, and nothing says when.
        elif was is False and is_in_use(state) and since <= row.at < until:
            start, held = row.at, {}
        elif start is not None and not is_in_use(state):
            if row.at - start >= MIN_PERIOD:
                usual = max(held, key=held.__getitem__, default=None)
                yield Period(start, min(row.at - start, MAX_PERIOD), _wanted("on" in state, level, usual))
            start = None


def _wanted(is_light: bool, level: str | None, usual: Value) -> State:
    if is_light:
        return {"on": True, level: usual} if level and usual else {"on": True}
    return {level: usual} if level and usual is not None else {"open": False}
