"""The embedded broker, for those who have none: MQTT 3.1.1, on amqtt's packets and paho's topic matching.

Every session is clean and every delivery is at QoS 0, so nothing is ever saved up for a client. amqtt's own broker
ignores keepalive and queues without bound, and moat-lib-mqtt's has no wills and no MQTT 3.1.1.
"""

import asyncio
import logging
import re
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from hmac import compare_digest
from typing import Any

from amqtt.adapters import BufferReader, StreamReaderAdapter
from amqtt.mqtt import packet_class
from amqtt.mqtt.connack import CONNECTION_ACCEPTED, NOT_AUTHORIZED, UNACCEPTABLE_PROTOCOL_VERSION, ConnackPacket
from amqtt.mqtt.connect import ConnectPacket, ConnectVariableHeader
from amqtt.mqtt.disconnect import DisconnectPacket
from amqtt.mqtt.packet import CONNECT, PUBLISH, MQTTFixedHeader
from amqtt.mqtt.pingreq import PingReqPacket
from amqtt.mqtt.pingresp import PingRespPacket
from amqtt.mqtt.puback import PubackPacket
from amqtt.mqtt.pubcomp import PubcompPacket
from amqtt.mqtt.publish import PublishPacket
from amqtt.mqtt.pubrec import PubrecPacket
from amqtt.mqtt.pubrel import PubrelPacket
from amqtt.mqtt.suback import SubackPacket
from amqtt.mqtt.subscribe import SubscribePacket
from amqtt.mqtt.unsuback import UnsubackPacket
from amqtt.mqtt.unsubscribe import UnsubscribePacket
from paho.mqtt.matcher import MQTTMatcher

from adapters.mqtt_shared.connection import Shortcut
from adapters.mqtt_shared.topics import Topics
from bridge.mqtt.settings import MqttSettings
from hub.tasks import Tasks, pause

log = logging.getLogger(__name__)

MAX_CLIENTS, MAX_LEVELS = 200, 32
MAX_MESSAGE_SIZE, MAX_REQUEST_SIZE = 4 * 2**20, 128 * 2**10
"""A request is any other packet, such as a login or a list of filters. It is parsed in one go."""
MAX_RETAINED_SIZE, MAX_FILTERS_SIZE = 256 * 2**20, 128 * 2**20
MAX_WILDCARDS = 1000
"""Different filters with a `+`, of all clients. One message may have to be matched against every one."""
MAX_UNREAD, MAX_UNREAD_IN_ALL = 32 * 2**20, 128 * 2**20
"""Bytes that a client, and all that are far behind, may fall behind before one is cut off."""
FAR_BEHIND, STALLED_AFTER = 2**20, 5.0
"""One that is this far behind is cut off sooner if it has stopped reading: small messages cost thrice their size."""
_LOGIN_TIMEOUT, _READ_TIMEOUT = 10.0, 30.0
_RECEIVE_BUFFER = 32 * 1024
_RETAINED_OVERHEAD, _LEVEL_OVERHEAD = 150, 300
_NOT_IN_TOPICS = re.compile(r"^\$|[+#\x00-\x1f\x7f-\x9f]")  # Subscribers may hang up on a control character.
_REFUSED = 0x80
_FILTER = re.compile(r"(?:(?:\+|[^/+#]*+)/)*+(?:\+|#|[^/+#]*+)")
_COMMANDS = Topics("").every("set")
"""How a hub's subscription to its commands ends."""


