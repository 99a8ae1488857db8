import pytest

from tests.qlc.rigs import act, own, reads, staged, tables
from tests.support.house import ToolError, running_house
from tests.support.programs import eventually
from tests.support.qlc import dimmer, fixture, group, rgb, running_qlc, scene, smoke

ADDRESSES = {"Rgbw": 11, "Hex": 21, "Tunable": 31, "Cmy": 41, "Spot": 51, "Fine": 61, "Hsv": 71, "Shared": 81}
LOOKS = [
    ("Rgbw", {"color": "#ff8000", "brightness": "50%"}, [128, 255, 128, 0, 0, 0]),
    ("Rgbw", {"brightness": "+30"}, [204, 255, 128, 0, 0, 0]),
    ("Rgbw", {"color": "white"}, [204, 0, 0, 0, 255, 0]),
    ("Rgbw", {"color": "warm"}, [204, 255, 121, 0, 132, 0]),
    ("Rgbw", {"strobe": 20}, [204, 255, 121, 0, 132, 255]),
    ("Rgbw", {"color": "blue"}, [204, 0, 0, 255, 0, 255]),
    ("Rgbw", {"strobe": "off"}, [204, 0, 0, 255, 0, 0]),
    ("Rgbw", {"color": "black"}, [0, 0, 0, 0, 0, 0]),
    ("Rgbw", {"strobe": 1}, [204, 0, 0, 255, 0, 1]),
    ("Hex", {"color": "#ff7e00", "brightness": 40}, [0, 0, 0, 0, 102, 0]),
    ("Hex", {"color": "#8000ff", "brightness": 100}, [128, 0, 255, 0, 0, 0]),
    ("Hex", {"kelvin": 1800}, [0, 0, 0, 0, 255, 0]),
    ("Hex", {"kelvin": 10000}, [0, 20, 67, 255, 0, 0]),
    ("Tunable", {"color": "warm"}, [255, 0]),
    ("Tunable", {"kelvin": 3815, "brightness": 20}, [51, 51]),
    ("Tunable", {"kelvin": 10000}, [0, 51]),
    ("Cmy", {"color": "red"}, [255, 0, 255, 255, 0]),
    ("Cmy", {"on": False}, [0, 0, 255, 255, 0]),
    ("Spot", {"color": "#2020e0", "brightness": 60}, [0, 0, 20, 153, 25, 0]),
    ("Spot", {"strobe": 7}, [0, 0, 90, 153, 25, 0]),
    ("Spot", {"strobe": 20}, [0, 0, 140, 153, 25, 0]),
    ("Spot", {"color": "cool", "strobe": 0}, [0, 0, 20, 153, 0, 0]),
    ("Fine", {"brightness": 1}, [2, 143]),
    ("Hsv", {"color": "blue"}, [170, 255, 255]),
    ("Shared", {"on": True}, [110]),
    ("Shared", {"on": False}, [0]),
]


async def test_each_kind_of_fixture_gets_brightness_colour_white_and_strobe_by_its_channels_roles(tmp_path):
    engine = "".join(own(id, model, address) for id, (model, address) in enumerate(ADDRESSES.items()))
    async with staged(tmp_path, engine) as (qlc, house):
        for model, state, values in LOOKS:
            result = await house.set(model, **state)
            assert result["outcome"] == "confirmed", (model, state)
            await qlc.shows(ADDRESSES[model], values)
            assert (await house.set(model, **result["state"]))["outcome"] == "unchanged", (model, result)
        assert (await house.set("Tunable", kelvin=9000))["reason"] == "Its nearest kelvin is 6500."
        assert (await house.set("Spot", color="lime"))["reason"] == "Its nearest color is #ffffff."
        assert (await house.state("Spot"))["color"] == "#ffffff"


