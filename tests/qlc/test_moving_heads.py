import pytest

from tests.qlc.rigs import act, own, reads, staged
from tests.support.house import ToolError
from tests.support.qlc import chaser, scene, version

HEAD = own(0, "Head", 1)
"""Pan and its fine channel, tilt, dimmer, gobo, speed."""


async def test_pan_tilt_and_gobo_are_fields_that_neither_light_a_head_nor_move_with_its_light(tmp_path):
    async with staged(tmp_path, HEAD) as (qlc, house):
        fields = (await house.call("get_entity", target="Head"))["fields"]
        assert fields["gobo"]["choices"] == ["Open", "Stars", "Leaves"]
        result = await house.set("Head", pan=25.002, tilt="40%", gobo="stars")
        assert result["outcome"] == "confirmed"
        assert result["state"] == {"on": False, "brightness": 0, "pan": 25.002, "tilt": 40, "gobo": "Stars"}
        await qlc.shows(1, [64, 1, 102, 0, 15, 0])
        qlc.frames.clear()

        await house.set("Head", on=True)
        await qlc.shows(4, [255])
        await house.call("apply_look", template="sunset", targets=["Head"])
        await act(house, "Head", "identify")
        await house.call("set_state", kind="light", state={"on": False})
        await house.manage("stage", "blackout")
        await qlc.shows(1, [64, 1, 102, 0, 15, 0])
        assert (qlc.seen(1, 3), qlc.seen(5)) == ([[64, 1, 102]], [[15]])

        await qlc.tell("CH|5|200")
        await reads(house, "Head", gobo=None)
        with pytest.raises(ToolError, match="takes one of Open, Stars, Leaves"):
            await house.set("Head", gobo="Stars shaking")


async def test_a_saved_scene_brings_a_head_back_to_the_very_same_place(tmp_path):
    async with staged(tmp_path, HEAD + scene(0, "Aim", {0: [70, 33, 90, 255, 25]})) as (qlc, house):
        await act(house, "Aim")
        await reads(house, "Head", gobo="Leaves")
        await house.call("save_scene", name="Kept", capture_targets=["Head"])
        await act(house, "Aim", "stop")
        await house.set("Head", pan=0, tilt=0, gobo="Open")
        await act(house, "Kept")
        await qlc.shows(1, [70, 33, 90, 255, 25])


async def test_a_fade_moves_a_dark_head_in_the_dark(tmp_path):
    async with staged(tmp_path, HEAD) as (qlc, house):
        await house.call("set_state", targets=["Head"], state={"pan": 100, "tilt": 50}, transition=1)
        await qlc.shows(1, [255, 255, 128, 0])
        pans = [coarse for [coarse] in qlc.seen(1)]
        assert pans == sorted(pans)
        assert len(pans) > 4
        assert qlc.seen(4) == [[0]]


async def test_speed_dials_and_xy_pads_appear_where_the_api_has_them(tmp_path):
    console = (
        '<XYPad Caption="Pad" ID="7"><Fixture ID="0" Head="0"/></XYPad><SpeedDial Caption="Pace" ID="0">'
        '<Time>60000</Time><Function FadeIn="0" FadeOut="0" Duration="6">2</Function></SpeedDial>'
    )
    engine = own(0, "Spot", 1, "Head") + scene(0, "Low", {0: {3: 9}}) + scene(1, "High", {0: {3: 99}})
    engine += chaser(2, "Pulse", [0, 1], 60_000)
    async with staged(tmp_path, engine, console) as (qlc, house):
        if version() < (5,):
            assert (await house.query("stage", "get_workspace"))["widgets"] == []
            return
        await house.set("Head", pan=10)
        assert (await house.set("Pad", pan=50, tilt=100))["outcome"] == "confirmed"
        await qlc.shows(1, [127, 255])
        await house.set("Head", pan=10)
        await qlc.tell("7|XYPAD|0|0")
        await qlc.shows(1, [0, 0])
        await reads(house, "Pad", pan=0, tilt=0)

        assert await house.state("Pace") == {"value": 60_000}
        assert (await house.set("Pace", value="100ms"))["outcome"] == "confirmed"
        await act(house, "Pulse")
        await qlc.shows(4, [99])
