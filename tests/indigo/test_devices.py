from datetime import UTC

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.indigo.devices.catalogue import encode, profile_of, read
from adapters.indigo.devices.profile import Locale
from adapters.indigo.object_types import DEVICE
from adapters.indigo.simulator import objects as make
from adapters.indigo.simulator.house import House, family_of
from hub.intent_normalising import settle
from hub.model import Device, Entity, Intent
from hub.values import shows as reads_as
from tests.indigo.homes import act, every_class, indigo_house, sent, shows
from tests.support.house import ToolError

CELSIUS = Locale("C", None, {}, UTC)


def state_of(raw, locale=CELSIUS):
    return read(DEVICE, profile_of(DEVICE, raw, locale), raw)[0]


async def test_every_class_reads_in_the_hubs_terms(tmp_path):
    async with indigo_house(tmp_path, every_class(), timezone="Europe/London") as (_, house):
        found = (await house.call("find_entities", controller="mac", limit=50))["entities"]
    kinds, states = ({each["name"]: each[part] for each in found} for part in ("kind", "state"))
    assert [kinds[raw["name"]] for raw in every_class()] == [
        "switch", "lock", "cover", "light", "light", "cover", "fan", "fan", "climate", "climate", "valve", "switch",
        "sensor", "sensor", "other", "variable", "scene", "automation", "automation",
    ]  # fmt: skip
    assert states["Pump"] == {"on": False, "power": 12.5, "energy": 3}
    assert (states["Deadbolt"], states["Roller Door"]) == ({"locked": True}, {"open": False})
    assert states["Shade"] == {"open": True, "position": 30}
    assert states["Shed"] == {"temperature": 11.2}
    assert states["Board"] == {"output_1": False, "output_2": False, "input_1": True, "analog_1": 7}
    assert states["Washer"] == {"cycle_phase": "rinse", "minutes_left": 12, "shut": True}
    assert states["At seven"] == {"enabled": True, "next_run": "2030-06-01T07:00:00+01:00"}
    assert "target_cool" not in states["Radiator"]


async def test_writes_become_indigos_commands_and_are_confirmed(tmp_path):
    colour, heat, mode = "dimmer.setColorLevels", "thermostat.setHeatSetpoint", "thermostat.setHvacMode"
    cases = [
        ("Pump", {"on": "toggle"}, [("device.turnOn", {})]),
        ("Pump", {"on": False}, [("device.turnOff", {})]),
        ("Sconce", {"brightness": "+15"}, [("dimmer.setBrightness", {"value": 55})]),
        ("Sconce", {"brightness": "-5"}, [("dimmer.setBrightness", {"value": 50})]),
        ("Globe", {"kelvin": 4000}, [("device.turnOn", {}), (colour, {"whiteTemperature": 4000})]),
        ("Globe", {"color": "grey"}, [(colour, {"redLevel": 50.2, "greenLevel": 50.2, "blueLevel": 50.2})]),
        ("Globe", {"color": "#f00"}, [(colour, {"redLevel": 100, "greenLevel": 0, "blueLevel": 0})]),
        ("Shade", {"open": False}, [("dimmer.setBrightness", {"value": 0})]),
        ("Vent", {"speed": 20}, [("dimmer.setBrightness", {"value": 20})]),
        ("Stepped Fan", {"speed": 60}, [("speedcontrol.setSpeedLevel", {"value": 60})]),
        ("Radiator", {"target": 21.5}, [(heat, {"value": 21.5})]),
        ("Radiator", {"on": False}, [(mode, {"value": "indigo.kHvacMode.Off"})]),
        ("Heat Pump", {"target_heat": "+0.56"}, [(heat, {"value": 67})]),
        ("Heat Pump", {"fan": "on"}, [("thermostat.setFanMode", {"value": "indigo.kFanMode.AlwaysOn"})]),
        (
            "Heat Pump",
            {"mode": "cool", "target": 25},
            [(mode, {"value": "indigo.kHvacMode.Cool"}), ("thermostat.setCoolSetpoint", {"value": 77})],
        ),
        ("Board", {"output_2": True}, [("iodevice.setBinaryOutput", {"index": 1, "value": True})]),
        ("tariff", {"value": '{"a": true}'}, [("variable.updateValue", {"value": '{"a": true}'})]),
        ("tariff", {"value": ""}, [("variable.updateValue", {"value": ""})]),
        ("tariff", {"value": "21.50"}, [("variable.updateValue", {"value": "21.50"})]),
        ("On skylight", {"enabled": False}, [("trigger.enable", {"value": False})]),
        ("At seven", {"enabled": False}, [("schedule.enable", {"value": False})]),
    ]
    async with indigo_house(tmp_path, every_class()) as (sim, house):
        for target, state, commands in cases:
            result = await house.set(target, **state)
            assert (result["outcome"], sent(sim)) == ("confirmed", commands), (target, state)
        assert [each["name"] for each in (await house.call("find_entities", where="value > 21.4"))["entities"]] == [
            "tariff"
        ]


