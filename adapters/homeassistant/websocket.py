"""The one socket to Home Assistant."""

import asyncio
import itertools
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidHandshake

from adapters.homeassistant.settings import HomeAssistantSettings, socket_url
from hub.errors import KeyRefused, Offline, Rejected, Unanswered

T = TypeVar("T")
Listener = Callable[[Raw], Awaitable[None] | None]
TIMEOUT = 15.0
PING_INTERVAL = 5.0
MAX_MESSAGE_BYTES = 64 * 1024 * 1024
MAX_QUEUED = 4096
CLOSED = "it closed the connection, as it does when it restarts"
_NULL = Raw(b"null")


class _Error(Struct):
    message: str = ""


class _Message(Struct):
    type: str
    id: int | None = None
    event: Raw = _NULL
    result: Raw = _NULL
    error: _Error | None = None


_decode = msgspec.json.Decoder(_Message | list[_Message]).decode


class Connection:
    """Pairs each request with its reply, and hands events on in the order they came. `until_lost` does the reading."""

    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self._ids = itertools.count(1)
        self._replies: dict[int | None, asyncio.Future[_Message | None]] = {}
        self._listeners: dict[int | None, Listener] = {}
        self._ended = False

    async def until_lost(self) -> None:
        """Read until the connection ends, and raise `Offline`."""
        try:
            while True:
                messages = _decode(await self._socket.recv(decode=False))
                for message in messages if isinstance(messages, list) else (messages,):
                    if message.type == "event":
                        if handling := self._listeners[message.id](message.event):
                            await handling
                    elif (reply := self._replies.get(message.id)) and not reply.done():
                        reply.set_result(message)
        except ConnectionClosed as closed:
            ours = closed.sent and not closed.rcvd_then_sent
            raise Offline(f"the connection ended: {closed.sent}" if ours else CLOSED) from None
        finally:
            self._ended = True
            for reply in self._replies.values():
                if not reply.done():
                    reply.set_result(None)

    async def request(self, command: str, shape: type[T], /, **body: Any) -> T:
        """Send once and return the result."""
        return msgspec.json.decode(await self._exchange(next(self._ids), command, body), type=shape)

    async def subscribe(self, command: str, listener: Listener, /, **body: Any) -> None:
        self._listeners[number := next(self._ids)] = listener
        await self._exchange(number, command, body)

    async def catch_up(self) -> None:
        """Return once all that Home Assistant had to say until now has been handled."""
        await self.request("ping", object)

    async def _exchange(self, number: int, command: str, body: dict[str, Any]) -> Raw:
        if self._ended:
            raise Offline(CLOSED)
        self._replies[number] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(TIMEOUT):
                with suppress(ConnectionClosed):
                    await self._socket.send(msgspec.json.encode({"id": number, "type": command} | body), text=True)
                message = await self._replies[number]
        except TimeoutError:
            raise Unanswered(f"it did not answer `{command}` in {TIMEOUT:g} s") from None
        finally:
            del self._replies[number]
        if message is None:
            raise Unanswered(CLOSED)
        if message.error:
            raise Rejected(f"Home Assistant refused `{command}`: {message.error.message[:500]}")
        return message.result


def _system_trust() -> ssl.SSLContext:
    """Python's own default has no certificates on a Mac."""
    import httpx2

    return httpx2.create_ssl_context()


async def _log_in(socket: ClientConnection, token: str) -> None:
    try:
        async with asyncio.timeout(TIMEOUT):
            # The token is for Home Assistant alone.
            if msgspec.json.decode(await socket.recv(), type=_Message).type != "auth_required":
                raise msgspec.DecodeError
            await socket.send(msgspec.json.encode({"type": "auth", "access_token": token}), text=True)
            answer = msgspec.json.decode(await socket.recv(), type=_Message)
    except ConnectionClosed:
        raise Offline(CLOSED) from None
    except msgspec.DecodeError:
        raise Offline("what answers there is not Home Assistant. Check `url`") from None
    if answer.type != "auth_ok":
        raise KeyRefused(
            "it refused the token. In Home Assistant, open your profile > Security, create a long-lived access token, "
            "and give it as `key`"
        )


@asynccontextmanager
async def connected(settings: HomeAssistantSettings) -> AsyncIterator[Connection]:
    """Connect and log in."""
    url = socket_url(settings.url)
    try:
        socket = await connect(
            url,
            open_timeout=TIMEOUT,
            ping_interval=PING_INTERVAL,
            ping_timeout=TIMEOUT,
            close_timeout=1,
            max_size=MAX_MESSAGE_BYTES,
            max_queue=MAX_QUEUED,
            compression=None,
            ssl=await asyncio.to_thread(_system_trust) if url.startswith("wss") else None,
            proxy=None,
        )
    except ssl.SSLCertVerificationError as error:
        raise Offline(
            f"its certificate is not trusted ({error.verify_message}). Use the name that the certificate is for"
        ) from None
    except (InvalidHandshake, ConnectionClosed) as error:
        raise Offline(
            f"it did not accept a WebSocket ({error}). It may be starting. If this lasts, check http or https and the "
            "port in `url`, and that Home Assistant has not banned this machine in ip_bans.yaml"
        ) from None
    async with socket:
        await _log_in(socket, settings.key.get_secret_value())
        yield Connection(socket)
