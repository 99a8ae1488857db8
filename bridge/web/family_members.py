"""Family members: tokens that the owner makes on the page and hands over as a one-time link.

Only the page's own routes lead here. There is no tool for it, so no assistant can let anyone in.
"""

import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from hub.access import Caller, Scope, Source
from hub.audit import Audit
from hub.errors import LintelError, Refused, look_up
from hub.store import Store
from hub.tokens import Tokens, digest, new_secret

LINK_LIFETIME = 600
MAX_MEMBERS = 100


class Link(NamedTuple):
    """A sign-in link that has not been used."""

    digest: bytes
    expires: float
    made_by: Caller


class FamilyMembers:
    """Nobody ever sees a member's token. A link opens one session with its rights, once, and a restart voids it."""

    def __init__(self, tokens: Tokens, store: Store, audit: Audit) -> None:
        self._tokens = tokens
        self._audit = audit
        self._members = store.documents("page_members", Caller)
        self._links: dict[str, Link] = {}

    def listed(self, owner: Caller) -> list[tuple[Caller, dict[str, Any]]]:
        _require_owner(owner)
        members = self._current()
        return [
            (members[name], token | {"link_expires": link.expires if (link := self._link(name)) else None})
            for token in self._tokens.all()
            if (name := token["name"]) in members
        ]

    async def add(self, owner: Caller, name: str, scope: Scope, areas: list[str], days: float | None) -> None:
        async with self._recorded(owner, "add_member", {"name": name, "scope": scope, "areas": areas, "days": days}):
            await self._forget_ended()
            ends = self._ends()
            if len(self._members) >= MAX_MEMBERS:
                raise Refused(f"There are {MAX_MEMBERS} members, which is the limit. Revoke one first.")
            if name in ends:
                raise Refused(f"The name '{name}' is taken. Choose another, or make a new link for it under Health.")
            # An admin for a week must not be able to make itself one for good.
            seconds = min((days or math.inf) * 86400, ends[owner.name] - time.time() - 1)
            secret = await self._tokens.add(name, scope, lifetime=seconds if seconds < math.inf else None, areas=areas)
            if member := self._tokens.authenticate(secret, Source.WEB):
                await self._members.put(name, member)

    async def new_link(self, owner: Caller, name: str) -> tuple[str, float]:
        """Return the link's secret and its end. It replaces the member's earlier link."""
        async with self._recorded(owner, "add_sign_in_link", {"name": name}):
            look_up(self._current(), name, "member")
            if (ends := self._ends())[name] > ends[owner.name]:
                raise Refused(f"{name}'s sign-in lasts longer than yours. Ask an admin whose own does not end sooner.")
            secret = new_secret()
            self._links[name] = link = Link(digest(secret), time.time() + LINK_LIFETIME, owner)
        return secret, link.expires

    def redeem(self, secret: str) -> Caller | None:
        given = digest(secret)
        name = next((name for name, link in self._links.items() if link.digest == given), None)
        if name is None or not self._link(name):
            return None
        del self._links[name]
        if member := self._current().get(name):
            self._audit.append(self._audit.begin(member, "use_sign_in_link", {"name": name}), "done", {})
        return member

    async def revoke(self, owner: Caller, name: str) -> None:
        async with self._recorded(owner, "revoke_member", {"name": name}):
            look_up(self._current(), name, "member")
            await self._tokens.revoke(name)
            self._links.pop(name, None)
            self._members.pop(name, None)

    def _current(self) -> dict[str, Caller]:
        """A token can also expire, or be revoked at the terminal."""
        return {name: member for name, member in self._members.items() if self._tokens.renew(member)}

    def _ends(self) -> dict[str, float]:
        return {token["name"]: token["expires"] or math.inf for token in self._tokens.all()}

    async def _forget_ended(self) -> None:
        """Free their names. An expired token still holds its own."""
        ends = self._ends()
        for name in self._members.keys() - self._current().keys():
            del self._members[name]
            if ends.get(name, math.inf) <= time.time():
                await self._tokens.revoke(name)

    def _link(self, name: str) -> Link | None:
        link = self._links.get(name)
        return link if link and link.expires > time.time() and self._tokens.renew(link.made_by) else None

    @asynccontextmanager
    async def _recorded(self, owner: Caller, what: str, arguments: dict[str, Any]) -> AsyncIterator[None]:
        _require_owner(owner)
        command = self._audit.begin(owner, what, arguments)
        try:
            yield
        except LintelError as error:
            self._audit.append(command, "refused" if isinstance(error, Refused) else "failed", {"reason": str(error)})
            raise
        await self._audit.conclude(command, "done", {})


def _require_owner(caller: Caller) -> None:
    caller.require(Scope.ADMIN, "Letting people in")
    caller.require_whole_house("Letting people in")
