"""Serves routes on the hub's own loop."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from bridge.http.origin_check import OriginCheck
from bridge.http.request_timeout import RequestTimeoutProtocol
from hub.errors import SetupError
from hub.settings import HubSettings, split_address

LARGEST_BODY = 2**20
MAX_CONNECTIONS = 500


class _Server(uvicorn.Server):
    """A server that shares its loop and its process with the hub."""

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The application decides what a signal means.


def bind(address: str, fix: str = "Set another `listen` under [hub].") -> socket.socket:
    """Take the port first of all: callers then queue while the hub starts, and a clash stops it before it connects."""
    host, port = split_address(address)
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=512
        )
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise SetupError(f"Cannot listen on {address}: {cause}. {fix}") from None


def local_url(listener: socket.socket, scheme: str = "http") -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


async def _caller_left(request: Request, error: Exception) -> Response:
    return Response(status_code=400)  # Nobody reads it, but it keeps a traceback out of the log.


def _limited(routes: Sequence[BaseRoute]) -> ASGIApp:
    """Starlette counts a body as it is read. One that says it is too long is refused before that, with the limit."""
    app = Starlette(routes=routes, max_body_size=LARGEST_BODY, exception_handlers={ClientDisconnect: _caller_left})
    refusal = JSONResponse({"error": f"A request holds at most {LARGEST_BODY >> 20} MiB. Send it in parts."}, 413)

    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        too_long = int(Headers(scope=scope).get("content-length", 0)) > LARGEST_BODY
        await (refusal if too_long else app)(scope, receive, send)

    return limited


@asynccontextmanager
async def serving(
    listener: socket.socket, routes: Sequence[BaseRoute], home: Callable[[], HubSettings]
) -> AsyncIterator[None]:
    app = OriginCheck(_limited(routes), home)
    config = uvicorn.Config(
        app,
        http=RequestTimeoutProtocol,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=1,
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task
