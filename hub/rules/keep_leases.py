"""A rule's `keep`: leases that last while its condition holds."""

import hashlib
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from hub.access import Caller
from hub.commands.requested_changes import Order
from hub.entities.registry import Status
from hub.intent_normalising import together
from hub.leases.timer_record import Timer
from hub.model import Change, Entity, Intent, Kind, State
from hub.operations import Reply
from hub.rules.actions import ActionRunner
from hub.rules.bound_rule import BoundRule, Trigger
from hub.rules.close_retries import moves_of
from hub.rules.condition_timing import Match, Timing
from hub.rules.context import RuleContext
from hub.rules.decision_log import Verdict
from hub.rules.rule import Rule
from hub.rules.state_text import length
from hub.rules.step_commands import Steps, aim_of

MAX_UNKNOWN = 600.0
"""For how long a condition that cannot be read goes on keeping."""
MAX_SILENCE, MAX_MOTION_SILENCE = 24 * 3600.0, 4 * 3600.0
"""The same for sensors that say nothing more: a controller goes on showing a flat one's last reading."""
_LOOK_AGAIN_AFTER = 60.0
_PREFIX = "rule:"


class _Unreached(NamedTuple):
    caller: Caller
    since: float
    moves: list[tuple[Entity, State, Intent]]
    """Each entity with its state at the time."""
    unsubscribe: Callable[[], object]


