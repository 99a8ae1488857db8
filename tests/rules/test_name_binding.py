"""A rule follows its devices, and not their names."""

import sqlite3
from contextlib import closing
from unittest.mock import patch

import pytest

from hub import fields
from hub.model import Kind
from hub.rules import engine
from hub.tasks import take_turns
from tests.rules.virtual_home import on_virtual_time
from tests.support.house import ToolError

HEAT = [{"targets": ["Heater"], "state": {"on": True}}]
COLD = {"name": "Cold", "targets": ["Outdoor Temperature"], "when": "temperature < 0", "then": HEAT, "notify": "phone"}
NAMED = {"name": "Cold", "when": '"Outdoor Temperature".temperature < 0', "then": HEAT, "notify": "phone"}


def edit_store(home, statement):
    with closing(sqlite3.connect(home.folder / "lintel.db")) as store, store:
        store.execute(statement)


@pytest.mark.parametrize("rule", [COLD, NAMED])
@pytest.mark.parametrize("origin", ["config", "tool", "release"])
@on_virtual_time()
async def test_a_rule_follows_renamed_devices_across_a_restart(virtual, rule, origin):
    config = [rule] if origin == "config" else []
    async with virtual.running(*config) as home:
        if not config:
            await home.call("save_rule", **rule)
    if origin == "release":
        edit_store(virtual, "DELETE FROM documents WHERE collection IN ('rule_ids', 'rule_states')")
    async with virtual.running(*config) as home:
        await home.replace("Outdoor Temperature", name="Patio")
        await home.call("edit_entity", target="Heater", name="Stove")
    async with virtual.running(*config) as home:
        await home.change("Outdoor Temperature", temperature=-3)
        assert home.writes == [("Heater", {"on": True})]
        assert "Patio" in home.messages[0].body
        assert "switch on Stove" in (await home.rule("Cold"))["sentence"]


@on_virtual_time()
async def test_a_lost_target_is_told_once_and_no_other_takes_its_place(virtual):
    rule = COLD | {"then": [*HEAT, {"targets": "Hall Light", "state": {"on": True}}]}
    async with virtual.running(rule) as home:
        await home.replace("Heater")
        home.configure()
        home.configure(rule)
        await home.wait("10s")
    async with virtual.running(rule) as home:
        await home.change("Outdoor Temperature", temperature=-3)
        await home.wait("1m")
        assert home.writes == [("Hall Light", {"on": True})]
        assert "'Heater' was villa.heater" in (await home.problems())["rule_target:Cold"]
        assert len(home.problems_told) == 1
        home.configure(COLD | {"then": {"targets": "Heater Socket", "state": {"on": True}}})
        assert await home.problems() == {}


@on_virtual_time()
async def test_saving_a_name_again_takes_only_a_device_of_exactly_that_name(virtual):
    async with virtual.running() as home:
        await home.call("save_rule", **COLD)
        await home.replace("Heater", name="Old Stove")
        assert "Old Stove" in (await home.call("save_rule", **COLD))["sentence"]
        await home.replace("Heater Socket", name="Heater")
        assert "Old Stove" in (await home.call("save_rule", name="Cold", title="Brr"))["sentence"]
        await home.call("save_rule", **COLD)
        await home.change("Outdoor Temperature", temperature=-3)
        assert home.writes == [("Heater Socket", {"on": True})]


@on_virtual_time()
async def test_a_name_is_not_tied_to_a_lookalike_while_a_controller_has_never_answered(virtual):
    virtual.reports["Heater"] = "annex", virtual.reports["Heater"][1]
    async with virtual.running(COLD) as home:
        await home.change("Outdoor Temperature", temperature=-3)
        assert home.writes == [("Heater", {"on": True})]


@on_virtual_time()
async def test_a_phrase_stays_live_and_an_exclusion_follows_its_device(virtual):
    step = {"targets": "garden lights", "exclude": "Tree Lights", "state": {"on": True}}
    async with virtual.running(COLD | {"then": step}) as home:
        await home.replace("Hall Light", name="Path Light", area="Garden")
        await home.replace("Tree Lights", name="Fir")
        await home.change("Outdoor Temperature", temperature=-3)
        assert home.writes == [("Hall Light", {"on": True})]


@on_virtual_time()
async def test_a_misspelt_target_in_the_config_is_a_problem_before_it_is_needed(virtual):
    async with virtual.running(COLD | {"then": {"targets": "Wtaer Mian", "state": {"open": False}}}) as home:
        await home.wait("10s")
        assert "Wtaer Mian" in home.problems_told[0]


@on_virtual_time()
async def test_an_invalid_stored_rule_is_set_aside_and_the_others_run(virtual):
    async with virtual.running() as home:
        for name in ("Cold", "Broken"):
            await home.call("save_rule", **COLD | {"name": name})
    broken = "json_set(body, '$.rule.when', 'a = = b')"
    edit_store(virtual, f"UPDATE documents SET body = {broken} WHERE collection = 'rules' AND key = 'Broken'")
    async with virtual.running() as home:
        await home.change("Outdoor Temperature", temperature=-3)
        assert [each.rule for each in home.messages] == ["Cold"]
        assert "at character 5" in (await home.problems())["store:rules/Broken"]


