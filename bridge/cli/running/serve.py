"""Running the hub in the foreground."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from bridge.cli.running.memory import managed_memory
from bridge.logs import start_logging
from bridge.single_instance import is_asked_to_stop, is_paused, open_private, shut_out_clients

if sys.platform == "win32":
    from winloop import run
else:
    from uvloop import run

log = logging.getLogger(__name__)
LOCK_CHECK = 0.5
_STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]


def serve(config: Path, verbose: bool = False, log_file: Path | None = None, while_used: bool = False) -> None:
    gc.disable()  # Starting makes many objects and next to no garbage.
    sys.setswitchinterval(0.001)  # The loop waits this long for a busy thread, each time that it wakes.
    if log_file:
        sys.stderr = TextIOWrapper(open_private(log_file.parent, log_file.name), "utf-8", "replace", write_through=True)
    start_logging(verbose)
    run_until_stopped(_serve(config, while_used))


async def _serve(path: Path, while_used: bool) -> None:
    from bridge.config.data_dir_marker import noted
    from bridge.config.loading import load_config

    config = load_config(path)  # Before the slow imports, so that a mistake shows at once.
    from bridge.app import running

    while True:
        async with running(config) as app, managed_memory(app.wiring.hub.registry.entities):
            log.info("Serving the page at %s and MCP at %s/mcp", app.url, app.url)
            with noted(path, config.data_dir):
                while not is_paused(config.data_dir):
                    if is_asked_to_stop(config.data_dir) or (while_used and shut_out_clients(config.data_dir)):
                        return
                    await asyncio.sleep(LOCK_CHECK)
        log.info("Stopped for a restore")
        while is_paused(config.data_dir):
            await asyncio.sleep(LOCK_CHECK)
        config = load_config(path)


def run_until_stopped(work: Coroutine[Any, Any, None]) -> None:
    """Run it until it ends or a signal asks us to stop, and let it clean up."""

    async def supervised() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.create_task(work)

        def stop(*_: object) -> None:
            if not loop.is_closed():  # A second signal must not cut short the saving of state.
                loop.call_soon_threadsafe(lambda: task.cancelling() or task.cancel())

        for each in _STOP_SIGNALS:
            if each.name != "SIGHUP" or signal.getsignal(each) is not signal.SIG_IGN:  # As nohup leaves it.
                signal.signal(each, stop)
        with suppress(asyncio.CancelledError):
            await task

    run(supervised())
