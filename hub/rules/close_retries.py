"""Tries a rule's moves towards off, closed and locked again until they are made."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from hub.access import Caller
from hub.commands.requested_changes import Order
from hub.errors import Refused
from hub.intent_normalising import together
from hub.leases.repository import BY_COMMAND
from hub.leases.timer_record import Timer
from hub.model import Entity, Intent, Kind, Result
from hub.rules.context import RuleContext

MAX_STORED_AHEAD = 50
DUE_AFTER_CRASH = 30.0
"""Long enough for the command itself to have ended, if the hub goes on running."""


def moves_of(context: RuleContext, caller: Caller, order: Order) -> Iterator[tuple[Entity, Intent]]:
    """Yield what a step does to each device, through groups and scenes. Yield nothing if it would be refused."""
    with suppress(Refused):
        # As if delayed, so that what seems to be so already is checked and listed too.
        for plan in context.commands.preview(caller, [order.model_copy(update={"delay": 1})])["preview"]:
            intent = Intent(plan.get("to", {}), plan.get("action"), plan.get("arguments", {}), plan.get("transition"))
            yield context.registry.everything[plan["id"]], intent


class CloseRetries:
    """The safe moves of one run. Each that its command does not make becomes a timer, which is tried until it is made.

    They wait as timers while the command runs, so that a crash while a controller hangs loses none.
    """

    def __init__(self, context: RuleContext, caller: Caller, orders: Sequence[Order]) -> None:
        self._timers = timers = context.commands.timers
        self._moves: dict[Entity, Timer] = {}
        self._stored: set[str] = set()
        now = timers.now()
        # Only an entity's last step counts: of "off, and on in ten seconds", the first half alone must not be made.
        last = {entity: (intent, order) for order in orders for entity, intent in moves_of(context, caller, order)}
        for entity, (intent, order) in last.items():
            timers.give_way(self._owed_before(entity, intent, caller), BY_COMMAND)
            if intent.state and context.guards.is_safe(entity, intent):
                due = now + (order.delay or 0)
                self._moves[entity] = Timer(
                    entity_id=entity.id, intent=intent, made=now, due=due, caller=caller, duration=order.duration
                )
        with suppress(Refused):
            for timer in self._needed()[:MAX_STORED_AHEAD]:
                timers.add(replace(timer, due=(timer.due or now) + DUE_AFTER_CRASH, standby=timer.due == now))
                self._stored.add(timer.id)

    def conclude(self, results: Sequence[Result], command: int) -> list[Entity]:
        """Leave a timer for each move that was not made, and return their entities."""
        settled = {result.id: not result.went_wrong for result in results}
        for timer in self._moves.values():
            if timer.id in self._stored and not self._timers.get(timer.id):
                settled[timer.entity_id] = True  # It was cancelled meanwhile, or a later command took over.
            self._timers.remove(timer)
        with suppress(Refused):
            for timer in self._needed():
                if not settled.get(timer.entity_id):
                    self._timers.add(replace(timer, caller=replace(timer.caller, command=command)))
        return [entity for entity, timer in self._moves.items() if self._timers.get(timer.id)]

    def _needed(self) -> list[Timer]:
        return [timer for entity, timer in self._moves.items() if not _is_needless(entity, timer)]

    def _owed_before(self, entity: Entity, intent: Intent, caller: Caller) -> list[Timer]:
        """A rule's newer step takes the place of what the same rule still owes, even if it fails too."""
        fields, now = together(entity, intent.state), self._timers.now()
        overdue = (each for each in self._timers.on(entity.id) if each.is_owed_move(now))
        return [each for each in overdue if each.owner == caller.label and not fields.isdisjoint(each.intent.state)]


def _is_needless(entity: Entity, timer: Timer) -> bool:
    """A light that was last seen off and is found on after an outage was lit by someone, and stays so."""
    matters_more = entity.protection or entity.device.kind is Kind.VALVE
    return not matters_more and timer.due == timer.made and timer.intent.state.items() <= entity.state.items()
