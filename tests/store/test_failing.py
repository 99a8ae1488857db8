"""A store that is damaged, locked or read-only stops nothing and misleads nobody."""

import asyncio
import os
import sqlite3
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from hub.errors import SetupError, StoreError
from hub.store import Store
from tests.support.house import ToolError, running_house
from tests.support.programs import eventually
from tests.support.villa import CEILING, SOCKET, VALVE, tables


@pytest.fixture(autouse=True)
def short_lock_timeout(monkeypatch):
    monkeypatch.setattr("hub.store.database.LOCK_TIMEOUT", 0.05)


def database(folder):
    return closing(sqlite3.connect(folder / "data/lintel.db", isolation_level=None))


@contextmanager
def locked(folder):
    with database(folder) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


async def own_problems(house):
    return (await house.call("get_overview"))["problems"].get("hub", {})


async def test_a_row_that_cannot_be_read_is_kept_and_reported_and_the_rest_runs(villa, tmp_path):
    async with running_house(tmp_path, tables(villa)) as house:
        for name in ("Whole", "Damaged"):
            await house.call("save_scene", name=name, steps=[{"targets": [CEILING], "state": {"on": True}}])
    with database(tmp_path) as store:
        store.execute("UPDATE documents SET body = CAST(x'7bff' AS TEXT) || body WHERE body LIKE '%Damaged%'")
        store.execute("UPDATE entities SET record = substr(record, 9) WHERE id = ?", (SOCKET,))

    async with running_house(tmp_path, tables(villa)) as house:
        [problem] = (await own_problems(house)).values()
        assert "cannot be read" in problem
        assert (await house.call("run_action", targets=["Whole"]))["results"][0]["outcome"] == "confirmed"
        assert (await house.set(SOCKET, on=True))["outcome"] == "confirmed"
    with database(tmp_path) as store:
        assert store.execute("SELECT count(*) FROM documents WHERE body LIKE '%Damaged%'").fetchone() == (1,)


async def test_an_unreadable_row_is_not_lost_when_its_key_is_used_again(tmp_path):
    with closing(Store(tmp_path)) as store:
        await store.execute("INSERT INTO documents VALUES ('counts', 'a', '\"seven\"')")
        await store.documents("counts", int).put("a", 7)

        assert sorted(store.read("SELECT collection, body FROM documents")) == [
            ("counts", "7"),
            ("unreadable", '"seven"'),
        ]


async def test_memory_stays_the_truth_and_the_store_catches_up(tmp_path):
    with closing(Store(tmp_path / "data")) as store:
        counts = store.documents("counts", int)
        await counts.put_all({"kept": 1, "dropped": 2})
        with locked(tmp_path):
            del counts["dropped"]
            with pytest.raises(StoreError):
                await counts.put("refused", 3)
        assert dict(counts) == {"kept": 1}
        await eventually(lambda: store.read("SELECT key FROM documents") == [("kept",)])
        await store.finish()


async def test_commands_that_met_a_locked_store_are_recorded_later_and_undo_takes_the_right_one(villa, tmp_path):
    async with running_house(tmp_path, tables(villa)) as house:
        await house.set(VALVE, open=False)
        with locked(tmp_path):
            lit = await house.call("set_state", targets=[CEILING], state={"on": True})
            with pytest.raises(ToolError, match="store cannot be used"):
                await house.call("undo")

        assert (await house.call("undo"))["undone"] == lit["command"]
        assert (villa.status("2:4")["state"], villa.status("1:1")["state"]) == ("closed", "off")


async def test_the_id_of_a_command_that_was_never_stored_is_not_used_again(villa, tmp_path):
    async with running_house(tmp_path, tables(villa)) as house:
        assert await house.hub.store.saved()
        holder = sqlite3.connect(tmp_path / "data/lintel.db", isolation_level=None)
        holder.execute("BEGIN IMMEDIATE")
        lost = await house.call("set_state", targets=[CEILING], state={"on": True})
    holder.close()

    for step in (1, 2):
        async with running_house(tmp_path, tables(villa)) as house:
            later = await house.call("set_state", targets=[CEILING], state={"on": False})
        assert later["command"] > lost["command"] if step == 1 else later["command"] == lost["command"] + 1
        lost = later


async def test_old_entries_expire_except_those_that_are_still_needed(home):
    first, needed = [(await home.call("set_state", targets=[CEILING], state={"on": on}))["command"] for on in (1, 0)]
    cut = time.time()
    young = (await home.call("set_state", targets=[CEILING], state={"on": True}))["command"]

    await home.hub.audit.expire(cut, [needed])

    assert [entry["command"] for entry in (await home.call("get_audit_log"))["entries"]] == [young, needed]
    assert not home.hub.store.read("SELECT * FROM outcomes WHERE command = ?", (first,))


async def test_a_read_only_folder_still_runs_the_house_with_its_tokens_and_scenes(villa, tmp_path, monkeypatch):
    async with running_house(tmp_path, tables(villa)) as house:
        await house.call("save_scene", name="Evening", steps=[{"targets": [CEILING], "state": {"on": True}}])
    before = {path: path.read_bytes() for path in (tmp_path / "data").iterdir()}
    # Root may write whatever the permissions say.
    access = os.access
    monkeypatch.setattr(
        os, "access", lambda at, how: access(at, how) and not (Path(at).name == "data" and how & os.W_OK)
    )

    async with running_house(tmp_path, tables(villa)) as house:
        assert (await house.call("run_action", targets=["Evening"]))["results"][0]["outcome"] == "confirmed"
        assert "readonly" in (await own_problems(house))["store"]
    assert {path: path.read_bytes() for path in (tmp_path / "data").iterdir()} == before


async def test_a_reload_that_fails_halfway_leaves_the_old_config_in_force(villa, tmp_path, monkeypatch):
    async with running_house(tmp_path, tables(villa, writes="off")) as house:
        last, old = house.app.interfaces[-1], house.app.config

        async def refuse(config):
            if config is not old:
                raise SetupError("It cannot be done.")

        monkeypatch.setattr(last, "reconfigure", refuse)
        with pytest.raises(SetupError, match="old config stays in force"):
            await house.reconfigure(tables(villa, writes="on"))
        with pytest.raises(ToolError, match="are off"):
            await house.set(CEILING, on=True)


async def test_a_config_that_is_empty_for_a_moment_removes_nothing(home):
    (home.folder / "config.toml").write_text("")

    with pytest.raises(SetupError, match="is empty"):
        await home.app.reload()
    assert (await home.set(CEILING, on=True))["outcome"] == "confirmed"


async def test_refused_changes_to_one_document_all_go_back(tmp_path):
    with closing(Store(tmp_path / "data")) as store:
        notes = store.documents("notes", str)
        await notes.put("key", "stored")
        with locked(tmp_path):
            changes = notes.put("key", "first"), notes.delete("key"), notes.put("key", "third")
            errors = await asyncio.gather(*changes, return_exceptions=True)
        await store.finish()

    assert [type(each) for each in errors] == [StoreError] * 3
    with closing(Store(tmp_path / "data")) as store:
        assert notes == store.documents("notes", str) == {"key": "stored"}


async def test_a_document_that_cannot_be_encoded_is_reported_and_costs_no_other(tmp_path):
    with closing(Store(tmp_path)) as store:
        reported = []
        store.problems.subscribe(reported.append)
        store.documents("notes", str).update(broken="\ud800", whole="text")
        await store.finish()

    assert [key for key, _ in reported] == ["store:notes/broken"]
    with closing(Store(tmp_path)) as store:
        assert store.documents("notes", str) == {"whole": "text"}
