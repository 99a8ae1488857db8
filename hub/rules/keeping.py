"""A rule's `keep`: leases that last while its condition holds."""

import hashlib
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from hub.access import Caller
from hub.commands.orders import Order
from hub.leases.timer import Timer
from hub.model import Kind
from hub.operations import Reply
from hub.rules.actions import ActionRunner
from hub.rules.bound_rule import BoundRule, Trigger
from hub.rules.context import RuleContext
from hub.rules.decisions import DecisionLog, Verdict
from hub.rules.matching import Match, Timing
from hub.rules.rule import Rule
from hub.rules.sentences import length
from hub.rules.steps import aim_of
from hub.scheduler import Scheduler

MAX_UNKNOWN = 600.0
"""For how long a condition that cannot be read goes on keeping."""
MAX_SILENCE, MAX_MOTION_SILENCE = 24 * 3600.0, 4 * 3600.0
"""The same for sensors that say nothing more: a controller goes on showing a flat one's last reading."""
_PREFIX = "rule:"


class Keeper:
    """Takes leases when the first subject matches, and lets them end after the last.

    It asks only when the condition begins, so what a person changes meanwhile stays as they left it.
    """

    def __init__(
        self, context: RuleContext, runner: ActionRunner, decisions: DecisionLog, now: Callable[[], float]
    ) -> None:
        self._context = context
        self._timers = context.commands.timers
        self._runner = runner
        self._decisions = decisions
        self._now = now
        self._scheduler = Scheduler()
        self._in_force: dict[str, BoundRule] = {}
        self._not_taken: set[str] = set()
        self._unknown_since: dict[tuple[BoundRule, str], float] = {}
        self._timers.taken_over.subscribe(self._on_taken_over)

    def close(self) -> None:
        self._scheduler.close()

    def keep_only(self, rules: Iterable[BoundRule]) -> None:
        """Put back what is kept by a rule that is gone, switched off or keeps other things now."""
        self._in_force = {_identity(bound.rule): bound for bound in rules if bound.rule.keep}
        self._unknown_since = {
            key: at for key, at in self._unknown_since.items() if _identity(key[0].rule) in self._in_force
        }
        for identity, bound in self._in_force.items():
            for subject in [each for each, owner in bound.keeping.items() if not owner.startswith(identity)]:
                del bound.keeping[subject]
        for timer in self._timers.all():
            if (owner := timer.kept_for or "").startswith(_PREFIX) and (timer.due is None or not self._rule_of(owner)):
                self._end_unless_wanted(owner)

    def follow(self, bound: BoundRule, trigger: Trigger, timing: Timing, test_again: Callable[[], object]) -> bool:
        """Take up a subject's match as it is now. Say whether that changed what is kept."""
        subject, rule = trigger.subject, bound.rule
        match = bound.matches.get(subject)
        left = self._trusted_for(bound, subject, match) if match and match.met and bound.in_window else 0
        if left > 0:
            self._scheduler.after((bound, subject), left + 0.01, test_again)
        else:
            self._scheduler.cancel((bound, subject))
        if not match or match.unknown_since is None:
            self._unknown_since.pop((bound, subject), None)
        if left > 0 and match and match.unknown_since is None and subject not in bound.keeping:
            just_saved = match.since <= bound.saved_at
            self._begin(bound, trigger, min(timing, Timing.DELAYED) if just_saved else timing)
            return True
        if left <= 0 and (owner := bound.keeping.pop(subject, None)):
            if self._end_unless_wanted(owner):
                why = (
                    "It cleared" if not match else "Its sensor says nothing" if bound.in_window else "Its window closed"
                )
                when = f"in {length(rule.linger)}" if rule.linger else "now"
                self._decisions.note(rule.name, Verdict.RELEASED, f"{why}, so what it keeps goes back {when}.")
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

    async def _take(self, owner: str, caller: Caller, orders: Sequence[Order]) -> Reply:
        try:
            return await self._context.commands.keep(caller, orders, owner)
        finally:
            self._end_unless_wanted(owner)  # The condition may have cleared meanwhile.

    def _end_unless_wanted(self, owner: str) -> bool:
        bound = self._rule_of(owner)
        if bound and owner in bound.keeping.values():
            return False
        self._not_taken.discard(owner)
        if bound and bound.rule.linger:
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
            return noticed + MAX_UNKNOWN - time.monotonic()
        heard = [entity.reported_at for entity in bound.involved(subject) if entity.device.kind is Kind.SENSOR]
        limit = MAX_MOTION_SILENCE if "motion" in bound.fields else MAX_SILENCE
        return limit - (now - max(match.since, *heard) if heard else 0)

    def _rule_of(self, owner: str) -> BoundRule | None:
        return self._in_force.get(owner.partition("/")[0])

    def _on_taken_over(self, timer: Timer) -> None:
        if bound := self._rule_of(timer.kept_for or ""):
            entity = self._context.registry.entities.get(timer.entity_id)
            detail = f"Someone changed {entity.name if entity else 'a device'}, so it is left alone."
            self._decisions.note(bound.rule.name, Verdict.YIELDED, detail)


def _identity(rule: Rule) -> str:
    kept = rule.model_dump_json(include={"name", "when", "keep"}, exclude_defaults=True)
    return _PREFIX + hashlib.sha256(kept.encode()).hexdigest()[:12]
