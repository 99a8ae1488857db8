"""What a device used stays in the sums after it has gone."""

import pytest
from msgspec.structs import replace

from hub.history import rollups
from hub.history.retention import Retention
from hub.model import Report
from tests.history.records import at, replay, sum_up
from tests.history.test_statistics import MAIN, MAY_1, column, meter
from tests.support.house import ToolError, running_house
from tests.support.programs import eventually
from tests.support.villa import BED_CEILING, PUMP, SOCKET, SPOTS, THERMOMETER, addr, tables


@pytest.fixture(autouse=True)
def figures_are_taken_on_demand(monkeypatch):
    monkeypatch.setattr(rollups, "FIRST_AFTER", 3600)


def used(home, kwh):
    for entity_id, each in kwh.items():
        meter(home, entity_id, 100, 100 + each)


async def remove(home, villa, *ids):
    for entity_id in ids:
        del villa.records[addr(entity_id)]
    villa.drop_clients()
    await eventually(lambda: home.hub.registry.everything.keys().isdisjoint(ids))


async def total(caller, **arguments):
    return (await caller.call("get_statistics", field="energy", **MAY_1 | arguments))["total"].get("kwh")


async def test_past_totals_keep_a_removed_device_also_after_a_restart(villa, tmp_path):
    async with running_house(tmp_path, tables(villa)) as home:
        used(home, {SOCKET: 3, PUMP: 2, BED_CEILING: 1})
        await remove(home, villa, SOCKET)
        assert await total(home) == 6
        await sum_up(home, "2025-05-02")

    async with running_house(tmp_path, tables(villa)) as home:
        reply = await home.call("get_statistics", **MAY_1)
        assert (reply["total"], column(reply, "removed")["Kettle"]) == ({"kwh": 6, "covered": 1}, True)
        assert [await total(home, by=by) for by in ("area", "hour", "day")] == [6] * 3
        assert [await total(home, area=area) for area in ("Kitchen", "Bedroom")] == [5, 1]
        assert [await total(home, targets=each) for each in (["kettle"], [SOCKET, PUMP], [PUMP])] == [3, 5, 2]
        assert "Kettle" not in str(await home.call("get_statistics", since="now"))


async def test_a_device_that_comes_back_counts_once(home, villa):
    used(home, {SOCKET: 3})
    record = villa.records[addr(SOCKET)]
    await remove(home, villa, SOCKET)
    villa.records[addr(SOCKET)] = record
    villa.drop_clients()
    await eventually(lambda: SOCKET in home.hub.registry.entities)

    assert (await home.call("get_statistics", **MAY_1))["rows"] == [
        {"name": "Kettle", "id": SOCKET, "area": "Kitchen", "kwh": 3, "covered": 1}
    ]


async def test_limited_tokens_and_hidden_entities_hold_for_removed_devices(home, villa):
    used(home, {SOCKET: 4, PUMP: 2, BED_CEILING: 1})
    await home.reconfigure(tables(villa, entities={PUMP: {"hidden": True}}))
    await remove(home, villa, SOCKET, PUMP, BED_CEILING)
    await home.reconfigure(tables(villa))
    assert await total(home) == 5
    async with home.assistant("guest", "read", areas=["Bedroom"]) as guest:
        assert await total(guest) == 1
        for target in (SOCKET, "Kettle"):
            with pytest.raises(ToolError):
                await total(guest, targets=[target])
    async with home.assistant("other", "read", controllers=["hub"]) as other:
        assert await total(other) is None

    await home.reconfigure(tables(villa, entities={SOCKET: {"hidden": True}}))

    assert await total(home) == 1
    with pytest.raises(ToolError):
        await total(home, targets=[SOCKET])


