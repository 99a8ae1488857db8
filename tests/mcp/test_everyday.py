"""Twenty things that people say, each played on the demo as an assistant would from the tool descriptions alone."""

import json

import pytest

from tests.mcp.demo import running_demo
from tests.support.house import Assistant, ToolError, connect
from tests.support.programs import eventually

MAX_CALLS, LARGEST_REPLY = 2, 4000


class Frugal(Assistant):
    """Fails a request that takes too many calls, or a long reply."""

    calls = 0

    async def call(self, tool, /, **arguments):
        self.calls += 1
        assert self.calls <= MAX_CALLS
        body = await super().call(tool, **arguments)
        assert len(json.dumps(body, separators=(",", ":"))) <= LARGEST_REPLY
        return body


@pytest.fixture(scope="module")
async def demo():
    async with running_demo() as (url, token), connect(url, token) as assistant:
        yield assistant


@pytest.fixture
def assistant(demo):
    return Frugal(demo.client, demo.token)


def states(reply):
    return {each["name"]: each["state"] for each in reply["entities"]}


def done(reply):
    assert reply["results"]
    assert {result["outcome"] for result in reply["results"]} <= {"confirmed", "unchanged"}
    return {result["name"]: result["state"] for result in reply["results"]}


async def test_is_everything_locked(assistant):
    locks = states(await assistant.call("find_entities", query="is everything locked?"))
    assert locks["Front Door Lock"]["locked"]
    assert all("locked" in state for state in locks.values())


async def test_is_anything_wrong_at_home(assistant):
    overview = await assistant.call("get_overview")
    assert [each["name"] for each in overview["problems"]["low_battery"]] == ["Terrace Door"]


async def test_which_batteries_need_changing(assistant):
    assert list(states(await assistant.call("find_entities", where="battery < 20"))) == ["Terrace Door"]


async def test_how_warm_is_the_bedroom(assistant):
    found = states(await assistant.call("find_entities", query="bedroom temperature"))
    assert 10 < found["Bedroom Temperature"]["temperature"] < 30


async def test_which_lights_did_i_leave_on(assistant, demo):
    await demo.set("Workbench Light", on=True)
    lit = states(await assistant.call("find_entities", kind="light", where="on = true"))
    assert "Workbench Light" in lit
    assert all(state["on"] for state in lit.values())


async def test_why_did_the_garage_light_come_on(assistant, demo):
    await demo.set("Garage Light", on=True)
    last = (await assistant.call("get_history", target="garage light"))["changes"][-1]
    assert (last["to"], last["cause"]) == (True, "token:demo")


async def test_how_much_has_the_fridge_used_today(assistant):
    history = await assistant.call("get_history", target="fridge", field="energy", since="today", bucket="1d")
    assert 0 <= history["buckets"][-1]["kwh"] < 10


async def test_kitchen_lights_off_and_no_put_them_back(assistant, demo):
    await demo.set("Kitchen Pendants", brightness=80)
    off = done(await assistant.call("set_state", targets=["kitchen lights"], state={"on": False}))
    assert off.keys() == {"Kitchen Ceiling", "Kitchen Pendants", "Worktop Lights"}
    assert done(await assistant.call("undo"))["Kitchen Pendants"] == {"on": True, "brightness": 80}


async def test_dim_the_living_room_to_thirty(assistant):
    lights = done(await assistant.call("set_state", targets=["living room lights"], state={"brightness": 30}))
    assert {"Living Room Spots", "Floor Lamp", "Cove Strip"} <= lights.keys(), "one of each platform"
    assert {state["brightness"] for state in lights.values()} == {30}


async def test_a_degree_warmer_in_the_bathroom(assistant, demo):
    before = (await demo.state("Bathroom Floor Heating"))["target"]
    heating = done(await assistant.call("set_state", area="bathroom", kind="climate", state={"target": "+1"}))
    assert heating["Bathroom Floor Heating"]["target"] == before + 1


async def test_close_the_bedroom_blinds(assistant):
    [result] = (await assistant.call("set_state", targets=["bedroom blinds"], state={"open": False}))["results"]
    assert (result["name"], result["outcome"]) in {("Bedroom Blinds", "in_progress"), ("Bedroom Blinds", "confirmed")}


async def test_run_the_bathroom_fan_for_ten_minutes(assistant):
    reply = await assistant.call("set_state", targets=["bathroom fan"], state={"on": True}, duration="10m")
    assert done(reply) == {"Extractor Fan": {"on": True}}
    assert "ends it in 0:10:00" in reply["results"][0]["reason"]


async def test_cancel_the_timer_on_the_pond_pump(assistant, demo):
    await demo.call("set_state", targets=["pond pump"], state={"on": False}, delay="1h")
    [timer] = [each for each in (await assistant.query("hub", "list_timers"))["timers"] if each["name"] == "Pond Pump"]
    await assistant.manage("hub", "cancel_timer", timer=timer["timer"])
    assert timer not in (await demo.query("hub", "list_timers"))["timers"]


async def test_movie_mode_for_an_hour(assistant, demo):
    await demo.set("Floor Lamp", brightness=60)
    with pytest.raises(ToolError) as unclear:
        await assistant.call("run_action", targets=["movie mode"], duration="1h")
    [scene] = [each for each in unclear.value.candidates if each["kind"] == "scene"]
    command = (await assistant.call("run_action", targets=[scene["id"]], duration="1h"))["command"]

    timers = (await demo.query("hub", "list_timers"))["timers"]
    back = {each["name"]: each["does"]["state"] for each in timers if each["command"] == command}
    assert (scene["name"], back["Floor Lamp"]["brightness"]) == ("Movie Time", 60)

    async def dimmed():
        return (await demo.state("Floor Lamp"))["brightness"] == 15

    await eventually(dimmed)


async def test_lock_the_front_door(assistant):
    try:
        reply = await assistant.call("set_state", targets=["front door"], state={"locked": True})
    except ToolError as unclear:  # The door's contact sensor has that very name.
        reply = await assistant.call("set_state", targets=[unclear.candidates[0]["id"]], state={"locked": True})
    assert done(reply)["Front Door Lock"]["locked"]


async def test_open_the_garage_door(assistant):
    [result] = (await assistant.confirmed("set_state", targets=["garage door"], state={"open": True}))["results"]
    assert (result["name"], result["outcome"]) in {("Garage Door", "in_progress"), ("Garage Door", "confirmed")}


async def test_remember_these_lights_as_cosy_and_bring_cosy_back(assistant, demo):
    await demo.set("Floor Lamp", brightness=55)
    await assistant.call("save_scene", name="Cosy", capture_targets=["living room lights"])
    await demo.set("Floor Lamp", on=False)
    assert done(await assistant.call("run_action", targets=["cosy"]))["Floor Lamp"]["brightness"] == 55


async def test_warn_me_if_the_gate_stays_open(assistant):
    rule = {"name": "Gate left open", "when": "open = true", "targets": ["driveway gate"], "for": "10m"}
    saved = await assistant.call("save_rule", **rule)
    assert (saved["saved"], saved["tests"]) == ("created", 1)


async def test_path_lights_off_at_eleven_every_night(assistant):
    then = [{"targets": ["path lights"], "state": {"on": False}}]
    assert "T23:00" in (await assistant.call("save_rule", name="Path off", at="23:00", then=then))["next_run"]


async def test_all_the_lights_off(assistant):
    lights = done(await assistant.call("set_state", kind="light", state={"on": False}))
    assert {"Kitchen Ceiling", "Desk Lamp", "Stage Wash Left"} <= lights.keys()
    assert not any(state["on"] for state in lights.values())
