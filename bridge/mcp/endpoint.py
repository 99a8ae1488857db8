"""The MCP endpoint."""

from contextlib import AsyncExitStack, suppress
from importlib.metadata import version
from typing import Any

from mcp.server.lowlevel.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import ClientDisconnect, Request
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from bridge.config.loading import Config
from bridge.http.authentication import UNAUTHORISED
from bridge.interface_base import Interface, Wiring
from bridge.mcp.oauth import OAuthSwitch
from bridge.mcp.prompts import INSTRUCTIONS, Prompts
from bridge.mcp.resources import Resources
from bridge.mcp.sessions import Sessions, refusal
from bridge.mcp.tools import CALLER, Tools
from bridge.tools.toolbox import Toolbox
from hub.access import Source


class McpEndpoint(Interface):
    """Serves `/mcp` to callers with a token, with or without sessions."""

    def __init__(self, wiring: Wiring, config: Config) -> None:
        super().__init__(wiring, config)
        server = _server(wiring.toolbox)
        self._sessionless = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        self._sessions = Sessions(server, wiring.toolbox)
        self._oauth = OAuthSwitch(wiring)
        self._stack = AsyncExitStack()
        # No GET: the hub sends nothing unasked, and a stream left open would outlive its client and its token.
        self.routes = [Route("/mcp", self, methods=["POST", "DELETE"]), *self._oauth.routes]
        wiring.hub.metrics.gauges["mcp_sessions"] = lambda: len(self._sessions)

    async def start(self) -> None:
        await self._stack.enter_async_context(self._sessionless.run())
        self._stack.push_async_callback(self._sessions.close)

    async def stop(self) -> None:
        await self._stack.aclose()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        scope[CALLER] = caller = self.wiring.authenticator.bearer(request, Source.MCP)
        if not caller:
            await refusal(401, UNAUTHORISED, {"WWW-Authenticate": self._oauth.challenge})(scope, receive, send)
        elif request.headers.get(MCP_PROTOCOL_VERSION_HEADER) in (None, *HANDSHAKE_PROTOCOL_VERSIONS):
            with suppress(ClientDisconnect):
                await self._sessions.serve(caller, request, send)
        else:
            await self._sessionless.handle_request(scope, receive, send)


def _server(toolbox: Toolbox) -> Server[Any]:
    tools, resources, prompts = Tools(toolbox), Resources(toolbox), Prompts(toolbox)
    server: Server[Any] = Server(
        "lintel",
        title="Lintel",
        version=version("lintel-hub"),
        instructions=INSTRUCTIONS,
        # No argument is mirrored in a header. Without this, the SDK lists every tool on each call to find that out.
        get_tool_input_schema=lambda name: None,
        on_list_tools=tools.list,
        on_call_tool=tools.call,
        on_list_resources=resources.list,
        on_list_resource_templates=resources.list_templates,
        on_read_resource=resources.read,
        on_list_prompts=prompts.list,
        on_get_prompt=prompts.get,
    )
    server.middleware[:] = [prompts.add_preferences]  # In place of tracing, which nobody collects.
    return server
