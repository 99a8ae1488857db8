"""Creates, changes and deletes variables, for those who may."""

import asyncio
import secrets
from collections.abc import Mapping
from typing import Any

from hub.access import Caller, Scope
from hub.arguments import validated
from hub.entities.registry import Registry
from hub.entities.selection import Selection
from hub.errors import Refused
from hub.model import OWN, Entity, Move
from hub.operations import Reply
from hub.search import Search
from hub.tasks import take_turns
from hub.text import fold
from hub.values import read_value
from hub.variables.definition import MAX_VARIABLES, VALUE, VariableSettings, find_cycle, key_of
from hub.variables.derived_variable import Formula
from hub.variables.entities import Variables
from hub.variables.repository import Record


class VariableEditor:
    """Edits definitions. Only a variable's author or an admin may, since their rules may rest on what it means."""

    def __init__(
        self, variables: Variables, registry: Registry, selection: Selection, search: Search, editing: asyncio.Lock
    ) -> None:
        self._variables = variables
        self._link = variables.link
        self._repository = variables.repository
        self._registry = registry
        self._selection = selection
        self._search = search
        self._editing = editing

    def describe(self, caller: Caller, target: str) -> Reply:
        caller.require_whole_house("Reading a variable's definition")
        entity = self._find(caller, target)
        definition = self._repository.definitions[entity.device.key].model_dump(mode="json", exclude_defaults=True)
        return _summary(entity) | {"definition": definition, **self._variables.details(entity.device.key)}

    async def save(self, caller: Caller, name: str, given: Mapping[str, Any]) -> Reply:
        """Create a variable, or change the one of this name or id. What is not given stays as it was."""
        caller.require_whole_house("Saving variables")
        async with self._editing:
            visible = filter(caller.sees, filter(None, map(self._link.entity, self._repository.definitions)))
            entity = next((each for each in visible if fold(name) in (each.id, fold(each.name))), None)
            key = self._changeable(caller, entity) if entity else self._new_key(caller, name)
            definition, old = _changed(self._repository.definitions.get(key), name, given), self._repository.record(key)
            value = definition.first_value() if VALUE in given else definition.fitted(old.value)
            entity_id = self._link.entity_id(key)
            if entity and self._link.is_guarded(Move(entity_id)) and (definition.formula or value != old.value):
                raise Refused(f"{entity.name} is guarded, so only set_state can change its value.")
            ids = await self._checked_ids(entity_id, definition, {} if "formula" in given else old.ids)
            await self._repository.put(key, definition, Record(by=old.by or caller.label, value=value, ids=ids))
            self._variables.show_definitions()
            self._variables.calculator.show(entity_id, self._repository.record(key).value, caller.cause)
            await self._variables.calculator.catch_up()
            return _summary(self._registry.everything[entity_id])

    async def delete(self, caller: Caller, target: str) -> Reply:
        """Delete a variable that no formula names, and return what it was."""
        async with self._editing:
            was = self.describe(caller, target)
            key = self._changeable(caller, entity := self._find(caller, target))
            if users := [self._name(other) for other, ids in self._named().items() if entity.id in ids]:
                raise Refused(f"{entity.name} is used by {', '.join(users[:10])}. Change or delete that first.")
            await self._repository.delete(key)
            self._variables.show_definitions()
            return was

    def _find(self, caller: Caller, target: str) -> Entity:
        if (entity := self._selection.one(caller, target, OWN)).device.key not in self._repository.definitions:
            raise Refused(f"{entity.name} is not a variable.")
        return entity

    def _changeable(self, caller: Caller, entity: Entity) -> str:
        if (key := entity.device.key) in self._repository.configured:
            raise Refused(f"The config defines {entity.name} under [variables]. Change it there; set_state sets it.")
        if self._link.is_guarded(Move(entity.id)):
            caller.require(Scope.ADMIN, f"Changing {entity.name}, which is guarded,")
        caller.require_own(self._repository.record(key).by, "Changing the definition of a variable")
        return key

    def _new_key(self, caller: Caller, name: str) -> str:
        if len(taken := self._repository.definitions) >= MAX_VARIABLES:
            raise Refused(f"There are {MAX_VARIABLES} variables, which is the limit. Delete some.")
        self._search.check_free(name, caller.sees)
        return f"{key}-{secrets.token_hex(4)}" if (key := key_of(name)) in taken else key

    async def _checked_ids(self, entity_id: str, definition: VariableSettings, ids: dict[str, str]) -> dict[str, str]:
        if not definition.expression:
            return {}
        formula = Formula(self._registry, self._selection, definition, definition.expression, ids)
        await take_turns(formula.gather())
        if cycle := find_cycle(self._named() | {entity_id: set(formula.ids.values())}):
            raise Refused(f"A formula cannot depend on itself: {' → '.join(map(self._name, cycle))}.")
        return formula.names.ids

    def _named(self) -> dict[str, set[str]]:
        """Return the ids that each formula names, by the id of its variable."""
        derived = (key for key, definition in self._repository.definitions.items() if definition.formula)
        return {self._link.entity_id(key): set(self._repository.record(key).ids.values()) for key in derived}

    def _name(self, entity_id: str) -> str:
        return entity.name if (entity := self._registry.entities.get(entity_id)) else "something hidden"


def _changed(old: VariableSettings | None, name: str, given: Mapping[str, Any]) -> VariableSettings:
    merged = old.model_dump(exclude_defaults=True) if old else {"name": name}
    if "formula" in given:
        merged = {"name": merged["name"]}
    elif "choices" in given or (VALUE in given and "formula" in merged):
        merged = {key: each for key, each in merged.items() if key in ("name", "area")}
    elif old and VALUE in given:
        try:
            given = {**given, VALUE: read_value(old.field, given[VALUE], 0)}
        except ValueError as error:
            raise Refused(f"{old.name} {str(error).rstrip('.')}. To change its type, delete it first.") from None
    return validated(VariableSettings, merged | dict(given))


def _summary(entity: Entity) -> Reply:
    field = entity.device.fields[VALUE]
    described = {"type": field.type, "unit": field.unit, "choices": field.choices}
    return entity.brief() | {VALUE: entity.state.get(VALUE)} | {name: each for name, each in described.items() if each}
