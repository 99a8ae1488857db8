"""The command pipeline. Every interface and every part of the hub changes the house through here."""

import asyncio
import time
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from msgspec import structs

from hub.access import Caller, Scope, Source
from hub.audit import Audit
from hub.commands.authorisation import Inspection, Rights
from hub.commands.confirmations import Confirmations, Prepared, Request, confirmation_result
from hub.commands.execution import Executor, Ignored
from hub.commands.ongoing_effects import OngoingEffects
from hub.commands.plan import Terms
from hub.commands.planner import Planner, PlanningContext, check_names
from hub.commands.prepare_and_run import Dispatcher, prepare_operation, refuse_unapproved
from hub.commands.requested_changes import Order
from hub.commands.superseded_cues import Cues
from hub.commands.undo import UndoLog
from hub.entities.guarded_moves import Guards
from hub.entities.registry import Registry
from hub.entities.selection import Selection, Selector
from hub.errors import Forbidden, LintelError, Refused
from hub.leases.expiry import TimerRunner
from hub.leases.repository import Timers
from hub.leases.timer_record import Timer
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
MAX_LISTED_OVER_MCP = 30
_NOT_RECORDED = "The store is failing, so this is not yet in the audit log, and is forgotten if the hub stops."
_INSPECTOR = Caller(name="hub", source=Source.CLI, scope=Scope.ADMIN)


