"""Tests one rule for one subject, and starts what follows: its alert, its message and its steps."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from hub.conditions import Read
from hub.notifications import Occasion
from hub.rules.actions import ActionRunner
from hub.rules.alerts import Alerts
from hub.rules.bound_rule import BoundRule, Trigger
from hub.rules.condition_timing import LATE_AFTER, Match, Timing, advance
from hub.rules.context import RuleContext
from hub.rules.decision_log import MAX_DECISIONS, Verdict
from hub.rules.keep_leases import KeepLeases
from hub.rules.messages import compose, explain
from hub.rules.rule import Rule
from hub.rules.saved_state import SavedState
from hub.rules.state_text import length
from hub.rules.step_commands import aim_of
from hub.tasks import in_batches, take_turns

_TESTS_AT_ONCE, _TESTS_IN_A_STEP = 250, 50


class Evaluator:
    """Moves each rule's matches on. Its waits are measured on the monotonic clock."""

    def __init__(
        self, context: RuleContext, in_force: Callable[[str], BoundRule | None], fired_once: Callable[[Rule], object]
    ) -> None:
        self.alerts = Alerts(context, in_force)
        self.runner = ActionRunner(context)
        self.leases = KeepLeases(context, self.runner, self.now)
        self.saved = SavedState(context.store)
        self._context = context
        self._in_force = in_force
        self._fired_once = fired_once
        self._scheduler = context.scheduler
        self._clock_lead = 0.0

    def read_clock(self) -> None:
        self._clock_lead = self._context.now() - asyncio.get_running_loop().time()

    def shift(self, rules: Iterable[BoundRule], seconds: float) -> None:
        """The wall clock was set, and every wait is to last as long as before."""
        self.read_clock()
        self.alerts.shift(seconds)
        for bound in rules:
            bound.saved_at = bound.saved_at and bound.saved_at + seconds
            if bound.matches or bound.gaps:
                bound.matches = {subject: match.shifted(seconds) for subject, match in bound.matches.items()}
                bound.gaps = {subject: at + seconds for subject, at in bound.gaps.items()}
                self.saved.save(bound)

    def retire(self, bound: BoundRule) -> None:
        self.leases.remove(bound)
        for subject in bound.matches:
            self._scheduler.cancel((bound, subject, "for"))

    def withdraw(self, bound: BoundRule, subject: str) -> None:
        """Drop a match whose subject is gone. Nobody knows that it is over, so nothing is sent and nothing runs."""
        del bound.matches[subject]
        self._scheduler.cancel((bound, subject, "for"))
        self.alerts.withdraw(bound.rule.name, subject)
        self._keep(bound, Trigger(subject), Timing.UNSEEN)
        self.saved.save(bound)

    def test_all(self, bound: BoundRule, live: bool = False) -> None:
        """Test all of a rule's subjects. A rule may test the whole house, and events must not wait for that."""
        subjects = bound.to_test()
        self._test_each(bound, subjects[:_TESTS_AT_ONCE], live)
        if rest := subjects[_TESTS_AT_ONCE:]:
            self._context.tasks.spawn(take_turns(self.test_in_steps(bound, rest, live)))

    def test_in_steps(self, bound: BoundRule, subjects: Sequence[str], live: bool = False) -> Iterator[None]:
        for first in range(0, len(subjects), _TESTS_IN_A_STEP):
            yield
            if self._in_force(bound.rule.name) is bound:
                self._test_each(bound, subjects[first : first + _TESTS_IN_A_STEP], live)

    def test(self, bound: BoundRule, trigger: Trigger, live: bool = False) -> None:
        """Test a condition that lasts. `live` says that the hub sees the cause of this test as it happens."""
        rule, subject, read = bound.rule, trigger.subject, bound.reader(trigger)
        armed = self._arm(bound, subject, read)
        if rule.momentary:
            return
        before, holds, now = bound.matches.get(subject), bound.judge(subject, read), self.now()
        if subject in bound.controllers and (status := self._context.registry.controllers.get(subject)):
            holds = False if status.online else holds
        if holds and not (before or bound.has_subject(subject)):
            return
        earliest = now if live or subject in bound.idle else bound.gaps.get(subject)
        match = advance(rule, before, holds, now, bound.in_window and armed, earliest)
        self._note_knowledge(bound, trigger, holds, match, now)
        if not (match or before or subject in bound.keeping) or (
            match != before and self._in_force(rule.name) is not bound
        ):
            return
        if match and not match.met and now < (due := match.since + rule.hold):
            wait = max(due - now, 0.001)
            self._scheduler.after((bound, subject, "for"), wait, partial(self.test, bound, Trigger(subject)))
        else:
            self._scheduler.cancel((bound, subject, "for"))
        timing = Timing.ON_TIME if live else Timing.LATE
        if match != before:
            timing = self._move_on(bound, trigger, before, match) if _phase(match) != _phase(before) else timing
            if match:
                bound.matches[subject] = match
            else:
                bound.matches.pop(subject, None)
            self.saved.save(bound)
        self._keep(bound, trigger, timing)

    def occur(self, bound: BoundRule, triggers: Iterable[Trigger], timing: Timing) -> None:
        """Test a rule whose occasion is an event or a change."""
        if (met := self._sift(bound, triggers)[0]) and self._in_force(bound.rule.name) is bound:
            self._fire(bound, met, self.now(), timing)

    async def occur_at_time(self, bound: BoundRule, due: float, timing: Timing) -> None:
        """Test all subjects of a rule whose time has come, which may be the whole house."""
        met: list[Trigger] = []
        first_unmet, window = None, bound.rule.window
        # As at its time: the window may open at that very moment, or have turned since.
        in_window = not window or window.holds(due, self._context.home)
        async for subjects in in_batches(bound.candidates()):
            if self._in_force(bound.rule.name) is not bound:
                return
            bound.in_window = in_window
            holding, unmet = self._sift(bound, map(Trigger, filter(bound.has_subject, subjects)))
            met += holding
            first_unmet = first_unmet or next(iter(unmet), None)
        if met and self._in_force(bound.rule.name) is bound:
            self._fire(bound, met, self.now(), timing)
        elif first_unmet and not met:
            self._note(bound, first_unmet, Verdict.SKIPPED, "Its condition does not hold.")

    def _sift(self, bound: BoundRule, triggers: Iterable[Trigger]) -> tuple[list[Trigger], list[Trigger]]:
        """Return those that fire the rule, and those whose condition does not hold."""
        met, unmet = [], []
        for trigger in triggers:
            read = bound.reader(trigger)
            armed = self._arm(bound, trigger.subject, read)
            if not bound.judge(trigger.subject, read):
                unmet.append(trigger)
            elif bound.in_window and armed:
                met.append(trigger)
            else:
                self._note_blocked(bound, trigger)
        return met, unmet

    def _test_each(self, bound: BoundRule, subjects: Iterable[str], live: bool) -> None:
        # Between a jump of the wall clock and its discovery, every device would seem to have fallen silent.
        if not bound.rule.silences or abs(self._context.now() - self.now()) < LATE_AFTER:
            for subject in subjects:
                if subject in bound.matches or subject in bound.keeping or bound.has_subject(subject):
                    self.test(bound, Trigger(subject), live)
                else:
                    bound.forget(subject)

    def _arm(self, bound: BoundRule, subject: str, read: Read) -> bool:
        if (arming := bound.rule.arming) and subject not in bound.armed and arming.test(read):
            bound.armed.add(subject)
            self.saved.save(bound)
        return not arming or subject in bound.armed

    def _note_knowledge(
        self, bound: BoundRule, trigger: Trigger, holds: bool | None, match: Match | None, now: float
    ) -> None:
        """Remember whether a subject is known not to match, which tells a change from what was so all along."""
        subject = trigger.subject
        if holds is None and subject in bound.idle:
            bound.gaps[subject] = now
        elif holds is not None:
            bound.gaps.pop(subject, None)
        (bound.idle.discard if match or holds is None else bound.idle.add)(subject)
        if match or not holds:
            bound.blocked.discard(subject)
        elif subject not in bound.blocked:
            bound.blocked.add(subject)
            self._note_blocked(bound, trigger)

    def _move_on(self, bound: BoundRule, trigger: Trigger, before: Match | None, match: Match | None) -> Timing:
        """Act on a match that began, was met or ended. Return how late that was learned."""
        rule, subject, now = bound.rule, trigger.subject, self.now()
        timing = match.timing(rule, now) if match else Timing.ON_TIME
        if rule.raises_alerts:
            self.alerts.follow(bound, subject, match, timing is Timing.UNSEEN)
        if match and match.met:
            self._fire(bound, [trigger], match.since, timing)
        elif match:
            self._note(bound, trigger, Verdict.WAITING, f"It must hold for {length(rule.hold)}.")
        elif before:
            self._note(bound, trigger, Verdict.CLEARED, "" if before.met else "Its wait was not over.")
            if before.met and rule.on_clear and self._is_last(bound, subject):
                gap = before.unknown_since
                self.runner.run(bound, "on_clear", trigger, timing if gap is None else Timing.after_gap(now - gap))
        return timing

    def _is_last(self, bound: BoundRule, subject: str) -> bool:
        """One dry sensor must not turn the water on while another is wet."""
        others = (each for each, match in bound.matches.items() if match.met and each != subject)
        aim = aim_of(bound, "on_clear", subject)
        return all(aim_of(bound, "on_clear", each) != aim for each in others)

    def _keep(self, bound: BoundRule, trigger: Trigger, timing: Timing) -> None:
        retest = partial(self._retest, bound, trigger.subject)
        if bound.rule.keep and self.leases.follow(bound, trigger, timing, retest):
            self.saved.save(bound)

    def _retest(self, bound: BoundRule, subject: str) -> None:
        if self._in_force(bound.rule.name) is bound:
            self.test(bound, Trigger(subject))

    def _fire(self, bound: BoundRule, triggers: list[Trigger], since: float, timing: Timing) -> None:
        rule, unseen = bound.rule, timing is Timing.UNSEEN
        if rule.once:
            if rule.then and unseen:
                self._note(bound, triggers[0], Verdict.SKIPPED, "It waits for a time that the hub sees.")
                return
            self._fired_once(rule)
        self._context.metrics.counters["rules_fired_total"] += 1
        runs: dict[str, Trigger] = {}
        for trigger in triggers[-MAX_DECISIONS:]:
            self._note(bound, trigger, Verdict.FIRED)
        for trigger in triggers:
            runs.setdefault(aim_of(bound, "then", trigger.subject), trigger)
            if rule.notify and not rule.raises_alerts:
                notice = compose(self._context, bound, trigger, since, Occasion.ALERT, unseen)
                self._context.notifier.send(notice, rule.notify)
            if rule.arming:
                bound.armed.discard(trigger.subject)
                self.saved.save(bound)
        for trigger in runs.values() if rule.then else ():
            self.runner.run(bound, "then", trigger, timing)

    def _note_blocked(self, bound: BoundRule, trigger: Trigger) -> None:
        self._note(bound, trigger, Verdict.NOT_ARMED if bound.in_window else Verdict.OUTSIDE_WINDOW)

    def _note(self, bound: BoundRule, trigger: Trigger, verdict: Verdict, reason: str = "") -> None:
        self._context.decisions.note(bound.rule.name, verdict, f"{explain(self._context, bound, trigger)} {reason}")

    def now(self) -> float:
        """The wall clock, but moving only in `shift`, so that no wait ends between a jump and its discovery."""
        return asyncio.get_running_loop().time() + self._clock_lead


def _phase(match: Match | None) -> bool | None:
    return match.met if match else None
