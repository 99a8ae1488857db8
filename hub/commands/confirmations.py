"""Commands that wait for a confirmation. They live in memory only, so a restart voids them all."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from hub.access import Caller, Scope, Source
from hub.errors import Refused
from hub.operations import Reply
from hub.tokens import Tokens

MAX_PER_CALLER, MAX_REMEMBERED = 20, 200


@dataclass(frozen=True, kw_only=True)
class Prepared:
    """A command that has passed every check but the confirmation."""

    preview: list[dict[str, Any]]
    asks: dict[str, str]
    """Why it needs a confirmation, by entity id."""
    run: Callable[[Caller], Awaitable[tuple[Reply, str, dict[str, Any]]]]
    """Returns the reply, the outcome in a word, and the details to record."""
    may_be_secret: bool = False
    notes: Reply = field(default_factory=dict)
    """Further keys for the reply to a preview."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """A command as it was asked for. It is prepared again when it is confirmed."""

    tool: str
    prepare: Callable[[Caller], Prepared]
    arguments: object
    """For the record."""


@dataclass(kw_only=True)
class Pending:
    """A request for a confirmation, and what became of it."""

    token: str
    caller: Caller
    request: Request
    prepared: Prepared
    expires: float
    status: Literal["waiting", "approved", "declined", "void", "expired"] = "waiting"
    answered_by: str | None = None
    reply: Reply = field(default_factory=dict)
    """The command's reply, or the `reason` why it is void."""
    answered: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when the reply is there."""

    @property
    def reasons(self) -> list[str]:
        return list(dict.fromkeys(self.prepared.asks.values()))


class Confirmations:
    """Each is answered once, by whoever asked or by the owner. The last few are remembered with their answers."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._waiting: dict[str, Pending] = {}
        self._over: dict[str, Pending] = {}

    def open(self, caller: Caller, request: Request, prepared: Prepared, seconds: float) -> Pending:
        own = [each for each in self._live() if each.caller.label == caller.label]
        if len(own) >= MAX_PER_CALLER:
            self._close(own[0], "expired")
        token, expires = secrets.token_urlsafe(12), time.monotonic() + seconds
        self._waiting[token] = Pending(token=token, caller=caller, request=request, prepared=prepared, expires=expires)
        return self._waiting[token]

    def waiting_for(self, caller: Caller) -> list[Pending]:
        """Return a caller's own, and for the owner at the page or the terminal everyone's."""
        return [each for each in self._live() if _is_for(caller, each) and self._tokens.renew(each.caller)]

    def find(self, caller: Caller, token: str) -> Pending:
        self._live()
        if not (found := self._waiting.get(token) or self._over.get(token)) or not _is_for(caller, found):
            raise Refused("That confirmation is used, has expired or is not yours. Send the command again.")
        return found

    def answer(self, pending: Pending, caller: Caller, status: Literal["approved", "declined"]) -> None:
        pending.answered_by = caller.label
        self._close(pending, status)

    def _close(self, pending: Pending, status: Literal["approved", "declined", "expired"]) -> None:
        pending.status = status
        self._over[pending.token] = self._waiting.pop(pending.token)
        if len(self._over) > MAX_REMEMBERED:
            del self._over[next(iter(self._over))]

    def _live(self) -> list[Pending]:
        now = time.monotonic()
        for pending in [each for each in self._waiting.values() if each.expires <= now]:
            self._close(pending, "expired")
        return list(self._waiting.values())


def _is_for(caller: Caller, pending: Pending) -> bool:
    owner = caller.source in (Source.WEB, Source.CLI) and caller.scope is Scope.ADMIN and not caller.limited
    return owner or (pending.caller.token_id, pending.caller.name) == (caller.token_id, caller.name)


async def confirmation_result(pending: Pending, caller: Caller) -> Reply:
    """Answer a `confirm` that comes too late: with the other's reply, or a refusal that says what happened."""
    if pending.status == "expired":
        raise Refused("That confirmation has expired, and nothing was done. Send the command again.")
    await pending.answered.wait()
    who, command = pending.answered_by, pending.reply.get("command")
    if pending.status == "void":
        raise Refused(f"That confirmation is used: {who} approved it, but it failed. {pending.reply['reason']}")
    if who == caller.label:
        raise Refused(f"That confirmation is used: you {pending.status} it as command {command}. Do not send it again.")
    if pending.status == "declined":
        return pending.reply | {"declined_by": who, "note": f"{who} declined it. Nothing was done: do not ask again."}
    return pending.reply | {"approved_by": who, "note": f"{who} approved it, so it has run. Do not send it again."}
