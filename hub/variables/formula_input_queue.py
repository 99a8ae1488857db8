"""The changes that formulas have not taken in yet."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from hub.conditions.binding import AVAILABLE, read_field, read_state
from hub.entities.registry import Registry
from hub.model import Change, Value

MAX_BATCHES = 100


@dataclass(slots=True)
class Batch:
    """Changes that are worked out together: the first and the last of each entity."""

    resync: bool
    first: dict[str, Change] = field(default_factory=dict)
    last: dict[str, Change] = field(default_factory=dict)
    availability: dict[str, bool] = field(default_factory=dict)
    """What it was before, where it changed."""


class PendingChanges:
    """Merges changes of numbers, but begins a new batch where a flag or a word changes again, so no pulse is lost.

    What was found on connecting is a batch of its own too, since no rule acts on that.
    """

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self.batches: deque[Batch] = deque()
        self.discrete: Mapping[str, list[str]] = {}
        """The fields that formulas read and that are no numbers, by entity id."""
        self.covered: set[str] = set()
        """The entities of which a further plain change of a number would add nothing, as most in a flood."""

    def add(self, change: Change) -> None:
        entity_id, batch = change.entity.id, self.batches[-1] if self.batches else None
        if batch is None or (
            (batch.resync != change.resync or (entity_id in self.discrete and self._changes_again(batch, change)))
            and len(self.batches) < MAX_BATCHES
        ):
            self.batches.append(batch := Batch(change.resync))
            self.covered.clear()
        batch.resync |= change.resync
        batch.first.setdefault(entity_id, change)
        batch.last[entity_id] = change
        if AVAILABLE in change.changed:
            batch.availability.setdefault(entity_id, not change.changed[AVAILABLE])
        if change.cause or change.resync or entity_id in self.discrete:
            self.covered.discard(entity_id)
        else:
            self.covered.add(entity_id)

    def take(self) -> Batch:
        self.covered.clear()
        return self.batches.popleft()

    def read(self, entity_id: str, name: str) -> Value:
        """Return a reading as it was before all the batches that wait."""
        entity = self._registry.entities.get(entity_id)
        if not (entity and self.batches and (waiting := [each for each in self.batches if entity_id in each.first])):
            return read_field(entity, name)
        before = (each.availability[entity_id] for each in waiting if entity_id in each.availability)
        return read_state(waiting[0].first[entity_id].previous, next(before, entity.available), name)

    def _changes_again(self, batch: Batch, change: Change) -> bool:
        first, previous = batch.first.get(change.entity.id), change.previous
        names = change.changed.keys() & self.discrete[change.entity.id] if first else ()
        return any(first and previous.get(name) != first.previous.get(name) for name in names)
