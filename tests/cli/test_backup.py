import sqlite3
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.cli.terminal import Terminal
from tests.support.house import connect, spawned_house, write_config
from tests.support.programs import eventually


async def token_names(lintel):
    return [each["name"] for each in (await lintel.json("token", "list"))["tokens"]]


@pytest.fixture
async def saved(lintel, tmp_path):
    write_config(tmp_path, {})
    await lintel("controller", "add", "larnitech", "villa", "url=villa.test", "--no-test", typed="villa-key")
    (tmp_path / "config.d").mkdir()
    (tmp_path / "config.d/areas.toml").write_text('[areas.Attic]\nfloor = "Top"')
    await lintel("token", "add", "old")
    return Path((await lintel("backup", tmp_path)).stdout.strip())


async def test_a_running_hub_is_backed_up_and_restored_and_nothing_moves(lintel, sim, tmp_path):
    rule = {"name": "Wet", "when": "leak = true", "then": {"targets": ["Spots"], "state": {"on": "toggle"}}}
    async with spawned_house(tmp_path, {"larnitech": {"villa": sim.table()}, "rules": [rule]}) as house:
        await lintel("set", "Desk Lamp", "on", "--delay", "1h")
        await lintel("token", "add", "revoked-since")
        await lintel("backup", file := tmp_path / "backup.zip")
        await lintel("token", "revoke", "revoked-since")
        await lintel("token", "add", "made-since")
        sim.push("101:7", {"state": "leakage"})
        await eventually(lambda: sim.writes)
        await lintel("restore", file, status=6)
        assert "revoked-since" in (await lintel("restore", file, "--yes")).stderr

        assert house.process.returncode is None
        assert await token_names(lintel) == ["admin"]
        await lintel("controller", "test")
        async with connect(house.url, house.token) as assistant:
            assert [each["outcome"] for each in (await assistant.call("get_audit_log"))["entries"]] == ["scheduled"]
            assert not (await assistant.query("hub", "list_timers"))["timers"]
    assert len(sim.writes) == 1
    [kept] = tmp_path.glob("data/before-restore-*/lintel.db")
    with closing(sqlite3.connect(kept)) as store:
        assert ("made-since",) in store.execute("SELECT name FROM tokens").fetchall()


async def test_a_new_machine_gets_the_config_the_keys_and_the_store(saved, tmp_path):
    new = Terminal(tmp_path / "new")
    await new("restore", saved)
    for name in ("config.toml", "config.d/areas.toml", "secrets/villa.key"):
        assert (new.folder / name).read_text() == (tmp_path / name).read_text()
    assert await token_names(new) == ["old"]
    assert {path.stat().st_mode & 0o077 for path in (saved, *new.folder.rglob("*"))} == {0}


async def test_a_backup_names_what_the_config_needs_and_it_lacks(saved, lintel, tmp_path):
    assert not (await lintel("backup", tmp_path / "whole.zip")).stderr
    (tmp_path / "fixtures").mkdir()
    (tmp_path / "indigo.key").write_text("an-indigo-key")
    (tmp_path / "config.d/more.toml").write_text("""
        qlc.stage = {url = "qlc.test", workspace = "show.qxw", definitions = "fixtures"}
        indigo.mac = {url = "https://mac.test", key = "file:indigo.key", certificate = "mac.pem"}
        larnitech.lake = {url = "lake.test", key = "env:LAKE_KEY"}""")
    result = await lintel("backup", file := tmp_path / "partial.zip")
    assert result.stdout == f"{file}\n" and "villa.key" not in result.stderr
    for name in ("show.qxw", "fixtures", "indigo.key", "mac.pem"):
        assert str(tmp_path / name) in result.stderr
    assert "LAKE_KEY" in result.stderr

    (tmp_path / "config.d/more.toml").write_text("[nonsense]")
    assert "has a mistake" in (await lintel("backup", tmp_path / "broken.zip")).stderr


async def test_the_config_is_replaced_only_when_asked_and_a_damaged_store_is_no_obstacle(saved, lintel, tmp_path):
    await lintel("controller", "writes", "villa", "on")
    (tmp_path / "config.d/later.toml").write_text("")
    (tmp_path / "data/lintel.db").write_bytes(b"rubbish" * 1000)
    assert "Cannot back up" in (await lintel("backup", tmp_path / "bad.zip", status=1)).stderr
    assert not (tmp_path / "bad.zip").exists()
    await lintel("restore", saved, "--yes")
    assert await token_names(lintel) == ["old"] and "writes" in lintel.config.read_text()
    await lintel("restore", saved, "--yes", "--with-config")
    assert "writes" not in lintel.config.read_text() and not (tmp_path / "config.d/later.toml").exists()
    assert len(list(tmp_path.glob("data/before-restore-*/config.d/later.toml"))) == 1


@pytest.mark.parametrize("members", [None, {"notes.txt": ""}, {"lintel.db": "rubbish" * 1000}, {"lintel.db": ""}])
async def test_a_file_that_is_no_sound_backup_changes_nothing(saved, lintel, tmp_path, members):
    (file := tmp_path / "other.zip").write_bytes(saved.read_bytes()[:-100])
    if members:
        with ZipFile(file, "w") as archive:
            for name, content in {"config.toml": "", **members}.items():
                archive.writestr(name, content)
    assert str(file) in (await lintel("restore", file, "--yes", status=1)).stderr
    assert await token_names(lintel) == ["old"]


async def test_nothing_is_unpacked_outside_the_configs_folder_and_no_file_is_overwritten(saved, lintel, tmp_path):
    await lintel("backup", saved, status=1)
    with ZipFile(saved, "a") as archive:
        archive.writestr("secrets/../../escaped", "x")
        archive.writestr(r"secrets/a\..\..\escaped", "x")
    await Terminal(tmp_path / "new")("restore", saved)
    assert not list(tmp_path.rglob("*escaped"))


async def test_a_restore_drops_what_was_owed_or_still_to_be_said_and_keeps_the_rest(lintel, tmp_path):
    owed = "fade_outs", "rule_states", "presence", "guarded_runs", "outbox", "ringing", "problems"
    dropped = [(collection, "any", "{}") for collection in owed] + [
        ("timers", "lease", '{"entity_id": "villa.101-3"}'),
        ("timers", "damaged", "{"),
        ("reminders", "past", '{"notice": {"at": 1}}'),
        *(("alerts", phase, f'{{"phase": "{phase}"}}') for phase in ("pending", "firing", "snoozed")),
    ]
    made = "rules", "rule_stops", "rule_ids", "shows", "snapshots", "variables", "name_guards", "presence_days", "notes"
    kept = [(collection, "any", "{}") for collection in made] + [
        ("reminders", "ahead", '{"notice": {"at": 1e11}}'),
        ("reminders", "damaged", "{"),
        ("alerts", "acknowledged", '{"phase": "acknowledged"}'),
    ]
    write_config(tmp_path, {})
    await lintel("token", "add", "any")
    with closing(sqlite3.connect(tmp_path / "data/lintel.db")) as store, store:
        store.executemany("INSERT INTO documents VALUES (?, ?, ?)", dropped + kept)
    await lintel("backup", file := tmp_path / "backup.zip")

    assert "villa.101-3" in (await lintel("restore", file, "--yes")).stderr

    with closing(sqlite3.connect(tmp_path / "data/lintel.db")) as store:
        assert set(store.execute("SELECT * FROM documents WHERE key != 'restore'")) == set(kept)
