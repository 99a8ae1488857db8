"""An adapter's answer to "how would you do this?": plain data, so that a preview is a write that is not sent."""

from typing import Any

from msgspec import Struct

from hub.model import Move, Outcome, State


class Step(Struct, frozen=True, omit_defaults=True):
    """One frame of a write."""

    frame: Any
    """Whatever the adapter's `send` takes. Previews show it, so it must encode as JSON and hold no secret."""
    pause: float = 0
    """Seconds to wait before sending it."""


class Reach(Struct, frozen=True):
    """What else a write or an operation starts on the controller. The hub judges guards by it."""

    moves: tuple[Move, ...] = ()
    opaque: bool = False
    """It runs something whose contents cannot be seen."""
    certain: bool = True
    """False if the moves only may happen, some time. Guards judge them, but nothing is taken over or put back."""


class Write(Struct, frozen=True, kw_only=True):
    """The frames that carry out an intent, and how to tell that they worked."""

    steps: tuple[Step, ...] = ()
    """Sent in order. No other write to the entity comes between them."""
    expect: State | None = None
    """The state that shows success. None means the state asked for; empty means there is nothing to observe."""
    timeout: float = 3
    """How long the state may take to follow, or to start `moving`."""
    settle: float = 0
    """How long the controller may take the write back. The verdict waits for it."""
    read_back: float | None = None
    """Call the adapter's `refresh` if the state has not followed after this many seconds, and after settling."""
    reach: Reach = Reach()
    note: str | None = None
    """What the caller should know of it. Shown in the preview and in the result."""
    lasting: bool = False
    """An effect, such as a flash: it goes on after the reply, until it ends or the next write takes over."""
    restore: tuple[Step, ...] = ()
    """Sent when a lasting write ends, for whatever reason."""
    later: tuple[Move, ...] = ()
    """Moves that a sequence will make later. They are checked in full now as well."""


class Verdict(Struct, frozen=True):
    """An outcome that the other side has already judged, as another hub does."""

    outcome: Outcome
    reason: str | None = None
