"""The entrance to the road. Every door and every part of the hub changes the house through here."""

import asyncio
import time
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from msgspec import structs

from hub.access import Caller, Scope, Source
from hub.audit import Audit
from hub.commands.activities import Activities
from hub.commands.confirmations import Confirmations, Prepared, Request
from hub.commands.cues import Cues
from hub.commands.execution import Executor
from hub.commands.moving import Mover
from hub.commands.operating import prepare_operation
from hub.commands.orders import Order
from hub.commands.planning import Planner, PlanningContext
from hub.commands.rights import Inspection, Rights
from hub.commands.timers import Timer, Timers
from hub.commands.undo import read_undoing
from hub.entities.guards import Guards
from hub.entities.registry import Registry
from hub.entities.selection import Selection, Selector
from hub.errors import Forbidden, LintelError, Refused
from hub.metrics import Metrics
from hub.model import Entity, Intent, Kind, Move, Result, Role
from hub.operations import Bound, Reply
from hub.problems import Problems
from hub.settings import HubSettings
from hub.store import Store
from hub.supervisor import Controller
from hub.tasks import Tasks
from hub.tokens import Tokens

MAX_UNDER_WAY = 2000
_INSPECTOR = Caller(name="hub", source=Source.CLI, scope=Scope.ADMIN)


