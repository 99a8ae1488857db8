"""Runs a rule's steps through the command pipeline, holds back what is late, and stops loops."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from msgspec.structs import replace

from hub.access import Caller
from hub.commands.requested_changes import Order, worst
from hub.conditions.binding import knows_all_devices
from hub.errors import LintelError, Refused
from hub.model import Entity, Intent
from hub.operations import Reply
from hub.rules.bound_rule import BoundRule, Trigger
from hub.rules.close_retries import CloseRetries, moves_of
from hub.rules.condition_timing import Timing
from hub.rules.context import RuleContext
from hub.rules.decision_log import Verdict
from hub.rules.rule import Rule
from hub.rules.state_text import listing
from hub.rules.step_commands import Steps, steps_for
from hub.supervisor import CONNECTING

MAX_RUNS_A_MINUTE = 40
"""For one rule and subject. A loop that passes through a controller's own logic shows only by its rate."""
MAX_RUNS_ON_CHANGES = 600
"""The same for `changed(…)`, which follows each step of a slider."""
PROBLEM_STANDS_FOR = 600.0
"""At least, so that a rule which fails every other time is not reported each time."""
CONNECT_TIMEOUT = 10.0

Send = Callable[[Caller, Sequence[Order]], Awaitable[Reply | None]]


@dataclass
class _Record:
    starts: dict[str, deque[float]] = field(default_factory=dict)
    last_run: dict[str, Any] | None = None
    failed_at: float | None = None


