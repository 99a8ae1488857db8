"""Messages on their way: stored, sent at once, and tried again until they arrive. No recipient waits for another."""

import asyncio
import logging
import math
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from msgspec.structs import replace

from bridge.notify.active_emergencies import ActiveEmergencies
from bridge.notify.channel_protocol import Channel, Delivery, Undelivered
from bridge.notify.messages import QueuedMessage, next_batch, summarise
from bridge.notify.settings import AlertSettings
from hub.core import Hub
from hub.notifications import Notice, Occasion
from hub.rules.calendar import parse_window
from hub.scheduler import Scheduler, backoff
from hub.tasks import Tasks
from hub.times import stamp

log = logging.getLogger(__name__)

MAX_WAITING = 1000
"""For each recipient."""
MAX_AGE, REMOVED_CHANNEL_GRACE = 3 * 86400.0, 86400.0
FIRST_RETRY, MAX_RETRY = 1.0, 300.0
STOP_TIMEOUT = 5.0


@dataclass
class _Queue:
    """The messages to one recipient on one channel. Its waits are by the monotonic clock, which nobody sets."""

    channel: str
    to: str
    waiting: dict[str, QueuedMessage] = field(default_factory=dict)
    refused: dict[str, float] = field(default_factory=dict)
    """When to offer each message again that was turned down."""
    sending: asyncio.Task[None] | None = None
    retries: Iterator[float] | None = None
    retry_at: float = 0
    error: str | None = None
    last_sent: float | None = None
    last_by_rule: dict[str | None, float] = field(default_factory=dict)
    """When each rule's last message left."""

    @property
    def key(self) -> tuple[str, str]:
        return self.channel, self.to


