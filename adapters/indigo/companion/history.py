"""Reads the SQL Logger's file, briefly, because a long read blocks the logger."""

import sqlite3
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from .host import Host, call, preferences
from .jobs import Problem

LOGGER = "com.perceptiveautomation.indigoplugin.sql-logger"
MAX_ROWS, ROWS_BEFORE = 20_000, 500
_SECONDS = "CAST(strftime('%s', ts) AS INTEGER)"  # In SQLite the logger writes UTC.


@contextmanager
def _table(host: Host, kind: str, object_id: int) -> Iterator[tuple[sqlite3.Connection, str, list[str]]]:
    """Refuse whenever the file could be out of date, so that old rows never pass for "no changes"."""
    logger, settings = host.indigo.server.getPlugin(LOGGER), preferences(host, LOGGER)
    if not (logger.isInstalled() and logger.isRunning()):
        raise Problem("Indigo's SQL Logger plugin is not running, so its file is out of date.")
    if settings.get("databaseType") == "postgresql":
        raise Problem("The SQL Logger writes to PostgreSQL, which the companion plugin cannot read.")
    if host.collection(kind)[object_id].sharedProps.get("sqlLoggerIgnoreStates", "").strip() == "*":
        raise Problem(f"The SQL Logger is set to ignore this {kind}.")
    path = host.install / "Logs" / (settings.get("sqliteFilePath") or "indigo_history.sqlite")
    if not path.is_file():
        raise Problem(f"The SQL Logger's file {path.name} does not exist.")
    table = f"{kind}_history_{int(object_id)}"
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=3)) as database:
        if not (columns := [row[1] for row in database.execute(f"PRAGMA table_info({table})")]):
            raise Problem(f"The SQL Logger has no table for this {kind}.")
        yield database, table, columns


@call()
def list_logged_states(host: Host, kind: str, id: int) -> Any:
    with _table(host, kind, id) as (_, _, columns):
        return {"states": [name for name in columns if name not in ("id", "ts") and not name.endswith("_ui")]}


@call()
def history(host: Host, kind: str, id: int, since: float, until: float, states: list[str]) -> Any:
    """Return rows of time and values, from a little before `since`: a row holds only what changed."""
    logger = host.indigo.server.getPlugin(LOGGER)
    if not (logger.isInstalled() and logger.isEnabled()):
        return {"states": [], "rows": []}  # The owner keeps no such log, which is no fault.
    with _table(host, kind, id) as (database, table, columns):
        ignored = host.collection(kind)[id].sharedProps.get("sqlLoggerIgnoreStates", "").lower().replace(" ", "")
        wanted = [name for name in columns if name in states and name not in ignored.split(",")]
        # `ts` has no index, but `id` rises with it. Asked for together, min and max would scan the table.
        first, last = (database.execute(f"SELECT {end}(id) FROM {table}").fetchone()[0] or 0 for end in ("min", "max"))

        def time_at(row: int) -> float:
            found = database.execute(f"SELECT {_SECONDS} FROM {table} WHERE id >= ? ORDER BY id LIMIT 1", (row,))
            return float((found.fetchone() or [0])[0])

        start, end = (first + bisect_left(range(first, last + 1), moment, key=time_at) for moment in (since, until))
        chosen = ", ".join([_SECONDS, *('"{}"'.format(name.replace('"', '""')) for name in wanted)])
        select = f"SELECT {chosen} FROM {table} WHERE id >= ? AND id < ? ORDER BY id DESC LIMIT ?"
        rows = database.execute(select, (start, end, MAX_ROWS + 1)).fetchall()
        if len(rows) > MAX_ROWS:
            raise Problem(f"The SQL Logger has more than {MAX_ROWS} rows for that period. Ask for a shorter one.")
        rows += database.execute(select, (first, start, ROWS_BEFORE)).fetchall()
        return {"states": wanted, "rows": rows[::-1]}
