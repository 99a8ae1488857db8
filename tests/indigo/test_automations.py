import asyncio
import json
import sqlite3
import time
from contextlib import closing

import pytest

from adapters.indigo import settings
from adapters.indigo.companion import PLUGIN_ID
from adapters.indigo.companion.history import LOGGER
from adapters.indigo.devices.catalogue import VIRTUAL_DEVICES
from adapters.indigo.simulator import IndigoSimulator, family_house
from adapters.indigo.simulator import objects as make
from adapters.indigo.simulator.mac import Mac
from adapters.indigo.simulator.objects import step
from tests.indigo.homes import act, companion_house, indigo_house, shows
from tests.support.house import running_house
from tests.support.programs import eventually


def run(group):
    return {"Class": 100, "ActionGroupID": group}


def scheming_house():
    virtual = {"pluginId": VIRTUAL_DEVICES, "props": {"executionType": "actionGroup", "onActionGroup": "803"}}
    return [
        *family_house(),
        make.relay(10, "Virtual Welcome", **virtual),
        make.automation("Trigger", 11, "On occupancy", {"Class": 502, "VarID": 701}, run(803)),
        make.action_group(20, "Nested and safe", run(801), run(802)),
        make.action_group(21, "Nested unlock", run(801), run(803)),
        make.action_group(22, "Scripted", {"Class": 101, "ScriptSource": "indigo.device.turnOn(102)"}),
        make.action_group(23, "Plugin step", {"Class": 999, "PluginID": "org.example.x"}),
        make.action_group(24, "Lock for a while", step(501, "lock", AutoComplement=True, ComplementCountdown=60)),
        make.action_group(25, "Through a virtual device", step(10, "on")),
        make.action_group(26, "Through a trigger", {"Class": 201, "VarID": 701, "VarValue": "guest"}),
        make.action_group(27, "Native all off", {"Class": 1, "DeviceAction": 0}),
        make.action_group(28, "Circular", run(28), step(501, "off")),
        make.action_group(29, "Dangling", step(4242, "on")),
        make.action_group(30, "With a leftover key", run(803) | {"DeviceID": 506}),
        make.automation("Trigger", 13, "By a plugin", {"Class": 598, "MetaProps": {"devices": ["123456"]}}, run(803)),
        make.relay(123456, "In A Watched Group"),
        make.action_group(31, "Through a plugin's trigger", step(123456, "on")),
        make.relay(14, "Virtual Unknown", pluginId=VIRTUAL_DEVICES, props={"executionType": "actionGroup"}),
        make.action_group(32, "Through a virtual device that names no group", step(14, "on")),
        make.lock(15, "Unreadable Lock", ownerProps=[1]),
        make.action_group(33, "Unlock the unreadable", step(15, "unlock")),
    ]


async def asks(house, target):
    return "confirm_token" in await house.call("run_action", targets=[target], action="activate")


async def test_only_what_provably_touches_nothing_guarded_runs_unconfirmed(tmp_path):
    async with companion_house(tmp_path, scheming_house()) as (sim, _, house):
        assert [group for group in range(21, 34) if not await asks(house, f"mac.action-{group}")] == []
        assert "confirm_token" in await house.call("set_state", targets=["Virtual Welcome"], state={"on": True})
        assert sim.commands == []
        async with house.assistant("helper", "write") as helper:
            assert (await act(helper, "Nested and safe", "activate"))["outcome"] == "sent"
        await shows(house, "Bay Window Blind", position=0)


async def test_a_group_edited_since_it_was_read_is_not_run_on_the_old_proof(tmp_path):
    async with companion_house(tmp_path) as (sim, _, house):
        sim.records[801]["ActionSteps"].append(step(501, "unlock"))
        assert (await act(house, "Movie Time", "activate"))["outcome"] == "failed"
        assert await asks(house, "Movie Time")
        assert sim.commands == []


async def test_a_group_whose_steps_indigo_stops_giving_is_guarded(tmp_path):
    async with companion_house(tmp_path) as (sim, mac, house):
        del mac.indigo.rawServerRequest
        assert (await act(house, "Movie Time", "activate"))["outcome"] == "failed"
        assert await asks(house, "Movie Time")
        assert sim.commands == []


def without(name):
    return lambda records: [{key: value for key, value in each.items() if key != name} for each in records]