@on_virtual_time()
async def test_an_unknown_field_is_only_a_warning_while_its_controller_is_offline(virtual):
    rule = {"name": "Gas", "when": "gas", "notify": "phone"}
    async with virtual.running() as home:
        with pytest.raises(ToolError, match="has a field 'gas'"):
            await home.call("save_rule", **rule)
        async with home.outage(1, "annex"):
            assert "has a field 'gas'" in (await home.call("save_rule", **rule))["warnings"][0]
            with pytest.raises(ToolError, match="has a field 'gas'"):
                await home.call("save_rule", **rule | {"name": "Sink", "targets": "Sink Sensor"})
        await home.call("save_rule", name="Gas", title="It had that fault before")


@on_virtual_time()
async def test_too_many_names_are_refused_before_any_is_looked_up(virtual):
    def steps(target):
        return [{"targets": [target] * 400, "state": {"on": True}}] * 3

    async with virtual.running() as home:
        with pytest.raises(ToolError, match="1,000 names"):
            await home.call("run_batch", steps=steps("no such thing"))
        with pytest.raises(ToolError, match="1,000 names"):
            await home.call("save_rule", name="Many", when="motion", then=steps("no such thing"))
        await home.call("run_batch", steps=steps("villa.hall-light"))
        assert home.states["Hall Light"]["on"]


@on_virtual_time()
async def test_a_dry_run_learns_nothing_from_a_rule_of_the_same_name(virtual):
    async with virtual.running(COLD) as home:
        guest = await home.token("guest", "read", areas=["Garden"])
        tried = await home.operate("dry_run_rule", guest, rule=COLD)
        assert tried["warnings"]
        assert "villa.heater" not in str(tried)


@on_virtual_time()
async def test_a_formula_is_not_tied_to_a_lookalike_while_a_controller_has_never_answered(virtual):
    virtual.down.add("annex")
    async with virtual.running() as home:
        await home.replace("Garage Door", name="Main", area="Water")
        assert (await home.call("save_variable", name="Flowing", formula='"Water Main".open'))["value"] is False
        home.down.clear()
        await home.wait("1m")
        assert (await home.call("get_entity", target="Flowing"))["state"] == {"value": True}


@on_virtual_time()
async def test_a_snapshot_does_not_switch_a_rule_off_for_good(virtual):
    async with virtual.running(COLD) as home:
        await home.call("set_state", targets=["Rule: Cold"], state={"enabled": False}, duration="1m")
        await home.operate("save_snapshot", name="Evening")
        await home.wait("2m")
        await home.operate("restore_snapshot", name="Evening")
        assert (await home.rule("Cold"))["enabled"]


@on_virtual_time()
async def test_a_snapshot_does_not_switch_a_controllers_automation_off_for_good(virtual):
    virtual.states["Heater"] = {"enabled": True}
    async with virtual.running() as home:
        await home.replace("Heater", kind=Kind.AUTOMATION, fields={"enabled": fields.SWITCHABLE})
        await home.call("set_state", targets=["Heater"], state={"enabled": False}, duration="1m")
        await home.operate("save_snapshot", name="Evening")
        await home.wait("2m")
        await home.operate("restore_snapshot", name="Evening")
        assert home.states["Heater"] == {"enabled": True}
        await home.operate("restore_snapshot", name="Evening", kind="automation")
        assert home.states["Heater"] == {"enabled": False}


@on_virtual_time()
async def test_a_controllers_first_devices_are_watched_at_once_however_slow_binding_was(virtual):
    async def slowly(steps):
        return await take_turns(steps) + 10

    virtual.connects_in = {"villa": 2.9, "annex": 2.5}
    with patch.object(engine, "take_turns", slowly):
        async with virtual.running(COLD) as home:
            await home.change("Outdoor Temperature", temperature=-3)
            assert home.writes == [("Heater", {"on": True})]


@on_virtual_time()
async def test_presence_is_not_tied_to_a_lookalike_while_a_controller_has_never_answered(virtual):
    virtual.down.add("annex")
    async with virtual.running() as home:
        await home.replace("Garage Door", name="Main", area="Water")
        with pytest.raises(ToolError, match="exact name"):
            await home.operate("replay_presence", targets=["Hall Light"], when='not "Water Main".open')


@on_virtual_time()
async def test_presence_does_not_move_a_lookalike_while_a_controller_has_never_answered(virtual):
    virtual.down.add("annex")
    async with virtual.running() as home:
        await home.replace("Tree Lights", name="Light", area="Sideboard")
        with pytest.raises(ToolError, match="exact name"):
            await home.operate("replay_presence", targets=["Sideboard Light"], when='"House mode".value = away')
