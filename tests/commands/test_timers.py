import asyncio

import pytest

from hub.access import Caller, Scope, Source
from hub.commands.requested_changes import Order
from tests.support.house import ToolError, running_house, spawned_house
from tests.support.programs import eventually
from tests.support.villa import (
    CEILING,
    LOCK,
    SCHEME,
    SOCKET,
    SPOTS,
    STRIP,
    outcomes,
    tables,
    written,
)


async def timers(home):
    return (await home.query("hub", "list_timers"))["timers"]


async def timer_outcomes(home):
    entries = (await home.call("get_audit_log", tool="timer"))["entries"]
    return [entry["outcome"] for entry in entries if entry["outcome"] != "not ended"]


async def test_a_delayed_move_is_scheduled_and_then_made(home, villa):
    reply = await home.call("set_state", targets=[CEILING], state={"on": True}, delay=0.3, duration=0.3)

    assert outcomes(reply) == {CEILING: "scheduled"}
    await eventually(lambda: len(villa.writes) == 2)
    assert [status["state"] for _, status in villa.writes] == ["on", "off"]


async def test_a_duration_puts_back_the_earlier_level(home, villa):
    await home.set(SPOTS, brightness=20)
    await home.call("set_state", targets=[SPOTS], state={"brightness": 100}, duration=0.3)

    await eventually(lambda: len(villa.writes) == 3)
    assert villa.status("1:2") == {"state": "on", "level": 20}


async def test_on_for_a_while_ends_in_off_even_if_it_was_on_but_off_for_a_while_never_ends_in_on(home, villa):
    await home.set(CEILING, on=True)
    await home.call("set_state", targets=[SOCKET], state={"on": False}, duration=0.1)
    await home.call("set_state", targets=[CEILING], state={"on": True}, duration=0.3)

    await eventually(lambda: villa.status("1:1")["state"] == "off")
    assert SOCKET not in written(villa)


async def test_a_second_duration_extends_the_first_and_ends_where_that_began(home, villa):
    await home.set(SPOTS, brightness=20)
    await home.call("set_state", targets=[SPOTS], state={"brightness": 100}, duration="1h")
    await home.call("set_state", targets=[SPOTS], state={"brightness": 60}, duration="2h")

    [timer] = await timers(home)
    assert timer["does"]["state"] == {"on": True, "brightness": 20}


async def test_a_lease_is_dropped_when_someone_changes_the_device(home, villa):
    await home.call("set_state", targets=[CEILING], state={"on": True}, duration="1h")
    villa.push("1:1", {"state": "off"})
    villa.push("1:1", {"state": "on"})

    assert await eventually(lambda: timer_outcomes(home)) == ["dropped"]
    assert await timers(home) == []


async def test_a_plain_command_ends_a_duration(home):
    await home.call("set_state", targets=[CEILING], state={"on": True}, duration="1h")
    await home.set(CEILING, on=True)

    assert await timers(home) == []


async def test_a_write_token_cannot_cancel_the_relock_of_an_admin(home):
    await home.confirmed("set_state", targets=[LOCK], state={"locked": False}, duration="1h")
    [timer] = await timers(home)

    async with home.assistant("helper") as helper:
        with pytest.raises(ToolError, match="someone else's"):
            await helper.manage("hub", "cancel_timer", timer=timer["timer"])
        for timing in ({}, {"duration": "52w"}):
            with pytest.raises(ToolError, match="admin scope"):
                await helper.call("set_state", targets=[LOCK], state={"locked": False}, **timing)
    assert await timers(home) == [timer]
    await home.manage("hub", "cancel_timer", timer=timer["timer"])
    assert await timers(home) == []


async def test_a_confirmed_guarded_timer_runs(home, villa):
    await home.confirmed("set_state", targets=[LOCK], state={"locked": False}, delay=0.1)

    assert await eventually(lambda: written(villa)) == [LOCK]


async def test_revoking_a_token_ends_its_timers(home, villa):
    async with home.assistant("helper") as helper:
        await helper.call("set_state", targets=[CEILING], state={"on": True}, delay=1)
        await home.hub.tokens.revoke("helper")

    assert await eventually(lambda: timer_outcomes(home)) == ["missed"]
    assert villa.writes == []


