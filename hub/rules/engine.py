"""Keeps the rules in force, and has each tested when its devices change."""

import asyncio
import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

from hub.conditions.binding import AVAILABLE, TargetLost, knows_all_devices
from hub.entities.registry import Status
from hub.model import Change, Event
from hub.rules.bound_rule import HOUSE, BoundRule, Trigger
from hub.rules.condition_timing import Timing
from hub.rules.context import RuleContext
from hub.rules.evaluation import Evaluator
from hub.rules.index import RuleIndex
from hub.rules.repository import Entry, RuleRepository
from hub.rules.revoked_authors import RevokedAuthors
from hub.rules.rule import EVENT, OUTAGE_FIELDS, Rule
from hub.rules.scheduling import RuleScheduler
from hub.rules.warnings import find_warnings
from hub.signals import Signal
from hub.supervisor import CONNECTING
from hub.tasks import take_turns

log = logging.getLogger(__name__)

SHORT_OUTAGE = 60.0
"""After a longer one, silence is counted afresh."""
REPORT_LOSS_AFTER = 5.0
_RULES_AT_ONCE = 10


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
        self.runner = self._evaluator.runner
        self._index = RuleIndex()
        self._scheduler = context.scheduler
        self._times = RuleScheduler(context, self._evaluator)
        self._revoked = RevokedAuthors(context, self.repository)
        self._statuses: dict[str, Status] = {}
        self._listening: dict[str, float] = {}
        self._reloading: dict[str, None] = {}
        self._outdated, self._connected = asyncio.Event(), asyncio.Event()
        registry = context.registry
        self._subscriptions = [
            registry.changed.subscribe(self._on_change),
            registry.events.subscribe(self._on_event),
            registry.connections.subscribe(self._on_status),
            registry.described.subscribe(lambda _: self._outdated.set()),
            registry.removed.subscribe(lambda _: self._outdated.set()),
        ]

    def start(self) -> None:
        self._evaluator.read_clock()
        self._scheduler.when_clock_is_set(self._on_clock_set)
        self.context.tasks.spawn(self._follow_house())

    def configure(self, rules: Sequence[Rule], settle: float) -> None:
        """Take up the config's rules. The first call, after `start`, also resumes the stored ones."""
        self.alerts.settle = settle
        evaluator, before = self._evaluator, list(self.repository.entries)
        self.repository.configure(rules, at_start=not self.configured)
        names = dict.fromkeys((*self.repository.entries, *before, *self.alerts.by_rule, *evaluator.saved.by_rule))
        if self.configured:
            self._reload(names)
            return
        # All at once, since each rule must know its devices' last readings before a controller reports new ones.
        for name in names:
            self.refresh(name)
        evaluator.leases.release_unwanted(self.context.commands.timers.owners())
        self.runner.keep_only(self.repository.entries)
        self.alerts.publish()
        self.configured = True
        self.refreshed.emit(None)
        self._outdated.set()

    async def close(self) -> None:
        for unsubscribe in self._subscriptions:
            unsubscribe()
        self._scheduler.close()
        await self.context.tasks.close()
        for bound in self.in_force.values():
            self._evaluator.saved.save(bound, stopped_at=self._evaluator.now())

    def bind(self, entry: Entry, rewritten: Collection[str] = ()) -> BoundRule:
        """Tie a rule to the house, without putting it in force."""
        names = self.repository.bindings(entry, rewritten)
        return BoundRule(self.context, entry.rule, entry.author, names, self._listening)

    def refresh(self, name: str, anew: bool = False) -> None:
        """Bring one rule into line with the repository. `anew` says that the same text may mean other devices now."""
        evaluator, entry, old = self._evaluator, self.repository.entries.get(name), self.in_force.get(name)
        wanted = entry if entry and not self.repository.why_off(entry) else None
        if old and wanted and not anew and wanted[:2] == (old.rule, old.author):
            self.alerts.restore(name, old)  # The channels may be new.
            self._times.plan_again(old)
            return
        kept = evaluator.leases.owners_of(old) if old else ()
        if old:
            self._retire(old)
        if wanted:
            self._put_in_force(self.bind(wanted), kept)
        else:
            self.alerts.restore(name, None)
            evaluator.saved.by_rule.pop(name, None)
            evaluator.leases.release_unwanted(kept)
        if not entry:
            self.runner.forget(name)
            self.context.decisions.pop(name, None)
        self._revoked.check_soon()
        self.refreshed.emit(name)

    def _reload(self, names: Iterable[str] = ()) -> None:
        """Refresh these rules, a few in each turn of the loop."""
        self._reloading |= dict.fromkeys(names)
        for name in list(islice(self._reloading, _RULES_AT_ONCE)):
            del self._reloading[name]
            self.refresh(name)
        if self._reloading:
            self._scheduler.after(self._reload, 0, self._reload)
        else:
            self._outdated.set()

    def _put_in_force(self, bound: BoundRule, kept_before: Iterable[str]) -> None:
        evaluator, rule, at_start = self._evaluator, bound.rule, not self.configured
        self.in_force[rule.name] = bound
        evaluator.saved.resume(bound, at_start)
        if not at_start:  # What already holds is kept at once, though it is no occasion for `then`.
            bound.saved_at = evaluator.now() + 1
        if rule.raises_alerts:  # It may have been given a channel, which is to hear of what holds.
            bound.matches = {key: match for key, match in bound.matches.items() if self.alerts.is_open(rule.name, key)}
        self.alerts.restore(rule.name, bound)
        evaluator.leases.add(bound)
        evaluator.leases.release_unwanted(kept_before)
        self._times.add(bound, at_start)
        self._attach(bound)
        evaluator.test_all(bound)
        evaluator.saved.save(bound)

    def _retire(self, bound: BoundRule) -> None:
        del self.in_force[bound.rule.name]
        self._index.remove(bound)
        self._evaluator.retire(bound)
        if (entry := self.repository.entries.get(bound.rule.name)) is None or entry.rule != bound.rule:
            self.runner.reset(bound.rule.name)
        self.context.problems.settle(_loss(bound.rule))
        self._times.remove(bound)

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
            self._connected.clear()
            spent = await take_turns(self._bind_again())
            self.alerts.publish()
            # However often devices are described anew, this takes a small share of the time. But a controller that
            # connects ends the rest, since no rule acts on a device that it has not been bound to.
            with suppress(TimeoutError):
                async with asyncio.timeout(min(spent * 4, 1)):
                    await self._connected.wait()

    def _bind_again(self) -> Iterator[None]:
        for name in list(self.in_force):
            if bound := self.in_force.get(name):
                bound.bind()
                self._attach(bound)
                yield
                yield from self._evaluator.test_in_steps(bound, bound.to_test())

    def _attach(self, bound: BoundRule) -> None:
        """Take up what a rule's names and selection mean now."""
        self.repository.remember(bound.rule, bound.names)
        self._index.place(bound)
        for subject in [each for each in bound.matches if self._is_void(bound, each)]:
            self._evaluator.withdraw(bound, subject)
        self._warn(bound)

    def _warn(self, bound: BoundRule) -> None:
        """Say what is wrong with a rule, unless a controller that is away may have what it lacks."""
        rule, context = bound.rule, self.context
        is_certain = bound.unresolved and knows_all_devices(context.registry)
        missing = [each for each in bound.unresolved if is_certain or isinstance(each, TargetLost)]
        if missing:
            causes = " ".join(dict.fromkeys(map(str, missing[:3])))
            text = f"The rule '{rule.name}' lacks a device. {causes} Edit the rule, and name the device that is meant."
            context.problems.report(_loss(rule), text, tell_after=REPORT_LOSS_AFTER)
        elif not bound.unresolved:
            context.problems.settle(_loss(rule))
        if all(status.online for status in context.registry.controllers.values()):
            before, bound.warnings = bound.warnings, [] if missing else find_warnings(context, bound)
            if bound.warnings and bound.warnings != before:
                log.warning("The rule %r: %s", rule.name, " ".join(bound.warnings))

    def _is_void(self, bound: BoundRule, subject: str) -> bool:
        """Say whether what a match is about has gone from its rule, as against not having answered yet."""
        registry = self.context.registry
        if subject in bound.members and not bound.rule.names_entities:
            return False
        if subject == HOUSE and bound.rule.own_fields:
            return True
        present = {HOUSE, *bound.controllers, *(entity.id for entity in bound.involved(subject))}
        alert = self.alerts.get(bound.rule.name, subject)
        for each in {subject, *(alert.entities if alert else ())} - present:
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
        registry = self.context.registry
        status = registry.controllers.get(change.entity.controller)
        gap_is_known = status and not status.online and status.reason != CONNECTING
        return Timing.after_gap(registry.clock() - status.since) if status and gap_is_known else Timing.LATE

    def _on_event(self, event: Event) -> None:
        for bound in dict.fromkeys(self._index.find(event.entity.id, (EVENT,))):
            self._evaluator.occur(bound, _triggers(bound, event), Timing.ON_TIME)

    def _on_status(self, status: Status) -> None:
        name, before = status.controller, self._statuses.get(status.controller)
        self._statuses[name] = status
        if status.online:
            self._outdated.set()
            self._connected.set()
            if name not in self._listening or (before and status.since - before.since > SHORT_OUTAGE):
                self._listening[name] = status.since

        def test() -> None:
            for bound in list(self.in_force.values()):
                if name in bound.controllers:
                    self._evaluator.test(bound, Trigger(name), live=bool(before and before.online))
                if bound.fields & OUTAGE_FIELDS and bound.named:
                    self._evaluator.test_all(bound)

        # A moment later, by when a controller that was taken out of the config is gone rather than offline.
        self._scheduler.after(status, 0, test)

    def _on_clock_set(self, jump: float) -> None:
        """The clock was set or the machine slept. No device fell silent, and any window may have turned."""
        self._listening |= dict.fromkeys(self._listening, self.context.now())
        self._times.follow_clock(jump)
        self._evaluator.shift(self.in_force.values(), jump)
        self._reload(self.in_force)


def _triggers(bound: BoundRule, source: Change | Event) -> list[Trigger]:
    named = bound.named and source.entity in bound.named.values()
    subjects: Iterable[str] = bound.subjects() if named else (source.entity.id,)
    return [Trigger(subject, source) for subject in subjects]


def _loss(rule: Rule) -> str:
    return f"rule_target:{rule.name}"
