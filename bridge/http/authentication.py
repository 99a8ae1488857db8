"""Who a request comes from."""

import hmac

from starlette.requests import HTTPConnection

from hub.access import Caller, Scope, Source
from hub.errors import StoreError
from hub.secrets import remember_secret
from hub.tokens import Tokens, digest, new_secret

UNAUTHORISED = "Send a valid token as `Authorization: Bearer …`. The owner makes one with `lintel token add NAME`."


class Authenticator:
    """Turns a secret into a caller: a stored token, or the owner's for this run."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self.owner_token = new_secret()
        """For the command line on this machine, which finds it in the data folder."""
        self._owner_digest = digest(self.owner_token)
        remember_secret(self.owner_token)

    def bearer(self, request: HTTPConnection, source: Source) -> Caller | None:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        return self.admit(secret.strip(), source) if scheme.lower() == "bearer" else None

    def admit(self, secret: str, source: Source) -> Caller | None:
        if hmac.compare_digest(digest(secret), self._owner_digest):
            return Caller(name="owner", source=source, scope=Scope.ADMIN)
        try:
            return self._tokens.authenticate(secret, source)
        except StoreError:
            return None
