import asyncio
import json
import re
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from hub.errors import SetupError
from hub.rules.actions import MAX_RUNS_A_MINUTE
from tests.rules.home import (
    BATH,
    DOOR,
    DRY,
    FREEZER,
    KEY,
    LAMP,
    LEAK,
    OFF,
    ON,
    OPEN,
    PORCH,
    SHUT,
    SHUT_OFF,
    SINK,
    VALVE,
    WET,
    alerts,
    rule_named,
)
from tests.support.house import ToolError
from tests.support.programs import eventually


def switch(target, on):
    return [{"targets": [target], "state": {"on": on}}]


def trouble(house, name):
    async def found():
        return " ".join((await rule_named(house, name))["warnings"])

    return eventually(found)


async def test_a_leak_shuts_the_water_off_and_the_record_names_the_rule(home):
    async with home.running(SHUT_OFF) as house:
        await home.push(house, SINK, WET)

        async def last_run():
            return (await rule_named(house, "Shut off")).get("last_run")

        assert (await eventually(last_run))["outcome"] == "confirmed"
        assert home.sim.writes == [(VALVE, OFF)]
        assert "rule:Shut off" in json.dumps(await house.call("get_history", target="Water Main"))


async def test_a_wall_key_acts_at_each_press_if_the_rest_of_the_condition_holds(home):
    when = '"Wall Key".event = press and not villa.1-3.open'
    async with home.running(
        {"name": "Key", "when": when, "then": {"targets": "Porch Lamp", "action": "toggle"}}
    ) as house:
        for wanted in (True, False):
            home.sim.push(KEY, {"hex": "0xFF00"})

            async def toggled(wanted=wanted):
                return (await house.state("Porch Lamp"))["on"] is wanted

            await eventually(toggled)
        home.sim.push(DOOR, OPEN)
        home.sim.push(KEY, {"hex": "0xFF00"})
        await home.push(house, LAMP, ON)
        assert home.sim.writes == [(PORCH, ON), (PORCH, OFF)]


async def test_a_command_can_be_aimed_at_the_entity_that_fired(home):
    rule = {"name": "Thrift", "when": "on", "kind": "light", "for": 0.1, "then": switch("{id}", False)}
    async with home.running(rule):
        home.sim.push(PORCH, ON)
        await eventually(lambda: home.sim.writes == [(PORCH, OFF)])


async def test_a_command_that_did_not_work_is_reported(home):
    async with home.running(SHUT_OFF | {"notify": "phone"}, larnitech={"villa": home.sim.table(writes="off")}) as house:
        assert "Writes to villa are off" in await trouble(house, "Shut off")
        await home.push(house, SINK, WET)
        assert await home.told(house) == ["Shut off", "Lintel has a problem"]
        assert "Writes to villa are off" in home.phone.messages[1]["message"]


async def test_two_rules_that_undo_each_other_are_stopped_and_reported(home):
    rules = [
        {"name": name, "when": f"on = {on}", "targets": "Kitchen Lamp", "then": switch("Kitchen Lamp", not on)}
        for name, on in (("Off", True), ("On", False))
    ]
    async with home.running(*rules) as house:
        home.sim.push(LAMP, ON)
        assert "A loop was stopped: Off → On → Off" in await trouble(house, "Off")
        assert "rule:Off" in (await house.call("get_overview"))["problems"]["hub"]
        assert len(home.sim.writes) == 2


async def test_a_loop_through_the_controllers_own_logic_is_stopped_by_its_rate(home):
    rule = {
        "name": "Echo",
        "when": "open",
        "targets": "Garage Door",
        "then": {"targets": "Porch Lamp", "action": "toggle"},
    }
    async with home.running(rule) as house:

        def controller_logic(change):
            if change.entity.name == "Porch Lamp":
                home.sim.push(DOOR, SHUT)
                home.sim.push(DOOR, OPEN)

        house.hub.registry.changed.subscribe(controller_logic)
        home.sim.push(DOOR, OPEN)
        assert "A loop was stopped" in await trouble(house, "Echo")
        assert len(home.sim.writes) == MAX_RUNS_A_MINUTE


