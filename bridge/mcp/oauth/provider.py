"""Clients, requests and codes, for the SDK's authorization server.

Anyone may register and ask, so until the owner approves, all of it is kept in memory, for a while and up to a number.
"""

import secrets
import time
from typing import Any, Generic, NamedTuple, TypeVar

from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    AuthorizeError,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    RegistrationError,
    TokenError,
    construct_redirect_uri,
)
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from pydantic import AnyUrl

from bridge.mcp.oauth import APPROVAL, MAX_BODY_SIZE
from hub.access import Scope
from hub.store import Store
from hub.store.documents import Documents
from hub.tokens import ACCESS_LIFETIME, Secrets, Tokens

T = TypeVar("T")

MAX_WAITING = 200
REGISTRATION_LIFETIME, REQUEST_LIFETIME, CODE_LIFETIME = 86400, 600, 120
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_FORBIDDEN_SCHEMES = ("about", "blob", "data", "file", "ftp", "http", "javascript", "vbscript", "ws", "wss")


class ExpiringCache(Generic[T]):
    """Forgets what has waited too long, and the oldest when it is full."""

    def __init__(self, lifetime: float) -> None:
        self._lifetime = lifetime
        self._items: dict[str, tuple[float, T]] = {}

    def put(self, key: str, item: T) -> None:
        if len(self._items) >= MAX_WAITING:
            del self._items[next(iter(self._items))]
        self._items[key] = time.monotonic() + self._lifetime, item

    def get(self, key: str) -> T | None:
        expires, item = self._items.get(key, (0, None))
        return item if expires > time.monotonic() else None

    def take(self, key: str) -> T | None:
        item = self.get(key)
        self._items.pop(key, None)
        return item


class Client(OAuthClientInformationFull):
    """A registered client, with the two checks that differ from the SDK's."""

    def validate_scope(self, requested_scope: str | None) -> None:
        """The owner picks the scope, whatever was asked for."""

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        """An app on the person's own machine listens on whichever port is free (RFC 8252, section 7.3)."""
        if redirect_uri and redirect_uri.host in _LOOPBACK:
            for known in self.redirect_uris or ():
                if _without_port(known) == _without_port(redirect_uri):
                    return redirect_uri
        return super().validate_redirect_uri(redirect_uri)


class AccessRequest(NamedTuple):
    """A client's request for access, which waits for the owner."""

    client: OAuthClientInformationFull
    params: AuthorizationParams


class Provider(OAuthAuthorizationServerProvider[AuthorizationCode, RefreshToken, AccessToken]):
    """Issues a grant only for a code that the owner approved, and for each code once."""

    def __init__(self, tokens: Tokens, store: Store, url: str) -> None:
        self.requests = ExpiringCache[AccessRequest](REQUEST_LIFETIME)
        self._url = url
        self._tokens = tokens
        self._approved: Documents[dict[str, Any]] = store.documents("oauth_clients", dict)
        self._registered = ExpiringCache[dict[str, Any]](REGISTRATION_LIFETIME)
        self._codes = ExpiringCache[AuthorizationCode](CODE_LIFETIME)

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        if not all(map(_may_receive_a_code, client_info.redirect_uris or ())):
            allowed = "A redirect URI is HTTPS, HTTP on loopback or an app's own scheme, with no user or fragment."
            raise RegistrationError("invalid_redirect_uri", allowed)
        self._registered.put(client_info.client_id, client_info.model_dump(mode="json"))

    async def get_client(self, client_id: str) -> Client | None:
        record = self._approved.get(client_id) or self._registered.get(client_id)
        return Client.model_validate(record) if record else None

    async def authorize(self, client: OAuthClientInformationFull, params: AuthorizationParams) -> str:
        if params.resource and params.resource.rstrip("/").lower() not in (self._url, f"{self._url}/mcp"):
            raise AuthorizeError("invalid_target", f"This server grants access to {self._url}/mcp only.")
        if len(params.model_dump_json()) > MAX_BODY_SIZE:
            raise AuthorizeError("invalid_request", "The request is too long.")
        self.requests.put(key := secrets.token_urlsafe(), AccessRequest(client, params))
        return f"{self._url}{APPROVAL}?request={key}"

    async def approve(self, asked: AccessRequest, scope: Scope) -> str:
        """Return where to send the browser."""
        client, params = asked
        await self._approved.put(client.client_id, client.model_dump(mode="json"))
        code = AuthorizationCode(
            code=secrets.token_urlsafe(),
            scopes=[scope],
            expires_at=time.time() + CODE_LIFETIME,
            client_id=client.client_id,
            **params.model_dump(exclude={"state", "scopes"}),
        )
        self._codes.put(code.code, code)
        return self._back_to(params, code=code.code)

    def deny(self, asked: AccessRequest) -> str:
        return self._back_to(asked.params, error="access_denied")

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> AuthorizationCode | None:
        return self._codes.get(authorization_code)

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: AuthorizationCode
    ) -> OAuthToken:
        if not self._codes.take(authorization_code.code):
            raise TokenError("invalid_grant", "The code is used or has expired.")
        scope = Scope(authorization_code.scopes[0])
        return _issue(await self._tokens.grant(client.client_id, client.client_name or "", scope), scope)

    async def load_refresh_token(self, client: OAuthClientInformationFull, refresh_token: str) -> RefreshToken | None:
        grant = self._tokens.find_grant(refresh_token)
        # Some clients repeat the scope that they first asked for. They are told the one that they have.
        return grant and RefreshToken(token=refresh_token, client_id=grant.client, scopes=list(Scope))

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        grant = self._tokens.find_grant(refresh_token.token)
        if not grant or not (issued := await self._tokens.refresh(refresh_token.token)):
            raise TokenError("invalid_grant", "That is not the latest refresh token.")
        return _issue(issued, grant.scope)

    async def load_access_token(self, token: str) -> AccessToken | None:
        """Only for revoking. Requests are admitted by the authenticator, as with any other token."""
        grant = self._tokens.find_grant(token)
        return grant and AccessToken(token=token, client_id=grant.client, scopes=[grant.scope])

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        await self._tokens.end_grant(token.token)

    def _back_to(self, params: AuthorizationParams, **verdict: str) -> str:
        return construct_redirect_uri(str(params.redirect_uri), state=params.state, iss=self._url, **verdict)


def _issue(issued: Secrets, scope: Scope) -> OAuthToken:
    return OAuthToken(access_token=issued.access, refresh_token=issued.refresh, expires_in=ACCESS_LIFETIME, scope=scope)


def _may_receive_a_code(uri: AnyUrl) -> bool:
    safe = uri.scheme not in _FORBIDDEN_SCHEMES or (uri.scheme == "http" and uri.host in _LOOPBACK)
    return safe and uri.fragment is None and uri.username is None


def _without_port(uri: AnyUrl) -> tuple[object, ...]:
    return uri.scheme, uri.username, uri.host, uri.path, uri.query, uri.fragment
