import asyncio

import pytest

from adapters.indigo.adapter import IndigoAdapter
from tests.support.house import ToolError, running_house
from tests.support.programs import eventually
from tests.support.villa import (
    BLIND,
    CEILING,
    LOCK,
    SCHEME,
    SOCKET,
    SPOTS,
    STRIP,
    VALVE,
    outcomes,
    tables,
    written,
)


async def test_undo_steps_back_through_the_callers_own_commands(home, villa):
    await home.set(SPOTS, brightness=20)
    await home.call("set_state", targets=[SPOTS, STRIP], state={"brightness": 100})
    async with home.assistant("other") as other:
        await other.set(SOCKET, on=True)

    assert outcomes(await home.call("undo")) == {SPOTS: "confirmed", STRIP: "confirmed"}
    assert (villa.status("1:2"), villa.status("1:3")["state"]) == ({"state": "on", "level": 20}, "off")
    await home.call("undo")
    assert (villa.status("1:2")["state"], villa.status("1:5")["state"]) == ("off", "on")
    with pytest.raises(ToolError, match="nothing to undo"):
        await home.call("undo")


async def test_undo_of_a_batch_goes_back_to_before_its_first_step(home, villa):
    await home.set(SPOTS, brightness=20)
    reply = await home.call("run_batch", steps=[{"targets": SPOTS, "state": {"brightness": each}} for each in (60, 80)])
    await home.set(CEILING, on=True)

    await home.call("undo", command=reply["command"])
    assert (villa.status("1:2")["level"], villa.status("1:1")["state"]) == (20, "on")


async def test_undo_says_what_it_cannot_undo_and_does_not_reach_further_back(home, villa):
    await home.set(CEILING, on=True)
    await home.confirmed("run_action", targets=[SCHEME])

    reply = await home.call("undo")
    assert [each["id"] for each in reply["cannot_undo"]] == [SCHEME]
    assert written(villa) == [CEILING, SCHEME]


async def test_undo_after_a_command_that_changed_nothing_does_not_reach_further_back(home, villa):
    await home.set(CEILING, on=True)
    await home.set(SOCKET, on=False)

    assert (await home.call("undo"))["results"] == []
    assert written(villa) == [CEILING]


async def test_undo_cancels_a_delayed_command(home):
    await home.call("set_state", targets=[CEILING], state={"on": True}, delay="1h")

    assert len((await home.call("undo"))["cancelled_timers"]) == 1
    assert (await home.query("hub", "list_timers"))["timers"] == []


async def test_a_snapshot_is_compared_and_restored(home, villa):
    await home.set(SPOTS, brightness=20)
    await home.manage("hub", "save_snapshot", name="Evening")
    await home.call("set_state", targets=[SPOTS], state={"brightness": 100})
    await home.set(CEILING, on=True)
    villa.writes.clear()

    differences = (await home.query("hub", "compare_snapshot", name="Evening"))["differences"]
    assert {(each["id"], each["then"], each["now"]) for each in differences} == {
        (SPOTS, 20, 100),
        (CEILING, False, True),
    }
    await home.manage("hub", "restore_snapshot", name="Evening")
    assert sorted(written(villa)) == [CEILING, SPOTS]
    assert (await home.query("hub", "compare_snapshot", name="Evening"))["differences"] == []
    with pytest.raises(ToolError, match="already"):
        await home.manage("hub", "save_snapshot", name="Evening")


async def test_an_undo_that_failed_is_tried_again_and_not_skipped(home, villa):
    await home.set(SOCKET, on=True)
    await home.set(CEILING, on=True)
    await villa.stop()
    await eventually(lambda: not home.hub.registry.controllers["villa"].online)
    assert "undone" not in await home.call("undo")
    await villa.start()
    await home.all_online()

    assert outcomes(await home.call("undo")) == {CEILING: "confirmed"}


async def test_undo_puts_back_a_delayed_command_that_has_run(home, villa):
    await home.call("set_state", targets=[CEILING], state={"on": True}, delay=0.05)

    async def ran():
        return (await home.call("get_audit_log", tool="timer", outcome="confirmed"))["entries"]

    await eventually(ran)
    assert outcomes(await home.call("undo")) == {CEILING: "confirmed"}
    assert villa.status("1:1")["state"] == "off"


@pytest.mark.parametrize("then", [{"state": {"on": False}}, {"state": {"on": True}, "duration": "9h"}])
async def test_undo_brings_back_the_duration_that_a_command_ended(home, then):
    await home.call("set_state", targets=[SOCKET], state={"on": True}, duration="1h")
    [before] = home.hub.commands.timers.all()
    await home.call("set_state", targets=[SOCKET], **then)

    await home.call("undo")

    [after] = home.hub.commands.timers.all()
    assert (after.intent, after.due) == (before.intent, pytest.approx(before.due, abs=5))


