import pytest

from tests.support.house import ToolError
from tests.support.programs import eventually
from tests.support.villa import (
    BED_CEILING,
    BLIND,
    CEILING,
    HEATING,
    SCHEME,
    SOCKET,
    SPOTS,
    STRIP,
    THERMOMETER,
    addr,
    outcomes,
    written,
)


async def test_the_same_name_in_two_rooms_needs_the_area(home, villa):
    with pytest.raises(ToolError) as refusal:
        await home.set("Ceiling", on=True)
    assert {each["id"] for each in refusal.value.candidates} == {CEILING, BED_CEILING}

    await home.call("set_state", targets="Ceiling", area="bedroom", state={"on": True})
    assert written(villa) == [BED_CEILING]


@pytest.mark.parametrize("selectors", [{}, {"targets": [], "area": "", "kind": ""}, {"targets": [" "]}, {"area": " "}])
async def test_empty_selectors_never_mean_everything(home, villa, selectors):
    with pytest.raises(ToolError):
        await home.call("set_state", state={"on": True}, **selectors)
    assert villa.writes == []


@pytest.mark.parametrize("selectors", [{"targets": ["everything"]}, {"controller": "villa"}])
async def test_everything_off_leaves_sockets_locks_valves_pumps_heating_and_schemes_alone(home, villa, selectors):
    for each in (CEILING, SOCKET, SCHEME):
        villa.push(addr(each), {"state": "on"})
    await eventually(lambda: home.hub.registry.entities[SOCKET].state["on"])

    await home.call("set_state", state={"on": False}, **selectors)

    assert written(villa) == [CEILING]


async def test_opening_everything_in_a_room_leaves_its_gate_shut(home, villa):
    await home.call("set_state", area="Hall", state={"open": True})

    assert written(villa) == [BLIND]


async def test_one_of_many_does_what_it_can_and_says_what_it_left_out(home):
    reply = await home.call("set_state", area="Kitchen", kind="lights", state={"color": "blue", "brightness": 50})

    results = {result["id"]: result for result in reply["results"]}
    assert set(outcomes(reply).items()) == {(each, "confirmed") for each in (CEILING, SPOTS, STRIP)}
    assert results[STRIP]["reason"] is None
    assert results[SPOTS]["reason"] == "It has no color."
    assert results[CEILING]["state"] == {"on": True}


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"targets": [CEILING], "state": {"brightness": 50}}, "no writable field `brightness`"),
        ({"area": "Kitchen", "state": {"on": True, "brightnes": 5}}, "Did you mean 'brightness'"),
        ({"area": "Kitchn", "state": {"on": True}}, "Did you mean 'Kitchen'"),
        ({"targets": [THERMOMETER], "state": {"temperature": 30}}, "no field that can be set"),
        ({"targets": [CEILING], "state": {"on": "perhaps"}}, "takes true, false"),
        ({"targets": [CEILING], "state": {"on": None}}, "cannot be set to null"),
        ({"targets": [STRIP], "state": {"color": "blurple"}}, "CSS colour name"),
        ({"targets": [HEATING], "state": {"target": "70°F"}}, "takes a number in °C"),
        ({"targets": [BLIND], "state": {"open": True, "position": 0.0001, "x": 1}}, "no writable field `x`"),
        ({"targets": [CEILING], "state": {"on": True}, "delay": "soon"}, "not a duration"),
        ({"targets": [CEILING], "state": {"on": True}, "transtion": 2}, "Did you mean 'transition'"),
        ({"targets": [CEILING] * 1001, "state": {"on": True}}, "limit is 1000"),
        ({"targets": ["villa.9-9"], "state": {"on": True}}, "no entity with the id"),
    ],
)
async def test_bad_input_names_its_cause_and_moves_nothing(home, villa, arguments, complaint):
    with pytest.raises(ToolError, match=complaint):
        await home.call("set_state", **arguments)
    assert villa.writes == []
