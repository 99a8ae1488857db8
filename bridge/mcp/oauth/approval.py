"""The page on which the owner lets a client in, and picks its scope."""

import logging
import secrets
from html import escape
from importlib.resources import files
from string import Template

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from bridge.http.authentication import Authenticator
from bridge.mcp.oauth.provider import Petition, Provider
from hub.access import Scope, Source
from hub.audit import Audit
from hub.errors import StoreError

log = logging.getLogger(__name__)

_FRAME, _FORM = (
    Template(files(__package__).joinpath(name).read_text(encoding="utf-8")) for name in ("frame.html", "form.html")
)
_GONE = "<h1>This request has ended</h1><p>It was answered, or it expired. Connect again from your assistant.</p>"
_NOT_THE_OWNER = "That is not an admin token for the whole house."


class ApprovalPage:
    def __init__(self, provider: Provider, authenticator: Authenticator, audit: Audit) -> None:
        self._provider = provider
        self._authenticator = authenticator
        self._audit = audit

    async def show(self, request: Request) -> Response:
        petition = self._provider.petitions.get(request.query_params.get("request", ""))
        return _form(petition) if petition else _page(_GONE, 410)

    async def decide(self, request: Request) -> Response:
        form, key = await request.form(max_files=0), request.query_params.get("request", "")
        if not (petition := self._provider.petitions.get(key)):
            return _page(_GONE, 410)
        if form.get("decision") != "approve":
            self._provider.petitions.take(key)
            return RedirectResponse(self._provider.deny(petition), 303)
        owner = self._authenticator.admit(str(form.get("token", "")).strip(), Source.WEB)
        if not owner or owner.scope is not Scope.ADMIN or owner.limited:
            return _form(petition, _NOT_THE_OWNER, 403)
        if (scope := str(form.get("scope"))) not in tuple(Scope):
            return _form(petition, "Choose what it may do.", 400)
        self._provider.petitions.take(key)
        asked = {"client": _name(petition), "sent_to": _place(petition), "scope": scope}
        command = self._audit.begin(owner, "approve_client", asked)
        try:
            back = await self._provider.approve(petition, Scope(scope))
        except StoreError as error:
            await self._audit.conclude(command, "failed", {"reason": str(error)})
            return _page(f"<h1>It could not be stored</h1><p>{escape(str(error))}</p>", 503)
        await self._audit.conclude(command, "done", {})
        log.info("%s gave the %s scope to the OAuth client %r", owner.label, scope, _name(petition))
        return RedirectResponse(back, 303)


def _name(petition: Petition) -> str:
    return (petition.client.client_name or "An unnamed client")[:80]


def _place(petition: Petition) -> str:
    back = petition.params.redirect_uri
    return str(back.host) if back.scheme in ("http", "https") else f"the app that opens {back.scheme}: links"


def _form(petition: Petition, problem: str = "", status: int = 200) -> Response:
    words = {"name": _name(petition), "place": _place(petition), "problem": problem}
    # Browsers hold the redirects that follow a form to `form-action` too.
    targets = f"'self' https: {petition.params.redirect_uri.scheme}:"
    return _page(_FORM.substitute({name: escape(text) for name, text in words.items()}), status, targets)


def _page(content: str, status: int, form_targets: str = "'none'") -> Response:
    nonce = secrets.token_urlsafe(16)
    headers = {
        "Content-Security-Policy": f"default-src 'none'; style-src 'nonce-{nonce}'; form-action {form_targets}; "
        "base-uri 'none'; frame-ancestors 'none'",
        "Cache-Control": "no-store",
        "Referrer-Policy": "same-origin",  # With `no-referrer`, a form's Origin is `null`, which the hub refuses.
        "X-Content-Type-Options": "nosniff",
    }
    return HTMLResponse(_FRAME.substitute(content=content, nonce=nonce), status, headers)
