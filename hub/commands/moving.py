"""Plans on the road: carried out line by line, with their timers."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

from hub.access import Caller
from hub.commands.confirmations import Prepared
from hub.commands.cues import Cues
from hub.commands.execution import Executor
from hub.commands.orders import Order, worst
from hub.commands.plan import Plan
from hub.commands.planning import Planner, PlanningContext
from hub.commands.timers import Timer, Timers
from hub.commands.undo import WayBack
from hub.errors import Forbidden, LintelError, Refused
from hub.model import Entity, Intent, Move, Outcome, Result
from hub.operations import Reply

Done = tuple[Plan, Result]


class Mover:
    def __init__(self, around: PlanningContext, executor: Executor, timers: Timers) -> None:
        self._around = around
        self._executor = executor
        self._timers = timers
        self._playing: set[Cues] = set()

    def prepare(self, caller: Caller, orders: Sequence[Order], together: bool = False) -> Prepared:
        """Plan the orders to run one after the other, or all `together`."""
        planner = Planner(self._around, caller)
        lines = [planner.order(order) for order in orders]
        return self._prepared(planner, [[plan for line in lines for plan in line]] if together else lines)

    def prepare_timer(self, entity: Entity, timer: Timer, caller: Caller) -> Prepared:
        planner = Planner(self._around, caller)
        plan = planner.timed(planner.entity(entity, timer.intent), None, timer.duration)
        _refuse_unapproved(planner)
        return self._prepared(planner, [[plan]])

    @contextmanager
    def playing(self, cues: Cues) -> Iterator[None]:
        self._playing.add(cues)
        try:
            yield
        finally:
            self._playing.remove(cues)

    async def follow(self, caller: Caller, moves: Sequence[Move], cues: Cues) -> list[Result]:
        planner, plans = Planner(self._around, caller), list[Plan]()
        for move in moves:
            try:
                plans += planner.moves([move])
            except Forbidden:
                raise
            except Refused as refusal:  # One light in an odd state is no reason to end a show.
                planner.lost.append(Result(move.entity_id, move.entity_id, Outcome.FAILED, reason=str(refusal)))
        _refuse_unapproved(planner)
        cues.newest |= {plan.entity.id: plan for plan in plans}
        replan = partial(self._replan, caller)
        done = await asyncio.gather(*(self._executor.carry_out(plan, caller, replan, cues) for plan in plans))
        return [result for _, result in done] + planner.lost

    def _prepared(self, planner: Planner, lines: Sequence[Sequence[Plan]]) -> Prepared:
        plans = [plan for line in lines for plan in line]
        return Prepared(
            preview=[plan.preview() for plan in plans],
            asks=planner.asks,
            run=partial(self._run, lines, planner.lost),
            may_be_secret=any(plan.secret for plan in plans),
        )

    async def _run(
        self, lines: Sequence[Sequence[Plan]], lost: Sequence[Result], caller: Caller
    ) -> tuple[Reply, str, dict[str, Any]]:
        done: list[Done] = []
        ends = {timer.entity_id: timer for line in lines for plan in line for timer in self._ended_by(plan)}
        for line in lines:
            if any(result.went_wrong for _, result in done):
                done += _failed(line, "Not sent, because an earlier step did not succeed.")
            else:
                done += await self._line(line, caller)
        results = [result for _, result in done] + list(lost)
        return {"results": results}, worst(results), {"results": results, "undo": _ways_back(done, ends)}

    async def _line(self, plans: Sequence[Plan], caller: Caller) -> list[Done]:
        work = [(plan, self._ended_by(plan), _timers_for(plan, caller)) for plan in plans]
        try:
            # Stored before any move, so that no crash can leave something on for good.
            await self._timers.add([timer for *_, timers in work for timer in timers])
        except LintelError as error:
            return _failed(plans, str(error))
        if len(work) == 1:
            return [await self._one(*work[0], caller)]
        return await asyncio.gather(*(self._one(*each, caller) for each in work))

    async def _one(self, plan: Plan, earlier: Sequence[Timer], timers: Sequence[Timer], caller: Caller) -> Done:
        names = ", ".join(timer.id for timer in timers)
        if plan.delay:
            return plan, Result.of(plan.entity, Outcome.SCHEDULED, f"Timer {names} runs it in {_span(plan.delay)}.")
        for cues in self._playing:
            cues.take_over(plan.entity.id)
        plan, result = await self._executor.carry_out(plan, caller, partial(self._replan, caller))
        if result.outcome is Outcome.FAILED:
            for timer in timers:
                self._timers.drop(timer, None)
            return plan, result
        extended = {timer.entity_id for timer in timers}
        for timer in earlier:
            if timer.entity_id in extended:
                self._timers.drop(timer, None)
            # A relock must outlive a "lock" that did not work, and a batch's own later steps.
            elif result.outcome is not Outcome.UNCONFIRMED and timer.caller.command != caller.command:
                self._timers.drop(timer, "A later command took over.")
        result.note(f"Timer {names} ends it in {_span(plan.duration or 0)}." if timers else None)
        return plan, result

    def _ended_by(self, plan: Plan) -> list[Timer]:
        """Return the pending reverts that this plan makes void. An action such as a flash leaves a state's alone."""
        if plan.delay or not (plan.intent.state or plan.intent.action):
            return []
        own = self._timers.revert_of(plan.entity.id)
        found = [own if own and not (plan.intent.action and own.intent.state) else None]
        found += [self._timers.revert_of(part.entity.id) for part in plan.reached]
        return [timer for timer in found if timer]

    def _replan(self, caller: Caller, entity: Entity, asked: Intent) -> Plan:
        planner = Planner(replace(self._around, busy=(), pending=lambda _: None), caller)
        plan = planner.entity(entity, asked)
        _refuse_unapproved(planner)
        return plan


def _timers_for(plan: Plan, caller: Caller) -> list[Timer]:
    now = time.time()
    timer = partial(Timer, made=now, due=now + (plan.delay or plan.duration or 0), caller=caller)
    if plan.delay:
        return [timer(entity_id=plan.entity.id, intent=plan.wish(caller), duration=plan.duration)]
    return [timer(entity_id=back.entity.id, intent=back.intent, holds=back.basis) for back in plan.reverts]


def _ways_back(done: Sequence[Done], ends: Mapping[str, Timer]) -> list[WayBack]:
    ways: dict[str, WayBack] = {}
    for plan, result in done:
        idle = result.outcome is Outcome.UNCHANGED and plan.entity.id not in ends
        if not idle and result.outcome not in (Outcome.FAILED, Outcome.SCHEDULED):
            for part, back in (*plan.ways_back(), *((cue, None) for cue in plan.later)):
                entity, ended = part.entity, ends.get(part.entity.id)
                unit = entity.temperature_unit(back.state) if back else None
                ways.setdefault(entity.id, WayBack(entity.id, back, unit, (ended.due, ended.intent) if ended else None))
    return list(ways.values())


def _failed(plans: Sequence[Plan], reason: str) -> list[Done]:
    return [(plan, Result.of(plan.entity, Outcome.FAILED, reason)) for plan in plans]


def _refuse_unapproved(planner: Planner) -> None:
    if planner.asks:
        raise Forbidden(f"Things have changed, and now {next(iter(planner.asks.values()))}. Send the command again.")


def _span(seconds: float) -> str:
    return f"{seconds:g} s" if seconds < 120 else str(timedelta(seconds=round(seconds)))
