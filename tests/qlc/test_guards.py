import pytest

from tests.qlc.rigs import act, button, cue_list, own, slider, staged
from tests.support.house import ToolError
from tests.support.qlc import chaser, collection, function, rgb, scene, smoke


async def test_a_write_token_cannot_start_smoke_by_any_means(tmp_path):
    engine = rgb(0, "Wash", 1) + smoke(1, "Fog", 4) + scene(0, "Puff", {1: [200]})
    engine += scene(1, "Clear", {0: [9, 9, 9], 1: [0]}) + chaser(2, "Loop", [1, 0]) + collection(3, "Nest", [2])
    engine += function(4, "Code", "Script", "<Command>wait%3A10s</Command>")
    console = button(0, "Key", 3) + slider(1, "Fader", 1) + cue_list(2, "Cues", 2)
    async with staged(tmp_path, engine, console) as (qlc, house), house.assistant("guest") as guest:
        attempts = [
            lambda: guest.set("Fog", on=True),
            lambda: guest.set("Fog", output=10),
            lambda: guest.set("Key", on=True),
            lambda: guest.set("Fader", value=9),
            lambda: act(guest, "Key", "press"),
            lambda: act(guest, "Cues", "next"),
            lambda: guest.manage("stage", "set_channels", values={"4": 1}),
            *(lambda name=name: act(guest, name) for name in ("Puff", "Loop", "Nest", "Cues", "Code")),
        ]
        for attempt in attempts:
            with pytest.raises(ToolError, match="needs the admin scope"):
                await attempt()
        assert (await act(guest, "Clear"))["outcome"] == "confirmed"
        await qlc.shows(1, [9, 9, 9, 0])
        assert qlc.seen(4) == [[0]]

        await house.confirmed("run_action", targets=["Puff"], action="activate")
        await qlc.shows(4, [200])
        assert (await guest.set("Fog", on=False))["outcome"] == "confirmed"
        await guest.set("Wash", color="red")
        await act(guest, "Clear")
        await qlc.shows(1, [9, 9, 9, 0])
        await house.confirmed("set_state", targets=["Fog"], state={"output": 20})
        await qlc.shows(4, [51])


async def test_all_lights_on_leaves_smoke_and_lasers_alone_and_off_does_not_start_a_sound_mode(tmp_path):
    async with staged(tmp_path, own(0, "Combo", 1) + smoke(1, "Fog", 5) + own(2, "Laser", 6)) as (qlc, house):
        await house.call("set_state", kind="light", state={"color": "red"})
        await qlc.shows(1, [255, 0, 0, 0, 0, 0])
        assert "confirm_token" in await house.call("set_state", targets=["Combo laser"], state={"on": True})

        assert (await house.set("stage.fixture-2", on=False))["outcome"] == "confirmed"
        await qlc.shows(6, [74])
        with pytest.raises(ToolError, match="does not say which channel starts it"):
            await house.set("stage.fixture-2", on=True)


async def test_zeroing_or_releasing_a_channel_is_guarded_where_that_starts_a_laser(tmp_path):
    engine = own(0, "Laser", 1) + own(1, "Party", 2) + scene(0, "Zero", {0: [0]}) + scene(1, "Show", {1: {2: 99}})
    async with staged(tmp_path, engine, slider(0, "Fader", 0)) as (qlc, house), house.assistant("guest") as guest:
        await house.confirmed("set_state", targets=["Fader"], state={"value": 74})
        with pytest.raises(ToolError, match="needs the admin scope"):
            await guest.set("Fader", value=0)
        await house.confirmed("run_action", targets=["Show"], action="activate")
        await guest.manage("stage", "set_channels", values={"4": 0})
        await act(guest, "stage.fixture-0", "blackout")
        await qlc.shows(1, [74, 0, 0, 0])
        attempts = [
            lambda: guest.manage("stage", "set_channels", values={"1": 0}),
            lambda: guest.manage("stage", "release_channels", target="stage.fixture-0"),
            lambda: act(guest, "Zero"),
            lambda: act(guest, "stage.fixture-1", "release"),
        ]
        for attempt in attempts:
            with pytest.raises(ToolError, match="needs the admin scope"):
                await attempt()
        assert (await guest.manage("stage", "blackout"))["outcome"] == "confirmed"
        assert qlc.dmx(1, 4) == [74, 0, 0, 0]