class _Client:
    """One connection."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, behind: set["_Client"]) -> None:
        self.reader = reader
        self.writer = writer
        self.filters: set[str] = set()
        self.unreleased: set[int] = set()
        """Packet ids at QoS 2 that were passed on, so that a repeat is not."""
        self._unread = 0
        self._last_read = 0.0
        self._behind = behind

    async def read(self, timeout: float | None, max_message: int) -> tuple[MQTTFixedHeader, bytes]:
        async with asyncio.timeout(timeout):
            header = await MQTTFixedHeader.from_stream(StreamReaderAdapter(self.reader))
            if header is None:
                raise ConnectionError("it hung up")
            if header.remaining_length > (max_message if header.packet_type == PUBLISH else MAX_REQUEST_SIZE):
                raise ConnectionError("it sent too much at once")
            return header, await self.reader.readexactly(header.remaining_length)

    def write(self, data: bytes) -> None:
        if self.writer.is_closing():
            return
        unread, now = self.writer.transport.get_write_buffer_size(), time.monotonic()
        if unread < max(self._unread, FAR_BEHIND):
            self._last_read = now
        self._unread = unread + len(data)
        (self._behind.add if self._unread > FAR_BEHIND else self._behind.discard)(self)
        in_all = (
            sum(each.writer.transport.get_write_buffer_size() for each in self._behind) if unread > FAR_BEHIND else 0
        )
        if unread > MAX_UNREAD or in_all > MAX_UNREAD_IN_ALL or now - self._last_read > STALLED_AFTER:
            self.writer.transport.abort()
        else:
            self.writer.write(data)

    def close(self) -> None:
        """An orderly close would keep what is unsent for as long as the client chooses not to read it."""
        self._behind.discard(self)
        transport = self.writer.transport
        (transport.abort if transport.get_write_buffer_size() else transport.close)()


class Broker:
    """Passes each message on at once, in order. Its memory is bounded, whatever its clients do."""

    def __init__(self, settings: MqttSettings) -> None:
        self._login = settings.password and f"{settings.username}\0{settings.password.get_secret_value()}".encode()
        self._named: dict[str, _Client] = {}
        self._subscribers: dict[str, set[_Client]] = {}
        self._filters = _matcher()
        self._retained: dict[str, bytes] = {}
        self._retained_size = self._filters_size = self._wildcards = 0
        self._behind: set[_Client] = set()

    def publish(self, topic: str, data: bytes, retain: bool) -> None:
        # A command keeps its retain flag, as it would under MQTT 5, so that the hub can refuse it.
        flags = {
            client: retain and topic_filter.endswith(_COMMANDS)
            for topic_filter in self._filters.iter_match(topic)
            for client in self._subscribers[topic_filter]
        }
        packets = {flag: _message(topic, data, flag) for flag in set(flags.values())}
        for client, flag in flags.items():
            client.write(packets[flag])
        if retain:
            self._retained_size += _size(topic, data) - _size(topic, self._retained.pop(topic, b""))
            if data:
                self._retained[topic] = data

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        client, greeting = _Client(reader, writer, self._behind), None
        try:
            greeting = await self._log_in(client)
            timeout = 1.5 * greeting.keep_alive or None  # MQTT 3.1.1, section 3.1.2.10.
            while True:
                if isinstance(packet := await _decode(*await client.read(timeout, MAX_MESSAGE_SIZE)), DisconnectPacket):
                    greeting.will_flag = False
                    return
                await self._handle(client, packet)
                await pause()
        except Exception as error:  # amqtt raises all sorts for a packet that it cannot parse.
            log.debug("An MQTT client is gone: %r", error)
        finally:
            client.close()
            if greeting:
                self._log_out(client, greeting)
            await self._unsubscribe(client, list(client.filters))

    async def _log_in(self, client: _Client) -> Any:
        header, body = await client.read(_LOGIN_TIMEOUT, 0)
        if header.packet_type != CONNECT:
            raise ConnectionError("it did not log in")
        # The rest of an MQTT 5 greeting would be misread.
        if (await ConnectVariableHeader.from_stream(BufferReader(body), header)).proto_level != 4:
            client.write(ConnackPacket.build(0, UNACCEPTABLE_PROTOCOL_VERSION).to_bytes())
            raise ConnectionError("it speaks another version")
        greeting = await ConnectPacket.from_stream(BufferReader(body), header)
        if self._login and not compare_digest(f"{greeting.username}\0{greeting.password}".encode(), self._login):
            client.write(ConnackPacket.build(0, NOT_AUTHORIZED).to_bytes())
            raise ConnectionError("its login is wrong")
        if greeting.will_flag:
            self._check(greeting.will_topic or "", greeting.will_message or b"", greeting.will_retain_flag)
        if earlier := self._named.get(name := greeting.client_id):
            earlier.writer.transport.abort()
        self._named[name] = client
        client.write(ConnackPacket.build(0, CONNECTION_ACCEPTED).to_bytes())
        return greeting

    def _log_out(self, client: _Client, greeting: Any) -> None:
        if self._named.get(greeting.client_id) is client:
            del self._named[greeting.client_id]
        if greeting.will_flag:
            self.publish(greeting.will_topic, bytes(greeting.will_message or b""), greeting.will_retain_flag)

    async def _handle(self, client: _Client, packet: Any) -> None:
        match packet:
            case PublishPacket():
                self._receive(client, packet)
            case PubrelPacket():
                client.unreleased.discard(packet.packet_id)
                client.write(PubcompPacket.build(packet.packet_id).to_bytes())
            case SubscribePacket():
                await self._subscribe(client, packet)
            case UnsubscribePacket():
                await self._unsubscribe(client, packet.payload.topics)
                client.write(UnsubackPacket.build(packet.variable_header.packet_id).to_bytes())
            case PingReqPacket():
                client.write(PingRespPacket.build().to_bytes())
            case _:
                raise ConnectionError(f"it sent a {type(packet).__name__}")

    def _receive(self, client: _Client, packet: Any) -> None:
        topic, data = packet.topic_name, bytes(packet.data or b"")
        self._check(topic, data, packet.retain_flag)
        if packet.qos < 2 or packet.packet_id not in client.unreleased:
            self.publish(topic, data, packet.retain_flag)
        if packet.qos == 2:
            client.unreleased.add(packet.packet_id)
        if packet.qos:
            client.write((PubrecPacket if packet.qos == 2 else PubackPacket).build(packet.packet_id).to_bytes())

    def _check(self, topic: str, data: bytes, retain: bool) -> None:
        if not topic or _NOT_IN_TOPICS.search(topic) or topic.count("/") >= MAX_LEVELS:
            raise ConnectionError("it published on a topic that is not allowed")
        if retain and data and self._retained_size + _size(topic, data) > MAX_RETAINED_SIZE:
            raise ConnectionError("too much is retained")

    async def _subscribe(self, client: _Client, packet: Any) -> None:
        wanted = [topic_filter for topic_filter, _ in packet.payload.topics]
        granted = {}
        for topic_filter in dict.fromkeys(wanted):
            if self._add_filter(client, topic_filter):
                granted[topic_filter] = 0
            await pause()
        codes = [granted.get(each, _REFUSED) for each in wanted]
        client.write(SubackPacket.build(packet.variable_header.packet_id, codes).to_bytes())
        for topic_filter in granted:
            await self._send_retained(client, topic_filter)

    def _add_filter(self, client: _Client, topic_filter: str) -> bool:
        if topic_filter in client.filters:
            return True
        size, wild = _filter_size(topic_filter), "+" in topic_filter and topic_filter not in self._subscribers
        valid = topic_filter and topic_filter.count("/") < MAX_LEVELS and _FILTER.fullmatch(topic_filter)
        if not valid or self._filters_size + size > MAX_FILTERS_SIZE or self._wildcards + wild > MAX_WILDCARDS:
            return False
        self._filters_size += size
        self._wildcards += wild
        client.filters.add(topic_filter)
        self._subscribers.setdefault(topic_filter, set()).add(client)
        self._filters[topic_filter] = topic_filter
        return True

    async def _send_retained(self, client: _Client, topic_filter: str) -> None:
        """Go at the client's pace, since there may be more than it is allowed to fall behind."""
        matcher = _matcher()
        matcher[topic_filter] = True
        wild = "+" in topic_filter or "#" in topic_filter
        for topic in list(self._retained) if wild else [topic_filter]:
            if (data := self._retained.get(topic)) and any(matcher.iter_match(topic)):
                client.write(_message(topic, data, True))
                async with asyncio.timeout(_READ_TIMEOUT):
                    await client.writer.drain()
            await pause()

    async def _unsubscribe(self, client: _Client, filters: list[str]) -> None:
        for topic_filter in client.filters.intersection(filters):
            client.filters.remove(topic_filter)
            self._subscribers[topic_filter].remove(client)
            self._filters_size -= _filter_size(topic_filter)
            if not self._subscribers[topic_filter]:
                del self._subscribers[topic_filter], self._filters[topic_filter]
                self._wildcards -= "+" in topic_filter
            await pause()