class ActionRunner:
    """Runs steps with their author's rights. Whatever it does not carry out becomes a problem, reported once.

    A move towards off, closed or locked is made all the same, as soon as it can be.
    """

    def __init__(self, context: RuleContext) -> None:
        self._context = context
        self._records: dict[str, _Record] = {}
        self._connection_changed = asyncio.Event()
        context.registry.connections.subscribe(lambda _: self._connection_changed.set())

    def last_run(self, rule: str) -> dict[str, Any] | None:
        return record.last_run if (record := self._records.get(rule)) else None

    def problem(self, rule: str) -> str | None:
        return self._context.problems.text_of(_problem(rule))

    def reset(self, rule: str) -> None:
        """Start afresh after an edit. A run that is under way is still reported."""
        self._records[rule] = _Record()
        self._context.problems.settle(_problem(rule))

    def forget(self, rule: str) -> None:
        self.reset(rule)
        del self._records[rule]

    def keep_only(self, rules: Container[str]) -> None:
        """Settle the problems of rules that left the config while the hub was stopped."""
        for problem in self._context.problems.standing():
            if problem.id == _problem(name := problem.id.partition(":")[2]) and name not in rules:
                self.forget(name)

    def run(self, bound: BoundRule, key: str, trigger: Trigger, timing: Timing, keep: Send | None = None) -> None:
        """Start the steps under a key. Those of `keep` go through the given function, and not as a plain command."""
        rule, chain, now = bound.rule, trigger.chain, asyncio.get_running_loop().time()
        if timing is Timing.UNSEEN:
            reason = "The hub did not see this as it happened, so it moved nothing."
            self._context.decisions.note(rule.name, Verdict.SKIPPED, reason)
            return
        most = MAX_RUNS_ON_CHANGES if rule.changes else MAX_RUNS_A_MINUTE
        record = self._records.setdefault(rule.name, _Record())
        starts = record.starts.setdefault(f"{key} {trigger.subject}", deque(maxlen=most))
        # `on_clear` may well be triggered by the rule's own `then`.
        if (link := rule.name if key != "on_clear" else f"{rule.name} (on_clear)") in chain:
            self._stop_loop(rule, " → ".join((*chain[chain.index(link) :], link)))
        elif len(starts) == most and now - starts[0] < 60:
            self._stop_loop(rule, f"it ran {most} times within a minute")
        else:
            starts.append(now)
            self.start(rule, replace(bound.author, chain=(*chain, link)), steps_for(bound, key, trigger), timing, keep)

    def start(self, rule: Rule, caller: Caller, steps: Steps, timing: Timing, keep: Send | None) -> None:
        if steps.orders or steps.refusal:
            self._context.tasks.spawn(self._run(rule, caller, steps, timing, keep))
        else:
            self._context.decisions.note(
                rule.name, Verdict.SKIPPED, "Its devices are gone, or the values for them unknown."
            )

    async def controllers_tried(self, needed: Container[str] | None = None) -> None:
        """Just after a start, a sensor's controller may answer before that of the valve. None stands for all."""
        statuses = self._context.registry.controllers
        with suppress(TimeoutError):
            async with asyncio.timeout(CONNECT_TIMEOUT):
                while any(statuses[name].reason == CONNECTING for name in statuses if needed is None or name in needed):
                    self._connection_changed.clear()
                    await self._connection_changed.wait()

    async def _run(self, rule: Rule, caller: Caller, steps: Steps, timing: Timing, keep: Send | None) -> None:
        context, orders, reply, owed = self._context, steps.orders, None, None
        run: dict[str, Any] = {"at": context.stamp(context.now()), "outcome": "skipped"}
        failures = []
        try:
            if (renewed := context.tokens.renew(caller)) is None:
                raise Refused("Its author's token is no longer valid.")
            owed = None if keep else CloseRetries(context, renewed, orders)
            if steps.refusal:
                raise steps.refusal
            if any(each.reason == CONNECTING for each in context.registry.controllers.values()):
                await self.controllers_tried(self._controllers_of(renewed, orders))
            orders, withheld = self._in_time(renewed, orders, timing)
            if withheld:
                failures.append(f"It did not move {listing(withheld)}, because the hub learned of the cause too late.")
            if orders:
                reply = await (keep(renewed, orders) if keep else context.commands.command(renewed, orders, "rule"))
        except LintelError as error:
            run["outcome"] = "refused"
            failures.append(f"Its commands were refused. {error}")
        finally:
            results = reply["results"] if reply else ()
            still_owed = owed.conclude(results, reply["command"] if reply else 0) if owed else ()
        if reply:
            run |= {"outcome": worst(results), "command": reply["command"]}
        if wrong := [f"{each.name}: {each.outcome}. {each.reason or ''}" for each in results if each.went_wrong]:
            failures.append(f"Its commands did not succeed. {' '.join(wrong[:5])}")
        if failures and still_owed:
            failures.append(f"The hub goes on trying {listing([entity.name for entity in still_owed])}.")
        self._conclude(rule, run, " ".join(failures))

    def _conclude(self, rule: Rule, run: dict[str, Any], failure: str) -> None:
        if (record := self._records.get(rule.name)) is None:  # It was deleted meanwhile.
            return
        record.last_run = run
        if failure:
            self.report(rule, failure, run.get("command"), skipped=run["outcome"] == "skipped")
        elif self.problem(rule.name):
            since = asyncio.get_running_loop().time() - (record.failed_at or -PROBLEM_STANDS_FOR)
            settle = partial(self._context.problems.settle, _problem(rule.name))
            self._context.scheduler.after(_problem(rule.name), PROBLEM_STANDS_FOR - since, settle)

    def _controllers_of(self, caller: Caller, orders: Sequence[Order]) -> set[str] | None:
        """Return None if a controller that has never answered may have more of what the orders mean."""
        if not knows_all_devices(self._context.registry):
            return None
        return {entity.controller for order in orders for entity, _ in moves_of(self._context, caller, order)}

    def _in_time(self, caller: Caller, orders: list[Order], timing: Timing) -> tuple[list[Order], list[str]]:
        """Return the orders that may still run, and the names of what the others would have moved."""
        if timing is Timing.ON_TIME:
            return orders, []
        entities, resolve = self._context.registry.everything, self._context.commands.resolve
        moves = [[(entities[move.entity_id], move.intent) for move in resolve(caller, order)] for order in orders]
        # Of "off, and on in ten seconds", the first half alone must not run.
        last = dict(move for each in moves for move in each)
        allowed, withheld = [], list[str]()
        for order, each in zip(orders, moves, strict=True):
            barred = {
                entity: intent
                for entity, intent in each
                if not (self._may_run(entity, intent, timing) and self._may_run(entity, last[entity], timing))
            }
            withheld += [entity.name for entity, intent in barred.items() if not _is_so(entity, intent)]
            if not barred:
                allowed.append(order)
            elif rest := tuple(entity.id for entity, _ in each if entity not in barred):
                allowed.append(order.model_copy(update={"targets": rest, "exclude": ()}))
        return allowed, list(dict.fromkeys(withheld))

    def _may_run(self, entity: Entity, intent: Intent | None, timing: Timing) -> bool:
        if self._context.guards.is_safe(entity, intent):
            return True
        return timing is Timing.DELAYED and not self._context.commands.guarded(entity)

    def _stop_loop(self, rule: Rule, evidence: str) -> None:
        # Leaving out one run breaks the circle, and the rule is still there for the next real occasion.
        self._context.metrics.counters["rule_loops_stopped_total"] += 1
        self.report(rule, f"A loop was stopped: {evidence}.", skipped=True)

    def report(self, rule: Rule, failure: str, command: int | None = None, skipped: bool = False) -> None:
        self._records.setdefault(rule.name, _Record()).failed_at = asyncio.get_running_loop().time()
        self._context.scheduler.cancel(_problem(rule.name))
        self._context.decisions.note(rule.name, Verdict.SKIPPED if skipped else Verdict.FAILED, failure)
        text = f"The rule '{rule.name}': {failure}"
        self._context.problems.report(_problem(rule.name), text, command=command, lasting=True, urgent=rule.urgent)


def _is_so(entity: Entity, intent: Intent | None) -> bool:
    return bool(intent and intent.state and intent.state.items() <= entity.state.items())


def _problem(rule: str) -> str:
    return f"rule:{rule}"
