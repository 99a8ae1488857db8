import asyncio

import pytest

from tests.support.house import ToolError, running_house
from tests.support.programs import eventually
from tests.support.villa import (
    BED_CEILING,
    CEILING,
    SOCKET,
    SPOTS,
    STRIP,
    outcomes,
    tables,
)


async def shared(home, name, **state):
    async def so():
        return state.items() <= (await home.state(name)).items()

    return await eventually(so)


async def test_a_group_is_set_like_any_entity_and_shows_what_its_members_share(home, villa):
    await home.call("save_group", name="Downstairs", members=["kitchen lights"], remove=[STRIP], add=[SOCKET])

    reply = await home.call("set_state", targets=["Downstairs"], state={"on": True})

    assert outcomes(reply) == dict.fromkeys((CEILING, SPOTS, SOCKET), "confirmed")
    await shared(home, "Downstairs", on=True)
    villa.push("1:1", {"state": "off"})
    await shared(home, "Downstairs", on=None)


async def test_a_groups_state_written_back_changes_nothing(home, villa):
    await home.call("save_group", name="Mixed", members=[CEILING, SPOTS, STRIP, BED_CEILING])
    for lit in ([], [CEILING], [SPOTS, STRIP, BED_CEILING]):
        for each in lit:
            await home.set(each, on=True)
        await asyncio.sleep(0.05)
        villa.writes.clear()

        reply = await home.call("set_state", targets=["Mixed"], state=await home.state("Mixed"))

        assert set(outcomes(reply).values()) == {"unchanged"}
        assert villa.writes == []


async def test_a_toggle_takes_a_mixed_group_one_way(home, villa):
    await home.call("save_group", name="Pair", members=[CEILING, SOCKET])
    await home.set(CEILING, on=True)

    assert outcomes(await home.call("run_action", targets=["Pair"], action="toggle")) == {
        CEILING: "confirmed",
        SOCKET: "unchanged",
    }


async def test_a_group_cannot_contain_itself_or_be_deleted_while_in_use(home):
    await home.call("save_group", name="Inner", members=[CEILING])
    await home.call("save_group", name="Outer", members=["Inner"])

    with pytest.raises(ToolError, match="contain itself"):
        await home.call("save_group", name="Inner", add=["Outer"])
    with pytest.raises(ToolError, match="used by Outer"):
        await home.manage("hub", "delete_saved", target="Inner")


async def test_a_captured_scene_survives_a_restart_and_restores_the_look(villa, tmp_path):
    async with running_house(tmp_path, tables(villa)) as home:
        await home.set(STRIP, color="red", brightness=20)
        await home.call("save_scene", name="Cosy", capture_targets=["kitchen lights"])
        await home.call("set_state", area="Kitchen", kind="light", state={"brightness": 100, "color": "lime"})

    async with running_house(tmp_path, tables(villa)) as home:
        await home.call("set_state", targets=["Cosy"], state={"on": True})
        assert await home.state(STRIP) == {"on": True, "brightness": 20, "color": "#ff0000"}
    assert [villa.status(each)["state"] for each in ("1:1", "1:2")] == ["off", "off"]


async def test_a_scene_for_a_while_puts_back_only_what_it_changed(home, villa):
    await home.set(CEILING, on=True)
    steps = [{"targets": [CEILING, SOCKET], "state": {"on": False}}, {"targets": [SPOTS], "state": {"brightness": 10}}]
    await home.call("save_scene", name="Movie", steps=steps)

    await home.call("run_action", targets=["Movie"], duration=0.4)

    await eventually(lambda: len(villa.writes) == 5)
    assert [villa.status(each)["state"] for each in ("1:1", "1:2", "1:5")] == ["on", "off", "off"]


async def test_scenes_are_renamed_duplicated_described_and_deleted(home, villa):
    saved = await home.call("save_scene", name="One", steps=[{"targets": [SPOTS], "state": {"brightness": 30}}])
    assert (await home.manage("hub", "rename_saved", target="One", name="Uno"))["id"] == saved["id"]
    await home.manage("hub", "duplicate_saved", target="Uno", name="Due")
    await home.manage("hub", "delete_saved", target="Uno")

    [move] = (await home.query("hub", "describe_saved", target="Due"))["moves"]
    assert move == {"id": SPOTS, "name": "Spots", "does": {"state": {"brightness": 30}}}
    assert [each["name"] for each in (await home.call("find_entities", controller="hub"))["entities"]] == ["Due"]
    assert villa.writes == []


async def test_a_member_that_is_gone_is_reported_and_the_rest_still_run(home, villa):
    await home.call("save_scene", name="Tea", steps=[{"targets": [CEILING, SOCKET], "state": {"on": True}}])
    del villa.records["1:5"]
    villa.drop_clients()
    await eventually(lambda: SOCKET not in home.hub.registry.entities)

    assert outcomes(await home.call("run_action", targets=["Tea"])) == {CEILING: "confirmed", SOCKET: "failed"}


async def test_a_template_uses_what_each_light_can_do_and_touches_nothing_else(home, villa):
    reply = await home.call("apply_look", template="Party", area="Kitchen")

    assert outcomes(reply) == dict.fromkeys((CEILING, SPOTS, STRIP), "confirmed")
    assert villa.status("1:2")["level"] == 100
    assert villa.status("1:3")["hue"] != 0


