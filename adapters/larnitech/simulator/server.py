"""The simulated controller's socket: requests, subscriptions and the faults of its wire format."""

import asyncio
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus
from ssl import SSLContext
from typing import Any, Self

from websockets.asyncio.server import Server, ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.frames import Frame, Opcode
from websockets.http11 import Request, Response
from websockets.protocol import State

from adapters.larnitech.simulator.devices import Devices, InvalidParameter, NotAcknowledged, SimulatedDevice, Status
from adapters.larnitech.simulator.sample_homes import Record
from adapters.larnitech.simulator.write_handlers import WRITE_HANDLERS

_ESCAPED_CONTROL = re.compile(r"(\\\\)|\\u00([01][0-9a-f])")
_UNAUTHORIZED = {"result": "error", "error": {"code": 1, "description": "Unauthorized"}}
_INVALID = {"error": {"code": 9, "description": "set-status has invalid parameter"}}
_UNKNOWN = {"error": {"code": 2, "description": "unknown request"}}


class _Client(ServerConnection):
    authorized = detailed = False
    pings = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.subscribed: set[str] = set()

    def data_received(self, data: bytes) -> None:
        """no-pong: the library would answer any ping that it saw."""
        if len(data) >= 6 and data[:2] == bytes((0x80 | Opcode.PING, 0x80 | (len(data) - 6) % 256)):
            self.pings += 1
        else:
            super().data_received(data)

    def put(self, frame: bytes) -> None:
        """Send a text message at once, even if it is not valid UTF-8."""
        if self.state is State.OPEN and not self.transport.is_closing():
            self.transport.write(Frame(Opcode.TEXT, frame).serialize(mask=False))


