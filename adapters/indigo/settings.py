"""The `[indigo.NAME]` table."""

import re
from typing import Annotated, NamedTuple
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, model_validator

from hub.settings import ConfigPath, ControllerSettings, Secret
from hub.times import Seconds
from hub.units import TemperatureUnit

_SCHEMES = {"http": "http", "ws": "http", "https": "https", "wss": "https"}
PORT = 8176
_REFLECTOR = ".indigodomo.net"
_ON_THE_LAN = re.compile(r"[^.]+(\.local)?|[\d.]+")


def _base_url(given: str) -> str:
    if "://" not in given and given.rstrip("/").endswith(_REFLECTOR):
        given = f"https://{given}"
    parts = urlsplit(given)
    if parts.scheme not in _SCHEMES or not parts.hostname:
        raise ValueError("begin it with http:// or https://, as Indigo's server is set: 'http://mac.local:8176'")
    if parts.username or parts.query:
        raise ValueError("leave names, passwords and keys out of the address, and put the API key in `key`")
    port = f":{PORT}" if parts.port is None and _ON_THE_LAN.fullmatch(parts.hostname) else ""
    path = re.sub(r"/(v2/api.*|index\.html)?$", "", parts.path)
    return f"{_SCHEMES[parts.scheme]}://{parts.netloc}{port}{path}"


def _sha256(given: str) -> str:
    digits = re.sub(r"[:\s]", "", given.rpartition("=")[2]).lower().removeprefix("sha256")
    if not re.fullmatch(r"[0-9a-f]{64}", digits):
        raise ValueError("write the certificate's SHA-256 fingerprint: 64 hex digits, with or without colons")
    return digits


class Intervals(NamedTuple):
    """How often Indigo is asked for objects while nothing happens."""

    poll: float
    """Seconds between polls of folders, and of shown objects that no feed reports."""
    polls_per_listing: int
    """Whole lists are large, and needed only to find new objects that have Remote Display off."""
    polls_per_companion_check: int
    ping: float
    """Seconds between pings of the device feed. A Mac that restarted without closing its sockets resets the next."""


LOCAL, METERED = Intervals(30, 10, 10, 4), Intervals(300, 72, 1, 20)


class IndigoSettings(ControllerSettings):
    """The config of one Indigo server."""

    url: Annotated[str, AfterValidator(_base_url)] = Field(
        description="Indigo's web server, such as `http://mac.local:8176`, or its reflector."
    )
    key: Secret = Field(description="An API key or a local secret.")
    fingerprint: Annotated[str, AfterValidator(_sha256)] | None = Field(
        None, description="Trust only the certificate with this SHA-256 fingerprint."
    )
    certificate: ConfigPath | None = Field(None, description="Trust only the server certificate in this PEM file.")
    companion_secret: Secret | None = Field(None, description="Turns on the use of the companion plugin.")
    temperature_unit: TemperatureUnit | None = Field(None, description="Of devices that do not show their unit.")
    temperature_units: dict[int, TemperatureUnit] = Field({}, description="By Indigo's device id; beats what it shows.")
    timezone: ZoneInfo | None = Field(None, description="The Mac's. Default: the hub's.")
    show_undisplayed: bool = Field(False, description="Also show objects whose Remote Display is off in Indigo.")
    poll_interval: Annotated[Seconds, Field(gt=0)] | None = Field(
        None, description="How often to ask for what Indigo does not push. Default: 30 seconds, or 300 if `metered`."
    )
    metered: bool | None = Field(None, description="Keep traffic low. Default: true through Indigo's reflector.")

    @property
    def is_metered(self) -> bool:
        return (urlsplit(self.url).hostname or "").endswith(_REFLECTOR) if self.metered is None else self.metered

    @property
    def intervals(self) -> Intervals:
        usual = METERED if self.is_metered else LOCAL
        return usual._replace(poll=self.poll_interval or usual.poll)

    @model_validator(mode="after")
    def _trust_fits(self) -> "IndigoSettings":
        if self.fingerprint and self.certificate:
            raise ValueError("give `fingerprint` or `certificate`, not both")
        if (self.fingerprint or self.certificate) and not self.url.startswith("https:"):
            raise ValueError("a certificate protects nothing over http://. Use https:// in `url`")
        return self
