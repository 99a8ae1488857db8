"""The examples in the pages about the command line."""

import json
import os
import re
import shlex
from pathlib import Path

from mcp import Client, StdioServerParameters

from bridge.single_instance import find_running
from tests.support.house import Assistant, spawned_house, write_config
from tests.support.programs import eventually

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, at_least=4):
    lines = re.findall(r"^lintel (.*)", (DOCS / page).read_text(), re.MULTILINE)
    assert len(lines) >= at_least
    return [shlex.split(line, comments=True) for line in lines]


async def test_every_example_of_the_command_line_works(lintel, sim, tmp_path):
    async with spawned_house(tmp_path, {"larnitech": {"villa": sim.table()}}):
        for words in examples("command-line.md"):
            assert (await lintel(*words)).stdout, words
    sent = len(sim.writes)
    lintel.config.chmod(0o600)
    await lintel("doctor")  # Its rules and leases are no problem, and looking at them moves nothing.
    assert len(sim.writes) == sent
    assert {addr for addr, _ in sim.writes} == {"101:1", "101:2", "101:3", "101:4"}


async def test_every_example_of_running_a_hub_works(lintel, sim, tmp_path, home, systemctl):
    write_config(tmp_path, {"larnitech": {"villa": sim.table()}}).chmod(0o600)
    install, doctor, backup, restore = (
        [word.replace("~", str(home)) for word in words] for words in examples("operations.md")
    )
    try:
        assert "villa is online" in (await lintel(*install, "--manager", "systemd")).stdout
        await lintel(*doctor)
        Path((await lintel(*backup)).stdout.strip()).rename(restore[-1])  # Its name holds the time.
        assert "Restored" in (await lintel(*restore, "--yes")).stdout
        await lintel("controller", "test")
    finally:
        await lintel("service", "remove", "--manager", "systemd")
    await eventually(lambda: not find_running(tmp_path / "data"))


async def test_examples_that_need_a_house_of_ones_own_name_real_commands_and_options(lintel):
    for words in examples("getting-started.md"):
        assert f"{words[0]} " in (await lintel(*words, "--help")).stdout.splitlines()[0]


async def test_an_assistant_that_is_connected_as_its_page_says_can_switch_a_lamp(lintel, sim, tmp_path, home):
    write_config(tmp_path, {"larnitech": {"villa": sim.table()}})
    show, install = examples("mcp.md", at_least=2)
    printed = (await lintel(*show)).stdout
    assert not home.exists()
    await lintel(*install)
    [installed] = home.rglob("claude_desktop_config.json")

    for settings, on in ((printed, True), (installed.read_text(), False)):
        entry = json.loads(settings)["mcpServers"]["lintel"]
        server = StdioServerParameters(command=entry["command"], args=entry["args"], env=dict(os.environ))
        async with Client(server, validate_tool_results=False) as client:
            assert (await Assistant(client, None).set("Desk Lamp", on=on))["outcome"] == "confirmed"
        await eventually(lambda: not find_running(tmp_path / "data"), within=30)
    assert [(addr, status["state"]) for addr, status in sim.writes] == [("101:3", "on"), ("101:3", "off")]
