"""A mistake in the config does not put the running hub out of the owner's reach."""

import asyncio

import httpx2
import pytest

from bridge.single_instance import find_running
from tests.support.house import spawned_house, write_config
from tests.support.programs import eventually


@pytest.fixture
async def house(sim, tmp_path):
    tables = {"hub": {"public_url": "https://house.example.org"}, "larnitech": {"villa": sim.table()}}
    async with spawned_house(tmp_path, tables) as running:
        await eventually((tmp_path / ".config.toml.running").exists)
        yield running


def edit(lintel, old, new):
    text = lintel.config.read_text()
    assert old in text
    lintel.config.write_text(text.replace(old, new))


async def test_with_a_file_that_cannot_be_parsed_commands_work_and_writes_can_be_stopped(lintel, sim, house):
    await lintel("token", "add", "lost-phone")
    edit(lintel, "[hub]", "[hub")
    await lintel("set", "Desk Lamp", "on")
    await lintel("token", "revoke", "lost-phone")
    assert (await lintel("open")).stdout.startswith(f"{house.url}/#token=")
    assert "'villa'" in (await lintel("controller", "writes", "vila", "off", status=3)).stderr
    assert "not saved" in (await lintel("controller", "writes", "villa", "off", status=1)).stderr
    await lintel("set", "Desk Lamp", "off", status=3)
    assert len(sim.writes) == 1


async def test_writes_that_were_stopped_beside_a_mistake_stay_off_once_it_is_mended(lintel, sim, house):
    edit(lintel, "public_url", "pubic_url")
    assert "'public_url'" in (await lintel("controller", "writes", "villa", "off")).stderr
    await lintel("set", "Desk Lamp", "on", status=3)
    await lintel("controller", "writes", "villa", "on", status=1)
    edit(lintel, "pubic_url", "public_url")
    await lintel("reload")
    await lintel("set", "Desk Lamp", "on", status=3)
    assert sim.writes == []
    await lintel("controller", "writes", "villa", "on")
    await lintel("set", "Desk Lamp", "on")


async def test_no_stored_token_can_stop_writes(lintel, house):
    async with httpx2.AsyncClient(base_url=house.url, trust_env=False) as http:
        for token, status in ((house.token, 403), ("lintel_wrong", 401)):
            reply = await http.post("/api/stop-writes?controller=villa", headers={"Authorization": f"Bearer {token}"})
            assert reply.status_code == status
    assert "stop_writes" not in str(await house.call("manage_platform", controller="hub"))
    await lintel("set", "Desk Lamp", "on")


async def test_a_restore_does_not_stop_a_hub_that_could_not_start_again(lintel, house, tmp_path):
    await lintel("backup", tmp_path / "Backups")
    [file] = (tmp_path / "Backups").glob("lintel-*.zip")
    edit(lintel, "larnitech", "larnitek")
    assert "Nothing was restored" in (await lintel("restore", file, "--yes", status=1)).stderr
    await lintel("status")
    await lintel("restore", file, "--yes", "--with-config")
    assert house.process.returncode is None


async def test_the_note_of_a_killed_hub_is_not_believed(lintel, house, tmp_path):
    house.process.kill()
    await asyncio.wait_for(house.process.wait(), 30)
    assert not find_running(tmp_path / "data")
    edit(lintel, "[hub]", "[hub")
    assert "not valid TOML" in (await lintel("status", status=1)).stderr


@pytest.mark.parametrize("marker", ["", "5", "[1, null]", "{}"])
async def test_a_damaged_marker_is_ignored(lintel, tmp_path, marker):
    write_config(tmp_path, {})
    (tmp_path / ".config.toml.running").write_text(marker)
    assert "not running" in (await lintel("status", status=1)).stderr
