import asyncio
import json
import random
from functools import partial

import pytest

from hub import tasks
from hub.errors import SetupError
from hub.variables import recalculation
from tests.support.house import ToolError, running_house
from tests.support.mqtt import Mosquitto, subscriber
from tests.support.programs import eventually
from tests.support.villa import BED_CEILING, CEILING, SPOTS, STRIP, THERMOMETER, WINDOW, tables


async def value(home, name):
    return (await home.state(name))["value"]


async def becomes(home, name, wanted):
    async def so():
        return await value(home, name) == wanted

    await eventually(so)


@pytest.mark.parametrize(
    ("given", "type", "first", "written", "read"),
    [
        ({"value": False}, "bool", False, "toggle", True),
        ({"value": "true"}, "bool", True, "off", False),
        ({"value": 0}, "number", 0, "+2", 2),
        ({"value": "-3.5", "unit": "kg"}, "number", -3.5, "4 kg", 4),
        ({"unit": "kWh"}, "number", None, 12.5, 12.5),
        ({"value": "007"}, "text", "007", "<b>{x}</b>", "<b>{x}</b>"),
        ({"choices": ["Home", "Away"]}, "choice", "Home", "away", "Away"),
        ({"choices": ["1", "true"], "value": "true"}, "choice", "true", 1, "1"),
    ],
)
async def test_a_variable_takes_its_type_from_its_value(home, given, type, first, written, read):
    saved = await home.call("save_variable", name="Thing", **given)

    assert (saved["id"], saved["type"], saved["value"]) == ("hub.variable-thing", type, first)
    assert (await home.set("Thing", value=written))["outcome"] == "confirmed"
    assert await value(home, "Thing") == read
    assert (await home.call("get_history", target="Thing"))["changes"][-1]["cause"] == "token:admin"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "give a `value`"),
        ({"value": "Out", "choices": ["Home", "Away"]}, "takes one of Home, Away"),
        ({"choices": ["Home", "home"]}, "twice"),
        ({"value": True, "unit": "W"}, "only a number"),
        ({"value": 1, "kind": "light"}, "selectors need a `formula`"),
        ({"value": 1, "area": "x" * 101}, "100 characters"),
        ({"value": 1, "formula": "count(on)"}, "either"),
        ({"formula": "mean(temperature"}, "at its end"),
        ({"formula": "median(temperature)"}, "Did you mean 'mean'"),
        ({"formula": "temperature * 2"}, "say whose"),
        ({"formula": "mean(temprature)"}, "Nothing in the selection has `temprature`"),
        ({"formula": '"Thermometer".temprature'}, "Did you mean 'temperature'"),
        ({"formula": '"Ceiling".on'}, "Ceiling"),
        ({"formula": "__import__('os').system('x')"}, "needs a function"),
        ({"name": "Kettle", "value": 1}, "already means something else"),
    ],
)
async def test_a_bad_variable_is_refused_and_changes_nothing(home, given, cause):
    with pytest.raises(ToolError, match=cause):
        await home.call("save_variable", **{"name": "Thing"} | given)

    assert (await home.call("find_entities", controller="hub"))["entities"] == []


async def test_values_and_formulas_survive_a_restart_and_a_rename(villa, tmp_path):
    async with running_house(tmp_path, tables(villa)) as home:
        await home.call("save_variable", name="Offset", value=1)
        await home.call("save_variable", name="Felt", formula='"Thermometer".temperature - "Offset".value')
        await home.set("Offset", value=2.5)
        await home.call("edit_entity", target=THERMOMETER, name="Probe")

    async with running_house(tmp_path, tables(villa)) as home:
        await becomes(home, "Felt", 17)
        villa.push("3:1", {"state": 21})
        await becomes(home, "Felt", 18.5)


async def test_saving_again_keeps_what_is_not_given(home):
    await home.call("save_variable", name="Mode", choices=["Home", "Away"], value="Away", area="Hall")

    assert (await home.call("save_variable", name="mode", choices=["Home", "Away", "Night"]))["value"] == "Away"
    assert (await home.call("save_variable", name="Mode", value="night"))["value"] == "Night"
    saved = await home.call("save_variable", name="Mode", choices=["Home", "Away"])
    assert (saved["value"], saved["area"]) == ("Home", "Hall")


async def test_a_formula_follows_its_selection_and_is_read_only(home, villa):
    saved = await home.call("save_variable", name="Lit", formula="count(on)", area="Kitchen", kind="light")
    await home.call("save_group", name="Pair", members=[CEILING, SPOTS])
    await home.call("set_state", targets=[CEILING, SPOTS, BED_CEILING], state={"on": True})

    assert (saved["value"], saved["area"]) == (0, "Kitchen")
    await becomes(home, "Lit", 2)
    await home.call("edit_entity", target=BED_CEILING, name="Reading Lamp", area="Kitchen")
    await becomes(home, "Lit", 3)
    with pytest.raises(ToolError, match="no field that can be set"):
        await home.set("Lit", value=9)


