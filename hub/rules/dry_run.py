"""What a rule matches now, and when it would have fired. Nothing is sent or moved."""

import asyncio
import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from hub.conditions import UNREADABLE, Reference
from hub.conditions.binding import AVAILABLE
from hub.errors import Refused
from hub.history.change_queries import read_changes
from hub.model import Entity, Value
from hub.operations import Reply
from hub.rules.bound_rule import HOUSE, BoundRule, Trigger
from hub.rules.condition_timing import Match, advance, judge
from hub.rules.context import RuleContext
from hub.rules.rule import CONTROLLER_OFFLINE, EVENT, Rule
from hub.rules.step_commands import check_steps
from hub.rules.warnings import find_warnings
from hub.settings import HubSettings
from hub.tasks import paced

MAX_LISTED = 20
MAX_REPLAYED = 200
MAX_SCHEDULED = 2000


class _Step(NamedTuple):
    at: float
    entity: Entity | None = None
    """None for a moment that the clock marks."""
    field: str = ""
    value: Value = None


async def current_matches(context: RuleContext, bound: BoundRule) -> dict[str, Any]:
    """Say how many things a rule tests, which of them meet its condition, and what may be wrong with it."""
    rule, subjects = bound.rule, await _subjects(bound)
    online = {name for name, status in context.registry.controllers.items() if status.online}
    tested = [each for each in subjects if each not in online] if rule.when else []
    meeting = [each async for each in paced(tested) if judge(rule, None, bound.reader(Trigger(each)))]
    warnings = find_warnings(context, bound)
    try:
        check_steps(context, bound)
    except Refused as refusal:
        warnings.append(f"Its commands would be refused. {refusal}")
    found: dict[str, Any] = {
        "tests": len(subjects),
        "matches": [_named(bound, subject) for subject in meeting[:MAX_LISTED]],
        "warnings": warnings,
    }
    if len(meeting) > MAX_LISTED:
        found["more_matches"] = len(meeting) - MAX_LISTED
    now = context.now()
    if rule.window:
        found["in_window"] = rule.window.holds(now, context.home)
    runs = _runs(rule, now, now + 366 * 86400, context.home)
    if rule.schedule and (at := await asyncio.to_thread(next, runs, 0.0)):  # Its window may let few through.
        found["next_run"] = context.stamp(at)
    return found


async def replay(context: RuleContext, bound: BoundRule, since: float) -> dict[str, Any]:
    """Play the stored history through a rule."""
    rule, now = bound.rule, context.now()
    if rule.silences or CONTROLLER_OFFLINE in bound.fields:
        return {"note": "History holds neither silences nor outages of controllers, so this rule cannot be replayed."}

    async def steps_of(entity: Entity) -> list[_Step]:
        fields = {*bound.fields, AVAILABLE}
        rows = await read_changes(context.store, context.recorder, entity.id, since, now, fields, gaps=True)
        return [_Step(row.at, entity, row.field, row.value) for row in rows]

    marks = await asyncio.to_thread(_marks, rule, since, now, context.home)
    shared = [step for entity in set(bound.named.values()) for step in await steps_of(entity)]
    subjects = [each for each in await _subjects(bound) if each not in bound.controllers]
    fired: list[tuple[float, str, float | None]] = []
    for subject in subjects[:MAX_REPLAYED]:
        own = bound.members.get(subject)
        steps = [*shared, *(await steps_of(own) if own else ()), *marks]
        firings = await asyncio.to_thread(_Replay(bound, own, context.home).firings, steps, since)
        fired += [(at, subject, ended) for at, ended in firings.items()]
    fired = sorted(fired, key=lambda each: each[:2])[: 1 if rule.once else None]
    latest = [_firing(context, bound, *each) for each in fired[-MAX_LISTED:]]
    reply = {"since": context.stamp(since), "times_fired": len(fired), "would_have_fired": latest}
    if len(subjects) > MAX_REPLAYED:
        reply["note"] = f"Only {MAX_REPLAYED} of {len(subjects)} entities were replayed. Narrow the rule for the rest."
    return reply