async def test_a_kill_loses_nothing_and_overdue_timers_only_turn_off(villa, tmp_path):
    async with spawned_house(tmp_path, tables(villa)) as home:
        await home.call("set_state", targets=[STRIP], state={"on": True}, delay="1h")
        await home.call("set_state", targets=[SOCKET], state={"on": True}, delay=2)
        last = await home.call("set_state", targets=[CEILING], state={"on": True}, duration=2)
        await home.kill()
    await asyncio.sleep(2)

    async with running_house(tmp_path, tables(villa)) as home:
        await eventually(lambda: villa.status("1:1")["state"] == "off")
        [entry] = (await home.call("get_audit_log", command=last["command"]))["entries"]
        assert entry["outcome"] == "confirmed"
        assert "missed" in await timer_outcomes(home)
        assert [timer["id"] for timer in await timers(home)] == [STRIP]
    assert written(villa) == [CEILING, CEILING]


async def test_a_lease_is_dropped_if_the_device_changed_while_the_hub_was_down(villa, tmp_path):
    async with running_house(tmp_path, tables(villa)) as home:
        await home.call("set_state", targets=[SPOTS], state={"brightness": 100}, duration=2)
    villa.push("1:2", {"level": 10})

    async with running_house(tmp_path, tables(villa)) as home:
        assert await eventually(lambda: timer_outcomes(home)) == ["dropped"]
    assert written(villa) == [SPOTS]


async def test_a_duration_shorter_than_its_own_fade_still_ends(home, villa):
    await home.call("set_state", targets=[SPOTS], state={"brightness": 100}, transition="1m", duration=0.3)

    assert await eventually(lambda: timer_outcomes(home)) == ["confirmed"]
    assert villa.status("1:2")["state"] == "off"


async def test_a_relock_outlives_a_lock_that_did_not_work(home, villa):
    await home.confirmed("set_state", targets=[LOCK], state={"locked": False}, duration="1h")
    villa.ignore("2:1")

    assert (await home.set(LOCK, locked=True))["outcome"] == "unconfirmed"
    assert len(await timers(home)) == 1


async def test_on_for_a_while_within_off_for_a_while_ends_in_off(home, villa):
    await home.set(SOCKET, on=True)
    await home.call("set_state", targets=[SOCKET], state={"on": False}, duration="1h")
    await home.call("set_state", targets=[SOCKET], state={"on": True}, duration="1h")

    assert [timer["does"]["state"] for timer in await timers(home)] == [{"on": False}]


async def test_what_was_on_for_a_while_goes_off_though_its_token_is_gone_and_it_is_hidden(home, villa):
    async with home.assistant("helper") as helper:
        await helper.call("set_state", targets=[SOCKET], state={"on": True}, duration=1)
        await home.hub.tokens.revoke("helper")
    await home.reconfigure(tables(villa, entities={SOCKET: {"hidden": True}}))

    await eventually(lambda: villa.status("1:5")["state"] == "off")


async def test_a_delayed_step_is_no_starting_point_for_the_rest_of_its_batch(home):
    await home.set(SPOTS, brightness=50)
    steps = [{"state": {"on": False}, "delay": "2h"}, {"state": {"brightness": 100}, "duration": "1h"}]

    await home.call("run_batch", steps=[{"targets": SPOTS} | step for step in steps])

    assert (await timers(home))[0]["does"]["state"] == {"on": True, "brightness": 50}


async def test_after_a_restart_no_garage_relay_is_pulsed_and_no_delay_runs_whose_time_is_over(villa, tmp_path):
    config = tables(villa, entities={SOCKET: {"role": "garage"}})
    async with running_house(tmp_path, config) as home:
        await home.set(CEILING, on=True)
        await home.confirmed("set_state", targets=[SOCKET], state={"on": True}, duration=1.5)
        await home.call("set_state", targets=[CEILING], state={"on": False}, delay=1.5, duration=0.1)
    villa.writes.clear()
    await asyncio.sleep(2.6)

    async with running_house(tmp_path, config) as home:
        await eventually(lambda: len(home.hub.problems.standing()) == 2)
        assert await timer_outcomes(home) == ["missed", "missed"]
    assert villa.writes == []