async def test_removed_meters_keep_their_roles_when_the_config_forgets_them(home, villa):
    energy = {"main_meter": MAIN, "sub_meters": {SOCKET: [PUMP]}}
    await home.reconfigure(tables(villa, energy=energy, entities={BED_CEILING: {"role": "production_meter"}}))
    used(home, {MAIN: 10, SOCKET: 3, PUMP: 2, BED_CEILING: 1})
    await remove(home, villa, MAIN, SOCKET, BED_CEILING)
    await home.reconfigure(tables(villa, energy={"main_meter": SPOTS}))
    replay(home, SPOTS, "energy", [("2025-06-01", 0), ("2025-06-02", 5)])

    reply = await home.call("get_statistics", **MAY_1)

    assert (reply["total"]["kwh"], column(reply, "kwh")) == (10, {"Unmetered": 7, "Kettle": 3, "Circulator": 2})
    assert await total(home, until="2025-07-01") == 15


async def test_a_removed_sub_meter_of_the_platform_counts_once(home, villa):
    used(home, {SOCKET: 3, PUMP: 2})
    pump = home.hub.registry.entities[PUMP]
    home.hub.registry.report("villa", Report(replace(pump.device, included_in="1-5"), pump.state))
    home.hub.registry.remove(SOCKET)
    home.hub.registry.report("villa", Report(replace(pump.device, included_in=""), pump.state))

    assert await total(home) == 3


@pytest.mark.parametrize(("replaced", "kwh"), [(True, 2 + 5), (False, 5)])
async def test_a_meter_stands_for_a_removed_power_reading_only_if_both_were_there(home, villa, replaced, kwh):
    await home.reconfigure(tables(villa, entities={SOCKET: {"name": "Washer energy"}, PUMP: {"name": "Washer"}}))
    replay(home, PUMP, "power", [("2025-05-01", 2000), ("2025-05-01T01:00", 0)])
    if not replaced:
        used(home, {SOCKET: 5})
    await remove(home, villa, PUMP)
    if replaced:
        used(home, {SOCKET: 5})

    assert await total(home) == kwh


@pytest.mark.parametrize(("replaced", "kwh"), [(True, 10 + 5), (False, 10)])
async def test_a_removed_main_meter_overrules_only_one_that_was_there_too(home, villa, replaced, kwh):
    await home.reconfigure(tables(villa, energy={"main_meter": MAIN}, entities={SPOTS: {"role": "main_meter"}}))
    used(home, {MAIN: 10} | ({} if replaced else {SPOTS: 5}))
    await remove(home, villa, MAIN)
    if replaced:
        used(home, {SPOTS: 5})

    assert await total(home) == kwh


async def test_a_removed_thermometer_counts_unless_the_unit_has_changed_since(villa, tmp_path):
    async with running_house(tmp_path, tables(villa)) as home:
        replay(home, THERMOMETER, "temperature", [("2025-05-01", 10)])
        await remove(home, villa, THERMOMETER)
        assert (await home.call("get_statistics", field="temperature", **MAY_1))["total"]["mean"] == 10

    async with running_house(tmp_path, tables(villa, hub={"temperature_unit": "F"})) as home:
        assert "Thermometer" not in str(await home.call("get_statistics", field="temperature", **MAY_1))


@pytest.mark.parametrize(
    ("energy", "areas"),
    [({"main_meter": SOCKET}, {"Kitchen": 9, "Unmetered": 1}), ({"sub_meters": {SOCKET: [PUMP]}}, {"Kitchen": 10})],
)
async def test_what_a_removed_meter_stood_for_counts_from_then_on(home, villa, monkeypatch, energy, areas):
    await home.reconfigure(tables(villa, energy=energy))
    meter(home, SOCKET, 100, 103)
    meter(home, PUMP, 100, 102, 102, 102, 109)
    with monkeypatch.context() as patch:
        patch.setattr(home.hub.registry, "clock", lambda: at("2025-05-01T02:30"))
        home.hub.registry.remove(SOCKET)

    assert [await total(home, by=by) for by in ("entity", "area", "hour", "day")] == [3 + 7] * 4
    assert column(await home.call("get_statistics", by="area", **MAY_1), "kwh") == areas
    hours = await home.call("get_statistics", by="hour", **MAY_1)
    assert [row["kwh"] for row in hours["rows"] if row.get("kwh")] == [3, 7]


