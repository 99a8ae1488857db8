import asyncio
import json

import pytest

from tests.support.house import ToolError
from tests.support.programs import eventually
from tests.support.villa import (
    BLIND,
    CEILING,
    HEATING,
    SOCKET,
    SPOTS,
    STRIP,
    outcomes,
    tables,
    written,
)


async def test_a_write_is_confirmed_by_what_the_controller_reports(home, villa):
    result = await home.set("Spots", brightness="60%")

    assert (result["outcome"], result["state"]) == ("confirmed", {"on": True, "brightness": 60})
    assert villa.status("1:2") == {"state": "on", "level": 60}


async def test_what_is_already_so_is_unchanged_and_sends_nothing(home, villa):
    assert (await home.set(CEILING, on=False))["outcome"] == "unchanged"
    assert villa.writes == []


async def test_an_offline_controller_fails_the_write_and_nothing_is_queued_for_it(home, villa):
    await villa.stop()
    await eventually(lambda: not home.hub.registry.controllers["villa"].online)

    result = await home.set(CEILING, on=True)
    await villa.start()
    await home.all_online()

    assert result["outcome"] == "failed"
    assert "offline" in result["reason"]
    assert villa.writes == []


async def test_last_known_off_is_not_reported_as_unchanged_while_offline(home, villa):
    await villa.stop()
    await eventually(lambda: not home.hub.registry.controllers["villa"].online)

    assert (await home.set(CEILING, on=False))["outcome"] == "failed"


async def test_a_write_whose_answer_is_lost_is_unconfirmed_and_not_resent(home, villa):
    villa.ignore("1:1")
    villa.delays["status-set"] = 30
    writing = asyncio.create_task(home.set(CEILING, on=True))
    await eventually(lambda: villa.writes)
    villa.drop_clients()

    assert (await writing)["outcome"] == "unconfirmed"
    await home.all_online()
    assert len(villa.writes) == 1


async def test_a_journey_is_in_progress_and_its_end_is_recorded(home, villa):
    villa.travel = 1.5
    reply = await home.call("set_state", targets=["Shade"], state={"open": True})

    async def end():
        [entry] = (await home.call("get_audit_log", command=reply["command"]))["entries"]
        return entry.get("later")

    assert outcomes(reply) == {BLIND: "in_progress"}
    assert [each["outcome"] for each in await eventually(end)] == ["confirmed"]
    assert (await home.state(BLIND))["position"] == 100


async def test_relative_values_sent_together_add_up(home):
    await home.set(SPOTS, on=True)
    await asyncio.gather(*(home.set(SPOTS, brightness="+10") for _ in range(4)))

    assert (await home.state(SPOTS))["brightness"] == 80


async def test_a_relative_percentage_stops_at_its_end_but_a_temperature_is_refused(home, villa):
    await home.set(STRIP, on=True)
    assert (await home.set(STRIP, brightness="+50"))["state"]["brightness"] == 100
    with pytest.raises(ToolError, match="takes 0 to 32, not 71"):
        await home.set(HEATING, target="+50")


async def test_what_a_scheme_changes_is_reported_as_side_effects(home, villa):
    villa.schemes["2:6"] = {"1:1": {"state": "on"}}

    [result] = (await home.confirmed("run_action", targets=["Welcome"]))["results"]

    assert {"id": CEILING, "field": "on", "from": False, "to": True} in result["side_effects"]


async def test_a_preview_shows_the_frames_and_sends_none(home, villa):
    [plan] = (await home.call("set_state", targets=[SPOTS], state={"brightness": "+10"}, preview=True))["preview"]

    assert (plan["from"], plan["to"]) == ({"brightness": 40, "on": False}, {"brightness": 10, "on": True})
    assert plan["steps"][0]["frame"]["addr"] == "1:2"
    assert villa.writes == []