async def test_a_schedule_fires_for_what_meets_its_condition(home):
    async with home.running() as house:
        await home.push(house, DOOR, OPEN)
        at = f"{datetime.fromtimestamp(time.time() + 3, ZoneInfo('Europe/Berlin')):%H:%M:%S}"
        saved = await house.call(
            "save_rule", name="Bedtime", at=at, when="open", notify="phone", then=switch("Porch Lamp", True)
        )
        assert at in saved["next_run"]
        await eventually(lambda: home.sim.writes == [(PORCH, ON)])
        assert await home.told(house) == ["Bedtime"]
        assert home.phone.messages[0]["message"] == "Garage Door (Garage) is open."


async def test_a_saved_rule_can_be_changed_disabled_and_deleted_and_outlives_a_restart(home):
    async with home.running() as house:
        saved = await house.call("save_rule", **LEAK, **{"for": "10m"})
        assert (saved["saved"], saved["tests"], saved["warnings"]) == ("created", 2, [])
        changed = await house.call("save_rule", name="leak", area="Kitchen", unset="for")
        assert (changed["when"], changed["tests"], changed.get("for")) == ("leak = true", 1, None)
    async with home.running() as house:
        await home.push(house, BATH, WET)
        await home.push(house, SINK, WET)
        assert [each["name"] for each in (await rule_named(house, "Leak"))["matches"]] == ["Sink Sensor"]
        assert await home.told(house) == ["Leak"]
        await house.call("save_rule", name="Leak", enabled=False)
        await home.push(house, SINK, DRY)
        assert await home.told(house) == ["Leak"]
        with pytest.raises(ToolError, match="Did you mean 'Leak'"):
            await house.call("save_rule", name="Leek", enabled=True)
        await house.manage("hub", "delete_rule", name="LEAK")
        assert (await house.call("get_rules"))["rules"] == []


async def test_a_one_shot_rule_fires_once_even_across_a_restart(home):
    for sensor in (SINK, BATH):
        async with home.running(LEAK | {"once": True}) as house:
            await home.push(house, sensor, WET)
            assert await home.told(house) == ["Leak"]
            assert "once" in (await rule_named(house, "Leak"))["off_because"]


async def test_a_device_that_comes_into_the_selection_later_joins_unaided(home):
    rule = LEAK | {"area": "Kitchen"}
    async with home.running(rule) as house:
        await home.push(house, BATH, WET)
        assert await home.told(house) == []
        await house.reconfigure(home.tables(rule, entities={"villa.1-2": {"area": "Kitchen"}}))
        await eventually(lambda: home.phone.titles == ["Leak"])


async def test_a_rule_has_at_most_its_authors_rights(home):
    gate = [{"targets": ["Front Gate"], "state": {"open": True}}]
    async with home.running(LEAK) as house, house.assistant("cook", areas=["Kitchen"]) as cook:
        with pytest.raises(ToolError, match="guarded"):
            await house.call("save_rule", name="Gate", when="leak", then=gate)
        with pytest.raises(ToolError, match="no entity with the id"):
            await cook.call("save_rule", name="Porch", when="leak", then=switch("villa.1-6", True))
        await cook.call("save_rule", name="Mine", when="leak", then=switch("Kitchen Lamp", True))
        await house.call("save_rule", name="Mine", enabled=True)
        await home.push(house, BATH, WET)
        assert await home.told(house) == ["Leak"]
        assert home.sim.writes == []
        await home.push(house, SINK, WET)
        await eventually(lambda: home.sim.writes == [(LAMP, ON)])


async def test_a_caller_cannot_touch_a_rule_with_more_rights(home):
    async with home.running(LEAK) as house, house.assistant("guest") as guest:
        await house.call("save_rule", **SHUT_OFF)
        for name in ("Leak", "Shut off"):
            with pytest.raises(ToolError, match="needs the admin scope"):
                await guest.call("save_rule", name=name, enabled=False)
            with pytest.raises(ToolError, match="needs the admin scope"):
                await guest.manage("hub", "delete_rule", name=name)
        with pytest.raises(ToolError, match="is in the config"):
            await house.call("save_rule", name="Leak", when="smoke")
        assert not (await house.call("save_rule", name="Leak", enabled=False))["enabled"]


async def test_revoking_a_token_disables_its_rules(home):
    async with home.running() as house:
        async with house.assistant("guest") as guest:
            await guest.call("save_rule", **SHUT_OFF, notify="phone")
        await house.hub.tokens.revoke("guest")
        await home.push(house, SINK, WET)
        await eventually(lambda: "its rules are off: Shut off" in str(home.phone.messages))
        assert (len(await home.told(house)), home.sim.writes) == (1, [])
        assert "revoked" in (await rule_named(house, "Shut off"))["off_because"]


