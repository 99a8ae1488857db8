"""What began during an outage or a restart is acted on, as far as that is still safe."""

import random
from unittest.mock import patch

import pytest
from msgspec.structs import replace

from tests.rules.virtual_home import key_of, on_virtual_time
from tests.simulation.clock import NOON
from tests.support.house import ToolError

SHUT, LIGHT = ("Water Main", {"open": False}), ("Hall Light", {"on": True})
STEPS = [{"targets": [name], "state": state} for name, state in (SHUT, LIGHT)]
LEAK = {"name": "Leak", "when": "leak", "then": STEPS}


@pytest.mark.parametrize("when", ["leak", "leak = true", "leak or smoke", '"Sink Sensor".leak'])
@on_virtual_time()
async def test_a_leak_that_begins_during_a_short_outage_runs_everything(virtual, when):
    async with virtual.running(LEAK | {"when": when}) as home:
        async with home.outage("20s"):
            await home.change("Sink Sensor", leak=True)
        assert (home.writes, home.problems_told) == ([SHUT, LIGHT], [])


@on_virtual_time()
async def test_after_a_long_outage_only_what_shuts_runs_and_the_rest_is_told_once(virtual):
    async with virtual.running(LEAK) as home:
        async with home.outage("5m"):
            await home.change("Sink Sensor", leak=True)
        assert home.writes == [SHUT]
    async with virtual.running(LEAK) as home:
        assert home.writes == [SHUT]
        assert home.problems_told == [(await home.problems())["rule:Leak"]]
        assert "did not move Hall Light" in home.problems_told[0]
    async with virtual.running() as home:
        assert await home.problems() == {}


@pytest.mark.parametrize(("stopped_for", "writes"), [("10s", [SHUT, LIGHT]), ("1h", [SHUT])])
@on_virtual_time()
async def test_a_leak_during_a_restart_waits_for_the_valves_slower_controller(virtual, stopped_for, writes):
    async with virtual.running(LEAK) as home:
        await home.wait("10m")
    await virtual.change("Sink Sensor", leak=True)
    await virtual.wait(stopped_for)
    async with virtual.running(LEAK) as home:
        assert home.writes == writes


@on_virtual_time()
async def test_what_held_before_the_rule_existed_never_runs(virtual):
    async with virtual.running() as home:
        await home.change("Sink Sensor", leak=True)
        await home.call("save_rule", **LEAK)
        assert await home.decisions("Leak") == ["fired", "skipped"]
    await virtual.change("Bath Sensor", leak=True)
    async with virtual.running(LEAK | {"name": "New", "targets": "Bath Sensor", "then": STEPS[1:]}) as home:
        await home.wait("1m")
        assert await home.decisions("New") == ["fired", "skipped"]
        assert await home.decisions("Leak") == ["fired"]


@on_virtual_time()
async def test_a_wait_goes_on_through_a_restart_if_the_reading_is_the_same(virtual):
    rule = LEAK | {"for": "10m"}
    async with virtual.running(rule) as home:
        await home.change("Sink Sensor", leak=True)
        await home.change("Bath Sensor", leak=True)
        await home.wait("4m")
    await virtual.change("Bath Sensor", leak=False)
    await virtual.wait("2m")
    async with virtual.running(rule) as home:
        await home.wait("3m 50s")
        assert home.writes == []
        await home.wait("10s")
        assert home.writes == [SHUT, LIGHT]
        assert await home.decisions("Leak") == ["cleared", "fired"]


@on_virtual_time()
async def test_a_guarded_move_is_never_made_after_a_gap(virtual):
    rule = {"name": "Fire", "when": "smoke", "then": {"targets": "Front Door", "state": {"locked": False}}}
    async with virtual.running(rule, entities={"villa.front-door": {"unattended": "rules"}}) as home:
        async with home.outage("2s"):
            await home.change("Smoke Detector", smoke=True)
        assert (home.writes, len(home.problems_told)) == ([], 1)
        await home.change("Smoke Detector", smoke=False)
        await home.change("Smoke Detector", smoke=True)
        assert home.states["Front Door"] == {"locked": False}
        await home.wait("11m")
        assert await home.problems() == {}


@on_virtual_time()
async def test_on_clear_waits_for_the_last_sensor_and_opens_nothing_late(virtual):
    rule = LEAK | {"then": STEPS[:1], "on_clear": {"targets": "Water Main", "state": {"open": True}}}
    async with virtual.running(rule) as home:
        for sensor, wet in (("Sink", True), ("Bath", True), ("Sink", False)):
            await home.change(f"{sensor} Sensor", leak=wet)
        assert home.writes == [SHUT]
        await home.change("Bath Sensor", leak=False)
        assert home.states["Water Main"] == {"open": True}
        await home.change("Sink Sensor", leak=True)
        async with home.outage("5m"):
            await home.change("Sink Sensor", leak=False)
        assert home.states["Water Main"] == {"open": False}
        assert "did not move Water Main" in home.problems_told[0]


