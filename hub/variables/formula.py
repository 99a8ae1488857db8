"""One derived variable: the entities that it reads, and its value."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from hub.access import Caller, Scope, Source
from hub.conditions import Expression, Reference
from hub.conditions.binding import AVAILABLE, bind, has_field
from hub.entities.registry import Registry
from hub.entities.selection import Selection
from hub.errors import Refused
from hub.model import OWN, Cause, Entity, Field, Kind, Value
from hub.search import Resolution
from hub.units import tidy
from hub.variables.definition import VariableSettings

ReadField = Callable[[str, str], Value]
"""Gives the reading of an entity id and a field."""

_PLACES = 4
_READER = Caller(name=OWN, source=Source.CLI, scope=Scope.READ)


class Formula:
    """Keeps each member's share of each aggregate, so that a change costs one evaluation however many there are.

    Its long loops yield, so that the caller can let others run.
    """

    def __init__(
        self, registry: Registry, definition: VariableSettings, expression: Expression, ids: Mapping[str, str]
    ) -> None:
        self.definition = definition
        self.ids = {name: entity_id for name, entity_id in ids.items() if name in definition.names}
        self._registry = registry
        self._expression = expression
        self._shares: dict[Reference, dict[str, Value]] = {key: {} for key in expression.aggregates}
        self._member_fields = {field for each in expression.aggregates.values() for field in each.fields}
        self._shared: set[str] = set()
        """The entities that it names in the formula itself, which any member's share may depend on."""
        self._described: set[Field] = set()
        self.fields = {AVAILABLE, *self._member_fields, *(each.field for each in expression.references)}
        self.inputs: set[str] = set()
        self.changed: set[str] = set()
        """The inputs that have changed since it was last worked out."""
        self.cause: Cause | None = None
        self.resync = True

    def bind(self, selection: Selection) -> None:
        """Tie each name that is not bound yet to its entity, or refuse. A phrase for many stays a phrase."""
        self.ids |= bind(
            selection, _READER, (each for each in self._expression.references if each.entity not in self.ids)
        )
        for target in self.definition.targets:
            if target not in self.ids and (found := self._resolve(selection, target)).breadth == "named":
                self.ids[target] = found.entities[0].id

    def gather(self, selection: Selection) -> Iterator[None]:
        """Find its inputs. Refuse if it can have no value."""
        entities = self._registry.entities
        if lost := [name for name, entity_id in self.ids.items() if entity_id not in entities]:
            raise Refused(f"'{lost[0]}' no longer exists.")
        for name, field, _ in self._expression.references:
            if name in self.ids:
                self._shared.add(self.ids[name])
                self._note_input(entities[self.ids[name]], [field])
        for entity in self._selected(selection) if self._shares else ():
            for key, aggregate in self._expression.aggregates.items():
                if entity and all(has_field(entity, field) for field in aggregate.fields):
                    self._shares[key][entity.id] = None
                    self._note_input(entity, aggregate.fields)
            yield
        for key, aggregate in self._expression.aggregates.items():
            if not self._shares[key]:
                wanted = "` and `".join(sorted(aggregate.fields))
                raise Refused(f"Nothing in the selection has `{wanted}`. `find_entities` shows the fields.")

    @property
    def field(self) -> Field:
        """Describes the result. With no unit given, it has the one that all its readings share."""
        units, types = {each.unit for each in self._described}, {each.type for each in self._described}
        shared_unit = units.pop() if self._expression.keeps_unit and len(units) == 1 else None
        passed_on = types.pop() if types in ({"bool"}, {"number"}) else "text"
        return Field(self._expression.result or passed_on, unit=self.definition.unit or shared_unit)

    def take_in(self, changed: Collection[str], read_field: ReadField) -> Iterator[None]:
        """Work out the shares of these entities again."""

        def read(reference: Reference) -> Value:
            return read_field(self.ids.get(reference.entity, "") if reference.entity else member, reference.field)

        for member in (changed if self._shared.isdisjoint(changed) else self.inputs) if self._shares else ():
            for key, shares in self._shares.items():
                if member in shares:
                    shares[member] = self._expression.aggregates[key].each(read)
            yield

    def value(self, read_field: ReadField) -> Value:
        def read(reference: Reference) -> Value:
            if reference.entity:
                return read_field(self.ids.get(reference.entity, ""), reference.field)
            return self._expression.aggregates[reference].combine(self._shares[reference].values())

        value = self._expression.evaluate(read)
        return tidy(value, _PLACES) if isinstance(value, float) else value

    def _note_input(self, entity: Entity, fields: Iterable[str]) -> None:
        self.inputs.add(entity.id)
        self._described.update(filter(None, map(entity.device.fields.get, fields)))

    def _resolve(self, selection: Selection, target: str) -> Resolution:
        return next(selection.for_write(_READER, self.definition.selector.model_copy(update={"targets": (target,)})))

    def _selected(self, selection: Selection) -> Iterator[Entity | None]:
        """Groups and other formulas count only where they are named, or their members would count twice."""
        pool, accept = selection.narrow(_READER, self.definition.selector)
        if targets := self.definition.targets:
            yield from (self._registry.entities.get(self.ids.get(each, "")) for each in targets)
            pool = [e for each in targets if each not in self.ids for e in self._resolve(selection, each).entities]
        anywhere = targets or self.definition.area or self.definition.controller
        for entity in list(pool):
            derived = entity.controller == OWN and entity.device.kind is Kind.VARIABLE and not entity.writable
            counts = (anywhere or not entity.site) and not derived and entity.device.kind is not Kind.GROUP
            yield entity if counts and accept(entity) else None
