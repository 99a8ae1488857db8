"""What the hub makes of Home Assistant's entities, and how it follows them."""

from tests.homeassistant.home import real, running_home
from tests.support.programs import eventually

pytestmark = real


async def test_sensors_get_the_hubs_fields_and_units(home, owner):
    readings = [
        ("sensor", "68", {"device_class": "temperature", "unit_of_measurement": "°F"}, {"temperature": 20}),
        ("sensor", "300.15", {"device_class": "temperature", "unit_of_measurement": "K"}, {"temperature": 27}),
        ("sensor", "9", {"device_class": "temperature_delta", "unit_of_measurement": "°F"}, {"value": 5}),
        ("sensor", "1.5", {"device_class": "power", "unit_of_measurement": "kW"}, {"power": 1500}),
        ("sensor", "250", {"device_class": "energy", "unit_of_measurement": "Wh"}, {"energy": 0.25}),
        ("sensor", "7", {"device_class": "power", "unit_of_measurement": "hp"}, {"value": 7}),
        ("sensor", "unknown", {"device_class": "humidity", "unit_of_measurement": "%"}, {"humidity": None}),
        ("sensor", "nan", {"unit_of_measurement": "m"}, {"value": None}),
        ("sensor", "rinsing", {}, {"value": "rinsing"}),
        ("sensor", "unavailable", {}, {"value": None, "available": False}),
        ("binary_sensor", "on", {"device_class": "window"}, {"open": True, "role": "window"}),
        ("binary_sensor", "on", {"device_class": "lock"}, {"locked": False}),
        ("binary_sensor", "unknown", {"device_class": "moisture"}, {"leak": None}),
        ("person", "not_home", {}, {"kind": "person", "home": False, "zone": "away"}),
        ("person", "Office", {}, {"home": False, "zone": "Office"}),
        ("person", "home", {}, {"home": True}),
        ("hoverboard", "docked", {}, {"kind": "other", "value": "docked"}),
    ]
    for number, (domain, state, attributes, _) in enumerate(readings):
        await owner.write(f"{domain}.fed_{number}", state, **attributes)
    for number, (domain, _, _, shown) in enumerate(readings):
        await home.shows(f"{domain}.fed_{number}", **shown)
    await owner.write("sensor.fed_3", "unavailable")
    await home.shows("sensor.fed_3", power=1500, available=False)


async def test_setpoints_are_converted_both_ways(hass, owner, tmp_path):
    async with running_home(tmp_path, hass, {"hub": {"temperature_unit": "F"}}) as home:
        await home.shows("sensor.outside_temperature", temperature=60.1)
        result = await home.set("climate.heatpump", target=72)
        assert (result["outcome"], result["reason"]) == ("confirmed", "Its nearest target is 71.6.")
        assert (await owner.state("climate.heatpump"))["temperature"] == 22
        await owner.ask("config/core/update", unit_system="us_customary")
        try:
            await home.shows("climate.ecobee", temperature=73.4, available=False)
            await owner.call("homeassistant.update_entity", "climate.ecobee")
            await home.shows("climate.ecobee", temperature=73, available=True)
        finally:
            await owner.ask("config/core/update", unit_system="metric")
            await owner.call("homeassistant.update_entity", "climate.ecobee")


async def test_the_energy_dashboard_says_which_meters_add_up(hass, owner, tmp_path):
    async def read(**kwh):
        for name, value in kwh.items():
            await owner.write(f"sensor.{name}", str(value), device_class="energy", unit_of_measurement="kWh")

    await read(bought=100, panels=100, workshop=100, lathe=100)
    sources = [
        {"type": "grid", "stat_energy_from": "sensor.bought", "cost_adjustment_day": 0},
        {"type": "solar", "stat_energy_from": "sensor.panels"},
    ]
    devices = [
        {"stat_consumption": "sensor.workshop"},
        {"stat_consumption": "sensor.lathe", "included_in_stat": "sensor.workshop"},
    ]
    await owner.ask("energy/save_prefs", energy_sources=sources, device_consumption=devices)
    async with running_home(tmp_path, hass) as home:
        await read(bought=110, panels=107, workshop=104, lathe=103)
        await home.shows("sensor.lathe", energy=103)
        meters = [await home.id(f"sensor.{name}") for name in ("bought", "panels", "workshop", "lathe")]

        whole, part = [await home.call("get_statistics", targets=each, since="1h") for each in ([], meters[1:])]

    assert (whole["total"]["kwh"], part["total"]["kwh"]) == (10, 4)


