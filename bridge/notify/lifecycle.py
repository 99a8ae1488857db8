"""Adds the delivery of alerts and messages to the application."""

from bridge.config.loading import Config
from bridge.interface import Part, Wiring
from bridge.notify import tools
from bridge.notify.service import NotificationService


class Notifications(Part):
    """Connects the hub's notices to the channels of the config."""

    def __init__(self, wiring: Wiring, config: Config) -> None:
        super().__init__(wiring, config)
        self.service = NotificationService(wiring.hub, config.alerting)
        wiring.toolbox.add_tools(self.service, tools.TOOLS)
        wiring.toolbox.add_operations(self.service, tools.OPERATIONS)

    async def start(self) -> None:
        self.service.configure(self.config.alerting)
        self.service.reminders.start()

    async def reconfigure(self, config: Config) -> None:
        await super().reconfigure(config)
        self.service.configure(config.alerting)

    async def stop(self) -> None:
        self.service.reminders.close()
        await self.service.outbox.close()