async def test_a_palette_gives_each_target_its_colour(home):
    await home.call("apply_look", palette={"Strip": 2700, BED_CEILING: "red"})

    red, _, blue = bytes.fromhex((await home.state(STRIP))["color"][1:])
    assert red > blue > 0
    assert (await home.state(BED_CEILING))["on"]


@pytest.mark.parametrize("name", ["Kettle", "Kitchen Lights"])
async def test_a_group_cannot_capture_the_name_of_a_device_or_a_phrase(home, name):
    with pytest.raises(ToolError) as refusal:
        await home.call("save_group", name=name, members=[BED_CEILING])

    assert {each["id"] for each in refusal.value.candidates} & {SOCKET, SPOTS}


async def test_later_steps_of_a_scene_add_to_earlier_ones(home):
    steps = [{"targets": "kitchen lights", "state": {"brightness": 10}}, {"targets": STRIP, "state": {"color": "lime"}}]
    await home.call("save_scene", name="Green", steps=steps)

    await home.call("run_action", targets=["Green"])

    assert (await home.state(STRIP))["brightness"] == 10
    assert (await home.state(STRIP))["color"] != "#ff0000"


async def test_a_groups_history_names_the_command(home):
    await home.call("save_group", name="Pair", members=[CEILING, SOCKET])
    await home.call("set_state", targets=["Pair"], state={"on": True})
    await shared(home, "Pair", on=True)

    assert (await home.call("get_history", target="Pair", field="on"))["changes"][-1]["cause"] == "token:admin"


async def test_a_group_says_whether_its_members_disagree(home):
    await home.call("save_group", name="Pair", members=[CEILING, SOCKET])
    await shared(home, "Pair", on=False, mixed=False)

    await home.set(CEILING, on=True)

    await shared(home, "Pair", on=None, mixed=True)


async def test_parallel_calls_make_one_group_with_every_member(home):
    members = [CEILING, SPOTS, STRIP, BED_CEILING, SOCKET]

    await asyncio.gather(*(home.call("save_group", name="Party", add=[each]) for each in members))

    described = await home.query("hub", "describe_saved", target="Party")
    assert sorted(each["id"] for each in described["members"]) == members
    assert len((await home.call("find_entities", controller="hub"))["entities"]) == 1


async def test_a_steps_where_is_tested_each_time_that_it_runs(home, villa):
    await home.call("save_group", name="Dimmers", members=[SPOTS, STRIP])
    await home.call(
        "save_scene", name="Softer", steps=[{"targets": "Dimmers", "where": "on", "state": {"brightness": 10}}]
    )
    assert (await home.call("run_action", targets=["Softer"]))["results"] == []
    await home.set(SPOTS, on=True)

    assert outcomes(await home.call("run_action", targets=["Softer"])) == {SPOTS: "confirmed"}
    with pytest.raises(ToolError, match="`onn`, which none"):
        await home.call("save_scene", name="Slip", steps=[{"targets": SPOTS, "where": "onn", "state": {"on": False}}])


async def test_a_look_is_narrowed_by_controller_exclude_and_where(home):
    await home.call("set_state", targets=[SPOTS, STRIP, BED_CEILING], state={"on": True})

    reply = await home.call(
        "apply_look", template="night", controller="villa", exclude=["Bedroom", "Strip"], where="on"
    )

    assert outcomes(reply) == {SPOTS: "confirmed"}


async def test_an_area_of_any_length_is_not_stored(home):
    await home.call("save_group", name="Pair", members=[CEILING, SOCKET])

    with pytest.raises(ToolError, match="100 characters"):
        await home.manage("hub", "rename_saved", target="Pair", name="Pair", area="x" * 101)


async def test_a_room_token_has_snapshots_of_its_own_and_learns_no_other_names(home):
    for name in ("Evening", "Affair"):
        await home.manage("hub", "save_snapshot", name=name)

    async with home.assistant("guest", areas=["bedroom"]) as guest:
        await guest.manage("hub", "save_snapshot", name="Evening")
        assert [each["name"] for each in (await guest.query("hub", "list_snapshots"))["snapshots"]] == ["Evening"]
        for operation in ("restore_snapshot", "delete_snapshot"):
            with pytest.raises(ToolError, match="no snapshot 'Affai'") as refusal:
                await guest.manage("hub", operation, name="Affai")
            assert "Affair" not in str(refusal.value)
        await guest.manage("hub", "delete_snapshot", name="Evening")

    assert len((await home.query("hub", "list_snapshots"))["snapshots"]) == 2


async def test_a_scenes_history_shows_who_ran_it(home):
    await home.call("save_scene", name="Tea", steps=[{"targets": [SOCKET], "state": {"on": True}}])
    await home.call("run_action", targets=["Tea"], preview=True)
    await home.call("run_action", targets=["Tea"])

    changes = (await home.call("get_history", target="Tea"))["changes"]
    assert [(each["to"], each["cause"]) for each in changes] == [("activated", "token:admin")]
