"""Connecting, being refused, and Home Assistant's restart."""

import asyncio
import re
import tomllib
from contextlib import asynccontextmanager
from pathlib import Path

from adapters.homeassistant.adapter import HomeAssistantAdapter
from hub.conformance import check_adapter
from tests.homeassistant.home import real, running_home
from tests.support.home_assistant_relay import relay_to
from tests.support.house import LINTEL, running_house, write_config
from tests.support.programs import eventually

pytestmark = real


async def says(house, words, within=15):
    async def reason():
        [controller] = [each for each in (await house.call("get_overview"))["controllers"] if each["name"] == "ha"]
        return words in controller.get("reason", "")

    await eventually(reason, within)


async def test_it_keeps_the_adapter_contract(hass, owner):
    @asynccontextmanager
    async def reachable():
        writers = []
        relay = relay_to(lambda: asyncio.open_connection("127.0.0.1", hass.port), writers)
        async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
            yield hass.table(url=f"127.0.0.1:{server.sockets[0].getsockname()[1]}")
            for writer in writers:
                writer.close()

    # The suite switches whichever plain switch comes first, and these two would rightly not be seen to follow.
    for entity_id in (unfit := ("switch.deaf_relay", "switch.decorative_lights")):
        await owner.write(entity_id, "unavailable")
    try:
        assert await check_adapter(HomeAssistantAdapter, reachable()) == []
    finally:
        await owner.call("homeassistant.update_entity", list(unfit))


async def test_a_wrong_token_is_told_with_the_fix_and_removes_nothing(hass, tmp_path):
    async with running_home(tmp_path, hass) as home:
        before = {each.id for each in home.house.hub.registry.of("ha") if not each.hidden}
    config = {"homeassistant": {"ha": hass.table(key="not-the-token")}}
    async with running_house(tmp_path, config, online=False) as house:
        await says(house, "create a long-lived access token")
        assert {each.id for each in house.hub.registry.of("ha")} >= before


async def test_a_user_who_is_no_admin_is_enough(hass, owner, tmp_path):
    user = (await owner.ask("config/auth/create", name="Lintel", group_ids=["system-users"]))["user"]["id"]
    login = {"username": "lintel", "password": "only-for-this-test"}
    await owner.ask("config/auth_provider/homeassistant/create", user_id=user, **login)
    client = {"client_id": f"{hass.url}/"}
    start = client | {"handler": ["homeassistant", None], "redirect_uri": f"{hass.url}/"}
    flow = (await owner.http.post("/auth/login_flow", json=start)).json()["flow_id"]
    code = (await owner.http.post(f"/auth/login_flow/{flow}", json=client | login)).json()["result"]
    grant = await owner.http.post("/auth/token", data=client | {"grant_type": "authorization_code", "code": code})
    async with running_home(tmp_path, hass, key=grant.json()["access_token"]) as home:
        assert (await home.set("light.ceiling_lights", brightness=17))["outcome"] == "confirmed"


async def test_a_restart_with_integrations_still_loading_removes_nothing_and_moves_nothing(hass, home):
    async with hass.owner() as owner:
        await owner.write("binary_sensor.late_motion", "on", device_class="motion")
        await owner.call("switch.turn_off", "switch.ac")
        await owner.call("input_button.press", "input_button.bell")  # Its time is restored, and is no new press.
    await home.shows("switch.ac", on=False)
    await home.call("save_variable", name="Fired", value=False)
    fire = [{"targets": ["Fired"], "state": {"value": True}}]
    for entity_id, condition in (("switch.ac", "changed(on)"), ("binary_sensor.late_motion", "not motion")):
        await home.call("save_rule", name=condition, targets=[await home.id(entity_id)], when=condition, then=fire)
    removed, events, registry = [], [], home.house.hub.registry
    registry.removed.subscribe(removed.append)
    registry.events.subscribe(events.append)

    (hass.folder / "loading").touch()
    try:
        await asyncio.to_thread(hass.stop)
        hass.start()
        await says(home.house, "until its integrations have loaded", within=240)
        assert (await home.set("switch.ac", on=True))["outcome"] == "failed"
    finally:
        (hass.folder / "loading").unlink()
        await hass.running()
    await home.house.all_online()

    await home.shows("switch.ac", on=False, available=True)
    await home.shows("binary_sensor.late_motion", motion=True, available=False)
    async with hass.owner() as owner:
        for state, motion in (("unknown", None), ("on", True)):
            await owner.write("binary_sensor.late_motion", state, device_class="motion")
            await home.shows("binary_sensor.late_motion", motion=motion, available=True)
        assert (removed, events, await home.house.state("Fired")) == ([], [], {"value": False})
        await owner.write("binary_sensor.late_motion", "off", device_class="motion")
    await eventually(lambda: next(each for each in registry.of("hub") if each.name == "Fired").state["value"])


async def test_setup_and_the_manuals_command_add_it_and_doctor_and_get_docs_know_it(hass, home, tmp_path):
    page = (Path(__file__).parents[2] / "docs/home-assistant.md").read_text()
    (folder := tmp_path / "fresh").mkdir()
    config = write_config(folder, {})

    async def lintel(*arguments, typed=""):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        process = await asyncio.create_subprocess_exec(*LINTEL, *arguments, "--config", config, **pipes)
        return b"".join(await process.communicate(typed.encode())).decode()

    command = re.search(r"^lintel (controller add .*)", page, re.M)[1]
    added = await lintel(*command.replace("http://homeassistant.local:8123", hass.url).split(), typed=f"{hass.token}\n")
    assert tomllib.loads(config.read_text())["homeassistant"]["ha"]["url"] == hass.url, added
    assert f'key = "{tomllib.loads(config.read_text())["homeassistant"]["ha"]["key"]}"' in page
    checked = await lintel("doctor")
    assert re.search(r"ha\b.* \d{3} entities", checked), checked
    assert hass.token not in added + checked + config.read_text()
    write_config(folder, {})
    answers = ["homeassistant", "second", hass.url, hass.token, "confirm"]
    shown = await lintel("setup", "--no-search", typed="\n".join([*answers, ""]))  # It is left after this step.
    assert re.search(r"second\b.* \d{3} entities", shown), shown
    assert tomllib.loads(config.read_text())["homeassistant"]["second"]["writes"] == "confirm"
    assert "call_service" in str(await home.call("get_docs", topic="homeassistant"))
