"""Follows the other hub's retained topics, and passes them to the link.

A broker drops messages, without a word, for a client that falls behind. So after a burst the topics are read again by
name, a page at a time.
"""

import asyncio
from collections.abc import Callable
from typing import NoReturn

import msgspec
from paho.mqtt.client import MQTTMessage

from adapters.mount.translation import Translation, local_key
from adapters.mqtt_shared.connection import BROKER_TIMEOUT, Connection, Handler
from adapters.mqtt_shared.payloads import Happening, Info, Site
from adapters.mqtt_shared.topics import ONLINE, Leaf, Topics
from hub.adapter import Link
from hub.errors import KeyRefused, Offline
from hub.model import Device, Report, Value

MAX_ENTITIES = 100_000
MAX_PAYLOAD_SIZE = 256 * 1024
BURST, BURST_WITHIN = 1000, 2.0  # Mosquitto queues this many for a client.
MAX_BURST_SECONDS = 60.0
_PAGE = 200
_QUIET = 0.1
_RETAINED: tuple[Leaf, ...] = ("info", "state")
_decode_state = msgspec.json.Decoder(dict[str, Value]).decode


class Mirror:
    """The other hub's entities, for as long as one connection lasts."""

    def __init__(self, link: Link, topics: Topics, connection: Connection) -> None:
        self._link = link
        self._topics = topics
        self._connection = connection
        self.translation = Translation(link.home.temperature_unit, link.home.temperature_unit)
        self.described: dict[str, tuple[Info, Device]] = {}
        """By the other hub's id."""
        self._states: dict[str, dict[str, Value]] = {}
        self._listed: list[str] = []
        self._site_known = asyncio.Event()
        self._online = asyncio.Event()
        self._live = False
        self._heard = 0

    async def run(self) -> NoReturn:
        await self._listen(self._topics.status, self._status)
        await self._listen(self._topics.site, self._site)
        try:
            async with asyncio.timeout(BROKER_TIMEOUT):
                await self._online.wait()
                await self._site_known.wait()
        except TimeoutError:
            raise Offline(
                f"there is no hub at the prefix '{self._topics.prefix}'. Check `prefix`, and that the other hub runs"
            ) from None
        await self._listen_to_all("event", self._event)
        await self._listen_to_all("info", self._info)
        await self._listen_to_all("state", self._state)
        if not all(map(self._is_whole, self._listed)):
            await self._read_again()
        self._snapshot()
        while True:
            await self._until_after_a_burst()
            await self._read_again()
            self._snapshot()

    async def _until_after_a_burst(self) -> None:
        bursting = 0.0
        while bursting < MAX_BURST_SECONDS:
            self._heard = 0
            await asyncio.sleep(BURST_WITHIN)
            if self._heard >= BURST:
                bursting += BURST_WITHIN
            elif bursting:
                return

    async def _read_again(self) -> None:
        await self._connection.subscribe([self._topics.status], self._status)
        await self._connection.subscribe([self._topics.site], self._site)
        listed = self._listed
        for start in range(0, len(listed), _PAGE):
            page = listed[start : start + _PAGE]
            await self._connection.fetch([self._topics.entity(each, leaf) for each in page for leaf in _RETAINED])
        await self._until_quiet()

    def _snapshot(self) -> None:
        # One that is listed but unreadable is kept as it was known, for a snapshot removes what it lacks.
        unread = [
            self._link.entity(local_key(entity_id)) for entity_id in self._listed if not self._is_whole(entity_id)
        ]
        reports = [self._report(entity_id) for entity_id in self._listed if self._is_whole(entity_id)]
        self._link.snapshot(reports + [Report(entity.device, entity.state, False) for entity in unread if entity])
        self._live = True

    async def _listen(self, topic: str, handler: Handler) -> None:
        # QoS 0, because a broker's queue for the others is far shorter than a house has topics.
        if not await self._connection.subscribe([topic], handler, qos=0):
            raise KeyRefused(f"the broker refuses a subscription. Let this user read {topic}")

    async def _listen_to_all(self, leaf: Leaf, handler: Callable[[str, MQTTMessage], None]) -> None:
        def careful(message: MQTTMessage) -> None:
            self._heard += message.retain or self._live
            try:
                if (
                    len(message.payload) > MAX_PAYLOAD_SIZE
                    or len(self.described) + len(self._states) > 2 * MAX_ENTITIES
                ):
                    raise ValueError("past a limit")
                handler(self._topics.entity_id(message.topic), message)
            except (ValueError, RecursionError):  # One undecodable entity loses no other.
                self._link.count("mount_messages_dropped_total")

        await self._listen(self._topics.every(leaf), careful)
        await self._until_quiet()

    async def _until_quiet(self) -> None:
        """Wait for the end of the retained messages, which MQTT does not mark."""
        heard = None
        while heard != self._heard and not self._live:
            heard = self._heard
            await asyncio.sleep(_QUIET)

    def _status(self, message: MQTTMessage) -> None:
        if message.payload == ONLINE.encode():
            self._online.set()
        else:
            self._connection.fail(Offline(f"the hub at the prefix '{self._topics.prefix}' is offline"))

    def _site(self, message: MQTTMessage) -> None:
        try:
            site = msgspec.json.decode(message.payload, type=Site)
        except (ValueError, RecursionError):
            self._connection.fail(Offline(f"{self._topics.site} is not from a Lintel hub. Check `prefix`"))
            return
        if site.hub == self._link.hub_id:
            self._connection.fail(KeyRefused("a hub cannot mount itself. Give the other hub's `prefix`"))
        elif self._site_known.is_set() and site.temperature_unit != self.translation.theirs:
            self._connection.fail(Offline("the other hub changed its unit of temperature"))
        else:
            self.translation = Translation(site.temperature_unit, self._link.home.temperature_unit)
            self._listed = site.entities[:MAX_ENTITIES]
            self._site_known.set()
            if self._live and not message.retain:
                self._snapshot()

    def _info(self, entity_id: str, message: MQTTMessage) -> None:
        info = msgspec.json.decode(message.payload, type=Info) if message.payload else None
        # What the other hub has mounted is left out. That is why mounts cannot loop.
        if info and not info.mounted and info.id == entity_id:
            before = self.described.get(entity_id)
            self.described[entity_id] = info, self.translation.device(info)
            self._pass_on(entity_id, message)
            if before and before[0].writes != info.writes:
                self._link.republish(local_key(entity_id))
        elif self.described.pop(entity_id, None) and self._live:
            self._link.remove(local_key(entity_id))

    def _state(self, entity_id: str, message: MQTTMessage) -> None:
        if message.payload:
            before, state = self._states.get(entity_id), _decode_state(message.payload)
            self._states[entity_id] = state
            steady = self._live and not message.retain and before and before.get("available") == state.get("available")
            if steady and entity_id in self.described and state != before:  # The usual case needs no new description.
                report = self._report(entity_id)
                self._link.update(report.device.key, report.state, report.available)
            else:
                self._pass_on(entity_id, message)
        else:
            self._states.pop(entity_id, None)

    def _event(self, entity_id: str, message: MQTTMessage) -> None:
        if self._live and not message.retain:
            happening = msgspec.json.decode(message.payload, type=Happening)
            self._link.event(local_key(entity_id), happening.event, happening.data)

    def _pass_on(self, entity_id: str, message: MQTTMessage) -> None:
        if self._live and self._is_whole(entity_id):
            report = self._report(entity_id)
            known = self._link.entity(report.device.key)
            # Not seen happening: what is read again, or learned as a controller over there comes or goes.
            self._link.report(report, resync=message.retain or bool(known and known.available != report.available))

    def _is_whole(self, entity_id: str) -> bool:
        return entity_id in self.described and entity_id in self._states

    def _report(self, entity_id: str) -> Report:
        (info, device), state = self.described[entity_id], dict(self._states[entity_id])
        available = state.pop("available", None) is True
        return Report(device, self.translation.state(info, state), available)
