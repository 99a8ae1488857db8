"""Tests rules as the house changes and as time passes, and sets off their alerts and commands."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from functools import partial

from hub.entities.registry import Status
from hub.model import Change, Entity, Event
from hub.notices import Occasion
from hub.rules.actions import Actor
from hub.rules.alerts import Alerts
from hub.rules.bound_rule import HOUSE, BoundRule
from hub.rules.context import RuleContext
from hub.rules.index import RuleIndex
from hub.rules.matching import LATE_AFTER, advance, judge
from hub.rules.repository import Entry, RuleRepository
from hub.rules.rule import EVENT, OUTAGE_FIELDS, Rule
from hub.scheduler import Scheduler
from hub.tasks import Tasks

SHORT_OUTAGE = 60.0
"""After a longer one, silence is counted afresh."""


class RuleEngine:
    def __init__(self, context: RuleContext) -> None:
        self.repository = RuleRepository(context)
        self.alerts = Alerts(context, self._in_force)
        self.actor = Actor(context)
        self.watches: dict[str, BoundRule] = {}
        """The rules in force, by name."""
        self.context = context
        self._notifier = context.notifier
        self._routes = RuleIndex()
        self._scheduler = Scheduler(self._now)
        self._statuses: dict[str, Status] = {}
        self._listening: dict[str, float] = {}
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

    def configure(self, rules: Sequence[Rule], settle: float) -> None:
        self.alerts.settle = settle
        self.repository.configure(rules)
        for watch in self.watches.values():  # The zone or the place may be new.
            self._keep_window(watch)
            self._keep_schedule(watch)
        self.refresh()
        self._outdated.set()

    def start(self) -> None:
        self._tasks.spawn(self._follow_house())
        self._scheduler.when_clock_is_set(self._on_clock_set)

    async def close(self) -> None:
        for unsubscribe in self._subscriptions:
            unsubscribe()
        self._scheduler.close()
        self.alerts.close()
        await self._tasks.close()
        await self.actor.close()

    def watch(self, entry: Entry) -> BoundRule:
        """Tie a rule to the house, without putting it in force."""
        watch = BoundRule(self.context, entry.rule, entry.author, self._listening)
        watch.bind()
        return watch

    def refresh(self) -> None:
        """Bring the rules in force into line with the book. A rule that is unchanged carries on."""
        wanted = {name: entry for name, entry in self.repository.entries.items() if not self.repository.why_off(entry)}
        before = dict(self.watches)
        for name, watch in before.items():
            if name not in wanted or wanted[name][:2] != (watch.rule, watch.author):
                self._retire(watch)
        fresh = [self.watch(entry) for name, entry in wanted.items() if name not in self.watches]
        self.watches |= {watch.rule.name: watch for watch in fresh}
        for name in self.actor.last_runs.keys() - self.repository.entries.keys():
            self.actor.forget(name)
        self.alerts.restore(self.watches.values())
        for watch in fresh:
            self._keep_window(watch)
            self._keep_schedule(watch)
            self._keep_listening(watch)
            self._settle_in(watch)
        self.alerts.publish()

    def _retire(self, watch: BoundRule) -> None:
        del self.watches[watch.rule.name]
        self._routes.remove(watch)
        self.actor.forget(watch.rule.name)
        for key in (*watch.matches, self._keep_window, self._keep_schedule, self._keep_listening):
            self._scheduler.cancel((watch, key))

    def _in_force(self, name: str) -> BoundRule | None:
        """A token is revoked by another process, so it is looked up whenever its rule is about to do something."""
        if (entry := self.repository.entries.get(name)) and not self.repository.why_off(entry):
            return self.watches.get(name)
        self._scheduler.after(self.refresh, 0, self.refresh)
        return None

    async def _follow_house(self) -> None:
        while await self._outdated.wait():
            self._outdated.clear()
            spent = 0.0
            for name in list(self.watches):
                if watch := self.watches.get(name):
                    started = time.thread_time()
                    watch.bind()
                    self._settle_in(watch)
                    spent += time.thread_time() - started
                    await asyncio.sleep(0)
            self.alerts.publish()
            # However often devices are described anew, this takes a small share of the time.
            await asyncio.sleep(min(spent * 4, 1))

    def _settle_in(self, watch: BoundRule) -> None:
        self._routes.place(watch)
        for subject in [each for each in watch.matches if self._is_void(watch, each)]:
            del watch.matches[subject]
            self._scheduler.cancel((watch, subject))
            self.alerts.withdraw(watch.rule.name, subject)
        self._sweep(watch, live=False)
        watch.reconsider()

    def _is_void(self, watch: BoundRule, subject: str) -> bool:
        """Say whether what a match is about has gone from its rule, as against not having answered yet."""
        registry = self.context.registry
        present = {HOUSE, *watch.controllers, *(entity.id for entity in watch.involved(subject))}
        for each in {subject, *self.alerts.entities_of(watch.rule.name, subject)} - present:
            status = registry.controllers.get(each.partition(".")[0])
            if status is None or status.online or each in registry.everything:
                return True
        return False

    def _on_change(self, change: Change) -> None:
        for watch in self._routes.find(change.entity.id, change.changed):
            if watch.unmoved_by(change.entity):
                continue
            chain = change.cause.chain if change.cause else ()
            for subject in _concerned(watch, change.entity):
                self._test(watch, subject, watch.witnessed(subject, change), chain)

    def _on_event(self, event: Event) -> None:
        for watch in dict.fromkeys(self._routes.find(event.entity.id, (EVENT,))):
            self._occur(watch, _concerned(watch, event.entity), live=True, event=event)

    def _on_status(self, status: Status) -> None:
        name, before = status.controller, self._statuses.get(status.controller)
        self._statuses[name] = status
        if status.online:
            self._outdated.set()
            if name not in self._listening or (before and status.since - before.since > SHORT_OUTAGE):
                self._listening[name] = status.since

        def test() -> None:
            for watch in list(self.watches.values()):
                if name in watch.controllers and not watch.rule.momentary:
                    self._test(watch, name, live=bool(before and before.online))
                if watch.fields & OUTAGE_FIELDS and (status.online or watch.named):
                    self._sweep(watch, live=False)

        # A moment later, by when a controller that was taken out of the config is gone rather than offline.
        self._scheduler.after(status, 0, test)

    def _sweep(self, watch: BoundRule, live: bool) -> None:
        if not watch.rule.momentary:
            for subject in dict.fromkeys((*watch.matches, *watch.subjects())):
                self._test(watch, subject, live)

    def _test(self, watch: BoundRule, subject: str, live: bool = False, chain: tuple[str, ...] = ()) -> None:
        rule, before = watch.rule, watch.matches.get(subject)
        holds = judge(rule, before, watch.reader(subject))
        if not (holds or before):
            return
        if subject in watch.controllers:
            status = self.context.registry.controllers.get(subject)
            holds = False if status and status.online else holds
        elif not (before or subject == HOUSE or (subject in watch.members and watch.suits(watch.members[subject]))):
            return
        match = advance(rule, before, holds, self._now(), watch.allowed, live)
        waiting = match and not match.met and self._now() < match.since + rule.hold
        if not waiting:
            self._scheduler.cancel((watch, subject))
        elif match and (watch, subject) not in self._scheduler:
            self._scheduler.at((watch, subject), match.since + rule.hold, partial(self._test, watch, subject))
        if match == before or self._in_force(rule.name) is not watch:
            return
        if match:
            watch.matches[subject] = match
        else:
            del watch.matches[subject]
        if rule.raises_alerts:
            self.alerts.follow(watch, subject, match)
        if match and match.met:
            self._fire(watch, [subject], match.since, match.live, chain)

    def _occur(self, watch: BoundRule, subjects: Iterable[str], live: bool, event: Event | None = None) -> None:
        met = [each for each in subjects if watch.allowed and judge(watch.rule, None, watch.reader(each, event))]
        if met and self._in_force(watch.rule.name):
            self._fire(watch, met, self._now(), live, (), event)

    def _fire(
        self,
        watch: BoundRule,
        subjects: list[str],
        since: float,
        live: bool,
        chain: tuple[str, ...],
        event: Event | None = None,
    ) -> None:
        rule = watch.rule
        if rule.once:
            if rule.then and not live:
                return
            self.repository.stop(rule, "It was to fire once, and has.")
            self._scheduler.after(self.refresh, 0, self.refresh)
        self.context.metrics.counters["rules_fired_total"] += 1
        for subject in subjects if rule.notify and not rule.raises_alerts else ():
            self._notifier.send(watch.notice(subject, since, Occasion.ALERT, event, live=live), rule.notify)
        if rule.then and live:
            self.actor.act(watch, subjects, chain)

    def _keep_window(self, watch: BoundRule, live: bool = False) -> None:
        if window := watch.rule.window:
            now, home = self._now(), self.context.home
            was, watch.allowed = watch.allowed, window.holds(now, home)
            edge = window.next_edge(now, home)
            again = lambda: self._keep_window(watch, live=self._now() - edge < LATE_AFTER)  # noqa: E731
            self._scheduler.at((watch, self._keep_window), edge, again)
            if was != watch.allowed:
                self._sweep(watch, live)

    def _keep_schedule(self, watch: BoundRule, due: float | None = None) -> None:
        if schedule := watch.rule.schedule:
            upcoming = schedule.next_run(self._now(), self.context.home)
            self._scheduler.at((watch, self._keep_schedule), upcoming, partial(self._keep_schedule, watch, upcoming))
            if due is not None:
                if watch.rule.window:  # It may open at this very moment.
                    watch.allowed = watch.rule.window.holds(due, self.context.home)
                self._occur(watch, watch.subjects(), live=self._now() - due < LATE_AFTER)

    def _keep_listening(self, watch: BoundRule, sweep: bool = False) -> None:
        """Nothing announces a silence, nor a device that repeats itself, so these are looked for."""
        if silences := watch.rule.silences:
            again = partial(self._keep_listening, watch, sweep=True)
            self._scheduler.after((watch, self._keep_listening), min(max(min(silences) / 10, 0.1), 30), again)
            if sweep:
                self._sweep(watch, live=True)

    def _on_clock_set(self, jump: float) -> None:
        """When the clock was set or the machine slept, no device fell silent, and any window may have turned."""
        self._listening |= dict.fromkeys(self._listening, self._now())
        for watch in self.watches.values():
            self._keep_window(watch)
            if jump < 0:
                self._keep_schedule(watch)

    def _now(self) -> float:
        return self.context.registry.clock()


def _concerned(watch: BoundRule, entity: Entity) -> Iterable[str]:
    return watch.subjects() if watch.named and entity in watch.named.values() else (entity.id,)


Engine = RuleEngine