async def test_undo_says_so_of_a_sequences_cues_and_of_saving_and_then_steps_on(home, villa):
    await home.set(SOCKET, on=True)
    await home.call("save_sequence", name="Show", steps=[{"targets": [CEILING], "state": {"on": True}}])
    await home.call("run_action", targets=["Show"])

    playing, saving, switching = [await home.call("undo") for _ in range(3)]

    assert ("undone" in playing, [each["id"] for each in playing["cannot_undo"]]) == (False, [CEILING])
    assert "save_sequence" in saving["cannot_undo"][0]["reason"]
    assert outcomes(switching) == {SOCKET: "confirmed"}


async def test_restoring_a_snapshot_reopens_a_valve_only_when_asked(home, villa):
    await home.manage("hub", "save_snapshot", name="Dry")
    await home.set(VALVE, open=False)

    assert (await home.manage("hub", "restore_snapshot", name="Dry"))["results"] == []
    assert outcomes(await home.manage("hub", "restore_snapshot", name="Dry", kind="valve")) == {VALVE: "confirmed"}


async def test_undoing_unlocked_for_good_brings_the_relock_back(home):
    await home.confirmed("set_state", targets=[LOCK], state={"locked": False}, duration="1h")
    await home.confirmed("set_state", targets=[LOCK], state={"locked": False})

    await home.call("undo")

    assert [timer.intent.state for timer in home.hub.commands.timers.all()] == [{"locked": True}]


async def test_undo_ends_a_duration_as_it_would_have_ended_also_when_that_is_past(home, villa):
    await home.call("set_state", targets=[SPOTS], state={"brightness": 30}, duration="1h")
    await home.set(SPOTS, brightness=100)
    await home.call("undo")
    assert [timer.intent.state for timer in home.hub.commands.timers.all()] == [{"on": False}]

    await home.call("set_state", targets=[SOCKET], state={"on": True}, duration=1)
    await home.set(SOCKET, on=True)
    await asyncio.sleep(1)
    await home.call("undo")
    assert villa.status("1:5")["state"] == "off"


async def test_undo_leaves_the_relock_of_what_it_cannot_put_back(home, villa):
    await home.confirmed("set_state", targets=[LOCK], state={"locked": False}, duration="1h")
    await home.reconfigure(tables(villa, entities={LOCK: {"hidden": True}}))

    assert "cannot_undo" in await home.call("undo")
    assert len(home.hub.commands.timers.all()) == 1


async def test_undo_puts_back_what_a_scheme_was_seen_to_change(home, villa):
    await home.set(SPOTS, brightness=20)
    villa.schemes["2:6"] = {"1:1": {"state": "on"}, "1:2": {"state": "on", "level": 90}, "2:3": {"target": 40}}
    await home.confirmed("run_action", targets=[SCHEME])
    await eventually(lambda: villa.status("2:3")["position"] == 40)

    reply = await home.call("undo")

    assert outcomes(reply).keys() == {CEILING, SPOTS, BLIND}
    assert (villa.status("1:1")["state"], villa.status("1:2")["level"], villa.status("2:3")["target"]) == (
        "off",
        20,
        100,
    )


async def test_undoing_an_action_group_locks_the_door_that_it_unlocked(tmp_path):
    async with (
        IndigoAdapter.simulate(tmp_path) as table,
        running_house(tmp_path, {"indigo": {"mac": table | {"writes": "on"}}}) as home,
    ):

        async def contents_are_known():
            return "guarded move" in str(await home.call("run_action", targets=["Welcome Home"], preview=True))

        await eventually(contents_are_known)
        await home.set("mac.501", locked=True)
        await home.confirmed("run_action", targets=["Welcome Home"])
        assert (await home.state("mac.501"))["locked"] is False

        assert outcomes(await home.call("undo"))["mac.501"] == "confirmed"
        assert (await home.state("mac.501"))["locked"] is True


async def test_undo_leaves_a_later_change_alone_and_is_not_recorded_as_done(home, villa):
    await home.set(SPOTS, brightness=100)
    villa.push("1:2", {"level": 55})
    await eventually(lambda: home.hub.registry.entities[SPOTS].state["brightness"] == 55)

    reply = await home.call("undo")

    assert ("undone" in reply, villa.status("1:2")) == (False, {"state": "on", "level": 55})
    assert "changed since" in reply["cannot_undo"][0]["reason"]
    assert (await home.call("get_audit_log", tool="undo"))["entries"][0]["outcome"] == "nothing_undone"


async def test_a_command_is_undone_only_once(home):
    command = (await home.call("set_state", targets=[CEILING], state={"on": True}))["command"]
    await home.call("undo", command=command)

    with pytest.raises(ToolError, match="undone already"):
        await home.call("undo", command=command)


async def test_undoing_one_lease_leaves_the_one_beneath_it(home, villa):
    async with home.assistant("other") as other:
        await other.call("set_state", targets=[SPOTS], state={"brightness": 30}, duration="1h")
    await home.call("set_state", targets=[SPOTS], state={"brightness": 90}, duration="2h")

    await home.call("undo")

    [lease] = home.hub.commands.timers.all()
    assert (lease.owner, lease.intent.state, villa.status("1:2")["level"]) == ("token:other", {"on": False}, 30)
