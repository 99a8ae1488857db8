"""Recalculates the variables that have formulas, and limits the time that this takes during a flood of changes."""

import asyncio
from collections.abc import Iterator
from graphlib import TopologicalSorter

from msgspec.structs import replace

from hub.adapter import Link
from hub.conditions.binding import AVAILABLE
from hub.entities.registry import Registry, Watch
from hub.entities.selection import Selection
from hub.errors import Refused
from hub.model import Cause, Change, Report, Value
from hub.supervisor import CONNECTING
from hub.tasks import take_turns
from hub.variables.definition import VALUE, find_cycle
from hub.variables.derived_variable import Formula
from hub.variables.formula_input_queue import PendingChanges
from hub.variables.repository import VariableRepository

REST_PER_WORK = 40
MAX_REST = 1.0


class Calculator:
    """Works out each formula after those that it reads. A change itself is only noted, however many read it.

    After each round it rests forty times as long as it worked, so that changes which come close together share one.
    """

    def __init__(self, link: Link, registry: Registry, selection: Selection, repository: VariableRepository) -> None:
        self._link = link
        self._registry = registry
        self._selection = selection
        self._repository = repository
        self.formulas: dict[str, Formula] = {}
        """By their variable's id, in the order in which they are worked out."""
        self._readers: dict[str, list[Formula]] = {}
        self._fields_read: dict[str, set[str]] = {}
        self._pending = PendingChanges(registry)
        self._due = asyncio.Event()
        self._working = asyncio.Lock()
        self._outdated = True
        registry.changed.subscribe(self._changed)
        for signal in (registry.described, registry.removed, registry.connections):
            signal.subscribe(self.outdate)

    async def run(self) -> None:
        self.formulas, self._outdated = {}, True
        while True:
            await asyncio.sleep(min(await self.catch_up() * REST_PER_WORK, MAX_REST))
            await self._due.wait()

    def outdate(self, _: object = None) -> None:
        """Say that who reads what may have changed."""
        self._outdated = True
        self._due.set()

    async def catch_up(self) -> float:
        """Work out all that is due. Return the seconds of work."""
        async with self._working:
            self._due.clear()
            return await take_turns(self._steps())

    def show(self, entity_id: str, value: Value, cause: Cause | None = None, resync: bool = False) -> None:
        """Publish a variable's value, as the work of `cause`."""
        if (entity := self._registry.everything.get(entity_id)) and entity.state.get(VALUE) != value:
            with self._registry.watching(entity_id, Watch(cause, lambda: None)):
                self._registry.update(entity_id, {VALUE: value}, resync=resync)

    def _changed(self, change: Change) -> None:
        entity_id = change.entity.id
        if entity_id in self._pending.covered and not (change.cause or change.resync or AVAILABLE in change.changed):
            return
        if (fields := self._fields_read.get(entity_id)) and not fields.isdisjoint(change.changed):
            if not self._pending.batches:
                self._due.set()
            if entity_id in self.formulas:  # Its readers come later in the same pass.
                self._mark_readers(change, change.resync)
            else:
                self._pending.add(change)

    def _mark_readers(self, change: Change, resync: bool) -> None:
        for formula in self._readers.get(change.entity.id, ()):
            formula.changed.add(change.entity.id)
            formula.cause = change.cause
            formula.resync |= resync

    def _steps(self) -> Iterator[None]:
        if self._outdated:
            self._outdated = False
            yield from self._rebuild()
        yield from self._work_out()
        batches = self._pending.batches
        for _ in range(len(batches)):
            batch = self._pending.take()
            for change in batch.last.values():
                self._mark_readers(change, batch.resync)
                yield
            yield from self._work_out()
        if batches:
            self._due.set()

    def _work_out(self) -> Iterator[None]:
        for entity_id, formula in self.formulas.items():
            if formula.changed:
                changed, formula.changed = formula.changed, set()
                yield from formula.take_in(changed, self._pending.read)
                if self._is_current(entity_id, formula):
                    self.show(entity_id, formula.value(self._pending.read), formula.cause, formula.resync)
                formula.resync = False
                yield

    def _rebuild(self) -> Iterator[None]:
        # A name that is not found is no problem while its entity may be about to appear.
        settled = all(each.reason != CONNECTING for each in self._registry.controllers.values())
        formulas: dict[str, Formula] = {}
        for key, definition in self._repository.definitions.items():
            if definition.expression:
                ids = self._repository.record(key).ids
                formula = Formula(self._registry, self._selection, definition, definition.expression, ids)
                try:
                    yield from formula.gather()
                    formulas[self._link.entity_id(key)] = self._taken_up(key, formula)
                except Refused as refusal:
                    self._give_up(self._link.entity_id(key), formula, str(refusal) if settled else None)
                yield
        while cycle := find_cycle(inputs := {each: formulas.keys() & formulas[each].ids.values() for each in formulas}):
            for entity_id in cycle[1:]:
                self._give_up(entity_id, formulas.pop(entity_id), "Its formula depends on itself.")
        yield from self._install({each: formulas[each] for each in TopologicalSorter(inputs).static_order()})

    def _install(self, formulas: dict[str, Formula]) -> Iterator[None]:
        readers: dict[str, list[Formula]] = {}
        fields_read: dict[str, set[str]] = {}
        for entity_id, formula in formulas.items():
            self._link.problem(entity_id.partition(".")[2], None)
            for read in formula.inputs:
                readers.setdefault(read, []).append(formula)
                fields_read.setdefault(read, set()).update(formula.fields)
                yield
        discrete: dict[str, list[str]] = {}
        for read, fields in fields_read.items():
            state = entity.state if (entity := self._registry.entities.get(read)) else {}
            if names := [name for name in fields - {AVAILABLE} if type(state.get(name)) not in (int, float)]:
                discrete[read] = names
            yield
        for entity_id, formula in formulas.items():
            if formula is not self.formulas.get(entity_id):
                formula.changed = {entity_id, *formula.inputs}
        self.formulas, self._readers, self._fields_read = formulas, readers, fields_read
        self._pending.discrete, self._pending.covered = discrete, set()

    def _taken_up(self, key: str, formula: Formula) -> Formula:
        """Describe its variable. Return the one in use if that reads the same, as it may have changes waiting."""
        if (entity := self._link.entity(key)) and self._is_current(entity.id, formula):
            if formula.names.ids != self._repository.record(key).ids:
                self._repository.note(key, ids=formula.names.ids)
            self._link.report(Report(replace(entity.device, fields={VALUE: formula.field}), entity.state))
        old = self.formulas.get(self._link.entity_id(key))
        return old if old and old.definition is formula.definition and old.inputs == formula.inputs else formula

    def _give_up(self, entity_id: str, formula: Formula, reason: str | None) -> None:
        if self._is_current(entity_id, formula):
            self.show(entity_id, None, resync=True)
            text = reason and f"The variable {formula.definition.name} has no value. {reason}"
            self._link.problem(entity_id.partition(".")[2], text)

    def _is_current(self, entity_id: str, formula: Formula) -> bool:
        """A variable can be changed or deleted between two turns of the work."""
        return self._repository.definitions.get(entity_id.partition(".")[2]) is formula.definition
