import shutil
import sqlite3
from contextlib import closing

import pytest

from hub.errors import SetupError
from hub.store import Store
from hub.store.schema import MIGRATIONS, migrate


@pytest.fixture
def stored(tmp_path):
    store = Store(tmp_path)
    store.write_now(lambda database: database.execute("INSERT INTO documents VALUES ('notes', 'a', '{}')"))
    store.close()
    with closing(sqlite3.connect(store.path, isolation_level=None)) as database:
        yield database


def with_next_version(tmp_path, script):
    folder = shutil.copytree(MIGRATIONS, tmp_path / "migrations")
    (folder / "999").mkdir()
    (folder / "999/next.sql").write_text(script)
    return folder


def test_a_migration_keeps_what_is_stored_and_an_older_lintel_refuses_the_result(stored, tmp_path):
    migrate(stored, with_next_version(tmp_path, "ALTER TABLE documents ADD COLUMN extra DEFAULT 7;"))

    assert stored.execute("SELECT key, extra FROM documents").fetchall() == [("a", 7)]
    with pytest.raises(SetupError, match="Upgrade Lintel"):
        Store(tmp_path)


def test_a_migration_that_fails_changes_nothing(stored, tmp_path):
    version = stored.execute("PRAGMA user_version").fetchone()

    with pytest.raises(sqlite3.Error):
        migrate(stored, with_next_version(tmp_path, "DELETE FROM documents; SELECT nonsense;"))

    assert stored.execute("SELECT key FROM documents").fetchall() == [("a",)]
    assert stored.execute("PRAGMA user_version").fetchone() == version


def test_only_the_owner_can_read_the_store(tmp_path):
    store = Store(tmp_path / "data")
    modes = {path.stat().st_mode & 0o077 for path in (tmp_path / "data", *(tmp_path / "data").iterdir())}
    store.close()

    assert modes == {0}
