"""Sums that were worked out by hand. Most are asked twice: of the history, and of the long-term figures alone."""

import random
import re
import sqlite3
import time
import tomllib
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import pytest
from msgspec.structs import replace

from adapters.larnitech.simulator.sample_homes import record
from hub.errors import SetupError
from hub.history import rollups
from hub.history.aggregates import summarise
from hub.history.retention import Retention
from hub.model import Field
from hub.store.schema import MIGRATIONS
from tests.history.records import at, come_back, go_offline, replay, sum_up
from tests.support.house import ToolError, running_house
from tests.support.programs import eventually
from tests.support.villa import BED_CEILING, CEILING, KEY, PUMP, SOCKET, STRIP, THERMOMETER, WINDOW, tables

MAIN = STRIP
MAY_1 = {"since": "2025-05-01", "until": "2025-05-02"}
NIGHT_RATE = {"price": 0.3, "currency": "EUR", "rates": [{"from": "23:30", "to": "05:30", "price": 0.1}]}


@pytest.fixture(autouse=True)
def figures_are_taken_on_demand(monkeypatch):
    monkeypatch.setattr(rollups, "FIRST_AFTER", 3600)


@pytest.fixture(params=["history", "long-term"])
def ask(request):
    async def statistics(home, caller=None, **arguments):
        if request.param == "long-term":
            await sum_up(home, arguments["until"])
            await home.hub.store.execute("DELETE FROM history WHERE at < ?", (at("2026-01-01") * 1e6,))
        return await (caller or home).call("get_statistics", **arguments)

    return statistics


def column(reply, key):
    return {row["name"]: row.get(key) for row in reply["rows"]}


def meter(home, entity_id, *kwh):
    """Read a meter at midnight on 1 May, and each hour from then on."""
    replay(home, entity_id, "energy", [(at("2025-05-01") + 3600 * hour, each) for hour, each in enumerate(kwh)])


async def test_energy_comes_from_the_meter_or_else_from_power(home, ask):
    meter(home, SOCKET, 10, 11, 13)
    replay(home, SOCKET, "power", [("2025-05-01", 5000)])
    replay(home, PUMP, "power", [("2025-05-01", 0), ("2025-05-01T06:00", 2000), ("2025-05-01T08:15", 0)])

    reply = await ask(home, **MAY_1)

    assert list(column(reply, "kwh").items()) == [("Circulator", 4.5), ("Kettle", 3)]
    assert reply["total"] == {"kwh": 7.5, "covered": 1}


async def test_months_end_at_local_midnight(home, ask):
    replay(home, PUMP, "power", [("2025-04-30T22:30", 2000), ("2025-05-01T00:15", 0)])
    replay(home, SOCKET, "energy", [("2025-04-30T23:00", 7), ("2025-05-01T00:00", 8), ("2025-05-01T00:01", 8.25)])

    reply = await ask(home, since="2025-04-30", until="2025-05-02", by="month")

    assert column(reply, "kwh") == {"2025-04": 3 + 1, "2025-05": 0.5 + 0.25}


@pytest.mark.parametrize(
    ("readings", "kwh"),
    [
        pytest.param((500, 502, 0, 1.5), 3.5, id="reset"),
        pytest.param((99_997, 99_999, 1, 2), 5, id="rollover"),
        pytest.param((500, 502, 0, 502.5, 503), 3, id="one false zero"),
        pytest.param((50, 52, 0, 0, 0, 52.5, 53), 3, id="a false zero that lasts for hours"),
        pytest.param((0, 12_345, 12_346), 1, id="a false zero at first"),
        pytest.param((500, 502, 31_000, 31_001, 20_000, 20_001), 4, id="another meter"),
        pytest.param((500, None, 502, 501.9), 1.9, id="unknown, and a correction"),
    ],
)
async def test_a_meter_may_start_again(home, ask, readings, kwh):
    meter(home, SOCKET, *readings)

    assert (await ask(home, **MAY_1))["total"]["kwh"] == kwh


@pytest.fixture
async def metered(villa, tmp_path):
    energy = {"main_meter": MAIN, "price": 0.25}
    async with running_house(tmp_path, tables(villa, energy=energy)) as home:
        for entity_id, kwh in {MAIN: 10, SOCKET: 3, PUMP: 2, BED_CEILING: 1}.items():
            meter(home, entity_id, 100, 100 + kwh)
        yield home


