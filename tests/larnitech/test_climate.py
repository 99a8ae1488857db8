"""The quirks of heating, cooling and ventilation. Where a naive write fails, the test first shows that it does."""

import asyncio

import pytest

from adapters.larnitech.device_types import write_builders
from adapters.larnitech.simulator import LarnitechSimulator
from tests.larnitech.samples import OFF, ON, PRESETS, A, B, C, conditioner, device, heating, naively, reads, sent, zone
from tests.support.house import ToolError, running_house
from tests.support.programs import eventually

FANCOIL = device("fancoil", ON | {"current": 21, "fan": 33.2, "mode": "heat"}, **PRESETS)


async def after_naively(record, status):
    async with LarnitechSimulator([record]) as sim:
        sim.rethink = 0
        await naively(sim, status)
        return sim.status("1:1")


async def test_automation_before_off(tmp_path):
    """With the real pauses on both sides."""
    assert (await after_naively(heating(), OFF | {"automation": ""}))["state"] == "on"
    async with (
        LarnitechSimulator([heating()]) as sim,
        running_house(tmp_path, {"larnitech": {"villa": sim.table()}}) as house,
    ):
        [shown] = (await house.call("set_state", targets=[A], state={"on": False}, preview=True))["preview"]
        steps = [(step.get("pause"), step["frame"]["status"]) for step in shown["steps"]]
        assert steps == [(None, {"automation": ""}), (1, OFF)]
        assert sim.writes == []
        assert (await house.set(A, on=False))["outcome"] == "confirmed"
        assert sim.status("1:1") == OFF | {"current": 20.5}


async def test_idle_heating_is_on_and_comes_back_to_its_preset_even_after_a_restart(tmp_path, brisk):
    async with LarnitechSimulator([heating(state="off", current=23)]) as sim:
        sim.rethink = 0
        async with running_house(tmp_path, {"larnitech": {"villa": sim.table()}}) as house:
            assert (await house.set(A, on=False))["outcome"] == "confirmed"
        async with running_house(tmp_path, {"larnitech": {"villa": sim.table()}}) as house:
            result = await house.set(A, on=True)
        assert (result["outcome"], result["state"]["active"]) == ("confirmed", False)
        assert sent(sim) == [{"automation": ""}, OFF, {"automation": "Comfort"}]


async def test_two_frame_write_holds_up_its_own_device_and_nothing_else(villa, monkeypatch):
    sim, house = await villa(heating(), device("lamp", OFF, 2), device("leak-sensor", {"state": "ok"}, 3))
    monkeypatch.setattr(write_builders, "SETTLE", 2)
    writes = [asyncio.create_task(house.set(A, on=False))]
    await eventually(lambda: sim.writes)
    monkeypatch.setattr(write_builders, "SETTLE", 0.1)
    writes.append(asyncio.create_task(house.set(A, preset="Eco")))
    sim.push("1:3", {"state": "leakage"})
    assert await reads(house, C, leak=True)
    assert (await house.set(B, on=True))["outcome"] == "confirmed"
    await asyncio.gather(*writes)
    assert sim.writes == [("1:1", {"automation": ""}), ("1:2", ON), ("1:1", OFF), ("1:1", {"automation": "Eco"})]


async def test_always_off(villa):
    sim, house = await villa(heating())
    result = await house.set(A, preset="always-off")
    assert result["state"] == {
        "on": False,
        "active": False,
        "preset": "always-off",
        "target": None,
        "temperature": 20.5,
    }
    await naively(sim, ON)
    assert sim.status("1:1")["state"] == "off"
    with pytest.raises(ToolError, match=r"locked off.*Eco, Comfort, manual"):
        await house.set(A, on=True)
    assert (await house.set(A, on=True, preset="manual"))["state"]["active"] is True


async def test_target_needs_preset(villa):
    manual = device("valve-heating", OFF | {"current": 19}, **PRESETS)
    assert "target" not in await after_naively(manual, {"target": 23})
    sim, house = await villa(manual, device("valve-heating", OFF, 2, **PRESETS))
    with pytest.raises(ToolError, match=r"only under a `preset`.*Eco, Comfort"):
        await house.set(A, target=23)
    with pytest.raises(ToolError, match="no writable field `preset`"):
        await house.set(B, preset="Eco")
    with pytest.raises(ToolError, match="contradict"):
        await house.set(A, preset="Eco", on=False)
    assert (await house.set(A, target=23, preset="eco"))["outcome"] == "confirmed"
    assert sent(sim) == [{"automation": "Eco"}, {"target": 23}]


async def test_fancoil_mode_then_state(villa):
    assert (await after_naively(FANCOIL, ON | {"mode": "cool"}))["state"] == "off"
    sim, house = await villa(FANCOIL)
    result = await house.set(A, mode="cool")
    assert (result["outcome"], result["side_effects"]) == ("confirmed", [])
    assert sent(sim) == [{"mode": "cool"}, ON]


