"""What goes on after a command's reply: fades, effects and journeys. The end of each is recorded."""

import asyncio
from collections.abc import Coroutine, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from hub.access import Caller
from hub.adapter import Adapter
from hub.audit import Audit
from hub.commands.fades import Fade
from hub.commands.observation import Observation
from hub.commands.plan import Plan
from hub.commands.sending import send_and_judge, send_steps
from hub.entities.registry import Registry
from hub.model import Entity, Intent, Outcome, Result, Value
from hub.tasks import Tasks, end
from hub.writes import Write

ECHO_WITHIN = 3.0


class _Activity(NamedTuple):
    task: asyncio.Task[Result]
    command: int


class Activities:
    def __init__(self, registry: Registry, audit: Audit) -> None:
        self._registry = registry
        self._audit = audit
        self._tasks = Tasks()
        self.running: dict[str, _Activity] = {}
        self._faded_out: dict[str, tuple[Value, float]] = {}

    def level_before_fade(self, entity: Entity) -> Value:
        """A light that was faded out remembers only the last, dim frame. Good until something else changes it."""
        level, changed_at = self._faded_out.get(entity.id, (None, 0))
        return level if changed_at == entity.changed_at else None

    async def take_over(self, entity_ids: Iterable[str]) -> bool:
        if tasks := [self.running[entity_id].task for entity_id in entity_ids if entity_id in self.running]:
            await end(*tasks)
        return bool(tasks)

    def halt(self, entity_ids: Iterable[str], command: int) -> None:
        for activity in map(self.running.get, entity_ids):
            if activity and activity.command == command:
                activity.task.cancel()

    async def close(self) -> None:
        await self._tasks.close()

    def follow_journey(self, entity: Entity, observation: Observation, caller: Caller) -> None:
        self._go_on(entity, caller, observation.arrival())

    async def begin_effect(self, adapter: Adapter[Any], plan: Plan, write: Write, caller: Caller) -> Result:
        async def rest() -> Result:
            with Observation(self._registry, adapter, plan, caller).watching(), self._registry.holding(plan.entity):
                try:
                    await send_steps(adapter, write.steps[1:], caller)
                finally:
                    await send_steps(adapter, write.restore, caller)
            return Result.of(plan.entity, Outcome.SENT)

        await send_steps(adapter, write.steps[:1], caller)
        return self._go_on(plan.entity, caller, rest())

    async def begin_fade(self, adapter: Adapter[Any], plan: Plan, fade: Fade, caller: Caller) -> Result:
        entity, started = plan.entity, asyncio.get_running_loop().time()

        async def rest() -> Result:
            if not await self._frames(adapter, plan, fade, started, caller):
                return Result.of(entity, Outcome.UNCONFIRMED, "Someone changed the light, so the fade ended there.")
            last = replace(plan, intent=Intent(fade.goal))
            write = adapter.plan(entity, last.intent)
            result = await send_and_judge(
                adapter, write, caller, Observation(self._registry, adapter, replace(last, write=write), caller)
            )
            if not fade.goal.get("on"):
                self._faded_out[entity.id] = plan.basis.get("brightness"), entity.changed_at
            return result

        with Observation(self._registry, adapter, plan, caller).watching():
            await send_steps(adapter, adapter.plan(entity, Intent(fade.at(0))).steps, caller)
        return self._go_on(entity, caller, rest())

    async def _frames(self, adapter: Adapter[Any], plan: Plan, fade: Fade, started: float, caller: Caller) -> bool:
        """Send the frames between the first and the last. Return False if a hand on the wall switch ended it."""
        clock, entity, interval = asyncio.get_running_loop().time, plan.entity, adapter.fade_interval
        seconds, shown, has_followed = plan.intent.transition or 0, fade.at(0), fade.passes(entity.state, 0, 0)
        ends, next_report, observation = (
            started + seconds,
            started + 1,
            Observation(self._registry, adapter, plan, caller),
        )
        with observation.watching():
            while clock() < ends:
                with self._registry.holding(entity):
                    while clock() < min(next_report, ends):
                        # One grid for all lights, so that their frames leave together.
                        await asyncio.sleep(min(interval - (clock() + 0.002) % interval + 0.002, ends - clock()))
                        progress = (clock() - started) / seconds
                        follows = fade.passes(entity.state, progress - ECHO_WITHIN / seconds, progress)
                        if has_followed and not follows:
                            observation.disown()
                            return False
                        has_followed = follows
                        if progress < 1 and (frame := fade.at(progress)) != shown:
                            await send_steps(adapter, adapter.plan(entity, Intent(frame)).steps, caller)
                            shown = frame
                next_report += max(2, seconds / 10)
        return True

    def _go_on(self, entity: Entity, caller: Caller, work: Coroutine[Any, Any, Result]) -> Result:
        def record(task: asyncio.Task[Result]) -> None:
            del self.running[entity.id]
            if task.cancelled():
                result = Result.of(entity, Outcome.UNCONFIRMED, "Another command took over, or the hub stopped.")
            elif error := task.exception():
                result = Result.of(entity, Outcome.FAILED, str(error))
            else:
                result = task.result()
            self._audit.append(caller.command, result.outcome, {"results": [result]})

        task = self._tasks.spawn(work)
        task.add_done_callback(record)
        self.running[entity.id] = _Activity(task, caller.command)
        return Result.of(entity, Outcome.IN_PROGRESS)
