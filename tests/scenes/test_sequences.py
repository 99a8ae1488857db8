import asyncio
from itertools import islice

import pytest

from adapters.larnitech.simulator import LarnitechSimulator
from hub.scenes.models import Cue, Sequence
from tests.support.house import ToolError, running_house
from tests.support.programs import eventually
from tests.support.villa import (
    BED_CEILING,
    CEILING,
    LOCK,
    RECORDS,
    SOCKET,
    SPOTS,
    tables,
    written,
)

BLINK = [{"targets": [CEILING, SOCKET], "state": {"on": on}, "hold": "60ms"} for on in (True, False)]


async def stopped(home, name):
    async def so():
        return not (await home.state(name))["running"]

    await eventually(so)


async def test_cue_times_are_read_in_every_form_and_sorted(home):
    steps = [{"at": at, "targets": [CEILING], "state": {"on": True}} for at in ("1:23:45", "0:32.500", "32s", 1500)]
    await home.call("save_sequence", name="Show", steps=steps)

    assert [cue["at"] for cue in (await home.query("hub", "describe_saved", target="Show"))["cues"]] == [
        1.5,
        32,
        32.5,
        5025,
    ]


async def test_a_cue_list_plays_in_order_and_follows_its_scene(home, villa):
    await home.call("save_scene", name="Opening", steps=[{"targets": [BED_CEILING], "state": {"on": True}}])
    steps = [{"at": 0, "targets": "Opening"}, {"at": 200, "targets": [SOCKET], "state": {"on": True}}]
    await home.call("save_sequence", name="Show", steps=steps)
    await home.call("save_scene", name="Opening", steps=[{"targets": [CEILING], "state": {"on": True}}])

    await home.call("run_action", targets=["Show"])
    await stopped(home, "Show")

    assert written(villa) == [CEILING, SOCKET]
    assert (await home.call("get_history", target=SOCKET))["changes"][-1]["cause"] == "token:admin"


async def test_stop_holds_the_last_state(home, villa):
    await home.call("save_sequence", name="Blink", steps=BLINK, repeat="loop")
    await home.call("run_action", targets=["Blink"])
    await eventually(lambda: len(villa.writes) > 6)
    assert (await home.call("get_entity", target="Blink"))["platform"]["elapsed"] > 0.1

    await home.call("run_action", targets=["Blink"], action="stop")
    await eventually(lambda: not home.hub.metrics.gauges["entities_busy"]())
    sent = len(villa.writes)
    await asyncio.sleep(0.3)
    assert len(villa.writes) == sent


async def test_a_chase_lets_go_of_a_light_that_is_set_and_ends_with_its_last(home, villa):
    await home.call("save_sequence", name="Blink", steps=BLINK, repeat="loop")
    await home.call("run_action", targets=["Blink"])
    await home.set(CEILING, on=False)
    villa.writes.clear()

    await eventually(lambda: len(villa.writes) > 3)
    assert set(written(villa)) == {SOCKET}
    await home.set(SOCKET, on=False)
    await stopped(home, "Blink")


async def test_a_chase_replaces_no_sequence_that_someone_has_taken_over(home, villa):
    await home.call("save_sequence", name="Blink", steps=BLINK, repeat="loop")
    steps = [{"name": "In", "targets": "Blink", "hold": "1h"}, {"targets": SPOTS, "state": {"on": True}, "hold": "1h"}]
    await home.call("save_sequence", name="Show", steps=steps, repeat="loop")
    await home.call("run_action", targets=["Show"])
    await eventually(lambda: villa.writes)
    await home.call("run_action", targets=["Blink"])

    await home.call("run_action", targets=["Show"], action="next")

    await eventually(lambda: SPOTS in written(villa))
    assert await home.state("Blink") == {"running": True, "paused": False, "tempo": 100}


