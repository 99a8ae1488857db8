"""Every row of the type table, and what holds for all of them."""

import copy

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.larnitech.adapter import LarnitechAdapter
from adapters.larnitech.device import Site, Widget
from adapters.larnitech.device_types import TYPES, row_for
from adapters.larnitech.simulator.demo import HOUSE
from hub.errors import Refused
from hub.intent_normalising import settle, translate
from hub.model import Entity, Intent
from hub.values import shows
from tests.larnitech.samples import EVERY_TYPE, INTERNAL, OFF, UNDEFINED, WHOLE_HOUSE, A, device, heating, names, sent
from tests.support.house import ToolError, running_house
from tests.support.programs import eventually

ONE_OF_EACH_ROW = list({id(row_for(sample)): sample for sample in WHOLE_HOUSE}.values())
WORDS = "on off opened closed opening middle unknown heat cool auto dry low high Eco Comfort always-off manual playing"
VALUES = st.one_of(
    st.sampled_from([*WORDS.split(), "pause", "error", "undefined", "0xFC01", "0x0102030405060708090A0B0C0D"]),
    st.integers(0, 250).map(lambda step: round(step * 0.4, 1)),
    st.integers(-130, 130),
    st.sampled_from([None, True, 65535, 1e300, [], {}, {"0": {"typ": 1}}]),
    st.text(max_size=5),
)


@st.composite
def widgets(draw, sample):
    """The sample with any of its keys missing or holding anything at all."""
    record = copy.deepcopy(sample)
    widget = Widget(record, row_for(record), Site(unit=draw(st.sampled_from("CF"))))
    widget.status = record.pop("status")
    for key in draw(st.sets(st.sampled_from(sorted(widget.status)))):
        widget.status[key] = draw(VALUES)
    for key in draw(st.sets(st.sampled_from(sorted(widget.status)), max_size=1)):
        del widget.status[key]
    return widget


def entity_of(widget):
    report = widget.report()
    entity = Entity("villa", report.device, report.state, 0)
    entity.available, entity.name, entity.kind = report.available, report.device.name, report.device.kind
    return entity


def model(sample):
    return "/".join(filter(None, (sample["type"], sample.get("sub-type"))))


async def test_every_type_reads_as_its_kind_and_state(villa):
    assert {model(sample) for sample in WHOLE_HOUSE} | set(INTERNAL) >= TYPES.keys()
    _, house = await villa(*WHOLE_HOUSE)
    for index, (sample, kind, state) in enumerate(EVERY_TYPE, 1):
        entity = await house.call("get_entity", target=f"villa.1-{index}")
        assert (entity["kind"], entity["state"], entity["available"]) == (kind, state, True), model(sample)


@pytest.mark.parametrize("unit", ["C", "F"])
async def test_writing_back_the_whole_house_sends_nothing(villa, unit):
    sim, house = await villa(*WHOLE_HOUSE, hub={"temperature_unit": unit})
    writable = [entity for entity in house.hub.registry.entities.values() if entity.writable]
    outcomes = [(await house.set(entity.id, **entity.state))["outcome"] for entity in writable]
    assert len(outcomes) > 30
    assert set(outcomes) == {"unchanged"}
    assert sim.writes == []


@pytest.mark.parametrize("sample", ONE_OF_EACH_ROW, ids=model)
@settings(max_examples=20)
@given(data=st.data())
def test_any_state_that_is_read_fits_its_fields_and_can_be_written_back(sample, data):
    entity = entity_of(data.draw(widgets(sample)))
    for name, field in entity.device.fields.items():
        allowed = {"bool": (bool,), "number": (int, float)}.get(field.type, (str,))
        assert entity.state[name] is None or type(entity.state[name]) in allowed
    assert msgspec.json.decode(msgspec.json.encode(entity.state)) == entity.state
    known = {name: value for name, value in entity.state.items() if value is not None}
    if entity.writable and known and not entity.state.get("moving"):
        assert shows(entity, settle(entity, translate(entity, Intent(known)), entity.state).state)


