"""Every sub-type in Indigo's manual, and the Z-Wave classes that stand in for one."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.indigo.devices.catalogue import profile_of
from adapters.indigo.devices.profile import Locale
from adapters.indigo.devices.sub_types import is_known
from adapters.indigo.object_types import DEVICE
from adapters.indigo.simulator import objects as make
from tests.indigo.homes import indigo_house, sent
from tests.support.house import ToolError

RELAYS = {
    "Door Bell": "switch", "Door Controller": "switch/door", "Garage Controller": "switch/garage", "In-Line": "switch",
    "Lock": "lock", "Outlet": "switch/socket", "Plug-In": "switch/socket", "Siren": "switch/siren",
    "Switch": "switch",
}  # fmt: skip
DIMMERS = {
    "Blind": "cover/blind", "Bulb": "light", "Color Bulb": "light", "Color Dimmer": "light", "Dimmer": "light",
    "Fan": "fan", "In-Line": "light", "Outlet": "light", "Plug-In": "light", "Valve": "valve",
}  # fmt: skip
DETECTORS = {
    "Binary": "on", "CO": "carbon_monoxide", "Door/Window": "open", "Gas Leak": "gas", "Glass Break": "glass_break",
    "Motion": "motion", "Presence": "motion", "Smoke": "smoke", "Tamper": "tamper", "Vibration": "on",
    "Water Leak": "leak", "Zone": "on",
}  # fmt: skip
METERS = {
    "Analog": "value", "Humidity": "humidity", "Illuminance": "illuminance", "Pressure": "value",
    "Temperature": "temperature", "UV": "value", "Voltage": "value",
}  # fmt: skip


def profile(raw):
    return profile_of(DEVICE, raw, Locale("C", "C", {}, None))


def what(raw):
    return "/".join(filter(None, (profile(raw).kind, profile(raw).role)))


@pytest.mark.parametrize("suffix", ["", ",ui=Channel 2", ", ui=Left"])
@pytest.mark.parametrize("spell", [str, lambda name: name.replace(" ", "").replace("-", "").replace("/", "")])
def test_each_sub_type_is_read_as_what_it_is(spell, suffix):
    def each(names):
        assert all(is_known(spell(name) + suffix) for name in names)
        return {name: spell(name) + suffix for name in names}.items()

    assert {name: what(make.relay(1, "A", subType=said)) for name, said in each(RELAYS)} == RELAYS
    assert {name: what(make.dimmer(1, "A", subType=said)) for name, said in each(DIMMERS)} == DIMMERS
    detectors = {name: make.detector(1, "A", None, said) for name, said in each(DETECTORS)}
    meters = {name: make.meter(1, "A", None, 5, "", subType=said) for name, said in each(METERS)}
    assert {name: "".join(profile(raw).channels) for name, raw in (detectors | meters).items()} == DETECTORS | METERS


@pytest.mark.parametrize(
    ("raw", "meant"),
    [
        (make.relay(1, "A", subType="Switch,ui=Side Gate"), "switch/gate"),
        (make.relay(1, "A", subType="Switch,ui=Garage Light"), "switch"),
        (make.relay(1, "A", subType="Door Bell,ui=Front Door"), "switch"),
        (make.relay(1, "A", subType="Siren", supportsAllLightsOnOff=True), "switch/siren"),
        (make.dimmer(1, "A", subType="Dimmer,ui=Garage"), "light"),
        (make.dimmer(1, "A", subType="Valve,ui=Lamp"), "valve"),
        (make.dimmer(1, "A", globalProps={"com.indigodomo.indigoplugin.alexa": {"sub-type": "Valve"}}), "valve"),
        (make.relay(1, "A", deviceTypeId="zwLockType"), "lock"),
        (make.relay(1, "A", props={"zwClassIds": [4, 64, 3]}), "switch/door"),
        (make.relay(1, "A", props={"zwClassIds": [4, 64, 6]}), "switch/gate"),
        (make.dimmer(1, "A", props={"zwClassIds": [4, 64, 7]}), "cover/garage"),
        (make.relay(1, "A", props={"zwClassIds": [64, 16, 64]}), "switch"),
    ],
)
def test_a_label_or_a_z_wave_class_adds_caution_only(raw, meant):
    assert what(raw) == meant


@given(st.sampled_from(["Lock", "Door Controller", "Garage Controller"]), st.text() | st.sampled_from([*DIMMERS]))
def test_no_label_lifts_a_guard(sub_type, label):
    assert what(make.relay(1, "A", subType=f"{sub_type},ui={label}")) == RELAYS[sub_type]


def test_a_sensors_label_counts_only_where_its_sub_type_says_nothing():
    said = {"Motion,ui=Door": "motion", "Zone,ui=Back Door": "open", "Door Bell": "on"}
    assert {name: "".join(profile(make.detector(1, "A", None, name)).channels) for name in said} == said


async def test_lights_leave_a_valve_and_a_barrier_alone_and_a_bell_needs_no_confirmation(tmp_path):
    objects = [
        make.dimmer(1, "Sconce", "Yard"),
        make.dimmer(2, "Mixer", "Yard", subType="Valve"),
        make.relay(3, "GD00Z", "Yard", props={"zwClassIds": [4, 64, 7]}, supportsAllLightsOnOff=True),
        make.relay(4, "Chime", "Yard", subType="Door Bell"),
    ]
    async with indigo_house(tmp_path, objects) as (sim, house), house.assistant("guest") as guest:
        await guest.call("set_state", targets=["all lights"], state={"on": True})
        assert [each["objectId"] for each in sim.commands] == [1]
        with pytest.raises(ToolError, match="guarded"):
            await guest.set("GD00Z", on=True)
        assert (await guest.set("Chime", on=True))["outcome"] == "confirmed"
        sent(sim)
        assert (await guest.set("Mixer", position=30))["state"] == {"open": True, "position": 30}
        assert sent(sim) == [("dimmer.setBrightness", {"value": 30})]


async def test_all_heating_takes_in_a_thermostat_that_heats(tmp_path):
    objects = [make.thermostat(1, "Danfoss"), make.thermostat(2, "Daikin", supportsHeatSetpoint=False)]
    async with indigo_house(tmp_path, objects) as (_, house):
        reply = await house.call("set_state", targets=["all heating"], state={"target": 18})
        assert [(each["id"], each["outcome"]) for each in reply["results"]] == [("mac.1", "confirmed")]


async def test_starting_a_siren_is_guarded_and_stopping_it_is_not(tmp_path):
    objects = [make.relay(1, "Klaxon", subType="Siren"), make.relay(2, "Hooter", subType="Siren", onState=True)]
    async with indigo_house(tmp_path, objects) as (sim, house), house.assistant("guest") as guest:
        with pytest.raises(ToolError, match="guarded"):
            await guest.set("Klaxon", on=True)
        assert (await guest.set("Hooter", on=False))["outcome"] == "confirmed"
        assert [each["objectId"] for each in sim.commands] == [2]