async def test_a_batch_runs_in_order(home, villa):
    steps = [
        {"targets": [each], "state": {"on": on}} for each, on in ((SOCKET, True), (CEILING, True), (SOCKET, False))
    ]

    reply = await home.call("run_batch", steps=json.dumps(steps))

    assert [result["outcome"] for result in reply["results"]] == ["confirmed"] * 3
    assert written(villa) == [SOCKET, CEILING, SOCKET]


async def test_a_batch_with_one_bad_step_sends_nothing(home, villa):
    steps = [{"targets": [CEILING], "state": {"on": True}}, {"targets": [SPOTS], "state": {"brightness": 140}}]

    with pytest.raises(ToolError, match="takes 0 to 100, not 140"):
        await home.call("run_batch", steps=steps)
    assert villa.writes == []


async def test_a_batch_stops_at_a_step_that_does_not_succeed(home, villa):
    villa.ignore("1:1")

    reply = await home.call(
        "run_batch", steps=[{"targets": [each], "state": {"on": True}} for each in (CEILING, SOCKET)]
    )

    assert outcomes(reply) == {CEILING: "unconfirmed", SOCKET: "failed"}
    assert written(villa) == [CEILING]


async def test_a_fade_passes_through_levels_and_stays_out_of_history(home, villa):
    reply = await home.call("set_state", targets=[SPOTS], state={"brightness": 100}, transition="2s")
    await eventually(lambda: villa.status("1:2")["level"] == 100)

    levels = [status["level"] for _, status in villa.writes]
    assert outcomes(reply) == {SPOTS: "in_progress"}
    assert levels == sorted(levels)
    assert len(levels) > 2
    changes = (await home.call("get_history", target=SPOTS, field="brightness"))["changes"]
    assert len([change for change in changes if change["cause"] == "token:admin"]) <= 4


async def test_a_new_command_takes_over_from_a_fade(home, villa):
    await home.call("set_state", targets=[SPOTS], state={"brightness": 100}, transition="3s")
    await eventually(lambda: len(villa.writes) > 1)

    assert (await home.set(SPOTS, on=False))["outcome"] == "confirmed"
    sent = len(villa.writes)
    await asyncio.sleep(0.8)
    assert len(villa.writes) == sent
    assert villa.status("1:2")["state"] == "off"


async def test_a_light_that_was_faded_out_comes_back_as_bright_as_it_was(home, villa):
    await home.set(SPOTS, brightness=80)
    await home.call("set_state", targets=[SPOTS], state={"on": False}, transition=0.8)
    await eventually(lambda: not home.hub.metrics.gauges["entities_busy"]())

    assert villa.status("1:2") == {"state": "off", "level": 80}
    assert (await home.set(SPOTS, on=True))["state"] == {"on": True, "brightness": 80}


async def test_dimming_leaves_lights_that_are_off_alone(home, villa):
    await home.set(STRIP, on=True)

    await home.call("set_state", targets=["kitchen lights"], state={"brightness": "-10"})

    assert written(villa) == [STRIP, STRIP]
    assert villa.status("1:3")["level"] == 70


async def fade_ends(home, villa, interruption):
    reply = await home.call("set_state", targets=[SPOTS], state={"brightness": 100}, transition="1m")
    await eventually(lambda: len(villa.writes) > 2)
    await interruption()

    async def end():
        return (await home.call("get_audit_log", command=reply["command"]))["entries"][0].get("later")

    return (await eventually(end))[0]["results"][0]["reason"]


@pytest.mark.parametrize("by_hand", [{"state": "off"}, {"level": 90}])
async def test_the_wall_switch_ends_a_fade(home, villa, by_hand):
    async def press():
        await asyncio.sleep(0.1)
        villa.push("1:2", by_hand)

    assert "Someone changed" in await fade_ends(home, villa, press)
    assert by_hand.items() <= villa.status("1:2").items()
    assert (await home.call("get_history", target=SPOTS))["changes"][-1]["cause"] == "outside the hub"


async def test_turning_writes_off_ends_a_fade(home, villa):
    assert "turned off" in await fade_ends(home, villa, lambda: home.reconfigure(tables(villa, "off")))
