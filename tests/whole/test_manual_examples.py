"""The examples that open the pages on assistants, remote access, MQTT, guards, security, notifications and so on."""

import asyncio
import json
import re
import shlex
import tomllib
from fnmatch import fnmatch
from pathlib import Path
from textwrap import dedent

import tomlkit

from adapters.larnitech.simulator import LarnitechSimulator
from adapters.larnitech.simulator.sample_homes import record
from tests.cli.terminal import Terminal
from tests.mcp.cottage import http_client
from tests.mcp.demo import running_demo
from tests.mcp.test_oauth import Visitor, verdict
from tests.support.house import connect, running_house, spawned_house
from tests.support.mqtt import Embedded, subscriber
from tests.support.programs import eventually, need
from tests.support.pushover import PushoverStandIn
from tests.support.villa import tables

RECORDS = [
    record("101:3", "dimmer-lamp", "Spots", "Playroom", {"state": "off", "level": 80}),
    record("101:9", "lamp", "Relay 9", "Yard", {"state": "off"}),
]


def page(name):
    return (Path(__file__).parents[2] / f"docs/{name}.md").read_text(encoding="utf-8")


def first_block(name, language):
    return dedent(re.search(rf"```{language}\n(.*?)```", page(name), re.DOTALL)[1])


def commands(name):
    return [shlex.split(line, comments=True) for line in first_block(name, "sh").splitlines()]


async def test_what_to_ask_an_assistant():
    rows = re.findall(r'^\| ".*?" \| `(\w+)` \|(?: `(.*)`)? \|$', page("mcp"), re.MULTILINE)
    assert len(rows) > 8
    async with running_demo() as (url, token), connect(url, token) as assistant:
        replies = {tool: await assistant.call(tool, **json.loads(arguments or "{}")) for tool, arguments in rows}
    assert replies["set_state"]["summary"] == {"confirmed": 1} and replies["undo"]["undone"]


async def test_the_steps_of_remote_access_let_an_assistant_in_until_it_is_revoked(tmp_path):
    text, lintel = page("remote-access"), Terminal(tmp_path)
    (host, discovery), (_, endpoint) = re.findall(r"`https://([^/`]+)(/.*?)`", text)
    _, *add_token = re.search(r"`(lintel token add .*?)`", text)[1].split()
    (_, *list_tokens), (_, *revoke) = commands("remote-access")
    used = set()

    async def note_path(request):
        used.add(request.url.path)

    async with (
        LarnitechSimulator(RECORDS) as sim,
        spawned_house(tmp_path, tables(sim)) as home,
        http_client(home.url) as proxy,
    ):
        proxy.headers["Host"], proxy.event_hooks = host, {"request": [note_path]}

        async def discovered():
            return (await proxy.get(discovery)).is_success

        assert not await discovered()
        config = tomlkit.parse(lintel.config.read_text())
        config["hub"].update(tomllib.loads(first_block("remote-access", "toml"))["hub"])
        lintel.config.write_text(tomlkit.dumps(config))
        await eventually(discovered)
        assert (await proxy.get(discovery)).json()["resource"] == f"https://{host}{endpoint}"

        owner, visitor = (await lintel(*add_token)).stdout.strip(), Visitor(home, proxy)
        await visitor.register(client_name="Claude")
        approved = await visitor.decide(await visitor.ask(), token=owner, scope="write")
        token = (await visitor.redeem(verdict(approved)["code"]))["access_token"]
        async with connect(home.url, token) as assistant:
            assert (await assistant.set("Spots", on=True))["outcome"] == "confirmed"

        assert revoke[-1] in (await lintel(*list_tokens)).stdout
        await lintel(*revoke)
        assert await visitor.status_with(token, endpoint) == 401

    listed = re.findall(r"`(/.*?)`", text.partition("| Path |")[2].partition("\n\n")[0])
    caddy, nginx = re.search(r"@lintel path (.*)", text)[1], re.search(r"location ~ (\S+)", text)[1]
    assert set(listed) == set(caddy.split())
    for path in used:
        assert any(fnmatch(path, each) for each in listed) and re.match(nginx, path), path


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
