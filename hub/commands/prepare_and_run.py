"""Turns orders, cues, timers and operations into prepared commands, and runs them."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from hub.access import Caller
from hub.commands.confirmations import Prepared
from hub.commands.execution import NOT_STORED, Done, Executor
from hub.commands.lease_changes import span
from hub.commands.plan import Plan, Terms
from hub.commands.planner import Planner, PlanningContext, check_names
from hub.commands.requested_changes import Order, summary, worst
from hub.commands.superseded_cues import Cues
from hub.commands.undo import ways_back
from hub.entities.guarded_moves import Guard
from hub.entities.sweeps import left_out_reply
from hub.errors import Forbidden, Offline, Refused
from hub.leases.timer_record import Timer
from hub.model import Entity, Kind, Move, Outcome, Result, Value
from hub.operations import Bound, Operation, Reply


class Dispatcher:
    """Runs a command's lines in order, up to one that goes wrong, and the plans of one line side by side."""

    def __init__(self, context: PlanningContext, executor: Executor) -> None:
        self._context = context
        self._executor = executor
        self._playing: set[Cues] = set()

    def prepare(
        self, caller: Caller, orders: Sequence[Order], together: bool = False, kept: Terms | None = None
    ) -> Prepared:
        """Plan the orders to run one after the other, or all `together`."""
        check_names(self._context.registry, caller, orders)
        planner = Planner(self._context, caller)
        lines = [planner.order(order, kept=kept) for order in orders]
        return self._prepared(planner, [[plan for line in lines for plan in line]] if together else lines)

    def prepare_undo(self, caller: Caller, orders: Sequence[Order]) -> Prepared:
        """Stop what runs first, because stopping a scene changes its lights once more."""
        planner = Planner(self._context, caller)
        plans = [plan for order in orders for plan in planner.order(order)]
        lines = [[plan for plan in plans if (plan.intent.action == "stop") is stops] for stops in (True, False)]
        if all(lines):
            lines[1] = [replace(plan, doubted=not plan.entity.protection) for plan in lines[1]]
        return self._prepared(planner, lines)

    def prepare_timer(self, entity: Entity, timer: Timer, wanted: Callable[[], bool], caller: Caller) -> Prepared:
        planner = Planner(self._context, caller)
        terms = Terms(timer.duration, direct=timer.direct, attended=False) if timer.duration else None
        plan = planner.timed(planner.entity(entity, timer.intent), None, terms)
        return self._prepared(planner, [[replace(plan, timer=timer)]], wanted)

    @contextmanager
    def playing(self, cues: Cues) -> Iterator[None]:
        self._playing.add(cues)
        try:
            yield
        finally:
            self._playing.remove(cues)

    async def follow(self, caller: Caller, moves: Sequence[Move], cues: Cues) -> list[Result]:
        planner, plans = Planner(self._context, caller), list[Plan]()
        for move in moves:
            try:
                plans += planner.moves([move])
            except Forbidden:
                raise
            except Refused as refusal:  # One light in an odd state is no reason to end a show.
                planner.lost.append(Result(move.entity_id, move.entity_id, Outcome.FAILED, reason=str(refusal)))
        refuse_unapproved(planner.asks)
        cues.newest |= {plan.entity.id: plan for plan in plans}
        carry_out, replan = self._executor.carry_out, partial(self._replan, caller)
        done = await asyncio.gather(*(carry_out(plan, caller, replan, partial(cues.wants, plan)) for plan in plans))
        self._announce_scenes(done, caller)
        return [each.result for each in done] + planner.lost

    def _prepared(
        self, planner: Planner, lines: Sequence[Sequence[Plan]], wanted: Callable[[], bool] | None = None
    ) -> Prepared:
        plans = [plan for line in lines for plan in line]
        left_out = left_out_reply(planner.left_out)

        async def run(caller: Caller) -> tuple[Reply, str, dict[str, Any]]:
            done: list[Done] = []
            for line in lines:
                if any(each.result.went_wrong for each in done):
                    reason = "Not sent, because an earlier step did not succeed."
                    done += [Done(plan, Result.of(plan.entity, Outcome.FAILED, reason)) for plan in line]
                else:
                    # Always as tasks, so that a command on one entity cannot overtake an earlier one on many.
                    done += await asyncio.gather(*(self._one(plan, caller, wanted) for plan in line))
            self._announce_scenes(done, caller)
            results = [each.result for each in done] + planner.lost
            reply = {"summary": summary(results), "results": results}
            recorded = {"undo": ways_back(done, self._context.registry)} | ({"via": via} if (via := _via(done)) else {})
            return reply | left_out, worst(results), reply | recorded

        return Prepared(
            preview=[plan.preview() for plan in plans],
            asks=planner.asks,
            run=run,
            may_be_secret=any(plan.secret for plan in plans),
            notes=left_out,
        )

    def _announce_scenes(self, done: Sequence[Done], caller: Caller) -> None:
        """A scene that the hub keeps has no write of its own, by which its history could show a run."""
        registry, idle = self._context.registry, (Outcome.FAILED, Outcome.SCHEDULED)
        for source in dict.fromkeys(via for each in done if each.result.outcome not in idle for via in each.plan.path):
            if (scene := registry.entities.get(source)) and scene.device.kind is Kind.SCENE:
                registry.announce(source, "activated", {}, caller.cause)

    async def _one(self, plan: Plan, caller: Caller, wanted: Callable[[], bool] | None) -> Done:
        if plan.delay:
            return Done(plan, await self._delay(plan, plan.delay, caller))
        for cues in self._playing:
            cues.take_over(plan.entity.id)
        return await self._executor.carry_out(plan, caller, partial(self._replan, caller), wanted)

    async def _delay(self, plan: Plan, delay: float, caller: Caller) -> Result:
        timers, terms = self._context.timers, plan.terms or Terms(None)
        timer = Timer(
            entity_id=plan.entity.id,
            intent=plan.for_later(caller),
            made=timers.now(),
            due=timers.now() + delay,
            caller=caller,
            duration=terms.seconds,
            direct=terms.direct,
        )
        try:
            timers.add(timer)
        except Refused as refusal:
            return Result.of(plan.entity, Outcome.FAILED, str(refusal))
        if not await timers.saved() and timers.get(timer.id) and not timer.is_due(timers.now()):
            timers.remove(timer)
            return Result.of(plan.entity, Outcome.FAILED, NOT_STORED)
        return Result.of(plan.entity, Outcome.SCHEDULED, f"Timer {timer.id} runs it in {span(delay)}.")

    def _replan(self, caller: Caller, plan: Plan, level: Value, doubted: bool = False) -> Plan:
        busy = (plan.entity.id,) if doubted or plan.doubted else ()
        planner = Planner(replace(self._context, busy=busy, resting_level=lambda _: level), caller)
        fresh = planner.timed(planner.entity(plan.entity, plan.to_replan(caller)), None, plan.terms)
        refuse_unapproved(planner.asks)
        return replace(fresh, asked=plan.asked, path=plan.path, note=plan.note, timer=plan.timer, undoes=plan.undoes)


