"""The tools as plain JSON over HTTP, for the command line and the page."""

from typing import Any

import msgspec
from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from bridge.config.emergency_stop import stop_writes
from bridge.config.loading import Config
from bridge.http.authentication import UNAUTHORISED
from bridge.interface_base import Interface, Wiring
from bridge.tools.rate_limits import TooOften
from bridge.tools.toolbox import Answer, Toolbox, failure
from hub.access import Caller, Scope, Source
from hub.errors import Forbidden, Refused


class Api(Interface):
    """The routes under `/api`, and `/health`."""

    def __init__(self, wiring: Wiring, config: Config) -> None:
        super().__init__(wiring, config)
        self.routes = (
            Route("/health", self._health),
            Route("/api/tools/{tool}", self._tool, methods=["POST"]),
            Route("/api/stop-writes", self._stop_writes, methods=["POST"]),
        )

    async def _health(self, request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def _tool(self, request: Request) -> Response:
        if caller := self.wiring.authenticator.bearer(request, Source.CLI):
            # The owner may lower its scope, so that what it saves is open to an assistant and hangs on no token.
            if caller.token_id is None and request.query_params.get("scope") == Scope.WRITE:
                caller = replace(caller, scope=Scope.WRITE)
            return await call_tool(self.wiring.toolbox, caller, request)
        return unauthorised()

    async def _stop_writes(self, request: Request) -> Response:
        if not (caller := self.wiring.authenticator.bearer(request, Source.CLI)):
            return unauthorised()
        try:
            await stop_writes(self.wiring.hub, caller, request.query_params.get("controller", ""))
        except Refused as refusal:
            return _respond(failure(refusal))
        return JSONResponse({"writes": "off"})


def unauthorised() -> Response:
    return JSONResponse({"error": UNAUTHORISED}, 401, {"WWW-Authenticate": "Bearer"})


async def call_tool(toolbox: Toolbox, caller: Caller, request: Request) -> Response:
    """Answer a request whose path names a `tool` and whose body holds its arguments."""
    try:
        given = msgspec.json.decode(await request.body() or b"{}", type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return _respond(failure(Refused("Send the arguments as one JSON object.")))
    return _respond(await toolbox.answer(caller, request.path_params["tool"], given))


def _respond(answer: Answer) -> Response:
    status, headers = 200, {"Cache-Control": "no-store"}
    if isinstance(answer.error, TooOften):
        status, headers["Retry-After"] = 429, str(answer.error.retry_after)
    elif answer.error:
        status = 403 if isinstance(answer.error, Forbidden) else 400 if isinstance(answer.error, Refused) else 503
    return Response(answer.text, status, headers, "application/json")
