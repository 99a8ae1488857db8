"""Keeps the hub on its broker, under one set of settings."""

import asyncio
import logging
import socket
import time
from collections import deque
from typing import NoReturn

from paho.mqtt.client import MQTTMessage

from adapters.mqtt_shared.connecting import connected
from adapters.mqtt_shared.connection import Shortcut
from adapters.mqtt_shared.payloads import Answer, Claim
from adapters.mqtt_shared.topics import Topics
from bridge.mqtt.commands import MAX_IN_FLIGHT, Commands
from bridge.mqtt.prefix_lock import PrefixLock, PrefixTaken
from bridge.mqtt.session import Session
from bridge.mqtt.settings import MqttSettings
from hub.core import Hub
from hub.errors import KeyRefused, LintelError
from hub.model import Event
from hub.scheduler import Scheduler, backoff
from hub.secrets import blank_text

log = logging.getLogger(__name__)

FIRST_WAIT, MAX_WAIT = 0.1, 1.0
REFUSED_WAIT = 5.0


class MqttClient:
    """Connects again whenever the connection ends, and starts a `Session` on each."""

    def __init__(self, hub: Hub, settings: MqttSettings, shortcut: Shortcut | None) -> None:
        self._hub = hub
        self._settings = settings
        self._shortcut = shortcut
        self._topics = Topics(settings.prefix)
        self._claim = Claim(time.time(), hub.registry.hub_id, socket.gethostname(), holding=False)
        self._session: Session | None = None
        self._unanswered: deque[tuple[MQTTMessage, Answer]] = deque()
        self._scheduler = Scheduler()
        self._waits = backoff(FIRST_WAIT, MAX_WAIT)
        self.commands = Commands(hub, self._topics, settings.caller, self._reply)
        hub.metrics.gauges["mqtt_queue"] = lambda: self._session.backlog if self._session else 0

    async def run(self) -> NoReturn:
        unsubscribe = self._hub.registry.events.subscribe(self._happened)
        try:
            while True:
                try:
                    await self._serve()
                except Exception as error:  # Whatever a broker does, the house goes on and so does this.
                    self._report(error)
                    refused = isinstance(error, KeyRefused | PrefixTaken)
                    await asyncio.sleep(REFUSED_WAIT if refused else next(self._waits))
        finally:
            unsubscribe()

    def refresh(self) -> None:
        if self._session:
            self._session.refresh()

    async def _serve(self) -> NoReturn:
        async with connected(self._settings, will=self._topics.status) as connection:
            connection.shortcut = self._shortcut
            prefix_lock = PrefixLock(self._claim, self._topics, connection, self._rival_seen)
            await prefix_lock.take()
            session = Session(self._hub, self._settings, connection)
            began = asyncio.get_running_loop().time()
            try:
                await session.run(prefix_lock, self.commands.receive, lambda: self._begin(session))
            finally:
                self._session = None
                if asyncio.get_running_loop().time() - began > REFUSED_WAIT:
                    self._waits = backoff(FIRST_WAIT, MAX_WAIT)
                await prefix_lock.leave()

    def _begin(self, session: Session) -> None:
        self._session = session
        self._hub.problems.settle("mqtt")
        log.info("MQTT is on %s, under %s/", self._settings.url, self._topics.prefix)
        for _ in range(len(self._unanswered)):
            self._reply(*self._unanswered.popleft())

    def _report(self, error: Exception) -> None:
        expected = isinstance(error, LintelError | TimeoutError)
        fault = blank_text(f"MQTT is offline: {str(error) or 'the broker did not answer in time'}.")
        if not expected and self._hub.problems.text_of("mqtt") != fault:
            log.error("The MQTT client failed", exc_info=error)
        self._hub.problems.update("mqtt", fault)
        self._hub.metrics.counters["mqtt_reconnects_total"] += 1

    def _happened(self, event: Event) -> None:
        # Never kept for later: a press that arrives late would move something that nobody means any more.
        if not (self._session and self._session.tell(event)):
            self._hub.metrics.counters["mqtt_events_dropped_total"] += 1

    def _reply(self, request: MQTTMessage, answer: Answer) -> None:
        if not self._session and len(self._unanswered) < MAX_IN_FLIGHT:
            self._unanswered.append((request, answer))
        elif not (self._session and self._session.answer(request, answer)):
            self._hub.metrics.counters["mqtt_results_dropped_total"] += 1

    def _rival_seen(self, rival: Claim) -> None:
        fault = f"Another hub, on {rival.host[:100]}, wants the MQTT prefix '{self._topics.prefix}'. Give it its own."
        self._hub.problems.update("mqtt_prefix", fault)
        # A hub that stands by asks again and again, so its silence means that it has gone.
        self._scheduler.after("rival", 3 * REFUSED_WAIT, lambda: self._hub.problems.settle("mqtt_prefix"))