async def test_actions_drive_fans_sprinklers_and_whites(tmp_path):
    cases = [
        ("Stepped Fan", "set_step", {"step": 1}, ("speedcontrol.setSpeedIndex", {"value": 1}), "confirmed"),
        ("Stepped Fan", "faster", {"by": 3}, ("speedcontrol.setSpeedIndex", {"value": 3}), "confirmed"),
        ("Stepped Fan", "slower", {}, ("speedcontrol.setSpeedIndex", {"value": 2}), "confirmed"),
        ("Watering", "run_zone", {"zone": "beds"}, ("sprinkler.setActiveZone", {"index": 3}), "confirmed"),
        ("Watering", "run_zone", {"zone": 1, "minutes": 5}, ("sprinkler.run", {"schedule": [5, 0, 0]}), "confirmed"),
        ("Watering", "run_schedule", {"minutes": [9, 0, 4]}, ("sprinkler.run", {"schedule": [9, 0, 4]}), "sent"),
        ("Watering", "pause", {}, ("sprinkler.pause", {}), "confirmed"),
        ("Watering", "resume", {}, ("sprinkler.resume", {}), "confirmed"),
        ("Watering", "next_zone", {}, ("sprinkler.nextZone", {}), "sent"),
        ("Watering", "previous_zone", {}, ("sprinkler.previousZone", {}), "sent"),
        ("Watering", "stop", {}, ("sprinkler.stop", {}), "confirmed"),
        ("Globe", "set_white", {"white_2": 30}, ("dimmer.setColorLevels", {"whiteLevel2": 30}), "confirmed"),
        ("Deadbolt", "status_request", {}, ("device.statusRequest", {}), "sent"),
    ]
    async with indigo_house(tmp_path, every_class()) as (sim, house):
        for target, action, arguments, command, outcome in cases:
            result = await act(house, target, action, **arguments)
            assert (result["outcome"], sent(sim)) == (outcome, [command]), (target, action)
        for arguments, reason in [({"zone": "2"}, "disabled"), ({"zone": "3", "minutes": 11}, "10 minutes at most")]:
            with pytest.raises(ToolError, match=reason):
                await act(house, "Watering", "run_zone", **arguments)
        assert sim.commands == []


async def test_opening_needs_a_confirmation_and_shutting_does_not(tmp_path):
    async with indigo_house(tmp_path, every_class()) as (sim, house):
        for target, field, shut in [("Deadbolt", "locked", True), ("Roller Door", "open", False)]:
            await house.confirmed("set_state", targets=[target], state={field: not shut})
            assert (await house.set(target, **{field: shut}))["outcome"] == "confirmed"
            assert sent(sim) == [("device.unlock", {}), ("device.lock", {})]


async def test_one_fahrenheit_degree_more_than_66_is_67(tmp_path):
    async with indigo_house(tmp_path, every_class(), hub={"temperature_unit": "F"}) as (sim, house):
        await house.set("Heat Pump", target_heat="+1")
        assert sent(sim) == [("thermostat.setHeatSetpoint", {"value": 67})]


