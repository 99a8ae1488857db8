"""Which rules a change can concern, so that an event costs only those."""

import math
import operator
from collections import defaultdict
from collections.abc import Iterable

from hub.conditions.binding import AVAILABLE
from hub.model import Change
from hub.rules.bound_rule import BoundRule
from hub.rules.rule import EVENT

_ANY = "*"


class RuleIndex:
    """The rules in force, by the field and the entity that they wait for."""

    def __init__(self) -> None:
        self._by_field: dict[str, dict[str, tuple[BoundRule, ...]]] = {}
        self._placed: dict[BoundRule, dict[str, set[str]]] = {}
        self._idle_ranges: dict[str, tuple[str, float, float]] = {}
        """By entity: a field, and the bounds between which every rule on it stays false."""

    def concerned_by(self, change: Change) -> list[BoundRule]:
        """Return the rules that a change may move on. Most changes are a number within its limits, and cost least."""
        entity, changed = change.entity, change.changed
        if (idle_range := self._idle_ranges.get(entity.id)) and len(changed) == 1:
            field, low, high = idle_range
            if isinstance(value := changed.get(field), (float, int)) and low < value < high:
                return []
        if not (found := self.find(entity.id, changed)):
            return found
        self._idle_ranges.pop(entity.id, None)
        concerned = [bound for bound in dict.fromkeys(found) if not bound.stays_idle(entity)]
        if not concerned and len(changed) == 1 and (bounds := _bounds(found, field := next(iter(changed)))):
            self._idle_ranges[entity.id] = field, *bounds
        return concerned

    def find(self, entity_id: str, fields: Iterable[str]) -> list[BoundRule]:
        """A rule that reads several of the fields is there once for each."""
        found: list[BoundRule] = []
        for field in fields:
            if by_entity := self._by_field.get(field):
                found += by_entity.get(entity_id, ())
                found += by_entity.get(_ANY, ())
        return found

    def place(self, bound: BoundRule) -> None:
        if (awaited := _awaited(bound)) == self._placed.get(bound):
            return
        self.remove(bound)
        self._idle_ranges.clear()
        self._placed[bound], alone = awaited, (bound,)
        for field, entity_ids in awaited.items():
            by_entity = self._by_field.setdefault(field, {})
            by_entity |= {each: by_entity.get(each, ()) + alone for each in entity_ids}

    def remove(self, bound: BoundRule) -> None:
        for field, entity_ids in self._placed.pop(bound, {}).items():
            by_entity = self._by_field[field]
            for entity_id in entity_ids:
                if len(rules := by_entity.pop(entity_id)) > 1:
                    by_entity[entity_id] = tuple(each for each in rules if each is not bound)


def _awaited(bound: BoundRule) -> dict[str, set[str]]:
    """Return the ids of the entities whose changes concern a rule, by field."""
    rule, references, awaited = bound.rule, bound.rule.references, defaultdict[str, set[str]](set)
    members = bound.members if rule.narrowed or bound.author.limited else [_ANY]
    if rule.momentary:
        arming = rule.arming.references if rule.arming else ()
        references = (*rule.changes, *arming, *(each for each in references if each.field == EVENT))
    for name, field, _ in references:
        entity_ids = members if name is None else [bound.named[name].id] if name in bound.named else []
        for each in (field,) if rule.momentary else (field, AVAILABLE):
            awaited[each].update(entity_ids)
    return awaited


def _bounds(rules: Iterable[BoundRule], field: str) -> tuple[float, float] | None:
    """Return the range in which all of these are false, if each is one limit on this field."""
    low, high = -math.inf, math.inf
    for bound in rules:
        limit = bound.rule.condition.limit if bound.rule.condition else None
        if limit is None or limit.field != field:
            return None
        if limit.compare in (operator.gt, operator.ge):
            high = min(high, limit.number)
        elif limit.compare in (operator.lt, operator.le):
            low = max(low, limit.number)
        else:
            return None
    return low, high