def steps_without(name):
    def spoil(record):
        if "ActionGroup" in (record := dict(record.items())):
            return {**record, "ActionGroup": spoil(record["ActionGroup"])}
        return {**record, "ActionSteps": without(name)(record["ActionSteps"])}

    return lambda records: list(map(spoil, records))


@pytest.mark.parametrize(
    ("request_name", "spoil"),
    [
        ("GetEventTriggerList", lambda records: []),
        ("GetEventTriggerList", lambda records: records[:-1]),
        ("GetEventTriggerList", without("Class")),
        ("GetEventTriggerList", without("DeviceID")),
        ("Get", steps_without("DeviceID")),
        ("Get", steps_without("Class")),
        ("Get", lambda records: {"List": records}),
        ("Get", lambda records: None),
    ],
)
async def test_a_list_that_is_partial_or_of_another_shape_loses_no_guard(tmp_path, request_name, spoil):
    def prepare(sim, mac):
        sim.feeds.remove("trigger-feed")
        ask = mac.indigo.rawServerRequest
        mac.indigo.rawServerRequest = lambda name: spoil(ask(name)) if name.startswith(request_name) else ask(name)

    objects = [*family_house(), make.trigger(9999, "Buzz in", 506, step(501, "unlock"))]
    async with companion_house(tmp_path, objects, prepare) as (sim, _, house):
        assert await asks(house, "Movie Time")
        assert "confirm_token" in await house.call("set_state", targets=["Porch Light"], state={"on": True})
        assert sim.commands == []
        assert (await house.query("mac", "get_automation", target="Welcome Home"))["steps"][0]["does"] == "unlock"
        assert "database file" in json.dumps(await house.call("get_overview"))


async def test_steps_or_conditions_that_are_left_out_do_not_pass_for_none(tmp_path):
    objects = [make.lock(9, "Gate"), make.action_group(1, "No steps")]
    for number, condition in enumerate([{}, {"ScriptSource": "unlock()"}, {"Type": 100}], 2):
        watching = {"Class": 501, "DeviceID": number + 10, "Condition": condition}
        objects += [make.relay(number + 10, f"Lamp {number}"), make.action_group(number, "On", step(number + 10, "on"))]
        objects.append(make.automation("Trigger", number + 20, "Off again", watching, step(number + 10, "off")))
    async with companion_house(tmp_path, objects) as (_, _, house):
        assert [group for group in range(1, 5) if not await asks(house, f"mac.action-{group}")] == []


async def test_enabling_a_trigger_for_a_while_moves_nothing_that_it_would(tmp_path):
    def switch_off(sim, mac):
        sim.push(901, enabled=False)

    async with companion_house(tmp_path, prepare=switch_off) as (sim, _, house):
        await house.call("set_state", targets=["mac.trigger-901"], state={"enabled": True}, duration=0.5)
        sim.push(502, brightness=60, onState=True)
        await shows(house, "mac.trigger-901", enabled=False)
        assert {command["objectId"] for command in sim.commands} == {901}


async def test_contents_references_and_dependencies(tmp_path):
    def add_script(sim, mac):
        mac.write("../Python Scripts/door.py", 'indigo.devices["Back Door Lock"]')

    hidden = {"mac.502": {"hidden": True}}
    async with companion_house(tmp_path, scheming_house(), add_script, hidden) as (_, _, house):
        welcome = await house.query("mac", "get_automation", target="Welcome Home")
        assert welcome["steps"] == [{"does": "unlock", "kind": "device", "id": "mac.501", "name": "Back Door Lock"}]
        assert (await house.query("mac", "get_automation", target="Morning tea"))["when"] == [
            {"event": "clock", "seconds": 24300}
        ]
        async with house.assistant("reader", "read") as reader:
            assert (await reader.query("mac", "get_automation", target="Scripted"))["steps"] == [{"does": "script"}]
        assert "turnOn" in json.dumps(await house.query("mac", "get_automation", target="Scripted"))
        found = await house.query("mac", "find_references", target="Back Door Lock")
        roles = {each["name"]: each["role"] for each in found["automations"]}
        assert (roles["Bedtime"], roles["On occupancy"]) == ("acts_on", "acts_through_a_group")
        assert found["scripts"] == ["door.py"]
        dependents = (await house.query("mac", "get_dependencies", target="Kettle"))["dependents"]
        assert [each["id"] for each in dependents] == ["mac.schedule-902"]
        assert "Morning tea" in json.dumps((await house.call("get_entity", target="Kettle"))["relations"])


