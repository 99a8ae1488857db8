"""Checks every part of an installation, and gives the fix for each failure."""

import asyncio
import os
import platform
import shlex
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import typer

from bridge.cli.client import Client, hub_in
from bridge.cli.configure.connection_check import describe_connection, probe
from bridge.cli.configure.notify_channels import NO_CHANNELS, try_channels
from bridge.cli.exit_codes import Status
from bridge.cli.maintenance.backup import check_store
from bridge.cli.options import AsJson, ConfigFile
from bridge.cli.output import progress, say, show_json, words
from bridge.cli.running.port_check import is_taken
from bridge.config.data_dir_marker import data_dir_in_use
from bridge.config.editing import Draft
from bridge.config.file_permissions import Use, how_to_forbid, others_may
from bridge.config.files import ConfigFiles
from bridge.config.loading import Config, load_config
from hub.errors import LintelError, SetupError
from hub.secrets import blank_text
from hub.store.database import FILE_NAME
from hub.store.schema import MIGRATIONS

MIN_FREE_SPACE = 100 * 2**20
BROKER_TIMEOUT = 15
Level = Literal["ok", "note", "fail"]
Check = Iterator[tuple[Level, str]]


class Finding(NamedTuple):
    """One line of the report."""

    check: str
    level: Level
    text: str


def doctor(
    *,
    send: Annotated[bool, typer.Option(help="Check each channel by sending it a test message.")] = True,
    as_json: AsJson = False,
    config: ConfigFile,
) -> None:
    """It moves nothing. The exit status is 1 if a check fails."""
    findings = []
    for finding in _examine(config, send):
        findings.append(finding := finding._replace(text=blank_text(finding.text)))
        if not as_json:
            mark = finding.level.upper() if finding.level == "fail" else finding.level
            say(f"{mark:4}  {finding.check:11}  " + f"\n{'':19}".join(finding.text.splitlines()))
    healthy = all(finding.level != "fail" for finding in findings)
    if as_json:
        show_json({"ok": healthy, "findings": [finding._asdict() for finding in findings]})
    raise typer.Exit(Status.DONE if healthy else Status.ERROR)


def _examine(path: Path, send: bool) -> Iterator[Finding]:
    try:
        files = ConfigFiles(path)
        hub = hub_in(data_dir := data_dir_in_use(path))
    except SetupError as error:
        yield Finding("config", "fail", str(error))
        return
    config = None
    checks: dict[str, Check] = {}
    try:
        # A running hub has its secrets, even if this shell does not.
        config = Draft(path).check() if hub else load_config(path)
    except SetupError as error:
        yield Finding("config", "fail", f"{error}\nControllers, broker and channels are checked once that is mended.")
    else:
        yield Finding("config", "ok", str(config.path))
        checks |= {"hub": _hub(config, hub), "controller": _controllers(config, hub)}
        checks |= {"broker": _broker(config, hub), "channel": _channels(config, send)}
    files_first = {"permissions": _permissions(files, data_dir), "store": _store(data_dir, config, hub)}
    for name, check in (files_first | checks).items():
        try:
            yield from (Finding(name, level, text) for level, text in check)
        except LintelError as error:
            yield Finding(name, "fail", str(error))


def _permissions(files: ConfigFiles, data_dir: Path) -> Check:
    stored = (path for pattern in (f"{FILE_NAME}*", "*.token", "running.json") for path in data_dir.glob(pattern))
    private = dict.fromkeys((*files.with_secrets(), *stored))
    exposed: list[tuple[Path, Use]] = [(path, "read") for path in private if others_may("read", path)]
    exposed += [(path, "change") for path in (*files.paths, data_dir) if others_may("change", path)]
    for path, use in exposed:
        # Editors make files that all can read. That does no harm while nobody can get into the config's folder.
        harmless = path in files.paths and not others_may("enter", path.resolve().parent)
        fix = f"Run: {how_to_forbid(use, path)}"
        yield "note" if harmless else "fail", f"The permissions of {path} let other users {use} it. {fix}"
    if not exposed:
        yield "ok", "Only you can read the secrets and the store."