def remove_at(home, monkeypatch, entity_id, time):
    with monkeypatch.context() as patch:
        patch.setattr(home.hub.registry, "clock", lambda: at(f"2025-05-01T{time}"))
        home.hub.registry.remove(entity_id)


def read_three_meters_and_remove_the_middle(home, monkeypatch):
    meter(home, SPOTS, 100, 104, 104, 104, 112)
    meter(home, SOCKET, 100, 103)
    meter(home, PUMP, 100, 102, 102, 102, 109)
    remove_at(home, monkeypatch, SOCKET, "02:30")


def put_behind(home, entity_id, meter_id):
    entity = home.hub.registry.entities[entity_id]
    device = replace(entity.device, included_in=meter_id.partition(".")[2])
    home.hub.registry.report("villa", Report(device, entity.state))


@pytest.mark.parametrize("marked_by", ["config", "platform"])
async def test_a_device_behind_two_sub_meters_counts_once_after_the_inner_has_gone(home, villa, monkeypatch, marked_by):
    if marked_by == "config":
        await home.reconfigure(tables(villa, energy={"sub_meters": {SPOTS: [SOCKET], SOCKET: [PUMP]}}))
    else:
        put_behind(home, SOCKET, SPOTS)
        put_behind(home, PUMP, SOCKET)
    read_three_meters_and_remove_the_middle(home, monkeypatch)

    assert [await total(home, by=by) for by in ("entity", "area", "hour")] == [12] * 3


async def test_a_device_behind_a_replaced_sub_meter_counts_once(home, monkeypatch):
    put_behind(home, PUMP, SOCKET)
    meter(home, SOCKET, 100, 103)
    meter(home, PUMP, 100, 102, 102, 102, 109, 109, 109, 110)
    remove_at(home, monkeypatch, SOCKET, "02:30")
    put_behind(home, PUMP, SPOTS)
    meter(home, SPOTS, 0, 0, 0, 0, 8)

    assert await total(home, until="2025-05-01T05:00") == 3 + 8
    remove_at(home, monkeypatch, SPOTS, "05:30")
    assert await total(home) == 3 + 8 + 1


async def test_an_area_has_the_devices_behind_a_removed_sub_meter_also_under_a_main_meter(home, villa, monkeypatch):
    await home.reconfigure(tables(villa, energy={"main_meter": MAIN, "sub_meters": {SOCKET: [PUMP]}}))
    meter(home, MAIN, 100, 104, 104, 104, 112)
    meter(home, SOCKET, 100, 103)
    meter(home, PUMP, 100, 102, 102, 102, 109)
    remove_at(home, monkeypatch, SOCKET, "02:30")

    reply = await home.call("get_statistics", by="area", **MAY_1)

    assert (reply["total"]["kwh"], column(reply, "kwh")) == (12, {"Kitchen": 3 + 7, "Unmetered": 2})


async def test_a_period_after_the_inner_sub_meter_has_gone_counts_its_devices_once(home, monkeypatch):
    put_behind(home, SOCKET, SPOTS)
    put_behind(home, PUMP, SOCKET)
    read_three_meters_and_remove_the_middle(home, monkeypatch)
    parts = {}, {"until": "2025-05-01T03:00"}, {"since": "2025-05-01T03:00"}
    assert [await total(home, **each) for each in parts] == [12, 4, 8]


@pytest.mark.parametrize("hidden", [False, True])
async def test_a_platforms_chain_of_meters_holds_without_the_middle_one(home, villa, hidden):
    put_behind(home, SOCKET, SPOTS)
    put_behind(home, PUMP, SOCKET)
    used(home, {SPOTS: 12, SOCKET: 10, PUMP: 9})
    await home.reconfigure(tables(villa, entities={SOCKET: {"hidden": hidden}}))
    assert await total(home, **{} if hidden else {"targets": [SPOTS, PUMP]}) == 12


