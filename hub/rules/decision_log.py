"""Why each rule did something, or did not."""

import time
from collections import defaultdict, deque
from enum import StrEnum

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


class DecisionLog(defaultdict[str, deque[tuple[float, Verdict, str]]]):
    """By rule, the latest verdicts since the hub started, newest first, each with its time and its readings."""

    def __init__(self) -> None:
        super().__init__(lambda: deque(maxlen=MAX_DECISIONS))

    def note(self, rule: str, verdict: Verdict, detail: str) -> None:
        self[rule].appendleft((time.time(), verdict, detail[:MAX_DETAIL_LENGTH].strip()))
