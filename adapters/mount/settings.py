"""A `[mount.NAME]` table."""

from pydantic import Field

from adapters.mqtt_shared.settings import BrokerSettings, BrokerUrl, Prefix
from hub.settings import ControllerSettings


class MountSettings(BrokerSettings, ControllerSettings):
    """The table `[mount.NAME]`."""

    is_own_site = True
    protocols_to_try = ("3.1.1", "5")  # It needs nothing of 5, and paho reads that a fifth more slowly.

    url: BrokerUrl = Field(description="The broker that the other hub is on: `mqtt://`, `mqtts://`, `ws://`, `wss://`.")
    prefix: Prefix = Field(description="The other hub's `prefix`.")
