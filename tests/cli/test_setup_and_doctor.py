"""From nothing to a working house, and finding what is wrong with one."""

import json
import os
import socket
import sqlite3
import threading
import tomllib
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiosmtpd.controller import Controller
from mcp import Client, StdioServerParameters

from adapters.larnitech.simulator import LarnitechSimulator
from adapters.larnitech.simulator.sample_homes import record
from bridge.single_instance import find_running
from tests.support.house import Assistant, running_house, spawned_house, write_config
from tests.support.programs import eventually, free_port


@pytest.fixture
def mailbox():
    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(envelope.content.decode())
            return "250 OK"

    server = Controller(mailbox := Mailbox(), hostname="127.0.0.1", port=free_port(), ready_timeout=30)
    server.start()
    mailbox.table = {"type": "email", "host": "127.0.0.1", "port": server.port, "security": "none"}
    mailbox.table |= {"from": "house@example.org", "to": ["me@example.org"]}
    yield mailbox
    server.stop()


def texts(report, level):
    return {each["check"]: each["text"] for each in report["findings"] if each["level"] == level}


async def test_one_guided_setup_leads_to_a_command_from_an_assistant_and_an_alert(
    lintel, sim, mailbox, tmp_path, home, monkeypatch
):
    monkeypatch.setenv("PATH", "")  # No service manager is offered.
    write_config(tmp_path, {})
    controller = ["larnitek", "Larnitech", "My Villa", "http://wrong", sim.url, "wrong-key", "on", "key", sim.key, ""]
    mail = ["email", "", "127.0.0.1", str(mailbox.table["port"]), "", "house@example.org"]
    mail += ["me@example.org, you@example.org", "security", "none", ""]  # The first try fails for want of TLS.
    review = ["", "y", "n", "n"]  # The light scheme stays guarded, and of the alerts only the first is wanted.
    shown = (await lintel("setup", typed="\n".join([*controller, "skip", *mail, *review, "cursor", "", ""]))).stdout
    for told in ("Did you mean 'larnitech'?", "WebSocket", "my-villa is offline", "my-villa is online", "on its way"):
        assert told in shown
    assert sim.key not in shown + lintel.config.read_text()
    assert len(mailbox) == 2

    entry = json.loads((home / ".cursor/mcp.json").read_text())["mcpServers"]["lintel"]
    async with Client(StdioServerParameters(**entry, env=dict(os.environ)), validate_tool_results=False) as session:
        await lintel("controller", "test")
        assert (await Assistant(session, None).set("Desk Lamp", on=True))["outcome"] == "confirmed"
        sim.push("101:7", {"state": "leakage"})
        await eventually(lambda: "Water at Sink in Kitchen" in "".join(mailbox))
    await eventually(lambda: not find_running(tmp_path / "data"))


async def test_a_phone_is_added_in_one_line_and_its_secrets_stay_out_of_the_config(lintel, tmp_path):
    class Pushover(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"status": 1}')

    posted, user, token = [], "u" * 30, "a" * 30
    with ThreadingHTTPServer(("127.0.0.1", 0), Pushover) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            address = f"api_url=http://127.0.0.1:{server.server_port}"
            await lintel("notify", "add", "pushover", "phone", address, "priority=1", typed=f"{user}\n{token}\n")
            await lintel("notify", "test", "phone")
        finally:
            server.shutdown()
    assert user in posted[0] and token in posted[0]
    table = tomllib.loads(lintel.config.read_text())["notify"]["phone"]
    assert (table["token"], table["priority"]) == ("file:secrets/notify.phone.token", 1)
    await lintel("notify", "test", status=4)
    await lintel("notify", "remove", "phone", "--yes")
    assert not list((tmp_path / "secrets").iterdir())


async def test_doctor_asks_a_running_hub_and_needs_none_of_its_secrets(lintel, sim, mailbox, tmp_path, monkeypatch):
    monkeypatch.setenv("VILLA_KEY", sim.key)
    tables = {"larnitech": {"villa": sim.table(key="env:VILLA_KEY")}, "notify": {"mail": mailbox.table}}
    async with spawned_house(tmp_path, tables):
        monkeypatch.delenv("VILLA_KEY")
        sim.one_socket, connections = True, set(sim.clients)
        report = await lintel.json("doctor")
        assert texts(report, "ok").keys() == {"config", "permissions", "store", "hub", "controller", "channel"}
        assert (len(mailbox), set(sim.clients)) == (1, connections)

        write_config(tmp_path, tables | {"entities": {"villa.101-99": {"guarded": True}}})
        await lintel("reload")
        assert "villa.101-99" in texts(await lintel.json("doctor", "--no-send", status=1), "fail")["hub"]
        assert len(mailbox) == 1


