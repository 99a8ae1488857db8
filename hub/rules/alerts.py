"""The life of an alert, from pending to cleared: one message for each problem, through restarts and dropouts."""

import hashlib
from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from hub.access import Caller
from hub.notices import Notice, Occasion
from hub.rules.bound_rule import BoundRule
from hub.rules.context import RuleContext
from hub.rules.matching import Match
from hub.rules.rule import Rule
from hub.scheduler import Scheduler
from hub.supervisor import CONNECTING
from hub.times import stamp

MAX_POSTED = 500
_POST_WITHIN = 0.05
_ASK_AGAIN_AFTER = 0.25


class Phase(StrEnum):
    FIRING = "firing"
    SNOOZED = "snoozed"
    ACKNOWLEDGED = "acknowledged"
    PENDING = "pending"
    CLEARED = "cleared"


ACTIVE = (Phase.FIRING, Phase.SNOOZED, Phase.ACKNOWLEDGED)


class Alert(Struct, frozen=True, kw_only=True, omit_defaults=True):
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
    told_at: float = 0
    told: tuple[str, ...] = ()
    """The channels that have had it, so that one which is added or made anew gets it too."""
    escalated: bool = False
    snoozed_until: float = 0
    answered_by: str | None = None
    cleared_at: float | None = None
    flapping: bool = False
    """It came back soon after an all-clear, so the next all-clear waits until things have settled."""
    recovered_at: float | None = None


