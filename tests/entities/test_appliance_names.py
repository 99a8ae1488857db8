"""A relay that its platform calls a lamp, but that is named as an appliance, is no light."""

from adapters.larnitech.simulator import LarnitechSimulator
from adapters.larnitech.simulator.sample_homes import record
from tests.support.house import running_house

APPLIANCES = [
    "Fridge", "GarageFreezer", "Boiler", "Boiler Room Pump", "Living Room Heater", "Poolpumpe", "Kühlschrank", "Router",
    "Chauffe-eau", "Lodówka", "Котёл", "Насос 2", "Washing machine", "Freezers", "Ceiling heater", "Heated floor",
    "Тёплый пол", "Fridge and Lights", "Fridge/Light", "Ceiling_Heater", "CeilingHeater 2", "Warm-floor",
    "Boiler_and_Lights", "Kitchen Fridge and Lights", "Garage Lights & Freezer", "Light1+Fridge", "Lights2/Freezer",
    "Freezer+GarageLights", "CeilingLight+Freezer", "Ceiling_Light/Boiler", "Ceiling Heater and Lights",
    "Ceiling Light and Freezer", "Garage Lights 2 & Freezer", "LED Strip + Aquarium Pump",
]  # fmt: skip
LIGHTS = [
    "Licht Ofen/Herd", "Stove_and_Hob_Lights_2", "Kitchen Light Hob/Oven",
    "Ceiling", "Fridge Light", "Boiler Room", "Pump House", "Oven spots", "Heizungsraum", "Aquariumlicht", "Boven",
    "Pumpkin", "Свет котёл", "Observer", "Ceiling by the boiler", "Oven and Hob Lights",
]  # fmt: skip


async def test_everything_off_and_all_lights_spare_it_until_the_owner_says_that_it_is_a_light(tmp_path):
    names = APPLIANCES + LIGHTS
    records = [record(f"1:{n}", "lamp", name, "Cellar", {"state": "on"}) for n, name in enumerate(names, 1)]
    records.append(record("2:1", "lamp", "Aquarium", "Cellar", {"state": "on"}))
    async with LarnitechSimulator(records) as sim:
        tables = {"larnitech": {"villa": sim.table(writes="on")}, "entities": {"villa.2-1": {"kind": "light"}}}
        async with running_house(tmp_path, tables) as house:
            for target in ("all lights", "everything"):
                reply = await house.call("set_state", targets=[target], state={"on": False})
                assert {each["name"] for each in reply["results"]} == {*LIGHTS, "Aquarium"}
            *named, rest = reply["left_out"]
            assert len(named) + rest["more"] == len(APPLIANCES)
            assert {each["name"] for each in named} <= set(APPLIANCES)
            assert (await house.set("Fridge", on=False))["outcome"] == "confirmed"
