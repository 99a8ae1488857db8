import json

import pytest

from adapters.indigo.incoming_redaction import scrub
from adapters.indigo.reply_redaction import MAX_REPLY_BYTES
from adapters.indigo.simulator import generate_home
from adapters.indigo.simulator import objects as make
from hub import controller_log
from tests.indigo.homes import act, do, indigo_house, shows
from tests.support.house import ToolError
from tests.support.programs import eventually


async def logged(house, **filters):
    return [line["text"] for line in (await house.query("mac", "query_log", **filters))["lines"]]


async def test_lists_of_devices_folders_pages_and_zwave_nodes(tmp_path):
    async with indigo_house(tmp_path, entities={"mac.505": {"hidden": True}}) as (_, house):
        sensors = await house.query("mac", "list_devices", device_type="sensor", protocol="Z-Wave")
        assert [each["id"] for each in sensors["devices"]] == [f"mac.{at}" for at in (104, 204, 303, 503, 504, 603)]
        assert {"of": "variable", "name": "Household", "holds": 2} in (await house.query("mac", "list_folders"))[
            "folders"
        ]
        assert (await house.query("mac", "list_control_pages"))["pages"][0]["name"] == "Ground Floor"
        nodes = {node["node"]: node for node in (await house.query("mac", "list_zwave_nodes"))["nodes"]}
        assert (nodes["503"]["battery"], len(nodes["503"]["devices"]), "505" in nodes) == (88, 2, False)
        motion = await house.call("get_entity", target="mac.503")
        assert motion["platform"]["zwave"]["zwNodeNeighbors"] == [1]
        assert "mac.504" in json.dumps(motion["relations"]["same_node"])


async def test_the_log_is_kept_once_searchable_and_silent_on_what_is_hidden(tmp_path):
    async with indigo_house(tmp_path, entities={"mac.102": {"hidden": True}}) as (sim, house):
        sim.log("disk nearly full", "Backup Warning", 3)
        sim.log('sent "Kettle" on', "Z-Wave")
        await do(house, "write_log", text="100% hello")
        await eventually(lambda: logged(house, text="100% HELLO"))
        await sim.stop()
        sim.log("while away", "Z-Wave Error", 1)
        await sim.start()
        await eventually(lambda: logged(house, level="error"))
        assert await logged(house) == ["while away", "100% hello", "disk nearly full"]
        assert await logged(house, source="backup", level="warning") == ["disk nearly full"]
        assert await logged(house, since="3d", until="1h") == []


async def test_the_kept_log_and_replies_are_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(controller_log, "MAX_LINES", 100)
    async with indigo_house(tmp_path, generate_home(300)) as (sim, house):
        sim.log("first")
        await eventually(lambda: logged(house))
        for number in range(150):
            sim.log(f"line {number} " + "x" * 3000)
        await eventually(lambda: logged(house, text="line 149"))
        assert house.hub.store.read("SELECT count(*) FROM journal")[0][0] <= 101
        assert len(json.dumps(await house.query("mac", "query_log", limit=200))) < MAX_REPLY_BYTES * 1.1
        assert (await house.query("mac", "list_devices"))["more"] == "Ask again with offset=50."


async def test_plugin_actions_and_restarts(tmp_path):
    async with indigo_house(tmp_path) as (sim, house):
        sim.plugin_actions["org.example.bulbs", "blink"] = lambda props: {"blinked": props["times"]}
        call = {"plugin": "org.example.bulbs", "action": "blink", "target": "Floor Lamp", "props": {"times": 2}}
        assert "confirm_token" in await house.manage("mac", "run_plugin_action", **call)
        assert (await do(house, "run_plugin_action", **call))["result"] == {"blinked": 2}
        assert sim.commands[-1]["deviceId"] == 201
        assert (await do(house, "restart_plugin", plugin="org.example.bulbs"))["outcome"] == "sent"
        for plugin, reason in [("org.example.none", "not installed"), ("com.indigodomo.webserver", "freeze")]:
            with pytest.raises(ToolError, match=reason):
                await do(house, "restart_plugin", plugin=plugin)


