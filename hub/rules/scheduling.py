"""Has rules tested at their times: a window opens or closes, a schedule is due, or a device may have gone silent."""

import asyncio
from collections.abc import Iterator
from functools import partial

from hub.entities.guarded_moves import is_at_rest
from hub.model import Entity, Intent
from hub.rules.bound_rule import HOUSE, BoundRule, PastRuns, Trigger
from hub.rules.close_retries import moves_of
from hub.rules.condition_timing import LATE_AFTER, Timing
from hub.rules.context import RuleContext
from hub.rules.evaluation import Evaluator
from hub.rules.rule import is_aimed
from hub.rules.step_commands import steps_for

SMALL_CLOCK_STEP = 3 * 3600.0
"""As with cron, a clock that is set back by less repeats no run. More is a correction."""
CATCH_UP_WITHIN = 900.0
"""Enough for a restart. Later, what a repeating run would switch off may be wanted on."""
_MAX_RUNS_LOOKED_AT = 30
_WINDOW, _SCHEDULE, _SILENCE = "window", "schedule", "silence"


class RuleScheduler:
    """Plans each rule's times by the wall clock, also when that is set. No scheduled run is made twice."""

    def __init__(self, context: RuleContext, evaluator: Evaluator) -> None:
        self._context = context
        self._evaluator = evaluator
        self._scheduler = context.scheduler
        self._past_runs: dict[str, PastRuns] = {}
        """By name, so that they outlast an edit."""
        self._scheduled: dict[str, BoundRule] = {}

    def add(self, bound: BoundRule, at_start: bool) -> None:
        """At the start, this also takes up a run that was due while the hub was stopped."""
        name, home, now = bound.rule.name, self._context.home, self._context.now()
        if schedule := bound.rule.schedule:
            self._scheduled[name] = bound
            state = self._evaluator.saved.by_rule.get(name) if at_start else None
            bound.past_runs = self._past_runs.setdefault(name, state.past_runs if state else PastRuns())
            if state:
                if bound.past_runs.last_due - now >= SMALL_CLOCK_STEP:  # A computer may start with its clock behind.
                    bound.past_runs.set_back()
                elif 0 <= now - state.stopped_at < SMALL_CLOCK_STEP and bound.past_runs.made_before_set_back <= now:
                    bound.past_runs.made_before_set_back = 0  # So short a stop was no correction of the clock.
                # The rule may have been edited while the hub was stopped.
                if (planned := state.next_run) and schedule.next_run(planned - 1, home) == planned <= now:
                    self._take_up(bound, planned, at_start=True)
        self._plan_window(bound, retest=False)
        self._plan_run(bound)
        self._plan_silence_check(bound)

    def plan_again(self, bound: BoundRule) -> None:
        """The clock, the time zone or the place may be new."""
        self._plan_window(bound)
        if not (bound.next_run and bound.next_run <= self._context.now()):  # Unless it is about to run.
            self._plan_run(bound)

    def remove(self, bound: BoundRule) -> None:
        self._scheduled.pop(bound.rule.name, None)
        for key in (_WINDOW, _SCHEDULE, _SILENCE):
            self._scheduler.cancel((bound, key))

    def follow_clock(self, jump: float) -> None:
        now = self._context.now()
        for past in self._past_runs.values():
            if jump < -SMALL_CLOCK_STEP:
                past.set_back()
            elif now - jump < past.made_before_set_back <= now:
                past.last_due = past.last_made = past.made_before_set_back

    def _plan_window(self, bound: BoundRule, due: float | None = None, retest: bool = True) -> None:
        if window := bound.rule.window:
            now, home = self._context.now(), self._context.home
            was, bound.in_window = bound.in_window, window.holds(now, home)
            edge = window.next_edge(now, home)
            self._scheduler.at((bound, _WINDOW), edge, partial(self._plan_window, bound, edge))
            if retest and was != bound.in_window:
                if not (live := due is not None and now - due < LATE_AFTER):
                    bound.idle -= bound.blocked  # It did not open in the course of the day, so nothing has happened.
                self._evaluator.test_all(bound, live)

    def _plan_run(self, bound: BoundRule) -> None:
        if schedule := bound.rule.schedule:
            after = max(self._context.now(), bound.past_runs.last_due)
            bound.next_run = due = schedule.next_run(after, self._context.home)
            self._scheduler.at((bound, _SCHEDULE), due, partial(self._run_due, bound, due or 0))

    def _run_due(self, bound: BoundRule, due: float) -> None:
        past = bound.past_runs
        if due > past.last_due and self._context.now() - due < LATE_AFTER:
            past.last_due = past.last_made = due
            self._context.tasks.spawn(self._evaluator.occur_at_time(bound, due, Timing.ON_TIME))
        else:
            self._take_up(bound, due, at_start=False)
        self._plan_run(bound)
        self._evaluator.saved.save(bound)

    def _take_up(self, bound: BoundRule, due: float, at_start: bool) -> None:
        """Deal with the runs that have passed from `due` on."""
        past = bound.past_runs
        if due <= (made := past.made_before_set_back) <= self._context.now():
            past.last_due = past.last_made = made
            if not (due := next(self._runs_since(bound, made + 1), 0)):
                return
        recent = max(self._runs_since(bound, max(due, self._context.now() - CATCH_UP_WITHIN)), default=None)
        past.last_due = recent or due
        if recent or not (bound.rule.schedule and bound.rule.schedule.repeats):
            past.last_made = past.last_due
        missed = recent or next(self._runs_since(bound, due), None)
        self._context.tasks.spawn(self._run_missed(bound, due, missed, at_start))

    async def _run_missed(self, bound: BoundRule, due: float, missed: float | None, at_start: bool) -> None:
        """A run on a set date has no next time, so it is always made. A repeating one only if it is recent."""
        if at_start:
            await self._evaluator.runner.controllers_tried()
        now, schedule = self._context.now(), bound.rule.schedule
        if not (schedule and schedule.repeats):
            await self._evaluator.occur_at_time(bound, due, Timing.after_gap(now - due))
        elif missed and now - missed < CATCH_UP_WITHIN and not await self._is_overtaken(bound, missed):
            await self._evaluator.occur_at_time(bound, missed, Timing.LATE)
        elif missed and self._scheduled.get(bound.rule.name) is bound:
            if bound.rule.steps:
                at = self._context.stamp(missed)
                failure = f"It missed its run at {at}: the hub was stopped, or its clock was set."
                self._evaluator.runner.report(bound.rule, failure, skipped=True)
            if not at_start:
                await self._evaluator.occur_at_time(bound, missed, Timing.UNSEEN)

    def _runs_since(self, bound: BoundRule, since: float) -> Iterator[float]:
        """Yield the times, from one until now, at which a rule was due within its window."""
        schedule, window, home, after = bound.rule.schedule, bound.rule.window, self._context.home, since - 1
        for _ in range(_MAX_RUNS_LOOKED_AT):
            if not (schedule and (at := schedule.next_run(after, home)) and at <= self._context.now()):
                return
            if window and not window.holds(at, home):
                after = max(at, window.next_edge(at, home) - 1)
            else:
                yield (after := at)

    async def _is_overtaken(self, bound: BoundRule, due: float) -> bool:
        """Of "off at 4:00" and another rule's "on at 4:05", the off alone would leave the device off."""
        later = [each for each in self._scheduled.values() if each.past_runs.last_due > due and each is not bound]
        own = {entity for entity, _ in self._moves(bound)} if later else set()
        for other in later:
            await asyncio.sleep(0)
            if not any(self._runs_since(other, due + 1)):  # Its time came outside its window.
                continue
            # The devices of such a step depend on what it would have found.
            if any(step.action or not is_at_rest(step.state) for step in other.rule.then if is_aimed(step)):
                return True
            started = {entity for entity, to in self._moves(other) if not self._context.guards.is_safe(entity, to)}
            if started & own or (started and any(map(is_aimed, bound.rule.then))):
                return True
        return False

    def _moves(self, bound: BoundRule) -> Iterator[tuple[Entity, Intent]]:
        for order in steps_for(bound, "then", Trigger(HOUSE)).orders if bound.rule.then else ():
            yield from moves_of(self._context, bound.author, order)

    def _plan_silence_check(self, bound: BoundRule, retest: bool = False) -> None:
        """Nothing announces a silence, nor a device that repeats itself, so these are looked for."""
        if silences := bound.rule.silences:
            again = partial(self._plan_silence_check, bound, retest=True)
            self._scheduler.after((bound, _SILENCE), min(max(min(silences) / 10, 0.1), 30), again)
            if retest:
                self._evaluator.test_all(bound, live=True)
