"""Runs a rule's `then` on the command road, and stops rules that set each other off."""

import logging
from collections import deque
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from hub.access import Caller
from hub.commands.orders import Order, worst
from hub.errors import LintelError, Refused
from hub.model import Entity
from hub.notices import Notice, Occasion
from hub.rules.bound_rule import BoundRule
from hub.rules.context import RuleContext
from hub.rules.rule import THIS_AREA, THIS_ENTITY, Rule, is_aimed
from hub.tasks import Tasks
from hub.times import stamp

log = logging.getLogger(__name__)

MAX_RUNS_A_MINUTE = 40
"""For one rule and subject. A loop that passes through a controller's own logic shows only by its pace."""
TELL_TROUBLE_EVERY = 600.0


class Actor:
    def __init__(self, context: RuleContext) -> None:
        self.last_runs: dict[str, dict[str, Any]] = {}
        self._context = context
        self._notifier = context.notifier
        self._runs: dict[str, dict[str, deque[float]]] = {}
        self._told: dict[str, float] = {}
        self._tasks = Tasks()

    async def close(self) -> None:
        await self._tasks.close()

    def forget(self, rule: str) -> None:
        for table in (self.last_runs, self._runs, self._told):
            table.pop(rule, None)
        self._context.problems.settle(_fault(rule))

    def trouble(self, rule: str) -> str | None:
        return self._context.problems.text_of(_fault(rule))

    def act(self, watch: BoundRule, subjects: Sequence[str], chain: tuple[str, ...]) -> None:
        """Run the commands once, or for each subject if they are aimed at it."""
        for subject in subjects if any(map(is_aimed, watch.rule.then)) else subjects[:1]:
            self._start(watch, subject, chain)

    def _start(self, watch: BoundRule, subject: str, chain: tuple[str, ...]) -> None:
        rule, now = watch.rule, self._context.registry.clock()
        runs = self._runs.setdefault(rule.name, {}).setdefault(subject, deque(maxlen=MAX_RUNS_A_MINUTE))
        if rule.name in chain:
            self._stop_loop(rule, " → ".join((*chain[chain.index(rule.name) :], rule.name)))
        elif len(runs) == runs.maxlen and now - runs[0] < 60:
            self._stop_loop(rule, f"it ran {MAX_RUNS_A_MINUTE} times within a minute")
        else:
            runs.append(now)
            self._context.problems.settle(_fault(rule.name))
            caller = replace(watch.author, chain=(*chain, rule.name))
            self._tasks.spawn(self._run(rule, caller, next(iter(watch.involved(subject)), None)))

    async def _run(self, rule: Rule, caller: Caller, entity: Entity | None) -> None:
        run = {"at": stamp(self._context.registry.clock(), self._context.home.timezone), "outcome": "refused"}
        try:
            if (renewed := self._context.tokens.renew(caller)) is None:
                raise Refused("Its author's token is no longer valid.")
            reply = await self._context.commands.command(renewed, _orders(rule, entity), tool="rule")
        except LintelError as error:
            self._report(rule, f"Its commands were refused. {error}")
        else:
            run |= {"outcome": worst(reply["results"]), "command": reply["command"]}
            if wrong := [f"{each.name}: {each.outcome}. {each.reason}" for each in reply["results"] if each.went_wrong]:
                self._report(rule, f"Its commands did not succeed. {' '.join(wrong[:5])}")
        self.last_runs[rule.name] = run

    def _stop_loop(self, rule: Rule, evidence: str) -> None:
        # Leaving out one run breaks the circle, and the rule is still there for the next real occasion.
        self._context.metrics.counters["rule_loops_stopped_total"] += 1
        self._report(rule, f"A loop was stopped: {evidence}.")

    def _report(self, rule: Rule, trouble: str) -> None:
        now = self._context.registry.clock()
        self._context.problems.update(_fault(rule.name), trouble)
        if now - self._told.get(rule.name, 0) >= TELL_TROUBLE_EVERY:
            self._told[rule.name] = now
            log.warning("The rule %r: %s", rule.name, trouble)
            title = f"Not done: {rule.name}"
            notice = Notice(occasion=Occasion.TROUBLE, title=title, body=trouble, at=now, urgent=rule.urgent)
            self._notifier.send(notice, rule.notify)


def rehearse(context: RuleContext, watch: BoundRule) -> list[dict[str, Any]]:
    """Return the plan of a rule's commands, or raise what running them would."""
    if not watch.rule.then:
        return []
    candidates = (entity for subject in watch.subjects() for entity in watch.involved(subject))
    orders = _orders(watch.rule, max(candidates, key=lambda entity: bool(entity.area), default=None))
    # As if delayed, so that rights and guards are checked even for what is in the wanted state just now.
    context.commands.preview(watch.author, [order.model_copy(update={"delay": order.delay or 1}) for order in orders])
    plan: list[dict[str, Any]] = context.commands.preview(watch.author, orders)["preview"]
    return plan


def _orders(rule: Rule, entity: Entity | None) -> list[Order]:
    return [_aimed(order, entity) if is_aimed(order) else order for order in rule.then]


def _aimed(order: Order, entity: Entity | None) -> Order:
    if entity is None:
        raise Refused(f"{THIS_ENTITY} and {THIS_AREA} stand for the entity that fired the rule, and there is none.")
    if order.area == THIS_AREA and not entity.area:
        raise Refused(f"{entity.name} is in no area, so {THIS_AREA} means nothing.")
    targets = tuple(entity.id if target == THIS_ENTITY else target for target in order.targets)
    return order.model_copy(update={"targets": targets, "area": entity.area if order.area == THIS_AREA else order.area})


def _fault(rule: str) -> str:
    return f"rule:{rule}"
