"""A `[homeassistant.NAME]` table."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from hub.settings import ControllerSettings, Secret

PORT = 8123
_SCHEMES = {"": "ws", "http": "ws", "ws": "ws", "https": "wss", "wss": "wss"}
_PATH = "/api/websocket"


def socket_url(given: str) -> str:
    """Return the API's address for the one in the browser. A bare host gets Home Assistant's usual port."""
    parts = urlsplit(given if "://" in given else f"//{given}")
    if parts.scheme not in _SCHEMES or not parts.hostname or " " in parts.netloc or "@" in parts.netloc:
        raise ValueError(f"write it as 'http://HOST:{PORT}'. The token goes in `key`")
    port = f":{PORT}" if parts.port is None and not parts.scheme else ""
    # Home Assistant cannot be served under a path, so one that is given is that of a dashboard.
    return f"{_SCHEMES[parts.scheme]}://{parts.netloc.rstrip(':')}{port}{_PATH}"


def _usable(given: str) -> str:
    socket_url(given)
    return given


class HomeAssistantSettings(ControllerSettings):
    """The config of one Home Assistant."""

    url: Annotated[str, AfterValidator(_usable)] = Field(
        description="Its address in the browser, such as `http://homeassistant.local:8123`."
    )
    key: Secret = Field(description="A long-lived access token, from your profile > Security in Home Assistant.")
    codes: dict[str, Secret] = Field(
        {}, description="The codes of alarm panels and locks, by their entity id in Home Assistant."
    )
