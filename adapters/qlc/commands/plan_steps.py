"""What a plan is made of. Frames name entities and states; channels are worked out as each is sent."""

from msgspec import Struct

from hub.model import State


class Frame(Struct, frozen=True, tag_field="do", tag=str.lower, omit_defaults=True):
    """One step of a write."""

    on: str
    """The key of an entity."""


class Show(Frame, frozen=True):
    """Brings a fixture to a state. One without a definition can only be set dark."""

    state: State


class Flash(Frame, frozen=True):
    """Shown for a moment, and not remembered as the light's look."""

    state: State
    first: bool = False


class Restore(Frame, frozen=True):
    """Puts back what the flashes covered."""


class Release(Frame, frozen=True):
    """Hands a fixture's channels back to QLC+."""

    channels: dict[int, int | None] | None = None
    """Only these, by address. One with a value is held at it instead."""


class Play(Frame, frozen=True):
    """Starts or stops a function or a cue list."""

    running: bool


class Push(Frame, frozen=True):
    """Brings a button to a state; or, with none, to the other one."""

    state: bool | None = None


class Slide(Frame, frozen=True):
    """Moves a slider, a speed dial or the grand master."""

    value: int


class Point(Frame, frozen=True):
    """Moves an XY pad, in percent."""

    pan: float
    tilt: float


class Advance(Frame, frozen=True):
    """Moves a cue list on by one cue, or back."""

    forward: bool


class GoTo(Frame, frozen=True):
    """Plays a cue, counted from 1."""

    step: int
