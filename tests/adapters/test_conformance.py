"""Every adapter keeps the contract, and the suite notices one that does not."""

import itertools
import re
import subprocess
import sys
import tomllib
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from adapters.indigo.adapter import IndigoAdapter
from adapters.larnitech.adapter import LarnitechAdapter
from adapters.larnitech.simulator import LarnitechSimulator, generate_home
from adapters.mount.adapter import MountAdapter
from adapters.qlc.adapter import QlcAdapter
from hub.adapter import Adapter, Link
from hub.conformance import check_adapter
from tests.support.house import running_house
from tests.support.mqtt import Mosquitto, subscriber

PROJECT = Path(__file__).parents[2]
MANUAL = (PROJECT / "docs/adapters.md").read_text(encoding="utf-8")
[EXAMPLE] = re.findall(r"^```python\n(.*?)^```", MANUAL, re.M | re.S)


def example(*edits):
    code, names = EXAMPLE, {"counter": itertools.count(), "__name__": __name__}
    for old, new in edits:
        assert old in code
        code = code.replace(old, new, 1)
    exec(code, names)
    names["DoorbellSettings"].model_rebuild()
    return names["Doorbell"]


@pytest.mark.parametrize("adapter", [IndigoAdapter, LarnitechAdapter, QlcAdapter])
async def test_an_adapter_keeps_the_contract_on_its_simulator(adapter):
    assert await check_adapter(adapter) == []


async def test_the_mount_keeps_the_contract(tmp_path):
    @asynccontextmanager
    async def other_hub():
        async with LarnitechSimulator(generate_home(40)) as sim, Mosquitto(tmp_path) as broker:
            tables = {"larnitech": {"villa": sim.table()}, "mqtt": broker.table(prefix="barn")}
            async with subscriber(broker.port, "barn/+/status") as bus, running_house(tmp_path, tables):
                await bus.sees("barn/villa/status", "online")
                yield broker.table(prefix="barn")

    assert await check_adapter(MountAdapter, other_hub()) == []


def test_the_manuals_example_passes_from_the_command_line(tmp_path):
    (tmp_path / "lintel_doorbell.py").write_text(EXAMPLE, encoding="utf-8")
    [command] = re.findall(r"^python (-m hub.conformance .*)", MANUAL, re.M)
    ran = subprocess.run([sys.executable, *command.split()], cwd=tmp_path, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "lintel_doorbell:Doorbell keeps the contract.\n", "")


@pytest.mark.parametrize(
    ("edit", "failure"),
    [
        (('key="chime"', 'key="Front/Chime"'), "A key holds"),
        (("Kind.SWITCH", "Kind.OTHER"), "must be read-only"),
        (('{"on": None}', '{"on": "off"}'), "its field does not allow"),
        (("self.link.snapshot(", "print("), "no snapshot"),
        (('self.link.update("chime", ', "print("), "did not follow"),
        (('else "off"),))', 'else "off"),), timeout=next(counter))'), "the same write"),
        (('intent.state["on"]', 'intent.state["level"]'), "or raise Refused"),
        (('raise Offline("The connection has closed.")', "return"), "must raise Offline"),
        (("        finally:", "            await asyncio.Future()\n        finally:"), "must end when the controller"),
        (("        finally:", "            [].pop()\n        finally:"), "not IndexError"),
        (("    port: int", '    api_key: str = "in the clear"\n    port: int'), "must be a `Secret`"),
    ],
)
async def test_a_broken_adapter_is_told_what_it_breaks(edit, failure):
    failures = await check_adapter(example(edit), timeout=2)
    assert any(failure in each for each in failures), failures


def test_the_manual_lists_the_whole_api():
    contracts = tomllib.loads((PROJECT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["importlinter"]
    allowed = [each for contract in contracts["contracts"] for each in contract.get("ignored_imports", ())]
    modules = {each.rpartition(" ")[2] for each in allowed if each.startswith("adapters.** -> hub")}
    assert set(re.findall(r"`(hub\.\w+)`", MANUAL.partition("## Modules")[2])) >= modules
    members = [name for part in (Link, Adapter) for name in vars(part) if not name.startswith("_")]
    assert [name for name in members if not re.search(rf"`{name}[`(]", MANUAL)] == []