async def test_a_thermostats_unit_is_never_guessed(tmp_path):
    objects = [make.thermostat(at, name, unit="", heatSetpoint=66.0) for at, name in [(1, "Loft"), (2, "Den")]]
    async with indigo_house(tmp_path, objects, temperature_units={"2": "F"}) as (sim, house):
        assert (await house.state("Loft")).get("target") is None
        with pytest.raises(ToolError, match="temperature_units"):
            await house.set("Loft", target=20)
        assert sim.commands == []
        assert (await house.state("Den"))["target"] == 18.9
        sim.push(1, states={"setpointHeat.ui": "66 degF"})
        await shows(house, "Loft", target=18.9)


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({"batteryLevel": 0}, {"battery": 0}),
        ({"states": {"battery": "58"}}, {"battery": 58}),
        ({"states": {"battery": 0}}, {"battery": None}),
        ({"states": {"battery": 255}}, {"battery": None}),
        ({"batteryLevel": 1, "states": {"batteryLow": "True"}}, {"battery": None, "battery_low": True}),
        (
            {"states": {"temperature": 0.0, "temperatureUnit": "degC"}},
            {"temperature": None, "temperature_unit": "degC"},
        ),
        ({"states": {"temperature": "41", "temperature.ui": "41 °F"}}, {"temperature": 5}),
        ({"states": {"temperature": "0.0", "temperatureUnit": "C"}}, {"temperature": 0, "temperature_unit": "C"}),
        ({"states": {"dewPoint": 0, "pressure": 0, "count": 0}}, {"dew_point": None, "pressure": None, "count": 0}),
        ({"states": {"dewPoint": 41, "dewPoint.ui": "41 °F"}}, {"dew_point": 5}),
        ({"states": {"temperature": 41}}, {"state_temperature": 41}),
        ({"states": {"power": 1.2, "power.ui": "1.2 kW"}}, {"power": 1200}),
        ({"states": {"moving": True, "level": float("nan")}}, {"state_moving": True, "level": None}),
    ],
)
def test_a_plugins_states_are_not_taken_for_more_than_they_are(more, expected):
    assert state_of(make.device("", 1, "Thing", **more)) == expected


def test_a_lit_bulb_does_not_claim_the_colour_it_is_not_showing():
    state = state_of(make.bulb(1, "Bulb", brightness=50, states={"colorMode": "color_temp"}))
    assert (state["color"], state["kelvin"]) == (None, 2700)


_PERCENT, _DEGREES = st.floats(0, 100), st.floats(5, 90).map(lambda degrees: round(degrees, 1))
_READINGS = {
    "onState": st.booleans(), "enabled": st.just(True), "value": st.text(), "heatSetpoint": _DEGREES,
    "coolSetpoint": _DEGREES, "redLevel": _PERCENT, "greenLevel": _PERCENT, "whiteTemperature": st.integers(0, 9000),
    "hvacMode": st.sampled_from(["Off", "Heat", "Cool", "HeatCool", "ProgramCool"]).map("indigo.kHvacMode.".__add__),
    "activeZone": st.sampled_from([None, 1, 3]), "brightness": st.integers(0, 100), "speedLevel": st.integers(0, 100),
}  # fmt: skip


@pytest.mark.parametrize("sample", every_class(), ids=lambda raw: raw["name"])
@settings(max_examples=25)
@given(data=st.data(), unit=st.sampled_from("CF"))
def test_any_state_read_can_be_written_back_and_changes_nothing(sample, data, unit):
    raw, family = sample | {key: data.draw(_READINGS[key]) for key in _READINGS if key in sample}, family_of(sample)
    profile = profile_of(family, raw, CELSIUS._replace(unit=unit))
    state, _ = read(family, profile, raw)
    fields = {name: channel.field for name, channel in profile.channels.items() if channel.field}
    entity = Entity("mac", Device(key="1", name="It", kind=profile.kind, fields=fields), state, 0)
    entity.name, entity.available = "It", True

    intent = settle(entity, Intent(state), state)
    assert reads_as(entity, intent.state), "the hub would send something"
    if profile.kind == "climate":
        # It is sent all the same while the device is unavailable, and rounding must not move a setpoint then.
        house = House([raw], UTC)
        for message, parameters in encode(profile, raw, intent, state)[0]:
            house.command({"message": f"indigo.{message}", "objectId": raw["id"], "parameters": parameters})
        assert read(family, profile, house.objects[raw["id"]])[0] == state


async def test_a_deaf_sprinkler_confirms_nothing(tmp_path):
    async with indigo_house(tmp_path, every_class()) as (sim, house):
        sim.deaf.add(11)
        sim.push(11, activeZone=1)
        await shows(house, "Watering", zone=1)
        assert (await act(house, "Watering", "run_zone", zone=1, minutes=5))["outcome"] == "sent"
        sim.push(11, activeZone=None, pausedScheduleZone=1)
        await shows(house, "Watering", paused=True)
        adapter = house.hub.controllers["mac"].adapter
        entity = house.hub.registry.entities["mac.11"]
        assert not reads_as(entity, adapter.plan(entity, Intent(action="stop")).expect)


async def test_blanked_text_is_never_written_over_the_real_one(tmp_path):
    objects = [make.variable(1, "api_token", "s3cr3t-value"), make.variable(2, "feed", "http://host/s3cr3t-value")]
    async with indigo_house(tmp_path, objects) as (sim, house):
        shown = (await house.state("feed"))["value"]
        with pytest.raises(ToolError, match="overwrite"):
            await house.set("feed", value=f"{shown}/today")
        assert sim.commands == []
