import json
import plistlib
import subprocess
import sys
from importlib.metadata import version
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from adapters.indigo.cli import app
from adapters.indigo.companion import PLUGIN_ID
from adapters.indigo.simulator import IndigoSimulator, family_house
from adapters.indigo.simulator import objects as make
from adapters.indigo.simulator.mac import Mac
from tests.indigo.homes import companion_house, do, shows
from tests.support.house import ToolError, running_house
from tests.support.programs import eventually

POOL = "Plugins/Pool.indigoPlugin/Contents"
_LOAD_BUNDLE = """
import json, sys, types
sys.path.insert(0, sys.argv[1])
class Base:
    def __init__(self, *given): self.pluginPrefs = given[3]
sys.modules["indigo"] = types.SimpleNamespace(PluginBase=Base)
import plugin
callback = getattr(plugin.Plugin("id", "name", "1", {}), sys.argv[2])
body = json.dumps({"secret": input(), "call": "list_jobs"})
print(callback(types.SimpleNamespace(props={"request_body": body}))["content"])
"""


async def refused(house, reason, operation, /, **arguments):
    with pytest.raises(ToolError, match=reason):
        await do(house, operation, **arguments)


def test_the_bundle_runs_on_the_standard_library_alone_and_keeps_its_secret(tmp_path):
    assert "companion_secret" in CliRunner().invoke(app, ["plugin", str(tmp_path)]).output
    secret = (tmp_path / "indigo-companion.secret").read_text()
    assert secret.strip() not in CliRunner().invoke(app, ["plugin", str(tmp_path)]).output
    contents = tmp_path / "Lintel Companion.indigoPlugin" / "Contents"
    assert plistlib.loads((contents / "Info.plist").read_bytes())["CFBundleIdentifier"] == PLUGIN_ID
    declared = {path.stem: ElementTree.parse(path) for path in contents.glob("Server Plugin/*.xml")}
    assert {field.get("defaultValue") for field in declared["PluginConfig"].iter("Field")} == {"false"}
    callback = declared["Actions"].findtext("Action/CallbackMethod")
    command = [sys.executable, "-I", "-S", "-c", _LOAD_BUNDLE, contents / "Server Plugin", callback]
    answer = subprocess.run(command, input=secret, text=True, capture_output=True, check=True).stdout
    assert json.loads(answer) == {"status": "done", "result": {"jobs": []}}


def test_the_bundle_asks_for_a_driver_only_on_request_and_for_the_one_that_is_tested(tmp_path):
    wanted = tmp_path / "Lintel Companion.indigoPlugin/Contents/Server Plugin/requirements.txt"
    CliRunner().invoke(app, ["plugin", str(tmp_path), "--postgresql"])
    assert wanted.read_text() == f"pg8000=={version('pg8000')}\n"
    CliRunner().invoke(app, ["plugin", str(tmp_path)])
    assert not wanted.exists()


async def test_an_older_indigo_fires_an_event_but_takes_no_data(tmp_path):
    listener = make.automation("Trigger", 30, "On parcel", {"Class": 598}, pluginProps={"name": ""})
    async with companion_house(tmp_path, [listener]) as (_, mac, house):
        mac.companion.triggerStartProcessing(mac.indigo.triggers[30])
        mac.indigo.server.version = "2023.2.0"
        await refused(house, "from version 2025.1", "fire_event", name="parcel", data={"size": 1})
        await do(house, "fire_event", name="parcel")
        assert [(name, keywords) for name, _, keywords in mac.noted] == [("trigger.execute", {})]


async def test_each_fault_of_the_web_server_says_what_to_do(tmp_path):
    async with IndigoSimulator() as sim:
        mac = Mac(sim, tmp_path / "mac")
        tables = {"indigo": {"mac": sim.table(), "stranger": sim.table(companion_secret="a-wrong-secret")}}
        async with running_house(tmp_path, tables) as house:
            with pytest.raises(ToolError, match="refuses `companion_secret`"):
                await house.query("stranger", "server_info")
            await eventually(lambda: house.hub.problems.text_of("stranger_companion"))
            mac.companion.rpc = lambda action: {"status": 200, "content": ""}
            await refused(house, "broke off", "server_info")
            mac.plugins[PLUGIN_ID].enabled = False
            await refused(house, "is disabled", "server_info")
            sim.plugins.clear()
            await refused(house, "lintel indigo plugin", "server_info")


async def test_deletes_and_code_need_both_switches(tmp_path):
    attempts = [("delete", {"target": "Kettle"}), ("run_python", {"code": "1"}), ("list_scripts", {})]
    for name, reason, settings in [
        ("hub", "= true", {"allow_deletes": False, "allow_code": False}),
        ("mac", "off on the Mac", {"on_mac": False}),
    ]:
        (tmp_path / name).mkdir()
        async with companion_house(tmp_path / name, **settings) as (sim, _, house):
            for operation, arguments in attempts:
                await refused(house, reason, operation, **arguments)
            assert 102 in sim.objects


