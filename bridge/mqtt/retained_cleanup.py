"""Clears the retained topics of entities that are gone.

It has two sources. The broker knows what it kept, but may drop part of a long answer. The hub's own list of what it
published is whole, unless the data folder is new or the broker has gone back to an older save.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import NoReturn

from paho.mqtt.client import MQTTMessage

from adapters.mqtt_shared.connecting import connected
from adapters.mqtt_shared.connection import Connection
from adapters.mqtt_shared.topics import Topics
from bridge.mqtt.discovery.announcer import Announcer
from bridge.mqtt.publish_queue import PublishQueue
from bridge.mqtt.settings import MqttSettings
from hub.core import Hub
from hub.entities.registry import Status
from hub.errors import Offline
from hub.tasks import paced

QUIET = 0.2
"""MQTT does not mark the last retained message, so a silence this long stands for it."""
SAVED_WITHIN = 2.0


class RetainedCleanup:
    """Never clears a topic that an offline controller may yet turn out to have."""

    def __init__(
        self, hub: Hub, settings: MqttSettings, connection: Connection, queue: PublishQueue, announcer: Announcer
    ) -> None:
        self._hub = hub
        self._registry = hub.registry
        self._settings = settings
        self._topics = Topics(settings.prefix)
        self._connection = connection
        self._queue = queue
        self._announcer = announcer
        self._published = hub.store.documents("mqtt_topics", set[str])
        self._list_is_behind = asyncio.Event()
        self._heard = 0
        self._suspects: set[str] = set()
        self._undecided: defaultdict[str, set[str]] = defaultdict(set)
        """Topics of entities that the hub does not know, by the offline controller that may yet have them."""

    def follow(self) -> Iterator[Callable[[], None]]:
        """Subscribe to the hub, and yield the calls that undo it."""
        yield self._registry.connections.subscribe(self._reconsider)
        for signal in (self._registry.described, self._registry.removed):
            yield signal.subscribe(lambda _: self.note_change())

    def note_change(self) -> None:
        self._list_is_behind.set()

    async def run(self) -> NoReturn:
        """Clear what is stale, and then keep the list. All that is current must have been published."""
        recorded = self._published.get(self._settings.prefix, set())
        self._clear_stale(recorded)
        self._queue.add_all(self._clear_state, recorded)
        await self._save_list()
        await self._announcer.listen()
        with suppress(Offline):
            await self._ask_broker()
        while True:
            await self._list_is_behind.wait()
            await asyncio.sleep(SAVED_WITHIN)
            await self._save_list()

    async def _save_list(self) -> None:
        self._list_is_behind.clear()
        await self._queue.reached()
        infos = (self._topics.entity(each, "info") for each in list(self._registry.entities))
        current = {topic async for topic in paced(chain(infos, list(self._announcer.topics())))}
        current.update(*self._undecided.values())
        if current != self._published.get(self._settings.prefix):
            self._published[self._settings.prefix] = current

    async def _ask_broker(self) -> None:
        topics = self._topics
        few = [Topics(f"{topics.prefix}/+").claim, topics.controller("+"), topics.subject("+")]
        for filters in ([*few, topics.every("info")], [self._announcer.every_topic], [topics.every("state")]):
            # On a connection of its own, so that no command is among what the broker drops.
            async with connected(self._settings) as asking:
                await asking.subscribe(filters, self._retained)
                heard = None
                while heard != self._heard:
                    heard = self._heard
                    await asyncio.sleep(QUIET)
            # A hub at `<prefix>/barn` has a status topic just like that of a controller called barn.
            nested = {topic.removesuffix("/hub/claim") for topic in self._suspects if topic.endswith("/hub/claim")}
            spared = {topic for each in map(Topics, nested) for topic in (each.claim, each.status)}
            self._clear_stale(self._suspects - spared)
            self._suspects.clear()

    def _retained(self, message: MQTTMessage) -> None:
        if message.retain:
            self._heard += 1
            if message.topic.endswith("/hub/claim") or self._is_stale(message.topic):
                self._suspects.add(message.topic)

    def _reconsider(self, status: Status) -> None:
        self._clear_stale(self._undecided.pop(status.controller, ()))

    def _clear_stale(self, topics: Iterable[str]) -> None:
        # A job of its own each time, so that it replaces no earlier run.
        self._queue.add_all(partial(self._clear), topics)

    def _clear(self, topic: str) -> None:
        if not self._is_stale(topic):
            return
        if topic.endswith("/config"):
            self._announcer.withdraw(topic)
        else:
            self._connection.publish(topic, "", True)

    def _clear_state(self, topic: str) -> None:
        if topic.endswith("/info"):
            self._clear(f"{topic.removesuffix('info')}state")

    def _is_stale(self, topic: str) -> bool:
        parent, _, leaf = topic.rpartition("/")
        if leaf == "config":
            return not self._announcer.announced(topic) and self._is_gone(self._announcer.entity_id(topic), topic)
        if leaf == "status":
            return parent.rpartition("/")[2] not in self._registry.controllers
        if topic == self._topics.subject(leaf):
            return topic != self._topics.site and leaf not in self._hub.bulletins.latest
        entity_id = self._topics.entity_id(topic)
        return entity_id not in self._registry.entities and (leaf == "state" or self._is_gone(entity_id, topic))

    def _is_gone(self, entity_id: str, topic: str) -> bool:
        status = self._registry.controllers.get(entity_id.partition(".")[0])
        if status and not status.online and entity_id not in self._registry.everything:
            self._undecided[status.controller].add(topic)
            return False
        return True