async def test_a_dry_run_says_what_matches_now_and_when_it_would_have_fired(home):
    async with home.running() as house:
        for reading in (-9, -12, -8, -16, -5):
            await home.push(house, FREEZER, {"state": reading})
            await asyncio.sleep(0.01)
        rule = {"name": "Warm", "when": "temperature > -10", "notify": "phone"}
        plain = await house.call("save_rule", **rule, dry_run=True)
        assert (plain["times_fired"], plain["matches"][0]["name"]) == (3, "Freezer")
        for more, times in (({"clear": "temperature < -15"}, 2), ({"for": "1h"}, 0), ({"for": 0.005}, 3)):
            assert (await house.query("hub", "dry_run_rule", rule=rule | more))["times_fired"] == times
        daily = await house.query("hub", "dry_run_rule", rule={"at": "12:00", "notify": "phone"}, since="3d")
        assert daily["times_fired"] in (2, 3, 4)  # A change of clocks moves one in or out.
        assert (await house.call("get_rules"))["rules"] == await home.told(house) == []


async def test_a_rule_that_can_never_fire_is_refused_and_in_the_config_says_why(home):
    doubts = {
        "has a field 'laek'. Did you mean 'leak'?": {"when": "laek = true"},
        "has a field 'leak'": {"when": "leak", "area": "Porch"},
        "matches no entity": {"when": "on", "kind": "media"},
        "There is no area 'Attic'": {"when": "leak", "area": "Attic"},
        "'leak' is never 'wet'": {"when": "leak = wet"},
        "'event' is never 'pres'. Did you mean 'press'?": {"when": "event = pres"},
        "no entity with the id 'villa.9-9'": {"when": "villa.9-9.open"},
    }
    async with home.running() as house:
        for number, (warning, rule) in enumerate(doubts.items()):
            with pytest.raises(ToolError, match=re.escape(warning)):
                await house.call("save_rule", name=number, notify="phone", **rule)
        await house.reconfigure(
            home.tables(*({"name": str(n), "notify": "phone"} | rule for n, rule in enumerate(doubts.values())))
        )
        overview = await house.call("get_overview")
        for number, warning in enumerate(doubts):
            assert warning in (await rule_named(house, str(number)))["warnings"][0]
            shown = overview["rule_warnings"].get(str(number)) or overview["problems"]["hub"][f"rule_target:{number}"]
            assert warning in shown


async def test_a_broken_rule_is_refused_and_the_old_ones_stay_in_force(home):
    slips = [
        ({"when": "leak = = true"}, r"rules\[1\].when: .*at character 8.*Examples"),
        ({"notify": ["fone"]}, "no channel 'fone'. Did you mean 'phone'"),
        ({"fro": "5s"}, "Did you mean 'for'"),
        ({"during": "dark"}, "`latitude` and `longitude`"),
        ({"message": "{name.__class__}"}, "there is no field"),
        ({"then": [{"target": "x"}]}, "Did you mean 'targets'"),
    ]
    async with home.running(LEAK) as house:
        for slip, cause in slips:
            with pytest.raises(SetupError, match=cause):
                await house.reconfigure(home.tables(LEAK | slip))
        await home.push(house, SINK, WET)
        assert len(await alerts(house)) == 1


async def test_a_deleted_rule_leaves_no_problem_behind(home):
    async with home.running() as house:
        await house.call("save_rule", **SHUT_OFF, once=True)
        await house.reconfigure(home.tables(larnitech={"villa": home.sim.table(writes="off")}))
        await home.push(house, SINK, WET)
        await eventually(lambda: house.hub.problems.text_of("rule:Shut off"))
        await house.manage("hub", "delete_rule", name="Shut off")
        assert "hub" not in (await house.call("get_overview"))["problems"]


async def test_a_saved_rule_says_when_the_config_has_lost_its_place(home):
    async with home.running(hub={"latitude": 52.5, "longitude": 13.4}) as house:
        await house.call("save_rule", **LEAK, during="dark")
        await house.reconfigure(home.tables())
        assert "`latitude` and `longitude`" in await trouble(house, "Leak")
