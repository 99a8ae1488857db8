import asyncio

import pytest

from adapters.qlc.operations import workspace_reload
from tests.qlc.rigs import act, button, own, slider, staged, tables
from tests.support.house import ToolError, running_house
from tests.support.programs import eventually
from tests.support.qlc import chaser, function, group, rgb, running_qlc, scene, smoke, version

RIG = rgb(0, "Wash", 1) + own(1, "Spot", 4) + scene(0, "Red", {0: [255, 0, 0]}) + scene(3, "Blue", {0: [0, 0, 255]})


async def edit(house, operation, **arguments):
    reply = await house.confirmed("manage_platform", controller="stage", operation=operation, arguments=arguments)
    assert reply["outcome"] == "confirmed"
    return reply


async def test_scenes_are_created_captured_renamed_moved_copied_and_deleted(tmp_path):
    name = 'Ночь | "late" & <low>'
    async with staged(tmp_path, RIG, button(0, "Key", 0), allow_deletes=True) as (qlc, house):
        states, channels = {"Spot": {"color": "red", "brightness": "40%"}}, {"Spot": {"Pan": 60}}
        assert (await edit(house, "create_scene", name=name, states=states, channels=channels))["name"] == name
        await act(house, name)
        await house.set("Wash", color="yellow")
        await qlc.shows(1, look := [255, 255, 0, 60, 0, 20, 102, 15, 0])

        captured = await edit(house, "capture_scene", name="Kept", folder="Shows")
        assert [each["name"] for each in captured["stopped"]] == [name]
        await qlc.shows(1, [255, 255, 0, 0, 0, 0, 0])
        await edit(house, "duplicate_function", target="Kept", name="Copy")
        await edit(house, "rename_function", target="Copy", name="Finale")
        await edit(house, "move_function", target="Finale", folder="Shows/Winter")
        await edit(house, "delete_function", target="Kept")
        described = await house.query("stage", "describe_function", target="Finale")
        assert described["folder"] == "Shows/Winter"
        assert described["fixtures"][1]["channels"][0] == {"channel": 1, "name": "Pan", "role": "pan", "value": 60}
        with pytest.raises(ToolError, match="used by Key"):
            await house.manage("stage", "delete_function", target="Red")
        await house.set("Key", on=True)
        await qlc.shows(1, [255, 0, 0])

        await qlc.stop()
        await qlc.start()
        assert await qlc.tell("QLC+API|getFunctionsList") == [f"0|Red|3|Blue|4|{name}|6|Finale"]
        await qlc.tell("QLC+API|setFunctionStatus|6|1")
        await qlc.shows(1, look)


async def test_a_chaser_runs_with_the_timing_and_the_order_that_it_was_given(tmp_path):
    async with staged(tmp_path, RIG + chaser(4, "Old", [0, 3], hold=1500)) as (qlc, house):
        old = await house.query("stage", "describe_function", target="Old")
        assert [(step["name"], step["hold"]) for step in old["steps"]] == [("Red", 1.5), ("Blue", 1.5)]

        steps = ["Red", {"function": "Blue", "hold": "1h", "fade_in": 0.3}]
        await edit(house, "create_chaser", name="Swap", steps=steps, hold="300ms", run_order="single_shot")
        qlc.frames.clear()
        await act(house, "Swap")
        await qlc.shows(1, [0, 0, 255])
        assert [255, 0, 0] in qlc.seen(1, 3)
        assert len(qlc.seen(3)) > 3, "blue fades in"

        await edit(house, "update_chaser", target="Swap", direction="backward")
        described = await house.query("stage", "describe_function", target="Swap")
        assert (described["run_order"], described["direction"]) == ("single_shot", "backward")
        assert [(step["fade_in"], step["hold"]) for step in described["steps"]] == [(0, 0.3), (0.3, 3600)]
        await edit(house, "update_chaser", target="Old", steps=["Blue"], hold="1h")
        await act(house, "Old")
        await qlc.shows(1, [0, 0, 255])


async def test_an_edit_asks_first_and_keeps_a_backup_and_what_it_does_not_understand(tmp_path):
    strange = '<!-- keep me --><Future xmlns:x="urn:x" Caption="two&#10;lines"><x:Part Size="1">é</x:Part></Future>'
    async with staged(tmp_path, RIG + strange) as (qlc, house):
        before = qlc.workspace.read_bytes()
        asked = await house.manage("stage", "rename_function", target="Red", name="Rot")
        assert "drops unsaved edits" in str(asked)
        assert qlc.workspace.read_bytes() == before

        saved_meanwhile = before.replace(b"keep me", b"saved by QLC+")
        qlc.workspace.write_bytes(saved_meanwhile)
        reply = await house.call("confirm", token=asked["confirm_token"])
        assert (qlc.folder / "show.qxw.backups" / reply["backup"]).read_bytes() == saved_meanwhile
        assert qlc.workspace.read_bytes() == saved_meanwhile.replace(b'Name="Red"', b'Name="Rot"')


async def test_audio_trigger_crashes_a_reload(tmp_path):
    bar = '<VolumeBar Name="V" Type="1" MinThreshold="51" MaxThreshold="204" Divisor="1" Index="1000">'
    console = f'<AudioTriggers BarsNumber="5" ID="1">{bar}<DMXChannels>0,0</DMXChannels></VolumeBar></AudioTriggers>'
    async with staged(tmp_path, RIG, console) as (qlc, house):
        if version() < (5,):
            with pytest.raises(ToolError, match="audio trigger with a DMX bar"):
                await house.manage("stage", "rename_function", target="Red", name="Rot")
        else:
            await edit(house, "rename_function", target="Red", name="Rot")
        await act(house, "Blue")
        await qlc.shows(1, [0, 0, 255])


