"""Which certificate to trust. Indigo's own is self-signed, and checking is never switched off."""

import asyncio
import hashlib
import ssl
from urllib.parse import urlsplit

from adapters.indigo.settings import IndigoSettings
from hub.errors import Offline

_NO_CHECK_TIME = 0x200000  # OpenSSL's X509_V_FLAG_NO_CHECK_TIME, which `ssl` does not name.


async def tls_context(settings: IndigoSettings) -> ssl.SSLContext | None:
    if settings.url.startswith("http:"):
        return None
    if not (settings.fingerprint or settings.certificate):
        import httpx2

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
        raise await distrust(settings)
    context.load_verify_locations(cadata=shown)
    return context


async def distrust(settings: IndigoSettings) -> Offline:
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
