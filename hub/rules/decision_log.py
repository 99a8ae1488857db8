"""Why each rule did something, or did not."""

from collections import deque
from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

MAX_DECISIONS = 20
MAX_DETAIL_LENGTH = 500


class Verdict(StrEnum):
    """What a rule decided."""

    FIRED = "fired"
    WAITING = "waiting"
    CLEARED = "cleared"
    OUTSIDE_WINDOW = "outside_window"
    NOT_ARMED = "not_armed"
    SKIPPED = "skipped"
    FAILED = "failed"
    YIELDED = "yielded"
    RELEASED = "released"


class Decision(NamedTuple):
    """One verdict, with the readings or the reason behind it."""

    at: float
    verdict: Verdict
    detail: str


class DecisionLog:
    """The latest decisions of each rule since the hub started."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._by_rule: dict[str, deque[Decision]] = {}

    def note(self, rule: str, verdict: Verdict, detail: str) -> None:
        decisions = self._by_rule.setdefault(rule, deque(maxlen=MAX_DECISIONS))
        decisions.appendleft(Decision(self._clock(), verdict, detail[:MAX_DETAIL_LENGTH].strip()))

    def of(self, rule: str) -> list[Decision]:
        """Return them newest first."""
        return list(self._by_rule.get(rule, ()))

    def forget(self, rule: str) -> None:
        self._by_rule.pop(rule, None)
