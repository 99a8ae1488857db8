"""Commands go to the other hub, so its `writes` and guards hold, and its outcome is the outcome."""

import asyncio
import secrets
from collections.abc import Mapping
from contextlib import suppress
from importlib.resources import files
from typing import Any, NamedTuple

import msgspec
from paho.mqtt.client import MQTTMessage

from adapters.mount.mirror import Mirror
from adapters.mount.settings import MountSettings
from adapters.mqtt_shared.connecting import connected
from adapters.mqtt_shared.connection import Connection
from adapters.mqtt_shared.payloads import Answer, Command
from adapters.mqtt_shared.topics import Topics
from hub.access import Caller, Source
from hub.adapter import Adapter, Link
from hub.errors import Forbidden, KeyRefused, Offline, Rejected, Unanswered
from hub.model import Entity, Intent, Outcome
from hub.writes import Step, Verdict, Write

ANSWER_WITHIN = 30.0


class _Frame(msgspec.Struct, frozen=True):
    topic: str
    command: Command


class _Session(NamedTuple):
    connection: Connection
    mirror: Mirror


class MountAdapter(Adapter[MountSettings]):
    """Another Lintel, reached through its MQTT topics."""

    settings_model = MountSettings
    docs = files(__package__) / "docs"
    fades_itself = True

    def __init__(self, settings: MountSettings, link: Link) -> None:
        super().__init__(settings, link)
        self._topics = Topics(settings.prefix)
        self._session: _Session | None = None
        self._awaited: dict[object, asyncio.Future[Answer | None]] = {}

    async def run(self) -> None:
        async with connected(self.settings) as connection:
            if not await connection.subscribe([results := self._topics.every("result")], self._answered):
                raise KeyRefused(f"the broker refuses a subscription. Let this user read {results}")
            self._session = _Session(connection, Mirror(self.link, self._topics, connection))
            try:
                await self._session.mirror.run()
            finally:
                self._session = None
                for request_id in list(self._awaited):
                    self._settle(request_id, None)

    def plan(self, entity: Entity, intent: Intent) -> Write:
        mirror, address = self._current().mirror, entity.device.address
        if address in mirror.described and mirror.described[address][0].writes == "off":
            raise Forbidden(f"Writes to {address.partition('.')[0]} are off at the hub at '{self.settings.prefix}'.")
        command = mirror.translation.command(entity.device, intent)
        return Write(steps=(Step(_Frame(self._topics.entity(address, "set"), command)),))

    async def send(self, frame: _Frame, caller: Caller) -> Verdict:
        request_id = secrets.token_hex(8)
        via = (*(caller.chain if caller.source is Source.MQTT else ()), self.link.hub_id)
        command = msgspec.structs.replace(frame.command, request_id=request_id, via=via)
        if not self._current().connection.publish(frame.topic, msgspec.json.encode(command).decode()):
            raise Offline("The broker takes no more messages now.")
        self._awaited[request_id] = awaited = asyncio.get_running_loop().create_future()
        try:
            await asyncio.wait([awaited], timeout=ANSWER_WITHIN)
        finally:
            self._awaited.pop(request_id, None)
        if not (answer := awaited.done() and awaited.result()):
            raise Unanswered(f"the hub at '{self.settings.prefix}' did not answer.")
        if answer.outcome is Outcome.FAILED:
            raise Rejected(f"The hub at '{self.settings.prefix}' says: {answer.reason}")
        return Verdict(answer.outcome, answer.reason)

    def details(self, key: str) -> Mapping[str, Any]:
        entity = self.link.entity(key)
        if not (entity and self._session and (described := self._session.mirror.described.get(entity.device.address))):
            return {}
        return {name: getattr(described[0], name) for name in ("id", "writes", "guarded")}

    def _current(self) -> _Session:
        if not self._session:
            raise Offline(f"{self.link.name} is offline.")
        return self._session

    def _answered(self, message: MQTTMessage) -> None:
        if self._awaited and not message.retain:
            with suppress(ValueError, RecursionError):
                answer = msgspec.json.decode(message.payload, type=Answer)
                self._settle(answer.request_id, answer)

    def _settle(self, request_id: object, answer: Answer | None) -> None:
        if awaited := self._awaited.pop(request_id, None):
            awaited.set_result(answer)
