"""Indigo's web server: requests and sockets, with its many ways to fail turned into the hub's few."""

import asyncio
import json
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from websockets.asyncio.client import ClientConnection, connect

from adapters.indigo.families import Raw
from adapters.indigo.privacy import scrub
from adapters.indigo.settings import IndigoSettings
from adapters.indigo.trust import distrust, tls_context
from hub.errors import KeyRefused, Offline, Rejected, Unanswered

PATIENCE = 25.0  # A plugin may hold up the whole web server for 20 s.
MAX_AT_ONCE = 6
LARGEST_FRAME = 2**28
KEY_REFUSED = (
    "it refuses the key. Check `key`, and that 'Enable OAuth and API Key authentication' is on in Indigo's "
    "Start Local Server dialog"
)


class Declined(Rejected):
    """Indigo answered with an error."""

    def __init__(self, status: int, body: Raw) -> None:
        # Its other keys can echo the request or hold a traceback.
        problems = body.get("validationErrors")
        listed = "; ".join(f"{name}: {why}" for name, why in problems.items()) if isinstance(problems, dict) else ""
        reason = listed or body.get("description") or body.get("error") or f"HTTP {status}"
        super().__init__(f"Indigo refused it: {scrub(str(reason))[:500]}")
        self.status = status
        self.code = str(body.get("error"))


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        return exc  # Following it would take the key to wherever it points.


class Web:
    """Open while the controller is connected."""

    def __init__(self, settings: IndigoSettings) -> None:
        self._settings = settings
        self._headers = {"Authorization": f"Bearer {settings.key.get_secret_value()}"}
        self._turns = asyncio.Semaphore(MAX_AT_ONCE)
        self._tls: ssl.SSLContext | None = None
        self._client: httpx2.AsyncClient | None = None

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        self._tls = await tls_context(self._settings)
        async with httpx2.AsyncClient(
            base_url=self._settings.url,
            headers=self._headers,
            verify=self._tls or False,  # False only for plain HTTP, where it saves loading the authorities.
            trust_env=False,
            timeout=httpx2.Timeout(PATIENCE, connect=5),
            # Indigo drops idle connections, and a command that meets a dead one cannot be sent again.
            limits=httpx2.Limits(keepalive_expiry=2),
        ) as self._client:
            yield

    async def feed(self, name: str) -> ClientConnection:
        return await _Connect(
            f"ws{self._settings.url.removeprefix('http')}/v2/api/ws/{name}",
            additional_headers=self._headers,
            ssl=self._tls,
            proxy=None,
            compression=None,
            max_size=LARGEST_FRAME,
            open_timeout=PATIENCE,
            ping_interval=4,  # A Mac that restarted without closing its sockets resets the next ping.
            ping_timeout=PATIENCE,
            close_timeout=1,
        )

    async def command(self, message: str, **content: Any) -> Raw:
        """Commands go over HTTP, because only there does Indigo say whether it took one."""
        reply = await self.request("/v2/api/command", {"id": "lintel", "message": message} | content)
        if not isinstance(reply, dict):
            raise Unanswered("Indigo's answer made no sense.")
        return reply

    async def request(self, path: str, body: Raw | None = None) -> Any:
        """GET, or POST a body, once."""
        response = await self._exchange(path, body)
        if response.status_code == 401:
            raise KeyRefused(KEY_REFUSED)
        try:
            # Indigo writes with Python's `json`, whose NaN a stricter parser would refuse, with all around it.
            reply = json.loads(response.content)
        except (ValueError, RecursionError):
            reply = None
        if isinstance(reply, dict) and "error" in reply:
            raise Declined(response.status_code, reply)
        if response.is_client_error:
            raise Declined(response.status_code, {})
        if reply is None or not response.is_success:
            raise Unanswered(f"its answer (HTTP {response.status_code}) is not from Indigo's API. Check `url`")
        return reply

    async def _exchange(self, path: str, body: Raw | None) -> httpx2.Response:
        async with self._turns:
            if self._client is None or self._client.is_closed:
                raise Offline("Indigo is not connected.")
            try:
                return await self._client.request("GET" if body is None else "POST", path, json=body)
            except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
                if _caused_by(error, ssl.SSLCertVerificationError):
                    raise await distrust(self._settings) from None
                hint = "Check `url`, http or https included, and that Indigo's server is running"
                raise Offline(f"cannot reach it ({str(error) or 'no answer'}). {hint}") from None
            except httpx2.RequestError as error:
                hint = "If this lasts, check http or https in `url`"
                raise Unanswered(f"it did not answer ({type(error).__name__}). {hint}") from None


def _caused_by(error: BaseException | None, kind: type[BaseException]) -> bool:
    return error is not None and (isinstance(error, kind) or _caused_by(error.__cause__ or error.__context__, kind))