async def test_a_picture_beside_the_workspace_still_plays_after_an_edit(tmp_path):
    image = '<Algorithm Type="Image"><Filename>teal.ppm</Filename><Animation>Static</Animation></Algorithm>'
    matrix = function(5, "Picture", "RGBMatrix", f'<Speed Duration="500"/>{image}<FixtureGroup>0</FixtureGroup>')
    async with staged(tmp_path, rgb(0, "Wash", 1) + group(0, "Wall", [0]) + matrix) as (qlc, house):
        (qlc.folder / "teal.ppm").write_bytes(b"P6 1 1 255\n" + bytes([0, 90, 90]))
        await edit(house, "rename_function", target="Picture", name="Teal")
        await act(house, "Teal")
        await qlc.shows(1, [0, 90, 90])
        assert "<Filename>teal.ppm<" in qlc.workspace.read_text()


async def test_an_edit_that_qlc_does_not_survive_is_not_confirmed(tmp_path):
    async with staged(tmp_path, RIG) as (qlc, house):
        pages = house.hub.controllers["stage"].adapter._session.pages
        upload = pages.upload

        async def fatal(workspace):
            await upload(workspace)
            asyncio.get_running_loop().call_later(0.05, qlc.process.kill)

        pages.upload = fatal
        asked = await house.manage("stage", "rename_function", target="Red", name="Rot")
        with pytest.raises(ToolError, match=r"stopped answering.*the old one is"):
            await house.call("confirm", token=asked["confirm_token"])


async def test_what_is_switched_off_during_an_edit_stays_off(tmp_path):
    async with staged(tmp_path, RIG) as (qlc, house):
        session = house.hub.controllers["stage"].adapter._session
        upload, commands = session.pages.upload, []

        async def is_waiting():
            return any(job.changes for job in session.desk.jobs)

        async def slow(workspace):
            commands.append(asyncio.create_task(house.set("Wash", on=False)))
            await eventually(is_waiting)
            await upload(workspace)

        await house.set("Wash", color="red")
        session.pages.upload = slow
        await edit(house, "rename_function", target="Red", name="Rot")
        assert (await commands[0])["outcome"] == "confirmed"
        await qlc.shows(1, [0, 0, 0])


async def test_a_save_in_the_middle_of_an_edit_is_not_overwritten(tmp_path, monkeypatch):
    async with staged(tmp_path, RIG) as (qlc, house):
        theirs, rewrite = qlc.workspace.read_text() + "<!-- theirs -->", workspace_reload.rewrite
        monkeypatch.setattr(
            workspace_reload, "rewrite", lambda *given: qlc.workspace.write_text(theirs) and rewrite(*given)
        )
        with pytest.raises(ToolError, match="saved by something else meanwhile"):
            await edit(house, "rename_function", target="Red", name="Rot")
        assert qlc.workspace.read_text() == theirs
        assert await qlc.tell("QLC+API|getFunctionsList") == ["0|Red|3|Blue"]


async def test_a_bad_edit_is_refused_before_anyone_is_asked(tmp_path):
    engine = RIG + chaser(4, "Chase", [0]) + smoke(2, "Fog", 20)
    refusals = [
        ("create_scene", {"name": "red", "states": {"Wash": {"on": True}}}, "already a function called"),
        ("create_scene", {"name": "a\x01", "states": {"Wash": {"on": True}}}, "control characters"),
        ("create_scene", {"name": "New"}, "needs `states` or `channels`"),
        ("create_scene", {"name": "New", "states": {"Wsh": {"on": True}}}, "Did you mean 'Wash'"),
        ("create_scene", {"name": "New", "states": {"Wash": {"brightness": 300}}}, "takes 0 to 100"),
        ("create_scene", {"name": "New", "states": {"Wash": {"on": "toggle"}}}, "cannot be toggled"),
        ("create_scene", {"name": "New", "states": {"Wash": {}}}, "is empty"),
        ("create_scene", {"name": "New", "channels": {"Wash": {"4": 1}}}, "channels 1 to 3"),
        ("create_chaser", {"name": "New", "steps": ["Wash"]}, "is no function"),
        ("update_chaser", {"target": "Chase", "steps": ["Chase"]}, "would contain itself"),
        ("update_chaser", {"target": "Red", "run_order": "loop"}, "is no chaser"),
        ("delete_function", {"target": "Blue"}, "allow_deletes"),
    ]
    async with staged(tmp_path, engine, slider(0, "Smoke", 2, value=90)) as (_, house):
        for operation, arguments, reason in refusals:
            with pytest.raises(ToolError, match=reason):
                await house.manage("stage", operation, **arguments)
        assert "guarded move on Fog" in str(await house.manage("stage", "move_function", target="Red", folder="A"))


async def test_basic_authentication_and_a_user_who_may_not_load_a_workspace(tmp_path):
    users = {"desk": ("pässword-20", 20), "console": ("password-10", 10)}
    async with (
        running_qlc(tmp_path, rgb(0, "Wash", 1) + scene(0, "Red", {0: [255]}), users=users) as qlc,
        running_house(tmp_path, tables(qlc, username="desk", password="pässword-20")) as house,
    ):
        await house.set("Wash", color="blue")
        await qlc.shows(1, [0, 0, 255])
        before = qlc.workspace.read_bytes()
        with pytest.raises(ToolError, match="Only a user with access to everything"):
            await edit(house, "rename_function", target="Red", name="Rot")
        assert qlc.workspace.read_bytes() == before

        for login in ({}, {"username": "console", "password": "password-10"}):
            await house.reconfigure(tables(qlc, **login))

            async def refused():
                return "refused the login" in str(await house.call("get_overview"))

            await eventually(refused)
