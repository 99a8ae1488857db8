"""What parsing gives: a function of readings, and what it reads."""

import math
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from hub.errors import Refused
from hub.model import Entity, Value

SILENT = "silent"
"""Reads as the seconds since the device last spoke."""
UNREADABLE = math.nan
"""A reading of which not even `= null` can be asked, because the device cannot be reached."""


class Reference(NamedTuple):
    """One field of one entity."""

    entity: str | None
    """An id or a name as it was written. None for whichever entity is being tested."""
    field: str
    changed: bool = False
    """Asks whether the field has changed at this moment, in place of its value."""


class Limit(NamedTuple):
    """One of the entity's own fields against a number."""

    field: str
    compare: Callable[[Any, Any], bool]
    number: float


Read = Callable[[Reference], Value]
Evaluate = Callable[[Read], Value]
Test = Callable[[Read], bool | None]
Combine = Callable[[Collection[Any]], Value]
Result = Literal["bool", "number"] | None


class Aggregate(NamedTuple):
    """A function over a selection, as in `mean(temperature)`: evaluate `each` for every member, then `combine`."""

    each: Evaluate
    combine: Combine
    fields: frozenset[str]
    """What `each` reads. An entity without these is no member."""


@dataclass(frozen=True)
class Expression:
    """Gives a value, or None for unknown. Evaluating it never raises, and reads nothing but what it lists."""

    evaluate: Evaluate
    references: tuple[Reference, ...]
    result: Result
    """None where it hands one reading on as it is."""
    keeps_unit: bool
    """False if it multiplies, divides or counts, so that the unit of its readings says nothing of the result."""
    aggregates: Mapping[Reference, Aggregate]
    """Only in a formula. `evaluate` reads each one's result under its key."""


@dataclass(frozen=True)
class Condition:
    """Is true, false or unknown."""

    test: Test
    references: tuple[Reference, ...]
    """Every field that it depends on, with `changed` unset."""
    changes: tuple[Reference, ...]
    """What it reads for `changed(…)`. With any of these, it holds only at the moment of a change."""
    silences: tuple[float, ...]
    """The lengths of silence at which its answer may turn, with no change to announce it."""
    words: tuple[tuple[Reference, str], ...]
    """The text that each field is compared with."""
    limit: Limit | None
    """Set if that is all there is to it, as in most rules, which can then be tested with no further call."""

    def holds(self, entity: Entity) -> bool | None:
        """Test one entity's last known state. None when a value that it needs is unknown."""
        return self.test(lambda reference: _read_own(entity, reference))


def _read_own(entity: Entity, reference: Reference) -> Value:
    if reference.entity is not None:
        raise Refused(f"Only a rule can name another entity. Here, write the field alone: '{reference.field}'.")
    if reference.changed:
        raise Refused("Only a rule can use changed(…). `get_history` shows what has changed.")
    if reference.field == SILENT:
        return time.time() - entity.reported_at
    return entity.available if reference.field == "available" else entity.state.get(reference.field)
