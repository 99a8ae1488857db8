"""Keeping the hub running, through the user's own systemd, launchd or Windows login."""

import getpass
import json
import os
import plistlib
import shlex
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import platformdirs
import typer

from bridge.cli.client import hub_if_running
from bridge.cli.configure.connection_check import describe_connection, probe
from bridge.cli.exit_codes import Status
from bridge.cli.options import ConfigFile
from bridge.cli.output import progress, say, warn
from bridge.cli.running.background_hub import AS_MODULE, START_TIMEOUT, own_command, start_detached, warn_of_variables
from bridge.config.atomic_write import save_text
from bridge.config.data_dir_marker import data_dir_in_use
from bridge.config.installed_adapters import controller_platforms
from bridge.single_instance import find_running, is_claimed, stop_hub, wait_until
from hub.errors import SetupError

app = typer.Typer()
LABEL = "local.lintel.hub"
UNIT = """\
[Unit]
Description=Lintel, the home hub
StartLimitIntervalSec=0

[Service]
ExecStart={command}
Restart=always
RestartSec=5
UMask=0077
NoNewPrivileges=yes

[Install]
WantedBy=default.target
"""
RUN_KEY = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Run"
MAX_RUN_LENGTH = 260
Manager = Literal["systemd", "launchd", "windows"]
NATIVE: Manager = "launchd" if sys.platform == "darwin" else "windows" if sys.platform == "win32" else "systemd"
ChosenManager = Annotated[Manager, typer.Option(help="Default: this system's.", show_default=False)]


class Service(NamedTuple):
    """What to write and run so that one manager starts the hub, or no longer does."""

    file: Path
    text: str
    start: Sequence[Sequence[str]]
    stop: Sequence[str]
    log: str
    note: str
    unsupervised: Sequence[str] = ()
    """The hub's command, where the manager acts only at login, so that starting and stopping it now is left to us."""


def _systemd(command: Sequence[str]) -> Service:
    # systemd reads C escapes in double quotes, and expands % and $ even there.
    quoted = " ".join(json.dumps(word, ensure_ascii=False) for word in command).replace("%", "%%").replace("$", "$$")
    control = "systemctl", "--user"
    return Service(
        file=platformdirs.user_config_path("systemd") / "user/lintel.service",
        text=UNIT.format(command=quoted),
        start=[(*control, "daemon-reload"), (*control, "enable", "--now", "lintel")],
        stop=(*control, "disable", "--now", "lintel"),
        log="journalctl --user -u lintel",
        note="It starts at boot, and runs while you are logged out too.",
    )


def _launchd(command: Sequence[str]) -> Service:
    file, log = Path.home() / f"Library/LaunchAgents/{LABEL}.plist", Path.home() / "Library/Logs/lintel.log"
    user = 0
    if sys.platform != "win32":
        user = os.getuid()
    job = {"Label": LABEL, "ProgramArguments": list(command), "RunAtLoad": True, "KeepAlive": True, "Umask": 0o077}
    job |= {"StandardErrorPath": str(log), "ProcessType": "Interactive"}  # Other jobs are throttled.
    return Service(
        file=file,
        text=plistlib.dumps(job).decode(),
        start=[("launchctl", "bootstrap", f"gui/{user}", str(file))],
        stop=("launchctl", "bootout", f"gui/{user}/{LABEL}"),
        log=f"tail {shlex.quote(str(log))}",
        note="It runs while you are logged in.",
    )


def _windows(command: Sequence[str]) -> Service:
    """The registry's `Run` key needs no administrator, and pythonw.exe opens no window."""
    log = platformdirs.user_log_path("lintel", appauthor=False) / "hub.log"
    serve = command[command.index("serve") :]
    hidden = [str(Path(sys.executable).with_name("pythonw.exe")), *AS_MODULE, *serve, "--log", str(log)]
    if len(line := subprocess.list2cmdline(hidden)) > MAX_RUN_LENGTH:
        raise SetupError(f"Windows starts no command of over {MAX_RUN_LENGTH} characters. Use shorter paths: {line}")
    return Service(
        file=log.parent.with_name("at-login.txt"),
        text=line,
        start=[("reg", "add", RUN_KEY, "/v", "Lintel", "/d", line, "/f")],
        stop=("reg", "delete", RUN_KEY, "/v", "Lintel", "/f"),
        log=f'type "{log}"',
        note="It starts each time you log in.",
        unsupervised=hidden,
    )


