"""One derived variable: the entities that it reads, and its value."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from hub.access import Caller, Scope, Source
from hub.conditions import Expression, Reference
from hub.conditions.binding import AVAILABLE, NameBindings, has_field
from hub.entities.registry import Registry
from hub.entities.selection import Selection
from hub.errors import Refused
from hub.model import OWN, Cause, Entity, Field, Kind, Value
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
        self,
        registry: Registry,
        selection: Selection,
        definition: VariableSettings,
        expression: Expression,
        ids: Mapping[str, str],
    ) -> None:
        self.definition = definition
        self.names = NameBindings(registry, selection, _READER, ids, ())
        self.ids: dict[str, str] = {}
        """The entity that each name means now."""
        self._registry = registry
        self._selection = selection
        self._expression = expression
        self._shares: dict[Reference, dict[str, Value]] = {key: {} for key in expression.aggregates}
        self._shared: set[str] = set()
        """The entities that it names in the formula itself, which any member's share may depend on."""
        self._described: set[Field] = set()
        self.fields = {AVAILABLE, *(each.field for each in expression.references)}
        self.fields.update(*(each.fields for each in expression.aggregates.values()))
        self.inputs: set[str] = set()
        self.changed: set[str] = set()
        """The inputs that have changed since it was last worked out."""
        self.cause: Cause | None = None
        self.resync = True

    def gather(self) -> Iterator[None]:
        """Find its inputs. Refuse if it can have no value."""
        self.ids = self.names.owners(self._expression.references)
        self._shared = set(self.ids.values())
        for name, field, _ in self._expression.references:
            self._note_input(self._registry.entities[self.ids[name or ""]], [field])
        for entity in self._selected() if self._shares else ():
            for key, aggregate in self._expression.aggregates.items():
                if entity and all(has_field(entity, field) for field in aggregate.fields):
                    self._shares[key][entity.id] = None
                    self._note_input(entity, aggregate.fields)
            yield
        self.names.finish()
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

    def _selected(self) -> Iterator[Entity | None]:
        """Groups and other formulas count only where they are named, or their members would count twice."""
        targets, selector = self.definition.targets, self.definition.selector
        pool, accept = self._selection.narrow(_READER, selector)
        pool = [] if targets else list(pool)
        for target in targets:
            entities, breadth = self.names.resolve(target, selector)
            if breadth == "named":
                self.ids[target] = entities[0].id
                yield entities[0]
            else:
                pool += entities
        anywhere = targets or selector.area or selector.controller
        for entity in pool:
            derived = entity.controller == OWN and entity.device.kind is Kind.VARIABLE and not entity.writable
            counts = (anywhere or not entity.site) and not derived and entity.device.kind is not Kind.GROUP
            yield entity if counts and accept(entity) else None
