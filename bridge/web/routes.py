"""The page's routes. It calls the same tools as every other interface, and adds only sign-ins and favourites."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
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
from bridge.interface_base import Interface, Wiring
from bridge.web.event_streams import EventStreams
from bridge.web.family_members import FamilyMembers
from bridge.web.favourites import Favourites
from bridge.web.pending_updates import PendingUpdates
from bridge.web.security import own_page_only, with_policy
from bridge.web.sessions import LIFETIME, Sessions
from bridge.web.sign_in_links import SignInLinks
from hub.access import Caller, Source
from hub.errors import Forbidden, LintelError, Refused

STATIC = Path(__file__).with_name("static")
Handler = Callable[[Caller, Request], Awaitable[dict[str, Any] | ASGIApp]]


class Page(Interface):
    """Serves the page's files to anyone, and the house only to a browser that is signed in."""

    def __init__(self, wiring: Wiring, config: Config) -> None:
        super().__init__(wiring, config)
        hub = wiring.hub
        self._sessions = Sessions(hub.tokens, hub.store)
        self._members = FamilyMembers(hub.tokens, hub.store, hub.audit)
        self._favourites = Favourites(hub.registry, hub.store)
        self._streams = EventStreams(hub.metrics)
        links = SignInLinks(self._members, self._sessions, hub.home.listen)
        calls = (
            Route("/session", self._sign_in, methods=["POST"]),
            Route("/session", self._sign_out, methods=["DELETE"]),
            self._route("/live", self._live, "GET"),
            self._route("/tools/{tool}", partial(call_tool, wiring.toolbox), "POST"),
            self._route("/favourites/{id}", self._favourite, "PUT", "DELETE"),
            self._route("/members", links.show, "GET"),
            self._route("/members", links.add, "POST"),
            self._route("/members/{name}", links.renew, "POST"),
            self._route("/members/{name}", links.revoke, "DELETE"),
        )
        policy, failures = Middleware(with_policy), Middleware(ExceptionMiddleware, {LintelError: _failed})
        self.routes = (
            Route("/", _index, middleware=[policy]),
            Mount("/static", StaticFiles(directory=STATIC), middleware=[policy]),
            Mount("/web", routes=calls, middleware=[policy, Middleware(own_page_only), failures]),
        )

    def hang_up(self) -> None:
        self._streams.close()

    def _route(self, path: str, handler: Handler, *methods: str) -> Route:
        """Return a route for signed-in browsers only. A `dict` from its handler is sent as JSON."""

        async def answer(request: Request) -> ASGIApp:
            if not (caller := self._sessions.caller(_secret(request))):
                lapsed = "This browser was signed out, because its access was revoked or has expired."
                return JSONResponse({"error": lapsed if _secret(request) else "Sign in to see the house."}, 401)
            reply = await handler(caller, request)
            return JSONResponse(reply, headers={"Cache-Control": "no-store"}) if isinstance(reply, dict) else reply

        return Route(path, answer, methods=methods)

    async def _favourite(self, caller: Caller, request: Request) -> dict[str, Any]:
        change = self._favourites.pin if request.method == "PUT" else self._favourites.unpin
        await change(caller, request.path_params["id"])
        return {}

    async def _sign_in(self, request: Request) -> Response:
        link = request.headers.get("authorization", "").removeprefix("Bearer ")
        caller = self._members.redeem(link) or self.wiring.authenticator.bearer(request, Source.WEB)
        # The command line's own key cannot be revoked, so neither could a session that was made from it.
        if caller is None or caller.token_id is None:
            return JSONResponse({"error": "That token is not valid, or the link is used or has expired."}, 401)
        await self._sessions.close(_secret(request))
        response = JSONResponse({})
        response.set_cookie(value=await self._sessions.open(caller), max_age=LIFETIME, **_cookie(request))
        return response

    async def _sign_out(self, request: Request) -> Response:
        await self._sessions.close(_secret(request))
        response = JSONResponse({})
        response.delete_cookie(**_cookie(request))
        return response

    async def _live(self, caller: Caller, request: Request) -> ASGIApp:
        updates = PendingUpdates(self.wiring.toolbox, self._favourites, caller)
        return self._streams.response(caller, updates, partial(self._sessions.caller, _secret(request)))


async def _index(request: Request) -> Response:
    return FileResponse(STATIC / "index.html")


async def _failed(request: Request, error: Exception) -> Response:
    status = 403 if isinstance(error, Forbidden) else 400 if isinstance(error, Refused) else 503
    return JSONResponse({"error": str(error)}, status)


def _cookie(request: Request) -> Mapping[str, Any]:
    # A cookie goes to every port of a host, so two hubs on one machine need two names.
    name = f"lintel_{request.url.port or ''}"
    # Behind a proxy only the browser knows the scheme.
    secure = request.headers.get("origin", "").startswith("https:")
    return {"key": name, "path": "/web", "httponly": True, "samesite": "strict", "secure": secure}


def _secret(request: Request) -> str:
    return request.cookies.get(_cookie(request)["key"], "")
