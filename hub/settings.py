"""The parts of the configuration that the hub itself reads, and the building blocks for everyone else's."""

import os
from pathlib import Path
from typing import Annotated, ClassVar, Literal
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    AnyHttpUrl,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
)
from tzlocal import get_localzone

from hub.model import Kind, Role
from hub.secrets import remember_secret
from hub.times import Seconds
from hub.units import TemperatureUnit


class Settings(BaseModel):
    """A table of the config file. Validate it with `context={"folder": <the file's folder>}`."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, defer_build=True)


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


def _read_secret(given: object, info: ValidationInfo) -> str:
    if not isinstance(given, str):
        raise ValueError("write a secret in quotes")
    source, _, place = given.strip().partition(":")
    if source == "env":
        if place not in os.environ:
            raise ValueError(f"the environment variable {place} is not set. Set it, or use 'file:PATH'")
        given = os.environ[place]
    elif source == "file":
        path = _beside_config(Path(place), info)
        try:
            given = path.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise ValueError(f"cannot read {path}: {getattr(error, 'strerror', 'save it as UTF-8')}") from None
    if not (secret := given.strip()):
        raise ValueError("the secret is empty")
    remember_secret(secret)
    return secret


def _listed(given: object) -> object:
    return [given] if isinstance(given, str) else given


def _host_and_port(given: str) -> str:
    host, _, port = given.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise ValueError("write it as HOST:PORT, such as '127.0.0.1:8750'")
    return given


def _origin(given: str) -> str:
    url = AnyHttpUrl(given if "://" in given else f"https://{given}")
    if url.scheme != "https" and url.host not in ("localhost", "127.0.0.1", "[::1]"):
        raise ValueError("it must be HTTPS, such as 'https://house.example.org'")
    if url.path not in ("/", "/mcp", "/mcp/") or url.query or url.fragment or url.username:
        raise ValueError("give the hub a host name of its own, with no path, such as 'https://house.example.org'")
    return str(url).removesuffix(url.path or "")


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


ConfigPath = Annotated[Path, AfterValidator(_beside_config)]
Secret = Annotated[SecretStr, BeforeValidator(_read_secret)]
Address = Annotated[str, AfterValidator(_host_and_port)]
OneOrMany = BeforeValidator(_listed)
Words = Annotated[tuple[str, ...], OneOrMany]
SiteName = Annotated[str, Field(min_length=1, max_length=40)]


class ControllerSettings(Settings):
    """What every controller's table takes. An adapter adds its own keys."""

    is_own_site: ClassVar[bool] = False
    """Whether `site` defaults to the controller's name."""

    writes: Literal["off", "confirm", "on"] = Field("off", description="Whether commands may reach it.")
    site: SiteName | None = Field(
        None, description="The home that it belongs to, such as `cottage`; `home` is this one."
    )
    allow_deletes: bool = Field(False, description="Let an admin delete things on it, after a confirmation.")
    allow_code: bool = Field(False, description="Let an admin write and run code on it, after a confirmation.")


class Labels(Settings):
    """What people call an entity. Unlike rights, these can also be changed through a tool."""

    name: str | None = Field(None, description="Replaces the platform's name.")
    area: str | None = Field(None, description="Replaces the platform's area.")
    aliases: Words | None = Field(None, description="Other names for it.")
    tags: Words | None = Field(None, description="Words to select it by.")
    notes: str | None = Field(None, description="Free text, found by search.")
    sweep: bool | None = Field(None, description='`true` brings a switch into "everything"; `false` always spares it.')


class EntitySettings(Labels):
    """The table `[entities."ID"]`: labels, and what only the owner may say."""

    kind: Kind | None = Field(None, description="Replaces its kind in search and selections. Its fields stay.")
    role: Role | None = Field(None, description="What it is within its kind, such as `garage` or `heater`.")
    hidden: bool | None = Field(None, description="Keep it from every interface.")
    guarded: bool | Literal["always"] | None = Field(
        None, description="`true` guards all but off, close and lock; `always` guards those too; `false` lifts a guard."
    )
    unattended: Annotated[tuple[Literal["mqtt", "rules"], ...], OneOrMany] = Field(
        (), description="Interfaces that may pass its guard and its confirmation, with nobody there to say yes."
    )


class AreaSettings(Settings):
    """The table `[areas."NAME"]`."""

    floor: str | None = Field(None, description="The floor that it is on.")
    aliases: Words | None = Field(None, description="Other names. An area of such a name is merged into this one.")


class HubSettings(Settings):
    """The table `[hub]`."""

    listen: Address = Field("127.0.0.1:8750", description="Where MCP, the page and `/health` are served.")
    data_dir: ConfigPath | None = Field(None, description="Default: the system's folder for user data.")
    temperature_unit: TemperatureUnit = Field("C", description="The unit of every temperature read or written.")
    timezone: ZoneInfo = Field(default_factory=get_localzone, description="Default: this machine's.")
    latitude: float | None = Field(None, ge=-90, le=90, description="For sunrise and sunset.")
    longitude: float | None = Field(None, ge=-180, le=180, description="For sunrise and sunset.")
    public_url: Annotated[str, AfterValidator(_origin)] | None = Field(
        None, description="The HTTPS address of your proxy or tunnel. Turns OAuth on."
    )
    allowed_hosts: Words = Field((), description="Further host names by which clients reach the hub.")
    rule_scope: Literal["read", "write", "admin"] = Field("write", description="The scope of rules in the config.")
    calls_per_minute: int = Field(600, ge=1, description="For each token; ten times this for `admin`.")
    calls_per_day: int = Field(50_000, ge=1, description="For each token; ten times this for `admin`.")
    confirm_within: Seconds = Field(120, description="How long a confirmation stays valid, in seconds.")
    history_days: int = Field(400, ge=1, description="How long history is kept.")
    audit_days: int = Field(3650, ge=1, description="How long the audit log is kept.")
    full_history_days: int = Field(14, ge=1, description="After this, numbers are thinned to a few an hour.")
