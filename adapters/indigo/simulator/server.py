"""Indigo's web server: the HTTP API, the feeds, and the route to plugins."""

import asyncio
import json
import socket
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect
from tzlocal import get_localzone

from adapters.indigo.object_types import FAMILIES, LOG_FEED, Family, Raw
from adapters.indigo.simulator.house import House
from adapters.indigo.simulator.sample_homes import family_house
from hub.tasks import end

_BY_FEED = {family.feed: family for family in FAMILIES.values()}


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


def _json(body: Any, status: int = 200) -> Response:
    return Response(json.dumps(body), status, media_type="application/json")


class IndigoSimulator(House):
    """`certificate` is a PEM file with its key, for HTTPS."""

    def __init__(self, objects: Iterable[Raw] | None = None, *, certificate: Path | None = None) -> None:
        self._zone_name = str(get_localzone())
        super().__init__(family_house() if objects is None else objects, ZoneInfo(self._zone_name))
        self.key = "simulated-indigo-key"
        self.port = 0
        self.feeds = {*_BY_FEED, LOG_FEED}
        """Take some away to be an older Indigo."""
        self.missing_feed_status = 404
        self.forced_reply: tuple[int, str] | None = None
        """The status and body that every command is answered with, after it is carried out."""
        self.plugins: dict[str, Callable[[str, Raw], Awaitable[tuple[int, str]]]] = {}
        """What answers `/message/<plugin id>/<action>`, given the action and its props."""
        self.more_settings: Raw = {}
        self._certificate = certificate
        self._serving: tuple[_Server, asyncio.Task[None]] | None = None

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    def table(self, **more: Any) -> Raw:
        """Return the config table of a hub that uses this server."""
        url = f"{'https' if self._certificate else 'http'}://127.0.0.1:{self.port}"
        return {"url": url, "key": self.key, "timezone": self._zone_name} | self.more_settings | more

    async def start(self) -> None:
        """Serve; after a `stop`, on the same port."""
        listener = socket.create_server(("127.0.0.1", self.port))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = listener.getsockname()[1]
        routes = [
            Route("/", lambda _: RedirectResponse("/index.html", 302)),
            Route("/v2/api/command", self._keyed(self._command), methods=["POST"]),
            Route("/v2/api/indigo.{family}s", self._keyed(self._read)),
            Route("/v2/api/indigo.{family}s/{id:int}", self._keyed(self._read)),
            Route("/message/{plugin}/{action}/", self._keyed(self._message), methods=["GET", "POST"]),
            WebSocketRoute("/v2/api/ws/{feed}", self._feed),
        ]
        config = uvicorn.Config(
            Starlette(routes=routes),
            ws="websockets-sansio",
            lifespan="off",
            log_config=None,
            access_log=False,
            ssl_certfile=self._certificate,
            timeout_graceful_shutdown=1,
        )
        server = _Server(config)
        self._serving = server, asyncio.create_task(server.serve([listener]))

    async def stop(self) -> None:
        if self._serving:
            (server, task), self._serving = self._serving, None
            while not (server.started or task.done()):
                await asyncio.sleep(0.01)
            server.should_exit = True
            await task

    def _keyed(self, handler: Callable[[Request], Awaitable[Response]]) -> Callable[[Request], Awaitable[Response]]:
        async def checked(request: Request) -> Response:
            return await handler(request) if self._admits(request) else Response("Unauthorized", 401)

        return checked

    def _admits(self, request: Request | WebSocket) -> bool:
        return request.headers.get("authorization") == f"Bearer {self.key}"

    async def _command(self, request: Request) -> Response:
        body = await request.body()
        try:
            reply = self.command(json.loads(body))
        except ValueError:
            reply = {"request_body": body.decode(errors="replace"), "error": "invalid JSON"}
        if self.forced_reply:
            return Response(self.forced_reply[1], self.forced_reply[0])
        return _json(reply, 400 if "error" in reply else 200)

    async def _read(self, request: Request) -> Response:
        family, wanted = FAMILIES.get(request.path_params["family"]), request.path_params.get("id")
        if not (family and family.basic):
            return _json({"error": "not found"}, 404)
        raws = (raw for raw in self.of(family) if wanted in (None, raw["id"]))
        found = [raw | {"folder": self.folders[family].get(raw["folderId"], {})} for raw in raws]
        if wanted is None:
            return _json(found)
        return _json(found[0]) if found else _json({"error": "not found"}, 404)

    async def _message(self, request: Request) -> Response:
        if (plugin := self.plugins.get(request.path_params["plugin"])) is None:
            return _json({"error": "invalid_plugin", "description": "no such plugin"}, 501)
        props: Raw = {"incoming_request_method": request.method, "headers": dict(request.headers)}
        if body := await request.body():
            props["request_body"] = body.decode()
        status, content = await plugin(request.path_params["action"], props)
        return Response(content, status, media_type="application/json")

    async def _feed(self, client: WebSocket) -> None:
        feed = client.path_params["feed"]
        if not (self._admits(client) and feed in self.feeds):
            status = self.missing_feed_status if self._admits(client) else 401
            await client.send_denial_response(Response(status_code=status))
            return
        await client.accept()
        outbox, loop = asyncio.Queue[str](), asyncio.get_running_loop()

        def post(item: tuple[str, str]) -> None:
            # Plugins change the house from threads of their own.
            if item[0] == feed:
                loop.call_soon_threadsafe(outbox.put_nowait, item[1])

        async def deliver() -> None:
            with suppress(WebSocketDisconnect, RuntimeError):
                while True:
                    await client.send_text(await outbox.get())

        for frame in list(self.recent_log) if feed == LOG_FEED else ():
            post((feed, frame))
        unsubscribe, delivering = self.frames.subscribe(post), asyncio.create_task(deliver())
        try:
            async for request in client.iter_json():
                if request.get("message") == "refresh" and feed in _BY_FEED:
                    post((feed, json.dumps(request | self._refreshed(_BY_FEED[feed], request))))
        finally:
            unsubscribe()
            await end(delivering)

    def _refreshed(self, family: Family, request: Raw) -> Raw:
        if request["objectType"].endswith(".Folder"):
            return {"list": list(self.folders[family].values())}
        if "objectId" not in request:
            return {"list": [raw for raw in self.of(family) if raw.get("remoteDisplay")]}
        raw = self.objects.get(request["objectId"])
        return {"objectDict": raw} if raw and raw["remoteDisplay"] else {"error": "no such object"}
