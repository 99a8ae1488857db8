"""How this program is started by others, and how it starts a copy of itself that outlives it."""

import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from shutil import which
from typing import IO, Any

from bridge.cli.output import warn
from bridge.config.files import ConfigFiles

AS_MODULE = "-P", "-m", "bridge.cli"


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