class LarnitechSimulator(Devices):
    """Use it with `async with`. The attributes that switch its quirks may be changed while it runs."""

    def __init__(self, records: Iterable[Record] = (), key: str = "simulated-key", travel: float = 0.3) -> None:
        super().__init__(records, travel)
        self.key = key
        self.port = 0
        self.idle_limit = 300.0
        self.api_on = True
        self.one_socket = False
        self.tls: SSLContext | None = None
        """Set it before `start` to serve as the cloud does."""
        self.hex_events = False
        self.events_first = False
        """Send the events of a write before its acknowledgement."""
        self.project: str | None = None
        """The XML that `logic-get` returns."""
        self.delays: dict[str, float] = {}
        """By request, how many seconds its reply is held back."""
        self.replies: dict[str, bytes] = {}
        """By request, a frame to send in place of carrying it out."""
        self.requests: list[str] = []
        self.writes: list[tuple[str, Any]] = []
        self.clients: set[_Client] = set()
        self._follow_ups: dict[str, asyncio.Task[None]] = {}
        self._server: Server | None = None
        self._held: list[tuple[str, Status]] | None = None

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()
        await self.tasks.close()

    async def start(self) -> None:
        self._server = await serve(
            self._session,
            "127.0.0.1",
            self.port,
            create_connection=_Client,
            process_request=self._admit,
            ping_interval=None,
            compression=None,
            close_timeout=0.1,
            ssl=self.tls,
        )
        self.port = next(iter(self._server.sockets)).getsockname()[1]

    async def stop(self) -> None:
        """Go away as in a power cut. `start` comes back on the same port."""
        if server := self._server:
            self._server = None
            server.close()
            self.drop_clients()
            await server.wait_closed()

    @property
    def url(self) -> str:
        return f"ws://127.0.0.1:{self.port}/api"

    def table(self, writes: str = "on", **more: Any) -> dict[str, Any]:
        """Return the config table that reaches it."""
        return {"url": self.url, "key": self.key, "writes": writes, **more}

    def drop_clients(self) -> None:
        for client in self.clients:
            client.transport.abort()

    def send_raw(self, frame: bytes) -> None:
        """Send every client these bytes as a text message, whatever they are."""
        for client in self.clients:
            client.put(frame)

    def write(self, addr: str, status: Status) -> bool:
        record = self.records.get(addr, {})
        type = record.get("type", "")
        handler = WRITE_HANDLERS.get(f"{type}/{record.get('sub-type')}") or WRITE_HANDLERS.get(type)
        if not handler:
            return False
        deaf = addr in self._ignoring or self.status(addr).get("state") == "undefined"
        if not deaf and (follow_up := handler(SimulatedDevice(self, addr), status)):
            if earlier := self._follow_ups.get(addr):
                earlier.cancel()
            self._follow_ups[addr] = self.tasks.spawn(follow_up)
        return True

    def announce(self, addr: str, news: Status) -> None:
        if self._held is not None:
            self._held.append((addr, news))
            return
        for client in self.clients:
            if addr in client.subscribed:
                entry = self._entry(addr, client.detailed and not self.hex_events, news, exciterId=0, exciterSubId=0)
                client.put(f'{{"event":"statuses","devices":[{entry}]}}'.encode())

    def _admit(self, client: ServerConnection, request: Request) -> Response | None:
        if self.one_socket and self.clients:
            client.transport.abort()
        return None if request.path == "/api" else client.respond(HTTPStatus.NOT_FOUND, "")

    async def _session(self, client: Any) -> None:
        self.clients.add(client)
        with suppress(ConnectionClosed, TimeoutError, ValueError, KeyError, TypeError):
            while True:
                async with asyncio.timeout(self.idle_limit):  # idle-close
                    request = json.loads(await client.recv())
                self._serve(client, request["request"], request)
        self.clients.discard(client)
        client.transport.abort()

    def _serve(self, client: _Client, name: str, request: Record) -> None:
        self.requests.append(name)
        held = self._held = None if self.events_first else []
        try:
            reply = self.replies.get(name) or self._answer(client, name, request).encode()
        finally:
            self._held = None
        if delay := self.delays.get(name):
            self.tasks.spawn(_reply_late(client, reply, delay))
        else:
            client.put(reply)
        for addr, news in held or ():
            self.announce(addr, news)

    def _answer(self, client: _Client, name: str, request: Record) -> str:
        if name == "authorize":
            client.authorized = request.get("key") == self.key
        if not client.authorized or not self.api_on:
            return _plain(name, _UNAUTHORIZED)
        detailed = request.get("status") == "detailed"
        match name:
            case "authorize":
                return _plain(name, {"result": "success"})
            case "get-devices":
                return _listing(name, [self._record(addr, detailed) for addr in self.records])
            case "status-get":
                return _listing(name, [self._entry(addr, detailed) for addr in self._named(request)])
            case "status-subscribe":
                client.subscribed.update(named := self._named(request))
                client.detailed = detailed
                return _listing(
                    name, [self._entry(addr, detailed) for addr in named], subscribed=len(client.subscribed)
                )
            case "status-set":
                return _plain(name, self._set(request["addr"], request["status"]))
        return _plain(name, {"xml": self.project} if name == "logic-get" and self.project else _UNKNOWN)

    def _record(self, addr: str, detailed: bool) -> str:
        described = {name: value for name, value in self.records[addr].items() if name != "status"}
        return self._entry(addr, True, **described) if detailed else json.dumps(described)

    def _named(self, request: Record) -> list[str]:
        named = request.get("addr", self.records)
        return [addr for addr in ([named] if isinstance(named, str) else named) if addr in self.records]

    def _set(self, addr: str, status: Any) -> Record:
        self.writes.append((addr, status))
        if isinstance(status, str):
            return {"devices": [addr]}  # hex-ack
        try:
            accepted = self.write(addr, status)
        except (InvalidParameter, TypeError):
            return _INVALID
        except NotAcknowledged:
            accepted = False
        return {"devices": [{"addr": addr, "success": True} if accepted else {"addr": addr}]}  # read-only-no-ack

    def _entry(self, addr: str, detailed: bool, status: Status | None = None, /, **more: Any) -> str:
        record = self.records[addr]
        shown = _dumps(record["status"] if status is None else status)
        if not detailed:
            shown = '"0x01"' if record["status"].get("state") == "on" else '"0x00"'  # hex-events
        elif record.get("type") == "json":
            shown = f"{{{shown}}}"  # double-brace
        return f'{_dumps({"addr": addr, "type": record.get("type"), **more})[:-1]},"status":{shown}}}'


def _dumps(data: object) -> str:
    """control-chars: they go out unescaped."""
    written = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return _ESCAPED_CONTROL.sub(lambda found: found[1] or chr(int(found[2], 16)), written)


def _plain(name: str, body: Record) -> str:
    return _dumps({"response": name, **body})


def _listing(name: str, entries: list[str], **counts: int) -> str:
    """The entries are joined as text, since some are not valid JSON."""
    return f'{{"response":"{name}","devices":[{",".join(entries)}],{_dumps({"found": len(entries), **counts})[1:]}'


async def _reply_late(client: _Client, reply: bytes, delay: float) -> None:
    await asyncio.sleep(delay)
    client.put(reply)
