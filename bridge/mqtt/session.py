"""What the hub does on one connection. With none, it keeps nothing: the next one starts from the registry."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from typing import NoReturn

from paho.mqtt.client import MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from adapters.mqtt_shared.connection import Connection, Handler
from adapters.mqtt_shared.payloads import Answer, Happening, to_json
from adapters.mqtt_shared.topics import Topics
from bridge.mqtt.discovery.announcer import Announcer
from bridge.mqtt.prefix_lock import ANSWER_WITHIN, PrefixLock
from bridge.mqtt.publish_queue import PublishQueue
from bridge.mqtt.publisher import Publisher
from bridge.mqtt.retained_cleanup import RetainedCleanup
from bridge.mqtt.settings import MqttSettings
from hub.core import Hub
from hub.errors import Offline
from hub.model import Event, Kind, Role
from hub.tasks import Tasks, end

_MAX_RESPONSE_TOPIC = 200  # Mosquitto disconnects whoever publishes on more levels than this.
_BELIEVED = ("set", "state", "info", "event", "status", "config")
"""Last levels of topics that others act on. A response topic must not make the hub write there."""


class Session:
    """Publishing, discovery and commands on one connection."""

    def __init__(self, hub: Hub, settings: MqttSettings, connection: Connection) -> None:
        self._registry = hub.registry
        self._settings = settings
        self._connection = connection
        self._topics = topics = Topics(settings.prefix)
        self._queue = queue = PublishQueue(connection)
        self._publisher = Publisher(hub, topics, connection, queue)
        self._announcer = Announcer(hub, settings, connection, queue)
        self._cleanup = RetainedCleanup(hub, settings, connection, queue, self._announcer)

    async def run(self, prefix_lock: PrefixLock, on_command: Handler, on_ready: Callable[[], object]) -> NoReturn:
        every_set, tasks = self._topics.every("set"), Tasks()
        try:
            with ExitStack() as following:
                for undo in (*self._publisher.follow(), *self._announcer.follow(), *self._cleanup.follow()):
                    following.callback(undo)
                for signal in (self._registry.described, self._registry.removed, self._registry.connections):
                    following.callback(signal.subscribe(lambda _: self._queue.add(self._recheck_guards, "", last=True)))
                tasks.spawn(self._queue.run())
                on_ready()
                if not await self._connection.subscribe([every_set], on_command, self._settings.qos, mark=True):
                    raise Offline(f"the broker refuses a subscription. Let this user read {every_set}")
                await self._announcer.listen()
                while True:
                    await self._publish_everything(prefix_lock)
                    cleaning = tasks.spawn(self._cleanup.run())
                    await prefix_lock.overwritten.wait()
                    await end(cleaning)
                    await asyncio.sleep(ANSWER_WITHIN)
                    prefix_lock.overwritten.clear()
        finally:
            await tasks.close()

    @property
    def backlog(self) -> int:
        return len(self._queue) + len(self._connection.waiting)

    def refresh(self) -> None:
        """Publish again what may depend on the config."""
        self._publisher.describe_all()
        self._announcer.announce_all()
        self._cleanup.note_change()

    def tell(self, event: Event) -> bool:
        payload = to_json(Happening(event.name, event.at, event.data))
        return self._connection.publish(self._topics.entity(event.entity.id, "event"), payload, once=True)

    def answer(self, request: MQTTMessage, answer: Answer) -> bool:
        for entity_id in (answer.id, *(result.id for result in answer.results)):
            self._publisher.bring_forward(entity_id)
        topic, payload, properties = f"{request.topic.removesuffix('set')}result", to_json(answer), None
        if correlation := getattr(request.properties, "CorrelationData", None):
            properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
            properties.CorrelationData = correlation
        if (response := getattr(request.properties, "ResponseTopic", topic)) != topic and self._may_answer_on(response):
            self._connection.publish(response, payload, properties=properties)
        return self._connection.publish(topic, payload, properties=properties)

    async def _publish_everything(self, prefix_lock: PrefixLock) -> None:
        self._publisher.publish_all()
        await self._queue.reached()
        prefix_lock.say_online()
        self._announcer.announce_all(again=True)
        await self._queue.reached()

    def _recheck_guards(self, _: str) -> None:
        """Whether a scene or the like is guarded goes by what it reaches, and by which controllers are online."""
        self._queue.add_all(self._recheck_guard, self._registry.entities)

    def _recheck_guard(self, entity_id: str) -> None:
        entity = self._registry.entities.get(entity_id)
        if entity and (entity.kind is Kind.GROUP or entity.role is Role.SCRIPT or "activate" in entity.device.actions):
            self._publisher.describe(entity)
            self._announcer.announce(entity)

    def _may_answer_on(self, topic: str) -> bool:
        valid = 0 < len(topic) <= _MAX_RESPONSE_TOPIC and topic.isprintable() and not {"+", "#"} & set(topic)
        reserved = topic.startswith(("$", self._topics.subject(""))) or topic.rpartition("/")[2] in _BELIEVED
        return valid and not reserved