async def test_a_slow_controller_delays_no_others_cue_and_does_not_fall_behind(villa, tmp_path):
    async with LarnitechSimulator(RECORDS) as slow:
        slow.delays["status-set"] = 2.5
        async with running_house(tmp_path, {"larnitech": {"villa": villa.table(), "slow": slow.table()}}) as home:
            steps = [
                {"targets": [SPOTS, "slow.1-2"], "state": {"brightness": n * 20}, "hold": 0.1} for n in range(1, 6)
            ]
            await home.call("save_sequence", name="Rise", steps=steps)
            await home.call("run_action", targets=["Rise"])

            await eventually(lambda: villa.status("1:2")["level"] == 100)
            assert len(slow.writes) == 1
            slow.delays.clear()
            await stopped(home, "Rise")
    assert [status["level"] for _, status in slow.writes] == [20, 100]


async def test_nothing_resumes_after_a_restart(villa, tmp_path):
    async with running_house(tmp_path, tables(villa)) as home:
        await home.call("save_sequence", name="Blink", steps=BLINK, repeat="loop")
        await home.call("run_action", targets=["Blink"])
    villa.writes.clear()

    async with running_house(tmp_path, tables(villa)) as home:
        await asyncio.sleep(0.3)
        assert await home.state("Blink") == {"running": False, "paused": False, "tempo": 100}
    assert villa.writes == []


async def test_a_playing_sequence_stops_when_its_rights_end(home, villa):
    await home.call("save_sequence", name="Blink", steps=BLINK, repeat="loop")
    async with home.assistant("helper") as helper:
        await helper.call("run_action", targets=["Blink"])
        await home.hub.tokens.revoke("helper")

    await stopped(home, "Blink")


async def test_a_confirmed_sequence_makes_its_guarded_cue(home, villa):
    await home.call(
        "save_sequence", name="Arrive", steps=[{"at": "50ms", "targets": [LOCK], "state": {"locked": False}}]
    )

    await home.confirmed("run_action", targets=["Arrive"])

    assert await eventually(lambda: written(villa)) == [LOCK]


async def test_a_chase_without_holds_is_refused(home):
    with pytest.raises(ToolError, match="needs a `hold`"):
        await home.call(
            "save_sequence", name="Buzz", steps=[{"targets": [CEILING], "state": {"on": True}}], repeat="loop"
        )


@pytest.mark.parametrize(
    ("repeat", "expected"),
    [("loop", [(0, 0), (1, 1), (3, 3), (6, 0), (7, 1)]), ("ping_pong", [(0, 0), (1, 1), (3, 3), (6, 1), (8, 0)])],
)
def test_each_step_keeps_its_hold_in_every_order(repeat, expected):
    chase = Sequence(name="", cues=tuple(Cue(at, ()) for at in (0, 1, 3)), length=6, repeat=repeat)

    assert [(due, chase.cues[index].at) for due, index in islice(chase.timetable(), 5)] == expected


async def test_stop_also_holds_the_fades_and_chases_that_cues_began(home, villa):
    await home.call("save_sequence", name="Blink", steps=BLINK, repeat="loop")
    rising = {"targets": SPOTS, "state": {"brightness": 100}, "transition": "1m", "hold": "1h"}
    await home.call("save_sequence", name="Show", steps=[{"targets": "Blink"}, rising])
    await home.call("run_action", targets=["Show"])
    await eventually(lambda: written(villa).count(SPOTS) > 1)

    await home.call("run_action", targets=["Show"], action="stop")

    await stopped(home, "Blink")
    await eventually(lambda: not home.hub.metrics.gauges["entities_busy"]())


async def test_a_write_token_cannot_stop_a_sequence_between_unlock_and_lock(home, villa):
    steps = [{"at": at, "targets": LOCK, "state": {"locked": at != "0s"}} for at in ("0s", "1h")]
    await home.call("save_sequence", name="Visit", steps=steps)
    await home.confirmed("run_action", targets=["Visit"])

    async with home.assistant("helper") as helper:
        [result] = (await helper.call("run_action", targets=["Visit"], action="stop"))["results"]

    assert (result["outcome"], (await home.state("Visit"))["running"]) == ("failed", True)


async def test_a_cue_list_runs_until_its_last_fade_ends(home, villa):
    await home.call(
        "save_sequence", name="Dawn", steps=[{"targets": SPOTS, "state": {"brightness": 100}, "transition": "1m"}]
    )
    await home.call("run_action", targets=["Dawn"])

    await eventually(lambda: len(villa.writes) > 1)
    assert (await home.state("Dawn"))["running"]
