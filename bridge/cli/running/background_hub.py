"""Starting a hub as a process of its own, and the command by which other programs start this one."""

import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import which
from typing import IO, Any

from bridge.cli.client import Client
from bridge.cli.output import warn
from bridge.config.files import ConfigFiles
from bridge.single_instance import as_client, find_running, is_claimed, is_paused, open_private, wait_until
from hub.errors import SetupError

AS_MODULE = "-P", "-m", "bridge.cli"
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


def own_command(name: str, config: Path) -> list[str]:
    """Use whole paths: services and desktop programs have neither the user's PATH nor their working folder."""
    script = which(str(Path(sys.executable).with_name("lintel")))
    program = [script] if script else [sys.executable, *AS_MODULE]
    return [*program, name, "--config", str(config.expanduser().absolute())]


def start_detached(command: Sequence[str], output: IO[bytes] | int = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
    """Start it outside this process group or job, which an assistant ends as a whole."""
    streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        with suppress(PermissionError):  # A job may forbid leaving it.
            return subprocess.Popen(command, creationflags=flags | subprocess.CREATE_BREAKAWAY_FROM_JOB, **streams)
        return subprocess.Popen(command, creationflags=flags, **streams)
    return subprocess.Popen(command, start_new_session=True, **streams)


def warn_of_variables(files: ConfigFiles, starter: str) -> None:
    if names := ", ".join(files.variables()):
        warn(f"{starter} starts the hub without this shell's variables ({names}). Use 'file:PATH' for those secrets.")
