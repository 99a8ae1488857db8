"""The commands that open the Indigo and Larnitech pages, run on the simulators."""

import re
import shlex
from pathlib import Path

import pytest

from adapters.indigo.simulator import IndigoSimulator
from adapters.larnitech.simulator import LarnitechSimulator, generate_home
from tests.cli.terminal import Terminal
from tests.support.house import write_config

SIMULATORS = {"indigo": IndigoSimulator, "larnitech": lambda: LarnitechSimulator(generate_home(20))}


@pytest.mark.parametrize("platform", SIMULATORS)
async def test_a_pages_first_commands_connect_a_controller(tmp_path, platform):
    page = (Path(__file__).parents[2] / f"docs/{platform}.md").read_text(encoding="utf-8")
    write_config(tmp_path, {})
    async with SIMULATORS[platform]() as sim:
        for line in re.findall(r"^lintel (controller .*)", page, re.M):
            words = shlex.split(re.sub(r"url=\S+", f"url={sim.table()['url']}", line))
            said = (await Terminal(tmp_path)(*words, typed=f"{sim.key}\n")).output
            assert "is online" in said
    assert words[1] == "test"
