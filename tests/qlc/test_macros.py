"""Channels that override a light's own: it is never confirmed while one does."""

from tests.qlc.rigs import act, own, reads, staged
from tests.support.qlc import scene


async def test_a_colour_clears_the_macro_that_a_scene_left_behind_and_undo_brings_it_back(tmp_path):
    engine = own(0, "Par", 1) + scene(0, "Congo", {0: {4: 200, 6: 77}})
    async with staged(tmp_path, engine) as (qlc, house):
        await house.set("Par", color="red")
        await act(house, "Congo")
        await qlc.shows(1, [255, 255, 0, 0, 200, 0, 77])
        await act(house, "Congo", "stop")
        await reads(house, "Par", on=True, color=None)

        assert (await house.set("Par", brightness=20))["outcome"] == "confirmed"
        await qlc.shows(1, before := [51, 255, 0, 0, 200, 0, 77])
        assert (await house.set("Par", color="red"))["outcome"] == "confirmed"
        await qlc.shows(1, [51, 255, 0, 0, 0, 0, 77])
        await house.call("undo")
        await qlc.shows(1, before)


async def test_what_a_macro_or_a_programme_may_light_reads_unknown_and_is_switched_off(tmp_path):
    async with staged(tmp_path, own(0, "Par", 1) + own(1, "Strip", 11)) as (qlc, house):
        await qlc.tell("CH|6|200", "CH|14|50")
        for name, channel in (("Par", 6), ("Strip", 14)):
            await reads(house, name, on=None, brightness=None)
            assert (await house.set(name, on=False))["outcome"] == "confirmed"
            await qlc.shows(channel, [0])


async def test_a_fixture_that_starts_dark_is_put_in_its_manual_mode(tmp_path):
    async with staged(tmp_path, own(0, "Moded", 1)) as (qlc, house):
        assert (await house.state("Moded"))["on"] is False
        assert (await house.set("Moded", color="blue"))["outcome"] == "confirmed"
        await qlc.shows(1, [0, 0, 255, 15])


async def test_every_head_turns_its_colour_wheel(tmp_path):
    async with staged(tmp_path, own(0, "Twin", 1)) as (qlc, house):
        assert (await house.set("Twin", color="blue"))["outcome"] == "confirmed"
        await qlc.shows(1, [255, 25, 25])
        await qlc.tell("CH|3|15")
        await reads(house, "Twin", on=True, color=None)


async def test_a_gobo_and_a_programme_that_a_laser_shares_are_named_and_left_alone(tmp_path):
    async with staged(tmp_path, own(0, "Flower", 1) + own(1, "Party", 11)) as (qlc, house):
        await qlc.tell("CH|2|15", "CH|13|99")
        await reads(house, "stage.fixture-1", on=None)
        for id, channel in (("stage.fixture-0", "Gobo"), ("stage.fixture-1", "Show")):
            result = await house.set(id, on=True)
            assert (result["outcome"], result["state"]["on"]) == ("unconfirmed", None)
            assert f"'{channel}' overrides" in result["reason"]
        await qlc.shows(1, [255, 15, *[0] * 8, 255, 0, 99])
        await house.set("Flower", gobo="Dots")
        await reads(house, "Flower", on=True)
        assert "'Show' overrides Party" in (await house.manage("stage", "blackout"))["reason"]


async def test_a_fade_and_a_duration_can_start_from_a_programme(tmp_path):
    async with staged(tmp_path, own(0, "Par", 1)) as (qlc, house):
        await qlc.tell("CH|6|200")
        await reads(house, "Par", on=None)
        await house.call("set_state", targets=["Par"], state={"color": "blue"}, duration=1)
        await qlc.shows(1, [255, 0, 0, 255, 0, 0])
        await qlc.shows(1, [0, 0, 0, 0, 0, 200])
        await house.call("set_state", targets=["Par"], state={"color": "red", "brightness": 20}, transition=0.3)
        await qlc.shows(1, [51, 255, 0, 0, 0, 0])


async def test_a_channel_that_also_resets_or_that_has_no_neutral_is_never_written(tmp_path):
    shown = {"stage.fixture-0-head-1": {"hidden": False}}
    async with staged(tmp_path, own(0, "Duo", 1) + own(1, "Showy", 11), entities=shown) as (qlc, house):
        await qlc.tell("CH|7|200", "CH|14|200")
        await reads(house, "Showy", on=None)
        for name in ("stage.fixture-0", "stage.fixture-0-head-1", "Showy"):
            assert (await house.set(name, on=False))["outcome"] == "unconfirmed"
        await qlc.shows(7, [200, *[0] * 6, 200])

        await qlc.tell("CH|7|15")
        await reads(house, "stage.fixture-0", on=False)