@asynccontextmanager
async def embedded_broker(listener: socket.socket, settings: MqttSettings) -> AsyncIterator[Shortcut]:
    """Serve, and yield the call that publishes without a socket."""
    broker, clients = Broker(settings), Tasks()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(clients) < MAX_CLIENTS:
            clients.spawn(broker.serve(reader, writer))
        else:
            writer.close()

    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)  # For clients that ask for no keepalive.
    server = await asyncio.start_server(accept, sock=listener, limit=_RECEIVE_BUFFER)
    try:
        yield broker.publish
    finally:
        server.close()
        await clients.close()


async def _decode(header: MQTTFixedHeader, body: bytes) -> Any:
    shape: Any = packet_class(header)
    return await shape.from_stream(BufferReader(body), header)


def _message(topic: str, data: bytes, retain: bool) -> bytes:
    return bytes(PublishPacket.build(topic, data, None, False, 0, retain).to_bytes())


def _matcher() -> Any:
    return MQTTMatcher()  # type: ignore[no-untyped-call]


def _size(topic: str, data: bytes) -> int:
    return len(topic) + len(data) + _RETAINED_OVERHEAD if data else 0


def _filter_size(topic_filter: str) -> int:
    return 2 * len(topic_filter) + (topic_filter.count("/") + 1) * _LEVEL_OVERHEAD