async def explained(sim, house):
    sim.push(503, onState=True)

    async def cause():
        changes = (await house.call("get_history", target="Hall Downlights", field="brightness"))["changes"]
        return changes and "Light the hall on motion" in json.dumps(changes[-1]) and json.dumps(changes[-1])

    return await eventually(cause)


async def test_history_names_the_trigger_behind_a_change(tmp_path):
    async with companion_house(tmp_path) as (sim, _, house):
        assert "which acts on it" in await explained(sim, house)


async def test_without_the_companion_history_only_says_what_ran_then(tmp_path):
    async with indigo_house(tmp_path) as (sim, house):
        assert "which ran just then" in await explained(sim, house)


def start_logger(sim, mac):
    mac.add_plugin(LOGGER, "SQL Logger")
    tables = {
        "device_history_603 (id INTEGER PRIMARY KEY, ts, sensorvalue, sensorvalue_ui, batterylevel)": [
            (1, 50, 32.0, "32 °F", 60), (7, 5, 52.16, "52.16 °F", None), (9, 3, None, None, 59),
        ],
        "device_history_501 (id INTEGER PRIMARY KEY, ts, onoffstate)": [(1, 4, "f"), (2, 2, 1)],
        "variable_history_702 (id INTEGER PRIMARY KEY, ts, value)": [(1, 4, "0.250")],
    }  # fmt: skip
    with closing(sqlite3.connect(mac.write("Logs/indigo_history.sqlite", ""))) as database, database:
        for table, rows in tables.items():
            database.execute(f"CREATE TABLE {table}")
            for row_id, hours_ago, *values in rows:
                at = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(time.time() - hours_ago * 3600))
                marks = ", ".join("?" * (2 + len(values)))
                database.execute(f"INSERT INTO {table.split()[0]} VALUES ({marks})", (row_id, at, *values))


async def test_the_sql_logger_extends_history_in_the_hubs_units(tmp_path):
    async with companion_house(tmp_path, prepare=start_logger) as (_, mac, house):

        async def logged(target):
            reply = await house.call("get_history", target=target, until="1h")
            return reply, [(change["field"], change["to"]) for change in reply["changes"]]

        reply, changes = await logged("Garage Temperature")
        assert (reply["before"], changes) == (
            {"temperature": 0, "battery": 60},
            [("temperature", 11.2), ("battery", 59)],
        )
        assert (await logged("Back Door Lock"))[1] == [("locked", False), ("locked", True)]
        assert (await logged("price_per_kwh"))[1] == [("value", "0.250")]
        states = await house.query("mac", "list_logged_states", target="Garage Temperature")
        assert states == {"states": ["sensorvalue", "batterylevel"]}

        mac.add_plugin(LOGGER, "SQL Logger", {"databaseType": "postgresql", "postgresqlHost": str(tmp_path / "none")})
        reply, changes = await logged("Garage Temperature")
        assert ("PostgreSQL" in reply["note"], changes) == (True, [])
        mac.add_plugin(LOGGER, "SQL Logger").running = False
        assert "out of date" in (await logged("Garage Temperature"))[0]["note"]
        mac.plugins[LOGGER].enabled = False
        reply, changes = await logged("Garage Temperature")
        assert ("note" in reply, "known_since" in reply, changes) == (False, True, [])


async def test_enabling_a_trigger_leaves_the_timers_of_its_lights_alone(tmp_path):
    def switch_off(sim, mac):
        sim.push(901, enabled=False)

    async with companion_house(tmp_path, prepare=switch_off) as (_, _, house):
        await house.call("set_state", targets=["Hall Downlights"], state={"on": True}, duration="10m")
        assert (await house.set("mac.trigger-901", enabled=True))["outcome"] == "confirmed"
        assert [timer.entity_id for timer in house.hub.commands.timers.all()] == ["mac.502"]


async def test_a_write_that_sets_off_an_unlocking_trigger_is_guarded(tmp_path):
    objects = [*scheming_house(), make.trigger(40, "Buzz in", 506, step(501, "unlock"))]
    async with companion_house(tmp_path, objects) as (sim, _, house):
        for target, state in [("occupancy", {"value": "guest"}), ("Porch Light", {"on": True})]:
            assert "confirm_token" in await house.call("set_state", targets=[target], state=state)
        assert sim.commands == []
        await house.confirmed("set_state", targets=["Porch Light"], state={"on": True})
        assert (await house.set("Porch Light", on=False))["outcome"] == "confirmed"


