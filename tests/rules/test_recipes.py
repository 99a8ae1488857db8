"""Each recipe of the manual, saved as `list_recipes` gives it, and lived with."""

import re
import tomllib
from pathlib import Path

from hub.rules.recipes import recipes
from tests.rules.virtual_home import on_virtual_time
from tests.simulation.clock import NOON

HOUR, DAY = 3600, 86400
NIGHT = NOON + 10 * HOUR


async def save(home, name):
    [recipe] = [each for each in (await home.operate("list_recipes"))["recipes"] if each["name"] == name]
    saved = await home.call("save_rule", **recipe["rule"])
    assert saved["warnings"] == []
    return saved["sentence"]


def test_the_manual_shows_the_same_recipes_in_at_most_eight_lines_each():
    page = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    assert [tomllib.loads(each)["rules"][0] for each in blocks] == [each["rule"] for each in recipes()]
    assert max(len(each.splitlines()) for each in blocks) <= 8
    assert all(device["placeholder"] in str(each["rule"]) for each in recipes() for device in each["devices"])


@on_virtual_time(NIGHT)
async def test_motion_light(virtual):
    async with virtual.running() as home:
        assert await save(home, "Motion light") == (
            "While Hall Motion detects motion, after dark: switch on Hall Light, and put it back 5 min after that ends."
        )
        await home.change("Hall Motion", motion=True)
        await home.wait("20m")
        await home.change("Hall Motion", motion=False)
        await home.wait("4m")
        await home.change("Hall Motion", motion=True)
        await home.change("Hall Motion", motion=False)
        await home.wait("4m 50s")
        assert home.writes == [("Hall Light", {"on": True})]
        await home.wait("20s")
        assert home.states["Hall Light"] == {"on": False}


@on_virtual_time()
async def test_heating_and_window(virtual):
    async with virtual.running() as home:
        await save(home, "Heating and window")
        await home.change("Bedroom Window", open=True)
        await home.wait("2m")
        assert home.states["Bedroom Radiator"] == {"target": 12}
        await home.change("Bedroom Window", open=False)
        assert home.states["Bedroom Radiator"] == {"target": 21}
        await home.change("Bedroom Window", open=True)
        await home.wait("2m")
        await home.change("Bedroom Radiator", target=19)
        await home.change("Bedroom Window", open=False)
        assert home.states["Bedroom Radiator"] == {"target": 19}


@on_virtual_time()
async def test_house_modes(virtual):
    async with virtual.running() as home:
        await save(home, "House modes")
        await home.change("Hall Light", on=True)
        await home.call("set_state", targets=["House mode"], state={"value": "away"})
        await home.wait("26h")
        assert (home.states["Hall Light"], home.states["Bedroom Radiator"]) == ({"on": False}, {"target": 16})
        await home.call("set_state", targets=["House mode"], state={"value": "home"})
        assert (home.states["Hall Light"], home.states["Bedroom Radiator"]) == ({"on": False}, {"target": 21})


@on_virtual_time(NOON + DAY - 6 * HOUR)
async def test_wake_up_light_from_sunday_at_six(virtual):
    async with virtual.running() as home:
        assert await save(home, "Wake-up light") == (
            "At 06:30, on weekdays: set Bedroom Light to brightness 100% over 20 min."
        )
        await home.wait("24h")
        assert home.writes == []
        await home.wait("40m")
        assert 45 < home.states["Bedroom Light"]["brightness"] < 55
        await home.wait("11m")
        assert home.states["Bedroom Light"] == {"on": True, "brightness": 100}


@on_virtual_time()
async def test_washing_done(virtual):
    async with virtual.running() as home:
        await save(home, "Washing done")
        for power, length in ((2, "10m"), (1900, "20m"), (3, "2m"), (400, "10m")):
            await home.change("Washing Machine", power=power)
            await home.wait(length)
        assert home.messages == []
    async with virtual.running() as home:
        for power in (2, 8, 1):
            await home.change("Washing Machine", power=power)
            await home.wait("10m")
        assert [each.body for each in home.messages] == ["The washing is done."]
        assert (await home.call("get_overview"))["alerts"] == []
        replayed = await home.operate("dry_run_rule", name="Washing done")
        assert replayed["times_fired"] == 1


@on_virtual_time()
async def test_bathroom_fan(virtual):
    async with virtual.running() as home:
        await save(home, "Bathroom fan")
        for humidity, runs in ((65, False), (75, True), (65, True), (59, False), (65, False)):
            await home.change("Bathroom Humidity", humidity=humidity)
            assert home.states["Bathroom Fan"] == {"on": runs}


@on_virtual_time()
async def test_leak_shuts_the_valve(virtual):
    async with virtual.running() as home:
        await save(home, "Leak shuts the valve")
        await home.change("Sink Sensor", leak=True)
        await home.wait("16m")
        await home.change("Sink Sensor", leak=False)
        assert home.writes == [("Water Main", {"open": False})]
        wet, dry = "Sink Sensor (Kitchen) detects a leak.", "Sink Sensor (Kitchen) is dry."
        assert [each.body for each in home.messages] == [wet, wet, dry]


@on_virtual_time()
async def test_garage_left_open(virtual):
    async with virtual.running() as home:
        assert await save(home, "Garage left open") == "When Garage Door is open for 10 min: tell phone every 1 h."
        await home.change("Garage Door", open=True)
        await home.wait("9m")
        assert home.messages == []
        await home.wait("2m")
        assert [each.body for each in home.messages] == ["Garage Door (Garage) is open."]


@on_virtual_time(NOON - 5.1 * HOUR)
async def test_morning_summary(virtual):
    async with virtual.running() as home:
        await save(home, "Morning summary")
        await home.change("Bedroom Window", open=True)
        await home.change("Front Door", locked=False)
        await home.change("Sink Sensor", battery=12)
        await home.wait("10m")
        assert home.messages[0].body.splitlines() == [
            "Outside it is 4.5 °C. Open: Bedroom Window (Bedroom).",
            "Unlocked: Front Door (Hall).",
            "Battery low: Sink Sensor (Kitchen, 12%).",
        ]


@on_virtual_time(NOON - 67 * DAY)
async def test_holiday_lights_from_noon_on_6_january(virtual):
    async with virtual.running() as home:
        await save(home, "Holiday lights")
        for length, lit in (("4h", False), ("30m", True), ("6h 25m", True), ("10m", False), ("21h", False)):
            await home.wait(length)
            assert home.states["Tree Lights"] == {"on": lit}
        assert len(home.writes) == 2


@on_virtual_time()
async def test_follow_a_dimmer(virtual):
    async with virtual.running() as home:
        await save(home, "Follow a dimmer")
        for level in range(1, 91):
            await home.change("Dining Light", on=True, brightness=level)
        assert home.states["Sideboard Light"] == {"on": True, "brightness": 90}
        await home.change("Dining Light", on=False)
        assert home.states["Sideboard Light"]["on"] is False
        assert len(home.writes) == 91
