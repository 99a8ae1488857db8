"""Raw reads and writes, which pass the same checks as any command."""

import asyncio

import pytest

from tests.larnitech.samples import OFF, ON, A, B, device, heating, sent
from tests.support.house import ToolError
from tests.support.programs import eventually


async def test_raw_write_shows_what_came_of_it(villa):
    _, house = await villa(device("dimmer-lamp", OFF | {"level": 10}))
    reply = await house.manage("villa", "raw_write", target="Thing 1", status={"level": 5, "glow": 1})
    assert (reply["outcome"], reply["before"]["level"], reply["after"]) == ("sent", 10, OFF | {"level": 5.2})
    assert (await house.query("villa", "raw_status", target=A))["status"] == reply["after"]


async def test_read_only_no_ack(villa):
    _, house = await villa(device("switch", {"hex": "0xFF00"}))
    reply = await house.manage("villa", "raw_write", target=A, status=ON)
    assert reply["outcome"] == "failed"
    assert "cannot be written to" in reply["reason"]


async def test_raw_write_keeps_to_scopes_and_guards(villa):
    sim, house = await villa(device("gate", {"state": "closed"}), device("script", OFF, 2), device("com-port", {}, 3))
    async with house.assistant("guest", "write") as guest:
        with pytest.raises(ToolError, match="admin"):
            await guest.manage("villa", "raw_write", target=A, status={"state": "open"})
    with pytest.raises(ToolError):
        await house.manage("villa", "raw_write", target="villa.1-3", status=ON)
    assert "confirm_token" in await house.manage("villa", "raw_write", target=B, status=ON)
    asked = await house.manage("villa", "raw_write", target=A, status={"state": "open"})
    assert sim.writes == []
    await house.call("confirm", token=asked["confirm_token"])
    assert sim.writes == [("1:1", {"state": "open"})]


async def test_raw_write_needs_writes_on(villa):
    sim, house = await villa(device("lamp", OFF), writes="off")
    with pytest.raises(ToolError, match="off"):
        await house.manage("villa", "raw_write", target=A, status=ON)
    assert sim.writes == []


async def test_raw_write_waits_for_a_sequence_on_the_same_device(villa):
    sim, house = await villa(heating())
    sequence = asyncio.create_task(house.set(A, on=False))
    await eventually(lambda: sim.writes)
    await house.manage("villa", "raw_write", target=A, status={"automation": "Eco"})
    await sequence
    assert sent(sim) == [{"automation": ""}, OFF, {"automation": "Eco"}]


async def test_wall_key_shows_what_it_is_wired_to(villa):
    _, house = await villa(device("switch", {}, linked=[{"addr": "1:2"}, {"addr": "9:9"}]), device("lamp", OFF, 2))
    assert [each["id"] for each in (await house.call("get_entity", target=A))["relations"]["linked"]] == [B]