async def test_a_known_trigger_stays_guarded_when_the_companion_fails(tmp_path):
    objects = [*family_house(), make.trigger(40, "Buzz in", 506, step(501, "unlock"))]
    async with companion_house(tmp_path, objects) as (sim, mac, house):
        mac.plugins[PLUGIN_ID].enabled = False
        assert (await act(house, "Movie Time", "activate"))["outcome"] == "failed"
        assert "confirm_token" in await house.call("set_state", targets=["Porch Light"], state={"on": True})
        assert sim.commands == []


async def test_a_write_just_after_connecting_waits_for_the_triggers(tmp_path, monkeypatch):
    monkeypatch.setattr("adapters.indigo.automation_contents.RELOAD_TIMEOUT", 60)
    async with IndigoSimulator([*family_house(), make.trigger(40, "Buzz in", 506, step(501, "unlock"))]) as sim:
        Mac(sim, tmp_path / "mac")
        answer, released = sim.plugins[PLUGIN_ID], asyncio.Event()

        async def answer_late(*request):
            await released.wait()
            return await answer(*request)

        sim.plugins[PLUGIN_ID] = answer_late
        async with running_house(tmp_path, {"indigo": {"mac": sim.table(writes="on")}}) as house:
            asyncio.get_running_loop().call_later(0.5, released.set)
            await house.call("set_state", targets=["Porch Light"], state={"on": True})
            assert sim.commands == []


async def test_a_write_does_not_go_by_old_contents_of_triggers(tmp_path, monkeypatch):
    async with companion_house(tmp_path, prepare=lambda sim, _: sim.feeds.remove("trigger-feed")) as (sim, _, house):
        sim.add(make.trigger(40, "Buzz in", 506, step(501, "unlock")))
        monkeypatch.setattr(settings, "LOCAL", settings.LOCAL._replace(poll=0))

        assert (await house.set("Porch Light", on=True))["outcome"] == "failed"
        assert "confirm_token" in await house.call("set_state", targets=["Porch Light"], state={"on": True})
        assert sim.commands == []


async def test_a_planned_write_is_not_sent_once_another_has_read_its_new_trigger(tmp_path):
    async with companion_house(tmp_path, prepare=lambda sim, _: sim.feeds.remove("trigger-feed")) as (sim, _, house):
        sim.add(make.trigger(40, "Buzz in", 506, step(501, "unlock")))
        steps = [{"targets": ["Movie Time"], "action": "activate"}, {"targets": ["Porch Light"], "state": {"on": True}}]
        await house.call("run_batch", steps=steps)
        assert [command["objectId"] for command in sim.commands] == [801]


async def test_a_write_is_not_sent_once_a_known_trigger_watches_its_direction(tmp_path):
    def watch_for_off(sim, _):
        sim.feeds.remove("trigger-feed")
        sim.records[40]["DeviceStateChange"] = 111

    objects = [*family_house(), make.trigger(40, "Buzz in", 506, step(501, "unlock"))]
    async with companion_house(tmp_path, objects, watch_for_off) as (sim, _, house):
        sim.add(make.trigger(40, "Buzz in", 506, step(501, "unlock")))
        steps = [{"targets": ["Movie Time"], "action": "activate"}, {"targets": ["Porch Light"], "state": {"on": True}}]
        await house.call("run_batch", steps=steps)
        assert [command["objectId"] for command in sim.commands] == [801]


async def test_a_virtual_device_does_not_go_by_old_contents_of_triggers(tmp_path):
    virtual = {"pluginId": VIRTUAL_DEVICES, "props": {"executionType": "actionGroup", "onActionGroup": "801"}}
    objects = [*family_house(), make.relay(10, "Cinema", **virtual)]
    async with companion_house(tmp_path, objects, lambda sim, _: sim.feeds.remove("trigger-feed")) as (sim, _, house):
        sim.add(make.trigger(40, "Buzz in", 10, step(501, "unlock")))
        assert (await house.set("Cinema", on=True))["outcome"] == "failed"
        assert sim.commands == []


