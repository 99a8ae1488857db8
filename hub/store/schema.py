"""Opens the file and brings it to the newest format. Each format is a numbered folder of SQL in `migrations`."""

import sqlite3
from importlib.resources import files
from importlib.resources.abc import Traversable

from hub.errors import SetupError

MIGRATIONS = files("hub.store") / "migrations"


def connect(uri: str, timeout: float) -> sqlite3.Connection:
    if sqlite3.sqlite_version_info < (3, 38):
        fix = "Install Lintel with `uv tool install --managed-python`, whose Python has a newer one."
        raise SetupError(f"This Python has SQLite {sqlite3.sqlite_version}, and Lintel needs 3.38. {fix}")
    connection = sqlite3.connect(uri, uri=True, timeout=timeout, isolation_level=None, check_same_thread=False)
    set_durable(connection, False)
    connection.execute("PRAGMA journal_size_limit = 8388608")
    return connection


def set_durable(connection: sqlite3.Connection, durable: bool) -> None:
    # With a write-ahead log, NORMAL survives a killed process; a power cut can cost the last commits, not the file.
    connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
    connection.execute(f"PRAGMA fullfsync = {durable}")  # On macOS a plain fsync stops at the drive's cache.


def migrate(connection: sqlite3.Connection, migrations: Traversable = MIGRATIONS) -> None:
    """Apply each missing version whole or not at all."""
    versions = sorted(migrations.iterdir(), key=lambda folder: folder.name)
    if (found := _version(connection)) > len(versions):
        raise SetupError(f"The store has format {found}, and this Lintel knows up to {len(versions)}. Upgrade Lintel.")
    connection.execute("PRAGMA journal_mode = WAL")
    for number, folder in enumerate(versions[found:], found + 1):
        parts = sorted(folder.iterdir(), key=lambda part: part.name)
        script = "".join(part.read_text(encoding="utf-8") for part in parts)
        try:
            connection.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT;")
        except sqlite3.Error:
            connection.rollback()
            # The command line and the hub may both open a new file at the same moment.
            if _version(connection) < number:
                raise


def check_essentials(connection: sqlite3.Connection) -> None:
    """Look over the small tables that a start reads. Checking the whole file could take minutes."""
    for table in ("documents", "entities", "series", "tokens"):
        if connection.execute(f"PRAGMA quick_check({table})").fetchall() != [("ok",)]:
            raise sqlite3.DatabaseError(f"its table `{table}` is damaged")
    connection.execute("SELECT max(id) FROM commands").fetchall()


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])
