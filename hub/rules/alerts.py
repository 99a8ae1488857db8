"""The life of an alert, from pending to cleared: one message for each problem, through restarts and dropouts."""

import hashlib
from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from hub.access import Caller
from hub.errors import Refused
from hub.notifications import Notice, Occasion
from hub.rules.bound_rule import BoundRule, Trigger
from hub.rules.condition_timing import Match
from hub.rules.context import RuleContext
from hub.rules.messages import compose
from hub.rules.repository import reaches_within
from hub.rules.rule import Rule
from hub.rules.templates import SUMMARY, fields_of
from hub.supervisor import CONNECTING
from hub.text import fold

MAX_PUBLISHED = 500
_PUBLISH_WITHIN = 0.05
_RECHECK_AFTER = 0.25


class Phase(StrEnum):
    """Where an alert stands, most pressing first."""

    FIRING = "firing"
    SNOOZED = "snoozed"
    ACKNOWLEDGED = "acknowledged"
    RECOVERED = "recovered"
    PENDING = "pending"
    CLEARED = "cleared"


ACTIVE = (Phase.FIRING, Phase.SNOOZED, Phase.ACKNOWLEDGED, Phase.RECOVERED)
_TIMES = ("since", "fired_at", "notified_at", "snoozed_until", "cleared_at", "recovered_at")


