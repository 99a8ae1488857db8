"""One connection to a broker: paho, driven by the event loop. It is never resumed, so nothing is ever sent twice."""

import asyncio
import logging
import socket
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, cast

from paho.mqtt.client import Client, MQTTMessage, MQTTv5
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from adapters.mqtt_shared.paho_websocket_fix import retry_partial_frames
from hub.errors import LintelError, Offline

log = logging.getLogger(__name__)

Handler = Callable[[MQTTMessage], object]
Shortcut = Callable[[str, bytes, bool], None]
"""Hands a topic, a payload and its retain flag to a broker in this process."""
BROKER_TIMEOUT = 5.0
PER_TURN = 100
"""Messages read or written before the loop serves others."""
MAX_WAITING = 10_000
_SUBSCRIBED_WITHIN = 2.0
_UNACKNOWLEDGED = 20  # What Mosquitto takes at once, and MQTT 3.1.1 has no way to ask.
_SEND_BUFFER = 128 * 1024  # What the kernel holds can no longer collapse, and delays answers behind it.


class Connection:
    """Sends in order, with a bounded queue, and hands each message that arrives to its subscription."""

    def __init__(self, client: Client, qos: int) -> None:
        self._client = client
        self._qos = qos
        self._loop = asyncio.get_running_loop()
        self._socket = cast(socket.socket, client.socket())
        self._descriptor = self._socket.fileno()
        self._open = True
        self.error: LintelError | None = None
        """Why it has ended, if it has."""
        self.shortcut: Shortcut | None = None
        self._on_lost: Callable[[], object] | None = None
        self._ticker: asyncio.TimerHandle | None = None
        self._greeting: asyncio.Future[ReasonCode | None] = self._loop.create_future()
        self._subscribing: dict[int | None, asyncio.Future[list[ReasonCode]]] = {}
        self._arrived: list[tuple[Handler, MQTTMessage]] = []
        self.waiting: deque[tuple[str, str, int, bool, Properties | None]] = deque()
        """Messages that the broker is not yet ready for."""
        self._drained = asyncio.Event()
        self._window = _UNACKNOWLEDGED if qos else PER_TURN
        self._watching_writes = False
        self._write_is_due = False
        # paho hides the socket of a WebSocket, so its options are set through a duplicate.
        self._tcp = socket.socket(fileno=socket.dup(self._descriptor))
        self._tcp.setblocking(False)
        self._tcp.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER)
        self._send_at_once(True)
        if client.transport == "websockets":
            retry_partial_frames(self._socket)
        client.on_connect = self._greeted
        client.on_subscribe = self._subscribed
        client.on_disconnect = self._disconnected
        client.on_socket_close = lambda *_: self._release()
        # With this set, paho only queues what it is given, and writes it all in one `loop_write`.
        client.on_socket_register_write = lambda *_: self._write_soon()
        if qos:  # paho builds costly arguments for this callback, even at QoS 0.
            client.on_publish = self._acknowledged
        self._loop.add_reader(self._descriptor, self._read)
        self._write_soon()

    def publish(
        self, topic: str, payload: str, retain: bool = False, properties: Properties | None = None, once: bool = False
    ) -> bool:
        """Queue a message, which leaves in the next turn of the loop. Return False if it was dropped.

        `once` means QoS 0, which a broker neither repeats nor saves up for a client that is away.
        """
        qos = 0 if once else self._qos
        if self.shortcut and self._open:
            self.shortcut(topic, payload.encode(), retain)
        elif self._open and len(self.waiting) < MAX_WAITING:
            self.waiting.append((topic, payload, qos, retain, properties))
            if not self._write_is_due:
                self._write_soon()
        else:
            return False
        return True

    async def drain(self) -> None:
        """Let others run, and return when nothing is waiting. A broker that stalls fails the keepalive."""
        await asyncio.sleep(0)
        while self.waiting:
            self._drained.clear()
            await self._drained.wait()

    async def subscribe(self, filters: Sequence[str], handler: Handler, qos: int = 0, mark: bool = False) -> bool:
        """Return whether the broker allows it. `mark` asks MQTT 5 to flag retained messages even when they are live."""
        for each in filters:
            self._client.message_callback_add(each, lambda _, __, message: self._arrived.append((handler, message)))
        return await self._request(filters, qos, mark)

    async def fetch(self, topics: Sequence[str]) -> None:
        """Have these retained messages sent again, to the handlers of wider subscriptions."""
        await self._request(topics, 0, False)
        self._client.unsubscribe(list(topics))

    def watch(self, on_lost: Callable[[], object]) -> None:
        """Keep the connection alive, and call back once if it ends before `close`."""
        self._on_lost = on_lost
        if self.error:
            on_lost()
        self._tick()

    def fail(self, error: LintelError) -> None:
        """End the connection's `async with` block with this error."""
        if not self.error:
            self.error = error
            if self._on_lost:
                self._on_lost()

    async def greeting(self) -> ReasonCode | None:
        """Return the broker's answer to connecting, or None if it hangs up or says nothing."""
        await asyncio.wait([self._greeting], timeout=BROKER_TIMEOUT)
        return self._greeting.result() if self._greeting.done() else None

    def close(self, with_will: bool = False) -> None:
        self._on_lost = None
        self._write(MAX_WAITING)
        if self._ticker:
            self._ticker.cancel()
        if self._open and not with_will:
            self._client.disconnect()
            self._client.loop_write()
        self._release()
        self._socket.close()

    async def _request(self, filters: Sequence[str], qos: int, mark: bool) -> bool:
        options: Any = SubscribeOptions(qos, retainAsPublished=mark) if self._client.protocol == MQTTv5 else qos
        _, number = self._client.subscribe([(each, options) for each in filters])
        self._subscribing[number] = answer = self._loop.create_future()
        # Silence is no refusal: Mosquitto drops its answer too when the retained messages overflow its queue.
        await asyncio.wait([answer], timeout=_SUBSCRIBED_WITHIN)
        self._subscribing.pop(number, None)
        return not (answer.done() and any(reason.is_failure for reason in answer.result()))

    def _tick(self) -> None:
        self._ticker = self._loop.call_later(self._client.keepalive / 4, self._tick)
        self._client.loop_misc()

    def _write_soon(self) -> None:
        if not self._write_is_due:
            self._write_is_due = True
            self._loop.call_soon(self._write)

    def _write(self, most: int = PER_TURN) -> None:
        if not self._open:
            return
        self._write_is_due = True  # So that paho does not ask for what is being done.
        if packed := len(self.waiting) > 1:  # paho writes once for each message. The kernel can pack them together.
            self._send_at_once(False)
        self._send(most)
        if packed:
            self._send_at_once(True)
        if not self.waiting:
            self._drained.set()
        wanted = self._client.want_write() or self._ready()
        self._write_is_due = False
        if self._open and wanted != self._watching_writes:
            self._watching_writes = wanted
            if wanted:
                self._loop.add_writer(self._descriptor, self._write)
            else:
                self._loop.remove_writer(self._descriptor)

    def _send(self, most: int) -> None:
        client, waiting = self._client, self.waiting
        if client.want_write():
            client.loop_write()
        while most and self._ready() and not client.want_write():
            for _ in range(min(most, len(waiting), self._window)):
                most -= 1
                try:
                    client.publish(*waiting.popleft())
                except ValueError as error:  # Such as the answer to a command on a topic of the greatest length.
                    log.warning("Dropped a message that MQTT cannot carry: %s", error)
                else:
                    self._window -= bool(self._qos)  # paho reports even a message at QoS 0 as published.
            client.loop_write()

    def _ready(self) -> bool:
        return self._open and self._window > 0 and bool(self.waiting)

    def _send_at_once(self, wanted: bool) -> None:
        with suppress(OSError):  # The connection has gone, which reading reports.
            self._tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, wanted)

    def _read(self) -> None:
        for _ in range(PER_TURN):
            try:
                self._client.loop_read()
            except Exception as error:  # paho raises all sorts for a packet that it cannot parse.
                self.fail(Offline(f"the broker sent something unreadable ({type(error).__name__})"))
                self._release()
            if not self._arrived:
                break
            self._deliver()
        # TLS may hold decrypted bytes, of which the loop knows nothing.
        if self._open and hasattr(self._socket, "pending") and self._socket.pending():
            self._loop.call_soon(self._read)
        if self.waiting:
            self._write()

    def _deliver(self) -> None:
        arrived, self._arrived = self._arrived, []
        for handler, message in arrived:
            try:
                handler(message)
            except Exception:
                log.exception("Handling an MQTT message failed; the others go on")

    def _greeted(self, _: Client, __: Any, ___: Any, reason: ReasonCode, properties: Properties | None) -> None:
        self._window = min(self._window, getattr(properties, "ReceiveMaximum", self._window))
        if not self._greeting.done():
            self._greeting.set_result(reason)

    def _subscribed(self, _: Client, __: Any, number: int, reasons: list[ReasonCode], ___: Any) -> None:
        if answer := self._subscribing.pop(number, None):
            answer.set_result(reasons)

    def _acknowledged(self, *_: object) -> None:
        self._window += 1

    def _disconnected(self, _: Client, __: Any, flags: Any, reason: ReasonCode, ___: Any) -> None:
        told = flags.is_disconnect_packet_from_server or reason == "Keep alive timeout"
        self.fail(Offline(f"the connection to the broker ended{f' ({reason})' if told else ''}"))
        if not self._greeting.done():
            self._greeting.set_result(None)

    def _release(self) -> None:
        if self._open:
            self._open = False
            self._loop.remove_reader(self._descriptor)
            self._loop.remove_writer(self._descriptor)
            self._tcp.close()