async def test_the_main_meter_is_the_total_and_the_rest_is_unmetered(metered, ask):
    reply = await ask(metered, by="area", **MAY_1)

    assert column(reply, "kwh") == {"Kitchen": 5, "Unmetered": 4, "Bedroom": 1}
    assert reply["total"] == {"kwh": 10, "cost": 2.5, "covered": 1}
    assert (await ask(metered, by="day", **MAY_1))["total"] == reply["total"]


async def test_a_part_of_the_house_is_summed_without_the_main_meter(metered, ask):
    kitchen = await ask(metered, area="Kitchen", **MAY_1)

    assert (kitchen["total"]["kwh"], "main meter" in kitchen["note"]) == (5, True)
    assert (await ask(metered, targets=[MAIN], **MAY_1))["total"]["kwh"] == 10


@pytest.mark.parametrize("by", ["entity", "hour"])
async def test_limited_tokens_and_hidden_entities_hold_in_every_sum(metered, villa, ask, by):
    async with metered.assistant("guest", "read", areas=["Bedroom"]) as guest:
        assert (await ask(metered, guest, by=by, **MAY_1))["total"]["kwh"] == 1
    await metered.reconfigure(tables(villa, entities={SOCKET: {"hidden": True}}))

    reply = await ask(metered, by=by, **MAY_1)

    assert (reply["total"], "Kettle" in str(reply)) == ({"kwh": 13, "covered": 1}, False)


@pytest.mark.parametrize(
    ("zone", "day", "following", "hours"),
    [
        ("Europe/Berlin", "2025-03-30", "2025-03-31", 23),
        ("Europe/Berlin", "2025-10-26", "2025-10-27", 25),
        ("Asia/Kolkata", "2025-05-31", "2025-06-01", 24),
    ],
)
async def test_a_night_rate_follows_the_local_clock(villa, tmp_path, ask, zone, day, following, hours):
    async with running_house(tmp_path, tables(villa, hub={"timezone": zone}, energy=NIGHT_RATE)) as home:
        replay(home, PUMP, "power", [(day, 1000)])

        whole, hourly = [await ask(home, since=day, until=following, by=by) for by in ("day", "hour")]

    # 18 hours at 0.30, and the rest at 0.10.
    expected = {"kwh": hours, "cost": round(5.4 + (hours - 18) * 0.1, 1), "covered": 1}
    assert (whole["total"], hourly["total"], whole["currency"]) == (expected, expected, "EUR")
    assert [row["kwh"] for row in hourly["rows"]] == [1] * hours
    assert column(hourly, "cost")[f"{day} 05:00"] == 0.2


async def test_a_new_tariff_prices_the_past_too(home, villa):
    replay(home, PUMP, "power", [("2025-05-31", 1000)])
    may = {"since": "2025-05", "until": "2025-05", "by": "month"}
    await sum_up(home, "2025-06-01")
    await home.reconfigure(tables(villa, energy=NIGHT_RATE))

    assert column(await home.call("get_statistics", **may), "cost") == {"2025-05": 6}
    await sum_up(home, "2025-06-01")
    await home.hub.store.execute("DELETE FROM periods WHERE level < 2")
    assert column(await home.call("get_statistics", **may), "cost") == {"2025-05": 6}


async def test_dated_prices_keep_past_costs(villa, tmp_path):
    days = {"since": "2025-04-30", "until": "2025-05-02", "by": "day"}
    [night] = NIGHT_RATE["rates"]
    old = [each | {"dates": "2020-01-01 to 2025-04-30"} for each in (night, {"price": 0.3})]
    async with running_house(tmp_path, tables(villa, energy=NIGHT_RATE)) as home:
        replay(home, PUMP, "power", [("2025-04-30", 1000)])
        await sum_up(home, "2025-05-02")
        await home.reconfigure(tables(villa, energy={"price": 0.5, "rates": [*old, night | {"price": 0.2}]}))

        for _ in ("from the hours", "from the days"):
            assert column(await home.call("get_statistics", **days), "cost") == {"2025-04-30": 6, "2025-05-01": 10.2}
            await sum_up(home, "2025-05-02")


