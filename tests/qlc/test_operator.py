"""The person at QLC+'s own desk wins, and is never surprised by a light that comes on."""

import asyncio

import pytest

from adapters.qlc.protocol.websocket import API
from tests.qlc.rigs import act, button, cue_list, held, own, reads, slider, staged
from tests.support.house import ToolError
from tests.support.programs import eventually
from tests.support.qlc import FOREVER, chaser, dimmer, function, rgb, scene, smoke, version

LAMP = dimmer(0, "Lamp", 1) + scene(0, "Full", {0: [255]})


async def holds(house, channels):
    async def agrees():
        return await held(house) == channels

    await eventually(agrees)


async def test_a_light_that_is_switched_off_is_handed_back_to_the_flash_button_and_the_fader(tmp_path):
    async with staged(tmp_path, LAMP, button(0, "Bump", 0, "Flash") + slider(1, "Fader", 0)) as (qlc, house):
        await house.set("Lamp", brightness=20)
        await house.set("Lamp", on=False)
        changes = []
        house.hub.registry.changed.subscribe(changes.append)
        await holds(house, [])
        assert changes == [], "it must not read as lit while it is handed back"
        for message, value in (("0|255", 255), ("0|0", 0), ("1|200", 200), ("1|0", 0)):
            await qlc.tell(message)
            await qlc.shows(1, [value])


async def test_a_widget_takes_back_the_channels_that_it_drives_and_no_others(tmp_path):
    console = button(0, "Bump", 0, "Flash") + slider(1, "Fader", 0)
    async with staged(tmp_path, LAMP + dimmer(1, "Other", 2), console) as (qlc, house):
        await house.set("Other", brightness=40)
        for message, value in (("0|255", 255), ("1|200", 200), ("1|90", 90), ("1|0", 0)):
            await house.set("Lamp", brightness=20)
            await qlc.shows(1, [51, 102])
            await qlc.tell("0|0", message)
            await qlc.shows(1, [value, 102])
            await reads(house, "Lamp", brightness=round(value / 2.55))

        steps = [{"targets": ["Fader"], "state": {"value": 9}}, {"targets": ["Lamp"], "state": {"brightness": 20}}]
        await house.call("run_batch", steps=steps)
        await asyncio.sleep(0.4)
        assert qlc.dmx(1) == [51], "the hub's own move of the fader is not the operator's"


async def test_a_light_stays_off_while_a_scene_plays_or_fades_out_under_it(tmp_path):
    body = '<Speed FadeIn="0" FadeOut="1000" Duration="0"/><FixtureVal ID="0">0,255</FixtureVal>'
    async with staged(tmp_path, LAMP + function(1, "Slow", "Scene", body), slider(1, "Fader", 0)) as (qlc, house):
        await house.set("Fader", value=30)
        await act(house, "Slow")
        await qlc.shows(1, [255])
        await house.set("Lamp", on=False)
        await qlc.shows(1, [0])
        qlc.frames.clear()
        await qlc.tell("1|0")
        await reads(house, "Fader", value=0)
        await act(house, "Slow", "stop")
        await holds(house, [])
        assert qlc.seen(1) in ([], [[0]])


async def test_only_zeros_and_the_strobe_are_handed_back_so_the_colour_is_kept_and_smoke_stays_held(tmp_path):
    async with staged(tmp_path, own(0, "Spot", 1) + smoke(1, "Fog", 7)) as (qlc, house):
        await act(house, "Fog", "blackout")
        await house.set("Spot", color="blue", strobe=7, pan=0)
        await house.set("Spot", on=False)
        await holds(house, [1, 5, 7])
        await house.set("Spot", on=True)
        await qlc.shows(1, [0, 0, 20, 255, 25])


async def test_the_operators_go_takes_back_what_that_cue_drives(tmp_path):
    engine = LAMP + dimmer(1, "Other", 2) + scene(1, "Both", {0: [9], 1: [9]}) + chaser(2, "Act", [1, 0], hold=FOREVER)
    async with staged(tmp_path, engine, cue_list(0, "Cues", 2)) as (qlc, house):
        await qlc.tell("0|PLAY")
        await reads(house, "Cues", step=1)
        await house.call("set_state", targets=["Lamp", "Other"], state={"brightness": 20})
        await qlc.shows(1, [51, 51])
        await qlc.tell("0|NEXT")
        await qlc.shows(1, [255, 51])


async def test_a_slider_that_follows_its_channel_takes_nothing_back(tmp_path):
    console = slider(0, "Fader", 0).replace("<SliderMode", '<SliderMode Monitor="true"')
    engine = LAMP + scene(1, "Half", {0: [128]}) + chaser(2, "Pulse", [0, 1], hold=100)
    async with staged(tmp_path, engine, console) as (qlc, house):
        await act(house, "Pulse")
        await house.set("Lamp", brightness=20)
        await asyncio.sleep(1.5)
        await qlc.tell(f"{API}setFunctionStatus|2|0")
        await asyncio.sleep(0.5)
        assert qlc.dmx(1) == [51]
        await qlc.tell("0|200")
        await qlc.shows(1, [200])


async def test_a_slider_keeps_to_its_limits(tmp_path):
    console = slider(1, "Fader", 0).replace('HighLimit="255"', 'HighLimit="134"')
    async with staged(tmp_path, LAMP, console) as (qlc, house):
        with pytest.raises(ToolError, match="takes 0 to 134"):
            await house.set("Fader", value=255)
        assert (await house.set("Fader", value=134))["outcome"] == "confirmed"
        await qlc.shows(1, [134])


async def test_a_slider_in_design_mode_is_not_confirmed(tmp_path):
    if version() >= (5,):
        pytest.skip("QLC+ 5 has no design mode")
    async with staged(tmp_path, LAMP, slider(1, "Fader", 0)) as (qlc, house):
        await qlc.tell("QLC+CMD|opMode")
        result = await house.set("Fader", value=180)
        assert (result["outcome"], qlc.dmx(1)) == ("unconfirmed", [0])
        assert "design mode" in result["reason"]


async def test_widgets_without_an_id_are_known_and_guarded_by_what_they_drive(tmp_path):
    def unnumbered(name, function):
        return button(0, name, function).replace(' ID="0">', ">", 1)

    engine = rgb(0, "Wash", 1) + smoke(1, "Fog", 4) + scene(0, "Red", {0: [255]}) + scene(1, "Puff", {1: [99]})
    console = f'<Frame Caption="Left">{unnumbered("Same", 1)}</Frame>' + unnumbered("", 0) + unnumbered("Same", 0)
    async with staged(tmp_path, engine, console) as (qlc, house), house.assistant("guest") as guest:
        widgets = (await house.query("stage", "get_workspace"))["widgets"]
        [blank] = (each["id"] for each in widgets if each["name"] != "Same")
        assert (await guest.set(blank, on=True))["outcome"] == "confirmed"
        await qlc.shows(1, [255])
        allowed = 0
        for each in widgets:
            try:
                allowed += bool(await guest.set(each["id"], on=True))
            except ToolError as error:
                assert "admin scope" in str(error)
        assert allowed == (1 if version() >= (5,) else 2), "QLC+ 5 numbers namesakes in no known order"
        assert qlc.seen(4) == [[0]]
