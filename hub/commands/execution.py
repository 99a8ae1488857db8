"""Carries out plans: entities side by side, and writes to one entity in order, each together with its leases."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from msgspec import Struct

from hub.access import Caller
from hub.commands.fades import Fade
from hub.commands.lease_changes import LeaseChange
from hub.commands.observation import Observation
from hub.commands.ongoing_effects import OngoingEffects
from hub.commands.plan import Plan
from hub.entities.guarded_moves import towards_rest
from hub.entities.registry import Registry
from hub.errors import ControllerError, Forbidden, LintelError, Rejected, StoreError
from hub.leases.repository import Timers
from hub.leases.timer_record import Timer
from hub.model import OWN, Entity, Outcome, Result, State, Value
from hub.store import Store
from hub.supervisor import Controller
from hub.tasks import Tasks
from hub.values import shows
from hub.writes import Reach

log = logging.getLogger(__name__)

MAX_WAITING = 50
MAX_READS, READ_TIMEOUT = 8, 3.0
REACH_SHOWS_WITHIN = 2.0
NOT_STORED = "The store cannot be used, so what must happen later could not be kept. Run `lintel doctor`."


class Replan(Protocol):
    """Plans again on the entity's newest state. `doubted` makes a write even of what seems to be so."""

    def __call__(self, plan: Plan, level: Value, doubted: bool = False) -> Plan: ...


class Done(NamedTuple):
    """A plan as it was carried out, and what came of it."""

    plan: Plan
    result: Result
    others_before: Mapping[str, State] = {}
    """What else was seen to move, each as it was."""
    displaced: Sequence[Timer] = ()
    """The leases that it ended or replaced."""


class Ignored(Struct, frozen=True):
    """A command that was delivered, and that the device did not follow."""

    command: int
    at: float
    expected: State


@dataclass
class _Turn:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    waiting: int = 0


