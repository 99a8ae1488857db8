"""A whole rule as one sentence."""

import re
from collections.abc import Callable, Iterable

from hub.commands.requested_changes import Order
from hub.conditions import SILENT, parse_condition
from hub.model import Entity
from hub.rules.bound_rule import BoundRule
from hub.rules.context import RuleContext
from hub.rules.rule import CONTROLLER_OFFLINE, EVENT, STEP_KEYS, THIS_AREA, THIS_ENTITY
from hub.rules.state_text import flag, length, listing, spell, with_unit

_Find = Callable[[str], Entity | None]
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_JOINS = re.compile(rf"{_QUOTED}|(?<=\s)(and|or)(?=\s)", re.IGNORECASE)
_FIELD = rf"(?:{_QUOTED}\.\w+|[^\W\d][\w.-]*)"
_TERM = re.compile(
    rf"(?P<negated>not )?{_FIELD}(?: ?(?P<sign>[<>=!]=?) ?(?P<value>{_QUOTED}|[\w#.+:%-]+))?|changed\({_FIELD}\)",
    re.IGNORECASE,
)
_SIGNS = {"<": "below ", "<=": "at most ", ">": "above ", ">=": "at least ", "=": "", "==": "", "!=": "not "}
_VERBS = {"on": ("switch on", "switch off"), "open": ("open", "close"), "locked": ("lock", "unlock")}
_WINDOWS = {"dark": "after dark", "daylight": "in daylight"}


def describe_rule(context: RuleContext, bound: BoundRule) -> str:
    """Return, say, "When Garage Door is open for 10 min, after dark: tell phone." Devices have their present names."""
    rule = bound.rule
    when = rule.when and f"{'if' if rule.at else 'while' if rule.keep else 'when'} {_condition(bound, rule.when)}"
    occasion = [
        rule.at and f"at {listing(rule.at)}" + (f" or up to {length(rule.jitter)} later" if rule.jitter else ""),
        when and when + (f" for {length(rule.hold)}" if rule.hold else ""),
        rule.clear and f"until {_condition(bound, rule.clear)}",
        rule.armed_by and f"having first seen that {_condition(bound, rule.armed_by)}",
        rule.during and _WINDOWS.get(rule.during.lower(), f"during {rule.during}"),
        rule.days and f"on {listing(rule.days)}",
        rule.dates and f"on {listing(rule.dates)}",
        rule.once and "once only",
    ]

    def find(entity_id: str) -> Entity | None:
        entity = context.registry.entities.get(entity_id)
        return entity if entity and bound.author.sees(entity) else None

    then, keep, on_clear = (_steps(find, bound.steps[key]) for key in STEP_KEYS)
    put_back = f"put it back {length(rule.linger)} after that ends" if rule.linger else "put it back when that ends"
    effects = [
        then,
        keep and f"{keep}, and {put_back}",
        rule.notify and f"tell {listing(rule.notify)}" + (f" every {length(rule.remind)}" if rule.remind else ""),
        rule.escalate_to and f"tell {listing(rule.escalate_to)} after {length(rule.escalate_after or 0)} unanswered",
        on_clear and f"when it clears, {on_clear}",
    ]
    does = "; ".join(str(each) for each in effects if each) or ("show an alert" if rule.raises_alerts else "do nothing")
    text = f"{', '.join(str(each) for each in occasion if each)}: {does}."
    return text[0].upper() + text[1:]


def _condition(bound: BoundRule, text: str) -> str:
    """Put plain comparisons into words. With brackets or arithmetic, the text is clearer as it was written."""
    text = " ".join(text.split())
    joins = [each for each in _JOINS.finditer(text) if each[1]]
    starts, ends = [0, *(each.end() for each in joins)], [*(each.start() for each in joins), len(text)]
    terms = [_TERM.fullmatch(text[start:end].strip()) for start, end in zip(starts, ends, strict=True)]
    if not all(terms):
        return f"{text} holds" + (f" for {_tested(bound)}" if bound.rule.own_fields else "")
    said: list[str] = []
    own = _tested(bound)
    for join, term in zip(["", *(each[1].lower() for each in joins)], filter(None, terms), strict=True):
        reference = parse_condition(term[0]).references[0]
        entity = bound.named.get(reference.entity) if reference.entity else None
        name = own if reference.entity is None else entity.name if entity else reference.entity
        example = entity or next((each for each in bound.members.values() if reference.field in each.state), None)
        said += [join, _term(term, name, reference.field, example)]
        own = own if reference.entity else "it"
    return " ".join(said).strip()


def _term(term: re.Match[str], name: str, field: str, example: Entity | None) -> str:
    sign, value, negated = term["sign"] or "=", (term["value"] or "true").strip("\"'"), bool(term["negated"])
    of = name if field == "value" else f"the {field.replace('_', ' ')} of {name}"
    if term[0].lower().startswith("changed("):
        return f"{name} is switched" if field == "on" else f"{of} changes"
    if field == CONTROLLER_OFFLINE:
        return "a controller is offline"
    if value.lower() in ("true", "false") and sign in ("=", "==", "!="):
        return f"{name} {flag(field, (value.lower() == 'true') ^ (sign == '!=') ^ negated)}"
    if value.lower() in ("null", "unknown"):
        return f"{of} is {'known' if (sign == '!=') ^ negated else 'unknown'}"
    if field == EVENT and sign != "!=" and not negated:
        return f"{name} reports a {value.replace('_', ' ')}"
    if field == SILENT:
        return f"{name} has {'not ' * (negated ^ sign.startswith('<'))}been silent for {value}"
    return f"{of} is {'not ' * negated}{_SIGNS[sign]}{with_unit(example, field, value)}"


def _tested(bound: BoundRule) -> str:
    rule = bound.rule
    if rule.targets:
        names = [each.name for each in bound.members.values()] or list(rule.targets)
        return names[0] if len(names) == 1 else f"any of {listing(names, 4)}"
    return f"any {rule.kind or 'device'}{_narrowing(rule.area, rule.controller, rule.tag)}"


def _narrowing(area: str | None, controller: str | None, tag: str | None) -> str:
    parts = {"in": "its area" if area == THIS_AREA else area, "of": controller, "tagged": tag}
    return "".join(f" {word} {value}" for word, value in parts.items() if value)


def _steps(find: _Find, steps: Iterable[Order]) -> str:
    said = [_step(find, step) for step in steps]
    return listing(said, 6) if said else ""


def _names(find: _Find, targets: Iterable[str]) -> list[str]:
    return [entity.name if (entity := find(each)) else "it" if each == THIS_ENTITY else each for each in targets]


def _step(find: _Find, step: Order) -> str:
    names = _names(find, step.targets) or [f"every {step.kind or 'device'}"]
    what = listing(names, 4) + _narrowing(step.area, step.controller, step.tag)
    what += f" except {listing(_names(find, step.exclude), 4)}" if step.exclude else ""
    what += f" where {step.where}" if step.where else ""
    state, example = dict(step.state), next(map(find, step.targets), None)
    switched = next((field for field in _VERBS if isinstance(state.get(field), bool)), None)
    verb = _VERBS[switched][not state.pop(switched)] if switched else (step.action or "set").replace("_", " ")
    values = [f"{field} {with_unit(example, field, spell(value))}" for field, value in state.items()]
    times = {"over": step.transition, "after": step.delay, "for": step.duration}
    timing = "".join(f" {word} {length(seconds)}" for word, seconds in times.items() if seconds)
    return f"{verb} {what}" + (f" {'at' if switched else 'to'} {', '.join(values)}" if values else "") + timing
