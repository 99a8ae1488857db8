"""Commands through the hub, judged by what Home Assistant itself then shows."""

import asyncio
import re

import pytest

from tests.homeassistant.home import real, running_home
from tests.support.house import ToolError
from tests.support.programs import eventually

pytestmark = real
SETTINGS = [
    ("light.bed_light", {"brightness": 40, "kelvin": 3000}, {"brightness": 102, "color_temp_kelvin": 3000}),
    ("light.bed_light", {"color": "#008000"}, {"rgb_color": [0, 255, 0], "color_mode": "hs"}),
    ("light.bed_light", {"effect": "off"}, {"effect": "off"}),
    ("light.bed_light", {"on": False}, {"state": "off"}),
    ("light.office_rgbw_lights", {"color": "#ff8000"}, {"rgb_color": [255, 128, 0], "color_mode": "rgbw"}),
    ("light.living_room_rgbww_lights", {"color": "#0000ff"}, {"rgb_color": [0, 0, 255], "color_mode": "rgbww"}),
    ("light.entrance_color_white_lights", {"brightness": 0.1}, {"brightness": 1}),
    ("switch.ac", {"on": True}, {"state": "on"}),
    ("cover.kitchen_window", {"open": True}, {"state": "open"}),
    ("cover.living_room_window", {"tilt": 60}, {"current_tilt_position": 60, "current_position": 70}),
    ("climate.hvac", {"mode": "fan", "fan": "auto_low", "swing": "2"}, {"state": "fan_only", "fan_mode": "auto_low"}),
    ("climate.hvac", {"target": 19.5, "target_humidity": 45}, {"temperature": 19.5, "humidity": 45}),
    ("climate.hvac", {"on": False}, {"state": "off"}),
    ("climate.heatpump", {"mode": "off"}, {"state": "off"}),
    ("climate.heatpump", {"on": True}, {"state": "heat"}),
    ("climate.ecobee", {"target_heat": 20, "preset": "eco"}, {"target_temp_low": 20, "target_temp_high": 24}),
    ("fan.living_room_fan", {"speed": 60, "oscillating": True}, {"percentage": 66, "oscillating": True}),
    ("fan.living_room_fan", {"preset": "sleep", "direction": "reverse"}, {"preset_mode": "sleep"}),
    ("fan.living_room_fan", {"speed": 0}, {"state": "off"}),
    ("media_player.walkman", {"volume": 35, "muted": True}, {"volume_level": 0.35, "is_volume_muted": True}),
    ("media_player.walkman", {"playing": False}, {"state": "paused"}),
    ("media_player.lounge_room", {"source": "youtube"}, {"source": "youtube"}),
    ("input_boolean.shed_relay", {"value": True}, {"state": "on"}),
    ("input_text.motto", {"value": "{{ 1 + 1 }}"}, {"state": "{{ 1 + 1 }}"}),
    ("input_datetime.wake", {"value": "07:30"}, {"state": "07:30:00"}),
    ("input_number.pool", {"value": 26.5}, {"state": "26.5"}),
    ("input_select.season", {"value": "winter"}, {"state": "Winter"}),
    ("number.pwm_1", {"value": 0.25}, {"state": "0.25"}),
    ("select.speed", {"value": "light_speed"}, {"state": "light_speed"}),
    ("text.text", {"value": "Grüße"}, {"state": "Grüße"}),
]


async def test_each_domain_is_set_and_confirmed(home, owner):
    for entity_id, state, shown in SETTINGS:
        result = await home.set(entity_id, **state)
        assert result["outcome"] == "confirmed", (entity_id, result)
        assert shown.items() <= (await owner.state(entity_id)).items(), entity_id


async def test_what_is_read_can_be_written_back(home):
    entities = [each for each in home.house.hub.registry.of("ha") if each.writable and not each.device.polled]
    for entity in (each for each in entities if each.available and not each.state.get("moving")):
        if any(entity.state[name] is not None for name in entity.writable):
            assert (await home.house.set(entity.id, **entity.state))["outcome"] == "unchanged", entity


async def test_covers_and_valves_are_in_progress_until_they_arrive(home, owner):
    await asyncio.gather(home.set("valve.front_garden", open=False), home.set("valve.back_garden", position=60))
    assert (await home.set("cover.hall_window", position=20))["outcome"] == "in_progress"
    await home.shows("cover.hall_window", position=20, moving=False)
    await home.shows("valve.front_garden", open=False, moving=False)
    await home.shows("valve.back_garden", position=60, moving=False)
    await home.set("cover.hall_window", open=True)
    await home.ask("cover.hall_window", "stop")
    await home.shows("cover.hall_window", moving=False)
    assert (await owner.state("cover.hall_window"))["current_position"] < 100


