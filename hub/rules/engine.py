"""Keeps the rules in force, and has each tested when its devices change and when its times come."""

import asyncio
import logging
import time
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from itertools import islice

from hub.conditions.binding import AVAILABLE
from hub.entities.registry import Status
from hub.model import Change, Event
from hub.rules.bound_rule import HOUSE, BoundRule, Trigger
from hub.rules.checks import find_warnings
from hub.rules.context import RuleContext
from hub.rules.evaluation import Evaluator
from hub.rules.index import RuleIndex
from hub.rules.matching import LATE_AFTER, Timing
from hub.rules.names import TargetLost
from hub.rules.repository import Entry, RuleRepository
from hub.rules.rule import EVENT, OUTAGE_FIELDS, Rule
from hub.scheduler import Scheduler
from hub.signals import Signal
from hub.supervisor import CONNECTING
from hub.tasks import Tasks

log = logging.getLogger(__name__)

SHORT_OUTAGE = 60.0
"""After a longer one, silence is counted afresh."""
SMALL_CLOCK_STEP = 3 * 3600.0
"""As with cron, a clock that is set back by less repeats no run. More is a correction."""
TELL_LOSS_AFTER = 5.0
_RULES_AT_ONCE, _TESTS_AT_ONCE = 10, 250
_WINDOW, _SCHEDULE, _SILENCE = "window", "schedule", "silence"


