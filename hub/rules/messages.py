"""The words of what a rule sends."""

from datetime import datetime

from hub.conditions import SILENT
from hub.model import OWN, Entity, Value
from hub.notifications import Notice, Occasion
from hub.rules import state_text
from hub.rules.bound_rule import BoundRule, Trigger
from hub.rules.context import RuleContext
from hub.rules.rule import CONTROLLER_OFFLINE
from hub.rules.templates import STATE, SUMMARY, fields_of, fill, named_reading

_NOT_RUN = "\nIts commands were not run, because the hub did not see this as it happened."


def compose(
    context: RuleContext, bound: BoundRule, trigger: Trigger, since: float, occasion: Occasion, unseen: bool = False
) -> Notice:
    """Return a rule's message. `unseen` says that it may have been so all along, so that nothing was moved."""
    rule, now, subject = bound.rule, context.now(), trigger.subject
    title, message = rule.title, rule.message
    if occasion is Occasion.ALL_CLEAR or (subject in bound.controllers and CONTROLLER_OFFLINE not in bound.fields):
        title = message = None  # Those words describe a device's problem, which this is not.
    values = {field: _value(context, bound, trigger, field, since) for field in fields_of(title, message)}
    lead = "All clear: " if occasion is Occasion.ALL_CLEAR else ""
    body = fill(message, values) if message else explain(context, bound, trigger) or rule.name
    return Notice(
        occasion=occasion,
        title=lead + (" ".join(fill(title, values).split()) if title else rule.name),
        body=body + (_NOT_RUN if unseen and rule.then else ""),
        at=now,
        urgent=rule.urgent,
        rule=rule.name,
        subject=entity.id if (entity := bound.entity_of(trigger)) else subject or None,
    )


def explain(context: RuleContext, bound: BoundRule, trigger: Trigger, name_subject: bool = True) -> str:
    """Return the readings that a rule tests, as sentences."""
    if trigger.subject in bound.controllers:
        state = _connection(context, trigger.subject)
        return f"{trigger.subject} is {state.rstrip('.')}." if name_subject else state
    read, own = bound.reader(trigger), bound.members.get(trigger.subject)
    by_entity: dict[Entity, dict[str, Value]] = {}
    for reference in bound.rule.references:
        entity, value = bound.owner(trigger, reference), read(reference)
        if entity and (value is not None or reference.field in entity.device.fields or not bound.rule.references[1:]):
            by_entity.setdefault(entity, {})[reference.field] = value
    own_name = "" if not (own and name_subject) else f"{own.name} ({own.area})" if own.area else own.name
    said = (state_text.readings(own_name if each is own else each.name, each, by_entity[each]) for each in by_entity)
    text = ". ".join(filter(None, said))
    return f"{text}." if text and name_subject else text


def _value(context: RuleContext, bound: BoundRule, trigger: Trigger, field: str, since: float) -> str:
    rule, registry, entity = bound.rule, context.registry, bound.entity_of(trigger)
    match field:
        case "rule":
            return rule.name
        case "time" | "since":
            return _clock(context, since if field == "since" else registry.clock())
        case "readings":
            return explain(context, bound, trigger, name_subject=False)
        case "name" | "id" | "controller" if trigger.subject in bound.controllers:
            return trigger.subject
        case "value" if trigger.subject in bound.controllers:
            return _connection(context, trigger.subject)
        case "name" | "id" | "controller" | "area":
            return state_text.spell(getattr(entity, field, None) or {"name": rule.name, "area": "no area"}.get(field))
    if field == SUMMARY and field not in bound.fields:
        seen = (each for each in registry.controllers.values() if bound.author.sees_controller(each.controller))
        online = {each.controller: each.online for each in seen if each.controller != OWN}
        return state_text.summary(filter(bound.author.sees, registry.entities.values()), online, registry.clock())
    if reference := named_reading(field):
        return state_text.amount(bound.owner(trigger, reference), reference.field, bound.reader(trigger)(reference))
    if field.startswith(STATE):
        return state_text.spell(entity.state.get(field.removeprefix(STATE)) if entity else None)
    if (reference := next((each for each in rule.references if field in ("value", each.field)), None)) is None:
        return state_text.spell(None)
    value = bound.reader(trigger)(reference)
    silence = reference.field == SILENT and isinstance(value, float) and value >= 0
    return f"{float(value or 0) / 60:.0f} min" if silence else state_text.spell(value)


def _connection(context: RuleContext, controller: str) -> str:
    status = context.registry.controllers.get(controller)
    return "online" if status and status.online else f"offline, because {status.reason if status else 'it is gone'}"


def _clock(context: RuleContext, at: float) -> str:
    moment, today = (datetime.fromtimestamp(each, context.home.timezone) for each in (at, context.now()))
    return f"{moment:%H:%M}" if moment.date() == today.date() else f"{moment:%Y-%m-%d %H:%M}"
