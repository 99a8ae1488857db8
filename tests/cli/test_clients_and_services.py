"""Other programs' settings files."""

import json
import os
import plistlib
import sys
import tomllib

import httpx2
import pytest

from bridge.cli.configure.assistants import ASSISTANTS
from bridge.single_instance import find_running
from tests.cli.terminal import Terminal
from tests.support.house import connect, write_config
from tests.support.programs import eventually, free_port

DESKTOP = "Library/Application Support" if sys.platform == "darwin" else ".config"


@pytest.mark.parametrize(
    ("client", "file", "table"),
    [
        ("claude-code", ".claude.json", "mcpServers"),
        ("claude-desktop", f"{DESKTOP}/Claude/claude_desktop_config.json", "mcpServers"),
        ("cursor", ".cursor/mcp.json", "mcpServers"),
        ("vscode", f"{DESKTOP}/Code/User/mcp.json", "servers"),
        ("codex", ".codex/config.toml", "mcp_servers"),
    ],
)
async def test_install_adds_the_printed_entry_and_keeps_the_rest(lintel, tmp_path, home, client, file, table):
    write_config(tmp_path, {})
    parse = tomllib.loads if client == "codex" else json.loads
    entry = parse((await lintel("connect", client)).stdout)[table]["lintel"]
    assert os.access(entry["command"], os.X_OK) and str(lintel.config) in entry["args"]
    assert not home.exists()

    theirs = {"theme": "dark", table: {"other": {"command": "x"}}}
    (file := home / file).parent.mkdir(parents=True)
    file.write_text(f'theme = "dark"\n[{table}.other]\ncommand = "x"' if client == "codex" else json.dumps(theirs))
    await lintel("connect", client, "--install", "--scope", "read")
    await lintel("connect", client, "--install")
    assert parse(file.read_text()) == theirs | {table: theirs[table] | {"lintel": entry}}


@pytest.mark.parametrize("text", ['// mine\n{"servers": {}}', "[1]", '{"servers": 3}'])
async def test_settings_that_cannot_be_edited_safely_are_left_alone(lintel, tmp_path, text):
    write_config(tmp_path, {})
    (file := ASSISTANTS["vscode"].file()).parent.mkdir(parents=True)
    file.write_text(text)
    assert "lintel connect vscode" in (await lintel("connect", "vscode", "--install", status=1)).stderr
    assert file.read_text() == text


async def test_the_service_runs_a_hub_that_links_and_snippets_lead_to(lintel, tmp_path, home, systemctl):
    write_config(tmp_path, {})
    await lintel("service", "install", "--manager", "systemd")
    try:
        assert "running already" in (await lintel("service", "install", "--manager", "systemd", status=1)).stderr
        entry = tomllib.loads((await lintel("connect", "codex", "--http")).stdout)["mcp_servers"]["lintel"]
        async with connect(entry["url"].removesuffix("/mcp"), entry["http_headers"]["Authorization"][7:]) as codex:
            assert (await codex.call("get_overview"))["controllers"] == []

        async def admitted(link):
            url, _, token = link.strip().partition("/#token=")
            async with httpx2.AsyncClient(trust_env=False, headers={"Authorization": f"Bearer {token}"}) as http:
                return (await http.post(f"{url}/api/tools/get_overview")).is_success

        link = (await lintel("open")).stdout
        assert await admitted(link) and (await lintel("open")).stdout == link
        await lintel("token", "revoke", "page-admin")
        assert await admitted((await lintel("open")).stdout) and not await admitted(link)
    finally:
        await lintel("service", "remove", "--manager", "systemd")
    await eventually(lambda: not find_running(tmp_path / "data"))
    assert not list(home.rglob("*.service"))


async def test_service_files_hold_an_awkward_path_as_one_word(tmp_path):
    lintel = Terminal(tmp_path / 'my "100%" & $HOME')
    job = plistlib.loads((await lintel("service", "show", "--manager", "launchd")).stdout_bytes)
    assert job["ProgramArguments"][-3:] == ["serve", "--config", str(lintel.config)]
    unit = (await lintel("service", "show", "--manager", "systemd")).stdout
    assert f'"--config" "{tmp_path}/my \\"100%%\\" & $$HOME/config.toml"\n' in unit


async def test_installing_the_service_says_what_its_hub_cannot_reach(lintel, sim, tmp_path, systemctl):
    write_config(
        tmp_path, {"larnitech": {"villa": sim.table(), "lake": sim.table(url=f"ws://127.0.0.1:{free_port()}")}}
    )
    try:
        shown = (await lintel("service", "install", "--manager", "systemd", status=4)).stdout
    finally:
        await lintel("service", "remove", "--manager", "systemd")
    assert "villa is online" in shown and "lake is offline: cannot reach it" in shown
    await eventually(lambda: not find_running(tmp_path / "data"))


@pytest.mark.parametrize(
    ("loginctl", "lingers"),
    [(None, True), ('[ "$1" = show-user ] && echo Linger=yes', True), ("echo Access denied >&2; exit 1", False)],
    ids=["allowed", "on already", "refused"],
)
async def test_installing_the_service_keeps_it_running_after_logout_or_says_that_it_cannot(
    lintel, tmp_path, systemctl, loginctl, lingers
):
    write_config(tmp_path, {})
    if loginctl:
        (tmp_path / "bin/loginctl").write_text(f"#!/bin/sh\n{loginctl}")
    try:
        result = await lintel("service", "install", "--manager", "systemd")
    finally:
        await lintel("service", "remove", "--manager", "systemd")
    assert (tmp_path / "lingering").exists() == (not loginctl)
    assert ("while you are logged out" in result.stdout) == lingers
    assert ("Access denied" in result.stderr and "sudo loginctl enable-linger" in result.stderr) != lingers
    await eventually(lambda: not find_running(tmp_path / "data"))
