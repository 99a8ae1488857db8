"""The page's routes. It calls the same tools as every other door, and has no checks of its own but the sign-in."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from starlette.middleware import Middleware
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from bridge.config.loading import Config
from bridge.http.api import call_tool
from bridge.part import Part, Wiring
from bridge.web.security import own_page_only, with_policy
from bridge.web.sessions import LIFETIME, Sessions
from bridge.web.streams import Streams
from hub.access import Source
from hub.errors import StoreError

STATIC = Path(__file__).with_name("static")


class Page(Part):
    def __init__(self, wiring: Wiring, config: Config) -> None:
        super().__init__(wiring, config)
        self._sessions = Sessions(wiring.hub)
        self._streams = Streams(wiring.toolbox)
        calls = (
            Route("/session", self._sign_in, methods=["POST"]),
            Route("/session", self._sign_out, methods=["DELETE"]),
            Route("/live", self._live),
            Route("/tools/{tool}", self._tool, methods=["POST"]),
        )
        policy, failures = Middleware(with_policy), Middleware(ExceptionMiddleware, {StoreError: _store_failed})
        self.routes = (
            Route("/", _index, middleware=[policy]),
            Mount("/static", StaticFiles(directory=STATIC), middleware=[policy]),
            Mount("/web", routes=calls, middleware=[policy, Middleware(own_page_only), failures]),
        )

    def hang_up(self) -> None:
        self._streams.close()

    async def _sign_in(self, request: Request) -> Response:
        caller = self.wiring.authenticator.bearer(request, Source.WEB)
        # The command line's own key cannot be revoked, so neither could a session that was made from it.
        if caller is None or caller.token_id is None:
            return JSONResponse({"error": "That token is not valid. Run `lintel open` for a new link."}, 401)
        await self._sessions.close(_secret(request))
        response = JSONResponse({})
        response.set_cookie(value=await self._sessions.open(caller), max_age=LIFETIME, **_cookie(request))
        return response

    async def _sign_out(self, request: Request) -> Response:
        await self._sessions.close(_secret(request))
        response = JSONResponse({})
        response.delete_cookie(**_cookie(request))
        return response

    async def _live(self, request: Request) -> ASGIApp:
        secret = _secret(request)
        if caller := self._sessions.caller(secret):
            return self._streams.response(caller, lambda: self._sessions.caller(secret))
        return _signed_out()

    async def _tool(self, request: Request) -> Response:
        if caller := self._sessions.caller(_secret(request)):
            return await call_tool(self.wiring.toolbox, caller, request)
        return _signed_out()


async def _index(request: Request) -> Response:
    return FileResponse(STATIC / "index.html")


async def _store_failed(request: Request, error: Exception) -> Response:
    return JSONResponse({"error": str(error)}, 503)


def _signed_out() -> Response:
    return JSONResponse({"error": "Sign in first."}, 401)


def _cookie(request: Request) -> Mapping[str, Any]:
    # A cookie goes to every port of a host, so two hubs on one machine need two names.
    name = f"lintel_{request.url.port or ''}"
    # Behind a proxy only the browser knows the scheme.
    secure = request.headers.get("origin", "").startswith("https:")
    return {"key": name, "path": "/web", "httponly": True, "samesite": "strict", "secure": secure}


def _secret(request: Request) -> str:
    return request.cookies.get(_cookie(request)["key"], "")
