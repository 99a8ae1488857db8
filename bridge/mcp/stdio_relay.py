"""Joins a client that starts a process to a running hub. Messages pass as they are, so every right stays the hub's."""

import asyncio
import os
import threading
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import suppress
from itertools import chain
from typing import Any, cast

import httpx2
import mcp_types as types
from mcp.client.streamable_http import streamable_http_client
from mcp.server.stdio import stdio_server
from mcp.shared import inbound
from mcp.shared.jsonrpc_dispatcher import cancelled_request_id_from_params
from mcp.shared.message import ClientMessageMetadata, SessionMessage

CONNECT_RETRIES = 6
"""The pauses double and add up to 15 s, in which a hub can restart. Nothing that was sent is ever sent again."""
LAST_REPLY_TIMEOUT = 10
_HTTP_TIMEOUT = httpx2.Timeout(600, connect=5)


async def relay_stdio(url: str, token: str) -> None:
    """Relay between standard input and output and the hub at `url`, until the input ends."""
    endpoint = f"{url.rstrip('/').removesuffix('/mcp')}/mcp"
    transport = httpx2.AsyncHTTPTransport(retries=CONNECT_RETRIES)
    async with (
        httpx2.AsyncClient(
            transport=transport, headers={"Authorization": f"Bearer {token}"}, timeout=_HTTP_TIMEOUT
        ) as http,
        stdio_server(stdin=cast(Any, _input_lines())) as (from_client, to_client),
        to_client,
        streamable_http_client(endpoint, http_client=http, keep_open_on_network_error=True) as (from_hub, to_hub),
        asyncio.TaskGroup() as group,
    ):
        relay = _Relay(endpoint)
        replying = group.create_task(relay.downwards(from_hub, to_client))
        await relay.upwards(from_client, to_hub)
        with suppress(TimeoutError):
            await asyncio.wait_for(relay.all_answered.wait(), LAST_REPLY_TIMEOUT)
        replying.cancel()


async def _input_lines() -> AsyncIterator[str]:
    """The SDK's own reader cannot be cancelled while it waits, so that a signal would not end the process."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[str](1)

    def read() -> None:
        for line in chain(os.fdopen(0, encoding="utf-8", errors="replace", closefd=False), [""]):
            asyncio.run_coroutine_threadsafe(lines.put(line), loop).result()

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        yield line


class _Relay:
    """Passes messages both ways, and knows which requests are still unanswered."""

    def __init__(self, endpoint: str) -> None:
        self.all_answered = asyncio.Event()
        self.all_answered.set()
        self._endpoint = endpoint
        self._waiting: dict[object, str] = {}
        """The method of each unanswered request, by its id."""
        self._agreed_version: str | None = None

    async def upwards(self, from_client: AsyncIterable[SessionMessage | Exception], to_hub: Any) -> None:
        async for item in from_client:
            if isinstance(item, Exception):  # The SDK has told the client what was wrong with that line.
                continue
            message = item.message
            if isinstance(message, types.JSONRPCRequest):
                self._waiting[message.id] = message.method
                self.all_answered.clear()
            elif isinstance(message, types.JSONRPCNotification) and message.method == "notifications/cancelled":
                self._settle(cancelled_request_id_from_params(message.params))
            await to_hub.send(SessionMessage(message, ClientMessageMetadata(headers=self._headers(message))))
            if "initialize" in self._waiting.values():
                await self.all_answered.wait()  # Its reply brings the session that later messages need.

    async def downwards(self, from_hub: AsyncIterable[SessionMessage | Exception], to_client: Any) -> None:
        async for item in from_hub:
            if isinstance(item, Exception):
                continue
            message = item.message
            if isinstance(message, types.JSONRPCError) and message.error.code == types.CONNECTION_CLOSED:
                message.error.message = (
                    f"The hub at {self._endpoint} did not answer. Check that `lintel serve` is running. "
                    "A command may have reached it, so look at the state before sending one again."
                )
            if isinstance(message, types.JSONRPCResponse) and self._waiting.get(message.id) == "initialize":
                self._agreed_version = message.result["protocolVersion"]
            await to_client.send(SessionMessage(message))
            if isinstance(message, types.JSONRPCResponse | types.JSONRPCError):
                self._settle(message.id)

    def _settle(self, request_id: object) -> None:
        self._waiting.pop(request_id, None)
        if not self._waiting:
            self.all_answered.set()

    def _headers(self, message: types.JSONRPCMessage) -> dict[str, str]:
        """What HTTP says in headers, stdio says in the handshake or, from 2026 on, in each request."""
        if isinstance(message, types.JSONRPCRequest):
            if message.method == "initialize":
                return {}
            params = message.params or {}
            if isinstance(meta := params.get("_meta"), dict) and types.PROTOCOL_VERSION_META_KEY in meta:
                mirrored = {
                    inbound.MCP_PROTOCOL_VERSION_HEADER: meta[types.PROTOCOL_VERSION_META_KEY],
                    inbound.MCP_METHOD_HEADER: message.method,
                    inbound.MCP_NAME_HEADER: params.get(inbound.NAME_BEARING_METHODS.get(message.method, "")),
                }
                return {name: inbound.encode_header_value(str(value)) for name, value in mirrored.items() if value}
        return {inbound.MCP_PROTOCOL_VERSION_HEADER: self._agreed_version} if self._agreed_version else {}