class Alert(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One rule's finding about one subject."""

    id: str
    rule: str
    when: str | None
    """The condition that raised it. If that is edited, the alert is void, which is not the same as cleared."""
    subject: str
    entities: tuple[str, ...]
    phase: Phase
    since: float
    notice: Notice | None = None
    fired_at: float = 0
    notified_at: float = field(default=0, name="told_at")
    notified: tuple[str, ...] = field(default=(), name="told")
    """The channels that have had it, so that one which is added or made anew gets it too."""
    escalated: bool = False
    snoozed_until: float = 0
    answered_by: str | None = None
    cleared_at: float | None = None
    flapping: bool = False
    """It came back soon after an all-clear, so the next all-clear waits until things have settled."""
    recovered_at: float | None = None
    reveals_more: bool = False
    """Its message tells of other devices than its own, or names its rule."""

    @property
    def state(self) -> Phase:
        """`phase` is kept while it settles, to go back to."""
        return self.phase if self.recovered_at is None else Phase.RECOVERED


class Alerts:
    """Keeps the alerts, and sends each one's message, reminders and all-clear once, across restarts too."""

    def __init__(self, context: RuleContext, in_force: Callable[[str], BoundRule | None]) -> None:
        """`in_force` returns a rule by its name, if it is still in force."""
        self.settle = 0.0
        self._context = context
        self._notifier = context.notifier
        self._in_force = in_force
        self._all = context.store.documents("alerts", Alert)
        self.by_rule: dict[str, set[str]] = {}
        """The ids of each rule's alerts."""
        for alert in self._all.values():
            self.by_rule.setdefault(alert.rule, set()).add(alert.id)
        self._scheduler = context.scheduler

    def restore(self, rule: str, bound: BoundRule | None) -> None:
        """Give a rule back what it had found before. If it is no longer in force, drop its alerts."""
        for alert in [self._all[each] for each in self.by_rule.get(rule, ())]:
            if not (bound and bound.rule.raises_alerts and bound.rule.when == alert.when):
                self._drop(alert)
                continue
            if (notified := self._existing(alert.notified)) == alert.notified:
                self._arm(alert)
            else:
                self._put(replace(alert, notified=notified))
            if alert.phase is not Phase.CLEARED and alert.recovered_at is None:
                bound.matches.setdefault(alert.subject, Match(alert.since, met=alert.phase in ACTIVE))

    def get(self, rule: str, subject: str) -> Alert | None:
        return self._all.get(_id(rule, subject))

    def is_open(self, rule: str, subject: str) -> bool:
        return (alert := self.get(rule, subject)) is not None and alert.phase is not Phase.CLEARED

    def follow(self, bound: BoundRule, subject: str, match: Match | None, unseen: bool) -> None:
        """Take up a match that began, was met or ended. `unseen` says that it moved nothing."""
        rule, now = bound.rule, self._context.now()
        alert = self.get(rule.name, subject)
        if alert and alert.phase in ACTIVE:
            if match is None:
                self._notifier.silence(alert.id)
            if match and alert.recovered_at and alert.phase is Phase.ACKNOWLEDGED:
                self._put(self._fired(bound, _unanswered(alert, recovered_at=None), unseen, flapping=True))
            elif match or alert.flapping:
                self._put(replace(alert, recovered_at=None if match else alert.recovered_at or now))
            else:
                self._clear(bound, alert)
        elif match:
            cleared_at = alert.cleared_at if alert else None
            alert = Alert(
                id=_id(rule.name, subject),
                rule=rule.name,
                when=rule.when,
                subject=subject,
                entities=tuple(each.id for each in bound.involved(subject)),
                phase=Phase.PENDING,
                since=match.since,
                cleared_at=cleared_at,
            )
            flapping = cleared_at is not None and now - cleared_at < self.settle
            self._put(self._fired(bound, alert, unseen, flapping) if match.met else alert)
        elif alert and alert.cleared_at:
            self._put(replace(alert, phase=Phase.CLEARED))
        elif alert:
            self._drop(alert)

    def withdraw(self, rule: str, subject: str) -> None:
        """Drop an alert whose subject is gone. Nobody knows that its problem is, so there is no all-clear."""
        if alert := self.get(rule, subject):
            self._drop(alert)

    def find(self, caller: Caller, text: str) -> list[Alert]:
        """Return the active alerts that an id or a rule's name stands for, or refuse."""
        active, key = self.listed(caller), fold(text)
        if meant := [each for each in active if key in (each.id, self._knows_rule(each, caller) and fold(each.rule))]:
            return meant
        candidates = [self.describe(each, caller) for each in active[:10]]
        raise Refused(f"There is no active alert '{text[:100]}'.", candidates)

    def answer(self, alert: Alert, caller: Caller, snooze: float | None) -> Alert:
        """Acknowledge an alert, or snooze it. Acknowledging one that has recovered ends it, so its return is news."""
        if snooze is None and alert.recovered_at and (bound := self._in_force(alert.rule)):
            return self._clear(bound, replace(alert, answered_by=caller.label))
        phase, until = (Phase.ACKNOWLEDGED, 0) if snooze is None else (Phase.SNOOZED, self._context.now() + snooze)
        self._notifier.silence(alert.id)
        return self._put(replace(alert, phase=phase, snoozed_until=until, answered_by=caller.label))

    def reopen(self, alert: Alert) -> Alert:
        """Take an acknowledgement or a snooze back. Its reminders and its escalation go on."""
        return self._put(_unanswered(alert))

    def listed(self, caller: Caller | None, phases: Iterable[Phase] = ACTIVE) -> list[Alert]:
        """Return those that a caller may see, or for None all that are not hidden: most pressing first."""
        order = {phase: rank for rank, phase in enumerate(phases)}
        found = [alert for alert in self._all.values() if alert.state in order and self._visible(alert, caller)]
        return sorted(
            found, key=lambda each: (order[each.state], not (each.notice and each.notice.urgent), -each.since)
        )

    def describe(self, alert: Alert, caller: Caller | None = None) -> dict[str, Any]:
        entity = self._context.registry.entities.get(alert.entities[0]) if alert.entities else None
        about = {"entity": entity.id, "name": entity.name, "area": entity.area} if entity else {"name": alert.subject}
        times = {
            "since": alert.since,
            "snoozed_until": alert.state is Phase.SNOOZED and alert.snoozed_until,
            "recovered": alert.recovered_at,
            "cleared": alert.phase is Phase.CLEARED and alert.cleared_at,
        }
        knows_rule = self._knows_rule(alert, caller)
        shown = {
            "id": alert.id,
            "rule": alert.rule if knows_rule else "a rule",
            "state": alert.state,
            **about,
            "message": (knows_rule or not alert.reveals_more) and alert.notice and alert.notice.body,
            "urgent": alert.notice and alert.notice.urgent,
            "by": alert.answered_by,
            **{name: self._context.stamp(at) for name, at in times.items() if at},
        }
        return {name: value for name, value in shown.items() if value}

    def publish(self) -> None:
        for subject, phases in (("alerts", ACTIVE), ("pending_alerts", [Phase.PENDING])):
            listed = [self.describe(alert) for alert in self.listed(None, phases)[:MAX_PUBLISHED]]
            if listed != self._context.bulletins.latest.get(subject):
                self._context.bulletins.post(subject, listed)

    def _fired(self, bound: BoundRule, alert: Alert, unseen: bool, flapping: bool) -> Alert:
        rule, now = bound.rule, self._context.now()
        notice = compose(self._context, bound, Trigger(alert.subject), alert.since, Occasion.ALERT, unseen)
        self._notifier.send(notice := replace(notice, alert=alert.id), rule.notify)
        alert = replace(alert, phase=Phase.FIRING, notice=notice, fired_at=now, flapping=flapping)
        reveals_more = bool(bound.quoted) or not {SUMMARY, "rule"}.isdisjoint(fields_of(rule.message))
        about = alert.entities[0] if len(alert.entities) == 1 and not reveals_more else None
        self._context.recorder.note_alert(about, f"{rule.name}: {notice.body}")
        return replace(alert, notified_at=now, notified=self._existing(rule.notify), reveals_more=reveals_more)

    def _clear(self, bound: BoundRule, alert: Alert) -> Alert:
        if bound.rule.all_clear:
            notice = compose(self._context, bound, Trigger(alert.subject), alert.since, Occasion.ALL_CLEAR)
            self._notifier.send(replace(notice, alert=alert.id), _audience(bound.rule, alert))
        return self._put(replace(alert, phase=Phase.CLEARED, cleared_at=self._context.now(), recovered_at=None))

    def _arm(self, alert: Alert) -> None:
        bound = self._in_force(alert.rule) if alert.phase in ACTIVE else None
        due = min(self._deadlines(bound.rule, alert).values(), default=None) if bound else None
        self._scheduler.at(alert.id, due, lambda: self._run_due(alert))

    def _deadlines(self, rule: Rule, alert: Alert) -> dict[str, float]:
        if alert.recovered_at is not None:
            return {"clear": alert.recovered_at + self.settle}
        if alert.phase is not Phase.FIRING:
            return {"remind": alert.snoozed_until} if alert.phase is Phase.SNOOZED else {}
        deadlines = {"remind": alert.notified_at + rule.remind} if rule.remind else {}
        if rule.escalate_after is not None and not alert.escalated:
            deadlines["escalate"] = alert.fired_at + rule.escalate_after
        if not set(self._existing(rule.notify)).issubset(alert.notified):
            deadlines["notify"] = 0
        return deadlines

    def _run_due(self, alert: Alert) -> None:
        if (bound := self._in_force(alert.rule)) is None or (first := alert.notice) is None:
            return
        controllers = self._context.registry.controllers
        statuses = (controllers.get(each.partition(".")[0]) for each in (alert.subject, *alert.entities))
        if any(status and status.reason == CONNECTING for status in statuses):  # It may turn out to be over.
            self._scheduler.after(alert.id, _RECHECK_AFTER, lambda: self._run_due(alert))
            return
        now = self._context.now()
        due = {task for task, at in self._deadlines(bound.rule, alert).items() if at <= now}
        if "clear" in due:
            self._clear(bound, alert)
            return
        # The words of the first message, since the device may not be answering now.
        again = replace(first, occasion=Occasion.REMINDER, title=f"Still: {first.title}", at=now)
        channels: list[str] = []
        if "escalate" in due:
            alert, channels = replace(alert, escalated=True), list(bound.rule.escalate_to)
        if "remind" in due:
            alert = _unanswered(alert, notified_at=now)
            channels = _audience(bound.rule, alert)
        if self._visible(alert, None):
            self._notifier.send(again, channels)
            self._notifier.send(first, [each for each in bound.rule.notify if each not in (*alert.notified, *channels)])
        self._put(replace(alert, notified=self._existing((*alert.notified, *channels, *bound.rule.notify))))

    def _put(self, alert: Alert) -> Alert:
        self._all[alert.id] = alert
        self.by_rule.setdefault(alert.rule, set()).add(alert.id)
        self._scheduler.within(self.publish, _PUBLISH_WITHIN, self.publish)
        self._arm(alert)
        return alert

    def _drop(self, alert: Alert) -> None:
        del self._all[alert.id]
        self.by_rule[alert.rule].remove(alert.id)
        if not self.by_rule[alert.rule]:
            del self.by_rule[alert.rule]
        self._scheduler.cancel(alert.id)
        self._scheduler.within(self.publish, _PUBLISH_WITHIN, self.publish)
        if alert.phase in ACTIVE:
            self._notifier.silence(alert.id)

    def shift(self, seconds: float) -> None:
        """A snooze lasts as long as it was given, whatever the clock is set to."""
        for alert in list(self._all.values()):
            self._put(replace(alert, **{name: at + seconds for name in _TIMES if (at := getattr(alert, name))}))

    def _visible(self, alert: Alert, caller: Caller | None) -> bool:
        entities = [self._context.registry.entities.get(each) for each in alert.entities]
        if caller is None or not caller.limited:
            return all(entities)
        if not entities:  # A controller serves more than one area.
            return self._knows_rule(alert, caller) or (not caller.areas and caller.sees_controller(alert.subject))
        return all(entity and caller.sees(entity) for entity in entities)

    def _knows_rule(self, alert: Alert, caller: Caller | None) -> bool:
        """The name and the words of a rule that reaches further than a caller may tell of other rooms."""
        if caller is None or not caller.limited:
            return True
        return (bound := self._in_force(alert.rule)) is not None and reaches_within(bound.author, caller)

    def _existing(self, channels: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for name in dict.fromkeys(channels) if name in self._notifier.channels)


def _id(rule: str, subject: str) -> str:
    return hashlib.sha256(f"{rule}\n{subject}".encode()).hexdigest()[:12]


def _unanswered(alert: Alert, **changes: Any) -> Alert:
    return replace(alert, phase=Phase.FIRING, snoozed_until=0, answered_by=None, **changes)


def _audience(rule: Rule, alert: Alert) -> list[str]:
    return list(rule.channels if alert.escalated else rule.notify)
