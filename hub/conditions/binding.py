"""Ties names to entities by id, so that no rename or removal makes one mean another, and reads those entities."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache

from hub.access import Caller
from hub.commands.requested_changes import Order
from hub.conditions.expression import UNREADABLE, Reference
from hub.entities.registry import Registry
from hub.entities.selection import Selection, Selector
from hub.errors import Refused, suggest
from hub.model import Entity, State, Value
from hub.search import Resolution
from hub.text import fold

AVAILABLE = "available"
NARROWING = ("area", "kind", "controller", "tag")
_MANY = ""
"""Stands in place of an id for a phrase such as "kitchen lights", which is looked up each time."""


class TargetLost(Refused):
    """The device that a name was tied to is removed, hidden or out of its author's reach."""


class NameBindings:
    """The id behind each name of a rule or a formula. A name is tied when first resolved, and never guessed again.

    A rule gives each name's `use`, since "Front Door" may be a contact to read and a lock to move.
    """

    def __init__(
        self, registry: Registry, selection: Selection, author: Caller, ids: Mapping[str, str], renew: Collection[str]
    ) -> None:
        """`renew` holds names that were just written anew. Each goes to the device that now has exactly that name."""
        self.ids = dict(ids)
        self._registry = registry
        self._selection = selection
        self._author = author
        self._renew = renew
        self._used: set[str] = set()

    def entity(self, name: str, use: str = "") -> Entity:
        """Return the one entity whose readings a name stands for."""
        entities = self.resolve(name, Selector(), use).entities
        if len(entities) != 1:
            raise Refused(f"'{name}' means several entities. Name one.", [each.brief() for each in entities[:10]])
        return entities[0]

    def owners(self, references: Iterable[Reference]) -> dict[str, str]:
        """Return the id for each name. Refuse a new name whose entity does not have the field."""
        ids, tied = {}, set(self.ids)
        for name, field, _ in references:
            if name is None:
                raise Refused(f"Say whose `{field}` is meant, as in '\"Porch\".{field}'.")
            if not has_field(entity := self.entity(name), field) and name not in tied:
                known = {*entity.device.fields, *entity.state}
                raise Refused(f"{entity.name} has no field `{field[:100]}`. {suggest(field, known)}")
            ids[name] = entity.id
        return ids

    def exclusion(self, name: str) -> str | None:
        """Return the id of a device that a step leaves out, or None if it is gone. An area or a phrase stays."""
        with suppress(Refused):
            self._selection.narrow(self._author, Selector(area=name))
            return name
        try:
            found = self.resolve(name, Selector(), "exclude")
        except Refused as refusal:
            return None if isinstance(refusal, TargetLost) else name
        return found.entities[0].id if found.breadth == "named" else name

    def resolve(self, name: str, selector: Selector, use: str = "") -> Resolution:
        """Return what one target of a selector means, or refuse."""
        key = "|".join((use, name, *(getattr(selector, part) or "" for part in NARROWING))) if use else name
        self._used.add(key)
        tied = self.ids.get(key)
        if not tied or name in self._renew:
            alone = selector.model_copy(update={"targets": (name,)})
            intent = selector.intent if isinstance(selector, Order) else None
            try:
                found = next(self._selection.for_write(self._author, alone, intent))
            except Refused:
                if not tied:
                    raise
            else:
                first = found.entities[0]
                exact = found.breadth == "named" and fold(name) in map(fold, (first.id, first.name, *first.aliases))
                # A controller that has never answered may have the device that is really meant.
                if exact or (tied is None and knows_all_devices(self._registry)):
                    self.ids[key] = first.id if found.breadth == "named" else _MANY
                if exact or not tied:
                    return found
        if (entity := self._registry.entities.get(tied)) and self._author.sees(entity):
            return Resolution([entity], "named")
        raise TargetLost(f"'{name[:100]}' was {tied}, which is gone or hidden.")

    def finish(self) -> None:
        """End a pass over all the names, and forget those that were not among them."""
        self.ids = {key: entity_id for key, entity_id in self.ids.items() if key in self._used}
        self._used, self._renew = set(), ()


def knows_all_devices(registry: Registry) -> bool:
    """Say whether every controller has said what it has, now or before the hub's start."""
    away = {name for name, status in registry.controllers.items() if not status.online}
    return not away or away <= _controllers_with_entities(registry, registry.revision)


@lru_cache(maxsize=1)
def _controllers_with_entities(registry: Registry, revision: int) -> set[str]:
    return {entity.controller for entity in registry.everything.values()}


def has_field(entity: Entity, field: str) -> bool:
    return field in entity.device.fields or field in entity.state or field == AVAILABLE


def read_field(entity: Entity | None, field: str) -> Value:
    return read_state(entity.state, entity.available, field) if entity else UNREADABLE


def read_state(state: State, available: bool, field: str) -> Value:
    """What an unavailable entity last said is not known to hold, except for a fault, which is often the reason."""
    if field == AVAILABLE:
        return available
    return state.get(field) if available or (field == "fault" and state.get(field)) else UNREADABLE
