import asyncio
import json
import re
from pathlib import Path

import pytest

from adapters.indigo.simulator import IndigoSimulator
from adapters.indigo.simulator.mac import Mac
from adapters.larnitech.simulator import LarnitechSimulator
from adapters.larnitech.simulator.sample_homes import record
from hub.access import Caller, Scope, Source
from tests.support.house import ToolError, running_house
from tests.support.programs import eventually
from tests.support.villa import BED_CEILING, CEILING, LOCK, SOCKET, SPOTS, outcomes, tables, written

OWNER = Caller(name="owner", source=Source.WEB, scope=Scope.ADMIN)


async def test_the_examples_of_the_manual_run(home):
    manual = (Path(__file__).parents[2] / "docs/commands.md").read_text(encoding="utf-8")
    examples = re.findall(r"^```json (\w+)\n(.*?)^```", manual, re.MULTILINE | re.DOTALL)

    replies = [await home.call(tool, **json.loads(arguments)) for tool, arguments in examples]

    assert [reply["summary"] for reply in replies] == [{"confirmed": 1}] * 3 + [{"scheduled": 1}]


async def test_of_many_results_an_assistant_gets_those_that_went_wrong(tmp_path):
    lamps = [record(f"1:{number}", "lamp", f"Lamp {number}", "Hall", {"state": "off"}) for number in range(1, 41)]
    async with LarnitechSimulator(lamps) as villa, running_house(tmp_path, tables(villa)) as home:
        villa.ignore("1:7")
        reply = await home.call("set_state", kind="light", state={"on": True})

        assert (reply["summary"], outcomes(reply)) == (
            {"unconfirmed": 1, "confirmed": 39},
            {"villa.1-7": "unconfirmed"},
        )
        assert f"command={reply['command']}" in reply["more"]
        [entry] = (await home.call("get_audit_log", command=reply["command"]))["entries"]
        assert len(entry["results"]) == 40


async def test_confirm_says_what_the_owner_has_answered_elsewhere(home, villa):
    asked = [await home.call("set_state", targets=[LOCK], state={"locked": False}) for _ in range(2)]
    declined, approved = (each["confirm_token"] for each in asked)
    assert asked[0]["reasons"] == ["it is a guarded move on Front Door"]
    await home.hub.commands.decline(OWNER, declined)
    await home.hub.commands.confirm(OWNER, approved)

    assert (await home.call("confirm", token=declined))["declined_by"] == "owner"
    reply = await home.call("confirm", token=approved)
    assert (reply["approved_by"], outcomes(reply)) == ("owner", {LOCK: "confirmed"})
    assert (await home.query("hub", "get_confirmation", token=approved))["status"] == "approved"
    assert written(villa) == [LOCK]


async def test_a_scene_says_so_of_a_member_that_has_changed_its_type(home, villa):
    await home.call("save_scene", name="Leaving", steps=[{"targets": [SOCKET, CEILING], "state": {"on": False}}])
    villa.records["1:5"].update(type="valve", status={"state": "opened"})
    villa.records["1:5"].pop("sub-type", None)
    villa.drop_clients()
    await eventually(lambda: home.hub.registry.entities[SOCKET].kind == "valve")
    await home.all_online()

    assert outcomes(await home.call("run_action", targets=["Leaving"])) == {CEILING: "unchanged", SOCKET: "failed"}


async def test_dimming_stops_at_the_lowest_level(home):
    await home.set(SPOTS, brightness=20)

    assert (await home.set(SPOTS, brightness="-20"))["state"] == {"on": True, "brightness": 1}


async def test_a_transition_that_has_no_effect_is_mentioned(home):
    [result] = (await home.call("set_state", targets=[BED_CEILING], state={"on": True}, transition=5))["results"]

    assert "cannot fade" in result["reason"]


async def test_a_change_that_goes_against_a_scene_is_not_put_down_to_it(tmp_path, monkeypatch):
    monkeypatch.setattr("hub.commands.execution.REACH_SHOWS_WITHIN", 60)
    async with IndigoSimulator() as mac:
        Mac(mac, tmp_path / "indigo")
        async with running_house(tmp_path, {"indigo": {"mac": mac.table(writes="on")}}) as home:

            async def contents_are_known():
                return "guarded move" in str(await home.call("run_action", targets=["Welcome Home"], preview=True))

            await eventually(contents_are_known)
            causes = []
            home.hub.registry.changed.subscribe(
                lambda change: (
                    change.entity.id == "mac.502" and "brightness" in change.changed and causes.append(change.cause)
                )
            )
            reply = await home.confirmed("run_action", targets=["Welcome Home"])
            mac.push(502, brightness=10)

            await eventually(lambda: len(causes) == 2)
            assert (causes[0].command, causes[1]) == (reply["command"], None)


async def test_a_lease_can_be_ended_now(home, villa):
    await asyncio.gather(*(home.call("set_state", targets=[SOCKET], state={"on": True}, duration="1h") for _ in "ab"))
    [timer] = (await home.query("hub", "list_timers", target="Kettle"))["timers"]

    assert outcomes(await home.manage("hub", "end_timer", timer=timer["timer"])) == {SOCKET: "confirmed"}
    assert (villa.status("1:5")["state"], home.hub.commands.timers.all()) == ("off", [])
    with pytest.raises(ToolError, match="no timer"):
        await home.manage("hub", "end_timer", timer=timer["timer"])
