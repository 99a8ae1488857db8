"""A rule's move towards off, closed or locked is made in the end, whatever stands in its way at first."""

import shutil

import pytest

from tests.rules.virtual_home import on_virtual_time


def step(name, **state):
    return {"targets": [name], "state": state}


SHUT = ("Water Main", {"open": False})
LEAK = {"name": "Leak", "when": "leak", "then": [step("Water Main", open=False)]}
SIDEBOARD = {"name": "Sideboard", "when": '"Hall Motion".motion', "keep": [step("Sideboard Light", on=True)]}


@on_virtual_time()
async def test_the_valve_is_shut_once_when_its_controller_returns_and_nothing_is_switched_on(virtual):
    async with virtual.running(LEAK | {"then": [step("Sideboard Light", on=True), *LEAK["then"]]}) as home:
        async with home.outage("2h", "annex"):
            for sensor in ("Sink Sensor", "Bath Sensor"):
                await home.change(sensor, leak=True)
            assert len((await home.operate("list_timers"))["timers"]) == 1
        await home.wait("1m")
        assert home.writes == [SHUT]
        assert "goes on trying Water Main" in home.problems_told[0]
        assert (await home.operate("list_timers"))["timers"] == []


@on_virtual_time()
async def test_a_valve_that_was_last_seen_shut_is_not_trusted_to_be(virtual):
    await virtual.change("Water Main", open=False)
    async with virtual.running(LEAK) as home:
        async with home.outage("5m", "annex"):
            await home.change("Water Main", open=True)
            await home.change("Sink Sensor", leak=True)
        await home.wait("1m")
        assert home.writes == [SHUT]


@pytest.mark.parametrize("stop", [None, "restart", "crash"])
@on_virtual_time()
async def test_the_valve_is_shut_after_its_controller_has_hung(virtual, stop, tmp_path_factory):
    async with virtual.running(LEAK) as home:
        home.hanging.add("annex")
        await home.change("Sink Sensor", leak=True)
        if stop == "crash":
            await home.hub.store.saved()
            home.folder = shutil.copytree(home.folder, tmp_path_factory.mktemp("crash") / "data")
        elif not stop:
            await home.wait("1m")
            home.hanging.clear()
            await home.wait("1m")
            assert home.writes == [SHUT]
    home.hanging.clear()
    async with virtual.running(LEAK) as home:
        await home.wait("1m")
        assert home.writes == [SHUT]


@pytest.mark.parametrize("area", ["{area}", "Attic"])
@on_virtual_time()
async def test_a_step_that_is_refused_does_not_leave_the_valve_open(virtual, area):
    steps = [{"area": area, "kind": "light", "state": {"on": True}}, step("Hall Light", on=True), *LEAK["then"]]
    async with virtual.running(LEAK | {"then": steps}) as home:
        await home.change("Sink Sensor", leak=True)
        assert home.writes == [SHUT]
        assert any("were refused" in text for text in home.problems_told)


@on_virtual_time()
async def test_a_late_scene_still_shuts_the_valve(virtual):
    async with virtual.running() as home:
        await home.call("save_scene", name="Flood", steps=[step("Hall Light", on=True), *LEAK["then"]])
        await home.call("save_rule", **LEAK | {"then": [{"targets": ["Flood"], "action": "activate"}]})
        async with home.outage("5m"):
            await home.change("Sink Sensor", leak=True)
        assert home.writes == [SHUT]


@pytest.mark.parametrize("controller", ["villa", "annex"])
@on_virtual_time()
async def test_half_of_a_power_cycle_is_never_made(virtual, controller):
    steps = [step("Sideboard Light", on=False), step("Sideboard Light", on=True) | {"delay": "10s"}]
    await virtual.change("Sideboard Light", on=True)
    async with virtual.running(LEAK | {"then": steps}) as home:
        async with home.outage("5m", controller):
            await home.change("Sink Sensor", leak=True)
        await home.wait("1m")
        assert home.writes == []


@on_virtual_time()
async def test_what_the_rule_or_a_person_has_done_since_stays(virtual):
    rule = LEAK | {"on_clear": [step("Water Main", open=True)]}
    dark = {"name": "Dark", "when": "leak", "then": [step("Sideboard Light", on=False)]}
    async with virtual.running(rule, dark) as home:
        async with home.outage("5m", "annex"):
            await home.change("Sink Sensor", leak=True)
            await home.change("Sink Sensor", leak=False)
            await home.change("Sideboard Light", on=True)
        await home.wait("1m")
        assert home.writes == []


@on_virtual_time()
async def test_a_controller_that_is_slow_to_connect_holds_up_only_its_own_devices(virtual):
    rule = {"name": "Light", "when": "motion", "then": [step("Hall Light", on=True)]}
    async with virtual.running(rule):
        virtual.connects_in["annex"] = 9
    async with virtual.running(rule) as home:
        await home.change("Hall Motion", motion=True)
        assert home.writes == [("Hall Light", {"on": True})]


