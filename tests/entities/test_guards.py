from contextlib import closing

import pytest

from adapters.larnitech.simulator import LarnitechSimulator
from adapters.larnitech.simulator.sample_homes import record
from hub.entities.guarded_moves import is_guarded
from hub.entities.guarded_names import NameGuards, hazard_in
from hub.entities.naming import Naming
from hub.entities.registry import Registry
from hub.model import Action, Device, Field, Intent, Kind, Report, Role
from hub.store import Store
from tests.support.house import ToolError, running_house
from tests.support.villa import tables, written

DOOR, HAZER, LAMP = "villa.1-1", "villa.1-2", "villa.1-3"
HAZARDS = """Garage Door; GarageDoor; garage_door_2; Garage Opener; Gate; Side Gate Relay; Gate and Light;
    Front Door Lock; Hazer; Fog Machine; Smoke; Laser Light; Pyro 1; Garagentor; Hoftor; Haustür; Türöffner;
    Türschloss; Nebelmaschine;
    Portail; Porte de garage; Serrure; Machine à fumée; Portón; Puerta del garaje; Cerradura; Máquina de humo; Láser;
    Cancello; Porta garage; Serratura; Macchina del fumo; Garagedeur; Poort; Rookmachine; Vuurwerk; Brama garażowa;
    Furtka; Zamek; Wytwornica dymu; Ворота; Калитка; Входная дверь; Электрозамок; Дым-машина; Фейерверк; Хвіртка;
    Двері гаража; Лазер; Генератор диму; Garage Door Dry Contact; Gate Automation; Doorbell Unlock; Sidegate; Haupttor;
    Gartentür; Garage Pulse; Electric Strike; Smoke Machine Fan; Showlaser; Дымовая машина; Kalitka;
    Gate/Light; Licht / Hoftor"""
HARMLESS = """Garage Light; Gate Lamp; Garage; Front Door Lights; Door Spot; Door Bell; Doorbell; Gate Camera; Outdoor;
    Indoor Fountain; Gateway; Clock; Port 1; Monitor; Laser Printer; Smoke Detector; Garage Fan; Garagenlicht; Torlicht;
    Licht Haustür; Türklingel; Lumière portail; Luz puerta; Luce cancello; Lamp voordeur; Światło brama; Свет у ворот;
    Подсветка ворот; Освещение калитки; Світло біля воріт; Gate LED; Door Floodlight; Door Ceiling; Gate Lt;
    Hall Door Light; Block; Gate Posts; Above Door; Child Lock; Porte-serviettes; Garage Opener Light;
    Garage Motorhome; Gate Lamp 1/2; Door Light On/Off; Garage/Light"""


def relay(name):
    return Device(key="1", name=name, kind=Kind.LIGHT)


def test_names_that_guard_a_relay_and_names_that_do_not():
    assert [name for name in map(str.strip, HAZARDS.split(";")) if not hazard_in(name, relay(name))] == []
    assert [name for name in map(str.strip, HARMLESS.split(";")) if hazard_in(name, relay(name))] == []


def records(door="Garage Door"):
    return [
        record("1:1", "lamp", door, "Garage", {"state": "off"}),
        record("1:2", "dimmer-lamp", "Hazer", "Garage", {"state": "off", "level": 40}),
        record("1:3", "lamp", "Garage Light", "Garage", {"state": "off"}),
    ]


async def test_a_name_guards_a_relay_until_the_owner_says_otherwise(tmp_path):
    async with (
        LarnitechSimulator(records()) as sim,
        running_house(tmp_path, tables(sim)) as house,
        house.assistant("guest") as guest,
    ):
        await guest.call("set_state", targets=["all lights"], state={"on": True})
        for target in (DOOR, HAZER):
            with pytest.raises(ToolError, match=rf'name .* suggests .*kind = "light".*lintel guard {target} off'):
                await guest.set(target, on=True)
        with pytest.raises(ToolError, match="admin"):
            await guest.call("edit_entity", target=HAZER, sweep=True)
        await house.call("edit_entity", target=HAZER, sweep=True)
        await guest.call("set_state", targets=["everything"], state={"on": True})
        assert written(sim) == [LAMP]
        listed = (await guest.query("hub", "list_guarded"))["guarded"]
        assert {each["id"]: (each["why"], each["always"]) for each in listed} == {
            DOOR: ("name", True),
            HAZER: ("name", False),
        }

        await house.reconfigure(tables(sim, entities={DOOR: {"guarded": False}, HAZER: {"kind": "light"}}))
        await guest.call("set_state", targets=["all lights"], state={"on": True})
        assert written(sim) == [LAMP, HAZER]
        assert (await guest.set(DOOR, on=True))["outcome"] == "confirmed"


async def test_no_rename_lifts_the_guard(tmp_path):
    async def reason(house):
        return (await house.call("get_entity", target=DOOR))["guard"]["reason"]

    async with LarnitechSimulator(records()) as sim, running_house(tmp_path, tables(sim)) as house:
        await house.call("edit_entity", target=DOOR, name="Bench Lamp")
        assert await reason(house) == "the name 'Garage Door' suggests a door"
    async with (
        LarnitechSimulator(records("Bench Lamp")) as sim,
        running_house(tmp_path, tables(sim, entities={DOOR: {"name": "Work Light"}})) as house,
    ):
        assert await reason(house) == "its former name 'Garage Door' suggests a door"


FLAG = Field("bool", writable=True)
PANEL = {"kind": Kind.ALARM, "fields": {"mode": Field("choice", writable=True, choices=("disarmed", "away"))}}
SIREN = {"kind": Kind.SWITCH, "role": Role.SIREN, "fields": {"on": FLAG}}
LATCH = {"kind": Kind.LOCK, "fields": {"locked": FLAG}, "actions": {"open": Action()}}


@pytest.mark.parametrize(
    ("description", "guarded", "free"),
    [
        (PANEL, Intent({"mode": "disarmed"}), Intent({"mode": "away"})),
        (SIREN, Intent({"on": True}), Intent({"on": False})),
        (LATCH, Intent(action="open"), Intent({"locked": True})),
    ],
)
def test_only_the_unsafe_direction_is_guarded(description, guarded, free):
    entity = Registry(Naming()).report("home", Report(Device(key="1", name="It", **description)))

    assert (is_guarded(entity, guarded), is_guarded(entity, free)) == (True, False)


COVER = {"kind": Kind.COVER, "fields": {"open": FLAG}}
BUTTON = {"kind": Kind.BUTTON, "actions": {"press": Action()}}


@pytest.mark.parametrize(
    ("description", "names", "intent", "guarded"),
    [
        (COVER, ["Garage Door", "Garage", "Garagentor", "Side Gate"], Intent({"open": True}), True),
        (COVER, ["Garage Door", "Side Gate"], Intent({"open": False}), False),
        (COVER, ["Terrace Door", "Garage Blind", "Garage Window"], Intent({"open": True}), False),
        (BUTTON, ["Gate", "Open Door"], Intent(action="press"), True),
        (BUTTON, ["Door Bell", "Garage"], Intent(action="press"), False),
        ({"kind": Kind.SWITCH, "fields": {"on": FLAG}}, ["Garage Left", "Garage Relay 2"], Intent({"on": False}), True),
    ],
)
async def test_a_name_guards_covers_and_buttons_too(description, names, intent, guarded):
    with closing(Store(None)) as store:
        registry = Registry(Naming(name_guard=NameGuards(store)))
        for key, name in enumerate(names):
            entity = registry.report("home", Report(Device(key=str(key), name=name, **description)))
            assert is_guarded(entity, intent) is guarded, name
        await store.finish()
