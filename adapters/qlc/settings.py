"""The `[qlc.<name>]` table of the config."""

from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from hub.settings import ConfigPath, ControllerSettings, OneOrMany, Secret, Settings

DeclaredRole = Literal[
    "dimmer", "red", "green", "blue", "white", "warm", "cool", "amber", "uv", "lime", "indigo", "cyan", "magenta",
    "yellow", "strobe", "smoke", "laser", "other",
]  # fmt: skip
_SCHEMES = {"http": "http", "ws": "http", "https": "https", "wss": "https"}


def _origin(given: str) -> str:
    parts = urlsplit(given if "://" in given else f"http://{given}")
    if parts.scheme not in _SCHEMES or not parts.hostname or " " in parts.netloc:
        raise ValueError("write it as 'http://HOST:9999'")
    if "@" in parts.netloc:
        raise ValueError("give the name and the password as `username` and `password`, not in the address")
    if parts.path.rstrip("/") not in ("", "/qlcplusWS", "/simpleDesk"):
        raise ValueError("QLC+ is served at the root of its host. Leave out the path")
    scheme = _SCHEMES[parts.scheme]
    return f"{scheme}://{parts.netloc}{':9999' if parts.port is None and scheme == 'http' else ''}"


def _folder(path: Path) -> Path:
    if not path.is_dir():
        raise ValueError(f"{path} is not a folder. Name the one that holds the .qxf files")
    return path


class DeclaredFixture(Settings):
    """A fixture that no workspace file describes."""

    name: str = Field(min_length=1, description="What to call it.")
    area: str | None = Field(None, description="Where it is.")
    universe: int = Field(1, ge=1, description="Counted from 1, as QLC+ shows it.")
    address: int = Field(ge=1, le=512, description="Its first channel, counted from 1.")
    channels: tuple[DeclaredRole, ...] = Field((), description="What each of its channels does, in order.")
    manufacturer: str = Field("", description="With `model`, names a definition in place of `channels`.")
    model: str = Field("", description="As in the definition.")
    mode: str = Field("", description="As in the definition. May be left out if there is only one.")

    @model_validator(mode="after")
    def _described_once(self) -> Self:
        if bool(self.channels) == bool(self.manufacturer and self.model):
            raise ValueError("give either `channels`, or `manufacturer` and `model`")
        if self.address + len(self.channels) > 513:
            raise ValueError("its channels run past 512, the end of the universe")
        return self


class QlcSettings(ControllerSettings):
    """One QLC+, and where its files are."""

    url: Annotated[str, AfterValidator(_origin)] = Field(description="QLC+'s web interface. The port defaults to 9999.")
    username: str | None = Field(None, description="For a QLC+ started with `--web-auth`.")
    password: Secret | None = Field(None, description="That user's password.")
    workspace: ConfigPath | None = Field(
        None, description="The `.qxw` file that QLC+ runs, or a copy of it.", json_schema_extra={"ask": True}
    )
    definitions: Annotated[tuple[Annotated[ConfigPath, AfterValidator(_folder)], ...], OneOrMany] = Field(
        (), description="Folders of `.qxf` files, searched before those that QLC+ installed on this machine."
    )
    areas_from_groups: bool = Field(True, description="Take a fixture's area from the smallest group that holds it.")
    fixtures: tuple[DeclaredFixture, ...] = Field((), description="Fixtures that the workspace file does not give.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise ValueError("give both `username` and `password`, or neither")
        if len({(each.universe, each.address) for each in self.fixtures}) < len(self.fixtures):
            raise ValueError("two of the `fixtures` have the same universe and address")
        return self
