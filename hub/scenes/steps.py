"""The steps of a scene or a sequence as people write them."""

import itertools
import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator
from pydantic.json_schema import SkipJsonSchema

from hub.commands.requested_changes import Order
from hub.entities.selection import AnyKind
from hub.errors import Refused
from hub.scenes.models import MIN_CHASE_STEP, NORMAL_TEMPO, Cue, SavedMove, Sequence
from hub.text import fold
from hub.times import Seconds, parse_cue_time

GO = "go"
SLIP_FROM = 100
"""A bare `at` is milliseconds and a bare `hold` seconds. An `at` below this, or a `hold` from it, is a slip."""
_BARE_NUMBER = re.compile(r"\d{1,12}(\.\d*)?|\.\d+")


def _cue_time(given: object) -> object:
    return GO if fold(str(given)[:10]) == GO else parse_cue_time(given)


class Step(Order):
    """An order that is kept. With neither a state nor an action, it activates its targets."""

    # The list of tools has no room to repeat the kinds, or to show what a step refuses.
    kind: Annotated[AnyKind, WithJsonSchema({"type": "string"})] | None = None
    delay: SkipJsonSchema[Seconds | None] = None
    duration: SkipJsonSchema[Seconds | None] = None

    @model_validator(mode="before")
    @classmethod
    def _activate_by_default(cls, given: object) -> object:
        if isinstance(given, dict) and (given.get("delay") or given.get("duration")):
            raise ValueError("a saved step takes no `delay` or `duration`. Use the steps of a sequence for timing")
        return {"action": "activate"} | given if isinstance(given, dict) and not given.get("state") else given


class TimedStep(Step):
    """A step of a sequence. Steps of the same moment make one cue."""

    at: Annotated[float | Literal["go"], BeforeValidator(_cue_time), WithJsonSchema({"type": "string"})] | None = None
    hold: Seconds | None = None
    name: Annotated[str, Field(max_length=100)] = ""
    add: bool = False

    @model_validator(mode="before")
    @classmethod
    def _refuse_slips(cls, given: Any) -> Any:
        for key in ("at", "hold", "transition") if isinstance(given, dict) else ():
            if _BARE_NUMBER.fullmatch(text := str(given.get(key)).strip()) and float(text):
                unit, other = ("ms", "s") if key == "at" else ("s", "ms")
                if (float(text) < SLIP_FROM) == (key == "at"):
                    advice = f"Write '{text}{other}', or '{text}{unit}' if that is meant"
                    raise ValueError(f"`{key}` {text} would be {text} {unit}. {advice}")
        return given


def to_cues(steps: Iterable[TimedStep], moves: Iterable[list[SavedMove]]) -> tuple[tuple[Cue, ...], float]:
    """Return the cues in order, and the length, given the moves of each step.

    A step with no `at` follows the one before, after its `hold`. After a step that waits for GO, `at` counts from it.
    """
    timed: list[tuple[tuple[int, float], tuple[TimedStep, list[SavedMove]]]] = []
    waits, origin, clock, length = 0, 0.0, 0.0, 0.0
    for step, its_moves in zip(steps, moves, strict=True):
        if isinstance(step.at, str):
            waits, origin, clock = waits + 1, length, length
        elif step.at is not None:
            clock = round(origin + step.at, 6)
        timed.append(((waits, clock), (step, its_moves)))
        clock = round(clock + (step.hold or 0), 6)
        length = max(length, clock)
    together = itertools.groupby(sorted(timed, key=lambda pair: pair[0]), key=lambda pair: pair[0])
    return tuple(_cue(at, [each for _, each in pairs]) for (_, at), pairs in together), length


def _cue(at: float, resolved: list[tuple[TimedStep, list[SavedMove]]]) -> Cue:
    steps = [step for step, _ in resolved]
    names = list(dict.fromkeys(filter(None, (" ".join(step.name.split()) for step in steps))))
    if names[1:]:
        raise Refused(
            f"The steps '{names[0]}' and '{names[1]}' come at the same moment, so they are one cue, with one name. "
            'Give the second an `at`, such as "go".'
        )
    moves = tuple(move for _, its_moves in resolved for move in its_moves)
    return Cue(at, moves, "".join(names), go=steps[0].at == GO, add=any(step.add for step in steps))


def check_cues(sequence: Sequence) -> None:
    if not sequence.cues:
        raise Refused("A sequence needs `steps`.")
    if sequence.waits and sequence.repeat not in ("once", "loop"):
        raise Refused('A sequence with "at": "go" can only `repeat` once or in a loop.')
    if sequence.fastest_tempo < NORMAL_TEMPO:
        raise Refused(f"In a sequence that repeats, each step needs a `hold` of {MIN_CHASE_STEP} s or more.")
    names = sorted(fold(cue.name) for cue in sequence.cues if cue.name)
    if twice := next((name for name, following in itertools.pairwise(names) if name == following), None):
        raise Refused(f"Two cues are named '{twice}', so `go_to` could not tell them apart. Rename one.")