@pytest.mark.parametrize("marked_by", ["config", "platform"])
async def test_a_sub_meter_that_replaces_another_later_changes_nothing_before(home, villa, monkeypatch, marked_by):
    async def mark(sub_meter):
        if marked_by == "config":
            await home.reconfigure(tables(villa, energy={"sub_meters": {sub_meter: [PUMP]}}))
        else:
            put_behind(home, PUMP, sub_meter)

    await mark(SOCKET)
    meter(home, SOCKET, 100, 103)
    meter(home, PUMP, 100, 102, 102, 102, 109)
    remove_at(home, monkeypatch, SOCKET, "02:30")
    await mark(SPOTS)
    replay(home, SPOTS, "energy", [("2025-06-01", 0), ("2025-06-02", 5)])
    assert (await total(home), await total(home, until="2025-06-03")) == (10, 15)


@pytest.mark.parametrize("kept", ["history", "both", "long-term figures"])
@pytest.mark.parametrize("energy", [{"main_meter": MAIN}, {"sub_meters": {MAIN: [PUMP]}}], ids=["main", "sub"])
async def test_devices_count_until_the_first_reading_of_the_meter_above_them(home, villa, energy, kept):
    await home.reconfigure(tables(villa, energy=energy))
    meter(home, PUMP, 100, 101, 103, 106, 110)
    replay(home, MAIN, "energy", [("2025-05-01T02:00", 0), ("2025-05-01T03:00", 5), ("2025-05-01T04:00", 20)])
    if kept != "history":
        await sum_up(home, "2025-05-02")
    if kept == "long-term figures":
        await home.hub.store.execute("DELETE FROM history WHERE at < ?", (at("2025-05-01T04:00") * 1e6,))

    assert await total(home) == 23
    for by in ("area", "hour", "day"):
        reply = await home.call("get_statistics", by=by, **MAY_1)
        assert (reply["total"]["kwh"], sum(row.get("kwh", 0) for row in reply["rows"])) == (23, 23)


async def test_the_removal_of_one_sub_meter_takes_nothing_from_the_devices_of_another(home, villa, monkeypatch):
    await home.reconfigure(tables(villa, energy={"sub_meters": {SOCKET: [PUMP], SPOTS: [BED_CEILING]}}))
    used(home, {SOCKET: 1, SPOTS: 0, BED_CEILING: 0})
    meter(home, PUMP, 0, 1, 3, 5, 12, 14)
    remove_at(home, monkeypatch, SOCKET, "01:00")
    remove_at(home, monkeypatch, SPOTS, "03:30")
    await sum_up(home, "2025-05-02")
    await home.hub.store.execute("DELETE FROM history WHERE at < ?", (at("2025-05-01T05:00") * 1e6,))
    assert await total(home) == 14


async def test_a_total_from_before_the_main_meter_says_that_it_is_not_the_whole_home(home, villa):
    await home.reconfigure(tables(villa, energy={"main_meter": MAIN}, entities={SPOTS: {"role": "main_meter"}}))
    used(home, {SPOTS: 10, PUMP: 4})
    replay(home, MAIN, "energy", [("2025-06-01", 0), ("2025-06-02", 50)])
    before = await home.call("get_statistics", **MAY_1)
    after = await home.call("get_statistics", since="2025-06-01", until="2025-06-02")
    assert [(each["total"]["kwh"], "not the whole" in each["note"]) for each in (before, after)] == [
        (4, True),
        (50, False),
    ]


async def test_thinning_a_main_meters_first_hour_counts_nothing_twice(home, villa):
    await home.reconfigure(tables(villa, energy={"main_meter": MAIN}))
    watts = {"02:00": 6000, "02:50": 6001, "02:55": 5999, "03:00": 0}
    replay(home, MAIN, "power", [(f"2025-05-01T{time}", each) for time, each in watts.items()])
    replay(home, PUMP, "power", [("2025-05-01T02:00", 5000), ("2025-05-01T03:00", 0)])
    await sum_up(home, "2025-05-02")
    await home.hub.store.execute("DELETE FROM documents WHERE collection = 'retention'")
    await Retention(home.hub.store, lambda: home.hub.home).prune(at("2025-06-01"))
    assert await total(home) == 6
