"""Small stored things, such as leases, rules and scenes: JSON rows that are held in memory."""

import sqlite3
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any, TypeVar

import msgspec

from hub.errors import StoreError
from hub.store.database import Database
from hub.store.delayed_writer import DelayedWriter

T = TypeVar("T")
SAVED_WITHIN = 0.05
SET_ASIDE = "unreadable"
"""The collection to which an unreadable row goes when its key is needed."""
OWED = frozenset({"timers", "guarded_runs", "reminders"})
"""The collections that hold what the hub owes. A change to one is written so that a power cut cannot lose it."""

# As bytes, because one damaged byte in a text would fail the whole query.
_SELECT = "SELECT CAST(key AS BLOB), CAST(body AS BLOB) FROM documents WHERE collection = ?"
_PUT = "INSERT OR REPLACE INTO documents SELECT ?, value ->> 0, value ->> 1 FROM json_each(?)"
_DELETE = "DELETE FROM documents WHERE collection = ? AND key IN (SELECT value FROM json_each(?))"
_MOVE_ASIDE = f"""UPDATE documents SET collection = '{SET_ASIDE}', key = ?1 || '/' || ?2 || '/' || hex(randomblob(4))
    WHERE collection = ?1 AND key = ?2"""


class DocumentTable:
    """Stores all that changed in one turn of the loop in one transaction, whatever its collections.

    So an alert is never on record as told without its message being in the outbox.
    """

    def __init__(self, database: Database) -> None:
        self.database = database
        self.writer = DelayedWriter(self._write, SAVED_WITHIN)
        self._unsaved: dict[str, dict[str, object]] = {}
        self._durable = False
        self._unreadable: set[tuple[str, str]] = set()

    def note(self, collection: str, key: str, item: object, durable: bool) -> None:
        """None deletes."""
        self._durable |= durable
        self._unsaved.setdefault(collection, {})[key] = item
        self.writer.note()

    def set_aside(self, collection: str, key: str, reason: str) -> None:
        self._unreadable.add((collection, key))
        text = f"The stored entry '{key[:100]}' of `{collection}` cannot be read, so it is not in use: {reason[:300]}"
        advice = "It is kept in the store. Make it anew, or restore a backup."
        self.database.problems.emit((f"store:{collection}/{key[:100]}", f"{text.rstrip('.')}. {advice}"))

    def _rows(self, collection: str, items: Mapping[str, object]) -> Iterator[tuple[str, str]]:
        """One item that is no JSON, such as text with half a character, must not take the others with it."""
        for key, item in items.items():
            try:
                if item is not None:
                    yield key, _json(item)
            except (TypeError, ValueError) as error:
                text = f"The entry '{key[:100]}' of `{collection}` cannot be stored, so a restart loses it: {error}."
                self.database.problems.emit((f"store:{collection}/{key[:100]}", text))

    async def _write(self) -> None:
        batch, self._unsaved = self._unsaved, {}
        durable, self._durable = self._durable, False
        displaced = [(collection, key) for collection, key in self._unreadable if key in batch.get(collection, ())]
        kept = [(collection, _json(list(self._rows(collection, items)))) for collection, items in batch.items()]
        gone = [(name, _json([key for key, item in items.items() if item is None])) for name, items in batch.items()]

        def write(connection: sqlite3.Connection) -> None:
            for statement, rows in ((_MOVE_ASIDE, displaced), (_PUT, kept), (_DELETE, gone)):
                connection.executemany(statement, rows)

        try:
            if batch:
                await self.database.write(write, durable)
        except StoreError:
            self._durable |= durable
            for collection, items in batch.items():
                self._unsaved[collection] = items | self._unsaved.get(collection, {})
            raise
        for collection, key in displaced:
            self._unreadable.discard((collection, key))
            self.database.problems.emit((f"store:{collection}/{key[:100]}", None))


class Documents(MutableMapping[str, T]):
    """A named collection of one type: a struct, a dataclass or plain JSON. A field added later needs a default.

    Memory is the truth. Assigning and deleting never wait and never fail, and the store is written until it agrees.
    For a change that is about to be acknowledged, await `put` or `delete`. A row that cannot be read is left out,
    kept and reported.
    """

    def __init__(self, table: DocumentTable, collection: str, shape: Any) -> None:
        self._table = table
        self._collection = collection
        self._items: dict[str, T] = {}
        self._ways_back: dict[object, dict[str, T | None]] = {}
        """For each `put_all` that is under way, what it replaced."""
        decode = msgspec.json.Decoder(shape).decode
        for raw_key, body in table.database.read(_SELECT, (collection,)):
            key = raw_key.decode(errors="replace")
            try:
                self._items[key] = decode(body)
            except (ValueError, RecursionError) as error:
                self.set_aside(key, str(error))

    def __getitem__(self, key: str) -> T:
        return self._items[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __setitem__(self, key: str, item: T) -> None:
        self._items[key] = item
        self._table.note(self._collection, key, item, self._is_owed(item))

    def __delitem__(self, key: str) -> None:
        self._table.note(self._collection, key, None, self._is_owed(self._items.pop(key)))

    async def put(self, key: str, item: T) -> None:
        await self.put_all({key: item})

    async def delete(self, key: str) -> None:
        await self.put_all({key: None})

    async def put_all(self, items: Mapping[str, T | None]) -> None:
        """Store them, or raise `StoreError` and take them back. Others see them at once. None deletes."""
        before = self._ways_back[call := object()] = {key: self._items.get(key) for key in items}
        self._apply(items)
        try:
            await self._table.writer.flush()
        except StoreError:
            self._apply({key: old for key, old in before.items() if self._items.get(key) is items[key]})
            # A later call that fails too must not put back what this one was refused.
            for later in self._ways_back.values():
                later.update({key: old for key, old in before.items() if key in later and later[key] is items[key]})
            raise
        finally:
            del self._ways_back[call]

    def set_aside(self, key: str, reason: str) -> None:
        """Treat a row as unreadable, as when it decodes but its owner finds it invalid."""
        self._items.pop(key, None)
        self._table.set_aside(self._collection, key, reason)

    def _is_owed(self, item: T) -> bool:
        # A standby timer lasts only while a rule's ordinary command runs, which must not cost two waits for the disk.
        return self._collection in OWED and not getattr(item, "standby", False)

    def _apply(self, items: Mapping[str, T | None]) -> None:
        for key, item in items.items():
            if item is None:
                self.pop(key, None)
            else:
                self[key] = item


def _json(data: object) -> str:
    return msgspec.json.encode(data).decode()
