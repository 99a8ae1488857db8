"""Access tokens. Only hashes are kept, and each use reads the store, so a revocation holds at once."""

import asyncio
import hashlib
import json
import os
import re
import secrets
import sqlite3
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from hub.access import Caller, Scope, Source
from hub.errors import Refused, StoreError, suggest
from hub.store import Store
from hub.text import fold

ACCESS_LIFETIME = 3600
"""For how many seconds the access secret of a grant works."""
_LIVE = "SELECT id, name, scope, areas, controllers FROM tokens WHERE (expires IS NULL OR expires > :now) AND "
_RULES = """SELECT key FROM documents WHERE collection = 'rules'
    AND iif(json_valid(body), body ->> '$.author.token_id', NULL) = (SELECT id FROM tokens WHERE name = ?)"""
_REVOKED = "revoked-tokens"


class Grant(NamedTuple):
    """A token that the owner gave to an OAuth client."""

    id: int
    client: str
    scope: Scope


class Secrets(NamedTuple):
    """The two secrets of a grant."""

    access: str
    refresh: str

    @classmethod
    def new(cls) -> "Secrets":
        return cls(new_secret(), new_secret())

    @property
    def columns(self) -> tuple[bytes, bytes, float]:
        return digest(self.access), digest(self.refresh), time.time() + ACCESS_LIFETIME


def new_secret() -> str:
    return f"lintel_{secrets.token_urlsafe(32)}"


def digest(secret: str) -> bytes:
    # 256 random bits need no slow hash.
    return hashlib.sha256(secret.encode(errors="replace")).digest()


