"""The page on which the owner lets a client in, and picks its scope."""

import asyncio
import logging
import secrets
from html import escape
from importlib.resources import files
from string import Template
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from bridge.http.authentication import Authenticator
from bridge.mcp.oauth.provider import CODE_LIFETIME, AccessRequest, ExpiringCache, Provider
from hub.access import Caller, Scope, Source
from hub.audit import Audit
from hub.errors import StoreError

log = logging.getLogger(__name__)

_FRAME, _FORM = (
    Template(files(__package__).joinpath(name).read_text(encoding="utf-8")) for name in ("frame.html", "form.html")
)
_GONE = "<h1>This request has ended</h1><p>It was answered, or it expired. Connect again from your assistant.</p>"
_NOT_THE_OWNER = "That is not an admin token for the whole house."


class Decision(NamedTuple):
    """What the owner answered, and where that sent the browser."""

    scope: str | None
    """None for a denial."""
    location: str


class ApprovalPage:
    """A form that is sent twice gets the same answer twice, since a browser follows only the second."""

    def __init__(self, provider: Provider, authenticator: Authenticator, audit: Audit) -> None:
        self._provider = provider
        self._authenticator = authenticator
        self._audit = audit
        self._decided = ExpiringCache[Decision](CODE_LIFETIME)
        self._deciding = asyncio.Lock()

    async def show(self, request: Request) -> Response:
        asked = self._provider.requests.get(request.query_params.get("request", ""))
        return _form(asked) if asked else _page(_GONE, 410)

    async def decide(self, request: Request) -> Response:
        form, key = await request.form(max_files=0), request.query_params.get("request", "")
        scope = str(form.get("scope")) if form.get("decision") == "approve" else None
        owner = self._owner(str(form.get("token", "")))
        async with self._deciding:
            if (earlier := self._decided.get(key)) and earlier.scope == scope and (owner or scope is None):
                return RedirectResponse(earlier.location, 303)
            if not (asked := self._provider.requests.get(key)):
                return _page(_GONE, 410)
            if scope is None:
                location = self._provider.deny(asked)
            elif scope not in tuple(Scope):
                return _form(asked, "Choose what it may do.", 400)
            elif not owner:
                return _form(asked, _NOT_THE_OWNER, 403, scope)
            else:
                try:
                    location = await self._approve(owner, asked, Scope(scope))
                except StoreError as error:
                    return _page(f"<h1>It could not be stored</h1><p>{escape(str(error))}</p>", 503)
            self._provider.requests.take(key)
            self._decided.put(key, Decision(scope, location))
            return RedirectResponse(location, 303)

    def _owner(self, token: str) -> Caller | None:
        caller = self._authenticator.admit(token.strip(), Source.WEB)
        return caller if caller and caller.scope is Scope.ADMIN and not caller.limited else None

    async def _approve(self, owner: Caller, asked: AccessRequest, scope: Scope) -> str:
        arguments = {"client": _name(asked), "sent_to": _place(asked), "scope": scope}
        command = self._audit.begin(owner, "approve_client", arguments)
        try:
            location = await self._provider.approve(asked, scope)
        except StoreError as error:
            await self._audit.conclude(command, "failed", {"reason": str(error)})
            raise
        await self._audit.conclude(command, "done", {})
        log.info("%s gave the %s scope to the OAuth client %r", owner.label, scope, _name(asked))
        return location


def _name(asked: AccessRequest) -> str:
    return (asked.client.client_name or "An unnamed client")[:80]


def _place(asked: AccessRequest) -> str:
    back = asked.params.redirect_uri
    return str(back.host) if back.scheme in ("http", "https") else f"the app that opens {back.scheme}: links"


def _form(asked: AccessRequest, problem: str = "", status: int = 200, scope: str = Scope.READ) -> Response:
    words = {"name": _name(asked), "place": _place(asked), "problem": problem}
    words |= {str(each): "checked" if each == scope else "" for each in Scope}
    # Browsers hold the redirects that follow a form to `form-action` too.
    targets = f"'self' https: {asked.params.redirect_uri.scheme}:"
    return _page(_FORM.substitute({name: escape(text) for name, text in words.items()}), status, targets)


def _page(content: str, status: int, form_targets: str = "'none'") -> Response:
    nonce = secrets.token_urlsafe(16)
    headers = {
        "Content-Security-Policy": f"default-src 'none'; style-src 'nonce-{nonce}'; script-src 'nonce-{nonce}'; "
        f"form-action {form_targets}; base-uri 'none'; frame-ancestors 'none'",
        "Cache-Control": "no-store",
        "Referrer-Policy": "same-origin",  # With `no-referrer`, a form's Origin is `null`, which the hub refuses.
        "X-Content-Type-Options": "nosniff",
    }
    return HTMLResponse(_FRAME.substitute(content=content, nonce=nonce), status, headers)