@pytest.mark.parametrize("sample", [each for each in ONE_OF_EACH_ROW if row_for(each).write], ids=model)
@settings(max_examples=20)
@given(data=st.data())
def test_any_allowed_write_is_planned_or_refused_with_a_reason(sample, data):
    widget = data.draw(widgets(sample))
    entity, status = entity_of(widget), copy.deepcopy(widget.status)
    choices = {
        name: {
            "bool": st.booleans(),
            "number": st.integers(int(field.minimum or 0) + 1, int(field.maximum or 1)),
            "choice": st.sampled_from(field.choices or [""]),
        }.get(field.type, st.just("#ff8000"))
        for name, field in entity.device.fields.items()
        if field.writable
    }
    asked = data.draw(st.fixed_dictionaries({}, optional=choices))
    try:
        intent = settle(entity, Intent(asked), entity.state)
        steps = widget.row.write(widget, intent).steps if asked else ()
    except Refused as refusal:
        assert entity.name in str(refusal)
    else:
        assert steps or not asked or intent.state.items() <= entity.state.items()
        assert all(step.frame["addr"] == sample["addr"] and step.frame["status"] for step in steps)
    assert widget.status == status


async def test_internal_channels_are_hidden(villa):
    internal = [device(each, UNDEFINED, channel) for channel, each in enumerate(INTERNAL, 10)]
    unused, unplaced = device("lamp", OFF, 2, name="(пусто)", area="Setup"), device("lamp", OFF, name="", area="Setup")
    _, house = await villa(unplaced, unused, *internal)
    assert await names(house) == ["lamp 1:1"]
    assert (await house.call("get_entity", target=A))["area"] is None


async def test_unknown_type_is_read_only(villa):
    sim, house = await villa(device("hovercraft", OFF))
    with pytest.raises(ToolError, match="no field that can be set"):
        await house.set(A, on=True)
    assert sim.writes == []


async def test_temperatures_are_read_and_written_in_the_hubs_unit(villa):
    sim, house = await villa(heating(), hub={"temperature_unit": "F"})
    entity = await house.call("get_entity", target=A)
    assert (entity["state"]["temperature"], entity["state"]["target"]) == (68.9, 71.6)
    assert entity["fields"]["target"].items() >= {"unit": "°F", "minimum": 32, "maximum": 89.6}.items()
    assert (await house.set(A, target=75))["outcome"] == "confirmed"
    assert sent(sim) == [{"target": 23.9}]


async def test_project_file_gives_units_and_hides_system_channels_but_no_alarm(villa):
    def prepare(sim):
        sim.project = """<smart-house><area name="Den"><item addr="1:1" dim="l" vtype="uint" password="hunter2"/>
            <item addr="1:2" dim="TS"/><item addr="1:3" vtype="long"/>
            <item addr="1:4" system="yes"/><item addr="1:5" system="yes"/></area></smart-house>"""

    sensors = [device("virtual/sensor", {"state": -1.5}, channel) for channel in (1, 2, 3)]
    _, house = await villa(*sensors, device("lamp", OFF, 4), device("leak-sensor", {"state": "ok"}, 5), prepare=prepare)
    states = [await house.state(f"villa.1-{channel}") for channel in (1, 2, 3)]
    assert states == [{"value": 65152}, {"temperature": -1.5}, {"value": None}]
    entity = await house.call("get_entity", target=A)
    assert entity["fields"]["value"]["unit"] == "l"
    assert "hunter2" not in str(entity)
    assert await names(house) == ["Thing 1", "Thing 2", "Thing 3", "Thing 5"]


async def test_demo_house_is_alive(tmp_path, monkeypatch):
    monkeypatch.setattr("adapters.larnitech.simulator.demo.TICK", 0.01)
    async with (
        LarnitechAdapter.simulate(tmp_path) as table,
        running_house(tmp_path, {"larnitech": {"villa": table}}) as house,
    ):
        overview = await house.call("get_overview")
        assert sum(overview["kinds"].values()) == len(HOUSE)
        assert "other" not in overview["kinds"]
        first = await house.state("Heat Meter")

        async def counting():
            return (await house.state("Heat Meter"))["energy"] > first["energy"]

        assert await eventually(counting)


def test_reference_names_every_type_and_marks_every_claim():
    pages = {page.name: page.read_text(encoding="utf-8") for page in LarnitechAdapter.docs.iterdir()}
    assert [name for name in TYPES if f"`{name}`" not in pages["types.md"]] == []
    lines = [line for text in pages.values() for line in text.splitlines() if line.startswith("- ")]
    assert len(lines) > 80
    assert [line for line in lines if not line.endswith(("[confirmed]", "[unverified]"))] == []
