"""What a plan is made of. Frames name things and states; channels are worked out as each is sent."""

from msgspec import Struct

from hub.model import State


class Frame(Struct, frozen=True, tag_field="do", tag=str.lower, omit_defaults=True):
    on: str
    """The key of an entity."""


class Show(Frame, frozen=True):
    state: State


class Flash(Frame, frozen=True):
    """Shown for a moment, and not remembered as the light's look."""

    state: State
    first: bool = False


class Restore(Frame, frozen=True):
    """Puts back what the flashes covered."""


class Darken(Frame, frozen=True):
    pass


class Release(Frame, frozen=True):
    pass


class Play(Frame, frozen=True):
    """Starts or stops a function or a cue list."""

    running: bool


class Push(Frame, frozen=True):
    """Brings a button to a state; or, with none, to the other one."""

    state: bool | None = None


class Slide(Frame, frozen=True):
    value: int


class Cue(Frame, frozen=True):
    word: str
