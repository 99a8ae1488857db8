"""The installed adapters. Light enough for the command line's help."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Any

from bridge.config.files import ConfigFiles
from hub.errors import look_up

if TYPE_CHECKING:
    from hub.adapter import Adapter


@cache
def platforms() -> Mapping[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group="lintel.adapters")}


def adapter_of(platform: str) -> "type[Adapter[Any]]":
    adapter: type[Adapter[Any]] = platforms()[platform].load()
    return adapter


def controller_platforms(files: ConfigFiles) -> dict[str, str]:
    """Name each controller's platform, without checking its table."""
    return {name: platform for platform in platforms() for name in files.table(platform)}


def platform_of(files: ConfigFiles, name: str) -> str:
    return look_up(controller_platforms(files), name, "controller")