def _service(manager: Manager, config: Path) -> Service:
    describe = {"systemd": _systemd, "launchd": _launchd, "windows": _windows}[manager]
    return describe(own_command("serve", config))


@app.command()
def show(*, manager: ChosenManager = NATIVE, config: ConfigFile) -> None:
    """Print the service file."""
    say(_service(manager, config).text.expandtabs(2).rstrip())


@app.command()
def install(*, manager: ChosenManager = NATIVE, config: ConfigFile) -> None:
    """Write the service file, start the hub, and check that it reaches each controller."""
    raise typer.Exit(Status.DONE if start_service(config, manager) else Status.FAILED)


def start_service(config: Path, manager: Manager = NATIVE) -> bool:
    """Install and start it. Say whether it reaches every controller: macOS may deny it what it allows a terminal."""
    from bridge.config.editing import Draft

    service, draft = _service(manager, config), Draft(config)
    if hub := hub_if_running(config):
        fix = "Stop it first: Ctrl-C in its terminal, close the assistant that started it, or `lintel service remove`."
        raise SetupError(f"A hub is running already, as process {hub.running.pid}. {fix}")
    data_dir = draft.check().data_dir
    warn_of_variables(draft.files, "A service")
    save_text(service.file, service.text)
    say(f"Wrote {service.file}.")
    for command in service.start:
        _run(command)
    note = service.note if manager != "systemd" or _enable_lingering() else "It runs only while you are logged in."
    if service.unsupervised:
        start_detached(service.unsupervised)
    with progress("Starting the hub"):
        if not wait_until(lambda: find_running(data_dir), START_TIMEOUT):
            raise SetupError(f"The service is installed, but the hub has not started. See why with `{service.log}`.")
    say(f"The hub is running. Its log: `{service.log}`. {note}")
    found = probe(config, list(controller_platforms(draft.files)))
    for each in found:
        say(describe_connection(each))
    return all(each["online"] for each in found)


@app.command()
def remove(*, manager: ChosenManager = NATIVE, config: ConfigFile) -> None:
    """Stop the service and remove its file. The config and the data stay."""
    service = _service(manager, config)
    if not service.file.exists():
        raise SetupError(f"No service is installed: there is no {service.file}.")
    try:
        _run(service.stop)
        if service.unsupervised and is_claimed(data_dir := data_dir_in_use(config)) and not stop_hub(data_dir):
            raise SetupError(f"It will not start at login, but the hub has not stopped. See why with `{service.log}`.")
    finally:
        service.file.unlink()
        say(f"Removed {service.file}.")


def _enable_lingering() -> bool:
    """Without it, systemd runs a user's services only while that user is logged in."""
    user = getpass.getuser()
    with suppress(SetupError):  # It may be on already where this user may not change it.
        if "Linger=yes" in _run(("loginctl", "show-user", user, "--property=Linger")):
            return True
    try:
        _run(("loginctl", "enable-linger", user, "--no-ask-password"))
    except SetupError as error:
        warn(str(error))
        warn("The hub and its alerts will stop when you log out, and will not start after a reboot until you log in.")
        warn(f"To keep them running: `sudo loginctl enable-linger {shlex.quote(user)}`.")
        return False
    return True


def _run(command: Sequence[str]) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SetupError(f"Cannot run {command[0]}: {getattr(error, 'strerror', error)}.") from None
    if done.returncode:
        raise SetupError(f"`{shlex.join(command)}` failed: {done.stderr.strip()}")
    return done.stdout
