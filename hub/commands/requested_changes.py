"""What a command asks for, and its outcomes summed up."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, InstanceOf

from hub.entities.selection import Selector
from hub.model import Intent, Outcome, Result, State
from hub.times import Seconds


def _within_a_day(seconds: float) -> float:
    if seconds > 86400:
        raise ValueError("a transition takes at most a day")
    return seconds


Transition = Annotated[Seconds, AfterValidator(_within_a_day)]


class Order(Selector):
    """One step of a command: what to do, and to which entities."""

    state: dict[str, Any] = Field(default_factory=dict)
    action: str | None = None
    arguments: dict[str, Any] = Field(default_factory=dict)
    transition: Transition | None = None
    delay: Seconds | None = None
    duration: Seconds | None = None

    @property
    def intent(self) -> Intent:
        return Intent(self.state, self.action, self.arguments, self.transition or None)

    @classmethod
    def of(cls, entity_id: str, intent: Intent, **more: Any) -> Self:
        return cls(
            targets=(entity_id,),
            state=dict(intent.state),
            action=intent.action,
            arguments=dict(intent.arguments),
            transition=intent.transition,
            **more,
        )


class Reversal(Order):
    """One step of an undo. With a `duration` it returns to the middle of an earlier lease, which `ending` ends."""

    undoes: int
    ending: InstanceOf[Intent] | None = None


class Look(Order):
    """States to give to the selected lights in turn."""

    state: dict[str, Any] = Field(default_factory=lambda: {"on": True})
    states: tuple[State, ...]


_WORST_FIRST = ("failed", "unconfirmed", "in_progress", "sent", "scheduled", "confirmed", "unchanged")


def worst(results: Iterable[Result]) -> Outcome:
    return min((result.outcome for result in results), key=_WORST_FIRST.index, default=Outcome.UNCHANGED)


def summary(results: Iterable[Result]) -> dict[str, int]:
    counts = Counter(result.outcome.value for result in results)
    return {outcome: counts[outcome] for outcome in _WORST_FIRST if outcome in counts}
