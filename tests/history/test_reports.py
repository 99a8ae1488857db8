"""The report, the exports and the manual's commands, at the terminal."""

import csv
import io
import re
import shlex
import time
from pathlib import Path

import pytest

from adapters.larnitech.simulator import LarnitechSimulator
from adapters.larnitech.simulator.sample_homes import record
from bridge.cli.client import Client
from bridge.cli.exit_codes import Status
from bridge.cli.house import history as history_commands
from bridge.cli.house import reports
from bridge.reports.spreadsheet import to_csv
from bridge.single_instance import Running
from bridge.tools import history
from hub.access import Caller, Scope, Source
from tests.cli.terminal import Terminal
from tests.history.records import come_back, go_offline, replay
from tests.support.house import running_house
from tests.support.villa import CEILING, LEAK, RECORDS, SOCKET, THERMOMETER, tables

ODD_NAME = '=HYPERLINK("x") <script>alert(1)</script>'


@pytest.fixture
async def house(tmp_path):
    async with (
        LarnitechSimulator([*RECORDS, record("4:1", "lamp", ODD_NAME, "Café", {"state": "off"})]) as sim,
        LarnitechSimulator([record("1:1", "door-sensor", "Boathouse Door", "Jetty", {"state": "closed"})]) as lake,
    ):
        config = tables(sim, energy={"price": 0.5, "currency": "EUR"})
        config["larnitech"]["lake"] = lake.table() | {"site": "Lake"}
        async with running_house(tmp_path, config) as home:
            yield home


@pytest.fixture
def lintel(house, monkeypatch):
    monkeypatch.chdir(house.folder)
    for commands in (history_commands, reports):
        monkeypatch.setattr(commands, "hub_of", lambda _: Client(Running(house.url, house.token, 0)))
    return Terminal(house.folder)


async def exported(lintel, *words):
    return list(csv.DictReader(io.StringIO((await lintel("export", *words)).stdout)))


async def test_the_manuals_commands_work(lintel):
    manual = (Path(__file__).parents[2] / "docs/history.md").read_text()
    commands = [shlex.split(line)[1:] for line in re.findall(r"(?m)^lintel .*", manual)]

    for words in commands:
        output = (await lintel(*words)).stdout
        assert output or Path(words[words.index("--out") + 1]).stat().st_size


async def test_the_report_is_one_inert_page_about_one_site(house, lintel):
    replay(house, SOCKET, "energy", [(time.time() - 7200, 10), (time.time() - 3600, 16)])
    go_offline(house, time.time() - 900)
    come_back(house, time.time() - 300)
    replay(house, LEAK, "battery", [(time.time(), 7)])
    house.hub.audit.append(
        (await house.call("set_state", targets=[CEILING], state={"on": True}))["command"],
        "unconfirmed",
        {"results": [{"id": CEILING, "outcome": "unconfirmed"}]},
    )
    await house.call("save_rule", name="Flood", when="leak = true")
    await house.call("save_rule", name="Boat", when="open = true", controller="lake")

    await lintel("report", "--site", "villa")

    page = Path("lintel-report.html").read_text()
    sections = {part.partition("<")[0]: part for part in page.split("<h2>")}
    expected = {
        "Controllers": "the controller was offline",
        "Batteries": "7%, low",
        "Ignored commands": CEILING,
        "Energy": "6.0 kWh</strong>, costing <strong>3.00 EUR",
        "Guards": "Front Door",
        "Rules": "Flood",
        "Rooms and devices": "&lt;script&gt;",
    }
    assert [title for title, text in expected.items() if text not in sections[title]] == []
    assert re.findall(r"<script|src=|href=|url\(|Boat|lake", page) == []


async def test_names_stay_text_in_an_export(lintel):
    [row] = await exported(lintel, "entities", "--area", "Café")

    assert (row["name"], row["area"], row["address"], row["state"]) == (f"'{ODD_NAME}", "Café", "'4:1", '{"on": false}')


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("-2+3", "'-2+3"),
        (" @x", "' @x"),
        ("\t=1", "'\t=1"),
        ("007", "'007"),
        (-2.5, "-2.5"),
        ("Eve", "Eve"),
        (None, '""'),
    ],
)
def test_only_text_that_would_be_misread_is_marked(value, cell):
    assert to_csv([{"x": value}], ["x"]).decode() == f"{cell}\r\n"


async def test_history_is_exported_whole_across_pages(house, lintel, monkeypatch):
    monkeypatch.setattr(history, "EXPORT_PAGE", 7)
    start = time.time() - 60
    replay(house, THERMOMETER, "temperature", [(start + step * 1e-6, -step) for step in range(30)])

    rows = await exported(lintel, "history", "--area", "Bedroom")

    assert [row["to"] for row in rows if row["id"] == THERMOMETER] == [*(str(-step) for step in range(30)), "19.5"]
    assert len(rows) == 33


async def test_a_year_of_hours_is_exported(house, lintel):
    replay(house, SOCKET, "power", [("2024-12-31", 100)])

    rows = await exported(lintel, "statistics", "--by", "hour", "--since", "2025-01", "--until", "2026-01")

    assert (len({row["from"] for row in rows}), [row["kwh"] for row in rows]) == (8760, ["0.1"] * 8760)


async def test_the_audit_log_is_exported_whole(house, lintel):
    for _ in range(450):
        last = house.hub.audit.begin(Caller(name="owner", source=Source.CLI, scope=Scope.ADMIN), "set_state", {})
    await house.hub.audit.conclude(last, "confirmed", {})

    assert [int(row["command"]) for row in await exported(lintel, "audit")] == list(range(last, 0, -1))


async def test_an_export_that_fails_leaves_the_old_file(lintel):
    Path("old.csv").write_text("kept")

    await lintel("export", "history", "--since", "whenever", "--out", "old.csv", status=Status.REFUSED)
    assert "takes no area" in (await lintel("export", "audit", "--area", "Hall", status=2)).stderr

    assert Path("old.csv").read_text() == "kept"
