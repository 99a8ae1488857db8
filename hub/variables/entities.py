"""The variables as entities of the controller `hub`."""

from collections.abc import Mapping
from typing import Any

from hub.access import Caller
from hub.adapter import Link
from hub.builtin_controller import BuiltinPart
from hub.entities.registry import Registry
from hub.entities.selection import Selection
from hub.errors import look_up
from hub.model import Device, Entity, Field, Intent, Kind, Outcome, Report, Value
from hub.search import Search
from hub.store import Store
from hub.variables.definition import PREFIX, VALUE, VariableSettings
from hub.variables.recalculation import Calculator
from hub.variables.repository import VariableRepository
from hub.writes import Step, Verdict, Write


class Variables(BuiltinPart):
    """The adapter for variables. A value is stored before its command is answered; a formula's is read-only."""

    prefixes = (PREFIX,)

    def __init__(self, link: Link, registry: Registry, selection: Selection, search: Search, store: Store) -> None:
        super().__init__(link)
        self._registry = registry
        self._search = search
        self._store = store
        self.repository = VariableRepository(store)
        self.calculator = Calculator(link, registry, selection, self.repository)
        self._shown: Mapping[str, VariableSettings] | None = None

    def configure(self, variables: Mapping[str, VariableSettings]) -> None:
        self.repository.configure(variables)
        self.show_definitions()

    def reports(self) -> list[Report]:
        self._shown = self.repository.definitions
        return [self._report(key, self.repository.record(key).value) for key in self._shown]

    def show_definitions(self) -> None:
        """Bring the entities into line with the repository. Each keeps the value that it shows, if that still fits."""
        if (before := self._shown) is None:
            return
        self._shown = definitions = self.repository.definitions
        for key in before.keys() - definitions.keys():
            self.link.problem(key, None)
            self.link.remove(key)
        for key, definition in definitions.items():
            if definition is not before.get(key):
                entity = self.link.entity(key)
                value = entity.state.get(VALUE) if entity and entity.writable else self.repository.record(key).value
                self.link.problem(key, None)
                self.link.report(self._report(key, value), resync=True)
        self.calculator.outdate()

    async def run(self) -> None:
        await self.calculator.run()

    def plan(self, entity: Entity, intent: Intent) -> Write:
        return Write(steps=(Step((entity.device.key, intent.state[VALUE])),))

    async def send(self, frame: tuple[str, Value], caller: Caller) -> Verdict | None:
        key, value = frame
        look_up(self.repository.definitions, key, "variable")
        self.repository.note(key, value=value)
        self.link.update(key, {VALUE: value})
        if not await self._store.saved():
            return Verdict(Outcome.CONFIRMED, "The store is failing, so this value may be lost in a restart.")
        return None

    def details(self, key: str) -> Mapping[str, Any]:
        """The formula is left out, since it names entities that the reader may not see."""
        return {"defined_by": "the config" if key in self.repository.configured else "save_variable"}

    def relations(self, key: str) -> Mapping[str, list[str]]:
        formula = self.calculator.formulas.get(self.link.entity_id(key))
        return {"reads": sorted(formula.inputs)} if formula else {}

    def _report(self, key: str, value: Value) -> Report:
        definition = self.repository.definitions[key]
        area, field = definition.area, definition.field
        if expression := definition.expression:
            # It stays as it was last known until its inputs have been found.
            known = entity.device.fields.get(VALUE) if (entity := self.link.entity(key)) else None
            field = known if known and not known.writable else Field(expression.result or "number", unit=field.unit)
            if area and expression.aggregates and self._registry.naming.area_key(area) not in self._search.areas(area):
                area = None  # It names a floor, which an area of the same name would hide.
        device = Device(key=key, name=definition.name or key, kind=Kind.VARIABLE, area=area, fields={VALUE: field})
        return Report(device, {VALUE: definition.fitted(value)})