async def test_a_formula_for_a_floor_has_its_readings_unit_and_leaves_the_floor_alone(villa, tmp_path):
    async with running_house(tmp_path, tables(villa, areas={"Bedroom": {"floor": "Upstairs"}})) as home:
        saved = await home.call("save_variable", name="Warmth", formula="mean(temperature)", area="Upstairs")

        assert (saved["value"], saved["unit"], saved["area"]) == (19.5, "°C", None)


async def test_an_unknown_input_makes_it_unknown_unless_the_rest_decides(home, villa):
    for name, formula in (("Lit", "count(on)"), ("Some", "any(on)")):
        await home.call("save_variable", name=name, formula=formula, targets=[CEILING, SPOTS])
    villa.push("1:1", {"state": "undefined"})
    await becomes(home, "Lit", None)
    assert await value(home, "Some") is None

    await home.set(SPOTS, on=True)

    await becomes(home, "Some", True)
    assert await value(home, "Lit") is None


async def test_a_lost_input_is_a_problem_and_no_new_guess(home, villa):
    await home.call("save_variable", name="Glow", formula="max(brightness)", targets=["Spots", STRIP])
    del villa.records["1:2"]
    villa.records["1:4"]["name"] = "Spots"
    villa.drop_clients()

    async def reported():
        return f"'Spots' was {SPOTS}, which is gone" in json.dumps(await home.call("get_overview"))

    await eventually(reported)
    assert await value(home, "Glow") is None


async def test_a_cycle_is_refused_and_an_input_cannot_be_deleted(home):
    await home.call("save_variable", name="Base", value=1)
    await home.call("save_variable", name="Double", formula='"Base".value * 2')

    with pytest.raises(ToolError, match=r"depend on itself: (Base → Double → Base|Double → Base → Double)"):
        await home.call("save_variable", name="Base", formula='"Double".value')
    with pytest.raises(ToolError, match="used by Double"):
        await home.manage("hub", "delete_variable", target="Base")
    for name in ("Double", "Base"):
        await home.manage("hub", "delete_variable", target=name)
    assert (await home.call("find_entities", controller="hub"))["entities"] == []


async def test_a_formula_never_shows_a_value_from_half_its_inputs(home):
    await home.call("save_variable", name="Base", value=1)
    await home.call("save_variable", name="Gap", value=0)
    await home.call("save_variable", name="Copy", formula='"Base".value')
    await home.call("save_variable", name="Gap", formula='"Base".value - "Copy".value')

    await home.set("Base", value=5)
    await becomes(home, "Copy", 5)

    assert {each["to"] for each in (await home.call("get_history", target="Gap"))["changes"]} <= {0, None}


async def test_a_rule_fires_on_a_derived_variable(home, villa):
    await home.call("save_variable", name="Airing", formula="any(open)", targets=[WINDOW])
    await home.call(
        "save_rule", name="Air", when='"Airing".value', then=[{"targets": [CEILING], "state": {"on": True}}]
    )

    villa.push("3:3", {"state": "opened"})

    await eventually(lambda: villa.status("1:1")["state"] == "on")


async def test_a_rule_on_a_formula_sees_each_brief_pulse_and_none_that_never_was(home, villa):
    for name, formula in (("Some", "any(on)"), ("Both", "all(on)")):
        await home.call("save_variable", name=name, formula=formula, targets=[CEILING, SPOTS])
    await home.call("save_variable", name="Dark", formula='not "Some".value')
    await home.call(
        "save_rule", name="Up", when='"Some".value', then=[{"targets": [BED_CEILING], "state": {"on": True}}]
    )
    registry = home.hub.registry

    for lamp, on in ((CEILING, True), (CEILING, False), (SPOTS, True), (SPOTS, False)):
        registry.update(lamp, {**registry.entities[lamp].state, "on": on})
    await home.hub.variables.calculator.catch_up()

    async def seen(name):
        return [each["to"] for each in (await home.call("get_history", target=name))["changes"]]

    assert (await seen("Some"), await seen("Dark")) == ([False, True, False], [True, False, True])
    assert await seen("Both") == [False]
    await eventually(lambda: registry.entities[BED_CEILING].state["on"])