class CommandService:
    def __init__(
        self,
        registry: Registry,
        controllers: Mapping[str, Controller],
        selection: Selection,
        *,
        guards: Guards,
        tokens: Tokens,
        audit: Audit,
        store: Store,
        problems: Problems,
        metrics: Metrics,
        settings: Callable[[], HubSettings],
    ) -> None:
        self._problems = problems
        self._audit = audit
        self._tokens = tokens
        self._guards = guards
        self.confirmations = Confirmations()
        self.timers = Timers(registry, store, self._tokens, self._audit, self._guards, self._run_timer)
        self._activities = Activities(registry, self._audit)
        self._executor = Executor(registry, controllers, self._activities)
        busy: ChainMap[str, Any] = ChainMap(self._executor.turns, self._activities.running)
        self._around = PlanningContext(
            registry=registry,
            controllers=controllers,
            selection=selection,
            guards=self._guards,
            rights=Rights(registry, controllers),
            busy=busy,
            pending=self.timers.revert_of,
            level_before_fade=self._activities.level_before_fade,
        )
        self._inspection = replace(self._around, rights=Inspection(registry, controllers))
        self._mover = Mover(self._around, self._executor, self.timers)
        self._metrics = metrics
        self._settings = settings
        self._tasks = Tasks()
        metrics.gauges["entities_busy"] = lambda: len(busy)
        metrics.gauges["commands_under_way"] = lambda: len(self._tasks)

    async def command(
        self,
        caller: Caller,
        orders: Sequence[Order],
        tool: str = "set_state",
        *,
        together: bool = False,
        preview: bool = False,
    ) -> Reply:
        """Check all the orders, then carry them out one after the other, or all `together`.

        Return `{"command", "results"}` or `{"confirm_token", "preview"}`, or raise `Refused`.
        """
        if preview:
            return self.preview(caller, orders)
        prepare = partial(self._mover.prepare, orders=orders, together=together)
        return await self._travel(caller, Request(tool=tool, prepare=prepare, arguments=orders))

    def preview(self, caller: Caller, orders: Sequence[Order]) -> Reply:
        """Check and plan as `command` does, and do nothing."""
        prepared = self._mover.prepare(caller, orders)
        asks = list(dict.fromkeys(prepared.asks.values()))
        return {"preview": prepared.preview} | ({"needs_confirmation": asks} if asks else {})

    def check(self, caller: Caller, moves: Sequence[Move]) -> None:
        """Refuse moves that this caller could not make, even with a confirmation, whatever the state is by then."""
        Planner(self._around, caller).moves(moves, later=True)

    def resolve(self, caller: Caller, order: Order) -> list[Move]:
        """Check an order that is to be kept, and return it by entity id. A group or a scene stays itself."""
        plans = Planner(self._around, caller).order(order, later=True)
        if any(plan.secret for plan in plans):
            raise Refused("A secret value is not stored for later.")
        moves = (Move(plan.via, order.intent) if plan.via else Move(plan.entity.id, plan.asked) for plan in plans)
        return list({move.entity_id: move for move in moves}.values())

    def select(self, caller: Caller, selector: Selector) -> list[Entity]:
        """Return what a write with this selector would be about, with "everything" as sparing as ever."""
        return [entity for entity, _ in Planner(self._around, caller).select(selector, Intent({"on": True}))]

    def playing(self, cues: Cues) -> AbstractContextManager[None]:
        return self._mover.playing(cues)

    def halt(self, caller: Caller, cues: Cues) -> None:
        """End the fades and effects that a sequence's cues have begun, where they are now."""
        self._activities.halt(cues.newest, caller.command)

    def guarded(self, entity: Entity) -> bool:
        """Say whether some move on it is guarded, by what it is or by what starting it would set going."""
        if self._guards.level(entity):
            return True
        if entity.device.kind is Kind.GROUP:
            members = (
                self._around.controllers[entity.controller].adapter.relations(entity.device.key).get("members", ())
            )
            return any(map(self.guarded, filter(None, map(self._around.registry.entities.get, members))))
        start = Intent(action="activate") if "activate" in entity.device.actions else Intent({"on": True})
        if entity.role is not Role.SCRIPT and not start.action:
            return False
        planner = Planner(self._inspection, _INSPECTOR)
        with suppress(LintelError):
            planner.moves([Move(entity.id, start)], later=True)
        return bool(planner.asks)

    async def follow(self, caller: Caller, moves: Sequence[Move], cues: Cues) -> list[Result]:
        """Make moves that belong to a command under way, such as cues. They are checked again, but not recorded."""
        if (current := self._tokens.renew(caller)) is None:
            raise Forbidden(f"The token of {caller.label} is no longer valid.")
        return await self._mover.follow(current, moves, cues)

    async def operate(self, caller: Caller, controller: str | None, bound: Bound, given: Mapping[str, Any]) -> Reply:
        prepare = partial(prepare_operation, self._around, self._executor, controller, bound, given)
        if bound.operation.read_only:
            return (await prepare(caller).run(caller))[0]
        shown = bound.operation.blanked(given)
        arguments = {"controller": controller, "arguments": shown} if controller else shown
        return await self._travel(caller, Request(tool=bound.operation.name, prepare=prepare, arguments=arguments))

    async def confirm(self, caller: Caller, token: str) -> Reply:
        pending = self.confirmations.take(caller, token)
        if (asker := self._tokens.renew(pending.caller)) is None:
            raise Forbidden("The token that asked for this is no longer valid.")

        def prepare(asker: Caller) -> Prepared:
            prepared = pending.request.prepare(asker)
            if (prepared.preview, prepared.asks) != (pending.prepared.preview, pending.prepared.asks):
                raise Refused("Things have changed since that preview, so it is void. Send the command again.")
            return prepared

        return await self._travel(asker, replace(pending.request, prepare=prepare), confirmed_by=caller)

    async def decline(self, caller: Caller, token: str) -> Reply:
        pending = self.confirmations.take(caller, token)
        command = self._audit.begin(
            pending.caller, pending.request.tool, pending.request.arguments, pending.prepared.may_be_secret
        )
        await self._audit.conclude(command, "declined", {"declined_by": caller.label})
        return {"command": command, "results": [], "declined": True}

    async def undo(self, caller: Caller, command: int | None) -> Reply:
        caller.require(Scope.WRITE, "undo")
        undoing = await read_undoing(self._audit, self._around.registry, caller, command)

        def prepare(caller: Caller) -> Prepared:
            return undoing.around(self._mover.prepare(caller, undoing.orders, together=True), self.timers)

        return await self._travel(caller, Request(tool="undo", prepare=prepare, arguments={"command": undoing.command}))

    async def record_refusal(self, caller: Caller, tool: str, arguments: object, error: LintelError) -> None:
        """Record a write that got no further. A door calls this for one that it could not turn into a command."""
        self._metrics.counters["commands_refused_total"] += 1
        error.recorded = True
        command = self._audit.begin(caller, tool, arguments, may_be_secret=True)
        await self._audit.conclude(command, "refused", {"reason": str(error)[:500]})

    async def close(self) -> None:
        await self.timers.close()
        await self._tasks.finish(5)
        await self._activities.close()

    async def _run_timer(self, entity: Entity, timer: Timer) -> None:
        prepare = partial(self._mover.prepare_timer, entity, timer)
        await self._travel(timer.caller, Request(tool="timer", prepare=prepare, arguments=timer.for_record))

    async def _travel(self, caller: Caller, request: Request, confirmed_by: Caller | None = None) -> Reply:
        started = time.perf_counter()
        try:
            if len(self._tasks) >= MAX_UNDER_WAY:
                raise Refused(f"{MAX_UNDER_WAY} commands are under way, which is the limit. Try again in a moment.")
            prepared = request.prepare(caller)
        except LintelError as refusal:
            await self.record_refusal(caller, request.tool, request.arguments, refusal)
            raise
        command = self._audit.begin(caller, request.tool, request.arguments, prepared.may_be_secret)
        if prepared.asks and not confirmed_by:
            pending = self.confirmations.open(caller, request, prepared, self._settings().confirm_within)
            details = {"reason": "; ".join(pending.reasons[:5]), "about": list(prepared.asks)[:100]}
            await self._audit.conclude(command, "awaiting_confirmation", details)
            ask = (
                f"Nothing was done yet, because {'; '.join(pending.reasons[:5])}. Ask the person, then call `confirm`."
            )
            return {"confirm_token": pending.token, "preview": prepared.preview, "reason": ask}
        caller = structs.replace(caller, command=command, approved=caller.approved.union(prepared.asks))
        noted = {"confirmed_by": confirmed_by.label} if confirmed_by else {}
        # A caller that hangs up must not leave a write half done and unrecorded.
        return await asyncio.shield(self._tasks.spawn(self._run(caller, prepared, started, noted)))

    async def _run(self, caller: Caller, prepared: Prepared, started: float, noted: dict[str, Any]) -> Reply:
        outcome, details = "failed", dict[str, Any]()
        try:
            reply, outcome, details = await prepared.run(caller)
        except LintelError as error:
            outcome, details = "refused" if isinstance(error, Refused) else "failed", {"reason": str(error)[:500]}
            error.recorded = True
            raise
        finally:
            seconds = time.perf_counter() - started
            self._metrics.observe("command_seconds", seconds)
            recorded = await self._audit.conclude(
                caller.command, outcome, details | noted | {"ms": round(seconds * 1e3, 1)}
            )
        warning = {} if recorded else {"warning": "The store is failing, so this may be missing from the audit log."}
        return {"command": caller.command} | reply | warning