@pytest.mark.parametrize("jump", [3600, -3600])
@on_virtual_time()
async def test_setting_the_clock_neither_shortens_nor_lengthens_a_wait_or_a_snooze(virtual, jump):
    async with virtual.running(LEAK | {"for": "10m"}, {"name": "Wet", "when": "leak", "notify": "phone"}) as home:
        await home.change("Sink Sensor", leak=True)
        await home.call("update_alert", alert="Wet", duration="10m")
        home.clock.jump(jump)
        await home.wait("9m")
        assert (home.writes, len(home.messages)) == ([], 1)
        await home.wait("70s")
        assert (home.writes, len(home.messages)) == ([SHUT, LIGHT], 2)


@on_virtual_time(NOON + 30 * 86400)
async def test_a_schedule_is_worked_out_again_when_the_clock_is_corrected(virtual):
    async with virtual.running({"name": "Daily", "at": "12:05", "notify": "phone"}) as home:
        home.clock.jump(-30 * 86400)
        await home.wait("6m")
        assert len(home.messages) == 1
        home.clock.jump(-300)
        await home.wait("10m")
        assert len(home.messages) == 1


@on_virtual_time()
async def test_a_clock_that_jumps_over_a_daily_run_moves_nothing(virtual):
    async with virtual.running({"name": "Daily", "at": "13:00", "then": STEPS}) as home:
        home.clock.jump(7200)
        await home.wait("1m")
        assert home.writes == []
        assert "missed its run at 2026-03-14T13:00" in home.problems_told[0]


@pytest.mark.parametrize(
    ("stopped_for", "writes", "told"),
    [("310s", [SHUT], "did not move Hall Light"), ("15m", [SHUT], "did not move"), ("3h", [], "missed its run")],
)
@on_virtual_time()
async def test_a_daily_run_during_a_restart_starts_nothing_and_is_not_lost_in_silence(
    virtual, stopped_for, writes, told
):
    rule = {"name": "Daily", "at": "12:05", "then": STEPS}
    async with virtual.running(rule):
        pass
    await virtual.wait(stopped_for)
    for _ in range(2):
        async with virtual.running(rule) as home:
            [problem] = home.problems_told
            assert (home.writes, told in problem) == (writes, True)


async def miss(virtual, how, seconds, *rules):
    """Let some time pass unseen, and return the writes and the problems that follow."""
    async with virtual.running(*rules) as home:
        if how == "jump":
            home.clock.jump(seconds)
            await home.wait("1m")
    if how == "restart":
        await virtual.wait(seconds)
        async with virtual.running(*rules):
            pass
    return virtual.writes, virtual.problems_told


@pytest.mark.parametrize("how", ["restart", "jump"])
@pytest.mark.parametrize(("hours", "missed"), [(3, []), (51, ["2026-03-16T12:05"])])
@on_virtual_time()
async def test_no_run_is_missed_on_a_day_when_the_rule_does_not_run(virtual, how, hours, missed):
    rule = {"name": "Daily", "at": "12:05", "days": "weekdays", "then": STEPS}
    writes, told = await miss(virtual, how, hours * 3600, rule)
    assert (writes, [each.partition("its run at ")[2][:16] for each in told]) == ([], missed)


@pytest.mark.parametrize("how", ["restart", "jump"])
@on_virtual_time()
async def test_the_last_of_several_missed_runs_is_made_if_it_is_recent(virtual, how):
    rule = {"name": "Twice", "at": ["12:05", "14:00"], "then": STEPS[:1]}
    assert await miss(virtual, how, 7500, rule) == ([SHUT], [])


@pytest.mark.parametrize("how", ["restart", "jump"])
@on_virtual_time()
async def test_a_missed_off_is_not_made_once_another_rules_on_has_come_due(virtual, how):
    off, on = ({"targets": "Washing Machine", "state": {"on": each}} for each in (False, True))
    rules = {"name": "Off", "at": "12:05", "then": off}, {"name": "On", "at": "12:07", "then": on}
    writes, told = await miss(virtual, how, 600, *rules, {"name": "Shut", "at": "12:05", "then": STEPS[:1]})
    assert (writes, ["'Off': It missed its run" in each for each in told]) == ([SHUT], [True])


@pytest.mark.parametrize("how", ["restart", "jump"])
@pytest.mark.parametrize(
    "other",
    [
        {"days": "weekdays", "then": {"targets": "Water Main", "state": {"open": True}}},
        {"when": "on", "kind": "light", "then": {"targets": "{id}", "state": {"on": False}}},
    ],
    ids=["not today", "only switches off"],
)
@on_virtual_time()
async def test_a_missed_close_is_made_if_a_later_rule_would_have_started_nothing(virtual, how, other):
    rules = {"name": "Shut", "at": "12:05", "then": STEPS[:1]}, {"name": "Other", "at": "12:07"} | other
    assert await miss(virtual, how, 600, *rules) == ([SHUT], [])