class Tokens:
    """Makes, checks and revokes tokens."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def add(
        self,
        name: str,
        scope: Scope,
        *,
        lifetime: float | None = None,
        areas: Iterable[str] = (),
        controllers: Iterable[str] = (),
    ) -> str:
        """Store a new token and return its secret, which cannot be had again."""
        if not re.fullmatch(r"\w[\w .@-]{0,63}", name):
            raise Refused("A token's name is 1 to 64 letters, digits, spaces or `_ . @ -`, such as 'claude'.")
        secret, now = new_secret(), time.time()
        limits = json.dumps([fold(area) for area in areas]), json.dumps(list(controllers))
        row = name, digest(secret), scope, *limits, now, None if lifetime is None else now + lifetime

        def insert(connection: sqlite3.Connection) -> None:
            if _taken(connection, name):
                raise Refused(f"A token named '{name}' exists. Choose another name, or `lintel token revoke` it first.")
            connection.execute("INSERT INTO tokens VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, NULL)", row)

        await self._store.write(insert)
        return secret

    async def grant(self, client: str, client_name: str, scope: Scope) -> Secrets:
        """Store a token for an OAuth client, under a free name such as `oauth-claude-2`."""
        stem, issued = "-".join(["oauth", *re.findall(r"\w+", fold(client_name))])[:50], Secrets.new()

        def insert(connection: sqlite3.Connection) -> None:
            names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
            name = next(name for name in names if not _taken(connection, name))
            columns = "name, scope, areas, controllers, created, client, hash, refresh_hash, hash_expires"
            row = name, scope, time.time(), client, *issued.columns
            connection.execute(f"INSERT INTO tokens ({columns}) VALUES (?, ?, '[]', '[]', ?, ?, ?, ?, ?)", row)

        await self._store.write(insert)
        return issued

    async def refresh(self, refresh_secret: str) -> Secrets | None:
        """Replace both secrets of a grant. Its id stays, and with it its rules and timers."""
        issued = Secrets.new()
        update = "UPDATE tokens SET hash = ?, refresh_hash = ?, hash_expires = ? WHERE refresh_hash = ? RETURNING id"
        return issued if await self._store.execute(update, (*issued.columns, digest(refresh_secret))) else None

    async def reissue(self, name: str, scope: Scope) -> str | None:
        """Replace the secret of a token with this scope and no limits, if there is one. Its rules and timers stay."""
        update = """UPDATE tokens SET hash = ? WHERE name = ? AND scope = ? AND areas = '[]' AND controllers = '[]'
            AND expires IS NULL AND client IS NULL RETURNING id"""
        secret = new_secret()
        return secret if await self._store.execute(update, (digest(secret), name, scope)) else None

    def find_grant(self, secret: str) -> Grant | None:
        """Find a grant by either of its secrets, expired or not. This admits nobody."""
        query = "SELECT id, client, scope FROM tokens WHERE (hash = :it OR refresh_hash = :it) AND client IS NOT NULL"
        for token_id, client, scope in self._store.read(query, {"it": digest(secret)}):
            return Grant(token_id, client, Scope(scope))
        return None

    async def end_grant(self, secret: str) -> None:
        if grant := self.find_grant(secret):
            await self._delete("id = ?", grant.id)

    async def revoke(self, name: str) -> list[str]:
        """Return the names of the rules that were saved with it, which stop."""
        rules = [rule for (rule,) in self._store.read(_RULES, (name,))]
        if not await self._delete("name = ?", name):
            raise Refused(f"There is no token '{name}'. {suggest(name, (token['name'] for token in self.all()))}")
        return rules

    def all(self) -> list[dict[str, Any]]:
        rows = self._store.read("SELECT name, scope, areas, controllers, created, expires FROM tokens ORDER BY name")
        return [
            {"name": name, "scope": scope, "areas": json.loads(areas), "controllers": json.loads(controllers)}
            | {"created": created, "expires": expires}
            for name, scope, areas, controllers, created, expires in rows
        ]

    def authenticate(self, secret: str, source: Source) -> Caller | None:
        # A grant is for MCP alone. Elsewhere it could answer other callers' confirmations, or approve clients.
        fits = "client IS NULL OR hash_expires > :now" if source is Source.MCP else "client IS NULL"
        return self._caller(f"hash = :value AND ({fits})", digest(secret), source)

    def renew(self, caller: Caller) -> Caller | None:
        """Return a remembered caller with no more rights than its token has now, or None if the token is gone."""
        if caller.token_id is None:
            return caller
        if (current := self._caller("id = :value", caller.token_id, caller.source)) is None:
            return None
        return caller if current.scope.covers(caller.scope) else replace(caller, scope=current.scope)

    def is_revoked(self, caller: Caller) -> bool:
        """While the store fails it counts as valid, so ask this only before a message, never before a move."""
        with suppress(StoreError):
            return self.renew(caller) is None
        return False

    async def _delete(self, test: str, value: object) -> bool:
        delete = f"DELETE FROM tokens WHERE {test} RETURNING id, created"
        rows = await self._store.write(lambda connection: connection.execute(delete, (value,)).fetchall(), durable=True)
        if rows and self._store.path:
            await asyncio.to_thread(_record_revocation, self._store.path.parent, *rows[0])
        return bool(rows)

    def _caller(self, test: str, value: object, source: Source) -> Caller | None:
        for token_id, name, scope, areas, controllers in self._store.read(
            _LIVE + test, {"now": time.time(), "value": value}
        ):
            limits = frozenset(json.loads(areas)), frozenset(json.loads(controllers))
            return Caller(
                name=name, source=source, scope=Scope(scope), token_id=token_id, areas=limits[0], controllers=limits[1]
            )
        return None


def recorded_revocations(data_dir: Path) -> set[tuple[int, float]]:
    """Return the id of each token that was revoked in this folder, with the time when it was made."""
    with suppress(OSError):
        lines = re.findall(rb"^(\d+) (\d+\.\d+)$", (data_dir / _REVOKED).read_bytes(), re.MULTILINE)
        return {(int(token_id), float(created)) for token_id, created in lines}
    return set()


def _record_revocation(data_dir: Path, token_id: int, created: float) -> None:
    """Kept outside the store, for a restore over one that is damaged or lost. The revocation holds without it."""
    with suppress(OSError):
        (data_dir / _REVOKED).touch(mode=0o600)
        with (data_dir / _REVOKED).open("ab", buffering=0) as file:
            file.write(f"\n{token_id} {created}".encode())  # The last line may have been cut short.
            os.fsync(file.fileno())


def _taken(connection: sqlite3.Connection, name: str) -> bool:
    return bool(connection.execute("SELECT 1 FROM tokens WHERE name = ?", (name,)).fetchone())
