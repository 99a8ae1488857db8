"""Tries channels directly, past the outbox, so that the answer is the service's own."""

import asyncio
import secrets
import time
from collections.abc import Mapping

from bridge.config.loading import Config
from bridge.notify.channel_protocol import Channel, Delivery, Undelivered
from bridge.notify.channels import open_channels
from hub.notifications import Notice, Occasion


async def try_channels(config: Config) -> dict[str, str | None]:
    """Send a test message through each channel of the config. Return each one's error, or None. Needs no hub."""
    return await try_each(open_channels(config.alerting.channels))


async def try_each(channels: Mapping[str, Channel]) -> dict[str, str | None]:
    return dict(zip(channels, await asyncio.gather(*map(_try, channels, channels.values())), strict=True))


async def _try(name: str, channel: Channel) -> str | None:
    body = f"This is a test. The channel '{name}' works."
    notice, errors = Notice(occasion=Occasion.MESSAGE, title="Lintel test", body=body, at=time.time()), []
    for recipient in channel.recipients:
        try:
            await channel.send(Delivery(secrets.token_hex(8), notice, recipient))
        except Undelivered as error:
            errors.append(str(error))
    return " ".join(dict.fromkeys(errors)) or None
