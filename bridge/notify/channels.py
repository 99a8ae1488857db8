"""The channels of the config: Pushover, e-mail and any other address that apprise knows."""

import asyncio
import math
import secrets
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from msgspec.structs import replace

from bridge.notify.channel_protocol import Channel, Delivery, Undelivered
from bridge.notify.settings import AppriseSettings, ChannelSettings, EmailSettings, PushoverSettings
from hub.notifications import Notice, Occasion

SEND_TIMEOUT = 120.0
MAX_RINGS = 50
"""Pushover stops an emergency after this many, whatever its `expire`."""
EMERGENCY, HIGH, NORMAL = 2, 1, 0


class Pushover(Channel):
    """A Pushover user or group."""

    kind = "pushover"
    max_body = 1024
    max_title = 250
    retry_refused_after = math.inf  # Pushover blocks senders that repeat what got a 4xx.

    def __init__(self, settings: PushoverSettings) -> None:
        self._settings = settings
        self.rings_for = settings.expire if settings.priority == EMERGENCY else 0

    async def send(self, delivery: Delivery) -> None:
        settings, notice = self._settings, delivery.notice
        fields: dict[str, object] = {"sound": settings.sound, "device": ",".join(settings.device) or None}
        if delivery.rings:
            retry = math.ceil(max(settings.retry, settings.expire / MAX_RINGS))
            fields |= {"priority": EMERGENCY, "retry": retry, "expire": int(settings.expire)}
            fields["tags"] = delivery.id
        elif notice.occasion is Occasion.ALL_CLEAR:
            fields |= {"priority": min(settings.priority, NORMAL), "sound": None}
        else:
            fields["priority"] = HIGH if notice.urgent else min(settings.priority, HIGH)
        title = _cut(": ".join(filter(None, (settings.title, notice.title))), self.max_title)
        await self._post("messages", replace(notice, title=title, body=_cut(notice.body, self.max_body)), fields)

    async def silence(self, delivery_id: str) -> None:
        nothing = dict.fromkeys(("user", "title", "message"))
        notice = Notice(occasion=Occasion.MESSAGE, title="", body="cancel", at=0)
        await self._post(f"receipts/cancel_by_tag/{delivery_id}", notice, nothing)

    async def _post(self, path: str, notice: Notice, fields: Mapping[str, object]) -> None:
        def post() -> None:
            from bridge.notify.apprise_services import post_to_pushover

            keys = self._settings.user_key.get_secret_value(), self._settings.token.get_secret_value()
            post_to_pushover(*keys, f"{self._settings.api_url.rstrip('/')}/1/{path}.json", notice, fields)

        await _on_a_thread(post)


class Email(Channel):
    """Plain-text mail through one SMTP server."""

    kind = "email"

    def __init__(self, settings: EmailSettings) -> None:
        self._settings = settings
        self.recipients = list(dict.fromkeys(settings.to))

    async def send(self, delivery: Delivery) -> None:
        def send() -> None:
            from bridge.notify.apprise_services import send_mail

            settings, (security, port) = self._settings, self._settings.connection
            send_mail(
                delivery.notice,
                settings.username,
                settings.password.get_secret_value() if settings.password else None,
                smtp_host=settings.host,
                port=port,
                secure_mode="insecure" if security == "none" else security,
                verify=settings.verify,
                from_addr=settings.sender,
                targets=[delivery.to],
            )

        await _on_a_thread(send)


class AppriseAddress(Channel):
    """Any other service that apprise knows."""

    kind = "apprise"

    def __init__(self, settings: AppriseSettings) -> None:
        self._url = settings.url

    async def send(self, delivery: Delivery) -> None:
        def send() -> None:
            from bridge.notify.apprise_services import send_to_url

            send_to_url(self._url.get_secret_value(), delivery.notice)

        await _on_a_thread(send)


_CHANNELS: Mapping[str, Callable[[Any], Channel]] = {each.kind: each for each in (Pushover, Email, AppriseAddress)}


def open_channels(settings: Mapping[str, ChannelSettings]) -> dict[str, Channel]:
    return {name: _CHANNELS[each.type](each) for name, each in settings.items()}


async def send_tests(channels: Mapping[str, Channel]) -> dict[str, str | None]:
    """Return each channel's error, or None. The test goes past the outbox, so that the answer is the service's own."""
    return dict(zip(channels, await asyncio.gather(*map(_send_test, channels, channels.values())), strict=True))


async def _send_test(name: str, channel: Channel) -> str | None:
    body = f"This is a test. The channel '{name}' works."
    notice, errors = Notice(occasion=Occasion.MESSAGE, title="Lintel test", body=body, at=time.time()), []
    for recipient in channel.recipients:
        try:
            await channel.send(Delivery(secrets.token_hex(8), notice, recipient))
        except Undelivered as error:
            errors.append(str(error))
    return " ".join(dict.fromkeys(errors)) or None


async def _on_a_thread(work: Callable[[], None]) -> None:
    """On one of its own: in a shared pool, a server that hangs would hold up other channels and the store's reads."""
    thread = ThreadPoolExecutor(1, "notify")
    try:
        await asyncio.wait_for(asyncio.get_running_loop().run_in_executor(thread, work), SEND_TIMEOUT)
    except TimeoutError:
        raise Undelivered("It did not answer in time.") from None
    except Undelivered:
        raise
    except Exception as error:  # apprise has a hundred plugins, and each has its own ways to fail.
        raise Undelivered(f"{type(error).__name__}: {error}") from error
    finally:
        thread.shutdown(wait=False)


def _cut(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[: max_length - 1] + "…"
