"""The page's requests about family members, and their links as QR codes."""

import asyncio
import socket
from contextlib import suppress
from ipaddress import ip_address
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct
from starlette.requests import Request

from bridge.web.family_members import FamilyMembers
from bridge.web.sessions import Sessions
from hub.access import Caller, Scope
from hub.errors import Refused
from hub.settings import split_address

T = TypeVar("T")
Label = Annotated[str, Meta(min_length=1, max_length=100)]


class NewLink(Struct, forbid_unknown_fields=True):
    """A request for a link."""

    address: Annotated[str, Meta(max_length=200)]
    """The hub's, as the phone reaches it."""

    def __post_init__(self) -> None:
        parts = urlsplit(self.address)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise ValueError("Give the hub's address, such as http://192.168.1.20:8750")
        self.address = f"{parts.scheme}://{parts.netloc}"


class NewMember(NewLink):
    """A request for a member and their first link."""

    name: Label
    scope: Scope
    areas: Annotated[list[Label], Meta(max_length=200)] = []
    days: Annotated[float, Meta(gt=0, le=3660)] | None = None


class SignInLinks:
    """Translates between the page and `FamilyMembers`, which checks who is asking."""

    def __init__(self, members: FamilyMembers, sessions: Sessions, listen: str) -> None:
        self._members = members
        self._sessions = sessions
        self._listen = listen

    async def show(self, caller: Caller, request: Request) -> dict[str, Any]:
        listed = [shown | {"browsers": self._sessions.count(member)} for member, shown in self._members.listed(caller)]
        return {"members": listed, "address": self._address_for_phones(request)}

    async def add(self, caller: Caller, request: Request) -> dict[str, Any]:
        asked = _read(await request.body(), NewMember)
        await self._members.add(caller, asked.name, asked.scope, asked.areas, asked.days)
        return await self._link(caller, asked.name, asked.address)

    async def renew(self, caller: Caller, request: Request) -> dict[str, Any]:
        return await self._link(caller, request.path_params["name"], _read(await request.body(), NewLink).address)

    async def revoke(self, caller: Caller, request: Request) -> dict[str, Any]:
        await self._members.revoke(caller, request.path_params["name"])
        return {}

    async def _link(self, caller: Caller, name: str, address: str) -> dict[str, Any]:
        secret, expires = await self._members.new_link(caller, name)
        link = f"{address}/#token={secret}"
        return {"name": name, "link": link, "expires": expires, "qr": await asyncio.to_thread(_qr_code, link)}

    def _address_for_phones(self, request: Request) -> str | None:
        """Return the hub's address on the local network, or nothing if only this computer reaches it."""
        import psutil

        host, _ = split_address(self._listen)
        if host in ("0.0.0.0", "::"):
            own = (each for nic in psutil.net_if_addrs().values() for each in nic if each.family == socket.AF_INET)
            # Home networks are mostly 192.168, and containers' mostly 172.
            usable = (each.address for each in own if not each.address.startswith(("127.", "169.254.")))
            host = min(usable, key=lambda each: (not each.startswith("192.168."), each.startswith("172.")), default="")
        if not host or _is_loopback(host):
            return None
        return f"http://{f'[{host}]' if ':' in host else host}:{request.scope['server'][1]}"


def _qr_code(text: str) -> list[str]:
    """Return its rows, with `1` for dark."""
    import segno

    return ["".join(map(str, row)) for row in segno.make_qr(text, error="m").matrix]


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _read(body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refused(f"{str(error)[:200]}.") from None