async def run_once_and_reopen_by_hand(virtual):
    rule = {"name": "Daily", "at": "12:05", "then": STEPS}
    async with virtual.running(rule) as home:
        await home.wait("6m")
        await home.change("Water Main", open=True)
    return rule


@pytest.mark.parametrize("behind_by", [4 * 3600, 30 * 86400])
@on_virtual_time()
async def test_a_start_with_a_clock_that_is_far_behind_repeats_no_run_once_it_is_set(virtual, behind_by):
    rule = await run_once_and_reopen_by_hand(virtual)
    virtual.clock.jump(-behind_by)
    async with virtual.running(rule) as home:
        home.clock.jump(behind_by)
        await home.wait("1m")
        assert (home.writes, home.problems_told) == ([SHUT, LIGHT], [])


@pytest.mark.parametrize("set_while_stopped", [False, True])
@on_virtual_time()
async def test_a_second_start_with_the_clock_far_behind_repeats_no_run(virtual, set_while_stopped):
    rule = await run_once_and_reopen_by_hand(virtual)
    virtual.clock.jump(-4 * 3600)
    async with virtual.running(rule):
        pass
    virtual.clock.jump(4 * 3600 * set_while_stopped)
    async with virtual.running(rule) as home:
        home.clock.jump(4 * 3600 * (not set_while_stopped))
        await home.wait("1m")
        assert (home.writes, home.problems_told) == ([SHUT, LIGHT], [])


@pytest.mark.parametrize("restart", [False, True])
@on_virtual_time()
async def test_a_clock_that_is_put_right_just_after_a_run_does_not_repeat_it(virtual, restart):
    async def put_right(home):
        await home.wait(10)
        home.clock.jump(4 * 3600)
        await home.wait("2m")

    rule = {"name": "Daily", "at": "12:05", "then": STEPS}
    with patch("hub.scheduler.CLOCK_CHECK", 1):
        async with virtual.running(rule) as home:
            await home.wait("5m")
            await home.change("Water Main", open=True)
            await home.change("Hall Light", on=False)
            if not restart:
                home.clock.jump(-4 * 3600)
                await put_right(home)
        if restart:
            virtual.clock.jump(-4 * 3600)
            async with virtual.running(rule) as home:
                await put_right(home)
    assert virtual.writes == [SHUT, LIGHT]


@on_virtual_time()
async def test_a_run_that_was_skipped_while_the_clock_was_ahead_is_still_owed(virtual):
    async with virtual.running({"name": "Shut", "at": "18:00", "then": STEPS[:1]}) as home:
        for jump in (8 * 3600, -8 * 3600):
            home.clock.jump(jump)
            await home.wait("1m")
        await home.wait("355m")
        assert home.writes == []
        home.clock.jump(360)
        await home.wait("2m")
        assert home.writes == [SHUT]


@on_virtual_time()
async def test_a_short_restart_catches_up_on_a_run_that_a_clock_which_was_ahead_had_made(virtual):
    rule = {"name": "Shut", "at": "18:00", "then": STEPS[:1]}
    async with virtual.running(rule) as home:
        home.clock.jump(5 * 3600)
        await home.wait("62m")
        home.clock.jump(-5 * 3600)
        await home.wait("1m")
        await home.change("Water Main", open=True)
        await home.wait("295m")
    virtual.clock.jump(240)
    async with virtual.running(rule) as home:
        await home.wait("2m")
        assert (home.writes, home.problems_told) == ([SHUT, SHUT], [])


@pytest.mark.parametrize("corrected_by", [600, 3600])
@on_virtual_time()
async def test_a_start_with_a_clock_that_is_behind_repeats_no_run(virtual, corrected_by):
    rule = await run_once_and_reopen_by_hand(virtual)
    virtual.clock.jump(-300)  # As on a computer without a battery for its clock.
    async with virtual.running(rule) as home:
        home.clock.jump(corrected_by)
        await home.wait("1m")
        assert (home.writes, home.problems_told) == ([SHUT, LIGHT], [])


@on_virtual_time()
async def test_a_run_in_twenty_minutes_keeps_its_time_through_an_edit_and_a_restart(virtual):
    async with virtual.running() as home:
        saved = await home.call("save_rule", name="Soon", at="+20m", then=STEPS[1:])
        assert saved["next_run"].startswith("2026-03-14T12:20:0")
        await home.wait("10m")
        await home.call("save_rule", name="Soon", title="Soon now")
    async with virtual.running() as home:
        await home.wait("10m")
        assert home.writes == [LIGHT]
        assert "has passed" in (await home.rule("Soon"))["warnings"][0]
        with pytest.raises(ToolError, match="that time has passed"):
            await home.call("save_rule", name="Soon", at="2026-03-14 11:00")


