"""What is to be done to one entity."""

import hashlib
from dataclasses import dataclass
from typing import Any, NamedTuple

from hub.access import Caller
from hub.intent_normalising import restorer
from hub.leases.timer_record import Timer
from hub.model import Entity, Intent, Move, State
from hub.values import agrees, is_relative
from hub.writes import Write

MAX_SHOWN = 20


class Terms(NamedTuple):
    """How a move that is only for a while ends."""

    seconds: float | None
    """None while a rule keeps it."""
    kept_for: str | None = None
    direct: bool = True
    """Its entity was selected itself, and not through a scene or a group."""
    ending: Intent | None = None
    """The way back, where that is not to how the entity is now."""
    attended: bool = True
    """False once a delay has run out. A way back that needs a confirmation by then holds up only itself."""


class NewLease(NamedTuple):
    """The arguments of `Timers.take`."""

    entity: Entity
    lease: Timer
    closing: Intent | None


@dataclass(frozen=True, kw_only=True, slots=True)
class Plan:
    """One entity's part of a command, checked and ready to send. It is made again in the entity's turn if need be."""

    entity: Entity
    asked: Intent
    """As given, perhaps relative, so that it can be planned again on a newer state."""
    intent: Intent
    basis: State
    write: Write | None
    """None if there is nothing to send, or nobody to send it to."""
    path: tuple[str, ...] = ()
    """The groups and scenes that it was reached through, from the one that was selected."""
    note: str | None = None
    delay: float | None = None
    terms: Terms | None = None
    back: Intent | None = None
    """The adapter's own way back, where setting the old values would not do."""
    reached: tuple["Plan", ...] = ()
    """What the controller will set in its turn, as for an action group whose contents are known."""
    later: tuple["Plan", ...] = ()
    """The cues of a sequence."""
    leases: tuple[NewLease, ...] = ()
    then: tuple[Move, ...] = ()
    """What those leases will put back."""
    timer: Timer | None = None
    """The timer that this carries out."""
    undoes: int | None = None
    doubted: bool = False
    """It is sent even if it seems to be so, since the state is about to change."""

    @property
    def via(self) -> str | None:
        return self.path[0] if self.path else None

    @property
    def secret(self) -> bool:
        return any(self.entity.device.fields[name].secret for name in self.intent.state)

    @property
    def expected(self) -> State:
        return self.write.expect if self.write and self.write.expect is not None else self.intent.state

    @property
    def caveat(self) -> str | None:
        """Say where the write does other than was asked, as when a colour wheel has only a colour near it."""
        asked, fields = self.intent.state, self.entity.device.fields
        nearest = [
            f"Its nearest {name} is {value}."
            for name, value in self.expected.items()
            if name in asked.keys() & fields.keys()
            and fields[name].type in ("number", "color")
            and not agrees(fields[name], asked[name], value)
        ]
        return " ".join(filter(None, (self.note, *nearest, self.write.note if self.write else None))) or None

    def to_replan(self, caller: Caller) -> Intent:
        """What a person confirmed stays as it was shown. Anything else is relative to the newest state."""
        return self.intent if caller.approved else self.asked

    def for_later(self, caller: Caller) -> Intent:
        """Return what to store for a delay: checked values, and relative ones as they were given."""
        fields, asked = self.entity.device.fields, self.to_replan(caller).state
        relative = {name: asked[name] for name in self.entity.writable if is_relative(fields[name], asked.get(name))}
        if not relative:
            return self.intent
        checked = {name: value for name, value in self.intent.state.items() if name in asked}
        return Intent(checked | relative, transition=self.intent.transition)

    def ways_back(self) -> list[tuple["Plan", Intent | None]]:
        """Return each part of what this does with the intent that takes it back, or None where nothing can."""
        if self.write and self.write.reach.opaque:
            return [(self, None)]  # Switching a script off does not take back whatever it did.
        own = self.back or restorer(self.entity, self.intent, self.basis)
        if own or not self.reached:
            return [(self, own)]
        return [way for part in self.reached for way in part.ways_back()]

    def preview(self) -> dict[str, Any]:
        shown = {"id": self.entity.id, "name": self.entity.name, "area": self.entity.area}
        if self.secret:
            return shown | {"to": "a secret value"}
        cues = [{"id": cue.entity.id, "name": cue.entity.name, "does": cue.asked} for cue in self.later]
        details = {
            "from": {name: self.basis.get(name) for name in self.intent.state},
            "to": self.intent.state,
            "action": self.intent.action,
            "arguments": self.intent.arguments,
            "transition": self.intent.transition,
            "delay": self.delay,
            "duration": self.terms and self.terms.seconds,
            "then": {move.entity_id: move.intent for move in self.then},
            "steps": self.write.steps[:MAX_SHOWN] if self.write else None,
            "cues": cues[:MAX_SHOWN],
            # So that a confirmation is void if any cue changes, shown or not.
            "all_cues": cues[MAX_SHOWN:] and f"{len(cues)}, {hashlib.sha256(repr(cues).encode()).hexdigest()[:16]}",
            "note": self.caveat,
        }
        return shown | {name: value for name, value in details.items() if value}
