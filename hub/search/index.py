"""The FTS5 index, which is never out of date.

A row's id is a hash of all that it was made from, so a row that no longer describes its entity is found under no
entity's id. Until the new row is stored, its tokens are looked up in memory.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from importlib.metadata import version
from importlib.resources import files
from itertools import islice

import msgspec

from hub.entities.registry import Registry
from hub.errors import StoreError
from hub.model import Entity
from hub.search.bitmaps import Bitmap, bitmap, numbers_in
from hub.search.entity_tokens import COLUMNS, Description
from hub.search.lexicon import LANGUAGES
from hub.search.tokenizer import wording
from hub.search.vocabulary import Vocabulary
from hub.store import Store
from hub.tasks import BATCH, in_batches, pause
from hub.text import fold

Accept = Callable[[Entity], bool]
_Key = tuple[str, str]
"""A column and a token."""

_ROWS_PER_STEP, _ROWS_PER_WRITE = 5, 100
_MIN_COMMON_ROWS, _MAX_RARE_TOKENS = 100, 300
_TOKENS = "SELECT col, term FROM search_tokens WHERE term >= '$'"  # Not the addresses, which begin with #.
_COMMON_TOKENS = f"""
    SELECT col, term FROM (SELECT *, sum(doc) OVER (PARTITION BY term) AS total FROM search_tokens WHERE term >= '$')
    WHERE total >= {_MIN_COMMON_ROWS}
"""
_ROWS = "SELECT json_group_array(rowid) FROM search"
_MATCHING = f"{_ROWS} WHERE search MATCH printf('%s: \"%s\"', ?, ?)"
_INSERT = f"""
    INSERT OR REPLACE INTO search (rowid, {", ".join(COLUMNS)})
    SELECT {", ".join(f"json_extract(value, '$[{n}]')" for n in range(len(COLUMNS) + 1))} FROM json_each(?)
