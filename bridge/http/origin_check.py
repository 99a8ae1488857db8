"""Keeps other sites' pages out: they can make a browser call the hub, also under a name that they control."""

import socket
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from hub.settings import HubSettings


class OriginCheck:
    """Refuses a request whose `Host` or `Origin` is not the hub's."""

    def __init__(self, app: ASGIApp, home: Callable[[], HubSettings]) -> None:
        self._app = app
        self._home = home

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, home = Headers(scope=scope), self._home()
        objection = _objection(headers.get("host", ""), headers.get("origin"), home.allowed_hosts, home.public_url)
        await (JSONResponse({"error": objection}, 403) if objection else self._app)(scope, receive, send)


@lru_cache(maxsize=64)
def _objection(host: str, origin: str | None, allowed_hosts: tuple[str, ...], public_url: str | None) -> str | None:
    machine = socket.gethostname().lower().removesuffix(".local")
    public = urlsplit(public_url or "")
    names = {"localhost", machine, f"{machine}.local", public.hostname, *map(str.lower, allowed_hosts)}
    if not _is_ours(host, names):
        return "The hub does not answer to that host name. The owner can add it to `allowed_hosts` under [hub]."
    # Behind a proxy the scheme is not ours to see, but the public address names its own.
    own = () if host.lower() == public.netloc else (f"http://{host}".lower(), f"https://{host}".lower())
    if origin is not None and origin.lower() not in (*own, public_url):
        return "Pages of other sites may not call the hub."
    return None


def _is_ours(host: str, names: set[str | None]) -> bool:
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        # An address in digits cannot be rebound to us the way a name can.
        return name in names or bool(ip_address(name))
    return False