@pytest.mark.parametrize("seed", range(3))
async def test_under_any_changes_a_formula_ends_right_and_shows_every_turn_of_a_flag(home, monkeypatch, seed):
    monkeypatch.setattr(tasks, "MAX_TURN", 0)
    monkeypatch.setattr(recalculation, "MAX_REST", 0)
    formulas = {"Lit": f"{CEILING}.on", "Sum": f"{CEILING}.on + {THERMOMETER}.temperature"}
    ids = [(await home.call("save_variable", name=name, formula=formulas[name]))["id"] for name in formulas]
    registry, chance, turns, shown = home.hub.registry, random.Random(seed), [], []
    registry.changed.subscribe(lambda change: change.entity.id == ids[0] and shown.append(change.changed["value"]))
    lamp, thermometer = registry.entities[CEILING], registry.entities[THERMOMETER]

    for _ in range(90):
        if chance.random() < 0.4:
            turns.append(not lamp.state["on"])
            registry.update(CEILING, {**lamp.state, "on": turns[-1]})
        else:
            reading = {"temperature": chance.randint(0, 30)}
            registry.update(THERMOMETER, reading, available=chance.random() < 0.9, resync=chance.random() < 0.1)
        if chance.random() < 0.5:
            await asyncio.sleep(0)
    registry.update(THERMOMETER, thermometer.state)

    await eventually(lambda: shown == turns)
    await becomes(home, "Sum", lamp.state["on"] + thermometer.state["temperature"])


async def test_a_change_is_not_taken_for_something_found_on_connecting_just_before(home):
    await home.call("save_variable", name="Some", formula="any(on)", targets=[CEILING, SPOTS])
    registry = home.hub.registry

    registry.update(SPOTS, registry.entities[SPOTS].state, available=False, resync=True)
    registry.update(CEILING, {**registry.entities[CEILING].state, "on": True})
    await becomes(home, "Some", True)

    changes = (await home.call("get_history", target="Some"))["changes"]
    assert [(each["to"], each["cause"]) for each in changes[1:]] == [
        (None, "found on connecting"),
        (True, "outside the hub"),
    ]


async def test_only_its_author_or_an_admin_redefines_a_variable(home):
    await home.call("save_variable", name="Guests", value=False, area="Bedroom")
    async with home.assistant("helper") as helper, home.assistant("guest", areas=["bedroom"]) as guest:
        for who, cause in ((helper, "admin scope"), (guest, "whole house")):
            with pytest.raises(ToolError, match=cause):
                await who.call("save_variable", name="Guests", formula="any(on)")
            with pytest.raises(ToolError, match=cause):
                await who.manage("hub", "delete_variable", target="Guests")
            assert (await who.set("Guests", value="toggle"))["outcome"] == "confirmed"


async def test_parallel_creates_make_one(home):
    await asyncio.gather(*(home.call("save_variable", name="Count", value=number) for number in range(5)))

    assert len((await home.call("find_entities", controller="hub"))["entities"]) == 1


async def test_the_config_defines_variables_and_a_reload_keeps_their_values(villa, tmp_path):
    variables = {
        "Twice": {"formula": '"Тепло".value * 2'},
        "Тепло": {"formula": '"Thermometer".temperature'},
        "House mode": {"choices": ["home", "away"]},
    }
    async with running_house(tmp_path, tables(villa, variables=variables)) as home:
        await becomes(home, "Twice", 39)
        await home.set("hub.variable-house-mode", value="away")
        with pytest.raises(ToolError, match="The config defines"):
            await home.manage("hub", "delete_variable", target="Twice")

        await home.reconfigure(tables(villa))
        assert (await home.call("find_entities", controller="hub"))["entities"] == []
        await home.reconfigure(tables(villa, variables=variables))
        assert await value(home, "House mode") == "away"
        await becomes(home, "Twice", 39)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"a": {"formula": '"b".value'}, "b": {"formula": '"a".value + 1'}}, "depend on itself"),
        ({"a": {"formula": "sum(power"}}, r"variables\.a.*at its end"),
    ],
)
async def test_a_bad_variable_in_the_config_is_refused(villa, tmp_path, variables, cause):
    with pytest.raises(SetupError, match=cause):
        async with running_house(tmp_path, tables(villa, variables=variables)):
            pass


async def test_a_script_feeds_a_variable_by_mqtt_and_home_assistant_is_offered_it(villa, tmp_path):
    variables = {
        "Tank": {"unit": "l", "value": 10},
        "Mode": {"choices": ["home", "away"]},
        "Low": {"formula": '"Tank".value < 5'},
    }
    async with (
        Mosquitto(tmp_path) as broker,
        subscriber(broker.port) as bus,
        running_house(tmp_path, tables(villa, variables=variables, mqtt=broker.table(discovery=True))) as home,
    ):

        def offered():
            return {topic.split("/")[1] for topic in list(bus.latest) if "hub_variable" in topic}

        await eventually(lambda: offered() == {"number", "select", "binary_sensor"})
        for name, wanted in (("tank", -2.5), ("mode", "away")):
            assert (await bus.command(f"lintel/hub/variable-{name}", {"value": wanted}))["outcome"] == "confirmed"
            assert await value(home, name) == wanted
        await bus.sees("lintel/hub/variable-low/state", {"value": True})


async def test_a_value_that_could_not_be_stored_says_so(home, monkeypatch):
    await home.call("save_variable", name="Guests", value=0)
    monkeypatch.setattr(home.hub.store, "saved", partial(asyncio.sleep, 0, False))

    assert "may be lost in a restart" in (await home.set("Guests", value=2))["reason"]
