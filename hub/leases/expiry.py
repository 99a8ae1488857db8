"""Runs the timers that are due, again and again until the device confirms or a problem says why not."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from msgspec.structs import replace

from hub.access import Caller
from hub.entities.guarded_moves import Guards, is_guarded
from hub.entities.registry import Registry, Status
from hub.errors import LintelError
from hub.leases.decision import AFTER_RESTART, ON_TIME, Missed, Next, Situation, decide
from hub.leases.repository import Timers
from hub.leases.stack import leads_elsewhere
from hub.leases.timer_record import Timer
from hub.model import Entity
from hub.problems import Problems
from hub.scheduler import Scheduler, backoff
from hub.tasks import Tasks
from hub.tokens import Tokens

FIRST_RETRY, FIRST_RETRY_OF_A_MOTOR, MAX_RETRY = 0.5, 15.0, 300.0
PROBLEM_AFTER = 60.0


class Pipeline(Protocol):
    """What `TimerRunner` needs of the command pipeline."""

    def read(self, entity: Entity) -> Awaitable[bool]:
        """Read a device again, and say whether its controller answered."""

    def is_guarded(self, entity: Entity, timer: Timer) -> bool: ...

    def run_timer(self, entity: Entity, timer: Timer, caller: Caller, wanted: Callable[[], bool]) -> Awaitable[str]:
        """Make the move if it is still `wanted` in the entity's turn, and return what went wrong."""


@dataclass
class _Attempts:
    waits: Iterator[float]
    next_at: float = 0
    tried: bool = False
    trouble: str = ""


