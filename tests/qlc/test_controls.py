import pytest

from tests.qlc.rigs import act, button, cue_list, own, reads, slider, staged
from tests.support.house import ToolError
from tests.support.programs import eventually
from tests.support.qlc import FOREVER, chaser, collection, dimmer, function, group, rgb, scene

COLOURS = rgb(0, "Wash", 1) + scene(0, "Red", {0: [255, 0, 0]}) + scene(1, "Blue", {0: [0, 0, 255]})


async def test_every_type_of_function_is_an_entity_that_starts_and_stops(tmp_path):
    speed = '<Speed FadeIn="0" FadeOut="0" Duration="5000"/><RunOrder>Loop</RunOrder>'
    track = '<Track ID="0" Name="T" isMute="0"><ShowFunction ID="0" StartTime="0" Duration="60000"/></Track>'
    engine = COLOURS + own(1, "Spot", 11) + group(0, "Stage", [0]) + chaser(2, "Chase", [0, 1])
    engine += collection(3, "Set", [0]) + function(4, "Code", "Script", "<Command>wait%3A60s</Command>")
    engine += function(5, "Circle", "EFX", f"{speed}<Algorithm>Circle</Algorithm><Fixture><ID>1</ID></Fixture>")
    matrix = '<Algorithm Type="Plain"/><MonoColor>4294901760</MonoColor><FixtureGroup>0</FixtureGroup>'
    engine += function(6, "Grid", "RGBMatrix", speed + matrix) + function(7, "Timeline", "Show", track)
    engine += (
        f'<Function ID="8" Type="Sequence" Name="Steps" BoundScene="1">{speed}'
        '<Step Number="0" FadeIn="0" Hold="5000" FadeOut="0" Values="3">0:1,200</Step></Function>'
    )
    engine += function(9, "Tune", "Audio") + function(10, "Film", "Video")
    drives = {"Red": "Wash", "Chase": "Wash", "Set": "Wash", "Circle": "Spot", "Grid": "Wash", "Timeline": "Wash"}
    async with staged(tmp_path, engine) as (_, house):
        for name, fixture in (drives | {"Steps": "Wash", "Code": None}).items():
            assert (await act(house, name))["outcome"] == "confirmed", name
            entity = await house.call("get_entity", target=name)
            assert entity["state"] == {"running": True}
            assert [each["name"] for each in entity.get("relations", {}).get("drives", [{"name": None}])] == [fixture]
            assert (await act(house, name, "stop"))["outcome"] == "confirmed", name
        assert await house.state("Tune") == await house.state("Film") == {"running": False}


async def test_buttons_sliders_and_cue_lists(tmp_path):
    engine = COLOURS + dimmer(1, "Lamp", 4) + chaser(2, "Chase", [0, 1], hold=600_000)
    console = button(0, "Toggle", 0) + button(1, "Bump", 1, "Flash") + button(2, "Halt", action="StopAll")
    console += slider(3, "Fader", 1) + cue_list(4, "Cues", 2) + cue_list(5, "Swapped", 2, layout=1)
    async with staged(tmp_path, engine, console) as (qlc, house):
        await house.set("Wash", color="green")
        for name, values in {"Toggle": [255, 0, 0], "Bump": [0, 0, 255]}.items():
            assert (await house.set(name, on=True))["outcome"] == "confirmed"
            assert (await house.set(name, on=True))["outcome"] == "unchanged"
            await qlc.shows(1, values)
            assert (await house.set(name, on=False))["outcome"] == "confirmed"
            await qlc.shows(1, [0, 0, 0])
        await act(house, "Toggle", "press")
        await qlc.shows(1, [255, 0, 0])
        await act(house, "Halt", "press")
        await qlc.shows(1, [0, 0, 0])

        await house.set("Lamp", on=True)
        assert (await house.set("Fader", value=99))["outcome"] == "confirmed"
        await qlc.shows(4, [99])

        for name in ("Cues", "Swapped"):
            await act(house, name)
            assert (await act(house, name))["outcome"] == "confirmed"
            assert (await act(house, name, "go_to", step=2))["state"] == {
                "running": True,
                "step": 2,
                "cue": "Blue",
                "next_cue": "Red",
            }
            await qlc.shows(1, [0, 0, 255])
            await act(house, name, "previous")
            await qlc.shows(1, [255, 0, 0])
            await act(house, name, "next")
            await qlc.shows(1, [0, 0, 255])
            assert (await act(house, name, "stop"))["outcome"] == "confirmed"
            await qlc.shows(1, [0, 0, 0])