async def test_objects_and_folders_are_created_edited_copied_and_deleted(tmp_path):
    async with companion_house(tmp_path, entities={"mac.402": {"hidden": True}}) as (sim, _, house):
        entities = house.hub.registry.entities
        await do(house, "create_folder", kind="variable", name="Guests")
        made = (await do(house, "create_variable", name="guests", value="2.0", folder="Guests"))["id"]
        await eventually(lambda: made in entities)
        assert await house.state(made) == {"value": "2.0"}
        await refused(house, "NameNotUnique", "create_variable", name="guests")
        await do(house, "rename_folder", kind="variable", folder="Guests", name="Visitors")
        await refused(house, "not empty", "delete_folder", kind="variable", folder="Visitors")
        await do(house, "move_to_folder", target=made)
        await do(house, "delete_folder", kind="variable", folder="Visitors")
        await refused(house, "more than is shown", "delete_folder", kind="device", folder="Office", with_contents=True)
        await do(house, "edit", target="Kettle", name="Urn", description="Descale monthly")
        await do(house, "move_to_folder", target="mac.102", folder="Office")
        await eventually(lambda: (entities["mac.102"].name, entities["mac.102"].area) == ("Urn", "Office"))
        await refused(house, "Give a", "retarget_trigger", target="mac.trigger-901")
        others = [
            await do(house, "duplicate", target="Movie Time", name="Matinee"),
            await do(house, "create_device", name="Timer", plugin="org.example.timers", device_type="timer"),
            await do(house, "create_automation", kind="action_group", name="Later"),
        ]
        for entity_id in (made, *(each["id"] for each in others)):
            await eventually(lambda entity_id=entity_id: entity_id in entities)
            await do(house, "delete", target=entity_id)
        assert sim.objects.keys() == {raw["id"] for raw in family_house()}
        await do(house, "retarget_trigger", target="mac.trigger-901", device="mac.204", change="becomes_false")
        assert (sim.records[901]["DeviceID"], sim.records[901]["DeviceStateChange"]) == (204, 111)


async def test_editing_is_no_way_round_a_guard_or_a_secret(tmp_path):
    async with companion_house(tmp_path) as (sim, _, house), house.assistant("helper", "write") as helper:
        for operation, arguments in [
            ("duplicate", {"target": "Back Door Lock", "name": "Twin"}),
            ("enable_device", {"target": "Back Door Lock", "enabled": False}),
            ("retarget_trigger", {"target": "mac.trigger-901", "device": "mac.204"}),
            ("run_unconditionally", {"target": "Morning tea"}),
            ("fire_event", {"name": "anything"}),
            ("edit", {"target": "Back Door Lock", "name": "Reading Lamp"}),
            ("move_to_folder", {"target": "Back Door Lock", "folder": "Office"}),
        ]:
            await refused(helper, "admin scope", operation, **arguments)
        made = (await do(helper, "create_variable", name="mail_password", value="LEAK-at-birth"))["id"]
        await eventually(lambda: made in house.hub.registry.entities)
        await refused(helper, "holds a secret", "edit", target=made, name="mail")
        await refused(helper, "holds a secret", "duplicate", target=made, name="mail")
        await refused(helper, "NameNotUnique", "create_variable", name="mail_password", value="LEAK-twice")
        await refused(helper, "Did you mean", "create_variable", nam="door_pin", value="LEAK-mistyped")
        assert "LEAK" not in str(house.hub.store.read("SELECT * FROM commands"))
        assert sim.commands == []


