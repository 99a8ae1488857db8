"""Server-sent events to the open pages. With no page open, nothing here runs or listens."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from bridge.tools.toolbox import encode
from bridge.web.pending_updates import PendingUpdates
from hub.access import Caller
from hub.metrics import Metrics
from hub.tasks import Tasks

MAX_STREAMS, MAX_PER_TOKEN = 64, 16
MIN_INTERVAL = 0.05
"""The pause between messages, in which changes to one entity collapse to the latest."""
POLL_INTERVAL = 0.5
"""Nothing announces a confirmation, a favourite, or a token that another process revoked."""
HEARTBEAT_INTERVAL = 5
"""The longest silence. The page takes a longer one to mean that it has lost the hub."""
WRITE_TIMEOUT = 60
Relay = Callable[[Send], Coroutine[None, None, None]]
_HEADERS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-store"), (b"x-accel-buffering", b"no")]


class EventStreams:
    """A bounded number of streams, each of which ends when its page is signed out or stops reading."""

    def __init__(self, metrics: Metrics) -> None:
        self._open: Counter[int | None] = Counter()
        self._closing = asyncio.Event()
        metrics.gauges["page_streams"] = self._open.total

    def close(self) -> None:
        self._closing.set()

    def response(self, caller: Caller, updates: PendingUpdates, signed_in: Callable[[], object]) -> ASGIApp:
        return partial(self._serve, caller, partial(_relay, updates, signed_in))

    async def _serve(self, caller: Caller, relay: Relay, scope: Scope, receive: Receive, send: Send) -> None:
        if self._open.total() >= MAX_STREAMS or self._open[caller.token_id] >= MAX_PER_TOKEN:
            limit = f"Too many pages are open: the limit is {MAX_PER_TOKEN} a token and {MAX_STREAMS} in all."
            await JSONResponse({"error": f"{limit} Close one."}, 429)(scope, receive, send)
            return
        self._open[caller.token_id] += 1
        tasks = Tasks()
        try:
            await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
            ends = relay(send), _disconnected(receive), self._closing.wait()
            await asyncio.wait([tasks.spawn(each) for each in ends], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._open[caller.token_id] -= 1
            await tasks.close()
        with suppress(TimeoutError):
            await _write(send, "", MIN_INTERVAL)


async def _relay(updates: PendingUpdates, signed_in: Callable[[], object], send: Send) -> None:
    sent_at = time.monotonic()
    with updates.subscribed(), suppress(TimeoutError):
        while signed_in():
            if (message := await updates.take()) or time.monotonic() - sent_at > HEARTBEAT_INTERVAL:
                await _write(send, f"data: {encode(message)}\n\n", WRITE_TIMEOUT)
                sent_at = time.monotonic()
            await asyncio.sleep(0 if updates.loading else MIN_INTERVAL)
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_INTERVAL):
                    await updates.pending.wait()


async def _write(send: Send, text: str, timeout: float) -> None:
    """Send a piece of the body. An empty one ends it."""
    async with asyncio.timeout(timeout):
        await send({"type": "http.response.body", "body": text.encode(), "more_body": bool(text)})


async def _disconnected(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
