"""Edits keep what the owner wrote, are checked first, and reach a running hub."""

import asyncio
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.larnitech.simulator import LarnitechSimulator
from bridge.config.editing import editing
from bridge.config.toml_edits import with_value
from tests.cli.terminal import HOME
from tests.support.house import ToolError, spawned_house, write_config
from tests.support.programs import eventually

WRITTEN = """\
# Our house
[hub]
data_dir = "data"  # beside this file

# The villa
[larnitech.villa]
url = "villa.test"
key = "env:ONLY_THE_SERVICE_HAS_THIS"

# The barn
[larnitech.barn]
url = "barn.test"
key = "barn-key"
writes = "on"  # careful
"""


def mode(path):
    return path.stat().st_mode & 0o777


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
async def test_an_edit_changes_one_line_and_needs_no_secret(lintel, newline):
    lintel.config.write_text(WRITTEN, newline=newline)
    await lintel("controller", "writes", "villa", "confirm")
    await lintel("controller", "writes", "barn", "off")
    expected = WRITTEN.replace('"on"', '"off"').replace('THIS"\n', 'THIS"\nwrites = "confirm"\n')
    assert lintel.config.read_bytes().decode() == expected.replace("\n", newline)


async def test_an_edit_goes_to_the_file_that_holds_the_table_and_keeps_its_link_and_mode(lintel, tmp_path):
    (real := tmp_path / "dotfile").write_text(WRITTEN)
    real.chmod(0o640)
    (tmp_path / "config.d").mkdir()
    (tmp_path / "config.d/house.toml").symlink_to(real)
    lintel.config.write_text("# Nothing here\n")
    await lintel("controller", "writes", "barn", "off")
    assert (real.read_text(), mode(real)) == (WRITTEN.replace('"on"', '"off"'), 0o640)
    assert lintel.config.read_text() == "# Nothing here\n"


async def test_a_key_goes_into_a_private_file_and_leaves_with_its_controller(lintel, tmp_path):
    lintel.config.write_text(WRITTEN)
    status, screen = await lintel.dialogue(["controller", "key", "villa"], {"(not shown)": "a-new-key"})
    stored = tmp_path / "secrets/villa.key"
    assert (status, stored.read_text(), mode(stored), mode(stored.parent)) == (0, "a-new-key\n", 0o600, 0o700)
    assert "a-new-key" not in screen + lintel.config.read_text()
    await lintel("guard", "villa.101-1", "on")
    await lintel("controller", "remove", "villa", status=6)
    assert stored.exists()
    await lintel("controller", "remove", "villa", "--yes")
    assert not stored.exists()
    assert "villa" not in str(tomllib.loads(lintel.config.read_text()))
    assert '# The barn\n[larnitech.barn]\nurl = "barn.test"' in lintel.config.read_text()


@pytest.mark.parametrize(
    ("words", "status", "told"),
    [
        (["add", "larnitech", "shed", "url=http://shed.test"], 1, "WebSocket"),
        (["add", "larnitech", "../shed", "url=shed.test"], 1, "only a-z"),
        (["add", "larnitech", "barn", "url=shed.test"], 3, "already"),
        (["add", "larnitek", "shed", "url=shed.test"], 3, "'larnitech'"),
        (["add", "larnitech", "shed", "ulr=shed.test"], 3, "'url'"),
        (["writes", "vila", "on"], 3, "'villa'"),
        (["writes", "villa", "yes"], 2, "confirm"),
    ],
)
async def test_a_broken_edit_changes_nothing(lintel, tmp_path, words, status, told):
    lintel.config.write_text(WRITTEN)
    assert told in (await lintel("controller", *words, typed="some-key\n", status=status)).stderr
    assert lintel.config.read_text() == WRITTEN
    assert list(tmp_path.glob("[!.]*")) == [lintel.config]


async def test_removing_the_only_table_of_a_file_empties_it(lintel, tmp_path):
    lintel.config.write_text('[entities."barn.1"]\nguarded = true\n[entities."barn.2"]\nguarded = true\n')
    (tmp_path / "config.d").mkdir()
    (extra := tmp_path / "config.d/barn.toml").write_text('[larnitech.barn]\nurl = "barn.test"\nkey = "barn-key"\n')
    await lintel("controller", "remove", "barn", "--yes")
    assert extra.read_text() == lintel.config.read_text() == ""