@on_virtual_time()
async def test_a_run_on_a_date_that_came_while_the_hub_was_stopped_is_not_lost(virtual):
    rule = {"name": "Once", "at": "2026-03-14 12:30", "then": STEPS, "notify": "phone"}
    async with virtual.running(rule):
        pass
    await virtual.wait("1h")
    for _ in range(2):
        async with virtual.running(rule) as home:
            assert (home.writes, len(home.messages), len(home.problems_told)) == ([SHUT], 1, 1)


@on_virtual_time()
async def test_jitter_fires_once_a_day_at_differing_times_whenever_the_hub_restarts(virtual):
    rule = {"name": "Lamp", "at": "12:10", "jitter": "30m", "notify": "phone"}
    for _ in range(3):
        for _ in range(4):
            async with virtual.running(rule) as home:
                await home.wait("15m")
        await virtual.wait(23 * 3600 - 12)
    offsets = [(each.at - NOON - 600) % 86400 for each in virtual.messages]
    assert len(set(offsets)) == len(offsets) == 3
    assert max(offsets) <= 1801


@on_virtual_time()
async def test_changed_fires_for_a_change_and_not_for_a_reading_that_returns(virtual):
    rule = {"name": "Mode", "when": 'changed("House mode".value)', "notify": "phone"}
    async with virtual.running(rule) as home:
        for value in ("away", None, "away"):
            await home.change("House mode", value=value)
        async with home.outage("5s"):
            pass
        assert [each.body for each in home.messages] == ["House mode is away."]
        async with home.outage("5s"):
            await home.change("House mode", value="home")
        assert len(home.messages) == 2
        assert (await home.operate("dry_run_rule", name="Mode"))["times_fired"] == 2


@pytest.mark.parametrize("seed", range(3))
@on_virtual_time()
async def test_limits_fire_at_each_crossing_whatever_gaps_lie_between(virtual, seed):
    limits = {"humidity > 70": lambda v: v > 70, "humidity >= 60": lambda v: v >= 60, "humidity < 30": lambda v: v < 30}
    choose, last, expected = random.Random(seed).choice, 50, []
    async with virtual.running(*({"name": when, "when": when, "then": STEPS} for when in limits)) as home:
        for _ in range(300):
            value, available = choose([None, 29, 30, 40, 45, 50, 55, 60, 70, 71]), choose([True] * 5 + [False])
            await home.change("Bathroom Humidity", available, humidity=value)
            await home.wait(1)
            if available and value is not None:
                expected += [when for when, holds in limits.items() if holds(value) and not holds(last)]
                last = value
            assert home.hub.metrics.counters["rules_fired_total"] == len(expected)
        assert home.problems_told == []


@on_virtual_time()
async def test_an_edit_during_an_outage_does_not_lose_a_leak(virtual):
    async with virtual.running() as home:
        await home.call("save_rule", **LEAK)
        async with home.outage("20s"):
            await home.call("save_rule", name="Leak", title="Water")
            await home.change("Sink Sensor", leak=True)
        assert home.writes == [SHUT, LIGHT]


@on_virtual_time()
async def test_a_reload_of_many_rules_gives_the_loop_back_and_loses_none(virtual):
    def many(limit):
        return [{"name": f"R{number}", "when": f"humidity > {limit}", "notify": "phone"} for number in range(35)]

    async with virtual.running(*many(70)) as home:
        home.configure(*many(80))
        assert len({bound.rule.when for bound in home.hub.rules.in_force.values()}) == 2
        home.configure(*many(90)[:25])
        await home.wait(1)
        await home.change("Bathroom Humidity", humidity=85)
        assert home.messages == []
        await home.change("Bathroom Humidity", humidity=95)
        assert len(home.messages) == (await home.call("find_entities", kind="automation"))["total"] == 25


@on_virtual_time()
async def test_a_scheduled_rule_tests_every_device_of_a_large_house_and_runs_once(virtual):
    controller, device = virtual.reports["Garage Door"]
    for name in (f"Hatch {number}" for number in range(600)):
        virtual.reports[name] = controller, replace(device, key=key_of(name), name=name)
        virtual.states[name] = {"open": name in ("Hatch 1", "Hatch 599")}
    light = [{"targets": ["Hall Light"], "state": {"on": True}}]
    async with virtual.running() as home:
        await home.call("save_rule", name="Round", at="+1m", when="open", kind="sensor", then=light, notify="phone")
        await home.wait("2m")
        assert [each.body.split(" (")[0] for each in home.messages] == ["Hatch 1", "Hatch 599"]
        assert home.writes == [("Hall Light", {"on": True})]