async def test_hardware_commands_events_and_zwave(tmp_path):
    listener = make.automation(
        "Trigger", 30, "On parcel", {"Class": 598}, make.step(506, "on"), pluginProps={"name": "parcel"}
    )
    async with companion_house(tmp_path, [*family_house(), listener]) as (_, mac, house):
        mac.companion.triggerStartProcessing(mac.indigo.triggers[30])
        for operation, arguments, call in [
            ("beep", {"target": "Kettle"}, "device.beep"),
            ("broadcast", {"command": "lights_off"}, "dimmer.allLightsOff"),
            ("remove_delayed_actions", {"target": "Morning tea"}, "schedule.removeDelayedActions"),
            ("remove_delayed_actions", {}, "server.removeAllDelayedActions"),
            ("run_unconditionally", {"target": "Morning tea"}, "schedule.execute"),
            ("fire_event", {"name": "parcel", "data": {"not a key": None}}, "trigger.execute"),
            (
                "set_zwave_parameter",
                {"target": "Kettle", "parameter": 3, "size": 1, "value": 9},
                "zwave.sendConfigParm",
            ),
            ("zwave_network", {"task": "include_securely"}, "zwave.enterInclusionMode"),
            ("zwave_network", {"task": "optimize", "target": "Hall Light Level"}, "zwave.startNetworkOptimize"),
        ]:
            assert ((await do(house, operation, **arguments))["outcome"], mac.noted[-1][0]) == ("sent", call)
        assert mac.noted[-1][2] == {"nodeId": 503}
        await shows(house, "Porch Light", on=True)
        assert (await do(house, "ping", target="Kettle"))["milliseconds"] == 24
        assert (await do(house, "reset_energy", target="Kettle"))["was_kwh"] == 38.2
        await shows(house, "Kettle", energy=0)
        await refused(house, "No enabled trigger", "fire_event", name="other")
        await refused(house, "is for a device", "beep", target="occupancy")
        group = await house.query("mac", "get_device_group", target="Hall Light Level")
        assert [(each["id"], each["root"]) for each in group["members"]] == [("mac.503", True), ("mac.504", False)]


def add_pool(sim, mac):
    settings = {"host": "pool.local", "apiToken": "LEAK-1", "phrase": "LEAK-2", "network": [1, 2]}
    mac.add_plugin("org.example.pool", "Pool", settings, latestCompatibleVers="2.0")
    mac.add_plugin("org.example.dead", "Dead").running = False
    mac.write("Plugins/Dead.indigoPlugin/Contents/Resources/mcp-manifest.json", "{")
    mac.write(
        f"{POOL}/Server Plugin/PluginConfig.xml", '<PluginConfig><Field id="phrase" secure="true"/></PluginConfig>'
    )
    mac.write(f"{POOL}/Server Plugin/plugin.py", "def broken(:")
    action = '<Action id="dose" deviceFilter="self"><Name>Dose</Name><CallbackMethod>dose</CallbackMethod></Action>'
    mac.write(f"{POOL}/Server Plugin/Actions.xml", f"<Actions>{action}</Actions>")
    schema = {"type": "object", "properties": {"target": {"type": "number"}}, "required": ["target"]}
    tools = [
        {"name": "level", "description": "Read it.", "write": False, "inputSchema": {"type": "object"}},
        {"name": "fill", "description": "Fill it.", "inputSchema": schema},
    ]
    manifest = {"manifest_version": 1, "provider": {"plugin_id": "org.example.pool"}, "tools": tools}
    mac.write(f"{POOL}/Resources/mcp-manifest.json", json.dumps(manifest))
    sim.plugin_actions["org.example.pool", "mcp_tool_invoke"] = lambda props: json.dumps(
        {"status": "ok", "result": [props["tool"], json.loads(props["arguments"])]}
    )


async def test_plugins_are_listed_checked_and_their_settings_masked(tmp_path):
    pool = {"plugin": "org.example.pool"}
    async with companion_house(tmp_path, prepare=add_pool) as (_, mac, house):
        [outdated] = (await house.query("mac", "list_plugins", with_update=True))["plugins"]
        assert (outdated["name"], outdated["update"]) == ("Pool", "2.0")
        assert (await house.query("mac", "get_plugin", plugin="org.example.dead"))["status"] == "crashed"
        masked = (await house.query("mac", "get_plugin_settings", **pool))["settings"]
        assert masked == {"host": "pool.local"} | dict.fromkeys(("apiToken", "phrase", "network"), "[secret]")
        problems = (await house.query("mac", "check_plugin", **pool))["problems"]
        assert [each.partition(":")[0] for each in problems] == ["Info.plist", "Server Plugin/plugin.py"]
        await refused(house, "Did you mean 'dose'", "run_plugin_action", action="doze", **pool)
        await refused(house, "needs a device", "run_plugin_action", action="dose", **pool)
        marker = mac.write(f"{POOL}/Packages/3.13-pip-install-log-success.txt", "")
        await do(house, "reinstall_plugin_packages", **pool)
        assert not marker.exists()


async def test_tools_of_other_plugins_are_operations_and_admin_unless_they_only_read(tmp_path):
    async with companion_house(tmp_path, prepare=add_pool) as (_, _, house), house.assistant("helper") as helper:
        await eventually(lambda: "pool_fill" in house.hub.controllers["mac"].adapter.offered())
        assert await helper.query("mac", "pool_level") == {"result": ["level", {}]}
        await refused(helper, "admin scope", "pool_fill", its_target=3)
        await refused(house, "required", "pool_fill")
        assert (await do(house, "pool_fill", its_target="3.5"))["result"] == ["fill", {"target": 3.5}]


