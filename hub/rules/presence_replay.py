"""Makes an empty house look lived in, by replaying earlier evenings on its lights and blinds."""

import asyncio
import random
import secrets
import time
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from hub.access import Caller, Source
from hub.commands.requested_changes import Order
from hub.conditions import Reference, parse_condition
from hub.conditions.binding import NameBindings, read_field
from hub.entities.selection import Selector
from hub.entities.sweeps import is_spared_by_label
from hub.errors import LintelError, Refused
from hub.history.change_queries import read_changes
from hub.model import Change, Entity, Intent, Kind, Move, Role, Value
from hub.operations import Reply
from hub.rules.context import RuleContext
from hub.rules.presence_replay_periods import FIELDS, MAX_PERIOD, Period, is_in_use, periods
from hub.scheduler import Scheduler
from hub.tasks import Tasks

NAME = "Presence while away"
EVENING_FROM, EVENING_LASTS = timedelta(hours=15), timedelta(hours=12)
DAY_TURNS = timedelta(hours=12)
"""An evening runs past midnight, so each is planned at noon."""
MAX_ENTITIES = 100
MAX_JITTER = 7200
LATE_AFTER = 60.0
_PLAN = _PROBLEM = "presence"
_WEEK = timedelta(weeks=1)

Dates = tuple[date | None, date | None]
"""The first and the last evening."""


class Plan(Struct, frozen=True, kw_only=True):
    """What to replay, when, and with whose rights."""

    caller: Caller
    by: str
    entities: tuple[str, ...]
    since: date | None
    until: date | None
    when: str | None
    ids: dict[str, str]
    """The entities that `when` names."""
    weeks_ago: int
    jitter: float
    seed: str

    def covers(self, day: date) -> bool:
        return (self.since or day) <= day <= (self.until or day)