"""
_DELETE = "DELETE FROM search WHERE rowid IN (SELECT value FROM json_each(?))"


class Index:
    """Says which entities hold a token or a name, as the registry has them now, even if the store fails."""

    def __init__(self, registry: Registry, store: Store) -> None:
        self._registry, self._store = registry, store
        self._changed = dict.fromkeys(registry.entities)
        self._area_labels = {key: registry.naming.area_labels(key) for key in registry.areas}
        self._numbers: dict[str, int] = {}
        """By id, from 1. None is given to another id, so a bitmap keeps its meaning while a search pauses."""
        self._entities: list[Entity | None] = [None]
        self._rows = [0]
        self._names: list[tuple[str, ...]] = [()]
        """These three are by number: the entity while it is listed, its row's id, and its keys in `_by_name`."""
        self._by_row: dict[int, int] = {}
        self._by_name: dict[str, tuple[int, ...]] = {}
        self._unread: dict[int, Description] = {}
        """New rows, until they are split into tokens. From then until they are stored, they are in the next two."""
        self._unwritten: dict[int, list[str]] = {}
        self._in_memory: defaultdict[_Key, list[int]] = defaultdict(list)
        self._unclaimed: set[int] = set()
        """Rows that an earlier run stored, and that no entity has been found for yet."""
        self._stale: set[int] = set()
        self._bitmaps: dict[_Key, Bitmap] = {}
        self._common: set[_Key] = set()
        """Too slow to look up on the loop, so their bitmaps are read ahead and never dropped."""
        self._vocabulary = Vocabulary()
        self.stopping = False
        """Cuts `save` short. The next start writes what is missing."""
        with suppress(StoreError):
            self._vocabulary.add(store.read(_TOKENS))
            self._unclaimed = set(_decoded(store.read(_ROWS)))
        self._rows_since_reading_ahead = len(self._unclaimed)
        _code_version()  # It reads files, which is no work for a request.
        registry.described.subscribe(self._note)
        registry.removed.subscribe(self._note)

    def named(self, text: str) -> list[Entity]:
        """Return the entities with this name or alias, in any case and with or without accents."""
        name = fold(text)
        alike = dict.fromkeys((*self.worded(name), *self.worded(f"={name}")))
        return [entity for entity in alike if name in map(fold, (entity.name, *entity.aliases))]

    def worded(self, words: str) -> list[Entity]:
        """Return the entities with a name or alias of this `wording`."""
        self._take_changes()
        return list(self._numbered(self._by_name.get(words, ())))

    def identified(self, entity_id: str) -> Entity | None:
        self._take_changes()
        return self._registry.entities.get(entity_id.lower())

    def vocabulary(self) -> Vocabulary:
        """Catch up with the registry, and return the tokens in use."""
        self._take_changes()
        self._read()
        return self._vocabulary

    def holding(self, column: str, token: str) -> Bitmap:
        if column not in self.vocabulary().columns.get(token, ()) and not token.startswith("#"):
            return 0
        if (key := (column, token)) not in self._bitmaps:
            if len(self._bitmaps) > len(self._common) + _MAX_RARE_TOKENS:
                self._bitmaps = {each: found for each, found in self._bitmaps.items() if each in self._common}
            self._bitmaps[key] = self._bitmap_of_rows([*self._stored(key), *self._in_memory.get(key, ())])
        return self._bitmaps[key]

    def everyone(self) -> Bitmap:
        self._take_changes()
        return (1 << len(self._entities)) - 1

    def bitmap(self, entities: Iterable[Entity]) -> Bitmap:
        return bitmap([self._numbers[entity.id] for entity in entities])

    def members(self, found: Bitmap) -> Iterator[Entity]:
        return self._numbered(numbers_in(found))

    async def where(self, found: Bitmap, test: Callable[[Entity], object]) -> Bitmap:
        passed = 0
        async for batch in in_batches(self.members(found)):
            passed |= bitmap([self._numbers[entity.id] for entity in batch if test(entity)])
        return passed

    async def catch_up(self) -> None:
        """Take in the registry's changes a few at a time. Any other call takes them all at once."""
        while self._changed or self._unread:
            await self._step()

    async def save(self) -> None:
        """Bring the stored rows up to date, a few at a time so that the loop stays free."""
        while (self._changed or self._unread or self._unwritten) and not self.stopping:
            if (self._changed or self._unread) and len(self._unwritten) < _ROWS_PER_WRITE:
                await self._step()
            else:
                await self._write()
        if self.stopping:
            return
        self._changed.clear()  # An emptied dict would keep its size.
        self._stale |= self._unclaimed
        self._unclaimed = set()
        if stale := list(self._stale):
            unused = [row for row in stale if row not in self._by_row]
            self._stale = set()
            try:
                await self._store.execute(_DELETE, (msgspec.json.encode(unused).decode(),))
            except StoreError:
                self._stale.update(unused)
                raise
            await self._renew_vocabulary()
        if self._rows_since_reading_ahead >= _MIN_COMMON_ROWS:
            await self._read_ahead()

    async def _step(self) -> None:
        self._take_changes(_ROWS_PER_STEP)
        self._read(_ROWS_PER_STEP)
        await pause()

    async def _write(self) -> None:
        rows = sorted(islice(self._unwritten, _ROWS_PER_WRITE))
        text = msgspec.json.encode([(row, *self._unwritten[row]) for row in rows]).decode()
        await self._store.execute(_INSERT, (text,))
        for row in rows:
            self._unwritten.pop(row, None)
        if not self._unwritten:
            self._in_memory.clear()
        self._rows_since_reading_ahead += len(rows)

    async def _renew_vocabulary(self) -> None:
        """Drop the tokens of deleted rows. The old vocabulary answers meanwhile, since reading a new one is slow."""
        renewed = Vocabulary()
        async for tokens in in_batches(await self._scan(_TOKENS)):
            renewed.add(tokens)
        renewed.add(self._in_memory)
        self._vocabulary = renewed

    async def _read_ahead(self) -> None:
        """Only `save` writes, so what it scans here is still all that is stored."""
        self._common = set(await self._scan(_COMMON_TOKENS))
        for key in self._common - self._bitmaps.keys():
            if self.stopping:
                return
            rows, revision, found = _decoded(await self._scan(_MATCHING, key)), self._registry.revision, 0
            await self.catch_up()
            async for batch in in_batches([*rows, *self._in_memory.get(key, ())], 4 * BATCH):
                found |= self._bitmap_of_rows(batch)
            if revision != self._registry.revision:
                return  # That change brings another `save`.
            self._bitmaps[key] = found
        self._rows_since_reading_ahead = 0

    async def _scan(self, query: str, parameters: tuple[str, ...] = ()) -> list[tuple[str, str]]:
        return await self._store.scan(lambda connection: connection.execute(query, parameters).fetchall())

    def _note(self, entity: Entity) -> None:
        self._changed[entity.id] = None
        # A platform's word on a floor holds for the other devices in the area too.
        labels = self._registry.naming.area_labels(key := entity.area_key or "")
        if self._area_labels.setdefault(key, labels) != labels:
            self._area_labels[key] = labels
            self._changed |= dict.fromkeys(self._registry.areas.get(key, ()))

    def _take_changes(self, most: int | None = None) -> None:
        if not self._changed:
            return
        outdated = []
        for entity_id in list(islice(self._changed, most)):
            del self._changed[entity_id]
            if (number := self._numbers.setdefault(entity_id, len(self._entities))) == len(self._entities):
                self._entities.append(None)
                self._rows.append(0)
                self._names.append(())
            self._entities[number] = entity = self._registry.entities.get(entity_id)
            self._file_names(number, (entity.name, *entity.aliases) if entity else ())
            if self._replace_row(number, entity):
                outdated.append(number)
        if gone := bitmap(outdated):
            self._bitmaps |= {key: found & ~gone for key, found in self._bitmaps.items() if found & gone}

    def _file_names(self, number: int, names: Iterable[str]) -> None:
        """A name is filed under its wording, and also under its folded form where that differs."""
        for key in self._names[number]:
            if others := tuple(each for each in self._by_name.pop(key) if each != number):
                self._by_name[key] = others
        forms = [(wording(name), fold(name)) for name in names]
        keys = {key for words, folded in forms for key in (words, folded != words and f"={folded}") if key}
        self._names[number] = tuple(keys)
        for key in keys:
            self._by_name[key] = (*self._by_name.get(key, ()), number)

    def _replace_row(self, number: int, entity: Entity | None) -> bool:
        """Return whether it had a row that no longer describes it."""
        old, row = self._rows[number], 0
        if entity:
            description = Description.of(entity, self._registry.naming)
            text = repr((entity.id, *description)).encode()
            row = int.from_bytes(blake2b(text, digest_size=7, key=_code_version()).digest())
        if row == old:
            return False
        self._rows[number] = row
        if row:
            self._by_row[row] = number
            if row not in self._unclaimed or self._bitmaps:  # Bitmaps gain a member only when its row is read.
                self._unread[row] = description
            self._unclaimed.discard(row)
        if old:
            self._stale.add(old)
            for table in (self._by_row, self._unread, self._unwritten):
                table.pop(old, None)
        return bool(old)

    def _read(self, most: int | None = None) -> None:
        if not self._unread:
            return
        for row in list(islice(self._unread, most)):
            columns, bit = self._unread.pop(row).columns(), 1 << self._by_row[row]
            self._unwritten[row] = [" ".join(tokens) for tokens in columns]
            keys = [(column, token) for column, tokens in zip(COLUMNS, columns, strict=True) for token in tokens]
            self._vocabulary.add(key for key in keys if key not in self._in_memory)
            for key in keys:
                self._in_memory[key].append(row)
                if key in self._bitmaps:
                    self._bitmaps[key] |= bit

    def _stored(self, key: _Key) -> list[int]:
        try:
            return _decoded(self._store.read(_MATCHING, key)) if len(self._by_row) > len(self._unwritten) else []
        except StoreError:  # Do without the store, as if nothing had been written yet.
            naming = self._registry.naming
            self._unread = {
                self._rows[self._numbers[e.id]]: Description.of(e, naming) for e in self.members(self.everyone())
            }
            self._read()
            return []

    def _bitmap_of_rows(self, rows: Iterable[int]) -> Bitmap:
        return bitmap(list(filter(None, map(self._by_row.get, rows))))

    def _numbered(self, numbers: Iterable[int]) -> Iterator[Entity]:
        return filter(None, map(self._entities.__getitem__, numbers))


def listing_order(entity: Entity) -> tuple[int, int, str, str]:
    """Sorts equals: this home's own devices first, then the shorter name, since more of it was said."""
    return bool(entity.site) + entity.secondary, entity.name.count(" "), entity.name, entity.id


def _decoded(result: Sequence[tuple[str, ...]]) -> list[int]:
    return msgspec.json.decode(result[0][0], type=list[int])


@cache
def _code_version() -> bytes:
    """Return a hash of the words and the code that make tokens, so that an upgrade rewrites the rows unasked."""
    code = [files("hub") / "text.py", *(file for file in files("hub.search").iterdir() if file.name.endswith(".py"))]
    contents = sorted(file.read_bytes() for file in (*code, *LANGUAGES))
    return blake2b(b"".join(contents) + version("snowballstemmer").encode(), digest_size=16).digest()
