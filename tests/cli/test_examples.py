"""The examples in the pages about the command line."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support.house import spawned_house

DOCS = Path(__file__).parents[2] / "docs"


def examples(page):
    lines = re.findall(r"^lintel (.*)", (DOCS / page).read_text(), re.MULTILINE)
    assert len(lines) > 3
    return [shlex.split(line, comments=True) for line in lines]


async def test_every_example_of_the_command_line_works(lintel, sim, tmp_path):
    async with spawned_house(tmp_path, {"larnitech": {"villa": sim.table()}}):
        for words in examples("command-line.md"):
            assert (await lintel(*words)).stdout, words
    sent = len(sim.writes)
    lintel.config.chmod(0o600)
    await lintel("doctor")  # Its rules and leases are no problem, and looking at them moves nothing.
    assert len(sim.writes) == sent
    assert {addr for addr, _ in sim.writes} == {"101:1", "101:2", "101:3", "101:4"}


@pytest.mark.parametrize("page", ["getting-started.md", "operations.md"])
async def test_examples_that_need_a_house_of_ones_own_name_real_commands_and_options(lintel, page):
    for words in examples(page):
        assert f"{words[0]} " in (await lintel(*words, "--help")).stdout.splitlines()[0]
