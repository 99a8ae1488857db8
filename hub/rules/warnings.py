"""Why a rule may never fire."""

from collections.abc import Iterable, Iterator

from hub.conditions import Reference
from hub.conditions.binding import has_field
from hub.errors import Refused, suggest
from hub.model import Entity
from hub.rules.bound_rule import HOUSE, BoundRule
from hub.rules.calendar import check_place
from hub.rules.context import RuleContext
from hub.rules.rule import CONTROLLER_OFFLINE, EVENT, OUTAGE_FIELDS
from hub.rules.step_commands import OWN_LABELS
from hub.text import fold

_OCCASIONAL = ("fault",)
"""A device has this field only while something is wrong."""


def find_warnings(context: RuleContext, bound: BoundRule) -> list[str]:
    rule = bound.rule
    try:
        check_place(context.home, rule.window, rule.schedule)
    except Refused as refusal:
        return [str(refusal)]
    if bound.unresolved:
        return list(dict.fromkeys(map(str, bound.unresolved)))
    if CONTROLLER_OFFLINE in bound.fields:
        return [] if bound.controllers else ["It matches no controller."]
    if rule.own_fields and not bound.members:
        return ["It matches no entity."]
    quoted = [each for each in rule.quoted if each.entity or each.field not in OWN_LABELS]
    return [warning for each in dict.fromkeys((*rule.references, *quoted)) for warning in _about(bound, each)]


def _about(bound: BoundRule, reference: Reference) -> Iterator[str]:
    """These may be all the house's entities, so it looks no further than to the first that settles the matter."""
    field, name = reference.field, reference.entity
    entities = [(bound.named | bound.quoted)[name]] if name else bound.members.values() or bound.involved(HOUSE)
    if field in OUTAGE_FIELDS or field in _OCCASIONAL:
        return
    has_events = EVENT in (field, *bound.fields) and any(each.device.events for each in entities)
    if field == EVENT and not has_events:
        yield "Nothing that it tests sends events."
    elif field != EVENT and not any(has_field(each, field) for each in entities):
        if not has_events:  # An event brings its own fields.
            known = {name for entity in entities for name in (*entity.state, *entity.device.fields)}
            yield f"Nothing that it tests has a field '{field}'. {suggest(field, known)}"
    elif words := [word for each in bound.rule.conditions for compared, word in each.words if compared == reference]:
        choices = _choices(entities, field)
        for word in words:
            if choices and word not in map(fold, choices):
                yield f"'{field}' is never '{word}'. {suggest(word, choices)}"


def _choices(entities: Iterable[Entity], field: str) -> set[str]:
    """Return all that a field can read as, or nothing if it is free text on any of the entities."""
    if field == EVENT:
        return {name for entity in entities for name in entity.device.events}
    described = [each.device.fields.get(field) for each in entities if has_field(each, field)]
    closed = [each.choices for each in described if each and (each.choices or each.type in ("bool", "number"))]
    choices = {choice for each in closed for choice in each or ("true", "false", "a number")}
    return choices if len(closed) == len(described) else set()
