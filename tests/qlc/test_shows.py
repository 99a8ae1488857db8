"""The manual's examples, and the hub's own sequences, on real DMX."""

import json
import re
import shlex
import tomllib
from pathlib import Path

from tests.qlc.rigs import DEFINITIONS, act, cue_list, own, staged
from tests.support.house import running_house
from tests.support.qlc import FOREVER, chaser, dimmer, rgb, running_qlc, scene, version

RED, BLUE, PINK = [255, 0, 0], [0, 0, 255], [255, 0, 80]
RIG = rgb(0, "Wash", 1) + scene(0, "Red", {0: RED}) + scene(1, "Blue", {0: BLUE}) + scene(2, "Pink", {0: PINK})


async def test_the_examples_in_the_manual(tmp_path):
    page = (Path(__file__).parents[2] / "docs/qlc.md").read_text(encoding="utf-8")
    *commands, (tool, edit) = re.findall(r"```json (\w+)\n(.*?)```", page, re.S)
    engine = RIG + own(1, "Head", 4, "Spot") + chaser(3, "Act", [1, 0], hold=FOREVER)
    effects = [(1, [102, 66, 0]), (1, BLUE), (4, [64, 0, 102, 0, 15]), (1, [255, 0, 255])]
    launch = re.search(rf"^qlcplus\S* (.*)# QLC\+ {version()[0]}$", page, re.M)[1]
    table = tomllib.loads(re.search(r"```toml\n(.*?)```", page, re.S)[1])["qlc"]["stage"]
    console = cue_list(0, "Cues", 3)
    async with (
        running_qlc(tmp_path, engine, console, definitions=DEFINITIONS, options=shlex.split(launch)) as qlc,
        running_house(qlc.folder, {"qlc": {"stage": table | {"url": qlc.url}}}) as house,
    ):
        for (name, arguments), effect in zip(commands, effects, strict=True):
            await house.call(name, **json.loads(arguments))
            await qlc.shows(*effect)
        assert (await house.confirmed(tool, **json.loads(edit)))["outcome"] == "confirmed"


async def test_a_service_runs_on_go_and_its_chase_never_sticks_at_magenta(tmp_path):
    async with staged(tmp_path, RIG + dimmer(1, "House", 4)) as (qlc, house):
        chase = [{"targets": [name], "hold": "300ms"} for name in ("Blue", "Pink")]
        await house.call("save_sequence", name="Swap", steps=chase, repeat="loop")
        steps = [
            {"at": "go", "name": "Doors", "targets": ["House"], "state": {"on": True}},
            {"at": "go", "name": "Song", "targets": ["Swap"]},
            {"at": "go", "name": "Reading", "targets": ["Red"]},
        ]
        await house.call("save_sequence", name="Service", steps=steps)
        await act(house, "Service", "next")
        await qlc.shows(1, [0, 0, 0, 255])
        await act(house, "Service", "next")
        for values in (BLUE, PINK, BLUE, PINK):
            await qlc.shows(1, values)
        assert (await act(house, "Service", "next"))["state"]["cue"] == "Reading"
        await qlc.shows(1, [*RED, 255])
        await act(house, "Service", "go_to", step="Song")
        await qlc.shows(1, BLUE)
