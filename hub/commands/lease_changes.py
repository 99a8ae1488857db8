"""What one write does to the leases on the entities that it sets."""

from datetime import timedelta

from hub.access import Caller
from hub.commands.plan import Plan
from hub.errors import Refused
from hub.leases.repository import BY_COMMAND, Replaced, Timers
from hub.leases.stack import Stack
from hub.leases.timer_record import Timer
from hub.model import Outcome, Result
from hub.values import shows


class LeaseChange:
    """Made in the entity's turn, just before the write, and concluded in the same turn.

    A write for a while takes its leases first, so that no crash leaves something on for good. Any other ends them.
    """

    def __init__(self, timers: Timers, plan: Plan, caller: Caller) -> None:
        self._timers = timers
        self._plan = plan
        self._caller = caller
        self._overdue = [] if plan.timer else timers.overdue_delays(plan.entity, plan.intent.state, caller)
        self.took: Replaced = {}
        try:
            for new in plan.leases:
                self.took |= timers.take(*new)
        except Refused:
            self.take_back()
            raise

    def take_back(self) -> None:
        self._timers.take_back(self.took)

    def conclude(self, result: Result) -> list[Timer]:
        """Return the leases that the write has ended or replaced."""
        plan, timers = self._plan, self._timers
        if result.outcome is Outcome.FAILED:
            if all(plan.entity.state.get(name) == plan.basis.get(name) for name in plan.expected):
                self.take_back()
            return []
        # The same move, asked for again in vain, is still owed.
        missed = plan.intent.state.items() if result.went_wrong else set()
        timers.give_way((each for each in self._overdue if not each.intent.state.items() <= missed), BY_COMMAND)
        if plan.timer and not result.went_wrong and not self._relock_is_on_its_way(plan.timer, result):
            timers.remove(plan.timer)
        if plan.timer and plan.timer.is_lease:
            return []
        if plan.terms:
            self._name_leases(result)
            return [before for before, after in self.took.values() if before and not after]
        if plan.intent.action and plan.basis.get("moving"):
            timers.review(plan.entity, at_rest=not plan.entity.state.get("moving"))
        return [lease for part in (plan, *plan.reached) for lease in self._override(part, result)]

    def _relock_is_on_its_way(self, timer: Timer, result: Result) -> bool:
        travels = result.outcome is Outcome.IN_PROGRESS and timer.is_lease
        return travels and self._timers.stack(self._plan.entity).is_relock(timer)

    def _name_leases(self, result: Result) -> None:
        taken = [after for before, after in self.took.values() if after and not before]
        if ends := [lease.due - lease.made for lease in taken if lease.due is not None]:
            result.note(f"Timer {', '.join(lease.id for lease in taken)} ends it in {span(min(ends))}.")

    def _override(self, part: Plan, result: Result) -> list[Timer]:
        if not self._timers.on(part.entity.id):
            return []
        stack, command = self._timers.stack(part.entity), self._caller.command
        # An action such as a flash leaves the leases on a state alone.
        touched = stack.on(part.intent.state) if part.intent.state else []
        touched += [lease for lease in stack.leases if part.intent.action and _is_on_an_action(part, lease)]
        ended = [
            lease for lease in touched if lease.caller.command != command and self._ends(part, result, stack, lease)
        ]
        if part.intent.state:
            self._timers.update(stack, stack.amended(command, part.expected, part.basis))
        self._timers.give_way(ended, BY_COMMAND)
        return ended

    def _ends(self, part: Plan, result: Result, stack: Stack, lease: Timer) -> bool:
        if self._plan.undoes not in (None, lease.caller.command):
            return False
        is_safe, entity = stack.guards.is_safe, part.entity
        if result.outcome is Outcome.UNCONFIRMED:
            # "Stay as you are" needs nothing of the device, but what would switch off or lock still does so.
            return shows(entity, part.expected, part.basis) and not is_safe(entity, lease.intent)
        if not stack.is_relock(lease):
            return True
        # After "close" or "lock" a relock stays until the entity is seen to be so: a gate can be stopped half-way.
        if is_safe(entity, part.intent):
            return False
        if not (may := stack.may_end(self._caller, lease)):
            result.note(f"Timer {lease.id} will still put it back: only an admin can end a relock.")
        return may


def _is_on_an_action(part: Plan, lease: Timer) -> bool:
    return bool(lease.intent.action) and (lease.holds or {}).keys().isdisjoint(part.entity.writable)


def span(seconds: float) -> str:
    return f"{round(seconds, 2):g} s" if seconds < 120 else str(timedelta(seconds=round(seconds)))