async def test_doctor_gives_the_fix_for_each_failure(lintel, sim, mailbox, tmp_path):
    (key := tmp_path / "key").write_text("wrong-key")
    key.chmod(0o644)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/lintel.db").touch(0o600)
    (tmp_path / "data/lintel.db").write_bytes(b"rubbish" * 1000)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        tables = {"hub": {"listen": f"127.0.0.1:{taken.getsockname()[1]}"}, "mqtt": {"url": f"127.0.0.1:{free_port()}"}}
        tables |= {"larnitech": {"villa": sim.table(key="file:key")}}
        write_config(tmp_path, tables | {"notify": {"mail": mailbox.table | {"port": free_port()}}})
        report = await lintel.json("doctor", status=1)
    fixes = {"permissions": f"chmod go-rwx {key}", "store": "lintel restore", "hub": "another `listen`"}
    fixes |= {"controller": "key", "broker": "Check `url`", "channel": "[notify.mail]"}
    failures = texts(report, "fail")
    assert {check: fix for check, fix in fixes.items() if fix in failures[check]} == fixes
    assert "wrong-key" not in str(report)


async def test_doctor_goes_on_past_a_config_mistake(lintel, tmp_path):
    write_config(tmp_path, {"mqtt": {"prefx": "home"}})
    await lintel("token", "add", "any")
    with closing(sqlite3.connect(tmp_path / "data/lintel.db")) as store:
        store.execute("PRAGMA user_version = 999")
    shown = (await lintel("doctor", status=1)).stdout
    assert "Did you mean 'prefix'?" in shown and "Upgrade Lintel" in shown


async def test_doctor_finds_unreadable_rows_and_standing_problems_with_and_without_a_hub(lintel, tmp_path):
    write_config(tmp_path, {})
    await lintel("token", "add", "any")
    assert "store" in texts(await lintel.json("doctor"), "ok")
    owed = {"id": "owed:gate", "text": "The gate was not shut.", "since": 1, "lasting": True}
    rows = [("problems", owed["id"], json.dumps(owed)), ("timers", "a", '{"due": 1}'), ("outbox", "b", b"\xff")]
    with closing(sqlite3.connect(tmp_path / "data/lintel.db")) as store, store:
        store.executemany("INSERT INTO documents VALUES (?, ?, ?)", rows)
    told = "The gate was not shut", "'a' of `timers`", "'b' of `outbox`"

    shown = (await lintel("doctor", status=1)).stdout
    assert all(each in shown for each in told) and "ok    store" not in shown

    async with spawned_house(tmp_path, {}):
        for shown in (await lintel("doctor", status=1), await lintel("status"), await lintel("problems")):
            assert all(each in shown.stdout for each in told)
        for problem in (await lintel.json("problems"))["problems"]:
            await lintel("problems", "--dismiss", problem["problem"])
        await lintel("doctor")


async def test_a_second_controller_of_a_platform_is_asked_for_its_home(lintel, sim):
    add = "controller", "add", "larnitech"
    assert not (await lintel(*add, "villa", "url=villa.test", "--no-test", typed="a-key")).stderr
    assert "site=home" in (await lintel(*add, "annex", "url=annex.test", "--no-test", typed="a-key")).stderr
    answers = {"Which home": "cottage"}
    assert (await lintel.dialogue([*add, "lake", "url=lake.test", "key=env:KEY", "--no-test"], answers))[0] == 0
    sites = {name: table.get("site") for name, table in tomllib.loads(lintel.config.read_text())["larnitech"].items()}
    assert sites == {"villa": None, "annex": None, "lake": "cottage"}


async def test_channels_given_by_url_are_listed_with_the_type_that_the_hub_gives_them(lintel, tmp_path):
    url = "json://receiver.test"
    write_config(tmp_path, {"notify": {"bare": {"url": url}, "typed": {"type": "email", "url": url}}})
    assert [each["type"] for each in (await lintel.json("notify", "list"))["channels"]] == ["apprise", "apprise"]


async def test_the_offered_alerts_tell_of_fire_and_gas(lintel, mailbox, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    alarms = {"1:1": "fire", "1:2": "gas"}
    records = [
        record(addr, f"door-sensor/{what}", f"Hob {addr}", "Kitchen", {"state": "closed"})
        for addr, what in alarms.items()
    ]
    async with LarnitechSimulator(records) as sim:
        tables = {"larnitech": {"villa": sim.table()}, "notify": {"mail": mailbox.table}}
        write_config(tmp_path, tables)
        await lintel("setup", typed="\n".join(["", "skip", "", "y", "n", "n", "", ""]))
        async with running_house(tmp_path, tables):
            for addr, what in alarms.items():
                sim.push(addr, {"state": "opened"})
                await eventually(lambda: f"{what.title()} at Hob {addr}" in "".join(mailbox))  # noqa: B023