async def test_rates_go_by_the_weekday_and_the_first_that_fits_holds(villa, tmp_path, ask):
    rates = [
        {"dates": "05-01", "price": 0},
        {"days": "weekend", "price": 0.2},
        {"days": ["mon-fri"], "from": "22:00", "to": "06:00", "price": 0.1},
    ]
    async with running_house(tmp_path, tables(villa, energy={"price": 0.5, "rates": rates})) as home:
        replay(home, PUMP, "power", [("2025-05-01", 1000)])

        reply = await ask(home, since="2025-05-01", until="2025-05-06", by="day")

    # From Thursday to Monday. A working day has 8 hours at 0.10 and 16 at 0.50.
    assert list(column(reply, "cost").values()) == [0, 8.8, 4.8, 4.8, 8.8]


@pytest.mark.parametrize(
    ("rates", "complaint"),
    [
        ([{"from": "22:00", "to": "06:00"}, {"from": "05:00", "to": "09:00"}], "22:00 and 05:00 overlap"),
        ([{"days": "weekend"}, {"days": "sun", "from": "05:00", "to": "09:00"}], "rate 2 never holds"),
        ([{"from": "22:00", "to": "06:00"}, {"dates": "12-24", "from": "23:00", "to": "06:00"}], "rate 2 never holds"),
        ([{"dates": "2025-01-01 to 2025-12-31"}, {"dates": "2025-06-01 to 2025-06-30"}], "rate 2 never holds"),
        ([{"days": "someday"}], "is not a day"),
        ([{"dates": "24-12"}], "is not a range of dates"),
        ([{"days": "sun", "from": "22:00"}], "both `from` and `to`"),
        ([{"from": "22:00", "to": "22:00"}], "ends when it begins"),
        ([{}], "use `price` alone"),
    ],
)
async def test_unclear_rates_are_refused(villa, tmp_path, rates, complaint):
    energy = {"price": 0.3, "rates": [each | {"price": 0.1} for each in rates]}
    with pytest.raises(SetupError, match=complaint):
        async with running_house(tmp_path, tables(villa, energy=energy)):
            pass


async def test_time_open_and_how_often(home, ask):
    times = ["2025-04-30T23:00", "2025-05-01T01:00", "2025-05-01T09:00", "2025-05-01T09:30"]
    replay(home, WINDOW, "open", zip(times, [True, False, True, False], strict=True))

    reply = await ask(home, targets=["skylight"], **MAY_1)

    assert reply["total"] == {"seconds": {"true": 5400, "false": 81_000}, "count": 1, "covered": 1}


async def test_presses_are_counted(home, villa):
    for _ in range(2):
        for name in ("press", "release"):
            home.hub.registry.announce(KEY, name, {})

    assert (await home.call("get_statistics", kind="button", since="1h"))["total"]["count"] == 2


async def test_a_gap_is_left_out_of_sums(home, ask):
    replay(home, THERMOMETER, "temperature", [("2025-05-01", 10)])
    go_offline(home, "2025-05-01T06:00")
    come_back(home, "2025-05-01T18:00", **{THERMOMETER: {"temperature": 30}})

    reply = await ask(home, field="temperature", targets=[THERMOMETER], by="hour", **MAY_1)

    assert reply["total"] == {"min": 10, "max": 30, "mean": 20, "covered": 0.5}
    assert reply["rows"][12] == {"name": "2025-05-01 12:00", "from": "2025-05-01T12:00:00+02:00", "covered": 0}


async def test_what_a_meter_counted_in_a_gap_is_spread_over_it(home, ask):
    meter(home, SOCKET, 100)
    go_offline(home, "2025-05-01T12:00")
    await sum_up(home, "2025-05-02T03:00")
    come_back(home, "2025-05-03", **{SOCKET: {"energy": 106}})
    await sum_up(home, "2025-05-03T01:00")

    reply = await ask(home, since="2025-05-01", until="2025-05-04", by="day")

    assert [(row["kwh"], row["covered"]) for row in reply["rows"]] == [(2, 0.5), (4, 0), (0, 1)]