class Outbox:
    """Delivers each message at least once. Only age, a refusal or a full queue drops one, and that is counted."""

    def __init__(self, hub: Hub) -> None:
        self.channels: Mapping[str, Channel] = {}
        self._hub = hub
        self._settings = AlertSettings()
        self._messages = hub.store.documents("outbox", QueuedMessage)
        for key in [key for key, message in self._messages.items() if key != message.id]:
            self._messages.set_aside(key, "its id is damaged")
        self._emergencies = ActiveEmergencies(hub.store, self._now)
        self._queues: dict[tuple[str, str], _Queue] = {}
        self._first_tries: dict[str, asyncio.Future[Undelivered | None]] = {}
        self._last_number = max((int(key, 16) for key in self._messages), default=0)
        self._scheduler = Scheduler(self._now)
        self._scheduler.when_clock_is_set(self._wake_all)
        self._tasks = Tasks()
        for _, message in sorted(self._messages.items()):
            self._queue_of(message).waiting[message.id] = message
        hub.metrics.gauges["outbox_queue"] = lambda: len(self._messages)

    def configure(self, channels: Mapping[str, Channel], settings: AlertSettings) -> None:
        """Take up new settings, and try everything that waits, since they may be the cure."""
        self.channels, self._settings = channels, settings
        for queue in list(self._queues.values()):
            if (channel := channels.get(queue.channel)) is None:
                # It may be back in a moment, as when the config is being edited.
                self._scheduler.after(queue.key, REMOVED_CHANNEL_GRACE, partial(self._abandon, queue))
            elif queue.to not in channel.recipients:
                self._readdress(queue, channel)
            self._update_health(queue)
        self.retry(channels)

    def retry(self, channels: Collection[str]) -> None:
        for queue in self._queues.values():
            if queue.channel in channels:
                queue.retry_at, queue.refused = 0, {}
                self._wake(queue)

    async def close(self) -> None:
        """A send that is under way may finish, so that the next start does not repeat it."""
        self._scheduler.close()
        await self._tasks.finish(STOP_TIMEOUT)

    def send(self, notice: Notice, channels: Iterable[str], to: Sequence[str] = ()) -> list[QueuedMessage]:
        messages = []
        for name in dict.fromkeys(channels):
            if (channel := self.channels.get(name)) is None:
                self._hub.metrics.counters["messages_dropped_total"] += 1
                log.warning("The message %r was dropped: there is no channel %r", notice.title, name)
                continue
            beside = () if to else tuple(channel.recipients)
            for each in to or channel.recipients:
                message = QueuedMessage(id=self._new_id(), channel=name, to=each, notice=notice, beside=beside)
                messages.append(self._add(message))
        return messages

    async def outcome(self, message: QueuedMessage, timeout: float) -> dict[str, str]:
        """Wait for the first try of a message that was just written, and say how it stands."""
        first_try = self._first_tries[message.id] = asyncio.get_running_loop().create_future()
        queue = self._queue_of(message)
        try:
            await asyncio.wait([first_try], timeout=timeout if queue.retry_at - time.monotonic() < timeout else 0)
        finally:
            del self._first_tries[message.id]
        if not first_try.done():
            return {"outcome": "queued", "reason": queue.error or "It has not been accepted yet."}
        if (error := first_try.result()) is None:
            return {"outcome": "sent"}
        return {"outcome": "failed" if error.final else "queued", "reason": str(error)}

    def silence(self, alert: str) -> None:
        for queue in self._queues.values():
            for message in [each for each in queue.waiting.values() if each.notice.alert == alert]:
                if message.notice.occasion is Occasion.REMINDER:
                    self._remove(queue, [message])
                elif message.pressing:
                    queue.waiting[message.id] = self._messages[message.id] = replace(message, hushed=True)
        for delivery_id, channel in self._emergencies.end(alert).items():
            if channel in self.channels:
                notice = Notice(occasion=Occasion.MESSAGE, title="Stop ringing", body="", at=self._now())
                self._add(QueuedMessage(id=self._new_id(), channel=channel, notice=notice, silences=delivery_id))

    def health(self, name: str) -> dict[str, Any]:
        queues, zone = [queue for queue in self._queues.values() if queue.channel == name], self._hub.home.timezone
        last_sent = max((queue.last_sent for queue in queues if queue.last_sent), default=None)
        tries = (max(queue.retry_at, queue.refused.get(each, 0)) for queue in queues for each in queue.waiting)
        wait = min(tries, default=0) - time.monotonic()
        error = next((queue.error for queue in queues if queue.error), None)
        details = {
            "error": error,
            "last_sent": last_sent and stamp(last_sent, zone),
            "next_try": 0 < wait < math.inf and stamp(self._now() + wait, zone),
        }
        waiting = sum(len(queue.waiting) for queue in queues)
        health = {"name": name, "type": self.channels[name].kind, "ok": not error, "waiting": waiting}
        return health | {key: value for key, value in details.items() if value}

    def _add(self, message: QueuedMessage) -> QueuedMessage:
        queue, notice = self._queue_of(message), message.notice
        self._wake(queue)
        for earlier in [each for each in queue.waiting.values() if notice.alert and each.notice.alert == notice.alert]:
            queue.refused.pop(earlier.id, None)  # An all-clear must not overtake its alert.
            if notice.occasion is Occasion.REMINDER and earlier.pressing:
                return earlier
        queue.waiting[message.id] = self._messages[message.id] = message
        if len(queue.waiting) > MAX_WAITING:
            oldest = min(queue.waiting.values(), key=lambda each: each.notice.urgent)
            self._discard(queue, [oldest], f"{MAX_WAITING} others are waiting")
        return message

    def discard_channel(self, name: str) -> None:
        for queue in [each for each in self._queues.values() if each.channel == name]:
            self._abandon(queue)

    def _abandon(self, queue: _Queue) -> None:
        self._discard(queue, list(queue.waiting.values()), "its channel is gone")
        self._update_health(queue)

    def _readdress(self, queue: _Queue, channel: Channel) -> None:
        """Pass on what waits for an address that has left the config, to those that came in its place."""
        for message in [each for each in queue.waiting.values() if each.beside]:
            if replacements := [each for each in channel.recipients if each not in message.beside]:
                self._remove(queue, [message])
            else:
                self._discard(queue, [message], "its recipient is gone")
            for address in replacements:
                moved = replace(message, id=self._new_id(), to=address, beside=tuple(channel.recipients))
                if all(each.notice != message.notice for each in self._queue_of(moved).waiting.values()):
                    self._add(moved)

    def _wake(self, queue: _Queue, wait: float = 0) -> None:
        """In the next turn of the loop, so that all that one snapshot raises is here by then."""
        self._scheduler.after(queue.key, wait, partial(self._dispatch, queue))

    def _wake_all(self, _: float) -> None:
        """Quiet hours go by the wall clock."""
        for queue in self._queues.values():
            if queue.channel in self.channels:
                self._wake(queue)

    def _dispatch(self, queue: _Queue) -> None:
        if queue.sending or (channel := self.channels.get(queue.channel)) is None:
            return
        now, ticks, home = self._now(), time.monotonic(), self._hub.home
        old = (each for each in queue.waiting.values() if now - each.notice.at > MAX_AGE)
        expired = [each for each in old if not (each.pressing and each.notice.alert)]
        self._discard(queue, expired, "it could not be delivered for three days")
        quiet = parse_window(self._settings.quiet_hours) if self._settings.quiet_hours else None
        morning = ticks + quiet.next_edge(now, home) - now if quiet and quiet.holds(now, home) else 0
        fold = self._settings.fold
        queue.last_by_rule = {rule: at for rule, at in queue.last_by_rule.items() if rule and ticks < at + fold}

        def held_until(message: QueuedMessage) -> float:
            notice, holds = message.notice, [queue.retry_at, queue.refused.get(message.id, 0)]
            if channel.for_people and notice.occasion is not Occasion.MESSAGE:
                folded = queue.last_by_rule.get(notice.rule, -math.inf) + fold
                holds += [folded, 0 if notice.urgent else morning]
            return max(holds)

        times = [(held_until(message), message) for message in queue.waiting.values()]
        if due := [message for at, message in times if at <= ticks]:
            batch = next_batch(due) if channel.for_people else due[:1]
            queue.sending = self._tasks.spawn(self._deliver(queue, channel, batch))
        elif times:
            self._wake(queue, min(at for at, _ in times) - ticks)

    async def _deliver(self, queue: _Queue, channel: Channel, batch: list[QueuedMessage]) -> None:
        error = None
        try:
            if ringing := batch[0].silences:
                await channel.silence(ringing)
            else:
                await channel.send(self._delivery_of(channel, batch))
        except Undelivered as failure:
            error = failure
        except Exception:  # One channel's fault must not strand its messages.
            log.exception("The channel %r failed", queue.channel)
            error = Undelivered("The hub hit an error of its own; its log has the details.")
        queue.sending = None
        self._conclude(queue, channel, batch, error)
        self._wake(queue)

    def _delivery_of(self, channel: Channel, batch: list[QueuedMessage]) -> Delivery:
        first, now = batch[0], self._now()
        ringing = [
            each for each in batch if channel.rings_for and each.pressing and each == self._messages.get(each.id)
        ]
        # Noted before it leaves, so that an alert which ends meanwhile is silenced right after.
        if alerts := frozenset(message.notice.alert for message in ringing if message.notice.alert):
            self._emergencies.start(first.id, first.channel, alerts, channel.rings_for + MAX_RETRY)
        zone = self._hub.home.timezone
        notice = summarise(batch, channel.max_body, now, zone) if channel.for_people else first.notice
        return Delivery(first.id, notice, first.to, rings=bool(ringing))

    def _conclude(self, queue: _Queue, channel: Channel, batch: list[QueuedMessage], error: Undelivered | None) -> None:
        ticks, metrics = time.monotonic(), self._hub.metrics
        if error and str(error) != queue.error:
            log.warning("The channel %r could not deliver: %s", queue.channel, error)
        if error is None:
            queue.retries, queue.retry_at, queue.last_sent = None, 0, self._now()
            queue.last_by_rule |= {message.notice.rule: ticks for message in batch}
            metrics.counters["messages_sent_total"] += 1
            self._remove(queue, batch)
            alerts = {message.notice.alert for message in batch} - {None}
            overtaken = [queue.waiting[each] for each in queue.refused if queue.waiting[each].notice.alert in alerts]
            self._discard(queue, overtaken, "later news of its alert has arrived")
        else:
            queue.retries = None if error.final else queue.retries or backoff(FIRST_RETRY, MAX_RETRY)
            queue.retry_at = ticks + max(error.wait, next(queue.retries) if queue.retries else 0)
            metrics.counters["message_failures_total"] += 1
            # Whoever sent a message is told that it failed. Nobody waits on an alert, so that one is kept.
            if error.final and batch[0].notice.occasion is Occasion.MESSAGE:
                self._discard(queue, batch, "it was turned down")
            elif error.final and self.channels.get(queue.channel) is channel:
                again = ticks + channel.retry_refused_after
                queue.refused |= {each.id: again for each in batch if each.id in queue.waiting}
        if error or not queue.refused:
            queue.error = str(error) if error else None
        self._update_health(queue)
        # While the channel fails, those behind in the queue get no try of their own.
        for message in (*batch, *(queue.waiting.values() if error and not error.final else ())):
            if (first_try := self._first_tries.get(message.id)) and not first_try.done():
                first_try.set_result(error)

    def _update_health(self, queue: _Queue) -> None:
        """Forget an idle queue that the config does not have, and show how its channel stands."""
        channel = self.channels.get(queue.channel)
        if not (queue.waiting or (channel and queue.to in channel.recipients)):
            self._queues.pop(queue.key, None)
        error = self.health(queue.channel).get("error") if channel else None
        self._hub.problems.update(f"notify:{queue.channel}", error and f"The channel '{queue.channel}' fails: {error}")

    def _discard(self, queue: _Queue, messages: Sequence[QueuedMessage], why: str) -> None:
        if messages:
            self._hub.metrics.counters["messages_dropped_total"] += len(messages)
            log.warning("%r was dropped from the channel %r: %s", messages[0].notice.title, queue.channel, why)
            self._remove(queue, messages)

    def _remove(self, queue: _Queue, messages: Iterable[QueuedMessage]) -> None:
        for message in messages:
            queue.waiting.pop(message.id, None)
            queue.refused.pop(message.id, None)
            self._messages.pop(message.id, None)

    def _queue_of(self, message: QueuedMessage) -> _Queue:
        return self._queues.setdefault((message.channel, message.to), _Queue(message.channel, message.to))

    def _new_id(self) -> str:
        self._last_number = max(self._last_number + 1, time.time_ns())
        return f"{self._last_number:016x}"

    def _now(self) -> float:
        return self._hub.registry.clock()
