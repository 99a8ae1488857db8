"""Webhooks: signed JSON, sent only to an address that the policy has just passed."""

import asyncio
import hmac
import socket
import ssl
import time
from functools import cache
from urllib.parse import urlsplit

import msgspec

from bridge.notify.channel_protocol import Channel, Delivery, Undelivered
from bridge.notify.webhook_policy import Destination, WebhookSettings, check_addresses, check_url
from hub.errors import Refused

REQUEST_TIMEOUT = 10.0
MAX_ADDRESSES = 4
_WORTH_REPEATING = (408, 425, 429)


class Hook(msgspec.Struct, frozen=True):
    """A stored webhook, with its signing key."""

    url: str
    key: str
    made_by: str

    @property
    def origin(self) -> str:
        """All that is shown of the URL, since its path is often a secret."""
        return urlsplit(self.url)._replace(path="", query="", fragment="").geturl()


class Webhook(Channel):
    """The channel that posts to one stored webhook."""

    kind = "webhook"
    for_people = False

    def __init__(self, hook: Hook, settings: WebhookSettings) -> None:
        self._hook = hook
        self._settings = settings

    async def send(self, delivery: Delivery) -> None:
        import httpx2

        try:
            destination, addresses = await resolve_allowed(self._hook.url, self._settings)
        except Refused as refusal:
            raise Undelivered(str(refusal)) from None
        body = msgspec.json.encode({"id": delivery.id} | msgspec.structs.asdict(delivery.notice))
        url, now = httpx2.URL(self._hook.url), str(int(time.time()))
        signature = hmac.new(self._hook.key.encode(), f"{now}.".encode() + body, "sha256").hexdigest()
        headers = {
            "Host": url.netloc.decode(),
            "Content-Type": "application/json",
            "X-Lintel-Timestamp": now,
            "X-Lintel-Signature": f"sha256={signature}",
        }
        # No proxy and no redirect: either would lead to an address that nobody has checked.
        trust, extensions = await asyncio.to_thread(_trust), {"sni_hostname": destination.host}
        async with httpx2.AsyncClient(verify=trust, trust_env=False, timeout=REQUEST_TIMEOUT) as client:
            for address in addresses:
                pinned = url.copy_with(host=address)
                try:
                    async with (
                        asyncio.timeout(3 * REQUEST_TIMEOUT),
                        client.stream("POST", pinned, content=body, headers=headers, extensions=extensions) as answer,
                    ):
                        _accept(answer.status_code)
                        return
                except (httpx2.HTTPError, TimeoutError) as error:
                    if address == addresses[-1] or not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
                        raise Undelivered(f"{destination.host}: {str(error) or 'no answer in time'}.") from None


async def resolve_allowed(url: str, settings: WebhookSettings) -> tuple[Destination, list[str]]:
    """Return the addresses to connect to, or raise `Refused`."""
    destination = check_url(url, settings)
    try:
        lookup = asyncio.get_running_loop().getaddrinfo(destination.host, destination.port, type=socket.SOCK_STREAM)
        addresses = list(dict.fromkeys(str(found[4][0]) for found in await asyncio.wait_for(lookup, REQUEST_TIMEOUT)))
    except (OSError, UnicodeError):
        raise Refused(f"The name {destination.host} cannot be looked up. Check its spelling.") from None
    check_addresses(destination, addresses, settings)
    return destination, addresses[:MAX_ADDRESSES]


def _accept(status: int) -> None:
    if status >= 300:
        note = " Redirects are not followed." if status < 400 else ""
        raise Undelivered(f"It answered {status}.{note}", final=status < 500 and status not in _WORTH_REPEATING)


@cache
def _trust() -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()
