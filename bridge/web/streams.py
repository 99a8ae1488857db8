"""Server-sent events to the open pages. With no page open, nothing here runs or listens."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from bridge.tools.toolbox import Toolbox, encode
from bridge.web.updates import News
from hub.access import Caller
from hub.tasks import Tasks

MAX_STREAMS, MAX_PER_TOKEN = 64, 16
PACE = 0.05
"""The pause between messages, in which changes to one entity collapse to the latest."""
LOOK_EVERY = 0.5
"""Nothing announces a confirmation, or a token that another process revoked."""
BEAT = 5
"""The longest silence. The page takes a longer one to mean that it has lost the hub."""
STALLED_AFTER = 60
_HEADERS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-store"), (b"x-accel-buffering", b"no")]


class Streams:
    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self._open: Counter[int | None] = Counter()
        self._closing = asyncio.Event()
        toolbox.hub.metrics.gauges["page_streams"] = self._open.total

    def response(self, caller: Caller, signed_in: Callable[[], object]) -> ASGIApp:
        return partial(self._serve, caller, signed_in)

    def close(self) -> None:
        self._closing.set()

    async def _serve(
        self, caller: Caller, signed_in: Callable[[], object], scope: Scope, receive: Receive, send: Send
    ) -> None:
        if self._open.total() >= MAX_STREAMS or self._open[caller.token_id] >= MAX_PER_TOKEN:
            limit = f"Too many pages are open: the limit is {MAX_PER_TOKEN} a token and {MAX_STREAMS} in all."
            await JSONResponse({"error": f"{limit} Close one."}, 429)(scope, receive, send)
            return
        self._open[caller.token_id] += 1
        tasks = Tasks()
        try:
            await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
            ends = self._tell(News(self._toolbox, caller), signed_in, send), _gone(receive), self._closing.wait()
            await asyncio.wait([tasks.spawn(each) for each in ends], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._open[caller.token_id] -= 1
            await tasks.close()
        with suppress(TimeoutError):
            await _write(send, "", PACE)

    async def _tell(self, news: News, signed_in: Callable[[], object], send: Send) -> None:
        spoke = time.monotonic()
        with news.gathering(), suppress(TimeoutError):
            while signed_in():
                if (message := await news.take()) or time.monotonic() - spoke > BEAT:
                    await _write(send, f"data: {encode(message)}\n\n", STALLED_AFTER)
                    spoke = time.monotonic()
                await asyncio.sleep(0 if news.loading else PACE)
                with suppress(TimeoutError):
                    async with asyncio.timeout(LOOK_EVERY):
                        await news.fresh.wait()


async def _write(send: Send, text: str, patience: float) -> None:
    """Send a piece of the body. An empty one ends it."""
    async with asyncio.timeout(patience):
        await send({"type": "http.response.body", "body": text.encode(), "more_body": bool(text)})


async def _gone(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