async def test_success_is_no_outcome(home):
    jammed, locked, deaf, assumed = await asyncio.gather(
        home.set("lock.poorly_installed_door", locked=True),
        home.set("lock.kitchen_door", locked=True),
        home.set("switch.deaf_relay", on=True),
        home.set("switch.decorative_lights", on=True),
    )
    assert (jammed["outcome"], jammed["reason"], jammed["state"]["locked"]) == ("failed", "It is jammed.", None)
    assert [each["outcome"] for each in (locked, deaf, assumed)] == ["confirmed", "unconfirmed", "sent"]
    faults = (await home.call("get_overview"))["problems"]["faults"]
    assert "Poorly Installed Door" in str(faults)


async def test_a_lock_that_answers_at_once_is_judged_when_it_has_turned(home, owner):
    await owner.write("sensor.cellar_bolt", "unlocked")
    await home.shows("lock.cellar_lock", locked=False)
    for end, outcome in (("jammed", "failed"), ("locked", "confirmed")):
        command = asyncio.create_task(home.set("lock.cellar_lock", locked=True))
        await asyncio.sleep(1)
        await owner.write("sensor.cellar_bolt", "locking")
        await home.shows("lock.cellar_lock", moving=True)
        assert not command.done()
        await owner.write("sensor.cellar_bolt", end)
        assert (await command)["outcome"] == outcome


async def test_a_command_to_what_is_unavailable_fails(home, owner):
    await owner.write("button.far_away", "unavailable", device_class="identify")
    await home.shows("button.far_away", available=False)
    assert (await home.ask("button.far_away", "press"))["results"][0]["outcome"] == "failed"


async def test_what_opens_disarms_or_cannot_be_seen_needs_a_confirmation(home, owner):
    await owner.call("siren.turn_off", "siren.siren")
    await owner.write("alarm_control_panel.annex", "armed_home", supported_features=3)
    await home.shows("siren.siren", on=False)
    await home.set("automation.greet_guests", enabled=False)
    guarded = [
        ("lock.front_door", None, {"locked": False}),
        ("lock.openable_lock", "open", {}),
        ("cover.garage_door", None, {"open": True}),
        ("cover.all_openings", None, {"open": True}),
        ("alarm_control_panel.annex", None, {"mode": "disarmed"}),
        ("alarm_control_panel.security", "trigger", {}),
        ("siren.siren", None, {"on": True}),
        ("script.wind_down", "activate", {}),
        ("automation.greet_guests", "activate", {}),
        ("automation.greet_guests", None, {"enabled": True}),
        ("scene.welcome", "activate", {}),
        ("button.push", "press", {}),
    ]
    async with home.house.assistant("helper") as helper:
        for entity_id, action, state in guarded:
            assert "confirm_token" in await home.ask(entity_id, action, **state), entity_id
            tool, asked = ("run_action", {"action": action}) if action else ("set_state", {"state": state})
            with pytest.raises(ToolError):
                await helper.call(tool, targets=[home.find(entity_id)], **asked)
    assert [(await owner.state(each))["state"] for each in ("lock.front_door", "cover.garage_door")] == [
        "locked", "closed",
    ]  # fmt: skip
    assert (await home.confirmed("automation.greet_guests", enabled=True))["outcome"] == "confirmed"
    assert (await home.confirmed("siren.siren", on=True))["outcome"] == "confirmed"
    assert (await home.set("siren.siren", on=False))["outcome"] == "confirmed"
    assert (await home.confirmed("lock.openable_lock", "open"))["outcome"] == "confirmed"


async def test_a_switch_that_is_shown_as_a_lock_is_guarded_too(home, owner):
    await owner.call("switch.turn_off", "switch.shed_relay")
    flow = await owner.post("config/config_entries/flow", handler="switch_as_x")
    shown_as = {"entity_id": "switch.shed_relay", "target_domain": "lock"}
    entry = (await owner.post(f"config/config_entries/flow/{flow['flow_id']}", **shown_as))["result"]["entry_id"]
    await home.id("lock.shed_relay")
    assert "confirm_token" in await home.ask("switch.shed_relay", on=True)
    await owner.http.delete(f"/api/config/config_entries/entry/{entry}")
    await eventually(lambda: not home.find("lock.shed_relay"))


async def test_a_scene_of_lights_runs_at_once_and_can_be_undone(home, owner):
    await home.set("light.bed_light", on=False)
    assert (await home.ask("scene.reading", "activate"))["results"][0]["outcome"] == "sent"
    await home.shows("light.bed_light", on=True, brightness=20)
    await home.call("undo")
    assert (await owner.state("light.bed_light"))["state"] == "off"


async def test_a_group_is_set_member_by_member_and_a_sweep_leaves_out_what_it_is_told_to(home, owner):
    await home.set("light.kitchen_lights", on=False)
    results = (await home.ask("light.downstairs_pair", on=True))["results"]
    assert {each["name"]: each["outcome"] for each in results}["Kitchen Lights"] == "confirmed"
    await home.call("set_state", kind="light", exclude=["Kitchen Lights"], state={"on": False})
    assert [(await owner.state(f"light.{each}_lights"))["state"] for each in ("kitchen", "ceiling")] == ["on", "off"]


