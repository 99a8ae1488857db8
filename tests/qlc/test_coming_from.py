"""The counterparts in the "coming from" table that are the hub's own, on real DMX. The adapter's have their files."""

import re
from pathlib import Path

from tests.qlc.rigs import act, staged
from tests.support.programs import eventually
from tests.support.qlc import dimmer, rgb

RIG = rgb(0, "Left", 1) + rgb(1, "Right", 4) + dimmer(2, "Lamp", 7)


async def test_every_counterpart_in_the_table_exists(tmp_path):
    page = (Path(__file__).parents[2] / "docs/qlc.md").read_text()
    table = page.partition("## Coming from")[2].partition("\n## ")[0]
    named = {name for row in re.findall(r"^\|.*?\|(.*)", table, re.M) for name in re.findall(r"`(\w+)`", row)}
    async with staged(tmp_path, RIG) as (_, house):
        offered = {each.name for each in (await house.client.list_tools()).tools}
        offered |= {each.name for each in (await house.client.list_prompts()).prompts}
        for tool in ("query_platform", "manage_platform"):
            for controller in ("stage", "hub"):
                offered |= {each["name"] for each in (await house.call(tool, controller=controller))["operations"]}
    assert len(named) > 25
    assert named <= offered


async def test_groups_palettes_batches_scenes_and_cue_lists_drive_dmx(tmp_path):
    async with staged(tmp_path, RIG) as (qlc, house):
        await house.call("save_group", name="Pair", members=["Left", "Right"])
        await house.call("apply_look", palette={"Pair": "red"})
        await qlc.shows(1, [255, 0, 0, 255, 0, 0, 0])
        steps = [{"targets": ["Right"], "state": {"color": "blue"}}, {"targets": ["Lamp"], "state": {"brightness": 20}}]
        await house.call("run_batch", steps=steps)
        await house.call("save_scene", name="Kept", capture_targets=["Pair", "Lamp"])
        await house.call("apply_look", template="sunset", targets=["Pair", "Lamp"])
        assert (await house.state("Right"))["color"] != "#0000ff"

        cues = [{"at": 0, "targets": ["Pair", "Lamp"], "state": {"on": False}}, {"at": "0:00.500", "targets": ["Kept"]}]
        await house.call("save_sequence", name="Intro", steps=cues)
        await act(house, "Intro")
        await eventually(lambda: qlc.seen(1, 7)[-1] == [255, 0, 0, 0, 0, 255, 51] and [0] * 7 in qlc.seen(1, 7)[1:])