async def test_a_scheme_is_guarded_for_later_while_its_controller_is_away(home, villa):
    await villa.stop()
    await eventually(lambda: not home.hub.registry.controllers["villa"].online)

    assert "confirm_token" in await home.call("run_action", targets=[SCHEME], delay="1h")


@pytest.mark.parametrize("again", [{"brightness": 60}, {"brightness": 90}, {"color": "blue"}])
async def test_a_level_asked_for_a_while_again_and_again_still_ends_in_off(home, again):
    for state in ({"brightness": 60}, again, again):
        await home.call("set_state", targets=[STRIP], state=state, duration="1h")

    assert [timer["does"]["state"] for timer in await timers(home)] == [{"on": False}]


async def test_a_state_that_asks_for_nothing_leaves_a_relock_alone(home):
    await home.confirmed("set_state", targets=[LOCK], state={"locked": False}, duration="1h")
    before = await timers(home)

    async with home.assistant("helper") as helper:
        await helper.set(LOCK, available=True)
        with pytest.raises(ToolError, match="none of that can be set"):
            await helper.call("set_state", targets=[LOCK], state={"available": True}, duration="52w")
    assert await timers(home) == before


async def test_unlocked_for_a_while_ends_locked_even_if_it_was_unlocked(home, villa):
    await home.confirmed("set_state", targets=[LOCK], state={"locked": False})

    await home.call("set_state", targets=[LOCK], state={"locked": False}, duration=0.1)

    await eventually(lambda: villa.status("2:1")["state"] == "off")


async def test_later_steps_of_a_batch_keep_the_endings_of_earlier_ones(home):
    steps = [
        {"targets": [SPOTS, STRIP], "state": {"on": True}, "duration": "1h"},
        {"targets": STRIP, "state": {"color": "blue"}},
        {"targets": SPOTS, "state": {"brightness": 80}, "duration": "1h"},
    ]

    await home.call("run_batch", steps=steps)

    assert {timer["id"]: timer["does"]["state"] for timer in await timers(home)} == {
        SPOTS: {"on": False},
        STRIP: {"on": False},
    }


async def test_what_is_on_for_a_while_goes_off_though_writes_now_need_a_confirmation(home, villa):
    await home.call("set_state", targets=[SOCKET], state={"on": True}, duration=1)
    await home.reconfigure(tables(villa, "confirm"))

    await eventually(lambda: villa.status("1:5")["state"] == "off")


async def test_a_kill_in_the_middle_of_a_fade_keeps_its_lease(villa, tmp_path):
    async with spawned_house(tmp_path, tables(villa)) as home:
        await home.call("set_state", targets=[SPOTS], state={"brightness": 100}, transition="1m", duration="1h")
        await eventually(lambda: len(villa.writes) > 1)
        await home.kill()

    async with running_house(tmp_path, tables(villa)) as home:
        assert [timer["does"]["state"] for timer in await timers(home)] == [{"on": False}]


async def test_a_delay_is_stored_with_its_checked_value_and_survives_a_restart(villa, tmp_path):
    async with running_house(tmp_path, tables(villa)) as home:
        await home.call("save_variable", name="Note", value="none")
        await home.call("set_state", targets=["Note"], state={"value": ["a"]}, delay="1h")
        await home.call("set_state", targets=[SPOTS], state={"brightness": "+10", "on": "yes"}, delay="2h")

    async with running_house(tmp_path, tables(villa)) as home:
        stored = [timer["does"]["state"] for timer in await timers(home)]
    assert stored == [{"value": '["a"]'}, {"on": True, "brightness": "+10"}]


async def test_mqtt_that_may_unlock_can_neither_end_nor_postpone_the_relock_of_an_admin(home, villa):
    await home.reconfigure(tables(villa, entities={LOCK: {"unattended": ["mqtt"]}}))
    await home.confirmed("set_state", targets=[LOCK], state={"locked": False}, duration="1h")
    [relock] = await timers(home)
    mqtt = Caller(name="mqtt", source=Source.MQTT, scope=Scope.WRITE)

    for duration in (None, "52w"):
        await home.hub.commands.command(mqtt, [Order(targets=[LOCK], state={"locked": False}, duration=duration)])

    assert {timer["due"] for timer in await timers(home)} == {relock["due"]}
    assert relock in await timers(home)
