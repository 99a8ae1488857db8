"""The leases and delayed moves that stand, and everything that ends one before its time."""

import asyncio
import time
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import contextmanager

import msgspec
from msgspec.structs import replace

from hub.access import Caller, Scope
from hub.audit import Audit
from hub.entities.guarded_moves import Guards
from hub.entities.registry import Registry
from hub.errors import Forbidden, Refused
from hub.intent_normalising import together
from hub.leases.stack import Stack
from hub.leases.timer_record import Timer
from hub.model import Change, Entity, Intent
from hub.scheduler import Scheduler
from hub.signals import Signal
from hub.store import Store
from hub.tasks import Tasks
from hub.values import is_near

MAX_TIMERS = 5000
ECHOES_END_WITHIN = 2.0
SAVE_TIMEOUT, SAVE_TIMEOUT_WHILE_FAILING = 3.0, 0.2
BY_HAND, BY_COMMAND = "Someone changed it since.", "A later command took over."

Replaced = dict[str, tuple[Timer | None, Timer | None]]
"""Each timer before and after a change, by id."""


class Timers:
    """Keeps the timers in memory, which is the truth, and in the store. `TimerRunner` acts on those that are due.

    Only an admin ends or postpones a relock. Every other lease gives way to whoever changes what it holds.
    """

    def __init__(self, registry: Registry, store: Store, audit: Audit, guards: Guards, busy: Container[str]) -> None:
        """`busy` holds the entities that the hub is writing to, whose readings are judged when it has finished."""
        self.changed: Signal[str] = Signal()
        """The timers of this entity are different."""
        self.taken_over: Signal[Timer] = Signal()
        """A person, or a command with no end, has ended this lease."""
        self.returned: Signal[str] = Signal()
        """This entity has timers, and is available again."""
        self._registry = registry
        self._store = store
        self._audit = audit
        self._guards = guards
        self._busy = busy
        self._stored = store.documents("timers", Timer)
        self._by_entity: dict[str, dict[str, Timer]] = {}
        for timer in self._stored.values():
            self._by_entity.setdefault(timer.entity_id, {})[timer.id] = timer
        self.from_before_restart = set(self._stored)
        self._echoes_until: dict[str, float] = {}
        self._keeping: Counter[str] = Counter()
        self._ends_when_kept: dict[str, float | None] = {}
        self._saving: asyncio.Task[bool] | None = None
        self._unsaved = False
        self._clock = asyncio.get_running_loop().time
        self._lead = time.time() - self._clock()
        self._scheduler = Scheduler()
        self._tasks = Tasks()

    def start(self) -> None:
        self._registry.changed.subscribe(self._notice)
        self._scheduler.when_clock_is_set(self._follow_clock)
        for timer in list(self._stored.values()):
            if (set_back := timer.made - self.now()) > 0:  # No lease grows longer than it was meant to be.
                self._put(_shifted(timer, -set_back))
        for entity_id in list(self._by_entity):
            self.changed.emit(entity_id)

    async def close(self) -> None:
        self._scheduler.close()
        await self._tasks.close()

    def now(self) -> float:
        """Return the time that timers go by. It runs with the monotonic clock, and they move with it if it is set."""
        return self._clock() + self._lead

    def all(self) -> list[Timer]:
        return sorted(self._stored.values(), key=lambda timer: (timer.due is None, timer.due))

    def get(self, timer_id: str) -> Timer | None:
        return self._stored.get(timer_id)

    def on(self, entity_id: str) -> list[Timer]:
        return list(self._by_entity.get(entity_id, {}).values())

    def stack(self, entity: Entity) -> Stack:
        leases = [timer for timer in self.on(entity.id) if timer.is_lease]
        return Stack(entity, self._guards, tuple(sorted(leases, key=lambda lease: (lease.rank, lease.made))))

    def of(self, owner: str) -> list[Timer]:
        return [timer for timer in self._stored.values() if timer.kept_for == owner]

    def owners(self) -> set[str]:
        return {timer.kept_for for timer in self._stored.values() if timer.kept_for}

    def commands(self) -> set[int]:
        """Return the commands that timers go back to, whose records must be kept."""
        return {timer.caller.command for timer in self._stored.values()}

    def extend(self, owner: str, seconds: float | None) -> None:
        """Let a rule's leases end after this long, or never. It also holds for those being taken just now."""
        now = self.now()
        due = None if seconds is None else now + seconds
        if owner in self._keeping:
            self._ends_when_kept[owner] = due
        for lease in self.of(owner):
            entity = self._registry.everything.get(lease.entity_id)
            if not lease.is_due(now):
                self._put(replace(lease, due=self.stack(entity).latest_end(lease, due) if entity else due))

    def release(self, owner: str) -> None:
        self.extend(owner, 0)

    @contextmanager
    def keeping(self, owner: str) -> Iterator[None]:
        self._keeping[owner] += 1
        self._ends_when_kept.pop(owner, None)
        try:
            yield
        finally:
            self._keeping -= Counter([owner])
            if owner not in self._keeping and owner in self._ends_when_kept:
                due = self._ends_when_kept.pop(owner)
                self.extend(owner, due and due - self.now())

    def add(self, timer: Timer) -> Replaced:
        self._check(timer)
        self._put(timer)
        return {timer.id: (None, timer)}

    def take(self, entity: Entity, lease: Timer, closing: Intent | None) -> Replaced:
        self._check(lease)
        stack = self.stack(entity)
        replaced = self.update(stack, stack.taken(lease, closing))
        self._expect_echoes(entity.id)
        return replaced

    def take_back(self, replaced: Replaced) -> None:
        """Undo `add` or `take`, for a write that was not made."""
        for before, after in replaced.values():
            if before and (after is None or after.id in self._stored):
                self._put(before)
            elif after:
                self.remove(after)

    def update(self, before: Stack, after: Stack) -> Replaced:
        old, new = ({lease.id: lease for lease in stack.leases} for stack in (before, after))
        replaced = {key: (old.get(key), new.get(key)) for key in old | new if old.get(key) is not new.get(key)}
        for key in replaced:
            if key in new:
                self._put(new[key])
            else:
                self.remove(old[key])
        return replaced

    def hand_over(self, entity: Entity, ending: Container[str] = ()) -> None:
        """End the leases that are due, or named, as far as newer ones cover them."""
        before = after = self.stack(entity)
        for lease in before.leases:
            if lease.is_due(self.now()) or lease.id in ending:
                after = after.handed_over(lease.id)
        self.update(before, after)

    def cancel(self, caller: Caller, timer: Timer) -> None:
        """Drop a timer and leave the entity as it is, or refuse."""
        if timer.caller.label != caller.label and caller.scope is not Scope.ADMIN:
            raise Forbidden("That timer is someone else's, so cancelling it needs the admin scope.")
        entity = self._registry.everything.get(timer.entity_id)
        if timer.is_lease and entity and not self.stack(entity).may_end(caller, timer):
            raise Forbidden("That timer locks, closes or stops something guarded, so cancelling it needs admin.")
        self.give_way([timer], f"Cancelled by {caller.label}.")

    def give_way(self, timers: Iterable[Timer], reason: str) -> None:
        for timer in timers:
            if timer.id in self._stored:
                self.remove(timer)
                self.record(timer, "dropped", reason)
                if timer.is_lease:
                    self.taken_over.emit(timer)

    def overdue_delays(self, entity: Entity, names: Collection[str], caller: Caller | None = None) -> list[Timer]:
        """Return the delayed moves on these fields that are still owed, and that a change made now supersedes."""
        if entity.protection and not (caller and caller.scope is Scope.ADMIN):
            return []
        fields, now = together(entity, names), self.now()
        delays = (timer for timer in self.on(entity.id) if timer.is_owed_move(now))
        delays = (timer for timer in delays if not (timer.standby and caller and caller.label == timer.owner))
        return [timer for timer in delays if not fields.isdisjoint(timer.intent.state)]

    def remove(self, timer: Timer) -> None:
        if self._stored.pop(timer.id, None):
            self._unsaved = True
            self.from_before_restart.discard(timer.id)
            del self._by_entity[timer.entity_id][timer.id]
            if not self._by_entity[timer.entity_id]:
                del self._by_entity[timer.entity_id]
                self._echoes_until.pop(timer.entity_id, None)
            self.changed.emit(timer.entity_id)

    def record(self, timer: Timer, outcome: str, reason: str) -> None:
        self._audit.append(self._audit.begin(timer.caller, "timer", timer.for_record), outcome, {"reason": reason})

    def review(self, entity: Entity, at_rest: bool = False) -> None:
        """Bring an entity's leases into line with what it shows."""
        if entity.id in self._by_entity:
            before, now = self.stack(entity), self.now()
            stack = before.reviewed(now, at_rest)
            self.update(before, stack)
            self.give_way(stack.lost_to(stack.changed_by_others(now)), BY_HAND)

    def written(self, entity: Entity, at_rest: bool = False) -> None:
        """Review an entity that the hub has finished with. What it reports next may still be the echo."""
        self._expect_echoes(entity.id)
        self.review(entity, at_rest)

    async def saved(self) -> bool:
        """Say whether the timers are on disk. All who ask in one turn of the loop share one write."""
        if self._unsaved:
            self._unsaved, self._saving = False, self._tasks.spawn(self._store.saved())
        if not (saving := self._saving):
            return True
        if not saving.done():
            await asyncio.wait([saving], timeout=SAVE_TIMEOUT_WHILE_FAILING if self._store.failing else SAVE_TIMEOUT)
        saved = saving.done() and not saving.cancelled() and saving.result()
        self._unsaved |= not saved
        return saved

    def _check(self, timer: Timer) -> None:
        if len(self._stored) >= MAX_TIMERS:
            raise Refused(f"There are {MAX_TIMERS} timers, which is the limit. Cancel some.")
        try:
            msgspec.json.decode(msgspec.json.encode(timer), type=Timer)
        except (ValueError, TypeError, OverflowError):
            raise Refused("That value cannot be stored for later. Give plain text or a number.") from None

    def _put(self, timer: Timer) -> None:
        self._stored[timer.id] = self._by_entity.setdefault(timer.entity_id, {})[timer.id] = timer
        self._unsaved = True
        self.changed.emit(timer.entity_id)

    def _expect_echoes(self, entity_id: str) -> None:
        if entity_id in self._by_entity:
            self._echoes_until[entity_id] = self._clock() + ECHOES_END_WITHIN

    def _notice(self, change: Change) -> None:
        entity = change.entity
        if entity.id not in self._by_entity:
            return
        if change.changed.get("available"):
            self.returned.emit(entity.id)
        if entity.id in self._busy:
            return
        arrived = bool(change.previous.get("moving")) and entity.state.get("moving") is False
        self.review(entity, at_rest=arrived and not change.resync)
        if change.resync or not (names := _set_by_hand(change)):
            return
        if self._clock() < self._echoes_until.get(entity.id, 0):
            self._expect_echoes(entity.id)  # A dimmer may report each step of its ramp.
        elif not arrived:
            stack = self.stack(entity)
            self.give_way(stack.lost_to(names - stack.judged_by_reading(self.now())), BY_HAND)
            self.give_way(self.overdue_delays(entity, names), BY_HAND)

    def _follow_clock(self, _: float) -> None:
        jump = time.time() - self.now()
        self._lead += jump
        for timer in list(self._stored.values()):
            self._put(_shifted(timer, jump))


def _shifted(timer: Timer, seconds: float) -> Timer:
    return replace(timer, made=timer.made + seconds, due=None if timer.due is None else timer.due + seconds)


def _set_by_hand(change: Change) -> set[str]:
    """Return the writable fields that went from one known value to a clearly different one."""
    fields, previous = change.entity.device.fields, change.previous
    return {
        name
        for name, value in change.changed.items()
        if (field := fields.get(name))
        and field.writable
        and None not in (value, previous.get(name))
        and not is_near(field, previous[name], value)
    }
