"""What goes on after a command's reply: fades, effects and travel. The end of each is recorded."""

import asyncio
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from msgspec import Struct

from hub.access import Caller
from hub.adapter import Adapter
from hub.audit import Audit
from hub.commands.fades import Fade
from hub.commands.observation import Observation, send_steps
from hub.commands.plan import Plan
from hub.entities.registry import Registry
from hub.errors import ControllerError, Refused
from hub.leases.repository import Timers
from hub.leases.timer_record import Timer
from hub.model import Entity, Intent, Outcome, Result, Value
from hub.store import Store
from hub.tasks import Tasks, end
from hub.writes import Write

ECHO_WITHIN = 3.0
_BY_HAND = "Someone changed the light, so the fade ended there."
_CUT_SHORT = "The fade was cut short, and the hub now switches the light off."


class _Effect(NamedTuple):
    task: asyncio.Task[Result]
    command: int
    level: Value
    """For a fade: the brightness that it leads to, or that it began at if it leads to off."""


class _FadeOut(Struct, frozen=True, omit_defaults=True):
    """A light that is faded out remembers only the last, dim frame."""

    level: Value
    unfinished_for: Caller | None = None
    left_at: Value = None
    """The brightness that it reported once it was off."""


class OngoingEffects:
    """At most one for each entity. A fade-out is stored, so that it is finished even after a crash."""

    def __init__(self, registry: Registry, audit: Audit, store: Store, timers: Timers) -> None:
        self._registry = registry
        self._audit = audit
        self._timers = timers
        self._tasks = Tasks()
        self._closing = False
        self.running: dict[str, _Effect] = {}
        self._fade_outs = store.documents("fade_outs", _FadeOut)
        for entity_id, fade_out in list(self._fade_outs.items()):
            if caller := fade_out.unfinished_for:
                self._audit.append(caller.command, Outcome.UNCONFIRMED, {"reason": _CUT_SHORT})
                self._owe_off(entity_id, fade_out.level, caller)

    def resting_level(self, entity: Entity) -> Value:
        if effect := self.running.get(entity.id):
            return effect.level
        fade_out, state = self._fade_outs.get(entity.id), entity.state
        if fade_out and state.get("on") is False and fade_out.left_at in (None, state.get("brightness")):
            return fade_out.level
        return None

    def switched(self, entity: Entity) -> None:
        """Note a write to a light: one that is on has a level of its own again."""
        if entity.state.get("on") and entity.id not in self.running:
            self._fade_outs.pop(entity.id, None)

    async def take_over(self, entity_ids: Iterable[str]) -> bool:
        if tasks := [self.running[entity_id].task for entity_id in entity_ids if entity_id in self.running]:
            await end(*tasks)
        return bool(tasks)

    def halt(self, entity_ids: Iterable[str], command: int) -> None:
        for effect in map(self.running.get, entity_ids):
            if effect and effect.command == command:
                effect.task.cancel()

    async def close(self) -> None:
        self._closing = True
        await self._tasks.close()

    def follow_travel(self, entity: Entity, observation: Observation, caller: Caller) -> None:
        async def arrive() -> Result:
            result = await observation.arrival()
            self._timers.written(entity, at_rest=entity.available and not entity.state.get("moving"))
            return result

        self._go_on(entity, caller, arrive())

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

    async def begin_fade(self, adapter: Adapter[Any], plan: Plan, fade: Fade, caller: Caller, level: Value) -> Result:
        """`level` is the light's resting level, if another fade was under way."""
        entity, started = plan.entity, asyncio.get_running_loop().time()
        out = fade.goal.get("on") is False and bool(plan.basis.get("on"))
        level = (level or plan.basis.get("brightness")) if out else fade.goal.get("brightness")

        async def rest() -> Result:
            if not await self._frames(adapter, plan, fade, started, caller):
                self._timers.written(entity, at_rest=True)
                return Result.of(entity, Outcome.UNCONFIRMED, _BY_HAND)
            write = adapter.plan(entity, goal := Intent(fade.goal))
            observation = Observation(self._registry, adapter, replace(plan, intent=goal, write=write), caller)
            result = await observation.send(write)
            self._timers.written(entity)
            if out and result.outcome is Outcome.CONFIRMED and isinstance(level, int | float):
                with observation.watching(), suppress(ControllerError):
                    await send_steps(adapter, adapter.preset_level(entity, level), caller)
            return result

        with Observation(self._registry, adapter, plan, caller).watching():
            await send_steps(adapter, adapter.plan(entity, Intent(fade.at(0))).steps, caller)
        result = self._go_on(entity, caller, rest(), level)
        if out:
            self._fade_outs[entity.id] = _FadeOut(level, unfinished_for=caller)
            self.running[entity.id].task.add_done_callback(partial(self._end_fade_out, entity, level, caller))
        return result

    def _end_fade_out(self, entity: Entity, level: Value, caller: Caller, task: asyncio.Task[Result]) -> None:
        if task.cancelled():
            if not self._closing:
                self._fade_outs[entity.id] = _FadeOut(level)
        elif task.exception() or (task.result().went_wrong and task.result().reason != _BY_HAND):
            self._owe_off(entity.id, level, caller)
        elif not entity.state.get("on") and entity.state.get("brightness") != level:
            self._fade_outs[entity.id] = _FadeOut(level, left_at=entity.state.get("brightness"))
        else:
            del self._fade_outs[entity.id]

    def _owe_off(self, entity_id: str, level: Value, caller: Caller) -> None:
        """Finish a fade-out as the way back of a lease, unless someone has changed the light since."""
        now, ranks = self._timers.now(), [timer.rank for timer in self._timers.on(entity_id)]
        self._fade_outs[entity_id] = _FadeOut(level)
        lease = Timer(
            entity_id=entity_id,
            intent=Intent({"on": False}),
            made=now,
            due=now,
            caller=caller,
            holds={"on": True, "brightness": 0},
            before={"on": True, "brightness": level},
            rank=max(ranks, default=0) + 1,
        )
        with suppress(Refused):
            self._timers.add(lease)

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
                            observation.stop_attributing()
                            return False
                        has_followed = follows
                        if progress < 1 and (frame := fade.at(progress)) != shown:
                            await send_steps(adapter, adapter.plan(entity, Intent(frame)).steps, caller)
                            shown = frame
                next_report += max(2, seconds / 10)
        return True

    def _go_on(self, entity: Entity, caller: Caller, work: Coroutine[Any, Any, Result], level: Value = None) -> Result:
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
        self.running[entity.id] = _Effect(task, caller.command, level)
        return Result.of(entity, Outcome.IN_PROGRESS)
