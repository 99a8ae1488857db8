"""One hub to a prefix. The one that has run longest keeps it, and any other stands by and publishes nothing."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec.structs import replace
from paho.mqtt.client import MQTTMessage

from adapters.mqtt_shared.connection import BROKER_TIMEOUT, Connection
from adapters.mqtt_shared.payloads import Claim, to_json
from adapters.mqtt_shared.topics import OFFLINE, ONLINE, Topics
from hub.errors import Offline

ANSWER_WITHIN = 1.5


class PrefixTaken(Offline):
    """An older hub has this prefix."""


class PrefixLock:
    """Takes the prefix, defends it, and keeps its `status` topic true."""

    def __init__(self, own: Claim, topics: Topics, connection: Connection, on_rival: Callable[[Claim], None]) -> None:
        self._own = own
        self._topics = topics
        self._connection = connection
        self._on_rival = on_rival
        self._holding = False
        self._online = False
        self._status = ""
        self._left_by_elder = False
        self._echoed = asyncio.Event()
        self.overwritten = asyncio.Event()
        """Another hub held the prefix for a moment, as happens when both find a broker empty."""

    async def take(self) -> None:
        """Return once the prefix is ours. If it is not, the connection fails with `PrefixTaken`."""
        await self._connection.subscribe([self._topics.status], self._status_seen)
        await self._connection.subscribe([self._topics.claim], self._claim_seen)
        self._connection.publish(self._topics.claim, to_json(self._own))
        if not await self._echo(BROKER_TIMEOUT):
            raise Offline(f"the broker passes nothing on. Let this user read and write {self._topics.prefix}/#")
        if self._left_by_elder and self._status == ONLINE:
            # A broker that was killed can come back with both topics stale, so only an answer counts.
            await asyncio.sleep(ANSWER_WITHIN)
        self._holding = True
        self._assert()

    def say_online(self) -> None:
        self._online = True
        self._connection.publish(self._topics.status, ONLINE, True)

    async def leave(self) -> None:
        """Say `offline`, which a broker does not do for a client that disconnects in good order."""
        self._online = False
        if self._holding and not self._connection.error:
            self._echoed.clear()
            self._connection.publish(self._topics.status, OFFLINE, True)
            if not await self._echo(ANSWER_WITHIN):
                self._connection.close(with_will=True)

    async def _echo(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._echoed.wait()
        return self._echoed.is_set()

    def _assert(self) -> None:
        self._connection.publish(self._topics.claim, to_json(replace(self._own, holding=True)), True)

    def _status_seen(self, message: MQTTMessage) -> None:
        self._status = message.payload.decode(errors="replace")
        if self._status != ONLINE and self._holding:
            self._echoed.set()
            if self._online:  # The late will of an earlier connection, or of a rival.
                self.say_online()

    def _claim_seen(self, message: MQTTMessage) -> None:
        try:
            claim = msgspec.json.decode(message.payload, type=Claim)
        except msgspec.DecodeError:
            return
        elder = (claim.since, claim.hub) < (self._own.since, self._own.hub)
        if message.retain:
            self._left_by_elder = elder
        elif claim.hub == self._own.hub:
            self._echoed.set()
        elif elder:
            problem = f"another hub, on {claim.host[:100]}, has the prefix '{self._topics.prefix}'"
            self._connection.fail(PrefixTaken(f"{problem}, so this one stands by. Give each its own `prefix`"))
        elif self._holding:
            self._on_rival(claim)
            self._assert()
            if claim.holding:
                self.overwritten.set()
