"""The broker for those who have none: amqtt, given the limits that it lacks and a shorter way to its subscribers.

Every session is clean and every delivery is at QoS 0, so that nothing is ever saved up for a client.
"""

# amqtt ships no types.
# mypy: allow-subclassing-any, no-warn-return-any

import asyncio
import re
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from hmac import compare_digest
from typing import Any

from amqtt.adapters import StreamReaderAdapter, StreamWriterAdapter
from amqtt.broker import Broker, RetainedApplicationMessage
from amqtt.mqtt.protocol.broker_handler import BrokerProtocolHandler
from amqtt.mqtt.publish import PublishPacket
from amqtt.plugins.base import BaseAuthPlugin
from amqtt.session import Session
from amqtt.utils import gen_client_id
from paho.mqtt.matcher import MQTTMatcher

from adapters.bus.connection import PER_TURN, Shortcut
from adapters.bus.topics import Topics
from bridge.mqtt.settings import MqttSettings
from hub.tasks import Tasks

LARGEST_PACKET = 4 * 2**20
MAX_UNREAD = 32 * 2**20
"""Bytes that a client may fall behind before it is cut off."""
FAR_BEHIND, STALLED_AFTER = 2**20, 5.0
"""One that is this far behind is cut off sooner if it has stopped reading: small messages cost thrice their size."""
MAX_CLIENTS = 200
_RECEIVE_BUFFER = 32 * 1024
_DISCONNECT = b"\xe0"
_LOGIN_WITHIN = 10.0
_READ_WITHIN = 30.0
_UNACCEPTABLE_VERSION = b"\x20\x02\x00\x01"
_COMMANDS = Topics("").every("set")
"""How a hub's subscription to its commands ends."""


class Login(BaseAuthPlugin):
    @dataclass
    class Config:
        username: str = ""
        password: str = ""

    async def authenticate(self, *, session: Session) -> bool:
        wanted: Any = self.context.config
        given = f"{session.username}\0{session.password}".encode()
        return not wanted.password or compare_digest(given, f"{wanted.username}\0{wanted.password}".encode())


class _OtherVersion(Exception):
    pass


class _Reader(StreamReaderAdapter):
    session: Session | None = None
    name = ""
    """The id that the client gave itself."""
    _previous = b""

    async def read(self, n: int = -1) -> bytes:
        if n > LARGEST_PACKET:
            raise ConnectionResetError(f"a packet is larger than {LARGEST_PACKET} bytes")
        data = await super().read(n)
        # amqtt would read ahead without bound, and lose what it had not handled when the client left.
        if leaving := data == _DISCONNECT:
            await asyncio.sleep(0)
        while self.session and self.session.delivered_message_queue.qsize() > (0 if leaving else PER_TURN):
            await asyncio.sleep(0.001)
        if not self.session:
            # amqtt would misread the rest of an MQTT 5 greeting, and leave the client waiting.
            if (self._previous, data) == (b"MQTT", b"\x05"):
                raise _OtherVersion
            self._previous = data
        return data


class _Writer(StreamWriterAdapter):
    _unread = 0
    _last_read = 0.0

    def write(self, data: bytes) -> None:
        unread, now = self._writer.transport.get_write_buffer_size(), time.monotonic()
        if unread < max(self._unread, FAR_BEHIND):
            self._last_read = now
        self._unread = unread + len(data)
        if unread > MAX_UNREAD or now - self._last_read > STALLED_AFTER:
            self.cut_off()
        elif not self._writer.is_closing():
            super().write(data)

    def deliver(self, topic: str, data: bytes, retain: bool) -> None:
        self.write(PublishPacket.build(topic, data, None, False, 0, retain).to_bytes())

    async def drain(self) -> None:
        """Never wait, because amqtt piles up a task for each packet meanwhile."""

    async def catch_up(self) -> None:
        try:
            async with asyncio.timeout(_READ_WITHIN):
                await self._writer.drain()
        except OSError:
            self.cut_off()

    def cut_off(self) -> None:
        self._writer.transport.abort()

    async def close(self) -> None:
        self._writer.close()


