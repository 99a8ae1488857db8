"""What the outbox needs of a way to reach someone."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from hub.errors import LintelError
from hub.notifications import Notice
from hub.secrets import blank_text


class Undelivered(LintelError):
    """A channel did not accept a message. Its text holds no secret."""

    def __init__(self, reason: str, *, final: bool = False, wait: float = 0) -> None:
        """`final` if only the owner can put it right; `wait` is the least time before the next try."""
        super().__init__(" ".join(blank_text(reason).split())[:300])
        self.final = final
        self.wait = wait


class Delivery(NamedTuple):
    """What a channel is given to send: one message, or a summary of several."""

    id: str
    """The same for each try."""
    notice: Notice
    to: str = ""
    rings: bool = False
    """Keep ringing until `silence` is called with the id."""


class Channel(ABC):
    """A way to reach someone. It only sends; the outbox stores and retries."""

    kind: str
    recipients: Sequence[str] = ("",)
    """Each is sent to by itself, so that one that fails neither holds up nor repeats the others' messages."""
    for_people = True
    """Bursts are folded, and quiet hours kept."""
    max_body = 20_000
    rings_for = 0.0
    """How long an alert keeps ringing, in seconds, on a channel where it does."""
    retry_refused_after = 3600.0
    """When to offer an alert again that was turned down."""

    @abstractmethod
    async def send(self, delivery: Delivery) -> None:
        """Return once the service has accepted it, or raise `Undelivered`."""

    async def silence(self, delivery_id: str) -> None:  # noqa: B027
        """Stop the repeats of a delivery that rings, or raise `Undelivered`."""