async def _subjects(bound: BoundRule) -> list[str]:
    return [each async for each in paced(bound.candidates()) if bound.has_subject(each)]


def _runs(rule: Rule, at: float, until: float, home: HubSettings) -> Iterator[float]:
    for _ in range(MAX_SCHEDULED):
        if not rule.schedule or (at := rule.schedule.next_run(at, home) or math.inf) > until:
            return
        if not rule.window or rule.window.holds(at, home):
            yield at


def _marks(rule: Rule, since: float, until: float, home: HubSettings) -> list[_Step]:
    """Return the moments at which the rule is tested though nothing changed."""
    if rule.momentary:
        return [_Step(at) for at in _runs(rule, since, until, home)]
    marks = [since]
    while rule.window and (edge := rule.window.next_edge(marks[-1], home)) < until:
        marks.append(edge)
    return [_Step(at) for at in (*marks, until)]


class _Replay:
    """One subject's history, played through a rule."""

    def __init__(self, bound: BoundRule, own: Entity | None, home: HubSettings) -> None:
        self._rule, self._named, self._own, self._home = bound.rule, bound.named, own, home
        self._known: dict[tuple[Entity | None, str], Value] = {}
        self._changed: set[tuple[Entity | None, str]] = set()
        self._match: Match | None = None
        self._armed = False
        self._fired: dict[float, float | None] = {}

    def firings(self, steps: Sequence[_Step], since: float) -> dict[float, float | None]:
        """Return when it would have fired, each with when it cleared."""
        rule, known = self._rule, self._known
        # The fields of one change are stored a microsecond apart, and must not be judged one by one.
        for _, together in groupby(sorted(steps, key=lambda step: step.at), key=lambda step: round(step.at, 3)):
            at = (batch := list(together))[-1].at
            if (match := self._match) and not match.met and (due := match.since + rule.hold) < at:
                self._test(due)
            news = {(step.entity, step.field): step.value for step in batch}
            self._changed = {key for key, new in news.items() if new is not None and known.get(key) not in (None, new)}
            known |= news
            self._armed = self._armed or not rule.arming or bool(rule.arming.test(self._read))
            if at >= since and (not rule.momentary or self._is_occasion(batch)):
                self._test(at)
            for step in batch:
                known.pop((step.entity, EVENT), None)
        return self._fired

    def _is_occasion(self, batch: Sequence[_Step]) -> bool:
        timed_or_event = any(step.entity is None or step.field == EVENT for step in batch)
        return timed_or_event or any(map(self._read, self._rule.changes))

    def _test(self, at: float) -> None:
        rule, before = self._rule, self._match
        holds = judge(rule, before, self._read)
        allowed = bool(holds or before) and self._armed and (not rule.window or rule.window.holds(at, self._home))
        match = advance(rule, before, holds, at, allowed, earliest=at)
        if match and match.met and not (before and before.met):
            self._fired[at], self._armed = None, False
        elif before and before.met and not match:
            self._fired[next(reversed(self._fired))] = at
        self._match = None if rule.momentary else match

    def _read(self, reference: Reference) -> Value:
        entity = self._own if reference.entity is None else self._named.get(reference.entity)
        if reference.changed:
            return (entity, reference.field) in self._changed
        available = self._known.get((entity, AVAILABLE), True)
        if reference.field == AVAILABLE:
            return available
        return self._known.get((entity, reference.field), UNREADABLE) if available else UNREADABLE


def _firing(context: RuleContext, bound: BoundRule, at: float, subject: str, cleared: float | None) -> Reply:
    rule, times = bound.rule, {"at": at, "cleared": cleared}
    if rule.keep:
        ends = [cleared, rule.window.closing(at, context.home) if rule.window else None]
        times["kept_until"] = (end := min(filter(None, ends), default=None)) and end + rule.linger
    return {name: context.stamp(each) for name, each in times.items() if each} | _named(bound, subject)


def _named(bound: BoundRule, subject: str) -> dict[str, Any]:
    if entity := next(iter(bound.involved(subject)), None):
        return {"id": entity.id, "name": entity.name, "area": entity.area}
    return {} if subject == HOUSE else {"controller": subject}