def _store(data_dir: Path, config: Config | None, hub: Client | None) -> Check:
    nearest = next(folder for folder in (data_dir, *data_dir.parents) if os.access(folder, os.F_OK))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        yield "fail", f"Cannot write to {data_dir}. Make it yours, or set another `data_dir` under [hub]."
        return
    if (free := shutil.disk_usage(nearest).free) < MIN_FREE_SPACE:
        yield "fail", f"Only {free >> 20} MB are free for {data_dir}. Make room, or lower `history_days` under [hub]."
    if not (file := data_dir / FILE_NAME).exists():
        yield "ok", f"It will be made in {data_dir} when the hub first runs."
        return
    try:
        with progress("Reading the store"), closing(sqlite3.connect(file)) as connection:
            check_store(connection)
            [version] = connection.execute("PRAGMA user_version").fetchone()
    except sqlite3.Error as error:
        yield "fail", f"{file}: {error}. Put a backup back with `lintel restore FILE`, or move it away to start anew."
        return
    if version > len(list(MIGRATIONS.iterdir())):
        yield "fail", f"{file} was made by a newer Lintel. Upgrade Lintel."
    elif not (hub or config):
        yield "note", f"{file} is undamaged. What it holds is checked once the config is mended."
    elif config and not hub and (problems := _stored_problems(config, file)):
        yield from (("fail", text) for text in problems)
        yield "note", "Once the hub runs, `lintel problems` shows which of these still stand, and can dismiss them."
    else:
        yield "ok", f"{file}, {file.stat().st_size / 2**20:.1f} MB."


def _stored_problems(config: Config, file: Path) -> list[str]:
    from bridge.cli.maintenance.stored_problems import stored_problems  # It loads the whole application.

    try:
        with progress("Reading the store"):
            return [problem.text for problem in asyncio.run(stored_problems(config, file))]
    except sqlite3.Error as error:
        return [f"{file}: {error}. Put a backup back with `lintel restore FILE`."]


def _hub(config: Config, hub: Client | None) -> Check:
    if not hub:
        if is_taken(listen := config.setup.home.listen):
            yield "fail", f"Cannot listen on {listen}. Stop what has that port, or set another `listen` under [hub]."
        yield "note", "It is not running. Start it with `lintel serve`, or with `lintel service install`."
        return
    yield "ok", f"It runs as process {hub.running.pid}, at {hub.running.url}."
    yield from _problems(hub, of_broker=False)
    if unknown := hub.call("get_overview")["problems"].get("config_names_unknown_entities"):
        yield "fail", f"The config names entities that do not exist: {words(unknown)}. `lintel find` shows the ids."


def _problems(hub: Client, of_broker: bool) -> Check:
    for each in hub.all_pages("list_problems", "problems", operation=True):
        if each["problem"].startswith("mqtt") == of_broker:
            dismiss = f"lintel problems --dismiss {shlex.quote(each['problem'])}"
            yield "fail", f"{each['text']}\nTo stop showing it: {dismiss}"


def _controllers(config: Config, hub: Client | None) -> Check:
    if not (controllers := config.setup.controllers):
        yield "note", "There are none. Add one with `lintel setup`."
        return
    for found in probe(config.path, list(controllers)):
        yield "ok" if found["online"] else "fail", describe_connection(found)
        if found["online"] and controllers[name := found["name"]].settings.writes == "off":
            yield "note", f"Commands to {name} are refused until you run `lintel controller writes {name} on`."
    if not hub and platform.system() == "Darwin":
        why = "macOS may keep a hub that an assistant or launchd starts off the local network"
        yield "note", f"They were tried from this terminal, but {why}. Run this again while the hub runs."


def _broker(config: Config, hub: Client | None) -> Check:
    settings = config.mqtt
    if not settings.enabled:
        yield "note", "MQTT is turned off."
    elif hub:
        failures = list(_problems(hub, of_broker=True))
        yield from failures or [("ok", f"The hub reports no fault with {settings.url or settings.listen}.")]
    elif settings.url:
        with progress("Connecting to the broker"):
            asyncio.run(_connect_to_broker(config))
        yield "ok", f"{settings.url} accepts the connection."
    elif is_taken(settings.listen):
        fix = "Under [mqtt], set `url` to use the broker that is there, or another `listen`."
        yield "fail", f"The embedded broker cannot listen on {settings.listen}. {fix}"
    else:
        yield "ok", f"The embedded broker can listen on {settings.listen}."


async def _connect_to_broker(config: Config) -> None:
    from adapters.mqtt_shared.connecting import connected

    try:
        async with asyncio.timeout(BROKER_TIMEOUT), connected(config.mqtt):
            pass
    except TimeoutError:
        raise SetupError(f"{config.mqtt.url} did not answer in time. Check `url` under [mqtt].") from None


def _channels(config: Config, send: bool) -> Check:
    if not config.alerting.channels:
        yield "note", NO_CHANNELS
    elif not send:
        yield "note", "They were not tried."
    else:
        for name, error in try_channels(config.path, list(config.alerting.channels)).items():
            failure = f"{name}: {words(error)} Check the settings under [notify.{name}]."
            yield ("fail", failure) if error else ("ok", f"{name} accepted a test message.")
