"""Reads recorded changes back."""

import sqlite3
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

import msgspec

from hub.errors import Refused, StoreError
from hub.history.recorder import FOUND_ON_CONNECTING, Recorder
from hub.model import Value
from hub.store import Store

MAX_ROWS = 500_000
_BEFORE = "SELECT at, value, command FROM history WHERE series = ? AND at < ? ORDER BY at DESC LIMIT 1"
_WITHIN = "SELECT at, value, command FROM history WHERE series = ? AND at BETWEEN ? AND ? ORDER BY at DESC LIMIT ?"


class Row(NamedTuple):
    at: float
    field: str
    value: Value
    command: int | None = None


async def read_changes(
    store: Store,
    recorder: Recorder,
    entity_id: str,
    since: float,
    until: float,
    fields: Collection[str] | None = None,
    newest: int | None = None,
) -> list[Row]:
    """Return changes oldest first, beginning with each field's last value before `since`.

    With `newest`, stop at that many for each field, and leave out the earlier value of a field that was cut.
    """
    with suppress(StoreError):  # What is already stored can still be read.
        await recorder.flush()
    series = {name: number for name, number in recorder.series_of(entity_id).items() if not fields or name in fields}
    start, end = round(since * 1e6), round(until * 1e6)

    def query(connection: sqlite3.Connection) -> list[Row]:
        rows: list[Row] = []
        for name, number in series.items():
            found = connection.execute(_WITHIN, (number, start, end, newest or MAX_ROWS + 1)).fetchall()
            if len(found) != newest:
                found += connection.execute(_BEFORE, (number, start))
            rows += [Row(at / 1e6, name, bool(v) if type(v) is bytes else v, by) for at, v, by in reversed(found)]
            if len(rows) > MAX_ROWS:
                raise Refused(f"That is more than {MAX_ROWS:,} changes. Ask for one field, or a shorter time.")
        return sorted(rows, key=lambda row: row.at)

    return await store.scan(query)


def causes(store: Store, commands: Iterable[int | None]) -> dict[int | None, str]:
    """Return who was behind each command, in the audit log's words."""
    wanted = msgspec.json.encode(set(commands)).decode()
    found = store.read("SELECT id, caller FROM commands WHERE id IN (SELECT value FROM json_each(?))", (wanted,))
    return {None: "outside the hub", FOUND_ON_CONNECTING: "found on connecting", **dict(found)}