async def test_a_colour_change_leaves_pan_tilt_and_mode_to_the_scene_that_set_them(tmp_path):
    async with staged(tmp_path, own(0, "Spot", 1) + scene(0, "Aim", {0: {0: 70, 1: 90, 5: 33}})) as (qlc, house):
        await house.set("Spot", color="red")
        await act(house, "Aim")
        await qlc.shows(1, [70, 90, 20, 255, 15, 33])
        await house.set("Spot", color="blue")
        await qlc.shows(1, [70, 90, 20, 255, 25, 33])
        assert (await house.query("stage", "get_channel_values", count=6))["held"] == [3, 4, 5]


async def test_a_fade_never_passes_through_the_reset_or_the_lamp_switch(tmp_path):
    async with staged(tmp_path, own(0, "Shared", 1) + own(1, "Spot", 2)) as (qlc, house):
        await house.call("set_state", targets=["Shared", "Spot"], state={"brightness": 100}, transition=0.6)
        await qlc.shows(1, [110, 0, 0, 20, 255])
        levels = [level for [level] in qlc.seen(1) if level]
        assert levels == sorted(levels)
        assert len(levels) > 3
        assert {value for [value] in qlc.seen(4)} <= {0, 20}


async def test_packs_panels_heads_universes_and_areas(tmp_path):
    panel = fixture(1, "Panel", 5, 6, "RGBPanel", "GRB")
    engine = dimmer(0, "Pack", 1, 4) + panel + own(2, "Bar", 11) + rgb(7, "Far", 510, universe=2)
    engine += group(0, "Everything", [0, 1, 2, 7]) + group(1, "Garden", [7])
    shown = {"stage.fixture-2-head-2": {"hidden": False}}
    async with staged(tmp_path, engine, universes=2, entities=shown) as (qlc, house):
        found = (await house.call("find_entities", kind="light"))["entities"]
        names = {"Pack 1", "Pack 2", "Pack 3", "Pack 4", "Panel", "Bar", "Bar head 2", "Far"}
        assert {each["name"] for each in found} == names
        await house.set("Pack 3", brightness=20)
        await house.set("Panel", color="red")
        await house.set("Bar", color="red", brightness=40)
        await house.call("set_state", area="Garden", kind="light", state={"color": "blue"})
        await qlc.shows(1, [0, 0, 51, 0, 0, 255, 0, 0, 255, 0, 102, 255, 0, 0, 255, 0, 0])
        await qlc.shows(510, [0, 0, 255], universe=2)

        assert (await house.set("Bar head 2", color="blue", brightness=100))["outcome"] == "confirmed"
        await qlc.shows(11, [255, 102, 0, 0, 0, 0, 255])


async def test_a_light_comes_back_with_its_last_colour_after_a_restart_that_moves_nothing(tmp_path):
    engine = rgb(0, "Wash", 1) + rgb(1, "Cove", 4) + scene(0, "Green", {1: [0, 255, 0]})
    async with running_qlc(tmp_path, engine) as qlc:
        async with running_house(tmp_path, tables(qlc)) as house:
            await house.set("Wash", color="#ff8000", brightness=40)
            await house.set("Wash", on=False)
            await house.set("Cove", kelvin=1800)
            await qlc.shows(1, [0, 0, 0, 255, 126, 0])
        qlc.frames.clear()
        async with running_house(tmp_path, tables(qlc)) as house:
            assert (await house.state("Cove"))["kelvin"] == 1800
            assert qlc.seen(1, 6) in ([], [[0, 0, 0, 255, 126, 0]])
            await house.set("Wash", on=True)
            await act(house, "Green")
            await qlc.shows(1, [102, 51, 0, 0, 255, 0])


