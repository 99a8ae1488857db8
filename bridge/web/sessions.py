"""Signed-in browsers. They are stored, so that a restart signs no phone out, and last no longer than their token."""

import time

from msgspec import Struct

from hub.access import Caller
from hub.core import Hub
from hub.tokens import digest, new_secret

LIFETIME = 400 * 86400  # The longest that browsers keep a cookie.
MAX_PER_TOKEN = 20


class Session(Struct, frozen=True):
    caller: Caller
    expires: float


class Sessions:
    def __init__(self, hub: Hub) -> None:
        self._tokens = hub.tokens
        self._kept = hub.store.documents("page_sessions", Session)

    async def open(self, caller: Caller) -> str:
        """Return the secret of a new session. It is good for the page alone, and only its hash is kept."""
        void = [key for key in self._kept if self._caller(key) is None]
        own = [key for key, session in self._kept.items() if session.caller.token_id == caller.token_id]
        own.sort(key=lambda key: self._kept[key].expires, reverse=True)
        for key in {*void, *own[MAX_PER_TOKEN - 1 :]}:
            await self._kept.delete(key)
        secret = new_secret()
        await self._kept.put(_key(secret), Session(caller, time.time() + LIFETIME))
        return secret

    async def close(self, secret: str) -> None:
        if (key := _key(secret)) in self._kept:
            await self._kept.delete(key)

    def caller(self, secret: str) -> Caller | None:
        return self._caller(_key(secret))

    def _caller(self, key: str) -> Caller | None:
        session = self._kept.get(key)
        return self._tokens.renew(session.caller) if session and session.expires > time.time() else None


def _key(secret: str) -> str:
    return digest(secret).hex()
