"""A limit on the time that a request takes to arrive. Uvicorn has none, so stalled ones would crowd out others.

Uvicorn takes a protocol class, but does not document its methods. So it is pinned, and tests/mcp/test_limits.py fails
if they change.
"""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

ARRIVE_WITHIN = 30.0


class RequestTimeoutProtocol(HttpToolsProtocol):
    """Uvicorn's HTTP, which closes a connection whose request stalls."""

    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_clock()

    def data_received(self, data: bytes) -> None:
        self._start_clock()
        super().data_received(data)

    def on_message_complete(self) -> None:
        self._stop_clock()
        super().on_message_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_clock()
        super().connection_lost(exc)

    def _start_clock(self) -> None:
        self._deadline = self._deadline or self.loop.call_later(ARRIVE_WITHIN, self.transport.close)

    def _stop_clock(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None
