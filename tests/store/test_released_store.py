"""What Lintel 0.1.0 stored opens whole."""

import sqlite3
from contextlib import asynccontextmanager, closing
from pathlib import Path

import pytest
import time_machine

from adapters.indigo.simulator import IndigoSimulator, objects
from adapters.larnitech.simulator import LarnitechSimulator
from adapters.qlc.adapter import QlcAdapter
from bridge.web.sessions import Sessions
from hub.store.schema import MIGRATIONS
from tests.support.house import running_house
from tests.support.mail import MailServer
from tests.support.programs import eventually
from tests.support.pushover import PushoverStandIn
from tests.support.villa import BED_CEILING, HEATING, LOCK, RECORDS, SOCKET, STRIP, THERMOMETER, tables

WRITTEN_AT = 1798902600
WINDOW_RULE = {"name": "Window", "when": "open", "targets": ["Skylight"], "notify": ["phone"]}
AS_IT_WAS_LEFT = {"3:2": {"state": "leakage"}, "1:4": {"state": "on"}, "1:5": {"state": "on"}, "2:1": {"state": "on"}}


@pytest.fixture
def store(tmp_path):
    (tmp_path / "data").mkdir()
    for name, number in {"admin": 2, "cook": 3}.items():
        (tmp_path / f"{name}.token").write_text(f"lintel_example-{number}")
    scripts = [*sorted((MIGRATIONS / "001").iterdir()), Path(__file__).with_name("format_1.sql")]
    with (
        time_machine.travel(WRITTEN_AT + 60),
        closing(sqlite3.connect(tmp_path / "data/lintel.db", isolation_level=None)) as database,
    ):
        database.executescript(
            "".join(each.read_text(encoding="utf-8") for each in scripts) + "PRAGMA user_version = 1"
        )
        yield database


@asynccontextmanager
async def upgraded(folder):
    async with (
        LarnitechSimulator(RECORDS) as villa,
        IndigoSimulator([objects.variable(5, "Playlist", "jazz")]) as mac,
        QlcAdapter.simulate(folder) as stage,
        PushoverStandIn() as phone,
        MailServer() as mail,
    ):
        for address, status in (AS_IT_WAS_LEFT | {"2:5": {"state": "off", "automation": None}}).items():
            villa.status(address).update(status)
        config = tables(villa, indigo={"mac": mac.table()}, qlc={"stage": stage}, rules=[WINDOW_RULE])
        config["notify"] = {"phone": phone.table(priority=2), "mail": mail.table()}
        config["webhooks"] = {"enabled": True, "allow_http": ["127.0.0.1/32"]}
        async with running_house(folder, config) as house:
            yield house, villa, phone, mail


async def test_every_kind_of_record_is_there_and_nothing_moves(store, tmp_path):
    history, commands = (store.execute(f"SELECT * FROM {table}").fetchall() for table in ("history", "commands"))
    async with upgraded(tmp_path) as (house, villa, phone, mail), house.assistant("cook") as cook:
        hub = lambda operation, **arguments: house.query("hub", operation, **arguments)  # noqa: E731
        assert (await hub("list_problems"))["problems"] == []
        assert set(history) <= set(store.execute("SELECT * FROM history"))
        assert len((await house.call("get_audit_log", limit=200))["entries"]) == len(commands)

        urn = await house.call("get_entity", target="boiler")
        assert (urn["id"], urn["name"], urn["tags"], urn["notes"]) == (SOCKET, "Tea Urn", ["hot"], "Descale it.")
        assert (await house.call("get_entity", target=BED_CEILING))["floor"] == "Upstairs"
        assert len((await hub("describe_saved", target="Ceilings"))["members"]) == 2
        assert (await hub("describe_saved", target="Evening"))["moves"][0]["does"] == {"state": {"brightness": 20}}
        assert [cue["at"] for cue in (await hub("describe_saved", target="Blink"))["cues"]] == [0, 2]
        assert (await hub("read_snapshot", name="Before"))["total"] > len(RECORDS)
        assert (await house.call("get_overview"))["preferences"] == ["We like warm light."]
        assert [each["name"] for each in (await hub("list_webhooks"))["webhooks"]] == ["relay"]
        timers = {each["id"]: each["by"] for each in (await hub("list_timers"))["timers"]}
        assert timers == {SOCKET: "token:admin", LOCK: "token:admin", STRIP: "token:cook"}
        rules = {each["name"]: each["enabled"] for each in (await house.call("get_rules"))["rules"]}
        assert rules == {"Leak": True, "Cold": True, "Bell": True, "Morning": False, "Window": False}
        changes = (await house.call("get_history", target=THERMOMETER))["changes"]
        assert [each["to"] for each in changes if each["field"] == "temperature"][:3] == [19.5, 20, 21.5]
        assert "Sunrise happened" in str(await house.query("mac", "query_log"))

        assert {each["area"] for each in (await cook.call("find_entities"))["entities"]} == {"Kitchen"}
        assert Sessions(house.hub.tokens, house.hub.store).caller("lintel_example-6").name == "admin"
        assert await house.hub.tokens.refresh("lintel_example-5")

        assert [alert["rule"] for alert in (await house.call("get_overview"))["alerts"]] == ["Leak"]
        await eventually(lambda: mail.subjects == ["Leak"])
        assert (villa.writes, phone.titles) == ([], [])

        villa.push("3:2", {"state": "ok"})
        await eventually(lambda: any("cancel_by_tag" in request.path for request in phone.requests))
        assert (await house.set(HEATING, on=True))["state"]["preset"] == "Eco"
        assert (await house.set("Cove Strip", on=True))["state"]["color"] == "#ffa500"
        assert (await house.call("undo", command=commands[-2][0]))["results"][0]["id"] == BED_CEILING


async def test_a_relock_that_fell_due_during_the_upgrade_is_made(store, tmp_path):
    store.execute("UPDATE documents SET body = json_set(body, '$.due', ?) WHERE body LIKE '%holds%'", (WRITTEN_AT,))
    async with upgraded(tmp_path) as (_, villa, *_):
        await eventually(lambda: (villa.status("2:1")["state"], villa.status("1:5")["state"]) == ("off", "off"))


@pytest.mark.parametrize("body", ["x", "[]", '{"rule": {"when": 7}, "name": 7}', "json_set"])
async def test_the_hub_starts_and_says_so_whichever_documents_are_damaged(store, tmp_path, body):
    invalid = "json_set(body, '$.rule.when', '= =', '$.aliases', json('{}'))"
    store.execute(
        f"UPDATE documents SET body = {invalid if body == 'json_set' else '?'}", [body] * (body != "json_set")
    )
    async with upgraded(tmp_path) as (house, *_):
        assert (await house.set(BED_CEILING, on=False))["outcome"] == "confirmed"
        assert "cannot be read" in str(await house.query("hub", "list_problems"))
