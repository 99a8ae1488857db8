"""What a rule matches now, and when it would have fired. Nothing is sent or moved."""

import asyncio
from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile
from typing import Any, NamedTuple

from hub.conditions import UNREADABLE, Reference
from hub.errors import Refused
from hub.history.reading import read_changes
from hub.model import Entity, Value
from hub.rules.actions import rehearse
from hub.rules.bound_rule import HOUSE, BoundRule
from hub.rules.context import RuleContext
from hub.rules.matching import Match, advance, judge
from hub.rules.rule import AVAILABLE, CONTROLLER_OFFLINE, EVENT, Rule
from hub.settings import HubSettings
from hub.times import stamp

MAX_LISTED = 20
MAX_REPLAYED = 200
MAX_SCHEDULED = 2000


class _Step(NamedTuple):
    at: float
    entity: Entity | None = None
    """None for a moment that the clock marks."""
    field: str = ""
    value: Value = None


def survey(context: RuleContext, watch: BoundRule) -> dict[str, Any]:
    """Say how many things a rule tests, which of them meet its condition, and what may be wrong with it."""
    rule, subjects = watch.rule, watch.subjects()
    online = {name for name, status in context.registry.controllers.items() if status.online}
    meeting = [each for each in subjects if rule.when and each not in online and judge(rule, None, watch.reader(each))]
    warnings = watch.warnings()
    try:
        rehearse(context, watch)
    except Refused as refusal:
        warnings.append(f"Its commands would be refused. {refusal}")
    found: dict[str, Any] = {
        "tests": len(subjects),
        "matches": [_named(watch, subject) for subject in meeting[:MAX_LISTED]],
        "warnings": warnings,
    }
    if len(meeting) > MAX_LISTED:
        found["more_matches"] = len(meeting) - MAX_LISTED
    now = context.registry.clock()
    if rule.window:
        found["in_window"] = rule.window.holds(now, context.home)
    for at in _runs(rule, now, now + 366 * 86400, context.home, most=1):
        found["next_run"] = stamp(at, context.home.timezone)
    return found


async def replay(context: RuleContext, watch: BoundRule, since: float) -> dict[str, Any]:
    """Play the stored history through a rule."""
    rule, now = watch.rule, context.registry.clock()
    if rule.silences or CONTROLLER_OFFLINE in watch.fields:
        return {"note": "History holds neither silences nor outages of controllers, so this rule cannot be replayed."}

    async def steps_of(entity: Entity) -> list[_Step]:
        rows = await read_changes(context.store, context.recorder, entity.id, since, now, {*watch.fields, AVAILABLE})
        return [_Step(row.at, entity, row.field, row.value) for row in rows]

    marks = await asyncio.to_thread(_marks, rule, since, now, context.home)
    shared = [step for entity in set(watch.named.values()) for step in await steps_of(entity)]
    subjects = [each for each in watch.subjects() if each not in watch.controllers]
    fired: list[tuple[float, str]] = []
    for subject in subjects[:MAX_REPLAYED]:
        own = watch.members.get(subject)
        steps = [*shared, *(await steps_of(own) if own else ()), *marks]
        times = await asyncio.to_thread(list, _firings(watch, own, steps, since, context.home))
        fired += [(at, subject) for at in times]
    fired = sorted(fired)[: 1 if rule.once else None]
    latest = [{"at": stamp(at, context.home.timezone)} | _named(watch, subject) for at, subject in fired[-MAX_LISTED:]]
    reply = {"since": stamp(since, context.home.timezone), "times_fired": len(fired), "would_have_fired": latest}
    if len(subjects) > MAX_REPLAYED:
        reply["note"] = f"Only {MAX_REPLAYED} of {len(subjects)} entities were replayed. Narrow the rule for the rest."
    return reply


def _runs(rule: Rule, since: float, until: float, home: HubSettings, most: int) -> list[float]:
    def every() -> Iterator[float]:
        at: float | None = since
        for _ in range(MAX_SCHEDULED):
            if rule.schedule and at and (at := rule.schedule.next_run(at, home)):
                yield at

    allowed = (at for at in takewhile(until.__ge__, every()) if not rule.window or rule.window.holds(at, home))
    return [at for _, at in zip(range(most), allowed, strict=False)]


def _marks(rule: Rule, since: float, until: float, home: HubSettings) -> list[_Step]:
    """Return the moments at which the rule is tested though nothing changed."""
    if rule.momentary:
        return [_Step(at) for at in _runs(rule, since, until, home, MAX_SCHEDULED)]
    marks = [since]
    while rule.window and (edge := rule.window.next_edge(marks[-1], home)) < until:
        marks.append(edge)
    return [_Step(at) for at in (*marks, until)]


def _firings(
    watch: BoundRule, own: Entity | None, steps: Sequence[_Step], since: float, home: HubSettings
) -> Iterator[float]:
    rule, match = watch.rule, None
    known: dict[tuple[Entity | None, str], Value] = {}

    def read(reference: Reference) -> Value:
        entity = own if reference.entity is None else watch.named.get(reference.entity)
        available = known.get((entity, AVAILABLE), True)
        if reference.field == AVAILABLE:
            return available
        return known.get((entity, reference.field), UNREADABLE) if available else UNREADABLE

    def tested(before: Match | None, at: float) -> Match | None:
        holds = judge(rule, before, read)
        allowed = bool(holds or before) and (not rule.window or rule.window.holds(at, home))
        return advance(rule, before, holds, at, allowed, live=True)

    # The fields of one change are stored a microsecond apart, and must not be judged one by one.
    for _, together in groupby(sorted(steps, key=lambda step: step.at), key=lambda step: round(step.at, 3)):
        at = (batch := list(together))[-1].at
        if match and not match.met and (due := match.since + rule.hold) < at:
            match = tested(match, due)
            yield from [due] if match and match.met else []
        known |= {(step.entity, step.field): step.value for step in batch}
        if rule.momentary:
            occasion = any(step.entity is None or step.field == EVENT for step in batch)
            yield from [at] if at >= since and occasion and tested(None, at) else []
            known = {key: value for key, value in known.items() if key[1] != EVENT}
        elif at >= since:
            was_met, match = match and match.met, tested(match, at)
            yield from [at] if match and match.met and not was_met else []


def _named(watch: BoundRule, subject: str) -> dict[str, Any]:
    if entity := next(iter(watch.involved(subject)), None):
        return {"id": entity.id, "name": entity.name, "area": entity.area}
    return {} if subject == HOUSE else {"controller": subject}