class RuleEngine:
    """The hub's rules. An event costs only the rules that read it, and an unchanged rule carries on through reloads."""

    def __init__(self, context: RuleContext) -> None:
        self.context = context
        self.repository = RuleRepository(context)
        self.in_force: dict[str, BoundRule] = {}
        self.configured = False
        self.editing = asyncio.Lock()
        """Held from reading a rule to storing its edit, so that parallel edits all count."""
        self.refreshed: Signal[str | None] = Signal()
        """The rule of this name was added, changed or removed. None says that all rules are loaded."""
        self._evaluator = Evaluator(context, self._still_in_force, self._stop_after_once)
        self.alerts = self._evaluator.alerts
        self.decisions = self._evaluator.decisions
        self.runner = self._evaluator.runner
        self._index = RuleIndex()
        self._scheduler = Scheduler(self._now)
        self._statuses: dict[str, Status] = {}
        self._listening: dict[str, float] = {}
        self._last_due: dict[str, float] = {}
        self._reloading: dict[str, None] = {}
        self._outdated = asyncio.Event()
        self._tasks = Tasks()
        registry = context.registry
        self._subscriptions = [
            registry.changed.subscribe(self._on_change),
            registry.events.subscribe(self._on_event),
            registry.connections.subscribe(self._on_status),
            registry.described.subscribe(lambda _: self._outdated.set()),
            registry.removed.subscribe(lambda _: self._outdated.set()),
        ]

    def start(self) -> None:
        self._evaluator.start()
        self._scheduler.when_clock_is_set(self._on_clock_set)
        self._tasks.spawn(self._follow_house())

    def configure(self, rules: Sequence[Rule], settle: float) -> None:
        """Take up the config's rules. The first call, after `start`, also resumes the stored ones."""
        self.alerts.settle = settle
        evaluator, before = self._evaluator, list(self.repository.entries)
        self.repository.configure(rules, at_start=not self.configured)
        names = dict.fromkeys((*self.repository.entries, *before, *self.alerts.rules(), *evaluator.saved.names()))
        if self.configured:
            self._reloading |= names
            self._reload_some()
            return
        # All at once, since each rule must know its devices' last readings before a controller reports new ones.
        for name in names:
            self.refresh(name)
        evaluator.keeper.release_unwanted(self.context.commands.timers.owners())
        self.runner.keep_only(self.repository.entries)
        self.alerts.publish()
        self.configured = True
        self.refreshed.emit(None)
        self._outdated.set()

    async def close(self) -> None:
        for unsubscribe in self._subscriptions:
            unsubscribe()
        self._scheduler.close()
        await self._tasks.close()
        await self._evaluator.close(self.in_force.values())

    def bind(self, entry: Entry, rewritten: Collection[str] = ()) -> BoundRule:
        """Tie a rule to the house, without putting it in force."""
        names = self.repository.bindings(entry, rewritten)
        return BoundRule(self.context, entry.rule, entry.author, names, self._listening)

    def refresh(self, name: str, anew: bool = False) -> None:
        """Bring one rule into line with the repository. `anew` says that the same text may mean other devices now."""
        evaluator, entry, old = self._evaluator, self.repository.entries.get(name), self.in_force.get(name)
        wanted = entry if entry and not self.repository.why_off(entry) else None
        if old and wanted and not anew and wanted[:2] == (old.rule, old.author):
            self.alerts.restore(name, old)  # The channels, the time zone or the place may be new.
            self._plan_window(old)
            if not (old.next_run and old.next_run <= self._now()):  # Unless it is about to run.
                self._plan_run(old)
            return
        kept = evaluator.keeper.owners_of(old) if old else ()
        if old:
            self._retire(old)
        if wanted:
            self._put_in_force(self.bind(wanted), kept)
        else:
            self.alerts.restore(name, None)
            evaluator.saved.forget(name)
            evaluator.keeper.release_unwanted(kept)
        if not entry:
            self.runner.forget(name)
            self.decisions.forget(name)
        self.refreshed.emit(name)

    def _reload_some(self) -> None:
        for name in list(islice(self._reloading, _RULES_AT_ONCE)):
            del self._reloading[name]
            self.refresh(name)
        if self._reloading:
            self._scheduler.after(self._reload_some, 0, self._reload_some)
        else:
            self._outdated.set()

    def _put_in_force(self, bound: BoundRule, kept_before: Iterable[str]) -> None:
        evaluator, name = self._evaluator, bound.rule.name
        self.in_force[name] = bound
        self._resume(bound, at_start=not self.configured)
        self.alerts.restore(name, bound)
        evaluator.keeper.add(bound)
        evaluator.keeper.release_unwanted(kept_before)
        self._plan_window(bound, sweep=False)
        self._plan_run(bound)
        self._plan_silence_check(bound)
        self._attach(bound)
        self._sweep(bound)
        evaluator.saved.save(bound)

    def _resume(self, bound: BoundRule, at_start: bool) -> None:
        rule, saved = bound.rule, self._evaluator.saved
        saved.resume(bound, at_start)
        if not at_start:
            self._evaluator.note_saving(bound)
        elif (missed := saved.planned_run(rule)) and missed <= self._now() and _is_due(rule, missed, self.context):
            self._tasks.spawn(self._run_missed(bound, missed))
        if rule.raises_alerts:  # It may have been given a channel, which is to hear of what holds.
            bound.matches = {
                each: match for each, match in bound.matches.items() if self.alerts.is_open(rule.name, each)
            }

    def _retire(self, bound: BoundRule) -> None:
        del self.in_force[bound.rule.name]
        self._index.remove(bound)
        self._evaluator.retire(bound)
        if (entry := self.repository.entries.get(bound.rule.name)) is None or entry.rule != bound.rule:
            self.runner.forget(bound.rule.name)
        self.context.problems.settle(_loss(bound.rule))
        for key in (_WINDOW, _SCHEDULE, _SILENCE):
            self._scheduler.cancel((bound, key))

    def _still_in_force(self, name: str) -> BoundRule | None:
        """A token is revoked by another process, so it is looked up whenever its rule is about to do something."""
        if (entry := self.repository.entries.get(name)) and not self.repository.why_off(entry):
            return self.in_force.get(name)
        self._refresh_soon(name)
        return None

    def _stop_after_once(self, rule: Rule) -> None:
        self.repository.stop(rule, "It was to fire once, and has.")
        self._refresh_soon(rule.name)

    def _refresh_soon(self, name: str) -> None:
        self._scheduler.after((name, self.refresh), 0, partial(self.refresh, name))

    async def _follow_house(self) -> None:
        while await self._outdated.wait():
            self._outdated.clear()
            spent = 0.0
            for name in list(self.in_force):
                if bound := self.in_force.get(name):
                    started = time.thread_time()
                    bound.bind()
                    self._attach(bound)
                    spent += time.thread_time() - started
                    await asyncio.sleep(0)
                    spent += await self._sweep_gradually(bound, bound.to_sweep())
            self.alerts.publish()
            # However often devices are described anew, this takes a small share of the time.
            await asyncio.sleep(min(spent * 4, 1))

    def _sweep(self, bound: BoundRule, live: bool = False) -> None:
        """Test all of a rule's subjects. A rule may test the whole house, and events must not wait for that."""
        subjects = bound.to_sweep()
        self._evaluator.sweep(bound, subjects[:_TESTS_AT_ONCE], live)
        if rest := subjects[_TESTS_AT_ONCE:]:
            self._tasks.spawn(self._sweep_gradually(bound, rest, live))

    async def _sweep_gradually(self, bound: BoundRule, subjects: Sequence[str], live: bool = False) -> float:
        """Return the seconds of work."""
        spent = 0.0
        for first in range(0, len(subjects), _TESTS_AT_ONCE):
            started = time.thread_time()
            if self.in_force.get(bound.rule.name) is bound:
                self._evaluator.sweep(bound, subjects[first : first + _TESTS_AT_ONCE], live)
            spent += time.thread_time() - started
            await asyncio.sleep(0)
        return spent

    def _attach(self, bound: BoundRule) -> None:
        """Take up what a rule's names and selection mean now."""
        self.repository.remember(bound.rule, bound.names)
        self._index.place(bound)
        for subject in [each for each in bound.matches if self._is_void(bound, each)]:
            self._evaluator.withdraw(bound, subject)
        bound.forget_absent()
        self._warn(bound)

    def _warn(self, bound: BoundRule) -> None:
        """Say what is wrong with a rule, unless a controller that is away may have what it lacks."""
        rule, context = bound.rule, self.context
        missing = [each for each in bound.unresolved if isinstance(each, TargetLost) or context.knows_all_devices]
        if missing:
            causes = " ".join(dict.fromkeys(map(str, missing[:3])))
            text = f"The rule '{rule.name}' lacks a device. {causes} Edit the rule, and name the device that is meant."
            context.problems.report(_loss(rule), text, tell_after=TELL_LOSS_AFTER)
        elif not bound.unresolved:
            context.problems.settle(_loss(rule))
        if all(status.online for status in context.registry.controllers.values()):
            before, bound.warnings = bound.warnings, [] if missing else find_warnings(context, bound)
            if bound.warnings and bound.warnings != before:
                log.warning("The rule %r: %s", rule.name, " ".join(bound.warnings))

    def _is_void(self, bound: BoundRule, subject: str) -> bool:
        """Say whether what a match is about has gone from its rule, as against not having answered yet."""
        registry = self.context.registry
        if subject == HOUSE and bound.rule.own_fields:
            return True
        present = {HOUSE, *bound.controllers, *(entity.id for entity in bound.involved(subject))}
        for each in {subject, *self.alerts.entities_of(bound.rule.name, subject)} - present:
            status = registry.controllers.get(each.partition(".")[0])
            if status is None or status.online or each in registry.everything:
                return True
        return False

    def _on_change(self, change: Change) -> None:
        for bound in self._index.concerned_by(change):
            triggers = _triggers(bound, change)
            changes = bound.rule.changes
            if changes and (changed := [each for each in triggers if any(map(bound.reader(each), changes))]):
                self._evaluator.occur(bound, changed, self._timing_of(change))
            else:
                for trigger in triggers:
                    self._evaluator.test(bound, trigger, bound.is_live(trigger.subject, change))

    def _timing_of(self, change: Change) -> Timing:
        if not (change.resync or change.changed.get(AVAILABLE)):
            return Timing.ON_TIME
        status = self.context.registry.controllers.get(change.entity.controller)
        gap_is_known = status and not status.online and status.reason != CONNECTING
        return Timing.after_gap(self._now() - status.since) if status and gap_is_known else Timing.LATE

    def _on_event(self, event: Event) -> None:
        for bound in dict.fromkeys(self._index.find(event.entity.id, (EVENT,))):
            self._evaluator.occur(bound, _triggers(bound, event), Timing.ON_TIME)

    def _on_status(self, status: Status) -> None:
        name, before = status.controller, self._statuses.get(status.controller)
        self._statuses[name] = status
        if status.online:
            self._outdated.set()
            if name not in self._listening or (before and status.since - before.since > SHORT_OUTAGE):
                self._listening[name] = status.since

        def test() -> None:
            for bound in list(self.in_force.values()):
                if name in bound.controllers:
                    self._evaluator.test(bound, Trigger(name), live=bool(before and before.online))
                if bound.fields & OUTAGE_FIELDS and bound.named:
                    self._sweep(bound)

        # A moment later, by when a controller that was taken out of the config is gone rather than offline.
        self._scheduler.after(status, 0, test)

    def _on_clock_set(self, jump: float) -> None:
        """The clock was set or the machine slept. No device fell silent, and any window may have turned."""
        self._listening |= dict.fromkeys(self._listening, self._now())
        self._evaluator.shift(self.in_force.values(), jump)
        if jump < -SMALL_CLOCK_STEP:
            self._last_due.clear()
        for bound in self.in_force.values():
            self._plan_window(bound)
            if jump < 0:
                self._plan_run(bound)

    def _plan_window(self, bound: BoundRule, due: float | None = None, sweep: bool = True) -> None:
        if window := bound.rule.window:
            now, home = self._now(), self.context.home
            was, bound.in_window = bound.in_window, window.holds(now, home)
            edge = window.next_edge(now, home)
            self._scheduler.at((bound, _WINDOW), edge, partial(self._plan_window, bound, edge))
            if sweep and was != bound.in_window:
                if not (live := due is not None and now - due < LATE_AFTER):
                    bound.idle -= bound.blocked  # It did not open in the course of the day, so nothing has happened.
                self._sweep(bound, live)

    def _plan_run(self, bound: BoundRule) -> None:
        if schedule := bound.rule.schedule:
            after = max(self._now(), self._last_due.get(bound.rule.name, 0))
            bound.next_run = due = schedule.next_run(after, self.context.home)
            self._scheduler.at((bound, _SCHEDULE), due, partial(self._run_due, bound, due or 0))

    def _run_due(self, bound: BoundRule, due: float) -> None:
        self._last_due[bound.rule.name] = due
        self._plan_run(bound)
        self._evaluator.saved.save(bound)
        self._run_at(bound, due, Timing.ON_TIME if self._now() - due < LATE_AFTER else _overdue(bound.rule))

    async def _run_missed(self, bound: BoundRule, due: float) -> None:
        """A run on a set date has no next time, so it is not left out for having come while the hub was stopped."""
        await self.runner.controllers_tried()
        self._run_at(bound, due, Timing.after_gap(self._now() - due))

    def _run_at(self, bound: BoundRule, due: float, timing: Timing) -> None:
        if bound.rule.window:  # It may open at this very moment.
            bound.in_window = bound.rule.window.holds(due, self.context.home)
        self._evaluator.occur(bound, map(Trigger, bound.subjects()), timing)

    def _plan_silence_check(self, bound: BoundRule, sweep: bool = False) -> None:
        """Nothing announces a silence, nor a device that repeats itself, so these are looked for."""
        if silences := bound.rule.silences:
            again = partial(self._plan_silence_check, bound, sweep=True)
            self._scheduler.after((bound, _SILENCE), min(max(min(silences) / 10, 0.1), 30), again)
            if sweep:
                self._sweep(bound, live=True)

    def _now(self) -> float:
        return self.context.registry.clock()


def _triggers(bound: BoundRule, source: Change | Event) -> list[Trigger]:
    named = bound.named and source.entity in bound.named.values()
    subjects: Iterable[str] = bound.subjects() if named else (source.entity.id,)
    return [Trigger(subject, source) for subject in subjects]


def _overdue(rule: Rule) -> Timing:
    """A daily run that the clock has jumped over is left to its next time."""
    return Timing.LATE if rule.schedule and not rule.schedule.repeats else Timing.UNSEEN


def _is_due(rule: Rule, at: float, context: RuleContext) -> bool:
    """The rule may have been edited while the hub was stopped."""
    return rule.schedule is not None and rule.schedule.next_run(at - 1, context.home) == at


def _loss(rule: Rule) -> str:
    return f"rule_target:{rule.name}"