async def test_fancoil_fan_reverts(villa):
    sim, house = await villa(FANCOIL)
    assert (await house.set(A, fan=66))["outcome"] == "confirmed"
    sim.fixed_fans.add("1:1")
    sim.rethink = 0.1
    result = await house.set(A, fan=33)
    assert (result["outcome"], result["state"]["fan"]) == ("unconfirmed", 100)


async def test_vent_state_then_fan(villa):
    vent = device("vent", OFF | {"fan": 20})
    assert (await after_naively(vent, ON | {"fan": 60}))["fan"] == 20
    sim, house = await villa(vent)
    assert (await house.set(A, speed=60))["outcome"] == "confirmed"
    assert sent(sim) == [ON, {"fan": 60}]


async def test_ac_target_reset(villa):
    assert (await after_naively(conditioner(), ON | {"mode": "heat"}))["target"] == -128
    _, house = await villa(conditioner())
    result = await house.set(A, on=True, mode="heat")
    assert (result["outcome"], result["state"]["target"], result["side_effects"]) == ("confirmed", 24, [])


async def test_ac_fan_words(villa):
    sim, house = await villa(conditioner())
    assert (await naively(sim, {"fan": "medium"}))["error"]["code"] == 9
    with pytest.raises(ToolError, match="auto, low, middle, high"):
        await house.set(A, fan="medium")
    sim.push("1:1", {"fan": None})
    assert await reads(house, A, fan=None)


async def test_ac_slow(villa):
    sim, house = await villa(conditioner("conditioner"))
    sim.rethink = 0.4
    result = await house.set(A, target=21.8)
    assert (result["outcome"], result["state"]["target"], len(sim.writes)) == ("confirmed", 22, 1)
    assert result["reason"] == "Its nearest target is 22."


async def test_ac_masks(villa):
    sim, house = await villa(conditioner(modes="0x0A", **{"t-min": "19", "t-delta": 9, "vane-hor": "0x6"}), resync=0.05)
    for state, allowed in [
        ({"mode": "dry"}, "one of cool, heat,"),
        ({"target": 29}, "19 to 28"),
        ({"vane_vertical": "auto"}, "one of top, upper"),
        ({"vane_horizontal": "right"}, "one of left, middle,"),
    ]:
        with pytest.raises(ToolError, match=allowed):
            await house.set(A, **state)
    await house.set(A, vane_vertical="swing", vane_horizontal="middle")
    assert sent(sim) == [{"vane-ver": 6, "vane-hor": 2}]
    sim.records["1:1"]["modes"] = "0x0E"
    assert await eventually(lambda: "dry" in house.hub.registry.entities[A].device.fields["mode"].choices)


async def test_setpoint_group(villa):
    sim, house = await villa(zone())
    with pytest.raises(ToolError, match="heat and cool at once"):
        await house.set(A, target_heat=25)
    result = await house.set(A, mode="heat", target=21.5)
    assert (result["outcome"], result["state"]["target_heat"], result["state"]["target_cool"]) == (
        "confirmed",
        21.5,
        None,
    )
    with pytest.raises(ToolError, match=r"no `target_cool`.*Set target or target_heat"):
        await house.set(A, target_cool=26)
    assert (await house.set(A, **result["state"] | {"target": 19}))["outcome"] == "confirmed"
    assert sent(sim) == [{"mode": "heat"}, {"setpoint-heat": 21.5}, {"setpoint-heat": 19}]


async def test_preset_leaves_outputs(villa):
    sim, house = await villa(zone(), device("valve-heating", ON, 2))
    result = await house.set(A, preset="Eco")
    assert {"field": "target_heat", "from": 20, "to": 18} in result["side_effects"]
    assert sim.writes == [("1:1", {"automation": "Eco"})]
    assert (await house.state(B))["active"] is True


async def test_heating_runs_unregulated_only_when_asked_or_when_it_did_before(villa):
    sim, house = await villa(device("valve-heating", OFF | {"current": 19}, **PRESETS))
    with pytest.raises(ToolError, match=r"without end.*Eco, Comfort, manual"):
        await house.set(A, on=True)
    assert sim.writes == []
    assert "whatever the temperature" in (await house.set(A, on=True, preset="manual"))["reason"]
    await house.set(A, on=False)
    assert (await house.set(A, on=True))["outcome"] == "confirmed"
    sim.push("1:1", OFF)
    await reads(house, A, on=False)
    with pytest.raises(ToolError, match="without end"):
        await house.set(A, on=True)
    assert sent(sim) == [ON, OFF, ON]


async def test_a_device_without_a_status_reads_as_unknown_and_not_as_manual_or_unmuted(villa):
    _, house = await villa(device("vent", {}, **PRESETS), device("speaker", {}, 2))
    assert {*(await house.state(A)).values(), *(await house.state(B)).values()} == {None}