async def test_any_span_adds_up_alike_before_and_after_it_is_summed_up(home):
    start = at("2025-04-29")
    replay(home, CEILING, "on", [(start + 5000 * step, step % 2 == 0) for step in range(80)])
    replay(home, SOCKET, "energy", [(start + 1700 * step, step**2 % 700) for step in range(200)])
    replay(home, THERMOMETER, "temperature", [(start + 2300 * step, step * 7 % 19) for step in range(150)])
    span = {"since": "2025-04-29T10:20", "until": "2025-05-02T17:45"}
    questions = [
        {"field": f, "by": by} | span for f in ("on", "energy", "temperature") for by in ("area", "day", "hour")
    ]
    before = [await home.call("get_statistics", **question) for question in questions]

    await sum_up(home, "2025-05-02T09:00")

    assert [await home.call("get_statistics", **question) for question in questions] == before


@pytest.mark.parametrize("seed", range(20))
def test_flags_add_up_to_what_counting_each_second_gives(seed):
    chance, start = random.Random(seed), 1_700_000_000
    bounds = [start + each for each in sorted(chance.sample(range(60), 6))]
    series = [
        [(start + each, chance.choice([True, False, None])) for each in sorted(chance.sample(range(60), 8))]
        for _ in range(3)
    ]
    gap = start + 20, start + chance.randint(21, 50)

    found = summarise("on", [(readings, [gap]) for readings in series], bounds)

    for index, span in enumerate(pairwise(bounds)):
        seconds = [each for each in range(*span) if not gap[0] <= each < gap[1]]
        values = [next((v for at, v in readings[::-1] if at <= now), None) for readings in series for now in seconds]
        assert (found[index].total, found[index].covered) == (values.count(True), len(values) - values.count(None))


async def test_a_page_of_hours_has_the_total_of_them_all(home):
    replay(home, CEILING, "on", [("2025-05-01", True), ("2025-05-20T00:30", False)])
    question = {"targets": [CEILING], "field": "on", "by": "hour", "since": "2025-05", "until": "2025-05"}

    first, last = [await home.call("get_statistics", offset=offset, **question) for offset in (0, 456)]

    assert (len(first["rows"]), first["more"], len(last["rows"]), "more" in last) == (400, 344, 288, False)
    assert (last["rows"][0]["name"], last["rows"][0]["seconds"]["true"]) == ("2025-05-20 00:00", 1800)
    assert first["total"]["seconds"]["true"] == last["total"]["seconds"]["true"] == 456.5 * 3600


async def test_a_device_whose_meter_and_power_are_two_entities_counts_once(home):
    meter(home, SOCKET, 10, 12)
    replay(home, PUMP, "power", [("2025-05-01", 2000), ("2025-05-01T01:00", 0)])
    for entity in map(home.hub.registry.entities.get, (SOCKET, PUMP)):
        entity.device = replace(entity.device, hardware="plug")

    assert column(await home.call("get_statistics", **MAY_1), "kwh") == {"Kettle": 2}
    assert column(await home.call("get_statistics", targets=[PUMP], **MAY_1), "kwh") == {"Circulator": 2}


async def test_heat_is_not_added_to_electricity_and_has_no_price(villa, tmp_path):
    described = {"0": {"typ": "Energy", "dim": "Wh"}, "1": {"typ": "Volume flow", "dim": "m3/h"}}
    villa.records["9:9"] = record("9:9", "json/MBUS", "District", "Cellar", {"0": 1000, "1": 0.2, "descr": described})
    async with running_house(tmp_path, tables(villa, energy={"price": 0.5})) as home:
        meter(home, SOCKET, 10, 12)
        meter(home, "villa.9-9", 100, 130)

        whole, heat = [await home.call("get_statistics", targets=each, **MAY_1) for each in ([], ["District"])]

    assert (whole["total"]["kwh"], whole["total"]["cost"], "heat meter" in whole["note"]) == (2, 1, True)
    assert heat["total"] == {"kwh": 30, "covered": 1}


async def test_a_meter_and_a_power_reading_of_one_name_count_once(villa, tmp_path):
    names = {SOCKET: {"name": "Washer energy"}, PUMP: {"name": "Washer (power)"}}
    async with running_house(tmp_path, tables(villa, entities=names)) as home:
        meter(home, SOCKET, 10, 12)
        replay(home, PUMP, "power", [("2025-05-01", 2000), ("2025-05-01T01:00", 0)])
        reply = await home.call("get_statistics", **MAY_1)
        await home.reconfigure(tables(villa, entities=names | {PUMP: {"name": "Washer 2 power"}}))

        assert (reply["total"]["kwh"], "1 power reading(s) left out" in reply["note"]) == (2, True)
        assert (await home.call("get_statistics", **MAY_1))["total"]["kwh"] == 4