async def test_mistakes_name_the_nearest_right_word_or_the_missing_plugin(tmp_path):
    async with indigo_house(tmp_path) as (_, house):
        for operation, arguments, reason in [
            ("query_logs", {}, "Did you mean 'query_log'"),
            ("query_log", {"sorce": "x"}, "Did you mean 'source'"),
            ("list_plugins", {}, "lintel indigo plugin"),
        ]:
            with pytest.raises(ToolError, match=reason):
                await house.query("mac", operation, **arguments)


async def test_without_the_companion_automations_are_guarded_only_where_there_is_a_guard(tmp_path):
    async with indigo_house(tmp_path) as (sim, house):
        for target in ("Movie Time", "mac.trigger-901", "mac.schedule-902"):
            await house.confirmed("run_action", targets=[target], action="activate")
        await shows(house, "Kettle", on=True)
        await house.set("mac.trigger-901", enabled=False)
        assert "confirm_token" in await house.call("set_state", targets=["mac.trigger-901"], state={"enabled": True})
        sim.delete(501)
        sim.delete(601)
        await eventually(lambda: not {"mac.501", "mac.601"} & house.hub.registry.everything.keys())
        assert (await act(house, "Bedtime", "activate"))["outcome"] == "sent"


async def test_credentials_reach_no_reply_log_or_file(tmp_path, caplog):
    states = {"passkey": "LEAK-state-1", "QRCode": "LEAK-picture", "stream": "rtsp://me:LEAK-url@camera", "ok": 1}
    objects = [
        make.device("", 1, "Camera", pluginId="org.example.cam", props={"apiToken": "LEAK-prop"}, states=states),
        make.relay(2, "Plug", props={"oddlyNamed": "LEAK-unnamed"}, description="uses LEAK-prop"),
        make.variable(3, "weather_api_token", "LEAK-variable"),
    ]
    async with indigo_house(tmp_path, objects) as (sim, house):
        replies = [await house.set("weather_api_token", value="LEAK-written")]
        sim.push(3, value="LEAK-rotated")
        sim.push(1, states={"passkey": "LEAK-state-2", "ok": 2})
        await shows(house, "Camera", ok=2)
        sim.log("login with LEAK-prop, LEAK-rotated and LEAK-state-2 failed; password=LEAK-logged")
        replies += [await eventually(lambda: logged(house)), await house.call("get_audit_log")]
        replies += [await house.call("get_entity", target=each) for each in ("Camera", "Plug", "weather_api_token")]
        assert sim.commands[0]["parameters"] == {"value": "LEAK-written"}
    stored = b"".join(path.read_bytes() for path in (tmp_path / "data").glob("lintel.db*"))
    assert "LEAK" not in json.dumps(replies) + caplog.text + stored.decode("latin-1")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ('API_KEY = "abc"\nlevel = 5', "API_KEY = [secret]\nlevel = 5"),
        ('password = u"abc"', "password = [secret]"),
        ('TOKEN: str = "abc"', "TOKEN: str = [secret]"),
        ('secret = """a\nb"""', "secret = [secret]"),
        ('secret = (\n    "abc"\n)', "secret = (\n    [secret]\n)"),
        ('password = "a\\"bc"', "password = [secret]"),
        ('if pin == "1234":', "if pin == [secret]:"),
        ("Authorization: Basic abc", "Authorization: [secret]"),
        ("{'user': 'me', 'password': 'a b'}", "{'user': 'me', 'password': [secret]}"),
        ('url = "http://host/?a=1&token=abc&b=2"', 'url = "http://host/?a=1&token=[secret]&b=2"'),
        ("if pin == 5: wait()", "if pin == 5: wait()"),
    ],
)
def test_what_is_assigned_to_a_secret_name_is_blanked(text, shown):
    assert scrub(text) == shown