async def test_totals_follow_an_edit_of_the_energy_dashboard(hass, owner, tmp_path, monkeypatch):
    async def read(**kwh):
        for name, value in kwh.items():
            await owner.write(f"sensor.{name}", str(value), device_class="energy", unit_of_measurement="kWh")

    async def total_is(kwh):
        return (await home.call("get_statistics", targets=meters, since="1h"))["total"]["kwh"] == kwh

    monkeypatch.setattr("adapters.homeassistant.mirror.DASHBOARD_EVERY", 0.1)
    await read(roof=100, barn=100, saw=100)
    async with running_home(tmp_path, hass) as home:
        meters = [await home.id(f"sensor.{name}") for name in ("roof", "barn", "saw")]
        await read(roof=107, barn=104, saw=103)
        await eventually(lambda: total_is(14))
        sources = [{"type": "solar", "stat_energy_from": "sensor.roof"}]
        devices = [{"stat_consumption": "sensor.saw", "included_in_stat": "sensor.barn"}]

        await owner.ask("energy/save_prefs", energy_sources=sources, device_consumption=devices)
        await eventually(lambda: total_is(4))
        await owner.ask("energy/save_prefs", energy_sources=[], device_consumption=[])
        await eventually(lambda: total_is(14))


async def test_a_battery_joins_its_device_and_diagnostics_stay_out_of_lists(home, owner):
    await home.shows("sensor.outside_temperature", battery=12)
    assert str((await home.call("get_overview"))["problems"]["low_battery"]).count("Outside Temperature") == 1
    battery = await owner.state("sensor.outside_temperature_battery")
    await owner.write("sensor.outside_temperature_battery", "11", **{k: v for k, v in battery.items() if k != "state"})
    await home.shows("sensor.outside_temperature", battery=11)

    async def listed(**selectors):
        return {each["name"] for each in (await home.call("find_entities", limit=100, **selectors))["entities"]}

    assert "Sun Next dawn" not in await listed(kind="sensor")
    assert "Sun Next dawn" in await listed(query="sun next dawn")
    assert "Office RGBW Lights" in await listed(query="light.office_rgbw_lights")
    hide = {"entity_id": "light.office_rgbw_lights"}
    await owner.ask("config/entity_registry/update", **hide, hidden_by="user")
    await eventually(lambda: home.house.hub.registry.entities[home.find(hide["entity_id"])].secondary)
    swept = await home.call("set_state", kind="light", state={"brightness": 33})
    await owner.ask("config/entity_registry/update", **hide, hidden_by=None)
    assert "Office RGBW Lights" not in str(swept)


async def test_areas_floors_aliases_and_names_follow_and_a_key_outlasts_a_rename(home, owner):
    old, new = "fan.percentage_limited_fan", "fan.attic"
    key = await home.id(old)
    floor = await owner.ask("config/floor_registry/create", name="Top Floor")
    area = await owner.ask("config/area_registry/create", name="Attic", floor_id=floor["floor_id"], aliases=["Eyrie"])
    light = await owner.ask("config/entity_registry/get", entity_id="light.entrance_color_white_lights")
    await owner.ask("config/device_registry/update", device_id=light["device_id"], area_id=area["area_id"])
    await home.shows(light["entity_id"], area="Attic")
    removed = []
    home.house.hub.registry.removed.subscribe(removed.append)
    changes = {"new_entity_id": new, "name": "Whirligig", "aliases": ["Propeller"], "area_id": area["area_id"]}
    await owner.ask("config/entity_registry/update", entity_id=old, **changes)
    await home.shows(new, id=key, name="Whirligig", area="Attic", aliases=["Propeller"], available=True)
    assert (await home.house.set("Propeller", speed=100))["outcome"] == "confirmed"
    for place in ("Eyrie", "Top Floor"):
        assert key in str(await home.call("find_entities", area=place))
    await owner.ask("config/area_registry/update", area_id=area["area_id"], name="Garret")
    await home.shows(new, area="Garret")
    assert removed == []
    await owner.ask("config/entity_registry/update", entity_id=new, disabled_by="user")
    await eventually(lambda: [each.id for each in removed] == [key])