async def test_without_a_main_meter_the_total_says_what_it_is_made_of(metered, villa):
    assert "note" not in await metered.call("get_statistics", **MAY_1)
    await metered.reconfigure(tables(villa))

    note = (await metered.call("get_statistics", **MAY_1))["note"]

    assert "adds up 4 metered device(s), and is not the whole home's use" in note
    assert "note" not in await metered.call("get_statistics", targets=[SOCKET], **MAY_1)


async def test_production_is_not_added_to_use_and_has_no_price(metered, villa):
    roles = {PUMP: {"role": "production_meter"}, SOCKET: {"role": "heat_meter"}}
    await metered.reconfigure(tables(villa, entities=roles, energy={"price": 0.5}))

    whole, solar = [await metered.call("get_statistics", targets=each, **MAY_1) for each in ([], [PUMP])]

    assert whole["total"] == {"kwh": 11, "cost": 5.5, "covered": 1}
    assert ("1 production meter" in whole["note"], "1 heat meter" in whole["note"]) == (True, True)
    assert solar["total"] == {"kwh": 2, "covered": 1}


@pytest.mark.parametrize("by", ["entity", "area", "day"])
async def test_a_device_behind_a_sub_meter_counts_once(metered, villa, by):
    await metered.reconfigure(tables(villa, energy={"sub_meters": {SOCKET: [PUMP]}}))

    reply = await metered.call("get_statistics", by=by, **MAY_1)

    assert reply["total"]["kwh"] == sum(row["kwh"] for row in reply["rows"] if "included_in" not in row) == 14
    assert (await metered.call("get_statistics", targets=[PUMP, BED_CEILING], by=by, **MAY_1))["total"]["kwh"] == 3


async def test_a_sub_meter_is_taken_from_the_main_meter_once(metered, villa):
    roles = {MAIN: {"role": "main_meter"}}
    await metered.reconfigure(tables(villa, entities=roles, energy={"sub_meters": {SOCKET: [PUMP]}}))

    reply = await metered.call("get_statistics", **MAY_1)

    assert (reply["total"]["kwh"], column(reply, "kwh")["Unmetered"]) == (10, 6)
    assert column(reply, "included_in")["Circulator"] == SOCKET


async def test_the_config_overrules_a_platforms_main_meter_and_a_wrong_one_is_noted(metered, villa):
    energy = {"main_meter": SOCKET, "sub_meters": {"villa.gone": [PUMP]}}
    await metered.reconfigure(tables(villa, entities={MAIN: {"role": "main_meter"}}, energy=energy))
    assert (await metered.call("get_statistics", **MAY_1))["total"]["kwh"] == 3
    await metered.reconfigure(tables(villa, energy=energy))

    note = (await metered.call("get_statistics", **MAY_1))["note"]

    assert ("more than the main meter" in note, "1 meter(s) that are unknown" in note) == (True, True)


@pytest.mark.parametrize("declared", [Field("number", unit="MJ"), Field("text")])
async def test_a_meter_that_is_not_in_kwh_is_left_out_and_noted(home, declared):
    meter(home, SOCKET, 10, 12)
    entity = home.hub.registry.entities[SOCKET]
    entity.device = replace(entity.device, fields={"energy": declared})

    reply = await home.call("get_statistics", field="energy", **MAY_1)

    assert (reply["rows"], "1 meter(s) left out" in reply["note"]) == ([], True)
    [day] = (await home.call("get_history", target=SOCKET, field="energy", bucket="1d", **MAY_1))["buckets"]
    assert (day["max"], "kwh" in day) == (12, False)


