"""Reads the SQL Logger's database, briefly, because a long read blocks the logger."""

import sqlite3
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Any, NamedTuple

from .call_registry import Host, call, preferences
from .jobs import Refusal

LOGGER = "com.perceptiveautomation.indigoplugin.sql-logger"
MAX_ROWS, ROWS_BEFORE = 20_000, 500
HOUR = 3600


class _Table(NamedTuple):
    name: str
    columns: list[str]
    when: str
    """The SQL for a row's Unix time, and for whether its clock showed the same an hour earlier."""
    query: Callable[[str], list[Any]]


@contextmanager
def _in_sqlite(host: Host, settings: dict[str, Any], name: str) -> Iterator[_Table]:
    path = host.install / "Logs" / (settings.get("sqliteFilePath") or "indigo_history.sqlite")
    if not path.is_file():
        raise Refusal(f"The SQL Logger's file {path.name} does not exist.")
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=3)) as database:
        columns = [row[1] for row in database.execute(f"PRAGMA table_info({name})")]
        # Here the logger writes UTC.
        yield _Table(name, columns, "0 + strftime('%s', ts), 0", lambda sql: database.execute(sql).fetchall())


@contextmanager
def _in_postgresql(settings: dict[str, Any], name: str) -> Iterator[_Table]:
    try:
        from pg8000.native import Connection, Error
    except ImportError:
        raise Refusal(
            "The SQL Logger writes to PostgreSQL. Run `lintel indigo plugin --postgresql` and install the plugin again."
        ) from None
    address = str(settings.get("postgresqlHost") or "127.0.0.1").strip()
    server, _, port = address.partition(":")
    try:
        with Connection(
            settings.get("postgresqlUser") or "postgres",
            password=settings.get("postgresqlPassword") or None,
            database=settings.get("postgresqlDatabase") or "indigo_history",
            timeout=15,
            **{"unix_sock": address} if address.startswith("/") else {"host": server, "port": int(port or 5432)},
        ) as database:
            database.run("SET default_transaction_read_only = on; SET statement_timeout = '10s'")
            listed = f"SELECT attname FROM pg_attribute WHERE attrelid = to_regclass('{name}') AND attnum > 0"
            columns = [column for [column] in database.run(f"{listed} AND NOT attisdropped ORDER BY attnum")]
            # Here it writes local time in the database server's zone, which is also this session's.
            when = "extract(epoch FROM ts::timestamptz)::float8, (ts::timestamptz - interval '1h')::timestamp = ts"
            yield _Table(name, columns, when, database.run)
    except (Error, OSError) as error:
        said = error.args[0].get("M") if error.args and isinstance(error.args[0], dict) else error
        raise Refusal(f"The SQL Logger's PostgreSQL cannot be read: {said}. Check that plugin's settings.") from None


def _open(host: Host, name: str) -> AbstractContextManager[_Table]:
    """After a switch to PostgreSQL, the old SQLite file stays behind."""
    settings = preferences(host, LOGGER)
    uses_postgresql = settings.get("databaseType") == "postgresql"
    return _in_postgresql(settings, name) if uses_postgresql else _in_sqlite(host, settings, name)


@contextmanager
def _table(host: Host, kind: str, object_id: int) -> Iterator[_Table]:
    """Refuse whenever the log could be out of date, so that old rows never pass for "no changes"."""
    logger = host.indigo.server.getPlugin(LOGGER)
    if not (logger.isInstalled() and logger.isRunning()):
        raise Refusal("Indigo's SQL Logger plugin is not running, so its log is out of date.")
    if host.collection(kind)[object_id].sharedProps.get("sqlLoggerIgnoreStates", "").strip() == "*":
        raise Refusal(f"The SQL Logger is set to ignore this {kind}.")
    with _open(host, f"{kind}_history_{int(object_id)}") as table:
        if not table.columns:
            raise Refusal(f"The SQL Logger has no table for this {kind}.")
        yield table


@call()
def list_logged_states(host: Host, kind: str, id: int) -> Any:
    with _table(host, kind, id) as table:
        return {"states": [name for name in table.columns if name not in ("id", "ts") and not name.endswith("_ui")]}


@call()
def history(host: Host, kind: str, id: int, since: float, until: float, states: list[str]) -> Any:
    """Return rows of time and values, from a little before `since`: a row holds only what changed."""
    logger = host.indigo.server.getPlugin(LOGGER)
    if not (logger.isInstalled() and logger.isEnabled()):
        return {"states": [], "rows": []}  # The owner keeps no such log, which is no fault.
    with _table(host, kind, id) as (table, columns, when, query):
        ignored = host.collection(kind)[id].sharedProps.get("sqlLoggerIgnoreStates", "").lower().replace(" ", "")
        wanted = [name for name in columns if name in states and name not in ignored.split(",")]
        # `ts` has no index, but `id` rises with it. Asked for together, min and max would scan the table.
        first, last = (query(f"SELECT {end}(id) FROM {table}")[0][0] for end in ("min", "max"))
        if first is None:
            return {"states": wanted, "rows": []}

        def when_at(row: int) -> list[Any]:
            return query(f"SELECT {when} FROM {table} WHERE id >= {row} ORDER BY id LIMIT 1")

        def first_from(moment: float) -> int:
            return int(first) + bisect_left(range(first, last + 1), moment, key=lambda row: when_at(row)[0][0])

        def newest(low: int, high: int, limit: int) -> list[Any]:
            chosen = ", ".join([when, *('"{}"'.format(name.replace('"', '""')) for name in wanted)])
            return query(
                f"SELECT {chosen} FROM {table} WHERE id >= {low} AND id < {high} ORDER BY id DESC LIMIT {limit}"
            )

        start, end = first_from(since), first_from(until)
        if any(repeats for _, repeats in when_at(end)):
            end = first_from(until + 2 * HOUR)  # Only the rows after it show in which of two hours a row belongs.
        if len(rows := newest(start, end, MAX_ROWS + 1)) > MAX_ROWS:
            raise Refusal(f"The SQL Logger has more than {MAX_ROWS} rows for that period. Ask for a shorter one.")
        dated = [row for row in _dated([*rows, *newest(first, start, ROWS_BEFORE)]) if row[0] < until]
        return {"states": wanted, "rows": dated[::-1]}


def _dated(newest_first: list[Any]) -> Iterator[list[Any]]:
    """PostgreSQL puts every row of the hour that repeats in autumn in its second pass, but none can follow the next."""
    following = time.time()
    for at, repeats, *values in newest_first:
        following = at - HOUR if repeats and at > following else at
        yield [following, *values]
