"""Commands that wait for a second yes. They live in memory only, so a restart voids them all."""

import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from hub.access import Caller, Scope, Source
from hub.errors import Refused
from hub.operations import Reply

MAX_PER_CALLER = 20


@dataclass(frozen=True, kw_only=True)
class Prepared:
    """A command that has passed every check but the confirmation."""

    preview: list[dict[str, Any]]
    asks: dict[str, str]
    """Why it needs a confirmation, by entity id."""
    run: Callable[[Caller], Awaitable[tuple[Reply, str, dict[str, Any]]]]
    """Returns the reply, the outcome in a word, and the details to record."""
    may_be_secret: bool = False


@dataclass(frozen=True, kw_only=True)
class Request:
    tool: str
    prepare: Callable[[Caller], Prepared]
    arguments: object
    """For the record."""


@dataclass(frozen=True, kw_only=True)
class Pending:
    token: str
    caller: Caller
    request: Request
    prepared: Prepared
    expires: float

    @property
    def reasons(self) -> list[str]:
        return list(dict.fromkeys(self.prepared.asks.values()))


class Confirmations:
    def __init__(self) -> None:
        self._pending: dict[str, Pending] = {}

    def open(self, caller: Caller, request: Request, prepared: Prepared, seconds: float) -> Pending:
        own = [each for each in self._live() if each.caller.label == caller.label]
        if len(own) >= MAX_PER_CALLER:
            del self._pending[own[0].token]
        token, expires = secrets.token_urlsafe(12), time.monotonic() + seconds
        self._pending[token] = Pending(token=token, caller=caller, request=request, prepared=prepared, expires=expires)
        return self._pending[token]

    def waiting_for(self, caller: Caller) -> list[Pending]:
        """Return a caller's own, and for the owner at the page or the terminal everyone's."""
        owner = caller.source in (Source.WEB, Source.CLI) and caller.scope is Scope.ADMIN and not caller.limited
        same = caller.token_id, caller.name
        return [each for each in self._live() if owner or (each.caller.token_id, each.caller.name) == same]

    def take(self, caller: Caller, token: str) -> Pending:
        if not any(each.token == token for each in self.waiting_for(caller)):
            raise Refused("That confirmation is used, has expired or is not yours. Send the command again.")
        return self._pending.pop(token)

    def _live(self) -> list[Pending]:
        now = time.monotonic()
        self._pending = {token: each for token, each in self._pending.items() if each.expires > now}
        return list(self._pending.values())
