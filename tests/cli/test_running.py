"""`serve`, `demo`, `stdio` and tokens, as real processes."""

import asyncio
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import pytest
from mcp import Client, StdioServerParameters

from bridge.cli.command_table import SECTIONS
from bridge.cli.running.serve import LOCK_CHECK
from bridge.single_instance import claim, find_running, pausing_hub
from tests.cli.terminal import Terminal
from tests.support.house import LINTEL, Assistant, connect, new_token, running_house, spawned_house, write_config
from tests.support.programs import eventually, free_port, need


async def refusal(lintel, *words):
    process = await lintel.spawn(*words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    printed, told = await process.communicate()
    assert (process.returncode, printed) == (1, b"")
    assert told.count(b"\n") == 1, told.decode()
    return told.decode()


async def test_a_second_hub_on_the_same_data_says_so_in_one_line(lintel, tmp_path):
    write_config(tmp_path, {})
    with claim(tmp_path / "data"):
        assert f"already running on {tmp_path / 'data'}" in await refusal(lintel, "serve")


async def test_a_port_in_use_says_so_in_one_line_also_through_stdio(lintel, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        write_config(tmp_path, {"hub": {"listen": (address := f"127.0.0.1:{taken.getsockname()[1]}")}})
        told = await asyncio.gather(refusal(lintel, "stdio"), refusal(lintel, "stdio"))
    assert any(f"Cannot listen on {address}" in each for each in told)


async def test_a_folder_that_cannot_be_written_says_so_in_one_line(lintel, tmp_path):
    write_config(tmp_path, {"hub": {"data_dir": "config.toml/data"}})
    assert "Set `data_dir`" in await refusal(lintel, "serve")
    assert "Set `data_dir`" in (await lintel("token", "add", "x", status=1)).stderr


async def test_without_a_hub_a_command_says_how_to_start_one(lintel, tmp_path):
    write_config(tmp_path, {})
    assert "lintel serve" in (await lintel("find", status=1)).stderr


async def test_a_token_is_printed_alone_and_needs_neither_a_hub_nor_secrets(lintel, sim, tmp_path):
    write_config(tmp_path, {"larnitech": {"villa": {"url": sim.url, "key": "env:NOT_SET_HERE"}}})
    limits = "--area", "Office", "--controller", "villa", "--expires", "1d"
    [token] = (await lintel("token", "add", "kids", "--scope", "write", *limits)).stdout.splitlines()
    assert token.encode() not in b"".join(file.read_bytes() for file in (tmp_path / "data").iterdir())
    [listed] = (await lintel.json("token", "list"))["tokens"]
    assert (listed["name"], listed["scope"]) == ("kids", "write") and listed["expires"] > listed["created"]
    await lintel("token", "add", "kids", status=3)
    await lintel("token", "add", "x", "--controller", "vila", status=3)
    await lintel("token", "add", "x", "--expires", "soon", status=2)
    async with running_house(tmp_path, {"larnitech": {"villa": sim.table()}}) as house:
        async with connect(house.url, token) as kids:
            assert {each["area"] for each in (await kids.call("find_entities"))["entities"]} == {"Office"}
        await (await lintel.spawn("token", "revoke", "kids")).wait()
        async with httpx2.AsyncClient(trust_env=False, headers={"Authorization": f"Bearer {token}"}) as http:
            assert (await http.post(f"{house.url}/api/tools/get_overview")).status_code == 401


async def test_two_stdio_clients_share_one_hub_which_outlives_the_first_but_not_the_last(lintel, sim, tmp_path):
    @asynccontextmanager
    async def client(*options):
        entry = json.loads((await lintel("connect", "cursor", *options)).stdout)["mcpServers"]["lintel"]
        async with Client(StdioServerParameters(**entry, env=dict(os.environ)), validate_tool_results=False) as session:
            yield Assistant(session, None)

    async def first():
        async with client("--scope", "read") as reader:
            assert "set_state" not in {tool.name for tool in (await reader.client.list_tools()).tools}
            started.set()
            await joined.wait()

    write_config(tmp_path, {"larnitech": {"villa": sim.table()}})
    started, joined = asyncio.Event(), asyncio.Event()
    async with asyncio.timeout(100), asyncio.TaskGroup() as group:
        leaving = group.create_task(first())
        await started.wait()
        async with client() as second:
            hub = find_running(tmp_path / "data")
            joined.set()
            await leaving
            assert (await second.set("Desk Lamp", on=True))["outcome"] == "confirmed"
            assert (find_running(tmp_path / "data"), len(sim.clients)) == (hub, 1)
    await eventually(lambda: not find_running(tmp_path / "data") and not sim.clients)


async def test_the_demo_prints_what_connects_to_it_and_leaves_nothing(tmp_path, home, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    ports = "--port", str(free_port()), "--mqtt-port", str(free_port())
    process = await asyncio.create_subprocess_exec(*LINTEL, "demo", *ports, stdout=subprocess.PIPE)
    try:
        printed = (await asyncio.wait_for(process.stdout.readuntil(b"Ctrl-C"), 60)).decode()
        server = json.loads(re.search(r"\{.*\}", printed)[0])["mcpServers"]["lintel-demo"]
        url, token = server["url"].removesuffix("/mcp"), server["headers"]["Authorization"].removeprefix("Bearer ")
        assert f"{url}/#token={token}" in printed
        async with connect(url, token) as assistant:
            for platform in ("indigo", "larnitech", "qlc"):
                [light] = (await assistant.call("find_entities", controller=platform, kind="light", limit=1))[
                    "entities"
                ]
                assert (await assistant.set(light["id"], on=not light["state"]["on"]))["outcome"] == "confirmed"
        terminal = Terminal(Path(re.search(r"LINTEL_CONFIG=(\S+)", printed)[1]).parent)
        assert (await terminal.json("find", "kitchen"))["total"]
    finally:
        process.send_signal(signal.SIGINT)
        await process.wait()
    assert process.returncode == 0
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", [name for section in SECTIONS.values() for name in section])
async def test_every_command_has_help_and_takes_a_config(lintel, name):
    shown = (await lintel(name, "--help")).stdout
    for part in re.findall(r"^  (\S+)", shown.partition("Commands:")[2], re.MULTILINE) or [None]:
        assert "--config" in ((await lintel(name, part, "--help")).stdout if part else shown)


def test_help_loads_no_heavy_library():
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); "
    done = subprocess.run([sys.executable, "-c", report + LINTEL[2], "--help"], capture_output=True, text=True)
    assert "controller" in done.stdout
    assert not {"rich", "mcp", "adapters", "asyncio", "tomlkit"} & set(done.stderr.split())


async def test_a_serving_hub_holds_no_library_of_the_terminal_or_of_a_channel_not_yet_used(sim, tmp_path):
    file = tmp_path / "loaded"
    report = f"import atexit, sys; atexit.register(lambda: print(*sys.modules, file=open({str(file)!r}, 'w'))); "
    phone = {"type": "pushover", "user_key": "u" * 30, "token": "t" * 30, "api_url": f"http://127.0.0.1:{free_port()}"}
    tables = {"larnitech": {"villa": sim.table()}, "notify": {"phone": phone}}
    async with spawned_house(tmp_path, tables, command=[sys.executable, "-c", report + LINTEL[2]]) as house:
        await house.state("Desk Lamp")
    loaded = set(file.read_text().split())
    assert "bridge.app" in loaded
    assert not loaded & {"typer", "rich", "tomlkit", "requests", "apprise", "psutil", "jinja2", "segno", "zeroconf"}


def test_the_help_of_controller_does_not_load_the_hub():
    check = "import sys, bridge.cli.configure.controllers; sys.exit('hub.core' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_the_shell_completes_commands_and_their_arguments():
    for line, wanted in (("lintel res", "restore"), ("lintel connect cu", "cursor")):
        asked = {"_LINTEL_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        assert subprocess.check_output(LINTEL, env=os.environ | asked, text=True).split() == [wanted]


async def test_an_adapter_adds_its_own_commands(lintel):
    assert "indigo" in (await lintel("--help")).stdout.partition("Platforms:")[2]
    assert "plugin" in (await lintel("indigo", "--help")).stdout


async def test_the_hub_serves_from_a_read_only_data_folder(lintel, sim, tmp_path):
    """The folder is a small file system that only the hub's own mount namespace has."""
    isolated = need("unshare", "util-linux"), "--map-root-user", "--mount"
    if subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("this system allows no mount namespace")
    await new_token(tmp_path, "admin")
    with pausing_hub(data := tmp_path / "data"):  # Leaves the lock files of earlier runs.
        shutil.copytree(data, tmp_path / "copy")
    script = 'mount -t tmpfs -o size=2m none $0 && cp $0/../copy/* $0 && mount -o remount,ro $0 && exec "$@"'
    command = [*isolated, "sh", "-c", script, data, *LINTEL]
    async with spawned_house(tmp_path, {"larnitech": {"villa": sim.table()}}, command=command) as house:
        await asyncio.sleep(2 * LOCK_CHECK)
        assert (await house.state("Desk Lamp"))["on"] is False
