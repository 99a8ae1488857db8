"""Why a rule may never fire."""

from collections.abc import Iterator

from hub.conditions import Reference
from hub.errors import Refused, suggest
from hub.rules.bound_rule import HOUSE, BoundRule
from hub.rules.calendar import check_place
from hub.rules.context import RuleContext
from hub.rules.rule import CONTROLLER_OFFLINE, EVENT, OUTAGE_FIELDS
from hub.rules.steps import OWN_LABELS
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
    if reference.entity is not None:
        entities = [(bound.named | bound.quoted)[reference.entity]]
    else:
        entities = list(bound.members.values()) or bound.involved(HOUSE)
    field = reference.field
    if field in OUTAGE_FIELDS or field in _OCCASIONAL:
        return
    if field == EVENT:
        if not (choices := {name for entity in entities for name in entity.device.events}):
            yield "Nothing that it tests sends events."
    elif having := [each for each in entities if field in each.state or field in each.device.fields]:
        described = [each.device.fields.get(field) for each in having]
        closed = [each.choices for each in described if each and (each.choices or each.type in ("bool", "number"))]
        choices = {choice for each in closed for choice in each or ("true", "false", "a number")}
        choices = choices if len(closed) == len(described) else set()
    else:
        if not (EVENT in bound.fields and any(each.device.events for each in entities)):  # An event brings its own.
            known = {name for entity in entities for name in (*entity.state, *entity.device.fields)}
            yield f"Nothing that it tests has a field '{field}'. {suggest(field, known)}"
        return
    for compared, word in (pair for each in bound.rule.conditions for pair in each.words):
        if choices and compared == reference and word not in map(fold, choices):
            yield f"'{field}' is never '{word}'. {suggest(word, choices)}"
