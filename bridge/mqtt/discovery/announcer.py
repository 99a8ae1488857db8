"""Keeps the discovery topics equal to the registry, for as long as one connection lasts."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial

import msgspec
from paho.mqtt.client import MQTTMessage

from adapters.mqtt_shared.connection import Connection
from adapters.mqtt_shared.payloads import MOUNT
from adapters.mqtt_shared.topics import ONLINE, Topics, join_ids, split_ids
from bridge.mqtt.discovery.capabilities import STATE, Capabilities, Component, Config
from bridge.mqtt.discovery.components import components, guess_field
from bridge.mqtt.discovery.templates import either
from bridge.mqtt.publish_queue import PublishQueue
from bridge.mqtt.settings import MqttSettings
from hub.core import Hub
from hub.entities.registry import Status
from hub.errors import Forbidden, LintelError
from hub.model import Change, Entity, Field, Intent, Move
from hub.secrets import blank_text

MAX_WITHDRAWN = 50_000
HOME_ASSISTANT = "homeassistant"
"""The platform whose entities are not announced, because Home Assistant has them already."""
_NAMELESS = ("", "on", "value", "locked")


class Announcer:
    """Announces each entity with what MQTT may do to it, and withdraws what is gone. It sends only what differs."""

    def __init__(self, hub: Hub, settings: MqttSettings, connection: Connection, queue: PublishQueue) -> None:
        self._hub = hub
        self._registry = hub.registry
        self._settings = settings
        self._caller = settings.caller
        self._connection = connection
        self._queue = queue
        self._topics = Topics(settings.prefix)
        self._node = join_ids(*settings.prefix.split("/"), "hub")
        self.every_topic = f"{settings.discovery_prefix}/+/{self._node}/+/config"
        self._sent: dict[str, dict[str, int]] = {}
        """By entity, the hash of what is on each of its topics."""
        self._undeclared: dict[str, dict[str, Field]] = {}
        """Readings that were seen, kept so that one that comes and goes stays one entity."""
        self._withdrawn: deque[str] = deque(maxlen=MAX_WITHDRAWN)
        """Cleared since Home Assistant last announced itself. If it was away, it still has those entities."""

    def follow(self) -> Iterator[Callable[[], None]]:
        """Subscribe to the hub, and yield the calls that undo it."""
        if self._settings.discovery:
            yield self._registry.described.subscribe(self.announce)
            yield self._registry.removed.subscribe(self.announce)
            yield self._registry.changed.subscribe(self._changed)
            yield self._registry.connections.subscribe(self._connected)

    async def listen(self) -> None:
        if self._settings.discovery or self._withdrawn:
            await self._connection.subscribe([f"{self._settings.discovery_prefix}/status"], self._birth)

    def announce_all(self, again: bool = False) -> None:
        """Send what has changed, or `again` what has not, too."""
        if self._settings.discovery:
            self._queue.add_all(self._announce_again if again else self._announce, self._registry.entities)

    def announce(self, entity: Entity) -> None:
        if self._settings.discovery:
            self._queue.add(self._announce, entity.id)

    def withdraw(self, topic: str) -> None:
        self._withdrawn.append(topic)
        self._clear(topic)

    def entity_id(self, topic: str) -> str:
        return ".".join(split_ids(topic.split("/")[-2])[:2])

    def topics(self) -> Iterator[str]:
        return (topic for topics in self._sent.values() for topic in topics)

    def announced(self, topic: str) -> bool:
        return topic in self._sent.get(self.entity_id(topic), ())

    def _birth(self, message: MQTTMessage) -> None:
        if message.payload == ONLINE.encode() and not message.retain:
            # A job of its own, so that it replaces no earlier run.
            self._queue.add_all(partial(self._clear), self._withdrawn)
            self._withdrawn.clear()
            self.announce_all(again=True)

    def _clear(self, topic: str) -> None:
        if not self.announced(topic):
            self._connection.publish(topic, "", True)

    def _changed(self, change: Change) -> None:
        entity = change.entity
        for name in change.changed.keys() - entity.device.fields.keys():
            if name != "available" and name not in self._undeclared.get(entity.id, ()):
                self.announce(entity)

    def _connected(self, status: Status) -> None:
        # The other hub's `writes` are known only while it is online.
        if status.online and self._platform(status.controller) == MOUNT:
            self._queue.add(self._announce_controller, status.controller)

    def _announce_controller(self, name: str) -> None:
        self._queue.add_all(partial(self._announce), (entity.id for entity in self._registry.of(name)))

    def _platform(self, controller: str) -> str:
        return self._hub.controllers[controller].platform

    def _announce_again(self, entity_id: str) -> None:
        self._announce(entity_id, again=True)

    def _announce(self, entity_id: str, again: bool = False) -> None:
        entity, before = self._registry.entities.get(entity_id), self._sent.pop(entity_id, {})
        configs = dict(self._configs(entity)) if entity and self._platform(entity.controller) != HOME_ASSISTANT else {}
        for topic in before.keys() - configs.keys():
            self.withdraw(topic)
        for topic, config in configs.items():
            if again or before.get(topic) != hash(config):
                self._connection.publish(topic, config, True)
        if configs:
            self._sent[entity_id] = {topic: hash(config) for topic, config in configs.items()}
        else:
            self._undeclared.pop(entity_id, None)

    def _configs(self, entity: Entity) -> Iterator[tuple[str, str]]:
        caps, shared = self._capabilities(entity), self._shared(entity)
        for component in components(caps):
            key = re.sub(r"[^a-zA-Z0-9_]", lambda other: f"-{ord(other[0]):x}-", component.key)
            object_id = join_ids(entity.controller, entity.device.key, key or component.domain)
            own = {"unique_id": f"{self._node}_{object_id}", "name": _name(caps, component)}
            topic = f"{self._settings.discovery_prefix}/{component.domain}/{self._node}/{object_id}/config"
            yield topic, msgspec.json.encode(shared | own | component.config).decode()

    def _capabilities(self, entity: Entity) -> Capabilities:
        declared, unit = entity.device.fields, self._hub.home.temperature_unit
        for name, value in entity.state.items():
            if name not in declared and value is not None:
                self._undeclared.setdefault(entity.id, {}).setdefault(name, guess_field(name, value, unit))
        fields = {**self._undeclared.get(entity.id, {}), **declared}
        shown = {name: field for name, field in fields.items() if not field.secret}
        return Capabilities(entity, shown, unit, partial(self._allows, entity))

    def _allows(self, entity: Entity, intent: Intent) -> bool:
        """Ask the command service, so that what is offered is what it would allow."""
        try:
            self._hub.commands.check(self._caller, [Move(entity.id, intent)])
        except LintelError as error:
            return not isinstance(error, Forbidden)
        return True

    def _shared(self, entity: Entity) -> Config:
        labels = {
            "name": " ".join(entity.name.split()),
            "manufacturer": self._platform(entity.controller).title(),
            "model": entity.device.model,
            "suggested_area": entity.area,
        }
        device = {name: blank_text(label) for name, label in labels.items() if label}
        return {
            "~": self._topics.entity(entity.id, "state").removesuffix("/state"),
            "origin": {"name": "Lintel"},
            "device": {"identifiers": [f"{self._topics.prefix}/{entity.id}"], **device},
            "availability_mode": "all",
            "availability": [
                {"topic": self._topics.status},
                {"topic": self._topics.controller(entity.controller)},
                {"topic": STATE, "value_template": either("available", "online", "offline")},
            ],
            "qos": self._settings.qos,
        } | ({"entity_category": "diagnostic"} if entity.secondary else {})


def _name(caps: Capabilities, component: Component) -> str | None:
    """With none, it goes by the name of its device."""
    if component.key in _NAMELESS or caps.entity.device.fields.keys() == {component.key}:
        return None
    return component.key.replace("_", " ").capitalize()
