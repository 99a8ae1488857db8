"""Undo and durations leave the rig as it was, and that includes who is driving each light."""

import pytest

from tests.qlc.rigs import act, held, own, reads, staged
from tests.support.house import ToolError
from tests.support.qlc import rgb, scene

RIG = rgb(0, "Wash", 1) + scene(0, "Blue", {0: [0, 0, 255]})


async def test_undo_of_a_scene_brings_back_the_light_that_it_covered(tmp_path):
    async with staged(tmp_path, RIG) as (qlc, house):
        await house.set("Wash", color="#00ff40")
        await act(house, "Blue")
        await qlc.shows(1, [0, 0, 255])
        assert (await house.call("undo"))["undone"]
        await qlc.shows(1, [0, 255, 64])
        assert await house.state("Blue") == {"running": False}


@pytest.mark.parametrize("duration", [None, 0.3], ids=["undo", "the end of a duration"])
async def test_a_light_goes_back_to_the_scene_that_it_followed(tmp_path, duration):
    async with staged(tmp_path, RIG) as (qlc, house):
        await act(house, "Blue")
        await reads(house, "Wash", on=True)
        await house.call("set_state", targets=["Wash"], state={"color": "red"}, duration=duration)
        if not duration:
            assert (await house.call("undo"))["undone"]
        await qlc.shows(1, [0, 0, 255])
        await act(house, "Blue", "stop")
        await qlc.shows(1, [0, 0, 0])


async def test_undo_of_a_colour_keeps_what_was_held_before_and_leaves_the_head_to_its_scene(tmp_path):
    async with staged(tmp_path, own(0, "Spot", 1) + scene(0, "Up", {0: {0: 70, 3: 200}})) as (qlc, house):
        await house.set("Spot", color="red")
        await act(house, "Up")
        await reads(house, "Spot", brightness=78)
        await house.set("Spot", color="blue", brightness=100)
        await house.call("undo")
        await qlc.shows(1, [70, 0, 20, 200, 15])
        assert await held(house) == [3, 5]

        for channels in ({"6": 9}, {"4": 300}, {"4": "9"}, [4]):
            with pytest.raises(ToolError, match="a light's own channels"):
                await act(house, "Spot", "release", channels=channels)
