"""Readings that come back, and clocks that are set, with a real controller."""

import asyncio
import sqlite3
import time
from contextlib import closing

import pytest

from hub import scheduler
from tests.rules.home import DOOR, FREEZER, LAMP, LEAK, OFF, ON, OPEN, PORCH, SHUT_OFF, SINK, VALVE, WET, alerts, window
from tests.support.house import ToolError
from tests.support.programs import eventually

PORCH_ON = [{"targets": ["Porch Lamp"], "state": {"on": True}}]


@pytest.fixture
def set_clock(monkeypatch):
    monkeypatch.setattr(scheduler, "CLOCK_CHECK", 0.05)

    def set_off_by(house, seconds):
        house.hub.registry.clock = lambda: time.time() + seconds

    return set_off_by


@pytest.mark.parametrize(("state", "available"), [({"leak": None}, True), ({"leak": False}, False)])
async def test_a_device_that_was_dry_and_comes_back_wet_shuts_the_water_off(home, state, available):
    async with home.running(SHUT_OFF | {"notify": "phone"}) as house:
        house.hub.registry.update("villa.1-1", state, available)
        home.sim.push(SINK, WET)
        await eventually(lambda: home.sim.writes == [(VALVE, OFF)])
        assert await home.told(house) == ["Shut off"]


async def test_a_device_that_was_never_known_dry_alerts_and_says_that_nothing_was_moved(home):
    home.sim.push(SINK, WET)
    async with home.running(SHUT_OFF | {"notify": "phone"}) as house:
        assert (await home.told(house), home.sim.writes) == (["Shut off"], [])
        assert "commands were not run" in home.phone.messages[0]["message"]


@pytest.mark.parametrize("when", ["leak or smoke", "fault != null"])
async def test_an_unknown_reading_does_not_stop_what_is_seen_to_begin(home, when):
    async with home.running({"name": "Light", "when": when, "targets": "Sink Sensor", "then": PORCH_ON}) as house:
        house.hub.registry.update("villa.1-1", {"leak": True, "fault": "flooded"})
        await eventually(lambda: home.sim.writes == [(PORCH, ON)])


async def test_a_group_whose_members_come_on_in_turn_is_seen_to_come_on(home):
    async with home.running() as house:
        await house.call("save_group", name="Lamps", members=["Kitchen Lamp", "Porch Lamp"])
        await house.call("save_rule", **SHUT_OFF | {"when": '"Lamps".on'})
        for lamp in (LAMP, PORCH):
            await home.push(house, lamp, ON)
        await eventually(lambda: home.sim.writes == [(VALVE, OFF)])


async def test_a_leak_that_begins_while_the_hub_lies_killed_shuts_the_water_off(home):
    def stored():
        with closing(sqlite3.connect(home.folder / "data" / "lintel.db")) as store:
            return store.execute("SELECT 1 FROM entities WHERE id = 'villa.1-1'").fetchone()

    async with home.spawned(SHUT_OFF) as house:
        await eventually(stored)
        await house.kill()
    home.sim.push(SINK, WET)
    async with home.running(SHUT_OFF):
        await eventually(lambda: home.sim.writes == [(VALVE, OFF)])


async def test_a_clock_that_jumps_ahead_makes_no_sensor_silent(home, set_clock):
    async with home.running({"name": "Mute", "when": "silent > 5s", "targets": "Freezer", "notify": "phone"}) as house:
        await home.push(house, FREEZER, {"state": -17})
        set_clock(house, 3600)
        await asyncio.sleep(0.7)
        assert await home.told(house) == []


async def test_a_clock_that_is_set_back_holds_up_no_alert_and_no_window(home, set_clock):
    garage = {"name": "Garage", "when": "open", "during": window(-4000, -3000), "notify": "phone"}
    async with home.running(LEAK, garage) as house:
        await home.push(house, DOOR, OPEN)
        await home.push(house, SINK, WET)
        assert await home.told(house) == ["Leak"]
        set_clock(house, -3600)
        home.sim.push(SINK, {"state": "ok"})
        await eventually(lambda: sorted(home.phone.titles) == ["All clear: Leak", "Garage", "Leak"])


async def test_the_entity_that_fired_is_never_guessed_among_several(home):
    then = {"area": "{area}", "kind": "light", "state": {"on": True}}
    async with home.running() as house:
        with pytest.raises(ToolError, match="names several"):
            await house.call("save_rule", name="Light", when='"Sink Sensor".leak or "Front Gate".open', then=[then])


async def test_a_name_that_comes_to_mean_another_entity_leaves_the_alert_with_its_device(home):
    rule = LEAK | {"when": '"Sink Sensor".leak'}
    async with home.running(rule) as house:
        await home.push(house, SINK, WET)
        names = {"villa.1-1": {"name": "Old Probe"}, "villa.1-2": {"name": "Sink Sensor"}}
        await house.reconfigure(home.tables(rule, entities=names))
        assert await home.told(house) == ["Leak"]
        assert [each["name"] for each in await alerts(house)] == ["Old Probe"]