async def test_server_facts_old_logs_pages_and_the_audit(tmp_path):
    objects = [*family_house(), make.variable(40, "blank", ""), make.action_group(41, "Loose", make.step(999999, "on"))]
    async with companion_house(tmp_path, objects, add_pool) as (_, mac, house):
        mac.write("Logs/2024-05-01 Events.txt", "2024-05-01 12:00:00.120\tPool Error\tgrün\n  second line\n")
        mac.write("../Scripts/old.py", "indigo.devices[123456]")
        mac.write("Preferences/Plugins/org.example.gone.indiPref", "<Prefs/>")
        assert (await house.query("mac", "server_info"))["version"] == "2025.2.0"
        assert (await house.query("mac", "system_health"))["crashed_plugins"] == ["org.example.dead"]
        [line] = (await house.query("mac", "query_log", from_files=True, since="2024-04-29", level="error"))["lines"]
        assert line["text"] == "grün\n  second line"
        assert await house.query("mac", "get_control_page", page="Ground Floor") == {"layout": {"Name": "Ground Floor"}}
        raw = await do(house, "raw_server_request", request="GetControlPage", given={"ID": 951})
        assert raw["result"] == {"Name": "Ground Floor"}
        await refused(house, "begins with Get", "raw_server_request", request="DeleteDevice")
        audit = await house.query("mac", "audit")
        assert audit["scripts_with_dead_ids"] == [{"script": "old.py", "dead": [123456]}]
        assert audit["settings_of_removed_plugins"] == ["org.example.gone.indiPref"]
        assert audit["automations_with_dead_references"][0]["dead"] == [999999]
        assert (audit["empty_variables"][0]["name"], list(audit["rejected_manifests"])) == (
            "blank",
            ["org.example.dead"],
        )


async def test_scripts_are_read_blanked_written_with_a_backup_run_and_archived(tmp_path):
    async with companion_house(tmp_path) as (_, mac, house):
        path = mac.write("../Scripts/tea.py", 'password = "LEAK"\n')
        code = (await house.query("mac", "read_script", script="tea.py"))["code"]
        assert code == "password = [secret]\n"
        await refused(house, "overwrite the real text", "write_script", script="tea.py", code=code)
        await refused(house, "SyntaxError", "write_script", script="tea.py", code="def (")
        written = await do(house, "write_script", script="tea.py", code="print('é')\nresult = indigo.devices[102].name")
        assert "LEAK" in (path.parent / written["backup"]).read_text()
        ran = await do(house, "run_script", script="tea.py")
        assert (ran["output"], ran["result"]) == ("é\n", "Kettle")
        await do(house, "archive_script", script="tea.py")
        assert (await house.query("mac", "list_scripts"))["scripts"] == []
        assert len((await house.query("mac", "list_scripts", copies=True))["scripts"]) == 2

        outside = mac.write("../outside.py", "private")
        (path.parent / "link.py").symlink_to(outside)
        for script in ("../outside.py", str(outside), "link.py", "notes.txt"):
            await refused(house, "inside Indigo's script folders", "read_script", script=script)
            await refused(house, "inside Indigo's script folders", "write_script", script=script, code="1")
        assert outside.read_text() == "private"


async def test_a_long_run_becomes_a_job_that_can_be_polled_and_cancelled(tmp_path):
    async with companion_house(tmp_path) as (_, _, house):
        await refused(house, r"ZeroDivisionError.*line 2", "run_python", code="print(1)\n1 / 0")
        job = await do(house, "run_python", code="import time\nwhile True: time.sleep(0.02)", wait=0)
        assert job["outcome"] == "in_progress"
        assert {"job": job["job"], "status": "running"} in (await house.query("mac", "list_jobs"))["jobs"]
        await do(house, "cancel_job", job=job["job"])
        assert (await house.query("mac", "get_job", job=job["job"], wait=20))["status"] == "cancelled"


async def test_a_control_page_gives_away_no_script(tmp_path):
    async with companion_house(tmp_path) as (sim, _, house), house.assistant("reader", "read") as reader:
        sim.records[951] = {"ActionSteps": [{"Class": 101, "ScriptSource": "LEAK", "MetaProps": {"odd": "LEAK"}}]}
        page = await reader.query("mac", "get_control_page", page="Ground Floor")
        assert page["layout"]["ActionSteps"] == [{"Class": 101}]


async def test_an_error_from_the_mac_names_nothing_hidden(tmp_path):
    async with companion_house(tmp_path, entities={"mac.102": {"hidden": True}}) as (_, _, house):
        await refused(house, r"ValueError: \[hidden\]", "run_python", code="raise ValueError(indigo.devices[102].name)")