class KeepLeases:
    """Takes leases when the first subject matches, and lets them end after the last.

    It asks only when the condition begins, so what a person changes meanwhile stays as they left it.
    """

    def __init__(self, context: RuleContext, runner: ActionRunner, now: Callable[[], float]) -> None:
        self._context = context
        self._timers = context.commands.timers
        self._runner = runner
        self._now = now
        self._scheduler = context.scheduler
        self._in_force: dict[str, BoundRule] = {}
        self._not_taken: set[str] = set()
        self._unknown_since: dict[tuple[BoundRule, str], float] = {}
        self._unreached: dict[str, _Unreached] = {}
        self._timers.taken_over.subscribe(self._on_taken_over)
        context.registry.connections.subscribe(self._retry)

    def add(self, bound: BoundRule) -> None:
        """Take up a rule. What it kept before an edit stays kept, unless it keeps other things now."""
        identity = _identity(bound.rule) if bound.rule.keep else None
        for subject in [each for each, owner in bound.keeping.items() if owner.partition("/")[0] != identity]:
            del bound.keeping[subject]
        if identity:
            self._in_force[identity] = bound

    def remove(self, bound: BoundRule) -> None:
        if bound.rule.keep:
            del self._in_force[_identity(bound.rule)]
        for subject in bound.matches:
            self._unknown_since.pop((bound, subject), None)
            self._scheduler.cancel((bound, subject, "keep"))

    def release_unwanted(self, owners: Iterable[str]) -> None:
        """Put back what is kept by a rule that is gone, switched off or keeps other things now."""
        for owner in owners:
            lingers = self._rule_of(owner) and all(lease.due is not None for lease in self._timers.of(owner))
            if owner.startswith(_PREFIX) and not lingers:
                self._end_unless_wanted(owner)

    def owners_of(self, bound: BoundRule) -> set[str]:
        """Return the owners of a rule's leases, lingering ones included."""
        owners = self._timers.owners() if bound.rule.keep else ()
        return {*bound.keeping.values(), *(owner for owner in owners if self._rule_of(owner) is bound)}

    def follow(self, bound: BoundRule, trigger: Trigger, timing: Timing, test_again: Callable[[], object]) -> bool:
        """Take up a subject's match as it is now. Say whether that changed what is kept."""
        subject, rule = trigger.subject, bound.rule
        match = bound.matches.get(subject)
        left = self._trusted_for(bound, subject, match) if match and match.met and bound.in_window else 0
        if left > 0:
            self._scheduler.after((bound, subject, "keep"), left + 0.01, test_again)
        else:
            self._scheduler.cancel((bound, subject, "keep"))
        if not match or match.unknown_since is None:
            self._unknown_since.pop((bound, subject), None)
        if left > 0 and match and match.unknown_since is None and subject not in bound.keeping:
            just_saved = match.since <= bound.saved_at
            self._begin(bound, trigger, min(timing, Timing.DELAYED) if just_saved else timing)
            return True
        if left <= 0 and (owner := bound.keeping.pop(subject, None)):
            if self._end_unless_wanted(owner):
                why = "Its sensor says nothing" if bound.in_window else "Its window closed"
                when = f"in {length(rule.linger)}" if rule.linger else "now"
                detail = f"{why if match else 'It cleared'}, so what it keeps goes back {when}."
                self._context.decisions.note(rule.name, Verdict.RELEASED, detail)
            return True
        return False

    def _begin(self, bound: BoundRule, trigger: Trigger, timing: Timing) -> None:
        owner = f"{_identity(bound.rule)}/{aim_of(bound, 'keep', trigger.subject)}"
        first = owner in self._not_taken or owner not in bound.keeping.values()
        bound.keeping[trigger.subject] = owner
        if first:
            self._timers.extend(owner, None)
            (self._not_taken.add if timing >= Timing.LATE else self._not_taken.discard)(owner)
            self._runner.run(bound, "keep", trigger, timing, partial(self._take, owner))

    async def _take(self, owner: str, caller: Caller, orders: Sequence[Order]) -> Reply | None:
        if not self._is_wanted(owner):
            return None
        taken_over: list[Timer] = []
        touched: set[tuple[Entity, str]] = set()

        def note(change: Change) -> None:
            if not (change.cause and change.cause.by == caller.label):
                touched.update((change.entity, name) for name in _moved(change))

        # A write may hang for seconds, and a device whose own has failed has no lease meanwhile.
        watches = self._timers.taken_over.subscribe(taken_over.append), self._context.registry.changed.subscribe(note)
        try:
            reply = await self._context.commands.keep(caller, orders, owner)
            yielded = {lease.entity_id for lease in taken_over if lease.owner == owner}
            if failed := {result.id for result in reply["results"] if result.went_wrong} - yielded:
                moves = (move for order in orders for move in moves_of(self._context, caller, order))
                left = [
                    (entity, entity.state, intent)
                    for entity, intent in moves
                    if entity.id in failed
                    if touched.isdisjoint((entity, name) for name in together(entity, intent.state))
                ]
                if owner not in self._unreached:
                    watch = self._context.registry.changed.subscribe(partial(self._on_change, owner))
                    self._unreached[owner] = _Unreached(caller, time.monotonic(), [], watch)
                self._unreached[owner].moves.extend(left)
            return reply
        finally:
            for unsubscribe in watches:
                unsubscribe()
            self._end_unless_wanted(owner)  # The condition may have cleared meanwhile.

    def _retry(self, status: Status) -> None:
        """Take what could not be reached when the condition began, unless someone has changed it since."""
        for owner, (caller, since, moves, _) in self._unreached.items() if status.online else ():
            back = [move for move in moves if move[0].controller == status.controller]
            moves[:] = [move for move in moves if move[0].controller != status.controller]
            orders = [Order.of(entity.id, intent) for entity, was, intent in back if _is_as_before(entity, was, intent)]
            if orders and (bound := self._rule_of(owner)):
                timing = Timing.after_gap(time.monotonic() - since)
                self._runner.start(bound.rule, caller, Steps(orders), timing, partial(self._take, owner))

    def _is_wanted(self, owner: str) -> bool:
        return (bound := self._rule_of(owner)) is not None and owner in bound.keeping.values()

    def _end_unless_wanted(self, owner: str) -> bool:
        if self._is_wanted(owner):
            return False
        self._not_taken.discard(owner)
        if unreached := self._unreached.pop(owner, None):
            unreached.unsubscribe()
        if (bound := self._rule_of(owner)) and bound.rule.linger:
            self._timers.extend(owner, bound.rule.linger)
        else:
            self._timers.release(owner)
        return True

    def _trusted_for(self, bound: BoundRule, subject: str, match: Match) -> float:
        """Return for how much longer a match may keep something if nothing more is heard."""
        now = self._now()
        if match.unknown_since is not None:
            # Counted from when this run of the hub noticed it: the time in which it was stopped says nothing.
            noticed = self._unknown_since.setdefault((bound, subject), time.monotonic())
            left = noticed + MAX_UNKNOWN - time.monotonic()
            # Nothing can be put back during an outage, and the condition may turn out to hold still.
            return _LOOK_AGAIN_AFTER if left <= 0 and self._is_out_of_reach(bound.keeping.get(subject)) else left
        heard = [entity.reported_at for entity in bound.involved(subject) if entity.device.kind is Kind.SENSOR]
        limit = MAX_MOTION_SILENCE if "motion" in bound.fields else MAX_SILENCE
        return limit - (now - max(match.since, *heard) if heard else 0)

    def _is_out_of_reach(self, owner: str | None) -> bool:
        leases, controllers = self._timers.of(owner) if owner else [], self._context.registry.controllers
        statuses = [controllers.get(lease.entity_id.partition(".")[0]) for lease in leases]
        return bool(statuses) and all(status and not status.online for status in statuses)

    def _rule_of(self, owner: str) -> BoundRule | None:
        return self._in_force.get(owner.partition("/")[0])

    def _on_change(self, owner: str, change: Change) -> None:
        """A write that failed leaves no lease to tell of a person, who may also set the device back as it was."""
        moves = unreached.moves if (unreached := self._unreached.get(owner)) else []
        moves[:] = [move for move in moves if move[0] is not change.entity or not _is_touched(change, move[2])]

    def _on_taken_over(self, timer: Timer) -> None:
        if unreached := self._unreached.get(timer.owner):
            unreached.moves[:] = [move for move in unreached.moves if move[0].id != timer.entity_id]
        if bound := self._rule_of(timer.owner):
            entity = self._context.registry.entities.get(timer.entity_id)
            detail = f"Someone changed {entity.name if entity else 'a device'}, so it is left alone."
            self._context.decisions.note(bound.rule.name, Verdict.YIELDED, detail)


def _is_as_before(entity: Entity, before: State, intent: Intent) -> bool:
    return all(entity.state.get(name) == before.get(name) for name in together(entity, intent.state))


def _is_touched(change: Change, intent: Intent) -> bool:
    return not together(change.entity, intent.state).isdisjoint(_moved(change))


def _moved(change: Change) -> list[str]:
    """Return the fields that went from one known value to another."""
    return [name for name, value in change.changed.items() if None not in (value, change.previous.get(name))]


def _identity(rule: Rule) -> str:
    kept = rule.model_dump_json(include={"name", "when", "keep"}, exclude_defaults=True)
    return _PREFIX + hashlib.sha256(kept.encode()).hexdigest()[:12]