@pytest.mark.parametrize(
    "in_the_file",
    [
        [],
        [make.trigger(40, "Buzz in", 506, step(502, "on"))],
        [make.trigger(40, "Buzz in", 503, step(501, "unlock"))],
    ],
)
async def test_indigos_older_file_lifts_no_guard_that_the_server_gave(tmp_path, in_the_file):
    def add_unsaved_trigger(sim, _):
        sim.add(make.trigger(40, "Buzz in", 506, step(501, "unlock")))

    async with companion_house(tmp_path, [*family_house(), *in_the_file], add_unsaved_trigger) as (sim, mac, house):
        ask = mac.indigo.rawServerRequest
        del mac.indigo.rawServerRequest
        assert (await act(house, "Movie Time", "activate"))["outcome"] == "failed"
        assert "confirm_token" in await house.call("set_state", targets=["Porch Light"], state={"on": True})
        assert sim.commands == []

        mac.indigo.rawServerRequest = ask
        sim.add(make.trigger(40, "Buzz in", 506, step(502, "on")))
        await house.query("mac", "get_automation", target="Buzz in")
        assert (await house.set("Porch Light", on=True))["outcome"] == "confirmed"


async def test_a_trigger_from_indigos_file_is_guarded_whichever_change_it_watched_then(tmp_path):
    def edit_unsaved(sim, mac):
        sim.records[40]["DeviceStateChange"] = 111
        del mac.indigo.rawServerRequest

    objects = [*family_house(), make.trigger(40, "Buzz in", 506, step(501, "unlock"))]
    async with companion_house(tmp_path, objects, edit_unsaved) as (sim, _, house):
        sim.push(506, onState=True)
        await shows(house, "Porch Light", on=True)
        assert "confirm_token" in await house.call("set_state", targets=["Porch Light"], state={"on": False})


@pytest.mark.parametrize(
    "spoil", [steps_without("ActionGroupID"), steps_without("VarID"), without("ActionGroup"), without("ActionSteps")]
)
async def test_a_guard_through_a_variable_and_a_group_survives_steps_that_say_too_little(tmp_path, spoil):
    def prepare(sim, mac):
        ask = mac.indigo.rawServerRequest
        mac.indigo.rawServerRequest = lambda name: spoil(ask(name))

    objects = [
        *family_house(),
        make.trigger(40, "Note a guest", 506, {"Class": 201, "VarID": 701, "VarValue": "guest"}),
        make.automation("Trigger", 41, "On occupancy", {"Class": 502, "VarID": 701}, run(803)),
    ]
    async with companion_house(tmp_path, objects, prepare) as (_, _, house):
        assert "confirm_token" in await house.call("set_state", targets=["Porch Light"], state={"on": True})


async def test_a_step_for_all_devices_is_no_gap_in_the_servers_list(tmp_path):
    objects = [*family_house(), make.trigger(40, "Leaving", 506, {"Class": 1, "DeviceAction": 0})]
    async with companion_house(tmp_path, objects) as (_, _, house):
        assert not await asks(house, "Movie Time")
        assert "database file" not in json.dumps(await house.call("get_overview"))


async def test_a_new_trigger_is_noticed_on_an_indigo_without_a_trigger_feed(tmp_path):
    async with companion_house(tmp_path, prepare=lambda sim, _: sim.feeds.remove("trigger-feed")) as (sim, _, house):
        assert (await act(house, "Movie Time", "activate"))["outcome"] == "sent"
        sim.add(make.trigger(40, "Buzz in", 201, step(501, "unlock")))
        assert (await act(house, "Movie Time", "activate"))["outcome"] == "failed"
        assert await asks(house, "Movie Time")


async def test_embedded_scripts_stay_on_the_mac_until_its_switch_is_on(tmp_path):
    async with companion_house(tmp_path, scheming_house(), on_mac=False) as (_, mac, house):
        assert (await house.query("mac", "get_automation", target="Scripted"))["steps"] == [{"does": "script"}]
        mac.companion.pluginPrefs["allowCode"] = True
        assert "turnOn" in json.dumps(await house.query("mac", "get_automation", target="Scripted"))


async def test_a_group_that_sets_a_level_is_put_back_after_its_duration(tmp_path):
    objects = [make.dimmer(2, "Lamp", "Den"), make.action_group(6, "Go", step(2, 60))]
    async with companion_house(tmp_path, objects) as (sim, _, house):
        await house.call("run_action", targets=["Go"], duration=1)

        await eventually(lambda: sim.objects[2]["brightness"] == 60)
        await eventually(lambda: sim.objects[2]["brightness"] == 0)