class _Broker(Broker):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        self._filters: Any = MQTTMatcher()  # type: ignore[no-untyped-call]

    def publish(self, topic: str, data: bytes, retain: bool) -> None:
        """Take the place of amqtt's broadcast, which tries every filter and starts tasks for every message."""
        # A command keeps its retain flag, as it would under MQTT 5, so that the hub can refuse it.
        flags = {
            session.client_id: retain and topic_filter.endswith(_COMMANDS)
            for topic_filter in self._filters.iter_match(topic)
            for session, _ in self.subscriptions[topic_filter]
        }
        for client_id, flag in flags.items():
            if client_id in self.sessions:
                self.sessions[client_id][1].writer.deliver(topic, data, flag)
        if retain and data:
            self.retained_messages[topic] = RetainedApplicationMessage(None, topic, data, 0)
        elif retain:
            self.retained_messages.pop(topic, None)

    async def add_subscription(self, subscription: tuple[str, int], session: Session) -> int:
        topic_filter = subscription[0]
        granted = await super().add_subscription((topic_filter, 0), session)
        if topic_filter in self.subscriptions:
            self._filters[topic_filter] = topic_filter
        return granted

    def _del_subscription(self, a_filter: str, session: Session) -> int:
        if (deleted := super()._del_subscription(a_filter, session)) and not self.subscriptions[a_filter]:
            del self._filters[a_filter]
        return deleted

    async def _initialize_client_session(self, reader: Any, writer: Any, *_: Any) -> tuple[Any, Session]:
        """amqtt would end the subscriptions of a client with the same id, even for one that it then refuses."""
        handler, session = await BrokerProtocolHandler.init_from_connect(reader, writer, self.plugins_manager)
        reader.name, session.client_id, session.clean_session = session.client_id, gen_client_id(), True
        return handler, session

    async def _handle_client_session(self, reader: Any, writer: Any, session: Session, *more: Any) -> None:
        """amqtt would count a client that it has refused or thrown out as connected for ever."""
        try:
            await super()._handle_client_session(reader, writer, session, *more)
        finally:
            reader.session = None
            await writer.close()  # Its reader can miss a cancellation while packets keep coming.
            await self._cleanup_session(session.client_id)

    async def _client_message_loop(self, client_session: Session, handler: Any) -> None:
        for _, other in self.sessions.values():
            if other is not handler and other.reader.name == handler.reader.name:
                other.writer.cut_off()
        handler.reader.session = client_session
        await super()._client_message_loop(client_session, handler)

    async def _handle_message_delivery(self, client_session: Session, handler: Any, wait_deliver: Any) -> bool:
        """Return whether the client may stay."""
        if message := wait_deliver.result():
            if not message.topic or message.topic.startswith("$"):
                return False
            self.publish(message.topic, message.data, message.retain)
        return True

    async def _broadcast_message(self, session: Session, topic: str, data: bytes, *_: Any) -> None:
        """Only wills come this way."""
        self.publish(topic, bytes(data), session.will_retain)

    async def _publish_retained_messages_for_subscription(
        self, subscription: tuple[str, int], session: Session
    ) -> None:
        """Go at the client's pace. amqtt would also send a newcomer what is retained for everybody's subscriptions."""
        topic_filter, writer = subscription[0], self._get_handler(session).writer
        if not any(subscriber is session for subscriber, _ in self.subscriptions.get(topic_filter, ())):
            return
        start, *wild = re.split("/?[+#]", topic_filter)
        candidates = [topic for topic in self.retained_messages if topic.startswith(start)] if wild else [start]
        for count, topic in enumerate(candidates, 1):
            if (kept := self.retained_messages.get(topic)) and self._matches(topic, topic_filter):
                writer.deliver(topic, kept.data, True)
                await writer.catch_up()
            if count % PER_TURN == 0:
                await asyncio.sleep(0)


@asynccontextmanager
async def embedded_broker(listener: socket.socket, settings: MqttSettings) -> AsyncIterator[Shortcut]:
    """Serve, and yield the call that publishes without a socket."""
    login = (
        {"username": settings.username, "password": settings.password.get_secret_value()} if settings.password else {}
    )
    broker = _Broker({"listeners": {"default": {"type": "external"}}, "plugins": {f"{__name__}.Login": login}})
    clients = Tasks()

    async def serve(stream: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        reader = _Reader(stream)
        deadline = asyncio.get_running_loop().call_later(
            _LOGIN_WITHIN, lambda: None if reader.session else writer.close()
        )
        try:
            with suppress(OSError):
                if len(clients) <= MAX_CLIENTS:
                    await broker.external_connected(reader, _Writer(writer), "default")
        except _OtherVersion:
            writer.write(_UNACCEPTABLE_VERSION)
        finally:
            deadline.cancel()
            writer.close()

    def accept(stream: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        clients.spawn(serve(stream, writer))

    await broker.start()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)  # amqtt does not enforce MQTT's own.
    server = await asyncio.start_server(accept, sock=listener, limit=_RECEIVE_BUFFER)
    try:
        yield broker.publish
    finally:
        server.close()
        await clients.close()
        await broker.shutdown()