class Presence:
    """Replays each period as a command with a `duration`, so its end is owed like any other, and yields to people.

    A period begins only at its own time, so a restart starts nothing, and only on what is off or open.
    """

    def __init__(self, context: RuleContext) -> None:
        self._context, store = context, context.store
        self._plans = store.documents("presence", Plan)
        self._replayed = store.documents("presence_days", bool)
        """The evenings that were no real ones, and so are never a source."""
        self._taken_over = store.documents("presence_taken_over", date)
        """The evening for which an entity is left alone, since someone else switched it."""
        self._replan = asyncio.Event()
        self._tasks = Tasks()

    async def run(self) -> None:
        """Plan each evening, and again when the plan or the clock changes."""
        while True:
            self._replan.clear()
            scheduler, unsubscribe = Scheduler(), None
            try:
                if plan := self._plans.get(_PLAN):
                    unsubscribe = self._context.registry.changed.subscribe(
                        partial(self._changed, plan, set(plan.entities))
                    )
                    await self._plan_evening(plan, scheduler)
                await self._replan.wait()
            finally:
                scheduler.close()
                if unsubscribe:
                    unsubscribe()
                await self._tasks.close()

    async def begin(
        self, caller: Caller, selector: Selector, dates: Dates, when: str | None, weeks_ago: int, jitter: float
    ) -> Reply:
        """Store a plan in place of the present one."""
        self._check_rights(caller)
        today, (since, until) = self._today(), dates
        if not (until or when):
            raise Refused("Say when it ends: give `until`, a date, or `when`, such as '\"House mode\".value = away'.")
        if until and until < max(since or today, today):
            raise Refused(f"`until` is before {max(since or today, today)}, so nothing would be replayed.")
        if jitter > MAX_JITTER:
            raise Refused(f"`jitter` is at most {MAX_JITTER // 3600}h.")
        if (condition := parse_condition(when) if when else None) and (condition.changes or condition.silences):
            raise Refused("`when` must be a state that lasts, without changed(…) or `silent`.")
        entities, references = self._chosen(caller, selector), condition.references if condition else ()
        names = NameBindings(self._context.registry, self._context.selection, caller, {}, ())
        ids = names.owners(references)
        _refuse_guesses(ids, names)
        plan = Plan(
            caller=replace(caller, name=NAME, source=Source.RULES, command=0, approved=frozenset(), chain=()),
            by=caller.label,
            entities=tuple(entity.id for entity in entities),
            since=since,
            until=until,
            when=when,
            ids=ids,
            weeks_ago=weeks_ago,
            jitter=jitter,
            seed=secrets.token_hex(8),
        )
        lit, shut = Intent({"on": True}), Intent({"open": False})
        moves = [Move(each.id, lit if each.kind is Kind.LIGHT else shut) for each in entities]
        self._context.commands.check(plan.caller, moves)
        used = {each for days in range(7) for each, _ in await self._periods(plan, today + timedelta(days))}
        if not used:
            raise Refused("The history shows no evening in that week on which one of those was used. Choose others.")
        await self._plans.put(_PLAN, plan)
        self._start_again()
        unused = [entity.name for entity in entities if entity.id not in used]
        return await self.describe(caller) | ({"without_history": unused} if unused else {})

    async def end(self, caller: Caller) -> None:
        self._check_rights(caller)
        if not self._standing():
            raise Refused("No presence is being replayed.")
        await self._plans.delete(_PLAN)
        self._start_again()

    async def describe(self, caller: Caller) -> Reply:
        caller.require_whole_house("Presence while away")
        if not (plan := self._standing()):
            return {"planned": False}
        day = max(self._today(), plan.since or date.min)
        stamp, visible = self._context.stamp, self._context.registry.entities
        coming = [
            {"id": each, "name": visible[each].name, "at": stamp(period.start), "state": period.state}
            | {"until": stamp(period.start + period.seconds)}
            for each, period in await self._periods(plan, day)
            if period.start > time.time() and each in visible
        ]
        given = {"since": plan.since, "until": plan.until, "when": plan.when, "by": plan.by}
        active = plan.covers(self._today()) and self._holds(plan)
        return {"planned": True, "active": active, **given, "entities": len(plan.entities), "next": coming[:20]}

    def _check_rights(self, caller: Caller) -> None:
        caller.require_whole_house("Presence while away")
        if plan := self._standing():
            caller.require_own(plan.by, "Changing the presence")

    def _standing(self) -> Plan | None:
        """One that is over stays stored, since the clock may only be wrong."""
        plan = self._plans.get(_PLAN)
        return plan if plan and self._today() <= (plan.until or date.max) else None

    def _chosen(self, caller: Caller, selector: Selector) -> list[Entity]:
        entities: dict[str, Entity] = {}
        resolutions = self._context.selection.for_write(caller, selector)
        names = NameBindings(self._context.registry, self._context.selection, caller, {}, ())
        _refuse_guesses([each for each in selector.targets if names.resolve(each, selector).breadth == "named"], names)
        for found, text in zip(resolutions, selector.targets or [""], strict=True):
            if (named := found.breadth == "named") and not self._may_touch(found.entities[0]):
                raise Refused(f"{found.entities[0].name} is not a light or a blind, or is guarded. Leave it out.")
            meant = (each for each in found.entities if named or not is_spared_by_label(each, text, selector.tag))
            entities |= {entity.id: entity for entity in filter(self._may_touch, meant)}
        if not 0 < len(entities) <= MAX_ENTITIES:
            raise Refused(f"That selects {len(entities)} lights and blinds. Choose from 1 to {MAX_ENTITIES}.")
        return list(entities.values())

    def _may_touch(self, entity: Entity) -> bool:
        blind = entity.kind is entity.device.kind is Kind.COVER and entity.role in (Role.BLIND, None)
        light = entity.kind is Kind.LIGHT and "on" in entity.writable
        return (light or blind) and not self._context.commands.guarded(entity)

    def _start_again(self) -> None:
        self._context.problems.settle(_PROBLEM)
        self._replan.set()

    async def _plan_evening(self, plan: Plan, scheduler: Scheduler) -> None:
        day = self._today()
        scheduler.at(self, self._moment(day + timedelta(1), DAY_TURNS), self._replan.set)
        scheduler.when_clock_is_set(lambda _: self._replan.set())
        try:
            tonight = await self._periods(plan, day) if plan.covers(day) else []
        except LintelError as error:
            self._report(f"cannot read the history. {error}")
            return
        for each, period in tonight:
            if period.start > time.time():
                scheduler.at((each, period.start), period.start, partial(self._begin_period, plan, day, each, period))

    async def _periods(self, plan: Plan, day: date) -> list[tuple[str, Period]]:
        """Return an evening's periods, the same after a restart, from the latest real evening of that weekday."""
        source = day - _WEEK * plan.weeks_ago
        while source.isoformat() in self._replayed:
            source -= _WEEK
        since, until = self._moment(source, EVENING_FROM), self._moment(source, EVENING_FROM + EVENING_LASTS)
        context, found = self._context, []
        for entity in filter(None, map(context.registry.entities.get, plan.entities)):
            # One shift for all of an entity's periods, so that they never overlap.
            shift = random.Random(f"{plan.seed} {day} {entity.id}").uniform(-plan.jitter, plan.jitter)
            shift += self._moment(day, EVENING_FROM) - since
            rows = await read_changes(context.store, context.recorder, entity.id, since, until + MAX_PERIOD, FIELDS)
            for period in periods(rows, since, until, entity.writable):
                found.append((entity.id, period._replace(start=period.start + shift)))
        return sorted(found, key=lambda pair: pair[1].start)

    def _begin_period(self, plan: Plan, day: date, entity_id: str, period: Period) -> None:
        if lost := [name for name, each in plan.ids.items() if each not in self._context.registry.entities]:
            self._report(f"does nothing, since '{lost[0]}' in its `when` no longer exists.")
        if not self._holds(plan) or time.time() > period.start + LATE_AFTER:
            return
        self._replayed[day.isoformat()] = True
        entity = None if self._taken_over.get(entity_id) == day else self._context.registry.entities.get(entity_id)
        if entity and self._may_touch(entity) and is_in_use(entity.state) is False:
            order = Order.of(entity_id, Intent(period.state), duration=round(period.seconds))
            self._tasks.spawn(self._send(plan, order))

    async def _send(self, plan: Plan, order: Order) -> None:
        try:
            if (caller := self._context.tokens.renew(plan.caller)) is None:
                raise Refused("The token that set it up is no longer valid.")
            reply = await self._context.commands.command(caller, [order], "presence")
        except LintelError as error:
            self._report(f"was refused. {error}")
        else:
            wrong = [f"{NAME} could not set {each.name}. {each.reason}" for each in reply["results"] if each.went_wrong]
            self._context.problems.update(_PROBLEM, next(iter(wrong), None))

    def _changed(self, plan: Plan, entity_ids: set[str], change: Change) -> None:
        cause = change.cause
        if change.entity.id not in entity_ids or change.resync or (cause and cause.by == plan.caller.label):
            return
        switched = is_in_use(change.previous) not in (None, is_in_use(change.entity.state))
        if switched and time.time() >= self._moment(today := self._today(), EVENING_FROM) and self._holds(plan):
            self._taken_over[change.entity.id] = today

    def _report(self, trouble: str) -> None:
        self._context.problems.report(_PROBLEM, f"{NAME} {trouble}")

    def _holds(self, plan: Plan) -> bool:
        def read(reference: Reference) -> Value:
            return read_field(self._context.registry.entities.get(plan.ids[reference.entity or ""]), reference.field)

        return not plan.when or bool(parse_condition(plan.when).test(read))

    def _today(self) -> date:
        return (datetime.now(self._context.home.timezone) - DAY_TURNS).date()

    def _moment(self, day: date, offset: timedelta) -> float:
        return (datetime(day.year, day.month, day.day, tzinfo=self._context.home.timezone) + offset).timestamp()


def _refuse_guesses(given: Iterable[str], names: NameBindings) -> None:
    """A plan's names are tied only once."""
    if guessed := next((name for name in given if name not in names.ids), None):
        raise Refused(f"A controller that has never answered may have '{guessed}'. Give an exact name or an id.")