async def test_the_manuals_energy_config_works(villa, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/history.md").read_text()
    for example, real in {"101-40": MAIN, "101-41": BED_CEILING, "101-42": SOCKET, "12-1": PUMP}.items():
        manual = manual.replace(f"villa.{example}", real)
    config = {}
    for block in re.findall(r"(?s)```toml\n(.*?)```", manual):
        config |= {name: config.get(name, {}) | table for name, table in tomllib.loads(block).items()}
    async with running_house(tmp_path, tables(villa, **config)) as home:
        for entity_id, kwh in {MAIN: 10, SOCKET: 3, PUMP: 2, BED_CEILING: 1}.items():
            meter(home, entity_id, 100, 100 + kwh)

        reply = await home.call("get_statistics", by="area", **MAY_1)

    assert (column(reply, "kwh"), reply["total"]["cost"]) == ({"Unmetered": 7, "Kitchen": 3}, 0.9)


async def test_sub_meters_in_a_circle_are_refused(villa, tmp_path):
    with pytest.raises(SetupError, match="is behind itself"):
        async with running_house(tmp_path, tables(villa, energy={"sub_meters": {SOCKET: [PUMP], PUMP: [SOCKET]}})):
            pass


async def test_figures_outlive_the_history_and_follow_a_new_unit(villa, tmp_path):
    april = {"targets": [THERMOMETER], "since": "2025-04", "until": "2025-04", "by": "month"}
    async with running_house(tmp_path, tables(villa)) as home:
        replay(home, THERMOMETER, "temperature", [("2025-04-28", 10), ("2025-04-30", 25), ("2025-05-01", 0)])
        await sum_up(home, "2025-05-01")
        await Retention(home.hub.store, lambda: home.hub.home).prune(time.time() + 400 * 86400)
        assert (await home.call("get_history", target=THERMOMETER, since="2025-04", until="2025-04"))["changes"] == []

    async with running_house(tmp_path, tables(villa, hub={"temperature_unit": "F"})) as home:
        assert (await home.call("get_statistics", **april))["total"] == {
            "min": 50,
            "max": 77,
            "mean": 59,
            "covered": 0.1,
        }


async def test_a_clock_that_was_ahead_leaves_no_figures_of_the_future(home):
    replay(home, PUMP, "power", [("2025-05-01", 1000)])
    await sum_up(home, "2025-05-03")
    await sum_up(home, "2025-05-01T06:00")
    replay(home, PUMP, "power", [("2025-05-01T07:00", 0)])
    await sum_up(home, "2025-05-03")

    assert (await home.call("get_statistics", **MAY_1))["total"]["kwh"] == 7


async def test_a_store_of_format_1_is_filled_in_though_the_work_is_interrupted(villa, tmp_path, monkeypatch):
    start = (time.time() - 6 * 86400) // 3600 * 3600
    (tmp_path / "data").mkdir()
    with closing(sqlite3.connect(tmp_path / "data/lintel.db")) as old, old:
        for part in (MIGRATIONS / "001").iterdir():
            old.executescript(part.read_text())
        old.execute("PRAGMA user_version = 1")
        old.execute("INSERT INTO series VALUES (1, ?, 'energy')", (SOCKET,))
        old.executemany(
            "INSERT INTO history VALUES (1, ?, ?, NULL)", [((start + 3600 * n) * 1e6, n) for n in range(97)]
        )
    week = {"since": "7d", "until": "1d", "field": "energy"}
    listing = rollups._mark_done

    def fail_on_the_third_day(periods, tariff, connection):
        if periods[0].since > start + 2 * 86400:
            raise sqlite3.OperationalError("disk I/O error")
        listing(periods, tariff, connection)

    monkeypatch.setattr(rollups, "FIRST_AFTER", 0)
    monkeypatch.setattr(rollups, "_mark_done", fail_on_the_third_day)
    async with running_house(tmp_path, tables(villa)) as home:
        await eventually(lambda: home.hub.metrics.counters["store_errors_total"])
        assert (await home.call("get_statistics", **week))["total"]["kwh"] == 96

    monkeypatch.setattr(rollups, "_mark_done", listing)
    async with running_house(tmp_path, tables(villa)) as home:
        await eventually(lambda: home.hub.store.read("SELECT 1 FROM periods WHERE until > ?", (time.time() - 7200,)))
        await home.hub.store.execute("DELETE FROM history")
        assert (await home.call("get_statistics", **week))["total"]["kwh"] == 96


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"field": "temperture"}, "temperature"),
        ({"by": "hour", "since": "900w"}, "more than 10,000 rows"),
        ({"since": "next week"}, "is not a time"),
        ({"kind": "toaster"}, "light"),
        ({"kind": "fan"}, "Nothing matches"),
    ],
)
async def test_a_question_that_has_no_answer_says_why(home, arguments, complaint):
    with pytest.raises(ToolError, match=complaint):
        await home.call("get_statistics", **arguments)