class TimerRunner:
    """Runs the timers that are due. Each ends in one of three ways: done, taken over by a person, or as a problem."""

    def __init__(
        self, timers: Timers, pipeline: Pipeline, registry: Registry, guards: Guards, tokens: Tokens, problems: Problems
    ) -> None:
        self._timers = timers
        self._pipeline = pipeline
        self._registry = registry
        self._guards = guards
        self._tokens = tokens
        self._problems = problems
        self._clock = asyncio.get_running_loop().time
        self._started = self._clock()
        self._attempts: dict[str, dict[str, _Attempts]] = {}
        """By entity and timer."""
        self._working: set[str] = set()
        self._scheduler = Scheduler()
        self._tasks = Tasks()
        timers.changed.subscribe(self._schedule_soon)
        timers.returned.subscribe(self._retry_now)
        registry.connections.subscribe(self._connected)

    async def close(self) -> None:
        self._scheduler.close()
        await self._tasks.close()

    def _connected(self, status: Status) -> None:
        for entity_id in self._attempts if status.online else ():
            if entity_id.partition(".")[0] == status.controller:
                self._retry_now(entity_id)

    def _retry_now(self, entity_id: str) -> None:
        for attempts in self._attempts.get(entity_id, {}).values():
            attempts.next_at = 0
        self._schedule_soon(entity_id)

    def _schedule_soon(self, entity_id: str) -> None:
        self._scheduler.after(entity_id, 0, partial(self._schedule, entity_id))

    def _schedule(self, entity_id: str) -> None:
        """Start on what is due, or sleep until something is."""
        self._drop_guarded_after_restart(entity_id)
        timers = self._timers.on(entity_id)
        attempts = self._attempts.pop(entity_id, {})
        if attempts := {timer.id: attempts[timer.id] for timer in timers if timer.id in attempts}:
            self._attempts[entity_id] = attempts
        self._watch_overdue(entity_id)
        waits = [self._wait(timer) for timer in timers if timer.due is not None]
        if not waits or entity_id in self._working:
            return
        if min(waits) > 0:
            self._scheduler.after(entity_id, max(min(waits), 0.001), partial(self._schedule, entity_id))
        else:
            self._working.add(entity_id)
            self._tasks.spawn(self._work(entity_id))

    def _wait(self, timer: Timer) -> float:
        attempts = self._attempts.get(timer.entity_id, {}).get(timer.id)
        return max(-self._lateness(timer), attempts.next_at - self._clock() if attempts else 0)

    def _lateness(self, timer: Timer) -> float:
        return -float("inf") if timer.due is None else self._timers.now() - timer.due

    def _drop_guarded_after_restart(self, entity_id: str) -> None:
        """The owner hears of it now, and not only when it would have been due."""
        entity = self._registry.everything.get(entity_id)
        for timer in self._timers.on(entity_id):
            restored = timer.id in self._timers.from_before_restart
            if entity and restored and _moves(entity, timer) and is_guarded(entity, timer.intent):
                self._miss(timer, AFTER_RESTART)

    def _watch_overdue(self, entity_id: str) -> None:
        key, oldest = f"owed:{entity_id}", max(self._timers.on(entity_id), key=self._lateness, default=None)
        self._scheduler.cancel(key)
        if oldest is None or self._lateness(oldest) < 0:
            self._problems.settle(key)
        # For a device that is gone, `decide` ends the timer with a problem of its own.
        is_gone = entity_id not in self._registry.everything and self._is_online(entity_id)
        if oldest is None or oldest.due is None or is_gone:
            return
        if (left := PROBLEM_AFTER - min(self._lateness(oldest), self._clock() - self._started)) > 0:
            self._scheduler.after(key, max(left, 0.001), partial(self._watch_overdue, entity_id))
            return
        text = f"{self._subject(oldest)} is overdue. The hub keeps trying; to stop that, cancel timer {oldest.id}."
        self._problems.report(key, text, entities=[entity_id], command=oldest.caller.command)

    async def _work(self, entity_id: str) -> None:
        try:
            if entity := self._registry.everything.get(entity_id):
                self._timers.hand_over(entity)
            for timer in sorted(self._timers.on(entity_id), key=self._lateness, reverse=True):
                if self._wait(timer) <= 0:
                    await self._attempt(timer.id, entity_id)
        finally:
            self._working.remove(entity_id)
            self._schedule_soon(entity_id)

    async def _attempt(self, timer_id: str, entity_id: str) -> None:
        entity = self._registry.everything.get(entity_id)
        attempts = self._attempts.setdefault(entity_id, {}).setdefault(
            timer_id, _Attempts(backoff(FIRST_RETRY, MAX_RETRY))
        )
        online = self._is_online(entity_id)
        try:
            decision = self._decide(timer_id, attempts, read=False)
            if entity and decision is Next.READ and await self._pipeline.read(entity):
                decision = self._decide(timer_id, attempts, read=True)
            if entity and decision is Next.WRITE:
                await self._write(entity, timer_id, attempts)
        finally:
            motor = attempts.tried and entity and "moving" in entity.state
            wait = max(next(attempts.waits), FIRST_RETRY_OF_A_MOTOR if motor else 0)
            attempts.next_at = self._clock() + (wait if online == self._is_online(entity_id) else 0)

    async def _write(self, entity: Entity, timer_id: str, attempts: _Attempts) -> None:
        if not (timer := self._timers.get(timer_id)):
            return

        def wanted() -> bool:
            unchanged = self._decide(timer_id, attempts, read=True) is Next.WRITE and self._is_same(timer)
            attempts.tried |= unchanged
            return unchanged

        if not (caller := self._caller(entity, timer)):
            self._miss(timer, "its token is no longer valid, or no longer reaches it")
            return
        late = self._lateness(timer)
        rest = replace(timer, duration=timer.duration - late) if timer.duration and late > ON_TIME else timer
        try:
            attempts.trouble = await self._pipeline.run_timer(entity, rest, caller, wanted)
        except LintelError as refusal:
            attempts.tried, attempts.trouble = True, str(refusal)

    def _is_same(self, timer: Timer) -> bool:
        return (current := self._timers.get(timer.id)) is not None and current.intent == timer.intent

    def _caller(self, entity: Entity, timer: Timer) -> Caller | None:
        """What was set for a while is put back, whatever has become of whoever set it, unless that is guarded."""
        if timer.is_lease and not self._pipeline.is_guarded(entity, timer):
            return replace(timer.caller, approved=timer.caller.approved | {entity.id})
        caller = self._tokens.renew(timer.caller)
        return caller if caller and caller.sees(entity) else None

    def _decide(self, timer_id: str, attempts: _Attempts, read: bool) -> Next:
        """Decide on a timer as it stands now, and end it if that is the decision."""
        timer = self._timers.get(timer_id)
        entity = self._registry.everything.get(timer.entity_id) if timer else None
        if entity and read:
            self._timers.review(entity)
            self._timers.hand_over(entity)
        if not (timer := self._timers.get(timer_id)) or self._lateness(timer) < 0:
            return Next.FINISH
        restored, online = timer_id in self._timers.from_before_restart, self._is_online(timer.entity_id)
        situation = Situation(
            entity=entity,
            online=online,
            late=self._lateness(timer),
            guarded=entity is not None and _moves(entity, timer) and self._pipeline.is_guarded(entity, timer),
            safe=entity is not None and self._guards.is_safe(entity, timer.intent),
            running_for=self._clock() - self._started if restored else None,
            read=read,
            tried=attempts.tried,
        )
        decision = decide(timer, situation)
        if isinstance(decision, Missed):
            self._miss(timer, decision.reason, attempts.trouble)
            return Next.FINISH
        if decision is Next.FINISH:
            self._timers.remove(timer)
        return decision

    def _is_online(self, entity_id: str) -> bool:
        """A controller that is no longer in the config counts as online, since nothing is gained by waiting."""
        status = self._registry.controllers.get(entity_id.partition(".")[0])
        return status is None or status.online

    def _miss(self, timer: Timer, reason: str, trouble: str = "") -> None:
        text = f"{self._subject(timer)} was not done, because {reason}. {trouble}".strip()
        self._timers.remove(timer)
        self._timers.record(timer, "missed", text)
        about = [timer.entity_id] if timer.entity_id in self._registry.everything else []
        advice = "Do it by hand if it is still wanted."
        self._problems.report(
            f"missed:{timer.id}", f"{text} {advice}", entities=about, command=timer.caller.command, lasting=True
        )

    def _subject(self, timer: Timer) -> str:
        entity = self._registry.everything.get(timer.entity_id)
        name, does = entity.name if entity else timer.entity_id, timer.intent
        what = does.action or ", ".join(f"{field} {str(value).lower()[:50]}" for field, value in does.state.items())
        return f"Putting {name} back ({what})" if timer.is_lease else f"The delayed move of {name} ({what})"


def _moves(entity: Entity, timer: Timer) -> bool:
    return not timer.is_lease or leads_elsewhere(entity, timer)
