"""What is stored of a group, a scene or a sequence."""

import itertools
from typing import ClassVar, Literal

from msgspec import Struct

from hub.model import Kind, Move

Repeat = Literal["once", "loop", "ping_pong", "random"]
NORMAL_TEMPO = 100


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

    def cue_name(self, index: int) -> str:
        return self.cues[index].name or f"Cue {index + 1}"


AnySaved = Group | Scene | Sequence
