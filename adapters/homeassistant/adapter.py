"""The adapter: connects to Home Assistant."""

from typing import Any

from adapters.homeassistant.connection import connected
from adapters.homeassistant.settings import PORT, HomeAssistantSettings
from hub.access import Caller
from hub.adapter import Adapter, Discovery
from hub.errors import Offline, Refused
from hub.model import Entity, Intent
from hub.writes import Write


class HomeAssistantAdapter(Adapter[HomeAssistantSettings]):
    """One Home Assistant, through its WebSocket API."""

    settings_model = HomeAssistantSettings
    discovery = Discovery("http://{host}:{port}", (PORT,), "_home-assistant._tcp.local.")

    async def run(self) -> None:
        async with connected(self.settings) as connection:
            self.link.snapshot(())
            await connection.until_lost()

    def plan(self, entity: Entity, intent: Intent) -> Write:
        raise Refused(f"{entity.name} is read-only.")

    async def send(self, frame: Any, caller: Caller) -> None:
        raise Offline("Nothing can be written.")
