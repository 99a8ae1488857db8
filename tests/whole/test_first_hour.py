"""A new user gets from nothing to a working house by answering questions, and edits no file."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path

from mcp import Client, StdioServerParameters

from adapters.indigo.adapter import IndigoAdapter
from adapters.indigo.simulator import IndigoSimulator
from adapters.indigo.simulator import objects as make
from bridge.config.paths import default_data_dir
from bridge.single_instance import is_claimed
from tests.cli.conftest import home, nothing_to_discover  # noqa: F401
from tests.cli.terminal import Terminal
from tests.support.house import Assistant
from tests.support.mail import MailServer
from tests.support.programs import eventually, free_port

HOUSE = [
    make.dimmer(1, "Hall Light", "hall"),
    make.lock(2, "Deadbolt", "hall"),
    make.relay(3, "Garage Door", "garage"),
    make.relay(4, "Back Door", "kitchen"),
    make.detector(5, "Terrace Door", "kitchen", "Door/Window", batteryLevel=80),
    make.thermostat(6, "Hall Heating", "hall", unit=""),
    make.action_group(7, "Goodnight", make.step(1, "off")),
]


DISCOVERY = IndigoAdapter.discovery


def where_it_is_midnight():
    now = datetime.now(UTC)
    return f"0.0, {(180 - (now.hour + now.minute / 60) * 15) % 360 - 180:.1f}"


async def pending(assistant, rule):
    return rule in {each["rule"] for each in (await assistant.query("hub", "list_alerts"))["alerts"]}


async def test_from_nothing_to_a_command_a_goodnight_scene_and_an_alert_after_dark(tmp_path, monkeypatch):
    lintel = Terminal(tmp_path)
    monkeypatch.setenv("PATH", "")  # No service manager is offered.
    # The two usual ports may belong to someone else on this machine.
    monkeypatch.setattr("bridge.cli.setup.wizard.is_taken", lambda _: True)
    monkeypatch.setattr("bridge.cli.setup.wizard.available", lambda _: f"127.0.0.1:{free_port()}")
    async with IndigoSimulator(HOUSE) as mac, MailServer() as mail:
        monkeypatch.setattr(IndigoAdapter, "discovery", DISCOVERY._replace(local_ports=(mac.port,)))
        answers = [
            (f"Something answers at http://127.0.0.1:{mac.port}, where indigo would", "y"),
            ("A short name", "mac"),
            ("key", mac.key),
            ("May Lintel change things", "on"),
            ("Add a controller", ""),
            ("Where is the house", where_it_is_midnight()),
            ("Add a channel", "email"),
            ("A short name", "mail"),
            ("host", "127.0.0.1"),
            ("port", str(mail.table()["port"])),
            ("username", ""),
            ("from", "house@example.org"),
            ("to", "me@example.org"),
            ("Which one to change", "security"),
            ("security", "none"),
            ("Add a channel", ""),
            ("Which unit does Hall Heating use", "c"),
            ("'Garage Door'", "yes"),
            ("'Back Door'", "light"),
            ("Can 'Goodnight'", "n"),
            ("a controller that goes offline", "y"),
            ("faulty sensors", "y"),
            ("low batteries", "y"),
            ("Connect", "cursor"),
            ("Connect", ""),
        ]
        shown = await lintel.answering("setup", answers)
        assert "Deadbolt" in shown and "lintel indigo plugin" in shown and "Nothing reports leaks" in shown
        assert not mac.commands

        again = [("Add a controller", ""), ("Add a channel", ""), ("Connect", "")]
        assert "Something answers" not in await lintel.answering("setup", again)

        entry = json.loads((Path.home() / ".cursor/mcp.json").read_text())["mcpServers"]["lintel"]
        async with Client(StdioServerParameters(**entry, env=dict(os.environ)), validate_tool_results=False) as session:
            await lintel("controller", "test")
            assistant = Assistant(session, None)
            assert (await assistant.set("hall light", on=True))["outcome"] == "confirmed"

            await assistant.call("run_action", targets=["the goodnight scene"])
            await eventually(lambda: mac.objects[1]["brightness"] == 0)

            rule = {"targets": ["Terrace Door"], "when": "open", "during": "dark", "notify": ["mail"]}
            assert not (await assistant.call("save_rule", name="Open after dark", **rule))["warnings"]
            mac.push(5, onState=True)
            await eventually(lambda: any("Terrace Door" in each.body for each in mail.mails))

            mac.push(1, errorState="no ack")
            await eventually(lambda: pending(assistant, "Faulty device"))

            guarded = (await assistant.query("hub", "list_guarded"))["guarded"]
            assert {each["name"] for each in guarded} == {"Deadbolt", "Garage Door"}
            assert (await assistant.state("Hall Heating"))["target"] == 20.5
            await assistant.call("save_rule", name="Low battery", when="battery < 10")
            rules = (await assistant.call("get_rules"))["rules"]
            assert {"Controller offline", "Faulty device", "Low battery"} < {each["name"] for each in rules}
        await eventually(lambda: not is_claimed(default_data_dir()))
