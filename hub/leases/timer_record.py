"""The stored record of a lease or of a delayed move."""

import secrets

from msgspec import Struct, field

from hub.access import Caller
from hub.model import Intent, State


class Timer(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A move that the hub owes an entity. With `holds` it is a lease, and the move restores the earlier state."""

    id: str = field(default_factory=lambda: secrets.token_hex(4))
    entity_id: str
    intent: Intent
    made: float
    due: float | None
    """None while a rule keeps the lease."""
    caller: Caller

    duration: float | None = None
    """How long a delayed move is to last."""
    direct: bool = True
    """False for a delayed move that came through a scene or a group."""
    standby: bool = False
    """A rule's command is making this move just now. It is owed already, and falls due only if the hub crashes."""

    holds: State | None = None
    """The fields that the lease set."""
    before: State | None = None
    """What they read before, for as long as the entity has not been seen to follow."""
    rank: int = 0
    """Its place among the entity's leases. The highest shows."""
    kept_for: str | None = None
    """The owner that a rule gave it."""

    @property
    def is_lease(self) -> bool:
        return self.holds is not None

    @property
    def owner(self) -> str:
        return self.kept_for or self.caller.label

    @property
    def for_record(self) -> dict[str, object]:
        return {"target": self.entity_id, "does": self.intent, "set_by": self.caller.command}

    def is_owed_move(self, now: float) -> bool:
        return not self.is_lease and (self.standby or self.is_due(now))

    def is_due(self, now: float) -> bool:
        return self.due is not None and self.due <= now
