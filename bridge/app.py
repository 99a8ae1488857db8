"""Puts the hub and its interfaces together, and keeps them in step with the config."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from bridge.config.loading import Config, load_config
from bridge.config.paths import config_files
from bridge.http.api import Api
from bridge.http.authentication import Authenticator
from bridge.http.server import bind, local_url, serving
from bridge.interface_base import Interface, Wiring
from bridge.mcp.endpoint import McpEndpoint
from bridge.metrics import Prometheus
from bridge.mqtt.lifecycle import MqttBridge
from bridge.notify.service import NotificationService
from bridge.single_instance import Running, claim
from bridge.tools.core_tools import CoreTools
from bridge.tools.toolbox import Toolbox
from bridge.web.routes import Page
from hub.access import Caller, Scope
from hub.core import SET_AT_START, Hub
from hub.errors import SetupError
from hub.operations import Operations, Reply
from hub.store.database import FILE_NAME
from hub.tasks import Tasks

log = logging.getLogger(__name__)

INTERFACES: Sequence[type[Interface]] = (CoreTools, NotificationService, MqttBridge, Api, Prometheus, McpEndpoint, Page)
CONFIG_CHECK = 0.5


class Application:
    """The running interfaces, and the config that is in force. A new config is taken up whole or not at all."""

    def __init__(self, url: str, config: Config, wiring: Wiring) -> None:
        self.url = url
        self.config = config
        self.wiring = wiring
        self.interfaces = [interface(wiring, config) for interface in INTERFACES]
        self._read = _fingerprint(config.path)
        self._reloading = asyncio.Lock()
        wiring.toolbox.add_operations(self, OPERATIONS)

    async def reload(self) -> None:
        """Take up the config as it is now. If it is broken, the old one stays in force and this raises."""
        hub = self.wiring.hub
        async with self._reloading:
            self._read = _fingerprint(self.config.path)
            try:
                await self._switch_to(config := await asyncio.to_thread(load_config, self.config.path))
            except Exception as error:  # Whatever it is, the next edit must still be taken up.
                if not isinstance(error, SetupError):
                    log.exception("Reloading the config failed")
                hub.problems.update("config", fault := f"The old config stays in force. {error}")
                raise SetupError(fault) from None
            self.config = config
            waiting = [name for name in SET_AT_START if getattr(config.setup.home, name) != getattr(hub.home, name)]
            later = f"The new {' and '.join(waiting)} takes effect when the hub is restarted."
            hub.problems.update("config", later if waiting else None)
            log.info("The config was reloaded")

    async def _switch_to(self, config: Config) -> None:
        if config.is_empty and not self.config.is_empty:  # Some editors empty the file before they write it.
            raise SetupError(f"{config.path} is empty. To run with no config, restart the hub.")
        try:
            await self._apply(config)
        except Exception:
            await self._apply(self.config)
            raise

    async def _apply(self, config: Config) -> None:
        await self.wiring.hub.reconfigure(config.setup)
        for interface in self.interfaces:
            await interface.reconfigure(config)

    async def follow_config(self) -> None:
        seen = self._read
        while True:
            await asyncio.sleep(CONFIG_CHECK)
            before, seen = seen, _fingerprint(self.config.path)
            # Unchanged for one round first: a file that is half saved may be valid, and lack its guards.
            if seen == before != self._read:
                with suppress(SetupError):
                    await self.reload()


OPERATIONS = Operations[Application]()


@OPERATIONS.add(Scope.ADMIN)
async def reload_config(app: Application, caller: Caller) -> Reply:
    """Read the config files again now, and say if they are broken. The hub also notices an edit within a second."""
    caller.require_whole_house("The config")
    await app.reload()
    return {"reloaded": True}


@asynccontextmanager
async def running(config: Config) -> AsyncIterator[Application]:
    async with AsyncExitStack() as stack:
        # On a read-only folder nothing can be claimed or spoilt, and the house must still run.
        read_only = os.access(config.data_dir / FILE_NAME, os.R_OK) and not os.access(config.data_dir, os.W_OK)
        announce = None if read_only else stack.enter_context(claim(config.data_dir))
        listener = stack.enter_context(bind(config.setup.home.listen))
        hub = Hub(config.setup, config.data_dir)
        stack.push_async_callback(hub.close)
        wiring = Wiring(hub, Toolbox(hub), Authenticator(hub.tokens))
        app = Application(local_url(listener), config, wiring)
        hub.start()
        for interface in app.interfaces:
            stack.push_async_callback(interface.stop)
            await interface.start()
        routes = [route for interface in app.interfaces for route in interface.routes]
        await stack.enter_async_context(serving(listener, routes, lambda: hub.home))
        for interface in app.interfaces:
            stack.callback(interface.hang_up)
        with suppress(OSError):  # On a full disk the command line cannot find us, but the house still works.
            if announce:
                announce(Running(app.url, wiring.authenticator.owner_token, os.getpid()))
        tasks = Tasks()
        stack.push_async_callback(tasks.close)
        tasks.spawn(app.follow_config())
        yield app


def _fingerprint(path: Path) -> list[tuple[Path, int, int]]:
    with suppress(OSError):
        return [(file, (stat := file.stat()).st_mtime_ns, stat.st_size) for file in config_files(path)]
    return []
