"""The examples that open the pages on assistants, MQTT, guards, security, notifications, problems and the page."""

import asyncio
import json
import re
import shlex
import tomllib
from pathlib import Path

from adapters.larnitech.simulator import LarnitechSimulator
from adapters.larnitech.simulator.sample_homes import record
from tests.cli.terminal import Terminal
from tests.mcp.demo import running_demo
from tests.support.house import connect, running_house, spawned_house
from tests.support.mqtt import Embedded, subscriber
from tests.support.programs import need
from tests.support.pushover import PushoverStandIn
from tests.support.villa import tables

RECORDS = [
    record("101:3", "dimmer-lamp", "Spots", "Playroom", {"state": "off", "level": 80}),
    record("101:9", "lamp", "Relay 9", "Yard", {"state": "off"}),
]


def page(name):
    return (Path(__file__).parents[2] / f"docs/{name}.md").read_text(encoding="utf-8")


def first_block(name, language):
    return re.search(rf"```{language}\n(.*?)```", page(name), re.DOTALL)[1]


def commands(name):
    return [shlex.split(line, comments=True) for line in first_block(name, "sh").splitlines()]


async def test_what_to_ask_an_assistant():
    rows = re.findall(r'^\| ".*?" \| `(\w+)` \|(?: `(.*)`)? \|$', page("mcp"), re.MULTILINE)
    assert len(rows) > 8
    async with running_demo() as (url, token), connect(url, token) as assistant:
        replies = {tool: await assistant.call(tool, **json.loads(arguments or "{}")) for tool, arguments in rows}
    assert replies["set_state"]["summary"] == {"confirmed": 1} and replies["undo"]["undone"]


async def test_a_lamp_is_dimmed_by_mqtt(tmp_path):
    _, (program, *options) = commands("mqtt")
    async with (
        LarnitechSimulator(RECORDS) as sim,
        Embedded() as broker,
        running_house(tmp_path, tables(sim, mqtt=broker.table())),
        subscriber(broker.port) as bus,
    ):
        await bus.sees("lintel/status", "online")
        command = need(program, "mosquitto-clients"), "-h", "127.0.0.1", "-p", str(broker.port), *options
        assert await (await asyncio.create_subprocess_exec(*command)).wait() == 0
        await bus.sees("lintel/villa/101-3/result", {"request_id": "a1", "outcome": "confirmed"})


async def test_a_marked_relay_is_guarded(tmp_path):
    marks = tomllib.loads(first_block("guards", "toml"))
    async with LarnitechSimulator(RECORDS) as sim, running_house(tmp_path, tables(sim, **marks)) as home:
        assert "confirm_token" in await home.call("set_state", targets=["Relay 9"], state={"on": True})
        assert not sim.writes


async def test_the_terminal_makes_tokens_links_and_a_channel_that_takes_a_reminder(tmp_path):
    lintel = Terminal(tmp_path)
    async with (
        LarnitechSimulator(RECORDS) as sim,
        PushoverStandIn() as phone,
        spawned_house(tmp_path, tables(sim)) as home,
    ):
        for _, *words in (*commands("security"), *commands("web"), *commands("faults")):
            assert (await lintel(*words)).output, words
        (_, *add), (_, *test) = commands("notifications")
        await lintel(*add, f"api_url={phone.url}", typed=f"{phone.user_key}\n{phone.token}\n")
        before = len(phone.messages)
        await lintel(*test)
        assert len(phone.messages) == before + 1
        reminder = json.loads(first_block("notifications", "json send_message"))
        assert (await home.call("send_message", **reminder))["outcome"] == "scheduled"
