import re
import tomllib
from pathlib import Path

from adapters.larnitech.simulator import LarnitechSimulator, generate_home
from tests.cli.terminal import Terminal
from tests.support.house import write_config


async def test_the_commands_that_open_the_manual_connect_a_controller(tmp_path):
    page = (Path(__file__).parents[2] / "docs/larnitech.md").read_text(encoding="utf-8")
    add, test = re.findall(r"^lintel (.*)", page, re.M)
    write_config(tmp_path, {})
    lintel = Terminal(tmp_path)
    async with LarnitechSimulator(generate_home(20)) as sim:
        await lintel(*add.replace("ws://192.168.1.40:2041/api", sim.url).split(), typed=sim.key)
        assert "20 " in (await lintel(*test.split())).stdout
    assert tomllib.loads(lintel.config.read_text())["larnitech"]["villa"]["writes"] == "confirm"
