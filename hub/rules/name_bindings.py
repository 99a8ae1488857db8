"""Ties the names in a rule to devices, so that neither a rename nor a removal makes it mean another one."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress

from hub.access import Caller
from hub.commands.orders import Order
from hub.conditions import Reference
from hub.entities.selection import Selector
from hub.errors import Refused
from hub.model import Entity
from hub.rules.context import RuleContext
from hub.rules.rule import THIS_AREA, THIS_ENTITY, Rule
from hub.rules.templates import fields_of, named_reading, step_expression
from hub.search import Resolution
from hub.text import fold

_MANY = ""
"""Stands in place of an id for a phrase such as "kitchen lights", which is looked up each time."""
NARROWING = ("area", "kind", "controller", "tag")


class TargetLost(Refused):
    """The device that a name was tied to is removed, hidden or out of its author's reach."""


class NameBindings:
    """The id behind each name of one rule. A name is tied when it is first resolved, and is never guessed again."""

    def __init__(self, context: RuleContext, author: Caller, ids: Mapping[str, str], renew: Collection[str]) -> None:
        """`renew` holds names that were just written anew. Each goes to the device that now has exactly that name."""
        self.ids = dict(ids)
        self._context = context
        self._author = author
        self._renew = renew
        self._used: set[str] = set()

    def entity(self, name: str) -> Entity:
        """Return the one entity whose readings a name stands for."""
        entities = self.resolve("read", name, Selector()).entities
        if len(entities) != 1:
            raise Refused(f"'{name}' means several entities. Name one.", [each.brief() for each in entities[:10]])
        return entities[0]

    def exclusion(self, name: str) -> str | None:
        """Return the id of a device that a step leaves out, or None if it is gone. An area or a phrase stays."""
        with suppress(Refused):
            self._context.selection.narrow(self._author, Selector(area=name))
            return name
        try:
            found = self.resolve("exclude", name, Selector())
        except Refused as refusal:
            return None if isinstance(refusal, TargetLost) else name
        return found.entities[0].id if found.breadth == "named" else name

    def resolve(self, use: str, name: str, selector: Selector) -> Resolution:
        """Return what one target of a selector means, or refuse."""
        self._used.add(key := "|".join((use, name, *(getattr(selector, part) or "" for part in NARROWING))))
        tied = self.ids.get(key)
        if not tied or name in self._renew:
            try:
                found = self._look_up(name, selector)
            except Refused:
                if not tied:
                    raise
            else:
                first = found.entities[0]
                exact = found.breadth == "named" and fold(name) in map(fold, (first.id, first.name, *first.aliases))
                # A controller that has never answered may have the device that is really meant.
                if exact or (tied is None and self._context.knows_all_devices):
                    self.ids[key] = first.id if found.breadth == "named" else _MANY
                if exact or not tied:
                    return found
        if (entity := self._context.registry.entities.get(tied)) and self._author.sees(entity):
            return Resolution([entity], "named")
        raise TargetLost(f"'{name[:100]}' was {tied}, which is gone or hidden.")

    def finish(self) -> None:
        """End a pass over all of the rule's names, and forget those that it no longer has."""
        self.ids = {key: entity_id for key, entity_id in self.ids.items() if key in self._used}
        self._used, self._renew = set(), ()

    def _look_up(self, name: str, selector: Selector) -> Resolution:
        intent = selector.intent if isinstance(selector, Order) else None
        alone = selector.model_copy(update={"targets": (name,)})
        return next(self._context.selection.for_write(self._author, alone, intent))


def fixed_targets(step: Order) -> list[str]:
    """Return the targets of a step that mean the same whichever entity fires."""
    return [] if step.area == THIS_AREA else [target for target in step.targets if target != THIS_ENTITY]


def quoted_readings(rule: Rule) -> Iterator[Reference]:
    """Yield the readings that its messages and its steps' values take, which it does not wait for."""
    yield from filter(None, map(named_reading, fields_of(rule.title, rule.message)))
    yield from step_readings(rule.steps)


def step_readings(steps: Iterable[Order]) -> Iterator[Reference]:
    for value in (value for step in steps for value in (*step.state.values(), *step.arguments.values())):
        if expression := step_expression(value):
            yield from expression.references


def names_under(rule: Rule, keys: Collection[str]) -> set[str]:
    """Return the names of devices that are written under these keys."""
    conditions = {"when": rule.condition, "clear": rule.clearing, "armed_by": rule.arming}
    steps = [step for key in ("then", "keep", "on_clear") if key in keys for step in getattr(rule, key)]
    templates = [getattr(rule, key) for key in ("title", "message") if key in keys]
    readings = [reference for key, each in conditions.items() if each and key in keys for reference in each.references]
    readings += [*step_readings(steps), *filter(None, map(named_reading, fields_of(*templates)))]
    targets = [*(rule.targets if "targets" in keys else ()), *(target for step in steps for target in step.targets)]
    targets += [name for step in steps for name in step.exclude]
    return {*targets, *(each.entity for each in readings if each.entity)}
