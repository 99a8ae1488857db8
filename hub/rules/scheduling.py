"""Has rules tested at their times: a window opens or closes, a schedule is due, or a device may have gone silent."""

from functools import partial

from hub.rules.bound_rule import BoundRule
from hub.rules.condition_timing import LATE_AFTER, Timing
from hub.rules.context import RuleContext
from hub.rules.evaluation import Evaluator

SMALL_CLOCK_STEP = 3 * 3600.0
"""As with cron, a clock that is set back by less repeats no run. More is a correction."""
CATCH_UP_WITHIN = 900.0
"""Enough for a restart. Later, what a repeating run would switch off may be wanted on."""
_WINDOW, _SCHEDULE, _SILENCE = "window", "schedule", "silence"


class RuleScheduler:
    """Plans each rule's times by the wall clock, also when that is set. No scheduled run is made twice."""

    def __init__(self, context: RuleContext, evaluator: Evaluator) -> None:
        self._context = context
        self._evaluator = evaluator
        self._scheduler = context.scheduler
        self._last_due: dict[str, float] = {}

    def add(self, bound: BoundRule, at_start: bool) -> None:
        """At the start, this also takes up a run that was due while the hub was stopped."""
        schedule, home = bound.rule.schedule, self._context.home
        planned = at_start and (state := self._evaluator.saved.by_rule.get(bound.rule.name)) and state.next_run
        # The rule may have been edited while the hub was stopped.
        if schedule and planned and schedule.next_run(planned - 1, home) == planned <= self._context.now():
            self._context.tasks.spawn(self._run_missed(bound, planned))
        self._plan_window(bound, retest=False)
        self._plan_run(bound)
        self._plan_silence_check(bound)

    def plan_again(self, bound: BoundRule) -> None:
        """The clock, the time zone or the place may be new."""
        self._plan_window(bound)
        if not (bound.next_run and bound.next_run <= self._context.now()):  # Unless it is about to run.
            self._plan_run(bound)

    def remove(self, bound: BoundRule) -> None:
        for key in (_WINDOW, _SCHEDULE, _SILENCE):
            self._scheduler.cancel((bound, key))

    def follow_clock(self, jump: float) -> None:
        if jump < -SMALL_CLOCK_STEP:
            self._last_due.clear()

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
            after = max(self._context.now(), self._last_due.get(bound.rule.name, 0))
            bound.next_run = due = schedule.next_run(after, self._context.home)
            self._scheduler.at((bound, _SCHEDULE), due, partial(self._run_due, bound, due or 0))

    def _run_due(self, bound: BoundRule, due: float) -> None:
        self._last_due[bound.rule.name] = due
        self._plan_run(bound)
        self._evaluator.saved.save(bound)
        timing = Timing.ON_TIME if self._context.now() - due < LATE_AFTER else self._overdue(bound, due)
        self._context.tasks.spawn(self._evaluator.occur_at_time(bound, due, timing))

    async def _run_missed(self, bound: BoundRule, due: float) -> None:
        await self._evaluator.runner.controllers_tried()
        if (timing := self._overdue(bound, due)) is not Timing.UNSEEN:
            await self._evaluator.occur_at_time(bound, due, timing)

    def _overdue(self, bound: BoundRule, due: float) -> Timing:
        """A run on a set date has no next time, so it is always made. A repeating one only if it is recent."""
        late_by, schedule = self._context.now() - due, bound.rule.schedule
        if not (schedule and schedule.repeats):
            return Timing.after_gap(late_by)
        if late_by < CATCH_UP_WITHIN:
            return Timing.LATE
        if bound.rule.steps:
            failure = f"It missed its run at {self._context.stamp(due)}: the hub was stopped, or its clock was set."
            self._evaluator.runner.report(bound.rule, failure, skipped=True)
        return Timing.UNSEEN

    def _plan_silence_check(self, bound: BoundRule, retest: bool = False) -> None:
        """Nothing announces a silence, nor a device that repeats itself, so these are looked for."""
        if silences := bound.rule.silences:
            again = partial(self._plan_silence_check, bound, retest=True)
            self._scheduler.after((bound, _SILENCE), min(max(min(silences) / 10, 0.1), 30), again)
            if retest:
                self._evaluator.test_all(bound, live=True)
