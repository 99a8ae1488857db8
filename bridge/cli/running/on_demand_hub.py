"""A hub for as long as someone needs one. It is a process of its own, so any of its users may leave at any time."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bridge.cli.client import Client
from bridge.cli.running.subprocesses import own_command, start_detached
from bridge.single_instance import as_client, find_running, is_claimed, is_paused, open_private, wait_until
from hub.errors import SetupError

LOG = "hub.log"
START_TIMEOUT = 60


@contextmanager
def using_hub(config: Path, data_dir: Path) -> Iterator[Callable[[], Client]]:
    """Join the running hub, or start one that stays until its last user has left. Yield the call that waits for it."""

    def wait() -> Client:
        def has_failed() -> bool:
            # Of two clients that start a hub at the same moment, one sees its own give way to the other's.
            return bool(started and started.poll()) and not is_claimed(data_dir)

        wait_until(lambda: find_running(data_dir) or has_failed(), START_TIMEOUT)
        if not (running := find_running(data_dir)):
            logged = (data_dir / LOG).read_text(encoding="utf-8", errors="replace")[-2000:] if started else ""
            raise SetupError(_start_errors(logged) or "The hub did not start. Run `lintel doctor`.")
        return Client(running)

    with as_client(data_dir):
        started = None if is_claimed(data_dir) or is_paused(data_dir) else _start_hub(config, data_dir)
        yield wait


def _start_errors(logged: str) -> str:
    """Clients that start together each start a hub. These log the same fault, or that they gave way to each other."""
    return "\n".join(
        line for line in dict.fromkeys(logged.strip().splitlines()) if not line.startswith("Another Lintel")
    )


def _start_hub(config: Path, data_dir: Path) -> subprocess.Popen[bytes]:
    with open_private(data_dir, LOG) as log:
        log.truncate(log.seek(0))
        return start_detached([*own_command("serve", config), "--while-used"], log)
