"""The toolbox as MCP tools."""

import logging
import time
from typing import Any

import anyio
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp.shared.message import ServerMessageMetadata
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from bridge.mcp import elicitation
from bridge.tools.toolbox import Answer, Toolbox
from hub.access import Caller
from hub.commands.confirmations import Pending
from hub.operations import Operation
from hub.tasks import paced

log = logging.getLogger(__name__)

Context = ServerRequestContext[Any]
CALLER = "lintel.caller"
"""The key under which a request's ASGI scope holds who sent it."""


def caller_of(context: Context) -> Caller:
    assert context.request
    caller: Caller = context.request.scope[CALLER]
    return caller


class Tools:
    """Lists and calls tools, and puts a confirmation to the person where the client can."""

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox

    async def list(self, context: Context, params: object) -> types.ListToolsResult:
        offered = paced(self._toolbox.listed_for(caller_of(context)))  # The first time, each builds its schema.
        return types.ListToolsResult(tools=[_describe(bound.operation) async for bound in offered])

    async def call(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        caller = caller_of(context)
        if token := params.request_state:  # The 2026 protocol repeats the call, with the person's answer.
            return _result(await self._settle(caller, token, (params.input_responses or {}).get(elicitation.KEY)))
        answer = await self._toolbox.answer(caller, params.name, params.arguments or {})
        if not (pending := self._to_ask(context, answer)):
            return _result(answer)
        request = types.ElicitRequest(params=elicitation.question(pending))
        if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return types.InputRequiredResult(input_requests={elicitation.KEY: request}, request_state=pending.token)
        return _result(await self._ask(context, request, pending))

    def _to_ask(self, context: Context, answer: Answer) -> Pending | None:
        if (token := answer.body.get("confirm_token")) and elicitation.shows_forms(context.session.client_capabilities):
            waiting = self._toolbox.hub.commands.confirmations.waiting_for(caller_of(context))
            return next((pending for pending in waiting if pending.token == token), None)
        return None

    async def _ask(self, context: Context, request: types.ElicitRequest, pending: Pending) -> Answer:
        """Whatever is not a yes declines: silence, an error, or a call that was cancelled."""
        response, on_this_call = None, ServerMessageMetadata(related_request_id=context.request_id)
        try:
            # A moment early, so that the confirmation is still there to be declined.
            timeout = 0.95 * (pending.expires - time.monotonic())
            response = await context.session.send_request(request, types.ElicitResult, timeout, on_this_call)
        except (MCPError, ValidationError) as error:
            log.warning("%s did not bring the person's answer: %s", pending.caller.label, error)
        finally:
            with anyio.CancelScope(shield=True):
                answer = await self._settle(caller_of(context), pending.token, response)
        return answer

    async def _settle(self, caller: Caller, token: str, response: object) -> Answer:
        return await self._toolbox.answer(
            caller, "confirm", {"token": token, "decline": not elicitation.is_yes(response)}
        )


def _describe(operation: Operation[Any]) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=operation.read_only, destructive_hint=None if operation.read_only else True
    )
    return types.Tool(
        name=operation.name, description=operation.help, input_schema=operation.arguments.schema, annotations=hints
    )


def _result(answer: Answer) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=answer.text)], is_error=bool(answer.error))
