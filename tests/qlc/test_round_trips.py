import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.qlc.files.fixture_definitions import Library
from adapters.qlc.fixtures.entities import declared, units_of
from adapters.qlc.settings import DeclaredFixture
from hub.values import agrees
from tests.qlc.rigs import DEFINITIONS, MODELS, button, own, slider, staged
from tests.support.qlc import scene, smoke

LIGHTS = [model for model in MODELS if model != "Laser"]


@pytest.fixture(scope="module")
def lights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("definitions")
    for name, xml in DEFINITIONS.items():
        (folder / name).write_text(xml)
    entries = (DeclaredFixture(name=model, address=1, manufacturer="Testing", model=model) for model in LIGHTS)
    units = (unit for entry in entries for unit in units_of(declared(entry, Library([folder]))))
    return [unit.driver for unit in units if unit.device.kind == "light"]


STATES = st.fixed_dictionaries(
    {"on": st.booleans()},
    optional={
        "brightness": st.floats(0.1, 100),
        "color": st.binary(min_size=3, max_size=3).map(lambda rgb: "#" + rgb.hex()),
        "kelvin": st.integers(1800, 10000),
        "strobe": st.floats(0, 20),
    },
)


@settings(max_examples=150)
@given(st.binary(min_size=8, max_size=8), st.lists(STATES, min_size=1, max_size=3))
def test_whatever_the_channels_were_a_light_reads_as_it_was_set(lights, start, states):
    for light in lights:
        values, look = dict(enumerate(start)), None
        for state in states:
            asked = {name: value for name, value in state.items() if name in light.fields}
            expected = light.nearest({name: asked[name] for name in asked if name != "kelvin" or "color" not in asked})
            sent, look = light.write(expected, values, look)
            assert all(0 <= value <= 255 for value in sent.values())
            values |= sent
            reading = light.state(values, look)
            if remaining := light.overriding(expected, values):
                assert reading["on"] is None
                assert {macro.name for macro in remaining} <= {"Gobo", "Show", "Control"}, "these are never written"
                continue
            assert all(agrees(light.fields[name], value, reading[name]) for name, value in expected.items())
            assert light.state(values, None)["on"] == expected["on"], "the channels alone must tell on from off"


async def test_any_state_that_is_read_can_be_written_back_and_changes_nothing(tmp_path):
    engine = "".join(own(id, model, 1 + id * 8) for id, model in enumerate(MODELS)) + smoke(50, "Fog", 110)
    console = button(0, "Key", 0) + slider(1, "Fader", 50)
    chance = random.Random(1)
    async with staged(tmp_path, engine + scene(0, "Look", {0: [1]}), console) as (qlc, house):
        for _ in range(6):
            values = [chance.choice([0, 1, 255, chance.randrange(256), chance.randrange(256)]) for _ in range(110)]
            await qlc.tell(*(f"CH|{number}|{value}" for number, value in enumerate(values, 1)))
            await qlc.shows(1, values)
            await house.query("stage", "get_channel_values")
            found = (await house.call("find_entities", controller="stage", limit=100))["entities"]
            for each in (each for each in found if each["kind"] != "scene"):
                assert (await house.set(each["id"], **each["state"]))["outcome"] == "unchanged", each
            assert (await house.query("stage", "get_channel_values"))["held"] == []
