"""The FTS5 index, which is never out of date.

A row's id is a hash of all that it was made from, so a row that no longer describes its entity is found under no
entity's id. Until the new row is stored, its tokens are looked up in memory.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Set
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from importlib.metadata import version
from importlib.resources import files
from itertools import islice
from typing import NamedTuple

import msgspec

from hub.entities.registry import Registry
from hub.errors import StoreError
from hub.model import Entity
from hub.search.entity_tokens import COLUMNS, Source
from hub.search.lexicon import LANGUAGES
from hub.search.tokenizer import wording
from hub.search.vocabulary import Vocabulary
from hub.store import DelayedWriter, Store
from hub.text import fold

_BATCH = 100
_TOKENS, _TOKENS_AT_ONCE = "SELECT col, term FROM search_tokens", 2000
_MAX_REMEMBERED = 100_000
_MAX_CORRECTED = 25
"""For so few changes, remembered answers are corrected, which is far cheaper than asking the store again."""
_NOBODY: Set[Entity] = frozenset()
_INSERT = f"""
    INSERT OR REPLACE INTO search (rowid, {", ".join(COLUMNS)})
    SELECT {", ".join(f"json_extract(value, '$[{n}]')" for n in range(len(COLUMNS) + 1))} FROM json_each(?)
"""


class _Entry(NamedTuple):
    row: int
    names: tuple[str, ...]
    """Its keys in the table of exact names."""


class Index:
    """Says which entities hold a token or a name, as the registry has them now, even if the store fails."""

    def __init__(self, registry: Registry, store: Store) -> None:
        self._registry, self._store = registry, store
        self._changed = dict.fromkeys(registry.entities.values())
        self._entries: dict[Entity, _Entry] = {}
        self._by_row: dict[int, Entity] = {}
        self._by_name: dict[str, list[Entity]] = {}
        self._order: dict[Entity, str] = {}
        self._stored: set[int] = set()
        self._unread: dict[int, Source] = {}
        self._unwritten: dict[int, list[str]] = {}
        self._in_memory: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        self._vocabulary: Vocabulary | None = None
        self._remembered: dict[tuple[str, str], set[Entity]] = {}
        self._remembered_size = 0
        self._area_labels = {key: registry.naming.area_labels(key) for key in registry.areas}
        self._writer: DelayedWriter | None = None
        self._stopping = False
        with suppress(StoreError):
            self._stored = set(self._rows("SELECT json_group_array(rowid) FROM search"))
        registry.described.subscribe(self._note)
        registry.removed.subscribe(self._note)

    def entities(self) -> Iterable[Entity]:
        return self._registry.entities.values()

    def named(self, text: str) -> list[Entity]:
        """Return the entities with this name or alias, in any case and with or without accents."""
        self._take_changes()
        return self._by_name.get(f"={fold(text)}", [])

    def identified(self, entity_id: str) -> Entity | None:
        return self._registry.entities.get(entity_id.lower())

    def worded(self, words: str) -> list[Entity]:
        """Return the entities with a name or alias of this `wording`."""
        self._take_changes()
        return self._by_name.get(words, [])

    def ordered(self, entities: Iterable[Entity]) -> list[Entity]:
        """Sort equals: this home's own devices first, then the shorter name, since more of it was said."""
        return sorted(entities, key=self._order.__getitem__)

    def vocabulary(self) -> Vocabulary:
        """Catch up with the registry, and return the tokens in use."""
        self._take_changes()
        self._read()
        if self._vocabulary is None:
            self._vocabulary = Vocabulary(self._in_memory)
            try:
                self._vocabulary.add(self._store.read(_TOKENS))
            except StoreError:
                self._do_without_store()
        return self._vocabulary

    def holding(self, column: str, token: str) -> Set[Entity]:
        if column not in self.vocabulary().columns.get(token, ()):
            return _NOBODY
        if (found := self._remembered.get((column, token))) is None:
            found = set(filter(None, map(self._by_row.get, self._matching(column, token))))
            self._remembered_size += len(found) + 10
            if self._remembered_size > _MAX_REMEMBERED:
                self._forget_answers()
            self._remembered[column, token] = found
        return found

    async def run(self) -> None:
        """Store each change soon after it, until cancelled."""
        self._writer = DelayedWriter(self.save, 0)
        self._writer.note()
        try:
            await asyncio.Future()
        finally:
            writer, self._writer = self._writer, None
            self._stopping = True
            await writer.close()

    async def save(self) -> None:
        """Bring the stored rows up to date, a few at a time so that the loop stays free."""
        while self._changed or self._unread or self._unwritten:
            if self._stopping:
                return  # The next start writes what is missing, so a stop need not wait for it.
            self._take_changes(_BATCH)
            self._read(_BATCH)
            await (self._write() if self._unwritten else asyncio.sleep(0))
        self._in_memory.clear()
        if stale := self._stored - self._by_row.keys():
            self._stored -= stale  # At once, so that a name which comes back meanwhile is written again.
            try:
                await self._store.execute(
                    "DELETE FROM search WHERE rowid IN (SELECT value FROM json_each(?))", (str(sorted(stale)),)
                )
            except StoreError:
                self._stored |= stale
                raise
            await self._renew_vocabulary()

    async def _renew_vocabulary(self) -> None:
        """Drop the tokens of deleted rows. The old vocabulary answers meanwhile, since reading a new one is slow."""
        if self._vocabulary is None:
            return
        tokens = await self._store.scan(lambda connection: connection.execute(_TOKENS).fetchall())
        renewed = Vocabulary(())
        for start in range(0, len(tokens), _TOKENS_AT_ONCE):
            renewed.add(tokens[start : start + _TOKENS_AT_ONCE])
            await asyncio.sleep(0)
        renewed.add(self._in_memory)
        self._vocabulary = renewed

    async def _write(self) -> None:
        rows = sorted(islice(self._unwritten, _BATCH))
        text = msgspec.json.encode([(row, *self._unwritten[row]) for row in rows]).decode()
        await self._store.execute(_INSERT, (text,))
        for row in rows:
            self._stored.add(row)
            self._unwritten.pop(row, None)

    def _note(self, entity: Entity) -> None:
        self._changed[entity] = None
        # A platform's word on a floor holds for the other devices in the area too.
        labels = self._registry.naming.area_labels(key := entity.area_key or "")
        if self._area_labels.setdefault(key, labels) != labels:
            self._area_labels[key] = labels
            self._changed |= dict.fromkeys(self._registry.areas.get(key, {}).values())
        if self._writer:
            self._writer.note()

    def _take_changes(self, most: int | None = None) -> None:
        if not self._changed:
            return
        if len(self._changed) > _MAX_CORRECTED:
            self._forget_answers()
        for entity in list(islice(self._changed, most)):
            del self._changed[entity]
            self._leave(entity)
            if self._registry.entities.get(entity.id) is entity:
                self._enter(entity)

    def _enter(self, entity: Entity) -> None:
        source = Source.of(entity, self._registry.naming)
        for column, tokens in zip(COLUMNS, source.columns(), strict=True) if self._remembered else ():
            for token in tokens:
                self._remembered.get((column, token), set()).add(entity)
        digest = blake2b(repr((entity.id, *source)).encode(), digest_size=7, key=_edition()).digest()
        names = {key for name in (entity.name, *entity.aliases) for key in (f"={fold(name)}", wording(name)) if key}
        entry = self._entries[entity] = _Entry(int.from_bytes(digest), tuple(names))
        self._by_row[entry.row] = entity
        self._order[entity] = (
            f"{bool(entity.site) + entity.secondary}{entity.name.count(' '):03}{entity.name}\0{entity.id}"
        )
        for key in names:
            self._by_name.setdefault(key, []).append(entity)
        if entry.row not in self._stored:
            self._unread[entry.row] = source

    def _leave(self, entity: Entity) -> None:
        if not (entry := self._entries.pop(entity, None)):
            return
        del self._order[entity]
        for found in self._remembered.values():
            found.discard(entity)
        for key in entry.names:
            self._by_name[key].remove(entity)
            if not self._by_name[key]:
                del self._by_name[key]
        if self._by_row.get(entry.row) is entity:  # A device that left and came back is a new entity with this row.
            for table in (self._by_row, self._unread, self._unwritten):
                table.pop(entry.row, None)

    def _read(self, most: int | None = None) -> None:
        if not self._unread:
            return
        for row in list(islice(self._unread, most)):
            columns = self._unread.pop(row).columns()
            self._unwritten[row] = [" ".join(tokens) for tokens in columns]
            keys = [(column, token) for column, tokens in zip(COLUMNS, columns, strict=True) for token in tokens]
            for key in keys:
                self._in_memory[key].append(row)
            if self._vocabulary:
                self._vocabulary.add(keys)

    def _matching(self, column: str, token: str) -> list[int]:
        rows = []
        try:
            if self._stored:
                query = "SELECT json_group_array(rowid) FROM search WHERE search MATCH ?"
                rows = self._rows(query, f'{column}: "{token}"')
        except StoreError:
            self._do_without_store()
        return rows + self._in_memory.get((column, token), [])

    def _rows(self, query: str, *parameters: str) -> list[int]:
        return msgspec.json.decode(self._store.read(query, parameters)[0][0], type=list[int])

    def _do_without_store(self) -> None:
        self._stored.clear()
        self._changed |= dict.fromkeys(self._entries)
        if self._writer:
            self._writer.note()
        self._take_changes()
        self._read()

    def _forget_answers(self) -> None:
        self._remembered.clear()
        self._remembered_size = 0


@cache
def _edition() -> bytes:
    """Return a hash of the words and the code that make tokens, so that an upgrade rewrites the rows unasked."""
    code = [files("hub") / "text.py", *(file for file in files("hub.search").iterdir() if file.name.endswith(".py"))]
    contents = sorted(file.read_bytes() for file in (*code, *LANGUAGES))
    return blake2b(b"".join(contents) + version("snowballstemmer").encode(), digest_size=16).digest()
