"""The one socket to a controller. Replies carry no id, so one request is in flight at a time."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

import msgspec
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidHandshake
from websockets.frames import CloseCode

from adapters.larnitech.frames import Message, error_text, parse
from adapters.larnitech.settings import LarnitechSettings
from hub.errors import KeyRefused, Offline, Unanswered

MAX_MESSAGE_BYTES = 8 * 1024 * 1024
MAX_QUEUED = 4096
"""With the library's 16, a burst of events would pause and resume the socket all the time."""
PER_TURN = 200
"""Messages after which others are served. The library does not wait while it has some queued."""
Handler = Callable[[Message], object]


class _Pending(NamedTuple):
    name: str
    reply: asyncio.Future[Message | None]
    apply: Handler | None
    deadline: asyncio.TimerHandle


class Connection:
    """Pairs each request with its reply, and hands events on in the order they came. `until_lost` does the reading."""

    def __init__(
        self, socket: ClientConnection, timeout: float, on_event: Handler, on_damage: Callable[[], object]
    ) -> None:
        self._socket = socket
        self._timeout = timeout
        self._on_event = on_event
        self._on_damage = on_damage
        self._turn = asyncio.Lock()
        self._pending: _Pending | None = None
        self._ended: str | None = None

    async def until_lost(self) -> None:
        """Read until the connection ends, and raise `Offline` with the reason."""
        try:
            with suppress(ConnectionClosed):
                while True:
                    for _ in range(PER_TURN):
                        # As bytes, or a text that a script cut in mid-character would close the socket.
                        self._route(await self._socket.recv(decode=False))
                    await asyncio.sleep(0)
        finally:
            self._end("it closed the connection")
        raise Offline(self._ended)

    async def request(self, body: Message, apply: Handler | None = None, within: float | None = None) -> Message:
        """Send once and return the reply. `apply` gets it first, before any event that came after it."""
        try:
            async with asyncio.timeout(self._timeout):
                await self._turn.acquire()
        except TimeoutError:
            raise Offline("it is too busy with earlier requests; this one was not sent") from None
        if self._ended:
            self._turn.release()
            raise Offline(self._ended)
        # The reply gives the turn back, and not this call: a caller that is cancelled leaves its reply on the way.
        loop, name, seconds = asyncio.get_running_loop(), body["request"], within or self._timeout
        deadline = loop.call_later(seconds, self._end, f"it did not answer `{name}` in {seconds:g} s")
        pending = self._pending = _Pending(name, loop.create_future(), apply, deadline)
        with suppress(ConnectionClosed):
            await self._socket.send(msgspec.json.encode(body), text=True)
        if (reply := await pending.reply) is None:
            raise Unanswered(self._ended)
        if name != "authorize" and "unauthorized" in (error_text(reply) or "").lower():
            self._end("it no longer accepts the key")  # The socket stays open, but nothing works on it.
        return reply

    async def authorize(self, key: str) -> None:
        if said := error_text(await self.request({"request": "authorize", "key": key})):
            raise KeyRefused(
                f"it refused the key: {said}. Compare `key` with LT Setup > Security > Show API key. An API that is"
                " switched off looks the same, so check LT Setup > General > API too"
            )

    def _route(self, data: bytes) -> None:
        message = parse(data)
        if message is None or "damaged" in message:
            self._on_damage()
        if message is None:
            return
        if "event" not in message:
            self._answer(message)
        elif message["event"] == "statuses":
            self._on_event(message)

    def _answer(self, reply: Message) -> None:
        if not (pending := self._pending):
            return
        nameless = "response" not in reply and (error_text(reply) or reply.keys() & {"xml", "logic"})
        if nameless or reply.get("response") == pending.name:
            if pending.apply:
                pending.apply(reply)
            self._release(reply)

    def _end(self, reason: str) -> None:
        """late-reply: drop the socket, so that an overdue reply is never taken for the next request's."""
        if (closing := self._socket.protocol.close_sent) and closing.code == CloseCode.MESSAGE_TOO_BIG:
            reason = f"it sent a message of more than {MAX_MESSAGE_BYTES >> 20} MiB"
        self._ended = self._ended or reason
        self._socket.transport.abort()
        self._release(None)

    def _release(self, reply: Message | None) -> None:
        if pending := self._pending:
            self._pending = None
            pending.deadline.cancel()
            if not pending.reply.done():
                pending.reply.set_result(reply)
            self._turn.release()


def _system_trust() -> ssl.SSLContext:
    """Python's own default has no certificates on a Mac."""
    import httpx2

    return httpx2.create_ssl_context()


@asynccontextmanager
async def connected(
    settings: LarnitechSettings, on_event: Handler, on_damage: Callable[[], object]
) -> AsyncIterator[Connection]:
    try:
        socket = await connect(
            settings.address,
            open_timeout=settings.timeout,
            ping_interval=None,  # no-pong
            max_size=MAX_MESSAGE_BYTES,
            max_queue=MAX_QUEUED,
            compression=None,
            ssl=await asyncio.to_thread(_system_trust) if settings.address.startswith("wss") else None,
            proxy=True if settings.serial else None,
        )
    except ssl.SSLCertVerificationError as error:
        raise Offline(
            f"its certificate is not trusted ({error.verify_message}). Check the address, and this machine's clock"
        ) from None
    except InvalidHandshake as error:
        raise Offline(
            f"it did not accept a WebSocket ({error}). Check the port in LT Setup > General > API. Some controllers"
            " serve only one API client at a time"
        ) from None
    try:
        yield Connection(socket, settings.timeout, on_event, on_damage)
    finally:
        socket.transport.abort()  # idle-close: a controller never answers a close frame.