async def test_the_sweep_and_identify_put_back_a_held_look_a_scene_and_an_operators_fader(tmp_path):
    engine = rgb(0, "Held", 1) + rgb(1, "Played", 4) + rgb(2, "Desk", 7) + scene(0, "Teal", {1: [0, 90, 90]})
    async with staged(tmp_path, engine) as (qlc, house):
        await house.set("Held", color="#ff00ff", brightness=20)
        await act(house, "Teal")
        await qlc.tell("CH|8|77")
        await reads(house, "Desk", on=True)
        await qlc.shows(1, before := [51, 0, 51, 0, 90, 90, 0, 77, 0])
        qlc.frames.clear()
        await house.call("run_action", targets=["Held", "Played"], action="sweep")
        await act(house, "Desk", "identify")
        await qlc.shows(1, [0, 0, 255, 0, 0, 255])
        await qlc.shows(1, before)
        primaries = [[255, 0, 0], [0, 255, 0], [0, 0, 255]]
        assert [each for each in qlc.seen(1, 3) if each in primaries] == primaries
        assert qlc.seen(7, 3).count([255, 255, 255]) >= 2

        await act(house, "Teal", "stop")
        await qlc.shows(1, [51, 0, 51, 0, 0, 0, 0, 77, 0])


async def test_a_blackout_ends_fades_and_smoke_spares_position_and_can_be_released(tmp_path):
    engine = own(0, "Spot", 1) + rgb(1, "Wash", 7) + smoke(2, "Fog", 10) + dimmer(3, "Lamp", 1, universe=2)
    engine += scene(0, "Show", {0: [70, 90, 20, 255], 2: [100], 3: [200]})
    async with staged(tmp_path, engine, universes=2) as (qlc, house):
        await house.confirmed("run_action", targets=["Show"], action="activate")
        await qlc.shows(1, [200], universe=2)
        assert (await act(house, "Lamp", "blackout"))["outcome"] == "confirmed"
        await qlc.shows(1, [0], universe=2)
        await house.call("set_state", targets=["Wash"], state={"brightness": 100}, transition=20)
        await eventually(lambda: qlc.dmx(7) != [0])

        async with house.assistant("guest") as guest:
            assert (await guest.manage("stage", "blackout"))["outcome"] == "confirmed"
            await qlc.shows(1, dark := [70, 90, 20, 0, 0, 0, 0, 0, 0, 0])
            assert not house.hub.commands._effects.running
            with pytest.raises(ToolError, match="guarded move on Fog"):
                await guest.manage("stage", "release_channels")
            await guest.manage("stage", "release_channels", target="Lamp")
        await qlc.shows(1, [200], universe=2)
        assert qlc.dmx(1, 10) == dark


async def test_raw_channels_go_by_number_or_name_and_never_reach_a_hidden_fixture(tmp_path):
    engine = own(0, "Spot", 11) + rgb(1, "Private", 1) + scene(0, "Both", {0: {0: 5}, 1: [9, 9, 9]})
    async with staged(tmp_path, engine, entities={"stage.fixture-1": {"hidden": True}}) as (qlc, house):
        await house.manage("stage", "set_channels", target="Spot", values={"pan": 10, "2": 20})
        assert (await house.manage("stage", "set_channels", values={"400": 7}))["outcome"] == "confirmed"
        await qlc.shows(11, [10, 20])
        await qlc.shows(400, [7])
        with pytest.raises(ToolError, match=r"1\.2 cannot be set"):
            await house.manage("stage", "set_channels", values={"2": 7})

        snapshot = await house.query("stage", "get_channel_values")
        assert snapshot["values"][:12] == [None, None, None, 0, 0, 0, 0, 0, 0, 0, 10, 20]
        assert snapshot["held"] == [11, 12, 400]
        pan, _, shutter, *_ = (await house.query("stage", "get_fixture_channels", target="Spot"))["channels"]
        assert (pan["role"], pan["value"], pan["held"]) == ("pan", 10, True)
        assert "200-220 Reset" in shutter["ranges"]
        replies = [
            await house.query("stage", "get_workspace"),
            await house.query("stage", "describe_function", target="Both"),
            await house.call("get_entity", target="Both"),
            (await house.client.read_resource("lintel://workspace/stage")).contents[0].text,
        ]
        for reply in map(str, replies):
            assert "Spot" in reply
            assert "Private" not in reply
            assert "fixture-1" not in reply
