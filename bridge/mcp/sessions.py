"""Sessions, which the protocol versions before 2026 need.

A session's id says all that there is to know about it: whose it is, and whether its client can ask the person. So the
running sessions are only a cache. It stays small however many clients vanish, and a client notices neither being
dropped from it nor a restart of the hub.
"""

import asyncio
import re
import secrets
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import mcp_types as types
import msgspec
from mcp.server.connection import Connection
from mcp.server.lowlevel.server import Server
from mcp.server.runner import serve_connection
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER, StreamableHTTPServerTransport
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Message, Send

from bridge.mcp.elicitation import shows_forms
from bridge.tools.toolbox import Toolbox
from hub.access import Caller
from hub.tasks import Tasks

MAX_KEPT = 50
_ID = re.compile(r"(?P<token>\d+)-(?P<manner>asks|plain)-[0-9a-f]{32}")
_MALFORMED = ValueError, LookupError, TypeError, RecursionError


@dataclass
class _Session:
    transport: StreamableHTTPServerTransport
    connected: asyncio.Event
    requests: int = 0


class Sessions:
    """A bounded cache of the SDK's transports, by session id."""

    def __init__(self, server: Server[Any], toolbox: Toolbox) -> None:
        self._server = server
        self._toolbox = toolbox
        self._kept: dict[tuple[str, bool], _Session] = {}
        """By id and whether it answers in event streams. The least recently used comes first."""
        self._ended: deque[str] = deque(maxlen=200)
        self._tasks = Tasks()

    def __len__(self) -> int:
        return len(self._tasks)

    async def serve(self, caller: Caller, request: Request, send: Send) -> None:
        body = await request.body()
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive() -> Message:
            return unread.pop() if unread else await request.receive()

        owner = str(caller.token_id or 0)
        session_id = request.headers.get(MCP_SESSION_ID_HEADER) or _new_id(owner, body)
        if not (parts := _ID.fullmatch(session_id)) or parts["token"] != owner or session_id in self._ended:
            return await refusal(404, "There is no such session. Send `initialize`.")(request.scope, receive, send)
        version = request.headers.get(MCP_PROTOCOL_VERSION_HEADER, types.DEFAULT_NEGOTIATED_VERSION)
        # A question can only travel on an event stream, which doubles the cost of a call. Reads ask nothing.
        key = session_id, parts["manner"] == "asks" and not self._only_reads(body)
        session = self._kept.pop(key) if key in self._kept else self._open(*key, version)
        self._kept[key] = session
        session.requests += 1
        try:
            await session.connected.wait()
            await session.transport.handle_request(request.scope, receive, send)
        finally:
            session.requests -= 1
            if session.transport.is_terminated and key in self._kept:
                del self._kept[key]
                self._ended.append(session_id)
            await self._trim()

    async def close(self) -> None:
        await self._tasks.close()

    def _only_reads(self, body: bytes) -> bool:
        with suppress(*_MALFORMED):
            return self._toolbox.tools[msgspec.json.decode(body)["params"]["name"]].operation.read_only
        return False

    def _open(self, session_id: str, asks: bool, version: str) -> _Session:
        session = _Session(
            StreamableHTTPServerTransport(session_id, is_json_response_enabled=not asks), asyncio.Event()
        )

        async def run() -> None:
            async with session.transport.connect() as streams:
                session.connected.set()
                dispatcher: JSONRPCDispatcher[Any] = JSONRPCDispatcher(
                    *streams, inline_methods=frozenset({"initialize"})
                )
                capabilities: dict[str, Any] = {"elicitation": {}} if asks else {}
                connection = Connection.from_envelope(version, None, capabilities, outbound=dispatcher)
                await serve_connection(self._server, dispatcher, connection=connection, lifespan_state={})

        self._tasks.spawn(run())
        return session

    async def _trim(self) -> None:
        while len(self._kept) > MAX_KEPT:
            if not (idle := next((key for key, session in self._kept.items() if not session.requests), None)):
                return
            await self._kept.pop(idle).transport.terminate()


def refusal(status: int, reason: str, headers: dict[str, str] | None = None) -> Response:
    """An HTTP error in the form whose words MCP clients pass on."""
    error = {"code": types.INVALID_REQUEST, "message": reason}
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, status, headers)


def _new_id(owner: str, opening: bytes) -> str:
    try:
        asks = shows_forms(types.ClientCapabilities(**msgspec.json.decode(opening)["params"]["capabilities"]))
    except _MALFORMED:
        asks = False  # The SDK will say what is wrong with it.
    return f"{owner}-{'asks' if asks else 'plain'}-{secrets.token_hex(16)}"
