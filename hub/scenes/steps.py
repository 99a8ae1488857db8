"""The steps of a scene or a sequence as people write them."""

import itertools
from collections.abc import Callable, Iterable
from typing import Annotated

from pydantic import BeforeValidator, model_validator

from hub.commands.orders import Order
from hub.errors import Refused
from hub.model import Move
from hub.scenes.saved import Cue, Sequence
from hub.times import Seconds, parse_cue_time

SHORTEST_CHASE_STEP = 0.02


class Step(Order):
    """An order that is kept. With neither a state nor an action, it activates its targets."""

    @model_validator(mode="before")
    @classmethod
    def _activate_by_default(cls, given: object) -> object:
        if isinstance(given, dict) and (given.get("delay") or given.get("duration")):
            raise ValueError("a saved step takes no `delay` or `duration`. Use the steps of a sequence for timing")
        return {"action": "activate"} | given if isinstance(given, dict) and not given.get("state") else given


class TimedStep(Step):
    at: Annotated[float, BeforeValidator(parse_cue_time, json_schema_input_type=str)] | None = None
    hold: Seconds | None = None


def to_cues(steps: Iterable[TimedStep], resolve: Callable[[Order], Iterable[Move]]) -> tuple[tuple[Cue, ...], float]:
    """Return the cues in order, and the length. A step with no `at` follows the one before, after its `hold`."""
    timed, clock, length = [], 0.0, 0.0
    for step in steps:
        at = clock if step.at is None else step.at
        timed.append((at, tuple(resolve(step))))
        clock = round(at + (step.hold or 0), 6)
        length = max(length, clock)
    together = itertools.groupby(sorted(timed, key=lambda pair: pair[0]), key=lambda pair: pair[0])
    cues = tuple(Cue(at, tuple(move for _, moves in pairs for move in moves)) for at, pairs in together)
    return cues, length


def check_pace(sequence: Sequence) -> None:
    gaps = (b - a for a, b in itertools.pairwise([*(cue.at for cue in sequence.cues), sequence.length]))
    if sequence.repeat != "once" and min(gaps) < SHORTEST_CHASE_STEP - 1e-9:
        raise Refused(f"In a sequence that repeats, each step needs a `hold` of {SHORTEST_CHASE_STEP} s or more.")
