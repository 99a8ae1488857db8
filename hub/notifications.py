"""What the hub hands over for delivery."""

from collections.abc import Mapping, Sequence
from enum import StrEnum

from msgspec import Struct

from hub.signals import Signal


class Occasion(StrEnum):
    """Why a notice is sent."""

    ALERT = "alert"
    REMINDER = "reminder"
    ALL_CLEAR = "all_clear"
    TROUBLE = "trouble"
    MESSAGE = "message"


class Notice(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One message, before it is given to any channel."""

    occasion: Occasion
    title: str
    body: str
    at: float
    urgent: bool = False
    rule: str | None = None
    alert: str | None = None
    subject: str | None = None
    """The id of the entity, or the name of the controller, that it is about."""


class Notifier:
    """Where notices leave the hub. Whoever delivers them sets `channels` and subscribes. No call waits or fails."""

    def __init__(self) -> None:
        self.channels: Mapping[str, object] = {}
        self.notices: Signal[tuple[Notice, Sequence[str]]] = Signal()
        self.silenced: Signal[str] = Signal()

    def send(self, notice: Notice, channels: Sequence[str]) -> None:
        self.notices.emit((notice, channels))

    def silence(self, alert: str) -> None:
        """Stop whatever still rings for an alert."""
        self.silenced.emit(alert)
