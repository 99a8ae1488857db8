"""A `[larnitech.NAME]` table."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from hub.settings import ControllerSettings, Secret
from hub.times import Seconds

LAN_PORT, CLOUD_PORT = 2041, 8443
CLOUD = ".in.larnitech.com"


def socket_url(given: str, port: int = LAN_PORT) -> str:
    """Complete an address as people type it: the scheme, the port and the path are all optional."""
    parts = urlsplit(given if "://" in given else f"//{given}")
    if parts.scheme not in ("", "ws", "wss"):
        raise ValueError(f"API2 is a WebSocket: write 'ws://HOST:{LAN_PORT}/api', or only the host")
    if not parts.hostname or " " in parts.netloc or "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError(f"write it as 'ws://HOST:{LAN_PORT}/api'. The API key goes in `key`")
    cloud = parts.hostname.endswith(CLOUD)
    scheme = parts.scheme or ("wss" if cloud else "ws")
    place = parts.netloc.rstrip(":")
    if parts.port is None and (cloud or scheme == "ws"):
        place += f":{CLOUD_PORT if cloud else port}"
    return f"{scheme}://{place}{parts.path.rstrip('/') or '/api'}"


def _usable(given: str) -> str:
    socket_url(given)
    return given


Place = Annotated[str, AfterValidator(_usable)]


class LarnitechSettings(ControllerSettings):
    """The config of one Larnitech controller."""

    url: Place | None = Field(None, description="On the LAN: `ws://HOST:2041/api`. Give this, `host` or `serial`.")
    host: Place | None = Field(None, description="On the LAN: the controller's name or address.")
    port: int = Field(LAN_PORT, ge=1, le=65535, description="With `host`. See LT Setup > General > API.")
    serial: str | None = Field(
        None, pattern=r"^[A-Za-z0-9-]{1,63}$", description="Through the cloud: the serial in LT Setup > General."
    )
    key: Secret = Field(description="From LT Setup > Security > Show API key.")
    motion_threshold: float = Field(15, ge=0, lt=100, description="A motion sensor's level above this is motion.")
    timeout: Seconds = Field(15, gt=0, le=60, description="How long a reply may take before the hub reconnects.")
    keep_alive: Annotated[Seconds, Field(gt=0, le=120)] | None = Field(
        None, description="How often the connection is tested. Default: 4 seconds, or 30 through the cloud."
    )
    resync: Seconds = Field(120, gt=0, description="How often to look for added, renamed and removed devices.")

    @model_validator(mode="after")
    def _one_way_in(self) -> Self:
        if sum(map(bool, (self.url, self.host, self.serial))) != 1:
            raise ValueError("give exactly one of `url` or `host` (on the LAN) and `serial` (through the cloud)")
        return self

    @property
    def tested_every(self) -> float:
        """A controller that lost power closes no socket, so only a request shows that it has come back."""
        return self.keep_alive or (30 if CLOUD in self.address else 4)

    @property
    def address(self) -> str:
        return socket_url(self.url or self.host or f"{self.serial}{CLOUD}", self.port)