class Alerts:
    def __init__(self, context: RuleContext, watch_of: Callable[[str], BoundRule | None]) -> None:
        """`watch_of` returns a rule by its name, if it is still in force."""
        self.settle = 0.0
        self._context = context
        self._notifier = context.notifier
        self._watch_of = watch_of
        self._all = context.store.documents("alerts", Alert)
        self._scheduler = Scheduler(self._now)

    def close(self) -> None:
        self._scheduler.close()

    def restore(self, watches: Iterable[BoundRule]) -> None:
        """Tell each rule what it had found before, and drop the alerts of rules that are gone."""
        by_name = {watch.rule.name: watch for watch in watches if watch.rule.raises_alerts}
        for alert in list(self._all.values()):
            if (watch := by_name.get(alert.rule)) is None or watch.rule.when != alert.when:
                self._drop(alert)
                continue
            if (told := self._existing(alert.told)) == alert.told:
                self._arm(alert)
            else:
                self._keep(replace(alert, told=told))
            if alert.phase is not Phase.CLEARED and alert.recovered_at is None:
                watch.matches.setdefault(alert.subject, Match(alert.since, met=alert.phase in ACTIVE))

    def follow(self, watch: BoundRule, subject: str, match: Match | None) -> None:
        """Take up a match that began, was met or ended."""
        rule, now = watch.rule, self._now()
        alert = self._all.get(alert_id := _id(rule.name, subject))
        if alert and alert.phase in ACTIVE:
            if match is None:
                self._notifier.silence(alert.id)
            if match or alert.flapping:
                self._keep(replace(alert, recovered_at=None if match else alert.recovered_at or now))
            else:
                self._clear(watch, alert)
        elif match:
            cleared_at = alert.cleared_at if alert else None
            entities = tuple(each.id for each in watch.involved(subject))
            alert = Alert(
                id=alert_id,
                rule=rule.name,
                when=rule.when,
                subject=subject,
                entities=entities,
                phase=Phase.PENDING,
                since=match.since,
                cleared_at=cleared_at,
            )
            self._keep(self._fired(watch, alert, match.live) if match.met else alert)
        elif alert and alert.cleared_at:
            self._keep(replace(alert, phase=Phase.CLEARED))
        elif alert:
            self._drop(alert)

    def entities_of(self, rule: str, subject: str) -> tuple[str, ...]:
        return alert.entities if (alert := self._all.get(_id(rule, subject))) else ()

    def withdraw(self, rule: str, subject: str) -> None:
        """Drop an alert whose subject is gone. Nobody knows that its problem is, so there is no all-clear."""
        if alert := self._all.get(_id(rule, subject)):
            self._drop(alert)

    def answer(self, alert: Alert, caller: Caller, snooze: float | None) -> Alert:
        """Acknowledge an alert, or snooze it."""
        phase, until = (Phase.ACKNOWLEDGED, 0) if snooze is None else (Phase.SNOOZED, self._now() + snooze)
        self._notifier.silence(alert.id)
        return self._keep(replace(alert, phase=phase, snoozed_until=until, answered_by=caller.label))

    def listed(self, caller: Caller | None, phases: Iterable[Phase] = ACTIVE) -> list[Alert]:
        """Return those that a caller may see, or for None all that are not hidden: most pressing first."""
        order = {phase: rank for rank, phase in enumerate(phases)}
        found = [alert for alert in self._all.values() if alert.phase in order and self._visible(alert, caller)]
        return sorted(
            found, key=lambda each: (order[each.phase], not (each.notice and each.notice.urgent), -each.since)
        )

    def describe(self, alert: Alert) -> dict[str, Any]:
        entity = self._context.registry.entities.get(alert.entities[0]) if alert.entities else None
        about = {"entity": entity.id, "name": entity.name, "area": entity.area} if entity else {"name": alert.subject}
        times = {
            "since": alert.since,
            "snoozed_until": alert.phase is Phase.SNOOZED and alert.snoozed_until,
            "recovered": alert.recovered_at,
            "cleared": alert.phase is Phase.CLEARED and alert.cleared_at,
        }
        shown = {
            "id": alert.id,
            "rule": alert.rule,
            "state": alert.phase,
            **about,
            "message": alert.notice and alert.notice.body,
            "urgent": alert.notice and alert.notice.urgent,
            "by": alert.answered_by,
            **{name: stamp(at, self._context.home.timezone) for name, at in times.items() if at},
        }
        return {name: value for name, value in shown.items() if value}

    def publish(self) -> None:
        listed = [self.describe(alert) for alert in self.listed(None)[:MAX_POSTED]]
        if listed != self._context.bulletins.latest.get("alerts"):
            self._context.bulletins.post("alerts", listed)

    def _fired(self, watch: BoundRule, alert: Alert, live: bool) -> Alert:
        now = self._now()
        notice = replace(watch.notice(alert.subject, alert.since, Occasion.ALERT, live=live), alert=alert.id)
        self._notifier.send(notice, watch.rule.notify)
        flapping = alert.cleared_at is not None and now - alert.cleared_at < self.settle
        alert = replace(alert, phase=Phase.FIRING, notice=notice, fired_at=now, flapping=flapping)
        return replace(alert, told_at=now, told=self._existing(watch.rule.notify))

    def _clear(self, watch: BoundRule, alert: Alert) -> None:
        if watch.rule.all_clear:
            notice = replace(watch.notice(alert.subject, alert.since, Occasion.ALL_CLEAR), alert=alert.id)
            self._notifier.send(notice, _audience(watch.rule, alert))
        self._keep(replace(alert, phase=Phase.CLEARED, cleared_at=self._now(), recovered_at=None))

    def _arm(self, alert: Alert) -> None:
        watch = self._watch_of(alert.rule) if alert.phase in ACTIVE else None
        due = min(self._deadlines(watch.rule, alert).values(), default=None) if watch else None
        self._scheduler.at(alert.id, due, lambda: self._attend(alert))

    def _deadlines(self, rule: Rule, alert: Alert) -> dict[str, float]:
        if alert.recovered_at is not None:
            return {"clear": alert.recovered_at + self.settle}
        if alert.phase is not Phase.FIRING:
            return {"remind": alert.snoozed_until} if alert.phase is Phase.SNOOZED else {}
        deadlines = {"remind": alert.told_at + rule.remind} if rule.remind else {}
        if rule.escalate_after is not None and not alert.escalated:
            deadlines["escalate"] = alert.fired_at + rule.escalate_after
        if not set(self._existing(rule.notify)).issubset(alert.told):
            deadlines["tell"] = 0
        return deadlines

    def _attend(self, alert: Alert) -> None:
        if (watch := self._watch_of(alert.rule)) is None or (first := alert.notice) is None:
            return
        statuses = (
            self._context.registry.controllers.get(each.partition(".")[0]) for each in (alert.subject, *alert.entities)
        )
        if any(status and status.reason == CONNECTING for status in statuses):  # It may turn out to be over.
            self._scheduler.after(alert.id, _ASK_AGAIN_AFTER, lambda: self._attend(alert))
            return
        now = self._now()
        due = {task for task, at in self._deadlines(watch.rule, alert).items() if at <= now}
        if "clear" in due:
            self._clear(watch, alert)
            return
        # The words of the first message, since the device may not be answering now.
        again = replace(first, occasion=Occasion.REMINDER, title=f"Still: {first.title}", at=now)
        channels: list[str] = []
        if "escalate" in due:
            alert, channels = replace(alert, escalated=True), list(watch.rule.escalate_to)
        if "remind" in due:
            alert = replace(alert, phase=Phase.FIRING, told_at=now, answered_by=None)
            channels = _audience(watch.rule, alert)
        if self._visible(alert, None):
            self._notifier.send(again, channels)
            self._notifier.send(first, [each for each in watch.rule.notify if each not in (*alert.told, *channels)])
        self._keep(replace(alert, told=self._existing((*alert.told, *channels, *watch.rule.notify))))

    def _keep(self, alert: Alert) -> Alert:
        self._all[alert.id] = alert
        self._publish_soon()
        self._arm(alert)
        return alert

    def _drop(self, alert: Alert) -> None:
        del self._all[alert.id]
        self._scheduler.cancel(alert.id)
        if alert.phase in ACTIVE:
            self._notifier.silence(alert.id)
            self._publish_soon()

    def _publish_soon(self) -> None:
        if self.publish not in self._scheduler:
            self._scheduler.after(self.publish, _POST_WITHIN, self.publish)

    def _visible(self, alert: Alert, caller: Caller | None) -> bool:
        entities = [self._context.registry.entities.get(each) for each in alert.entities]
        if not entities:
            return caller is None or caller.sees_controller(alert.subject)
        return all(entity and (caller is None or caller.sees(entity)) for entity in entities)

    def _existing(self, channels: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for name in dict.fromkeys(channels) if name in self._notifier.channels)

    def _now(self) -> float:
        return self._context.registry.clock()


def _id(rule: str, subject: str) -> str:
    return hashlib.sha256(f"{rule}\n{subject}".encode()).hexdigest()[:12]


def _audience(rule: Rule, alert: Alert) -> list[str]:
    return list(rule.channels if alert.escalated else rule.notify)
