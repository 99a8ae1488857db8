"""The manual says only what is so."""

import asyncio
import json
import re
import shlex
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path
from textwrap import dedent

import pytest
import tomlkit

from adapters.larnitech.simulator import LarnitechSimulator
from adapters.larnitech.simulator.sample_homes import record
from bridge.config.installed_adapters import platforms
from bridge.config.loading import load_config
from docs.generate import FOLDER, pages
from tests.mcp.demo import running_demo
from tests.support.house import LINTEL, connect, running_house, spawned_house
from tests.support.villa import RECORDS, tables

PROJECT = Path(__file__).parents[2]
PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").rglob("*.md"))]


def blocks(page, language):
    """Return what follows the language on each fence, with the block's text."""
    found = re.findall(rf"^( *)```{language}\b ?(.*)\n((?s:.*?))^\1```", page.read_text(), re.MULTILINE)
    return [(label, dedent(text)) for _, label, text in found]


async def test_the_generated_references_are_current():
    assert await pages() == {page.name: page.read_text() for page in FOLDER.iterdir()}, "run python -m docs.generate"


def test_the_config_reference_names_every_type_of_a_key():
    rows = re.findall(r"^\| `(\w+)` \| (.*?) \| (?:`(.*?)`)?", (FOLDER / "config.md").read_text(), re.MULTILINE)
    types = {key: set(listed.split(" or ")) for key, listed, _ in rows}
    assert types["guarded"] == {"boolean", "string"} and types["value"] == {"boolean", "number", "string"}
    assert types["priority"] == {"integer", "string"} and types["remind"] == {"number", "string"}

    names = {bool: "boolean", int: "integer|number", float: "number", str: "string"}
    for key, listed, default in rows:
        assert re.search(names[type(json.loads(default))] if default else r"\w", listed), key


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def exists(target, anchor):
        linked = page.parent / target if target else page
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else ()
        slugs = (re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
        return linked.exists() and (not anchor or anchor in slugs)

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text())
    assert [link for link in links if not exists(*link)] == []


def test_the_example_config_and_every_config_in_the_manual_load(tmp_path, monkeypatch):
    example = (PROJECT / "config.example.toml").read_text()
    shown = [text for page in PAGES for label, text in blocks(page, "toml") if not label]
    assert len(shown) == sum(page.read_text().count("```toml\n") for page in PAGES) > 10
    for text in (example, *shown):
        # Each is laid over the example, since a rule may name a channel that its page does not repeat.
        base, own = tomllib.loads(example), tomllib.loads(text)
        whole = base | {
            name: base.get(name, {}) | table if name not in ("rules", "mqtt") else table for name, table in own.items()
        }
        merged = re.sub(r'"file:[^"]+"', '"env:FROM_A_FILE"', tomlkit.dumps(whole))
        for name in re.findall(r'"env:(\w+)"', merged):
            monkeypatch.setenv(name, "json://localhost/" if "URL" in name else "a-secret-for-the-manual")
        (tmp_path / "config.toml").write_text(merged)

        load_config(tmp_path / "config.toml")


async def test_the_readmes_commands_work(villa, tmp_path):
    lines = [shlex.split(line, comments=True) for _, text in blocks(PAGES[0], "sh") for line in text.splitlines()]
    commands = [words[words.index("lintel") + 1 :] for words in lines if "lintel" in words]
    assert len(commands) > 4
    async with spawned_house(tmp_path, tables(villa)):
        (tmp_path / "config.toml").chmod(0o600)
        for words in commands:
            more = ["--help"] if words[0] in ("demo", "setup") else ["--config", tmp_path / "config.toml"]
            process = await asyncio.create_subprocess_exec(*LINTEL, *words, *more, stdout=asyncio.subprocess.PIPE)
            assert (await process.communicate())[0] and process.returncode == 0, words
    assert [status["state"] for _, status in villa.writes] == ["on"] * 3 + ["off"] * 3


async def test_the_examples_of_scenes_work(tmp_path):
    lamp = record("5:1", "dimmer-lamp", "Floor Lamp", "Living Room", {"state": "off", "level": 50})
    async with LarnitechSimulator([*RECORDS, lamp]) as sim, running_house(tmp_path, tables(sim)) as home:
        for tool, arguments in blocks(PROJECT / "docs/scenes.md", "json"):
            await home.call(tool, **json.loads(arguments))

        assert (await home.call("find_entities", controller="hub"))["total"] == 3


async def test_the_example_adapter_is_a_whole_platform(tmp_path, monkeypatch):
    [(_, code)] = blocks(PROJECT / "docs/adapters.md", "python")
    (tmp_path / "lintel_doorbell.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(platforms(), "doorbell", EntryPoint("doorbell", "lintel_doorbell:Doorbell", "lintel.adapters"))

    async def chime(reader, writer):
        async for line in reader:
            writer.write(line)
        writer.close()

    async with await asyncio.start_server(chime, "127.0.0.1", 0) as server:
        table = {"host": "127.0.0.1", "port": server.sockets[0].getsockname()[1], "writes": "on"}
        async with running_house(tmp_path, {"doorbell": {"porch": table}}) as home:
            assert (await home.set("chime", on=True))["outcome"] == "confirmed"


def holds(reply, shown):
    """Say whether a reply has all that a shortened one shows."""
    if isinstance(shown, dict):
        return all(name in reply and holds(reply[name], value) for name, value in shown.items())
    if isinstance(shown, list):
        return len(reply) == len(shown) and all(map(holds, reply, shown))
    return reply == shown


async def test_the_readmes_exchange_is_real():
    [(_, text)] = blocks(PAGES[0], "text")
    turns = re.findall(r"^  (\w+) (.*)\n  → (.*)", text, re.MULTILINE)
    assert len(turns) == text.count("You:")
    async with running_demo() as (url, token), connect(url, token) as assistant:
        for tool, arguments, shown in turns:
            assert holds(reply := await assistant.call(tool, **json.loads(arguments)), json.loads(shown)), reply


def test_the_architecture_names_files_that_exist():
    named = re.findall(r"`((?:hub|bridge|adapters|tests)/[\w/.]*)`", (PROJECT / "docs/architecture.md").read_text())

    assert len(named) > 20
    assert [path for path in named if not (PROJECT / path).exists()] == []