@pytest.mark.parametrize(
    ("outage", "by_hand", "lit"), [("10s", False, True), ("5m", False, False), ("10s", True, False)]
)
@on_virtual_time()
async def test_keep_takes_a_device_whose_controller_is_soon_back(virtual, outage, by_hand, lit):
    async with virtual.running(SIDEBOARD) as home:
        async with home.outage(outage, "annex"):
            await home.change("Hall Motion", motion=True)
            await home.change("Sideboard Light", brightness=40 if by_hand else 0)
        await home.wait("20s")
        assert home.states["Sideboard Light"]["on"] is lit
        await home.change("Hall Motion", motion=False)
        assert not home.states["Sideboard Light"]["on"]


@on_virtual_time()
async def test_keep_shuts_the_valve_when_a_link_that_hung_is_made_anew(virtual):
    async with virtual.running({"name": "Leak", "when": "leak", "keep": LEAK["then"]}) as home:
        home.hanging.add("annex")
        await home.change("Sink Sensor", leak=True)
        await home.wait("30s")
        async with home.outage("5m", "annex"):
            home.hanging.clear()
        await home.wait("1m")
        assert home.writes == [SHUT]
        await home.change("Sink Sensor", leak=False)
        assert home.states["Water Main"] == {"open": True}


@pytest.mark.parametrize("by", ["person", "rule"])
@on_virtual_time()
async def test_a_command_that_comes_while_the_rules_own_hangs_has_the_last_word(virtual, by):
    rule = LEAK | ({"on_clear": [step("Water Main", open=True)]} if by == "rule" else {})
    async with virtual.running(rule) as home:
        home.hanging.add("annex")
        await home.change("Sink Sensor", leak=True)
        home.hanging.clear()
        await home.change("Sink Sensor", leak=False)
        if by == "person":
            await home.call("set_state", **step("Water Main", open=True))
        await home.wait("5m")
        assert SHUT not in home.writes


@on_virtual_time()
async def test_asking_for_the_same_in_vain_does_not_settle_what_is_owed(virtual):
    async with virtual.running(LEAK, LEAK | {"name": "Second"}) as home:
        home.hanging.add("annex")
        await home.change("Sink Sensor", leak=True)
        await home.call("set_state", **step("Water Main", open=False))
        home.hanging.clear()
        await home.wait("5m")
        assert home.writes == [SHUT]


@on_virtual_time()
async def test_keep_does_not_take_again_what_a_person_has_taken_over_since_it_hung(virtual):
    async with virtual.running({"name": "Leak", "when": "leak", "keep": LEAK["then"]}) as home:
        home.hanging.add("annex")
        await home.change("Sink Sensor", leak=True)
        await home.wait("30s")
        home.hanging.clear()
        await home.change("Water Main", open=False)
        await home.wait("1m")
        await home.change("Water Main", open=True)
        async with home.outage("5s", "annex"):
            pass
        assert home.writes == []


@on_virtual_time()
async def test_a_failure_is_told_though_the_rule_has_switched_itself_off(virtual):
    async with virtual.running() as home:
        await home.call("save_rule", name="Once", when="leak", then=[step("Sideboard Light", on=True)])
        await home.call("save_rule", name="Once", then=[step("Rule: Once", enabled=False), *SIDEBOARD["keep"]])
        home.hanging.add("annex")
        await home.change("Sink Sensor", leak=True)
        await home.wait("1m")
        [told] = home.problems_told
        assert "Sideboard Light" in told


@pytest.mark.parametrize(
    ("fault", "by_hand", "retried"),
    [("hanging", [], True), ("hanging", [100], False), ("rejecting", [], True), ("rejecting", [100, 0], False)],
)
@on_virtual_time()
async def test_keep_tries_a_failed_write_again_only_if_nobody_has_set_the_device(virtual, fault, by_hand, retried):
    async with virtual.running(SIDEBOARD | {"keep": [step("Sideboard Light", brightness=80)]}) as home:
        getattr(home, fault).add("annex")
        await home.change("Hall Motion", motion=True)
        for level in by_hand:
            await home.change("Sideboard Light", on=bool(level), brightness=level)
        await home.wait("15s")
        getattr(home, fault).clear()
        async with home.outage("1s", "annex"):
            pass
        assert home.writes == [("Sideboard Light", {"brightness": 80, "on": True})] * retried


@pytest.mark.parametrize(("by_hand", "retried"), [([], True), ([100], False), ([100, 0], False)])
@on_virtual_time()
async def test_keep_does_not_retry_a_device_that_was_set_while_another_write_hung(virtual, by_hand, retried):
    keep = [step("Sideboard Light", brightness=80), step("Dining Light", brightness=80)]
    async with virtual.running(SIDEBOARD | {"keep": keep}) as home:
        home.hanging.add("annex")
        home.rejecting.add("villa")
        await home.change("Hall Motion", motion=True)
        home.rejecting.clear()
        for level in by_hand:
            await home.change("Dining Light", on=bool(level), brightness=level)
        await home.wait("15s")
        async with home.outage("1s"):
            pass
        assert home.writes == [("Dining Light", {"brightness": 80, "on": True})] * retried
