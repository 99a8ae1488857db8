"""What is stored of a group, a scene or a sequence."""

from typing import ClassVar, Literal

from msgspec import Struct

from hub.model import Kind, Move

Repeat = Literal["once", "loop", "ping_pong", "random"]


class Saved(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind", tag=str.lower):
    kind: ClassVar[Kind]
    name: str
    area: str | None = None
    description: str = ""

    @property
    def member_ids(self) -> list[str]:
        return list(dict.fromkeys(move.entity_id for move in self.all_moves))

    @property
    def all_moves(self) -> tuple[Move, ...]:
        return ()


class Group(Saved, frozen=True):
    kind = Kind.GROUP
    members: tuple[str, ...] = ()

    @property
    def member_ids(self) -> list[str]:
        return list(self.members)


class Scene(Saved, frozen=True):
    kind = Kind.SCENE
    moves: tuple[Move, ...] = ()

    @property
    def all_moves(self) -> tuple[Move, ...]:
        return self.moves


class Cue(Struct, frozen=True):
    at: float
    """Seconds from the start."""
    moves: tuple[Move, ...]


class Sequence(Saved, frozen=True):
    """A cue list runs once; a chase repeats."""

    kind = Kind.SEQUENCE
    cues: tuple[Cue, ...] = ()
    length: float = 0
    repeat: Repeat = "once"

    @property
    def all_moves(self) -> tuple[Move, ...]:
        return tuple(move for cue in self.cues for move in cue.moves)


AnySaved = Group | Scene | Sequence
