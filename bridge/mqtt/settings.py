"""The `[mqtt]` table."""

from ipaddress import ip_address
from typing import Self

from pydantic import Field, model_validator

from adapters.mqtt_shared.settings import BrokerSettings, Prefix
from hub.access import Caller, Scope, Source
from hub.settings import Address, split_address


class MqttSettings(BrokerSettings):
    """Where the broker is, and what MQTT may do."""

    enabled: bool = Field(True, description="`false` turns MQTT off, the embedded broker included.")
    listen: Address = Field(
        "127.0.0.1:1883",
        description="Where the embedded broker listens, if there is no `url`. Beyond loopback it needs a `password`.",
    )
    prefix: Prefix = Field("lintel", description="The start of every topic. Each hub on a broker needs its own.")
    scope: Scope = Field(Scope.WRITE, description="The scope of commands by MQTT. `read` refuses them all.")
    discovery: bool = Field(False, description="Announce the entities to Home Assistant.")
    discovery_prefix: Prefix = Field("homeassistant", description="Where Home Assistant looks for announcements.")

    @property
    def caller(self) -> Caller:
        return Caller(name="mqtt", source=Source.MQTT, scope=self.scope)

    @model_validator(mode="after")
    def _safe_to_embed(self) -> Self:
        if self.url or not self.enabled:
            return self
        if not self.password and not _is_loopback(split_address(self.listen)[0]):
            raise ValueError("anyone on the network could command the house. Set a `username` and a `password`")
        if self.username and not self.password:
            raise ValueError("a `username` on the embedded broker needs a `password`")
        if self.protocol == "5":
            raise ValueError("the embedded broker speaks MQTT 3.1.1 only. Remove `protocol`, or give a broker's `url`")
        return self


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
