"""A rule's steps as orders: aimed at the entity that fired, and with its readings for values."""

from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple

from hub.access import Caller
from hub.commands.requested_changes import Order
from hub.conditions import Read, Reference
from hub.errors import Refused
from hub.model import Entity, Intent, Kind, Move, Value
from hub.rules.bound_rule import HOUSE, BoundRule, Trigger
from hub.rules.close_retries import moves_of
from hub.rules.context import RuleContext
from hub.rules.rule import THIS_AREA, THIS_ENTITY, is_aimed
from hub.rules.templates import step_expression

OWN_LABELS = ("name", "area", "id", "value")
"""What a step's value can take from the entity that fired, besides its fields."""


class Steps(NamedTuple):
    """The steps under one key, for one firing."""

    orders: list[Order]
    refusal: Refused | None = None
    """Why one of them is missing."""


def steps_for(bound: BoundRule, key: str, trigger: Trigger) -> Steps:
    """A value that is unknown is left out, and so is a step that has no other."""
    entity, read = bound.entity_of(trigger), _reader(bound, trigger)
    orders, refusal = [], None
    for step in bound.steps[key]:
        state, arguments = _evaluated(step.state, read), _evaluated(step.arguments, read)
        if (state or not step.state) and len(arguments) == len(step.arguments):
            order = step.model_copy(update={"state": state, "arguments": arguments})
            try:
                orders.append(_aimed(order, entity) if is_aimed(order) else order)
            except Refused as error:
                refusal = error
    return Steps(orders, refusal)


def aim_of(bound: BoundRule, key: str, subject: str) -> str:
    """Return what is alike for all subjects whose steps under a key move the same things."""
    steps, entity = bound.steps[key], bound.entity_of(Trigger(subject))
    if any(THIS_ENTITY in step.targets for step in steps):
        return subject
    return (entity.area_key or subject) if entity and any(map(is_aimed, steps)) else ""


def check_steps(context: RuleContext, bound: BoundRule) -> None:
    """Raise what running its steps would."""
    if not bound.rule.steps:
        return
    # One that has an area, if any has.
    placed = (each for each in bound.subjects() if (entity := bound.entity_of(Trigger(each))) and entity.area)
    trigger = Trigger(next(chain(placed, bound.subjects()), HOUSE))
    for key in bound.steps:
        orders, refusal = steps_for(bound, key, trigger)
        if refusal:
            raise refusal
        if orders:
            # As if delayed, so that rights and guards are checked even for what is in the wanted state just now.
            later = [each.model_copy(update={"delay": each.delay or 1}) for each in orders]
            context.commands.preview(bound.author, later)
            context.commands.preview(bound.author, orders, kept=key == "keep")
            for order in (each for each in orders if key == "keep" or each.duration):
                _check_way_back(context, bound.author, order)


def _check_way_back(context: RuleContext, author: Caller, order: Order) -> None:
    """A door that is locked just now may be unlocked when the rule fires, and would have to be unlocked afterwards."""
    for entity, intent in moves_of(context, author, order):
        if entity.protection and context.guards.is_safe(entity, intent):
            back = {name: not value if isinstance(value, bool) else 100 for name, value in intent.state.items()}
            if entity.device.kind is not Kind.ALARM and back:
                context.commands.check(author, [Move(entity.id, Intent(back))])


def _reader(bound: BoundRule, trigger: Trigger) -> Read:
    entity, read, tested = bound.entity_of(trigger), bound.reader(trigger), bound.rule.references

    def read_or_label(reference: Reference) -> Value:
        if entity is None or reference.entity or reference.field not in OWN_LABELS or reference.field in entity.state:
            return read(reference)
        label: Value = read(tested[0]) if reference.field == "value" else getattr(entity, reference.field)
        return label

    return read_or_label


def _evaluated(given: Mapping[str, Any], read: Read) -> dict[str, Any]:
    found = {}
    for name, value in given.items():
        if (expression := step_expression(value)) is None:
            found[name] = value
        elif (result := expression.evaluate(read)) is not None:
            found[name] = result
    return found


def _aimed(order: Order, entity: Entity | None) -> Order:
    if entity is None:
        raise Refused(f"{THIS_ENTITY} and {THIS_AREA} stand for the entity that fired the rule, and there is none.")
    if order.area == THIS_AREA and not entity.area:
        raise Refused(f"{entity.name} is in no area, so {THIS_AREA} means nothing.")
    targets = tuple(entity.id if target == THIS_ENTITY else target for target in order.targets)
    return order.model_copy(update={"targets": targets, "area": entity.area if order.area == THIS_AREA else order.area})
