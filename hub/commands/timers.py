"""Stored moves for later: delays, and the reverts that end a `duration`."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from msgspec import Struct, field
from msgspec.structs import replace

from hub.access import Caller, Scope
from hub.audit import Audit
from hub.entities.guards import Guards
from hub.entities.registry import Registry
from hub.errors import LintelError, Refused, StoreError
from hub.model import Change, Entity, Intent, State
from hub.store import Store
from hub.tasks import Tasks
from hub.tokens import Tokens
from hub.values import agrees

MAX_TIMERS = 5000
LATE_AFTER = 60.0
WAIT_FOR_CONTROLLER = 600.0
ECHOES_END_WITHIN = 2.0
_CLOCK_CHECK = 10.0  # The wall clock may jump while a timer sleeps.


class Timer(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    entity_id: str
    intent: Intent
    made: float
    due: float
    caller: Caller
    duration: float | None = None
    holds: State | None = None
    """For a revert: the state that it ends. If someone changes that, the revert is dropped."""

    @property
    def for_record(self) -> dict[str, object]:
        return {"target": self.entity_id, "does": self.intent, "set_by": self.caller.command}


class Timers:
    def __init__(
        self,
        registry: Registry,
        store: Store,
        tokens: Tokens,
        audit: Audit,
        guards: Guards,
        run: Callable[[Entity, Timer], Awaitable[object]],
    ) -> None:
        self._registry = registry
        self._tokens = tokens
        self._audit = audit
        self._guards = guards
        self._run = run
        self._stored = store.documents("timers", Timer)
        self._tasks = Tasks()
        self._waiting: dict[str, tuple[Timer, asyncio.Task[None]]] = {}
        self._reverts: dict[str, list[Timer]] = {}
        """By entity id, oldest first. There are two while a command is replacing an earlier one's."""

    def start(self) -> None:
        self._registry.changed.subscribe(self._notice)
        for timer in self._stored.values():
            self._arm(timer, overdue=timer.due < time.time())

    async def close(self) -> None:
        await self._tasks.close()

    def all(self) -> list[Timer]:
        return sorted((timer for timer, _ in self._waiting.values()), key=lambda timer: timer.due)

    def revert_of(self, entity_id: str) -> Timer | None:
        return self._reverts[entity_id][-1] if entity_id in self._reverts else None

    async def add(self, timers: Sequence[Timer]) -> None:
        if not timers:
            return
        if len(self._waiting) + len(timers) > MAX_TIMERS:
            raise Refused(f"That would make more than {MAX_TIMERS} timers, which is the limit. Cancel some.")
        await self._stored.put_all({timer.id: timer for timer in timers})
        for timer in timers:
            self._arm(timer, overdue=False)

    async def cancel(self, caller: Caller, timer: Timer) -> bool:
        """Drop a timer if this caller may: cancelling a relock leaves a door open, so others' are for an admin."""
        if timer.caller.label != caller.label and caller.scope is not Scope.ADMIN:
            return False
        await self.drop(timer, f"Cancelled by {caller.label}.")
        return True

    def drop(self, timer: Timer, reason: str | None) -> asyncio.Task[None]:
        """Stop a timer at once. The task that is returned ends when that is stored."""
        if waiting := self._disarm(timer):
            waiting.cancel()
            if reason:
                self._record(timer, "dropped", reason)
        return self._tasks.spawn(self._stored.delete(timer.id))

    def _arm(self, timer: Timer, overdue: bool) -> None:
        self._waiting[timer.id] = timer, self._tasks.spawn(self._wait(timer, overdue))
        if timer.holds is not None:
            self._reverts.setdefault(timer.entity_id, []).append(timer)

    def _disarm(self, timer: Timer) -> asyncio.Task[None] | None:
        if others := [other for other in self._reverts.pop(timer.entity_id, ()) if other is not timer]:
            self._reverts[timer.entity_id] = others
        return self._waiting.pop(timer.id)[1] if timer.id in self._waiting else None

    def _notice(self, change: Change) -> None:
        timer = self.revert_of(change.entity.id)
        if timer and not (change.cause and change.cause.command == timer.caller.command) and _upsets(change, timer):
            self.drop(timer, "Someone changed it since.")

    async def _wait(self, timer: Timer, overdue: bool) -> None:
        while (left := timer.due - time.time()) > 0:
            await asyncio.sleep(min(left, _CLOCK_CHECK))
        patience = time.monotonic() + WAIT_FOR_CONTROLLER
        while self._awaits_controller(timer) and time.monotonic() < patience:
            await asyncio.sleep(0.1)
        entity = self._registry.everything.get(timer.entity_id)
        safe = entity is not None and self._guards.is_safe(entity, timer.intent)
        late = overdue or time.time() - timer.due > LATE_AFTER
        self._disarm(timer)
        with suppress(StoreError):
            if not safe:  # Forgotten first: a crash may lose it, but never repeats it.
                await self._stored.delete(timer.id)
            if entity is None:
                self._record(timer, "missed", "The entity is gone.")
            elif late and not safe:
                self._record(timer, "missed", "It is overdue, and a late timer only turns off, closes or locks.")
            else:
                await self._fire(entity, replace(timer, duration=None) if late else timer, safe)
            await self._stored.delete(timer.id)

    def _awaits_controller(self, timer: Timer) -> bool:
        """Only a move towards safety waits. After a crash, the entity itself may be unknown until it connects."""
        status = self._registry.controllers.get(timer.entity_id.partition(".")[0])
        entity = self._registry.everything.get(timer.entity_id)
        return bool(status and not status.online and (entity is None or self._guards.is_safe(entity, timer.intent)))

    async def _fire(self, entity: Entity, timer: Timer, safe: bool) -> None:
        # What was opened for a while is shut again, whatever has become of whoever opened it.
        if safe and timer.holds is not None:
            timer = replace(timer, caller=replace(timer.caller, approved=timer.caller.approved | {entity.id}))
        else:
            caller = self._tokens.renew(timer.caller)
            if caller is None or not caller.sees(entity):
                self._record(timer, "missed", "Its token is no longer valid, or no longer reaches the entity.")
                return
            timer = replace(timer, caller=caller)
        with suppress(LintelError):  # The road has recorded the refusal.
            await self._run(entity, timer)

    def _record(self, timer: Timer, outcome: str, reason: str) -> None:
        self._audit.append(self._audit.begin(timer.caller, "timer", timer.for_record), outcome, {"reason": reason})


def _upsets(change: Change, timer: Timer) -> bool:
    """Say whether a change leaves the entity other than the timer's own command left it."""
    entity, holds = change.entity, timer.holds or {}
    if entity.state.get("moving"):
        return False
    arrived = change.previous.get("moving")
    settled = not (change.resync or arrived) and time.time() - timer.made > ECHOES_END_WITHIN
    return any(
        not agrees(entity.device.fields.get(name), holds[name], value) if name in holds else settled
        for name, value in (entity.state if arrived else change.changed).items()
        if value is not None and (name in holds or name in entity.writable)
    )
