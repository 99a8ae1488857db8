"""Starts the MQTT client, with its broker if that is embedded, and starts it anew when its settings change."""

from contextlib import AsyncExitStack

from adapters.mqtt_shared.connection import Shortcut
from bridge.config.loading import Config
from bridge.http.server import bind, local_url
from bridge.interface_base import Interface, Wiring
from bridge.mqtt.client import MqttClient
from bridge.mqtt.settings import MqttSettings
from hub.errors import SetupError
from hub.tasks import Tasks


class MqttBridge(Interface):
    """The MQTT client and the embedded broker."""

    def __init__(self, wiring: Wiring, config: Config) -> None:
        super().__init__(wiring, config)
        self._client: MqttClient | None = None
        self._running = AsyncExitStack()

    async def start(self) -> None:
        try:
            await self._open()
        except SetupError as error:
            if "listen" in self.config.mqtt.model_fields_set:
                raise
            self._report(error)  # Whoever never asked for a broker still wants the rest.

    async def reconfigure(self, config: Config) -> None:
        before, self.config = self.config.mqtt, config
        if self._client and config.mqtt == before:
            self._client.refresh()
            return
        await self.stop()
        try:
            await self._open()
        except SetupError as error:  # The rest of the new config is in force by now.
            self._report(error)

    async def stop(self) -> None:
        self._client = None
        await self._running.aclose()
        self.wiring.hub.problems.settle("mqtt")

    async def _open(self) -> None:
        settings = self.config.mqtt
        if not settings.enabled:
            return
        settings, shortcut = (settings, None) if settings.url else await self._embed(settings)
        self._client = client = MqttClient(self.wiring.hub, settings, shortcut)
        tasks = Tasks()
        self._running.push_async_callback(tasks.close)
        self._running.push_async_callback(client.commands.close)
        tasks.spawn(client.run())

    async def _embed(self, settings: MqttSettings) -> tuple[MqttSettings, Shortcut]:
        """Start the embedded broker, and return the settings that reach it, and the way round its socket."""
        fix = f'`url = "mqtt://{settings.listen}"` to use a broker that is there, another `listen`'
        listener = self._running.enter_context(bind(settings.listen, f"Under [mqtt], set {fix}, or `enabled = false`."))
        from bridge.mqtt.broker import embedded_broker

        shortcut = await self._running.enter_async_context(embedded_broker(listener, settings))
        return settings.model_copy(update={"url": local_url(listener, "mqtt"), "protocol": "3.1.1"}), shortcut

    def _report(self, error: SetupError) -> None:
        self.wiring.hub.problems.update("mqtt", f"MQTT is off. {error}")
