"""How to reach a broker."""

import re
from pathlib import Path
from typing import Annotated, ClassVar, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hub.settings import ConfigPath, Secret, Settings
from hub.times import Seconds

_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
_OTHER_SPELLINGS = {"tcp": "mqtt", "ssl": "mqtts", "tls": "mqtts"}


class Endpoint(NamedTuple):
    """The parts of a broker's URL."""

    scheme: str
    host: str
    port: int
    path: str

    @classmethod
    def parse(cls, url: str) -> "Endpoint":
        if "@" in url:
            raise ValueError("keep the user and the password out of the URL. Use `username` and `password`")
        parts = urlsplit(url if "://" in url else f"mqtt://{url}")
        scheme = _OTHER_SPELLINGS.get(parts.scheme, parts.scheme)
        if scheme not in _PORTS or not parts.hostname:
            raise ValueError("write it as 'mqtt://HOST:1883', or with mqtts://, ws:// or wss://")
        return cls(scheme, parts.hostname, parts.port or _PORTS[scheme], parts.path or "/mqtt")

    @property
    def secure(self) -> bool:
        return self.scheme in ("mqtts", "wss")

    @property
    def websockets(self) -> bool:
        return self.scheme in ("ws", "wss")

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def _url(given: str) -> str:
    Endpoint.parse(given)
    return given


def _prefix(given: str) -> str:
    if not re.fullmatch(r"[\w-]{1,60}(/[\w-]{1,60}){0,4}", prefix := given.strip("/"), re.ASCII):
        raise ValueError("a prefix holds only letters, digits, _ and -, with / between levels, such as 'sites/barn'")
    return prefix


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


BrokerUrl = Annotated[str, AfterValidator(_url)]
Prefix = Annotated[str, AfterValidator(_prefix)]
PemFile = Annotated[ConfigPath, AfterValidator(_existing)]
Protocol = Annotated[Literal["5", "3.1.1"], BeforeValidator(lambda given: str(given).removesuffix(".0"))]


class BrokerSettings(Settings):
    """How to reach a broker, for the bridge and for a mount."""

    protocols_to_try: ClassVar[tuple[str, ...]] = ("5", "3.1.1")

    url: BrokerUrl | None = Field(None, description="The broker: `mqtt://`, `mqtts://`, `ws://` or `wss://`.")
    username: str | None = Field(None, description="The user name on the broker.")
    password: Secret | None = Field(None, description="That user's password.")
    ca_file: PemFile | None = Field(None, description="The authority to trust for TLS. Default: the system's.")
    cert_file: PemFile | None = Field(None, description="A client certificate, in PEM.")
    key_file: PemFile | None = Field(None, description="Its unencrypted key, if that is not in `cert_file`.")
    protocol: Protocol | None = Field(None, description="`5` or `3.1.1`. Default: one that the broker takes.")
    qos: Literal[0, 1, 2] = Field(0, description="The quality of service of commands, and of all else but events.")
    keepalive: Seconds = Field(20, ge=2, le=3600, description="How long a connection may be silent before a ping.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.password and not self.username:
            raise ValueError("a `password` needs a `username`")
        if self.key_file and not self.cert_file:
            raise ValueError("a `key_file` needs a `cert_file`")
        if (self.ca_file or self.cert_file) and not (self.url and Endpoint.parse(self.url).secure):
            raise ValueError("certificates are for TLS. Start `url` with mqtts:// or wss://")
        return self
