"""When each cue of a sequence is due. Pure."""

import itertools
import random
from collections.abc import Iterator

from hub.scenes.models import Sequence

MIN_CHASE_STEP = 0.02
MIN_TEMPO, MAX_TEMPO = 10, 1000


def timetable(sequence: Sequence, first: int = 0) -> Iterator[tuple[float, int]]:
    """Yield each cue's time from the one start, and its index. Without end, if the sequence repeats."""
    cues = sequence.cues
    if sequence.repeat == "once":
        yield from ((cues[index].at, index) for index in range(first, len(cues)))
        return
    due, holds, forwards = cues[first].at, sequence.holds, list(range(len(cues)))
    order = itertools.cycle(forwards + forwards[-2:0:-1] if sequence.repeat == "ping_pong" else forwards)
    for index in _shuffled(len(cues), first) if sequence.repeat == "random" else itertools.islice(order, first, None):
        yield due, index
        due += holds[index]


def fastest_tempo(sequence: Sequence) -> int:
    """Return the tempo, in percent, at which a chase's shortest step is as short as one may be."""
    if sequence.repeat == "once" or sequence.waits:
        return MAX_TEMPO
    return min(MAX_TEMPO, int(100 * min(sequence.holds) / MIN_CHASE_STEP + 1e-6))


def _shuffled(count: int, index: int) -> Iterator[int]:
    while True:
        yield index
        index = (index + random.randint(1, max(1, count - 1))) % count  # Never the same step twice running.