async def test_a_cue_list_names_its_cues_and_jumps_to_one_without_going_dark(tmp_path):
    engine = COLOURS + scene(2, "Secret", {0: [0, 255, 0]}) + chaser(3, "Act", [0, 1, 2, 0, 0], hold=FOREVER)
    engine = engine.replace('<Step Number="0"', '<Step Number="0" Note="House | half"')
    hidden = {"stage.function-2": {"hidden": True}}
    async with staged(tmp_path, engine, cue_list(0, "Cues", 3), entities=hidden) as (qlc, house):
        cues = (await house.call("get_entity", target="Cues"))["platform"]["cues"]
        assert cues == ["House | half", "Blue", "Cue 3", "Red", "Red"]
        result = await act(house, "Cues", "go_to", step="blue")
        assert result["state"] == {"running": True, "step": 2, "cue": "Blue", "next_cue": "Cue 3"}
        await qlc.shows(1, [0, 0, 255])
        qlc.frames.clear()
        result = await act(house, "Cues", "go_to", step=5)
        assert result["state"] == {"running": True, "step": 5, "cue": "Red", "next_cue": "House | half"}
        await qlc.shows(1, [255, 0, 0])
        assert [0, 0, 0] not in qlc.seen(1, 3)

        for step, reason in {6: "from 1 to 5", "Bleu": "Did you mean 'Blue'", "Red": "Cues 4, 5 are all"}.items():
            with pytest.raises(ToolError, match=reason):
                await act(house, "Cues", "go_to", step=step)
        await act(house, "Cues", "stop")
        await qlc.shows(1, [0, 0, 0])


async def test_what_the_operator_does_in_qlc_shows_in_the_hub(tmp_path):
    async with staged(tmp_path, COLOURS + dimmer(1, "Lamp", 4), button(0, "Key", 1) + slider(1, "Fader", 1)) as rig:
        qlc, house = rig
        await qlc.tell("0|255", "1|51")
        await reads(house, "Wash", on=True, color="#0000ff")
        await reads(house, "Blue", running=True)
        await reads(house, "Key", on=True)
        await reads(house, "Fader", value=51)
        await reads(house, "Lamp", brightness=20)

        await qlc.tell("0|255")
        await reads(house, "Blue", running=False)
        await qlc.tell("QLC+API|setFunctionStatus|0|1", "QLC+API|setFunctionStatus|1|1")
        await reads(house, "Wash", color="#ff00ff")
        assert await house.state("Key") == {"on": False}


async def test_a_light_that_was_set_stays_so_while_a_chaser_steps_on(tmp_path):
    async with staged(tmp_path, COLOURS + chaser(2, "Chase", [0, 1], hold=260)) as (qlc, house):
        await act(house, "Chase")
        await house.set("Wash", color="lime")
        await qlc.shows(1, [0, 255, 0])
        qlc.frames.clear()
        for step in ("Blue", "Red", "Blue"):
            await reads(house, step, running=True)
        assert qlc.seen(1, 3) in ([], [[0, 255, 0]])

        await act(house, "Wash", "release")
        await eventually(lambda: [255, 0, 0] in qlc.seen(1, 3) and [0, 0, 255] in qlc.seen(1, 3))


async def test_a_scene_ends_the_fade_of_its_light_when_it_starts_and_not_when_it_stops(tmp_path):
    async with staged(tmp_path, COLOURS) as (qlc, house):
        await house.call("set_state", targets=["Wash"], state={"color": "lime"}, transition=30)
        await act(house, "Red")
        await qlc.shows(1, [255, 0, 0])
        assert not house.hub.commands._effects.running

        await house.call("set_state", targets=["Wash"], state={"color": "lime"}, transition=1)
        await act(house, "Red", "stop")
        await qlc.shows(1, [0, 255, 0])
