"""Keeps the retained topics equal to the registry, for as long as one connection lasts."""

from collections.abc import Callable, Iterator

from adapters.mqtt_shared.connection import MAX_WAITING, Connection
from adapters.mqtt_shared.payloads import MOUNT, Info, Site, to_json
from adapters.mqtt_shared.topics import OFFLINE, ONLINE, Topics
from bridge.mqtt.publish_queue import PublishQueue
from hub.core import Hub
from hub.entities.registry import Status
from hub.model import Change, Entity

COLLAPSE_FROM = MAX_WAITING // 2
"""With this many messages waiting, state collapses to the latest. The other half is for events and results."""


class Publisher:
    """Sends each change at once, or only the latest state while the broker is behind."""

    def __init__(self, hub: Hub, topics: Topics, connection: Connection, queue: PublishQueue) -> None:
        self._hub = hub
        self._registry = hub.registry
        self._topics = topics
        self._connection = connection
        self._queue = queue
        self._sent: dict[str, int] = {}
        self._listed: set[str] | None = None

    def follow(self) -> Iterator[Callable[[], None]]:
        """Subscribe to the hub, and yield the calls that undo it."""
        yield self._registry.changed.subscribe(self._changed)
        yield self._registry.described.subscribe(self._described)
        yield self._registry.removed.subscribe(self._described)
        yield self._registry.connections.subscribe(self._connected)
        yield self._hub.bulletins.posted.subscribe(lambda subject: self._queue.add(self._bulletin, subject))

    def publish_all(self) -> None:
        self._sent.clear()
        self._listed = None
        self._queue.add_all(self._state, self._registry.entities)
        for subject in self._hub.bulletins.latest:
            self._queue.add(self._bulletin, subject)
        self.describe_all()

    def describe_all(self) -> None:
        self._queue.add_all(self._info, self._registry.entities)
        self._queue.add(self._site, "", last=True)
        for name in self._registry.controllers:
            self._queue.add(self._controller, name, last=True)

    def describe(self, entity: Entity) -> None:
        self._queue.add(self._info, entity.id)

    def bring_forward(self, entity_id: str) -> None:
        """Send its state now if that is due, so that a result never overtakes it."""
        self._queue.hurry(self._state, entity_id)

    def _changed(self, change: Change) -> None:
        if not change.resync and len(self._connection.waiting) < COLLAPSE_FROM:
            self._state(change.entity.id)
        elif self._queue.add(self._state, change.entity.id) and not change.resync:
            self._hub.metrics.counters["mqtt_states_dropped_total"] += 1

    def _described(self, entity: Entity) -> None:
        self.describe(entity)
        self._queue.add(self._state, entity.id)
        if self._listed is None or (entity.id in self._listed) != (entity.id in self._registry.entities):
            self._queue.add(self._site, "", last=True)

    def _connected(self, status: Status) -> None:
        # Bad news goes ahead of the queue; `online` follows the states that it vouches for.
        if not status.online:
            self._controller(status.controller)
        self._queue.add(self._controller, status.controller, last=True)

    def _state(self, entity_id: str) -> None:
        entity = self._registry.entities.get(entity_id)
        payload = to_json({**entity.state, "available": entity.available}) if entity else ""
        if not self._connection.publish(self._topics.entity(entity_id, "state"), payload, True):
            self._queue.add(self._state, entity_id)

    def _info(self, entity_id: str) -> None:
        entity = self._registry.entities.get(entity_id)
        payload = to_json(self._info_of(entity)) if entity else ""
        self._publish_if_new(entity_id, self._topics.entity(entity_id, "info"), payload)

    def _controller(self, name: str) -> None:
        status = self._registry.controllers.get(name)
        word = "" if status is None else ONLINE if status.online else OFFLINE
        self._connection.publish(self._topics.controller(name), word, True)

    def _bulletin(self, subject: str) -> None:
        self._connection.publish(self._topics.subject(subject), to_json(self._hub.bulletins.latest[subject]), True)

    def _site(self, _: str) -> None:
        if self._listed == self._registry.entities.keys():
            return
        self._listed = set(self._registry.entities)
        mounts = {name for name, controller in self._hub.controllers.items() if controller.platform == MOUNT}
        own = sorted(each for each in self._registry.entities if not mounts or each.partition(".")[0] not in mounts)
        site = Site(self._registry.hub_id, self._hub.home.temperature_unit, own)
        self._publish_if_new("site", self._topics.site, to_json(site))

    def _publish_if_new(self, subject: str, topic: str, payload: str) -> None:
        """A reload of the config changes few descriptions, and subscribers would be flooded with them all."""
        if self._sent.pop(subject, None) != hash(payload):
            self._connection.publish(topic, payload, True)
        if payload:
            self._sent[subject] = hash(payload)

    def _info_of(self, entity: Entity) -> Info:
        device, controller = entity.device, self._hub.controllers[entity.controller]
        return Info(
            id=entity.id,
            name=entity.name,
            kind=entity.kind,
            area=entity.area,
            writable=entity.writable,
            writes=controller.adapter.settings.writes,
            role=entity.role,
            fields=device.fields,
            actions=device.actions,
            events=device.events,
            aliases=entity.aliases,
            model=device.model,
            guarded=self._hub.commands.guarded(entity),
            guarded_always=self._hub.guards.level(entity) == "always",
            secondary=entity.secondary,
            mounted=controller.platform == MOUNT,
        )