class Executor:
    """Gives each write its entity's turn, in the order of asking. It never raises for one entity's trouble."""

    def __init__(
        self,
        registry: Registry,
        controllers: Mapping[str, Controller],
        effects: OngoingEffects,
        timers: Timers,
        store: Store,
    ) -> None:
        self._registry = registry
        self._controllers = controllers
        self._effects = effects
        self._timers = timers
        self._ignored = store.documents("ignored_commands", Ignored)
        self._reads: dict[str, list[asyncio.Task[bool]]] = {}
        self._tasks = Tasks()
        self.turns: dict[str, _Turn] = {}

    async def close(self) -> None:
        await self._tasks.close()

    def ignored(self) -> dict[str, Ignored]:
        for entity_id, ignored in list(self._ignored.items()):
            if not (entity := self._registry.everything.get(entity_id)) or shows(entity, ignored.expected):
                del self._ignored[entity_id]
        return dict(self._ignored)

    async def carry_out(
        self, plan: Plan, caller: Caller, replan: Replan, wanted: Callable[[], bool] | None = None
    ) -> Done:
        """`wanted` is asked when the turn has come. Whoever passes it does not need `unchanged` to be checked."""
        entity = plan.entity
        try:
            async with self._turn(entity):
                if wanted and not wanted():
                    return Done(plan, Result.of(entity, Outcome.UNCHANGED, "It was skipped."))
                done = await self._in_turn(plan, caller, replan, checked=wanted is not None)
        except LintelError as error:
            done = Done(plan, Result.of(entity, Outcome.FAILED, str(error)))
        except Exception:
            log.exception("Writing to %s failed", entity.id)
            reason = "The hub hit an error of its own; its log has the details."
            done = Done(plan, Result.of(entity, Outcome.UNCONFIRMED, reason))
        done.result.note(plan.note if done.result.outcome is Outcome.FAILED else done.plan.caveat)
        return done

    @asynccontextmanager
    async def operating(self, target: Entity | None, reach: Reach, caller: Caller) -> AsyncIterator[None]:
        """Make way for a raw write. It takes its target's turn, so that it lands between no other write's frames."""
        async with self._turn(target) if target else nullcontext():
            await self._reach(reach, caller)
            yield

    async def read(self, entity: Entity) -> bool:
        """Read a device again, and say whether its controller answered. Among many, one answer serves the rest."""
        if entity.controller == OWN:
            return True
        reads = self._reads.setdefault(entity.controller, [])
        if len(reads) < MAX_READS or entity.protection:
            reads.append(task := self._tasks.spawn(self._refresh(entity)))
            task.add_done_callback(reads.remove)
        # Not cancelled when the time is up, since an adapter may match answers to requests by their order.
        answered, _ = await asyncio.wait(reads[-1:], timeout=READ_TIMEOUT)
        return any(not each.cancelled() and not each.exception() and each.result() for each in answered)

    async def _refresh(self, entity: Entity) -> bool:
        try:
            await self._controllers[entity.controller].adapter.refresh(entity.device.key)
        except ControllerError as error:
            return isinstance(error, Rejected)
        return True

    @asynccontextmanager
    async def _turn(self, entity: Entity) -> AsyncIterator[None]:
        turn = self.turns.setdefault(entity.id, _Turn())
        if turn.waiting >= MAX_WAITING:
            raise ControllerError(f"{MAX_WAITING} writes to it are already waiting. Send fewer.")
        turn.waiting += 1
        try:
            async with turn.lock:
                try:
                    yield
                finally:
                    if entity.id not in self._effects.running:
                        self._timers.written(entity)
        finally:
            turn.waiting -= 1
            if not turn.waiting:
                del self.turns[entity.id]

    async def _in_turn(self, plan: Plan, caller: Caller, replan: Replan, checked: bool) -> Done:
        entity, timers = plan.entity, self._timers
        status = self._registry.controllers.get(entity.controller)
        if not status or not status.online:
            raise ControllerError(f"{entity.controller} is offline: {status and status.reason}.")
        level, doubted = self._effects.resting_level(entity), False
        took_over = await self._effects.take_over([entity.id])
        if took_over or entity.state is not plan.basis or plan.write is None or plan.terms:
            plan = replan(plan, level)
        if plan.write is None and plan.intent.state and not checked:
            doubted = not await self.read(entity)
            try:
                plan = replan(plan, level, doubted)
            except Forbidden:
                if not doubted:
                    raise
                reason = f"It was last known to be so, but {entity.controller} does not answer."
                return Done(plan, Result.of(entity, Outcome.UNCONFIRMED, reason))
        timers.review(entity)
        change = LeaseChange(timers, plan, caller)
        if change.took and not await timers.saved() and not _goes_ahead_unstored(plan):
            change.take_back()
            raise StoreError(NOT_STORED)
        try:
            done = await self._perform(plan, caller, level, doubted)
        except ControllerError as error:
            done = Done(plan, Result.of(entity, Outcome.FAILED, str(error)))
        self._effects.switched(entity)
        return done._replace(displaced=change.conclude(done.result))

    async def _reach(self, reach: Reach, caller: Caller) -> None:
        """What a scene or a raw write sets must not be painted over by the next frame of a fade."""
        if reach.certain and reach.moves:
            await self._effects.take_over([move.entity_id for move in reach.moves])
            for move in reach.moves:
                goal = move.intent.state if move.intent else None
                self._registry.expect_changes([move.entity_id], caller.cause, REACH_SHOWS_WITHIN, goal)

    async def _perform(self, plan: Plan, caller: Caller, level: Value, doubted: bool) -> Done:
        entity, write = plan.entity, plan.write
        if write is None:
            return Done(plan, Result.of(entity, Outcome.UNCHANGED))
        adapter = self._controllers[entity.controller].adapter
        fade = Fade(entity, plan.intent) if plan.intent.transition and not adapter.fades_itself else None
        if fade and fade.visible:
            return Done(plan, await self._effects.begin_fade(adapter, plan, fade, caller, level))
        if write.lasting:
            return Done(plan, await self._effects.begin_effect(adapter, plan, write, caller))
        await self._reach(write.reach, caller)
        observation = Observation(self._registry, adapter, plan, caller)
        observation.doubted = doubted
        result = await observation.send(write)
        if fade and not fade.possible and result.outcome is not Outcome.FAILED:
            result.note("It cannot fade, so `transition` had no effect on it.")
        if result.outcome is Outcome.IN_PROGRESS and entity.state.get("moving"):
            self._effects.follow_travel(entity, observation, caller)
        if observation.ignored and not plan.secret:
            self._ignored[entity.id] = Ignored(caller.command, self._registry.clock(), plan.expected)
        elif not result.went_wrong:
            self._ignored.pop(entity.id, None)
        return Done(plan, result, observation.others_before)


def _goes_ahead_unstored(plan: Plan) -> bool:
    """A crash could leave it so for good. That is no reason to stop a rule, or to leave a valve open."""
    return bool(plan.terms and plan.terms.kept_for) or towards_rest(plan.entity, plan.intent)
