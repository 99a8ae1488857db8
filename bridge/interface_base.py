"""The base class of the hub's interfaces: MCP, MQTT, the page, notifications and so on."""

from collections.abc import Sequence
from dataclasses import dataclass

from starlette.routing import BaseRoute

from bridge.config.loading import Config
from bridge.http.authentication import Authenticator
from bridge.tools.toolbox import Toolbox
from hub.core import Hub


@dataclass(frozen=True)
class Wiring:
    """What every interface is given."""

    hub: Hub
    toolbox: Toolbox
    authenticator: Authenticator


class Interface:
    """Constructed before the hub connects, with no I/O but reading the store: the time to subscribe and add tools."""

    routes: Sequence[BaseRoute] = ()

    def __init__(self, wiring: Wiring, config: Config) -> None:
        self.wiring = wiring
        self.config = config

    async def start(self) -> None:
        """Start background work and return soon. Raise `SetupError` for what should stop the start."""

    async def reconfigure(self, config: Config) -> None:
        self.config = config

    def hang_up(self) -> None:
        """End the responses that would go on for ever. The server is about to stop, and waits for them."""

    async def stop(self) -> None:
        """End all background work. The store is still open."""