async def test_edits_at_the_same_time_all_arrive(lintel):
    def guard(number):
        with editing(lintel.config) as draft:
            draft.put(("entities", f"barn.{number}", "guarded"), True)

    lintel.config.write_text(WRITTEN)
    await asyncio.gather(*(asyncio.to_thread(guard, number) for number in range(6)))
    assert len(tomllib.loads(lintel.config.read_text())["entities"]) == 6


@given(
    st.sampled_from([WRITTEN, 'larnitech.villa.url = "a" # c', '[larnitech]\nvilla = {url = "a"} # c', "# c"]),
    st.text(min_size=1, max_size=8).filter(lambda key: key not in ("url", "key")),
    st.one_of(st.text(), st.booleans(), st.lists(st.text(), max_size=3)),
)
def test_any_value_can_be_set_and_removed_in_any_layout(text, key, value):
    edited = with_value(text, ("larnitech", "villa", key), value)
    assert tomllib.loads(edited)["larnitech"]["villa"][key] == value
    assert all(line[line.index("#") :] in edited for line in text.splitlines() if "#" in line)
    assert key not in tomllib.loads(with_value(edited, ("larnitech", "villa", key), None))["larnitech"]["villa"]


async def test_with_no_hub_a_controller_is_tested_directly(lintel, sim, tmp_path):
    write_config(tmp_path, {})
    added = await lintel("controller", "add", "larnitech", "villa", "--url", sim.url, typed="wrong-key\n")
    assert "villa is offline" in added.stdout
    assert "key" in (await lintel("controller", "test", status=4)).stdout
    await lintel("controller", "key", "villa", typed=sim.key)
    assert f"online, with {len(HOME)} entities" in (await lintel("controller", "test", "villa")).stdout
    assert (await lintel.json("controller", "list"))["controllers"][0]["writes"] == "off"
    await lintel("controller", "set", "villa", "url=", "host=127.0.0.1", f"port={sim.port}")
    await lintel("controller", "test")
    assert tomllib.loads(lintel.config.read_text())["larnitech"]["villa"]["port"] == sim.port
    assert not sim.writes


async def test_a_running_hub_takes_up_edits_and_keeps_its_other_controllers(lintel, sim, tmp_path, monkeypatch):
    async def fault():
        return (await house.call("get_overview"))["problems"].get("hub", {}).get("config")

    async def mended():
        return not await fault()

    async with (
        LarnitechSimulator(HOME[:1]) as barn,
        spawned_house(tmp_path, {"larnitech": {"villa": sim.table(writes="off")}}) as house,
    ):
        connections = set(sim.clients)
        added = await lintel("controller", "add", "larnitech", "barn", f"url={barn.url}", typed=barn.key)
        assert "barn is online" in added.stdout
        await lintel("controller", "writes", "villa", "on")
        assert (await house.set("villa.101-3", on=True))["outcome"] == "confirmed"

        assert "villa.101-3" in (await lintel("guard", "Desk Lamp", "on", status=3)).stderr
        await lintel("guard", "villa.101-99", "on", status=3)
        await lintel("guard", "villa.101-4", "on")
        assert "confirm_token" in await house.call("set_state", targets=["villa.101-4"], state={"on": True})

        good = lintel.config.read_text()
        lintel.config.write_text(good.replace("guarded", "garded"))
        assert "Did you mean 'guarded'?" in await eventually(fault)
        assert (await house.call("get_entity", target="villa.101-4"))["guarded"]
        lintel.config.write_text(good)
        await eventually(mended)

        monkeypatch.setenv("ONLY_IN_THIS_SHELL", "some-key")
        refused = await lintel("controller", "key", "barn", typed="env:ONLY_IN_THIS_SHELL", status=1)
        assert "did not take it up" in refused.stderr
        await lintel("controller", "remove", "barn", "--yes")
        with pytest.raises(ToolError):
            await house.state("barn.101-1")
        await lintel("controller", "test")
        assert set(sim.clients) == connections