def refuse_unapproved(asks: dict[str, str]) -> None:
    if asks:
        raise Forbidden(f"Things have changed, and now {next(iter(asks.values()))}. Send the command again.")


def _via(done: Sequence[Done]) -> dict[str, list[str]]:
    """Return the entities that each group, scene or sequence of a command stood for."""
    found: dict[str, dict[str, None]] = {}
    for plan, _, others_before, _ in done:
        parts = [part.entity.id for part in (*plan.reached, *plan.later)]
        parts += others_before if plan.write and plan.write.reach.opaque else ()
        if parts := [plan.entity.id, *parts] if plan.via else parts:
            found.setdefault(plan.via or plan.entity.id, {}).update(dict.fromkeys(parts))
    return {source: list(parts) for source, parts in found.items()}


def prepare_operation(
    context: PlanningContext,
    executor: Executor,
    controller: str | None,
    bound: Bound,
    given: Mapping[str, Any],
    caller: Caller,
) -> Prepared:
    """Give an operation the same scopes, switches and guards as any move.

    `controller` is None for one of the hub's own, which answers for what its caller may see.
    """
    operation = bound.operation
    caller.require(operation.scope, operation.name)
    arguments = operation.arguments.parse(given)
    target = None
    if controller and caller.areas:
        raise Forbidden(f"Platform operations are not kept to an area, and {caller.label} is.")
    if controller and arguments.get("target"):
        target = context.selection.one(caller, arguments["target"], controller)
        arguments["target"] = target.device.key
    asks = _to_write(context, controller, target, operation, caller) if controller and not operation.read_only else {}
    reach = operation.reach(bound.subject, arguments) if operation.reach else None
    if controller and reach:
        asks |= context.rights.to_pass(caller, context.guards.on_reach(controller, target, reach))
    if warning := operation.warning or (operation.switch and "it cannot be undone"):
        asks |= context.rights.to_ask(caller, Guard(operation.name, warning))

    async def run(caller: Caller) -> tuple[Reply, str, dict[str, Any]]:
        async with executor.operating(target, reach, caller) if reach else nullcontext():
            result = await operation.run(bound.subject, caller, arguments)
        reply = result if isinstance(result, dict) else {"result": result}
        return reply, str(reply.get("outcome", "done")), {} if controller else _subject(reply)

    if operation.read_only:
        return Prepared(preview=[], asks=asks, run=run)
    shown = {name: value for name, value in arguments.items() if value is not None}
    preview = {"controller": controller, "operation": operation.name, "arguments": operation.blanked(shown)}
    preview |= {"name": target.name} if target else {}
    return Prepared(preview=[preview], asks=asks, run=run, may_be_secret=not controller)


def _subject(reply: Reply) -> dict[str, str]:
    """Name what an operation was about, since an id in its arguments may mean nothing later."""
    for part in (reply, reply.get("deleted"), *(reply.get("alerts") or ())[:1]):
        if isinstance(part, dict) and isinstance(name := part.get("name") or part.get("message"), str):
            return {"subject": name[:200]}
    return {}


def _to_write(
    context: PlanningContext, controller: str, target: Entity | None, operation: Operation[Any], caller: Caller
) -> dict[str, str]:
    asks = context.rights.to_write(caller, controller, target.id if target else controller)
    if operation.switch and not getattr(context.controllers[controller].adapter.settings, operation.switch):
        raise Forbidden(f"{operation.name} is off until the owner sets `{operation.switch} = true` for {controller}.")
    if not (status := context.registry.controllers[controller]).online:
        raise Offline(f"{controller} is offline: {status.reason}.")
    return asks
