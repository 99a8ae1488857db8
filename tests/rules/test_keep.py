"""What a rule keeps is put back, and a person always wins."""

import random

import pytest

from tests.rules.virtual_home import on_virtual_time
from tests.support.house import ToolError

LIGHT_ON = [{"targets": ["Hall Light"], "state": {"on": True}}]
MOTION = {"name": "Motion", "when": "motion", "keep": LIGHT_ON, "linger": "5m"}
WINDOW = {
    "name": "Window",
    "when": '"Bedroom Window".open',
    "keep": {"targets": "Bedroom Radiator", "state": {"target": 12}},
}


def lit(home):
    return home.states["Hall Light"]["on"]


@on_virtual_time()
async def test_a_light_that_was_lit_by_hand_is_not_switched_off(virtual):
    async with virtual.running(MOTION) as home:
        await home.change("Hall Light", on=True)
        await home.change("Hall Motion", motion=True)
        await home.change("Hall Motion", motion=False)
        await home.wait("10m")
        assert home.writes == []


@on_virtual_time()
async def test_a_light_that_a_person_switches_off_stays_off_until_all_sensors_have_cleared(virtual):
    async with virtual.running(MOTION) as home:
        await home.change("Hall Motion", motion=True)
        await home.wait("10s")
        await home.change("Hall Light", on=False)
        await home.change("Stairs Motion", motion=True)
        await home.change("Hall Motion", motion=False)
        await home.change("Hall Motion", motion=True)
        assert not lit(home)
        assert "yielded" in await home.decisions("Motion")
    async with virtual.running(MOTION) as home:
        assert not lit(home)
        for sensor in ("Hall Motion", "Stairs Motion"):
            await home.change(sensor, motion=False)
        await home.change("Hall Motion", motion=True)
        assert lit(home)


@on_virtual_time()
async def test_two_rules_on_one_light_leave_it_on_until_the_last_lets_go(virtual):
    door = {"name": "Door", "when": '"Garage Door".open', "keep": LIGHT_ON}
    async with virtual.running(MOTION, door) as home:
        await home.change("Hall Motion", motion=True)
        await home.change("Garage Door", open=True)
        await home.change("Hall Motion", motion=False)
        await home.wait("10m")
        assert lit(home)
        await home.change("Garage Door", open=False)
        assert [state["on"] for _, state in home.writes] == [True, False]


@pytest.mark.parametrize(("available", "limit"), [(False, 10), (True, 240)])
@on_virtual_time()
async def test_a_dead_sensor_does_not_keep_a_light_on_for_ever(virtual, available, limit):
    async with virtual.running(MOTION) as home:
        await home.change("Hall Motion", motion=True)
        await home.change("Hall Motion", available)
        await home.wait(f"{limit + 4}m")
        assert lit(home)
        await home.wait("2m")
        assert not lit(home)


@pytest.mark.parametrize("outage", ["3m", "30m"])
@on_virtual_time()
async def test_what_is_kept_outlasts_an_outage_and_a_long_stop_and_is_then_put_back(virtual, outage):
    async with virtual.running(WINDOW) as home:
        await home.change("Bedroom Window", open=True)
        async with home.outage(outage):
            pass
    await virtual.wait("2h")
    async with virtual.running(WINDOW) as home:
        await home.wait("1h")
        assert home.writes == [("Bedroom Radiator", {"target": 12})]
    await virtual.change("Bedroom Window", open=False)
    async with virtual.running(WINDOW) as home:
        await home.wait("10s")
        assert home.states["Bedroom Radiator"] == {"target": 21}
        assert home.problems_told == []


@on_virtual_time()
async def test_a_linger_goes_on_through_a_restart(virtual):
    async with virtual.running(MOTION) as home:
        await home.change("Hall Motion", motion=True)
        await home.change("Hall Motion", motion=False)
        await home.wait("3m")
    async with virtual.running(MOTION) as home:
        await home.wait("1m")
        assert lit(home)
        await home.wait("1m 10s")
        assert not lit(home)


@on_virtual_time()
async def test_a_first_start_keeps_nothing_but_saving_a_rule_does(virtual):
    await virtual.change("Hall Motion", motion=True)
    await virtual.change("Bedroom Window", open=True)
    async with virtual.running(MOTION) as home:
        await home.call("save_rule", **WINDOW)
        await home.call("save_rule", name="Window", title="Airing")
        assert home.writes == [("Bedroom Radiator", {"target": 12})]
        await home.call("save_rule", name="Window", keep={"targets": "Bedroom Radiator", "state": {"target": 8}})
        assert home.states["Bedroom Radiator"] == {"target": 8}
        await home.operate("delete_rule", name="Window")
        assert home.states["Bedroom Radiator"] == {"target": 21}


@on_virtual_time()
async def test_a_rule_that_left_the_config_while_the_hub_was_stopped_puts_back_what_it_kept(virtual):
    async with virtual.running(MOTION) as home:
        await home.change("Hall Motion", motion=True)
    async with virtual.running() as home:
        await home.wait("10s")
        assert not lit(home)


@on_virtual_time()
async def test_each_area_is_kept_by_its_own_sensors(virtual):
    keep = {"area": "{area}", "kind": "light", "state": {"on": True}}
    async with virtual.running({"name": "Lit", "when": "motion or open", "area": "Bedroom", "keep": keep}) as home:
        await home.call(
            "save_rule", name="All", when="motion or open", targets=["Hall Motion", "Bedroom Window"], keep=keep
        )
        await home.change("Hall Motion", motion=True)
        await home.change("Bedroom Window", open=True)
        await home.change("Hall Motion", motion=False)
        assert (lit(home), home.states["Bedroom Light"]["on"]) == (False, True)


@pytest.mark.parametrize("locked", [False, True])
@on_virtual_time()
async def test_keeping_a_door_locked_is_refused_since_the_way_back_would_unlock_it(virtual, locked):
    await virtual.change("Front Door", locked=locked)
    async with virtual.running() as home:
        with pytest.raises(ToolError, match="guarded"):
            await home.call(
                "save_rule", name="x", when="motion", keep={"targets": "Front Door", "state": {"locked": True}}
            )


@pytest.mark.parametrize("seed", range(5))
@on_virtual_time()
async def test_a_kept_light_follows_a_plain_model(virtual, seed):
    choose, moving, lights_for, held = random.Random(seed).choice, set(), 0, False
    on = False
    for _ in range(3):
        async with virtual.running(MOTION) as home:
            for _ in range(25):
                match choose(["Hall Motion", "Stairs Motion", "hand", "wait"]):
                    case "hand":
                        on, held = not on, False
                        await home.change("Hall Light", on=on)
                    case "wait":
                        await home.wait("3m")
                        lights_for -= 0 if moving else 3
                        if held and not moving and lights_for <= 0:
                            on = held = False
                    case sensor:
                        if not moving and not on:
                            on = held = True
                        moving, lights_for = moving ^ {sensor}, 5
                        await home.change(sensor, motion=sensor in moving)
                await home.wait(1)
                assert lit(home) is on


@on_virtual_time()
async def test_a_kept_light_that_is_removed_is_not_said_to_be_tried(virtual):
    async with virtual.running(MOTION) as home:
        await home.change("Hall Motion", motion=True)
        await home.replace("Hall Light")
        await home.change("Hall Motion", motion=False)
        await home.wait("10m")
        lost, missed = home.problems_told
        assert ("lacks a device" in lost, "no longer exists" in missed) == (True, True)
