"""Which rules a change can concern, so that an event costs only those."""

from collections.abc import Iterable

from hub.rules.bound_rule import BoundRule
from hub.rules.rule import AVAILABLE, EVENT

_ANY = "*"


class RuleIndex:
    def __init__(self) -> None:
        self._by_field: dict[str, dict[str, list[BoundRule]]] = {}
        self._placed: dict[BoundRule, list[tuple[str, str]]] = {}

    def find(self, entity_id: str, fields: Iterable[str]) -> list[BoundRule]:
        """A rule that reads several of the fields is there once for each."""
        found: list[BoundRule] = []
        for field in fields:
            if by_entity := self._by_field.get(field):
                found += by_entity.get(entity_id, ())
                found += by_entity.get(_ANY, ())
        return found

    def place(self, watch: BoundRule) -> None:
        self.remove(watch)
        rule = watch.rule
        members = watch.members if rule.narrowed or watch.author.limited else [_ANY]
        reads = [(field, entity_id) for field in rule.own_fields for entity_id in members]
        reads += [(each.field, watch.named[each.entity].id) for each in rule.references if each.entity in watch.named]
        if rule.momentary:
            keys = {(field, entity_id) for field, entity_id in reads if field == EVENT}
        else:
            keys = {*reads, *((AVAILABLE, entity_id) for _, entity_id in reads)}
        self._placed[watch] = list(keys)
        for field, entity_id in keys:
            self._by_field.setdefault(field, {}).setdefault(entity_id, []).append(watch)

    def remove(self, watch: BoundRule) -> None:
        for field, entity_id in self._placed.pop(watch, ()):
            by_entity = self._by_field[field]
            by_entity[entity_id].remove(watch)
            if not by_entity[entity_id]:
                del by_entity[entity_id]
