"""What is stored of a group, a scene or a sequence, and when each cue of a sequence is due."""

import itertools
import random
from collections.abc import Iterator
from typing import ClassVar, Literal

from msgspec import Struct

from hub.model import Kind, Move

Repeat = Literal["once", "loop", "ping_pong", "random"]
MIN_TEMPO, NORMAL_TEMPO, MAX_TEMPO = 10, 100, 1000
MIN_CHASE_STEP = 0.02


class SavedMove(Move, frozen=True, omit_defaults=True):
    """A move that is made only if its entity meets `where` when the time comes."""

    where: str | None = None


class Saved(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind", tag=str.lower):
    """What a group, a scene and a sequence have in common. Members are held by id."""

    kind: ClassVar[Kind]
    name: str
    area: str | None = None
    description: str = ""
    by: str = ""
    """Who saved it last."""

    @property
    def member_ids(self) -> list[str]:
        return list(dict.fromkeys(move.entity_id for move in self.all_moves))

    @property
    def all_moves(self) -> tuple[SavedMove, ...]:
        return ()


class Group(Saved, frozen=True):
    """Entities that are set as one."""

    kind = Kind.GROUP
    members: tuple[str, ...] = ()

    @property
    def member_ids(self) -> list[str]:
        return list(self.members)


class Scene(Saved, frozen=True):
    """Moves that are made together."""

    kind = Kind.SCENE
    moves: tuple[SavedMove, ...] = ()

    @property
    def all_moves(self) -> tuple[SavedMove, ...]:
        return self.moves


class Cue(Struct, frozen=True, omit_defaults=True):
    """The moves of one moment of a sequence."""

    at: float
    """Seconds from the start, with each wait for GO counted as none."""
    moves: tuple[SavedMove, ...]
    name: str = ""
    go: bool = False
    """It waits for the action `next`."""
    add: bool | None = None
    """It leaves running what earlier cues started. None, from store format 1, does if it starts nothing."""


class Sequence(Saved, frozen=True):
    """A cue list runs once; a chase repeats."""

    kind = Kind.SEQUENCE
    cues: tuple[Cue, ...] = ()
    length: float = 0
    repeat: Repeat = "once"
    tempo: float = NORMAL_TEMPO

    @property
    def all_moves(self) -> tuple[SavedMove, ...]:
        return tuple(move for cue in self.cues for move in cue.moves)

    @property
    def waits(self) -> bool:
        return any(cue.go for cue in self.cues)

    @property
    def has_cue_sheet(self) -> bool:
        """Whether someone steps through it. A plain chase names no cues, which would flood its history."""
        return any(cue.go or cue.name for cue in self.cues)

    @property
    def holds(self) -> list[float]:
        """The seconds from each cue to the next, or to the end."""
        return [end - start for start, end in itertools.pairwise([*(cue.at for cue in self.cues), self.length])]

    @property
    def end(self) -> float:
        """The seconds until its last hold and its last fade are over."""
        fades = (cue.at + (move.intent.transition or 0) for cue in self.cues for move in cue.moves if move.intent)
        return max(self.length, *fades, 0)

    @property
    def fastest_tempo(self) -> int:
        """The tempo, in percent, at which a chase's shortest step is as short as one may be."""
        if self.repeat == "once" or self.waits:
            return MAX_TEMPO
        return min(MAX_TEMPO, int(100 * min(self.holds) / MIN_CHASE_STEP + 1e-6))

    def timetable(self, first: int = 0) -> Iterator[tuple[float, int]]:
        """Yield each cue's time from the one start, and its index. Without end, if the sequence repeats."""
        cues = self.cues
        if self.repeat == "once":
            yield from ((cues[index].at, index) for index in range(first, len(cues)))
            return
        due, holds, forwards = cues[first].at, self.holds, list(range(len(cues)))
        order = itertools.cycle(forwards + forwards[-2:0:-1] if self.repeat == "ping_pong" else forwards)
        for index in _shuffled(len(cues), first) if self.repeat == "random" else itertools.islice(order, first, None):
            yield due, index
            due += holds[index]

    def cue_name(self, index: int) -> str:
        return self.cues[index].name or f"Cue {index + 1}"


AnySaved = Group | Scene | Sequence


def _shuffled(count: int, index: int) -> Iterator[int]:
    while True:
        yield index
        index = (index + random.randint(1, max(1, count - 1))) % count  # Never the same step twice running.
