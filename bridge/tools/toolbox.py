"""The table of tools, and the one way to call them."""

import logging
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import msgspec

from bridge.tools.rate_limits import RateLimits, TooOften
from hub.access import Caller
from hub.arguments import plain
from hub.core import Hub
from hub.errors import LintelError, Refused, look_up
from hub.operations import Bound, Operations, Reply
from hub.secrets import blank_json

log = logging.getLogger(__name__)
T = TypeVar("T")
MAX_REPLY_SIZE = 2**20


class Answer(NamedTuple):
    """A reply or an error, ready to send."""

    body: Reply
    text: str
    """The body as compact JSON, without secrets: what an interface sends."""
    error: LintelError | None = None


class Toolbox:
    """Every interface calls tools through this, so that rates, scopes, errors and secrets are handled alike."""

    def __init__(self, hub: Hub) -> None:
        self.hub = hub
        self.tools: dict[str, Bound] = {}
        self.operations: dict[str, Bound] = {}
        """The hub's rarer operations, reached by `query_platform` and `manage_platform` as the controller `hub`."""
        self.overview: list[Callable[[Caller], Mapping[str, Any]]] = []
        """Each adds its keys to `get_overview`."""
        self._rate_limits = RateLimits()

    def add_tools(self, subject: T, table: Operations[T]) -> None:
        self.tools |= table.bound_to(subject)

    def add_operations(self, subject: T, table: Operations[T]) -> None:
        self.operations |= table.bound_to(subject)

    def listed_for(self, caller: Caller) -> list[Bound]:
        return [bound for bound in self.tools.values() if caller.scope.covers(bound.operation.scope)]

    async def answer(self, caller: Caller, name: str, given: Mapping[str, Any]) -> Answer:
        """Call a tool. Whatever goes wrong comes back as `{"error", "candidates"}`."""
        started = time.perf_counter()
        try:
            self._rate_limits.count(caller, self.hub.home)
            body = await self.call(caller, name, given)
            if len(text := encode(body)) > MAX_REPLY_SIZE and "command" not in body:
                raise Refused("The reply would be over 1 MiB. Ask for less at a time.")
            return Answer(body, text)
        except LintelError as error:
            return failure(error)
        except Exception:
            log.exception("The tool %r failed", name[:100])
            return failure(LintelError("The hub hit an error of its own; its log has the details."))
        finally:
            self.hub.metrics.observe("tool_call_seconds", time.perf_counter() - started)

    async def call(self, caller: Caller, name: str, given: Mapping[str, Any]) -> Reply:
        return await self.run(caller, look_up(self.tools, name, "tool"), given)

    async def run(self, caller: Caller, bound: Bound, given: Mapping[str, Any]) -> Reply:
        """Run a tool, or one of the hub's own operations."""
        operation, name, commands = bound.operation, bound.operation.name, self.hub.commands
        if not operation.self_recording:
            return await commands.operate(caller, None, bound, given)
        try:
            caller.require(operation.scope, name)
            reply: Reply = await operation.run(bound.subject, caller, operation.arguments.parse(given))
        except Refused as refusal:
            if not (refusal.recorded or operation.read_only or given.get("preview")):
                await commands.record_refusal(caller, name, operation.blanked(given), refusal)
            raise
        return reply


def encode(data: object) -> str:
    return blank_json(_ENCODER.encode(data).decode())


def failure(error: LintelError) -> Answer:
    body: Reply = {"error": str(error)}
    if isinstance(error, Refused) and error.candidates:
        body["candidates"] = error.candidates
    if isinstance(error, TooOften):
        body["retry_after"] = error.retry_after
    return Answer(body, encode(body), error)


_ENCODER = msgspec.json.Encoder(enc_hook=plain)
