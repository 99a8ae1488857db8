"""The command on Windows' Python, under Wine. .ci/wine installs it and runs these."""

import asyncio
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from tests.cli.conftest import sim  # noqa: F401
from tests.support.house import Assistant, connect, spawned_house, write_config
from tests.support.programs import WINDOWS_LINTEL, WINE, eventually, free_port

pytestmark = pytest.mark.timeout(400)


async def run(*command, typed="", status=0):
    """Read what is there once it ends. Under Wine, a hub that it started keeps the pipe open."""
    ours, theirs = os.pipe()
    with os.fdopen(ours, "rb") as output, os.fdopen(theirs, "wb"):
        process = await asyncio.create_subprocess_exec(*command, stdin=subprocess.PIPE, stdout=theirs, stderr=theirs)
        await process.communicate(typed.encode())
        os.set_blocking(ours, False)
        shown = (output.read() or b"").decode()
    assert process.returncode == status, shown
    return shown


@pytest.fixture
def lintel(tmp_path):
    return lambda *words, **more: run(
        "wine", *WINDOWS_LINTEL[len(WINE) :], *words, "--config", f"Z:{tmp_path}/config.toml", **more
    )


async def test_the_demo_runs_every_platform_and_ends_on_ctrl_c():
    ports = "--port", str(free_port()), "--mqtt-port", str(free_port())
    process = await asyncio.create_subprocess_exec(*WINDOWS_LINTEL, "demo", *ports, stdout=subprocess.PIPE)
    try:
        printed = (await asyncio.wait_for(process.stdout.readuntil(b"Ctrl-C"), 200)).decode()
        async with connect(*re.search(r"(http\S+)/#token=(\S+)", printed).groups()) as assistant:
            for platform in ("indigo", "larnitech", "qlc"):
                [light] = (await assistant.call("find_entities", controller=platform, kind="light", limit=1))[
                    "entities"
                ]
                assert (await assistant.set(light["id"], on=not light["state"]["on"]))["outcome"] == "confirmed"
    finally:
        process.send_signal(signal.SIGINT)
        await eventually(lambda: process.returncode is not None, within=60)
    assert process.returncode == 0


async def test_the_setup_connects_an_assistant_which_starts_the_hub(lintel, sim, tmp_path):  # noqa: F811
    write_config(tmp_path, {})
    await lintel("controller", "add", "larnitech", "villa", f"url={sim.url}", "--writes", "on", typed=sim.key)
    shown = await lintel(
        "setup", "--no-search", typed="\n".join(["", "Zürich", "", "no", "claude-desktop", "", "n", ""])
    )
    assert "latitude = 47.3" in (tmp_path / "config.toml").read_text() and "Front Gate" in shown

    [file] = Path(os.environ["WINEPREFIX"]).glob("drive_c/users/*/AppData/Roaming/Claude/claude_desktop_config.json")
    entry = json.loads(file.read_text())["mcpServers"]["lintel"]
    started = StdioServerParameters(
        command=WINE[0], args=[*WINE[1:], entry["command"], *entry["args"]], env=dict(os.environ)
    )
    async with Client(started, validate_tool_results=False) as session:
        await lintel("controller", "test")
        await lintel("edit", "Desk Lamp", "--name", "Лампа")
        assert (await Assistant(session, None).set("Лампа", on=True))["outcome"] == "confirmed"
        assert "Лампа" in await lintel("status")
    await eventually(lambda: not sim.clients, within=60)


async def test_a_running_hub_is_the_only_one_and_is_backed_up_and_restored(lintel, sim, tmp_path):  # noqa: F811
    async with spawned_house(tmp_path, {"larnitech": {"villa": sim.table()}}, command=WINDOWS_LINTEL) as house:
        assert (tmp_path / "data/running.json").stat().st_mode & 0o007 == 0
        assert "already running" in await lintel("serve", status=1)
        await lintel("backup", tmp_path / "backup.zip")
        assert (tmp_path / "backup.zip").stat().st_mode & 0o007 == 0
        await lintel("token", "add", "made-since")
        await lintel("restore", tmp_path / "backup.zip", "--yes")
        assert "made-since" not in await lintel("token", "list")
        await lintel("controller", "test")
        assert house.process.returncode is None


async def test_secrets_are_private_and_doctor_finds_one_that_is_not(lintel, sim, tmp_path):  # noqa: F811
    write_config(tmp_path, {})
    await lintel("controller", "add", "larnitech", "villa", f"url={sim.url}", "--no-test", typed=sim.key)
    assert (tmp_path / "secrets/villa.key").stat().st_mode & 0o007 == 0  # Wine maps an access list to a mode.
    (tmp_path / "secrets/villa.key").chmod(0o644)
    assert re.search(r"villa.key let other users read it. Run: icacls", await lintel("doctor", status=1))
    (tmp_path / "secrets/villa.key").chmod(0o600)
    assert "Only you can read" in await lintel("doctor")


async def test_the_hub_starts_at_login_until_that_is_removed(lintel, sim, tmp_path):  # noqa: F811
    write_config(tmp_path, {"larnitech": {"villa": sim.table()}})
    query = "wine", "reg", "query", r"HKCU\Software\Microsoft\Windows\CurrentVersion\Run", "/v", "Lintel"
    try:
        assert "villa is online" in await lintel("service", "install")
        assert (await lintel("service", "show")).strip() in await run(*query)
    finally:
        await lintel("service", "remove")
    await eventually(lambda: not sim.clients)
    await run(*query, status=1)
