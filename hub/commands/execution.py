"""Carries out plans: entities side by side, and writes to one entity in order."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field, replace

from hub.access import Caller
from hub.commands.activities import Activities
from hub.commands.cues import Cues
from hub.commands.fades import Fade
from hub.commands.observation import Observation
from hub.commands.plan import Plan
from hub.commands.sending import send_and_judge
from hub.entities.registry import Registry
from hub.errors import ControllerError, LintelError
from hub.model import Entity, Intent, Outcome, Result
from hub.supervisor import Controller
from hub.writes import Reach

log = logging.getLogger(__name__)

MAX_WAITING = 50
REACH_SHOWS_WITHIN = 2.0
Replan = Callable[[Entity, Intent], Plan]


@dataclass
class _Turn:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    waiting: int = 0


class Executor:
    def __init__(self, registry: Registry, controllers: Mapping[str, Controller], activities: Activities) -> None:
        self._registry = registry
        self._controllers = controllers
        self._activities = activities
        self.turns: dict[str, _Turn] = {}

    async def carry_out(
        self, plan: Plan, caller: Caller, replan: Replan, cues: Cues | None = None
    ) -> tuple[Plan, Result]:
        """Return the plan as it was carried out, and what came of it. Never raises for one entity's trouble."""
        entity = plan.entity
        try:
            async with self._turn(entity):
                if cues and not cues.wants(plan):
                    return plan, Result.of(entity, Outcome.UNCHANGED, "It was skipped.")
                took_over = await self._activities.take_over([entity.id])
                status = self._registry.controllers.get(entity.controller)
                if not status or not status.online:
                    raise ControllerError(f"{entity.controller} is offline: {status and status.reason}.")
                if took_over or entity.state is not plan.basis or plan.write is None:
                    fresh = replan(entity, plan.wish(caller))
                    plan = replace(plan, intent=fresh.intent, basis=fresh.basis, write=fresh.write)
                result = await self._perform(plan, caller)
        except LintelError as error:
            result = Result.of(entity, Outcome.FAILED, str(error))
        except Exception:
            log.exception("Writing to %s failed", entity.id)
            result = Result.of(entity, Outcome.UNCONFIRMED, "The hub hit an error of its own; its log has the details.")
        result.note(plan.note if result.outcome is Outcome.FAILED else plan.caveat)
        return plan, result

    @asynccontextmanager
    async def operating(self, target: Entity | None, reach: Reach, caller: Caller) -> AsyncIterator[None]:
        """Make way for a raw write. It takes its target's turn, so that it lands between no other write's frames."""
        async with self._turn(target) if target else nullcontext():
            await self._reach(reach, caller)
            yield

    @asynccontextmanager
    async def _turn(self, entity: Entity) -> AsyncIterator[None]:
        turn = self.turns.setdefault(entity.id, _Turn())
        if turn.waiting >= MAX_WAITING:
            raise ControllerError(f"{MAX_WAITING} writes to it are already waiting. Send fewer.")
        turn.waiting += 1
        try:
            async with turn.lock:
                yield
        finally:
            turn.waiting -= 1
            if not turn.waiting:
                del self.turns[entity.id]

    async def _reach(self, reach: Reach, caller: Caller) -> None:
        """What a scene or a raw write sets must not be painted over by the next frame of a fade."""
        if reach.certain and (entity_ids := [move.entity_id for move in reach.moves]):
            await self._activities.take_over(entity_ids)
            self._registry.foresee(entity_ids, caller.cause, REACH_SHOWS_WITHIN)

    async def _perform(self, plan: Plan, caller: Caller) -> Result:
        entity, write = plan.entity, plan.write
        if write is None:
            return Result.of(entity, Outcome.UNCHANGED)
        adapter = self._controllers[entity.controller].adapter
        if plan.intent.transition and not adapter.fades_itself and (fade := Fade(entity, plan.intent)).visible:
            return await self._activities.begin_fade(adapter, plan, fade, caller)
        if write.lasting:
            return await self._activities.begin_effect(adapter, plan, write, caller)
        await self._reach(write.reach, caller)
        observation = Observation(self._registry, adapter, plan, caller)
        result = await send_and_judge(adapter, write, caller, observation)
        if result.outcome is Outcome.IN_PROGRESS and entity.state.get("moving"):
            self._activities.follow_journey(entity, observation, caller)
        return result
