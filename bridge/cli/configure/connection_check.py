"""Finding out whether controllers answer. Some take only one socket, so a running hub is asked in their place."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from bridge.cli.client import Client, Reply, hub_if_running
from bridge.cli.output import progress, words
from bridge.config.files import ConfigFiles
from bridge.config.installed_adapters import platform_of
from bridge.single_instance import wait_until
from hub.supervisor import CONNECTING

if TYPE_CHECKING:
    from hub.core import Hub

CONNECT_TIMEOUT = 25
NO_ANSWER = "it did not answer in time. Check its address, and that it is switched on"


def probe(config: Path, names: Sequence[str]) -> list[Reply]:
    """Return `name`, `online`, `entities` and, if it is offline, `reason` for each."""
    with progress(f"Connecting to {', '.join(names)}"):
        hub = hub_if_running(config)
        found = [_ask(hub, name) for name in names] if hub else asyncio.run(_connect(config, names))
    return [each | {"reason": NO_ANSWER} if each.get("reason") == CONNECTING else each for each in found]


def describe_connection(found: Reply) -> str:
    if found["online"]:
        return f"{found['name']} is online, with {found['entities']} entities."
    return f"{found['name']} is offline: {words(found['reason']).rstrip('.')}."


def _ask(hub: Client, name: str) -> Reply:
    reply: Reply = {}

    def settled() -> bool:
        nonlocal reply
        reply = hub.query("check_connection", controller=name)
        return reply.get("reason") != CONNECTING

    wait_until(settled, CONNECT_TIMEOUT, every=0.1)
    return {"name": name} | reply


async def _connect(config: Path, names: Sequence[str]) -> list[Reply]:
    from bridge.config.loading import check_controller
    from hub.core import Hub, Setup

    files = ConfigFiles(config)
    controllers = {name: check_controller(files, platform_of(files, name), name) for name in names}
    # A store of its own, where no timer is waiting to move something.
    with TemporaryDirectory(prefix="lintel-test-") as folder:
        hub = Hub(Setup(files.home, controllers, {}, {}), Path(folder))
        statuses = hub.registry.controllers
        hub.start()
        try:
            await first_answers(hub, CONNECT_TIMEOUT)
            return [
                {"name": name, "online": statuses[name].online, "entities": len(list(hub.registry.of(name)))}
                | ({} if statuses[name].online else {"reason": statuses[name].reason})
                for name in names
            ]
        finally:
            await hub.close()


async def first_answers(hub: "Hub", timeout: float) -> None:
    """Wait until each controller has either connected or failed to."""
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            while any(status.reason == CONNECTING for status in hub.registry.controllers.values()):
                await asyncio.sleep(0.02)