async def test_what_is_deleted_goes_at_once_and_what_is_only_missing_after_a_while(home, owner, monkeypatch):
    helper = await owner.ask("input_boolean/create", name="Passing")
    await home.shows("input_boolean.passing", value=False)
    await owner.ask("input_boolean/delete", input_boolean_id=helper["id"])
    await eventually(lambda: not home.find("input_boolean.passing"))
    for state in ("1", "2"):
        await owner.write("sensor.fleeting", state)
        await home.shows("sensor.fleeting", value=state, available=True)
        if state == "2":
            monkeypatch.setattr("adapters.homeassistant.mirror.MISSING_FOR", 0.2)
        await owner.http.delete("/api/states/sensor.fleeting")
        if state == "1":
            await home.shows("sensor.fleeting", value="1", available=False)
    await eventually(lambda: not home.find("sensor.fleeting"))


async def test_an_entity_id_that_is_taken_over_at_once_does_not_keep_the_old_entity(home, owner):
    first, second = [(await owner.ask("input_boolean/create", name=name))["id"] for name in ("First", "Second")]
    old, kept = await home.id("input_boolean.first"), await home.id("input_boolean.second")
    await owner.ask("input_boolean/delete", input_boolean_id=first)
    await owner.ask(
        "config/entity_registry/update", entity_id="input_boolean.second", new_entity_id="input_boolean.first"
    )
    await eventually(lambda: old not in home.house.hub.registry.everything)
    await home.shows("input_boolean.first", id=kept, available=True)
    await owner.ask("input_boolean/delete", input_boolean_id=second)


async def test_presses_are_events_and_an_old_one_is_not(home, owner):
    heard = []
    home.house.hub.registry.events.subscribe(lambda event: heard.append((event.entity.name, event.name)))
    remote = {"friendly_name": "Remote", "event_types": ["short", "long"]}
    await owner.write("event.remote", "unavailable", **remote)
    await home.id("event.remote")
    await owner.write("event.remote", "2026-01-01T10:00:00.000+00:00", event_type="short", **remote)
    await owner.write("event.remote", "2026-01-01T11:00:00.000+00:00", event_type="long", **remote)
    await owner.call("input_button.press", "input_button.bell")
    await eventually(lambda: len(heard) >= 2)
    assert heard == [("Remote", "long"), ("Bell", "press")]


async def test_history_names_who_or_what_made_a_change(home, owner):
    await owner.call("automation.turn_on", "automation.greet_guests")
    await owner.call("input_boolean.turn_off", "input_boolean.guests")
    await home.set("light.bed_light", on=True)
    for service, entity_id, on in (
        ("light.turn_off", "light.bed_light", False),
        ("input_boolean.turn_on", "input_boolean.guests", True),
        ("script.turn_on", "script.wind_down", False),
        ("scene.turn_on", "scene.reading", True),
    ):
        await owner.call(service, entity_id)
        await home.shows("light.bed_light", on=on)
    changes = (await home.call("get_history", target=home.find("light.bed_light"), field="on"))["changes"]
    assert [each.get("likely_cause") for each in changes[-4:]] == [
        f"{who} in Home Assistant"
        for who in ("Olivia", "the automation Greet Guests", "the script Wind Down", "the scene Reading")
    ]


async def test_details_hold_no_token(home, owner):
    token = (await owner.state("camera.demo_camera"))["access_token"]
    assert token not in str(await home.get("camera.demo_camera"))
