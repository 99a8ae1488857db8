"""When each cue of a sequence is due. Pure."""

import itertools
import random
from collections.abc import Iterator

from hub.scenes.saved import Cue, Sequence


def timetable(sequence: Sequence) -> Iterator[tuple[float, Cue]]:
    """Yield each cue with its time from the one start. Without end, if the sequence repeats."""
    cues = sequence.cues
    if sequence.repeat == "once":
        yield from ((cue.at, cue) for cue in cues)
        return
    ends = [*(cue.at for cue in cues[1:]), sequence.length]
    steps = [(cue, end - cue.at) for cue, end in zip(cues, ends, strict=True)]
    due = cues[0].at
    for cue, hold in _shuffled(steps) if sequence.repeat == "random" else itertools.cycle(_round(steps, sequence)):
        yield due, cue
        due += hold


def _round(steps: list[tuple[Cue, float]], sequence: Sequence) -> list[tuple[Cue, float]]:
    return steps + steps[-2:0:-1] if sequence.repeat == "ping_pong" else steps


def _shuffled(steps: list[tuple[Cue, float]]) -> Iterator[tuple[Cue, float]]:
    index = 0
    while True:
        index = (index + random.randint(1, max(1, len(steps) - 1))) % len(steps)  # Never the same step twice running.
        yield steps[index]
