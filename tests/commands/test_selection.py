import pytest

from tests.support.house import ToolError
from tests.support.programs import eventually
from tests.support.villa import (
    BED_CEILING,
    BLIND,
    CEILING,
    HEATING,
    LOCK,
    SCHEME,
    SOCKET,
    SPOTS,
    STRIP,
    THERMOMETER,
    WINDOW,
    addr,
    outcomes,
    tables,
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


async def moved(home, state=None, **selector):
    reply = await home.call("set_state", state=state or {"on": True}, preview=True, **selector)
    return sorted(each["id"] for each in reply["preview"])


async def test_a_sweep_says_what_it_passed_over_and_follows_the_sweep_label(home, villa):
    reply = await home.call("set_state", area="Kitchen", state={"on": True})
    assert SOCKET not in written(villa)
    assert {each["name"]: each["reason"] for each in reply["left_out"]} == {
        "Kettle": "a switch or socket without sweep = true",
        "Circulator": "a pump",
        "Radiator": "heating or cooling",
    }

    assert await moved(home, {"target": 19}, area="Kitchen") == [HEATING]

    await home.call("edit_entity", target=SOCKET, sweep=True)
    await home.call("edit_entity", target=STRIP, sweep=False)
    await home.call("edit_entity", target=STRIP, notes="Lights the aquarium")
    assert await moved(home, area="Kitchen") == [CEILING, SPOTS, SOCKET]

    await home.call("edit_entity", target=STRIP, clear=["sweep"])
    assert STRIP in await moved(home, area="Kitchen")


async def test_sweep_false_spares_an_entity_unless_it_or_its_tag_or_its_group_is_named(home):
    await home.call("edit_entity", target=STRIP, sweep=False, tags=["fish tank"])
    await home.call("save_group", name="Glow", members=[SPOTS, STRIP])

    for selector in ({"targets": "all lights"}, {"targets": "kitchen lights"}, {"kind": "light"}):
        reply = await home.call("set_state", state={"on": True}, **selector)
        assert STRIP not in outcomes(reply)
        assert reply["left_out"] == [{"id": STRIP, "name": "Strip", "reason": "marked sweep = false"}]
    for selector in (
        {"targets": ["all lights", "Strip"]},
        {"tag": "Fish Tank"},
        {"targets": "everything", "tag": "fish tank"},
        {"targets": "all fish tank lights"},
        {"targets": "Glow"},
        {"targets": "Glow", "exclude": SPOTS},
    ):
        assert STRIP in await moved(home, **selector), selector


async def test_a_sweep_that_passes_over_all_that_could_do_it_says_why(home):
    with pytest.raises(ToolError, match="in a sweep") as refusal:
        await home.set("everything", locked=False)
    assert [(each["id"], each["reason"]) for each in refusal.value.candidates] == [(LOCK, "guarded")]


async def test_a_group_that_is_saved_from_a_phrase_says_what_it_left_out(home):
    await home.call("edit_entity", target=STRIP, sweep=False)

    reply = await home.call("save_group", name="Glow", members=["kitchen lights"])

    assert reply["left_out"] == [{"id": STRIP, "name": "Strip", "reason": "marked sweep = false"}]
    assert "left_out" not in await home.call("save_group", name="Glow", members=["kitchen lights", STRIP])


async def test_exclude_takes_out_areas_names_and_a_groups_members(home):
    await home.call("save_group", name="Glow", members=[SPOTS, STRIP])

    assert await moved(home, targets=["all lights"], exclude=["bedroom"]) == [CEILING, SPOTS, STRIP]
    assert await moved(home, targets="all lights", exclude="the kitchen") == [BED_CEILING]
    assert await moved(home, kind="light", exclude="Ceiling") == [SPOTS, STRIP]
    assert await moved(home, targets="kitchen lights", exclude="Glow") == [CEILING]
    assert await moved(home, targets="Glow", exclude="Strip") == [SPOTS]
    assert await moved(home, targets=["everything", SOCKET], exclude="lights") == [SOCKET]


@pytest.mark.parametrize(
    ("selector", "complaint"),
    [
        ({"targets": "all lights except the bedroom"}, "in `exclude`"),
        ({"targets": "alle Lichter außer Küche"}, "in `exclude`"),
        ({"targets": "lights that are on"}, "use `where`"),
        ({"targets": "all lights", "exclude": "bedrom"}, "matches nothing"),
        ({"targets": "all lights", "exclude": "Hall"}, "matches nothing"),
        ({"targets": "all lights", "exclude": " "}, "matches nothing"),
        ({"targets": SCHEME, "exclude": "Hall"}, "as a whole"),
        ({"targets": "all lights", "where": "on ="}, "needs a value"),
    ],
)
async def test_a_selection_that_cannot_be_kept_to_moves_nothing(home, villa, selector, complaint):
    with pytest.raises(ToolError, match=complaint):
        await home.call("set_state", state={"on": True}, **selector)
    assert villa.writes == []


async def test_where_dims_only_what_is_on(home, villa):
    dim = {"targets": ["all lights"], "where": "on = true", "state": {"brightness": 10}}
    assert (await home.call("set_state", **dim))["results"] == []

    await home.set(SPOTS, on=True)
    assert outcomes(await home.call("run_batch", steps=[dim])) == {SPOTS: "confirmed"}


async def test_only_what_can_do_the_move_competes_for_a_name(home, villa):
    for lock in ("Front Door", "Front Door Lock"):
        await home.reconfigure(tables(villa, entities={WINDOW: {"name": "Front Door"}, LOCK: {"name": lock}}))

        assert await moved(home, {"locked": True}, targets="the front door") == [LOCK]
        assert await moved(home, {"locked": True}, targets="Front Door") == [LOCK]


async def test_a_device_cannot_be_moved_in_with_its_namesake(home):
    with pytest.raises(ToolError, match="already means something else in that area"):
        await home.call("edit_entity", target=BED_CEILING, area="Kitchen")

    assert (await home.call("edit_entity", target=BED_CEILING, area="Kitchen", name="Dome"))["area"] == "Kitchen"