class CommandService:
    """Resolves, authorises, validates, plans, confirms, executes, observes and records each command.

    A command is checked whole before anything is sent, runs to its end even if its caller hangs up, and is recorded.
    """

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
        self._audit = audit
        self._tokens = tokens
        self._guards = guards
        self.confirmations = Confirmations(tokens)
        busy: ChainMap[str, Any] = ChainMap()
        self.timers = Timers(registry, store, audit, guards, busy)
        self._timer_runner = TimerRunner(self.timers, self, registry, guards, tokens, problems)
        self._effects = OngoingEffects(registry, audit, store, self.timers)
        self._executor = Executor(registry, controllers, self._effects, self.timers, store)
        busy.maps = [self._executor.turns, self._effects.running]
        self._context = PlanningContext(
            registry=registry,
            controllers=controllers,
            selection=selection,
            guards=guards,
            rights=Rights(registry, controllers),
            busy=busy,
            timers=self.timers,
            resting_level=self._effects.resting_level,
        )
        self._inspection = replace(self._context, rights=Inspection(registry, controllers))
        self._dispatcher = Dispatcher(self._context, self._executor)
        self._undo_log = UndoLog(audit, registry, self.timers, self._effects)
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

        Return `{"command", "summary", "results"}` or `{"confirm_token", "preview"}`, or raise `Refused`.
        """
        if preview:
            return self.preview(caller, orders)
        prepare = partial(self._dispatcher.prepare, orders=orders, together=together)
        return await self._submit(caller, Request(tool=tool, prepare=prepare, arguments=orders))

    async def keep(self, caller: Caller, orders: Sequence[Order], owner: str, seconds: float | None = None) -> Reply:
        """Carry out a rule's steps as leases, which stand for `seconds` or until `timers` releases their owner."""
        prepare = partial(self._dispatcher.prepare, orders=orders, together=True, kept=Terms(seconds, kept_for=owner))
        with self.timers.keeping(owner):
            return await self._submit(caller, Request(tool="rule", prepare=prepare, arguments=orders))

    def preview(self, caller: Caller, orders: Sequence[Order], kept: bool = False) -> Reply:
        """Check and plan as `command` does, or as `keep` does, and do nothing."""
        prepared = self._dispatcher.prepare(caller, orders, kept=Terms(None, caller.label) if kept else None)
        asks = list(dict.fromkeys(prepared.asks.values()))
        return {"preview": prepared.preview} | prepared.notes | ({"needs_confirmation": asks} if asks else {})

    def check(self, caller: Caller, moves: Sequence[Move]) -> None:
        """Refuse moves that this caller could not make, even with a confirmation, whatever the state is by then."""
        Planner(self._context, caller).moves(moves, later=True)

    def check_names(self, caller: Caller, selectors: Iterable[Selector]) -> None:
        """Refuse the steps of one scene or rule if they hold more names than one command may."""
        check_names(self._context.registry, caller, selectors)

    def resolve(self, caller: Caller, order: Order) -> list[Move]:
        """Check an order that is to be kept, and return it by entity id. A group or a scene stays itself."""
        self.check_names(caller, [order])
        plans = Planner(self._context, caller).order(order, later=True)
        if any(plan.secret for plan in plans):
            raise Refused("A secret value is not stored for later.")
        moves = (Move(plan.via, order.intent) if plan.via else Move(plan.entity.id, plan.asked) for plan in plans)
        return list({move.entity_id: move for move in moves}.values())

    def ignored(self) -> dict[str, Ignored]:
        """Return, by entity id, the devices that did not follow their last command."""
        return self._executor.ignored()

    def playing(self, cues: Cues) -> AbstractContextManager[None]:
        return self._dispatcher.playing(cues)

    def halt(self, caller: Caller, cues: Cues) -> None:
        """End the fades and effects that a sequence's cues have begun, where they are now."""
        self._effects.halt(cues.newest, caller.command)

    def guarded(self, entity: Entity) -> bool:
        """Say whether some move on it is guarded, by what it is or by what starting it would run."""
        if self._guards.level(entity):
            return True
        if entity.device.kind is Kind.GROUP:
            members = (
                self._context.controllers[entity.controller].adapter.relations(entity.device.key).get("members", ())
            )
            return any(map(self.guarded, filter(None, map(self._context.registry.entities.get, members))))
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
        return await self._dispatcher.follow(current, moves, cues)

    async def operate(self, caller: Caller, controller: str | None, bound: Bound, given: Mapping[str, Any]) -> Reply:
        prepare = partial(prepare_operation, self._context, self._executor, controller, bound, given)
        if bound.operation.read_only:
            return (await prepare(caller).run(caller))[0]
        shown = bound.operation.blanked(given)
        arguments = {"controller": controller, "arguments": shown} if controller else shown
        return await self._submit(caller, Request(tool=bound.operation.name, prepare=prepare, arguments=arguments))

    async def confirm(self, caller: Caller, token: str) -> Reply:
        pending = self.confirmations.find(caller, token)
        if pending.status != "waiting":
            return _shortened(await confirmation_result(pending, caller), caller)
        self.confirmations.answer(pending, caller, "approved")

        def prepare(asker: Caller) -> Prepared:
            prepared = pending.request.prepare(asker)
            if (prepared.preview, prepared.asks) != (pending.prepared.preview, pending.prepared.asks):
                raise Refused("Things have changed since that preview, so it is void. Send the command again.")
            return prepared

        async def run() -> Reply:
            try:
                if (asker := self._tokens.renew(pending.caller)) is None:
                    raise Forbidden("The token that asked for this is no longer valid.")
                pending.reply = await self._carry_out(asker, replace(pending.request, prepare=prepare), caller)
            except LintelError as error:
                pending.status, pending.reply = "void", {"reason": str(error)}
                raise
            finally:
                pending.answered.set()
            return pending.reply

        return _shortened(await asyncio.shield(self._tasks.spawn(run())), caller)

    async def decline(self, caller: Caller, token: str) -> Reply:
        pending = self.confirmations.find(caller, token)
        if pending.status != "waiting":
            return _shortened(await confirmation_result(pending, caller), caller)
        self.confirmations.answer(pending, caller, "declined")
        request = pending.request
        command = self._audit.begin(pending.caller, request.tool, request.arguments, pending.prepared.may_be_secret)
        pending.reply = {"command": command, "summary": {}, "results": [], "declined": True}
        pending.answered.set()
        await self._audit.conclude(command, "declined", {"declined_by": caller.label})
        return pending.reply

    async def undo(self, caller: Caller, command: int | None) -> Reply:
        caller.require(Scope.WRITE, "undo")
        undoing = await self._undo_log.undoing(caller, command)

        def prepare(caller: Caller) -> Prepared:
            return undoing.around(self._dispatcher.prepare_undo(caller, undoing.orders), self.timers)

        return await self._submit(caller, Request(tool="undo", prepare=prepare, arguments={"command": undoing.command}))

    async def end_lease(self, caller: Caller, entity: Entity, lease: Timer) -> Reply:
        """Put an entity back now, with the caller's own rights. Beneath a newer lease, that one's end does it."""

        def wanted() -> bool:
            if self.timers.get(lease.id):
                self.timers.taken_over.emit(lease)
            self.timers.hand_over(entity, [lease.id])
            return (current := self.timers.get(lease.id)) is not None and current.intent == lease.intent

        prepare = partial(self._dispatcher.prepare_timer, entity, lease, wanted)
        return await self._submit(caller, Request(tool="end_timer", prepare=prepare, arguments=lease.for_record))

    async def read(self, entity: Entity) -> bool:
        return await self._executor.read(entity)

    def is_guarded(self, entity: Entity, timer: Timer) -> bool:
        """Say whether a timer's move meets a guard, on the entity or, as far as can be seen now, on what it reaches."""
        status = self._context.registry.controllers.get(entity.controller)
        planner = Planner(self._inspection, _INSPECTOR)
        with suppress(LintelError):
            if status and status.online:
                planner.entity(entity, timer.intent, later=True)
                return bool(planner.asks)
        return any(self._guards.on_move(entity, timer.intent))

    async def run_timer(self, entity: Entity, timer: Timer, caller: Caller, wanted: Callable[[], bool]) -> str:
        def prepare(caller: Caller) -> Prepared:
            prepared = self._dispatcher.prepare_timer(entity, timer, wanted, caller)
            refuse_unapproved(prepared.asks)
            return prepared

        reply = await self._carry_out(caller, Request(tool="timer", prepare=prepare, arguments=timer.for_record))
        return " ".join(result.reason or "" for result in reply["results"] if result.went_wrong)

    async def record_refusal(self, caller: Caller, tool: str, arguments: object, error: LintelError) -> None:
        """Record a write that got no further. An interface calls this for one that it could not understand."""
        self._metrics.counters["commands_refused_total"] += 1
        error.recorded = True
        command = self._audit.begin(caller, tool, arguments, may_be_secret=True)
        await self._audit.conclude(command, "refused", {"reason": str(error)[:500]})

    async def close(self) -> None:
        await self._timer_runner.close()
        await self._tasks.finish(5)
        await self._effects.close()
        await self._executor.close()
        await self.timers.close()

    async def _submit(self, caller: Caller, request: Request) -> Reply:
        return _shortened(await self._carry_out(caller, request), caller)

    async def _carry_out(self, caller: Caller, request: Request, confirmed_by: Caller | None = None) -> Reply:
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
            asking = {"confirm_token": pending.token, "preview": prepared.preview, "reason": ask}
            return asking | {"reasons": pending.reasons[:20]} | prepared.notes
        caller = structs.replace(caller, command=command, approved=caller.approved.union(prepared.asks))
        noted = {"confirmed_by": confirmed_by.label} if confirmed_by else {}
        if request.tool not in ("undo", "timer"):
            self._undo_log.under_way[command] = caller.label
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
            self._undo_log.under_way.pop(caller.command, None)
            details |= noted | {"ms": round(seconds * 1e3, 1)}
            recorded = await self._audit.conclude(caller.command, outcome, details)
        warning = {} if await self.timers.saved() and recorded else {"warning": _NOT_RECORDED}
        return {"command": caller.command} | reply | warning


def _shortened(reply: Reply, caller: Caller) -> Reply:
    """An assistant pays for every word, so of many results it gets those that need attention."""
    if (
        caller.source is not Source.MCP
        or "summary" not in reply
        or len(reply.get("results", ())) <= MAX_LISTED_OVER_MCP
    ):
        return reply
    wrong = [result for result in reply["results"] if result.went_wrong][:MAX_LISTED_OVER_MCP]
    more = f"Only what went wrong is listed. get_audit_log with command={reply['command']} has every result."
    return reply | {"results": wrong, "more": more}
