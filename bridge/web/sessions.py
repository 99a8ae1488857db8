"""Signed-in browsers. They are stored, so that a restart signs no phone out, and last no longer than their token."""

import time

from msgspec import Struct

from hub.access import Caller
from hub.store import Store
from hub.tokens import Tokens, digest, new_secret

LIFETIME = 400 * 86400  # The longest that browsers keep a cookie.
MAX_PER_TOKEN = 20


class Session(Struct, frozen=True):
    """One signed-in browser."""

    caller: Caller
    expires: float


class Sessions:
    """Trades a token for a session, and checks the token again on each use."""

    def __init__(self, tokens: Tokens, store: Store) -> None:
        self._tokens = tokens
        self._stored = store.documents("page_sessions", Session)

    async def open(self, caller: Caller) -> str:
        """Return the secret of a new session. It is good for the page alone, and only its hash is kept."""
        void = [key for key in self._stored if self._caller(key) is None]
        own = [key for key, session in self._stored.items() if session.caller.token_id == caller.token_id]
        own.sort(key=lambda key: self._stored[key].expires, reverse=True)
        for key in {*void, *own[MAX_PER_TOKEN - 1 :]}:
            await self._stored.delete(key)
        secret = new_secret()
        await self._stored.put(_key(secret), Session(caller, time.time() + LIFETIME))
        return secret

    async def close(self, secret: str) -> None:
        if (key := _key(secret)) in self._stored:
            await self._stored.delete(key)

    def caller(self, secret: str) -> Caller | None:
        return self._caller(_key(secret))

    def count(self, caller: Caller) -> int:
        now = time.time()
        return sum(each.caller.token_id == caller.token_id and each.expires > now for each in self._stored.values())

    def _caller(self, key: str) -> Caller | None:
        session = self._stored.get(key)
        return self._tokens.renew(session.caller) if session and session.expires > time.time() else None


def _key(secret: str) -> str:
    return digest(secret).hex()