async def test_a_light_is_put_back_after_a_duration(home, owner):
    await home.set("light.kitchen_lights", brightness=30, kelvin=2700)
    target = [home.find("light.kitchen_lights")]
    await home.call("set_state", targets=target, state={"color": "red", "brightness": 90}, duration="0.3s")
    await home.shows("light.kitchen_lights", brightness=30, kelvin=2700, color=None)


async def test_an_alarm_code_is_added_and_never_shown(hass, home, tmp_path):
    panel = "alarm_control_panel.security"
    refused = await home.set(panel, mode="away")
    assert (refused["outcome"], f'"{panel}" under `codes`' in refused["reason"]) == ("failed", True)
    assert any(panel in each.text for each in home.house.hub.controllers["ha"].adapter.questions())
    (folder := tmp_path / "coded").mkdir()
    async with running_home(folder, hass, codes={panel: "1234"}) as coded:
        replies = [await coded.set(panel, mode="away")]
        assert replies[0]["outcome"] == "in_progress"
        await coded.shows(panel, mode="away", alarm=False)
        replies += [await coded.ask(panel, mode="disarmed"), await coded.confirmed(panel, mode="disarmed")]
        assert replies[-1]["outcome"] == "confirmed"
        replies += [await coded.get(panel), await coded.call("get_audit_log")]
    assert not re.search(r"(?<![\w.-])1234(?![\w-])", str(replies))


async def test_a_code_follows_a_rename_even_while_the_hub_is_stopped(hass, owner, tmp_path):
    names = [f"alarm_control_panel.{name}" for name in ("vault", "safe", "strongroom")]

    async def rename(old, new):
        await owner.ask("config/entity_registry/update", entity_id=old, new_entity_id=new)

    async def takes_its_code(home, panel):
        await home.shows(panel, available=True)
        assert (await home.set(panel, mode="away"))["outcome"] == "confirmed"
        assert (await home.confirmed(panel, mode="disarmed"))["outcome"] == "confirmed"
        assert panel not in str(home.house.hub.controllers["ha"].adapter.questions())

    async with running_home(tmp_path, hass, codes={names[0]: "2468"}) as home:
        await rename(*names[:2])
        await takes_its_code(home, names[1])
    await rename(*names[1:])
    async with running_home(tmp_path, hass, codes={names[0]: "2468"}) as home:
        await takes_its_code(home, names[2])
    async with running_home(tmp_path, hass) as home:
        assert (await home.set(names[2], mode="away"))["outcome"] == "failed"


async def test_a_password_is_written_and_never_read(home, owner):
    replies = [await home.set("input_text.wifi", value="hunter-two"), await home.get("input_text.wifi")]
    assert (replies[0]["outcome"], (await owner.state("input_text.wifi"))["state"]) == ("sent", "hunter-two")
    replies.append(await home.set("text.password", value="hunter-" * 40))
    assert replies[-1]["outcome"] == "failed"
    assert "hunter" not in str(replies)


async def test_bad_values_are_refused_with_the_fix(home):
    for entity_id, state, said in (
        ("input_datetime.wake", {"value": "soon"}, "like '07:30'"),
        ("light.bed_light", {"color": "black"}, "Turn it off"),
        ("vacuum.demo_vacuum_0_ground_floor", {"value": "cleaning"}, "no field that can be set"),
    ):
        with pytest.raises(ToolError, match=said):
            await home.set(entity_id, **state)


async def test_any_other_service_is_an_admins_operation(home, owner):
    vacuum = "vacuum.demo_vacuum_0_ground_floor"
    assert "vacuum" in (await home.house.query("ha", "list_services"))["domains"]
    assert "start" in (await home.house.query("ha", "list_services", domain="vacuum"))["services"]

    async def call(service, **more):
        arguments = {"service": service, **more}
        return await home.house.confirmed(
            "manage_platform", controller="ha", operation="call_service", arguments=arguments
        )

    assert (await call("vacuum.start", data={"entity_id": vacuum}))["outcome"] == "sent"
    await home.shows(vacuum, kind="other", value="cleaning")
    assert (await call("vacuum.fly"))["outcome"] == "failed"
    forecast = {"entity_id": "weather.demo_weather_south", "type": "daily"}
    assert "forecast" in str((await call("weather.get_forecasts", data=forecast, response=True))["response"])
    assert "9876" not in str(await home.house.manage("ha", "call_service", service="a.b", data={"code": "9876"}))
    async with home.house.assistant("helper") as helper:
        with pytest.raises(ToolError):
            await helper.manage("ha", "call_service", service="vacuum.stop", data={"entity_id": vacuum})
