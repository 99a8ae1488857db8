"""Indigo's web server: requests and sockets, with its many ways to fail turned into the hub's few."""

import asyncio
import hashlib
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import httpx2
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidHandshake, InvalidURI
from websockets.uri import parse_uri

from adapters.indigo.incoming_redaction import scrub
from adapters.indigo.json_parsing import parse
from adapters.indigo.object_types import DEVICE, Raw
from adapters.indigo.settings import IndigoSettings
from hub.errors import KeyRefused, Offline, Rejected, Unanswered, unreachable

REQUEST_TIMEOUT = 25.0  # A plugin may hold up the whole web server for 20 s.
IDLE_PING = 45.0  # Proxies commonly drop a socket that is silent for a minute.
MAX_AT_ONCE = 6
MAX_FRAME_BYTES = 2**28
KEY_REFUSED = (
    "it refuses the key. Check `key`, and that 'Enable OAuth and API Key authentication' is on in Indigo's "
    "Start Local Server dialog"
)
_NO_CHECK_TIME = 0x200000  # OpenSSL's X509_V_FLAG_NO_CHECK_TIME, which `ssl` does not name.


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


class WebClient:
    """The client of one server. It is open while the controller is connected, and never sends a request twice."""

    def __init__(self, settings: IndigoSettings) -> None:
        self._settings = settings
        self._headers = {"Authorization": f"Bearer {settings.key.get_secret_value()}"}
        self._turns = asyncio.Semaphore(MAX_AT_ONCE)
        self._tls: ssl.SSLContext | None = None
        self._client: httpx2.AsyncClient | None = None

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        self._tls = await _tls_context(self._settings)
        async with httpx2.AsyncClient(
            base_url=self._settings.url,
            headers=self._headers,
            verify=self._tls or False,  # False only for plain HTTP, where it saves loading the authorities.
            trust_env=False,
            timeout=httpx2.Timeout(REQUEST_TIMEOUT, connect=5),
            # Indigo drops idle connections, and a command that meets a dead one cannot be sent again.
            limits=httpx2.Limits(keepalive_expiry=2),
        ) as self._client:
            yield

    async def feed(self, name: str) -> ClientConnection:
        place = parse_uri(url := f"ws{self._settings.url.removeprefix('http')}/v2/api/ws/{name}")
        opening = connect(
            url,
            # Given these, the library follows no redirect to another server, which would be sent the key.
            host=place.host,
            port=place.port,
            additional_headers=self._headers,
            ssl=self._tls,
            proxy=None,
            compression=None,
            max_size=MAX_FRAME_BYTES,
            open_timeout=REQUEST_TIMEOUT,
            ping_interval=self._settings.intervals.ping if name == DEVICE.feed else IDLE_PING,
            ping_timeout=REQUEST_TIMEOUT,
            close_timeout=1,
        )
        try:
            return await opening
        except ssl.SSLError:  # Some are ValueErrors too.
            raise
        except (ValueError, InvalidURI) as error:
            raise InvalidHandshake("it redirects elsewhere") from error

    async def command(self, message: str, **content: Any) -> Raw:
        """Commands go over HTTP, because only there does Indigo say whether it took one."""
        reply = await self.request("/v2/api/command", {"id": "lintel", "message": message} | content)
        if not isinstance(reply, dict):
            raise Unanswered("Indigo's answer made no sense.")
        return reply

    async def request(self, path: str, body: Raw | None = None, wanted: Callable[[Raw], bool] | None = None) -> Any:
        """GET, or POST a body, once. Objects that are not `wanted` may come back as None."""
        response, content = await self._exchange(path, body)
        if response.status_code == 401:
            raise KeyRefused(KEY_REFUSED)
        reply = await parse(content, wanted)
        if isinstance(reply, dict) and "error" in reply:
            raise Declined(response.status_code, reply)
        if response.is_client_error:
            raise Declined(response.status_code, {})
        if reply is None or not response.is_success:
            raise Unanswered(f"its answer (HTTP {response.status_code}) is not from Indigo's API. Check `url`")
        return reply

    async def _exchange(self, path: str, body: Raw | None) -> tuple[httpx2.Response, bytearray]:
        async with self._turns:
            if self._client is None or self._client.is_closed:
                raise Offline("Indigo is not connected.")
            try:
                async with self._client.stream("GET" if body is None else "POST", path, json=body) as response:
                    content = bytearray()  # Joining a long list at its end would hold it twice, and the loop too.
                    async for chunk in response.aiter_bytes():
                        content += chunk
                return response, content
            except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
                if _caused_by(error, ssl.SSLCertVerificationError):
                    raise await _distrust(self._settings) from None
                if _caused_by(error, ssl.SSLError):
                    raise Offline("it does not speak HTTPS at this address. Check http or https in `url`") from None
                raise Offline(unreachable(error)) from None
            except httpx2.RequestError as error:
                hint = "If this lasts, check http or https in `url`"
                raise Unanswered(f"it did not answer ({type(error).__name__}). {hint}") from None


async def _tls_context(settings: IndigoSettings) -> ssl.SSLContext | None:
    """Indigo's own certificate is self-signed, and checking is never switched off."""
    if settings.url.startswith("http:"):
        return None
    if not (settings.fingerprint or settings.certificate):
        return httpx2.create_ssl_context(trust_env=False)
    # One exact certificate says more than its names and dates, and Indigo's need not hold the name in use.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN | _NO_CHECK_TIME
    if settings.certificate:
        try:
            context.load_verify_locations(settings.certificate)
        except OSError as error:
            raise Offline(f"cannot use {settings.certificate} as a PEM certificate: {error.strerror}") from None
        return context
    shown = await _certificate(settings.url)
    if hashlib.sha256(shown).hexdigest() != settings.fingerprint:
        raise await _distrust(settings)
    context.load_verify_locations(cadata=shown)
    return context


async def _distrust(settings: IndigoSettings) -> Offline:
    fingerprint = hashlib.sha256(await _certificate(settings.url)).hexdigest()
    pinned = settings.fingerprint or settings.certificate
    return Offline(
        f"its certificate is {'not the one in the config' if pinned else 'not trusted'}. If it is the one in "
        f'Indigo\'s folder Web Assets/cert, set `fingerprint = "{fingerprint}"`'
    )


async def _certificate(url: str) -> bytes:
    parts = urlsplit(url)
    address = parts.hostname or "", parts.port or 443
    return ssl.PEM_cert_to_DER_cert(await asyncio.to_thread(ssl.get_server_certificate, address, timeout=5))


def _caused_by(error: BaseException | None, kind: type[BaseException]) -> bool:
    return error is not None and (isinstance(error, kind) or _caused_by(error.__cause__ or error.__context__, kind))
