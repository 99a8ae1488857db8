"""A request is right if the devices that it means, and no others, come first."""

import asyncio
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from benchmarks.search.homes import Home, furnish
from hub.entities.registry import Registry
from hub.errors import Refused
from hub.model import Entity
from hub.search import Search
from hub.store import Store


class Read(NamedTuple):
    language: str
    level: str
    request: str
    right: bool
    plain_right: bool


class Write(NamedTuple):
    language: str
    phrase: str
    allowed: set[int]
    moved: set[int]


class PlainIndex:
    """FTS5 as it comes: Porter stems, any word matches, ranked by BM25."""

    def __init__(self, registry: Registry) -> None:
        self._connection = sqlite3.connect(":memory:")
        self._connection.execute(
            "CREATE VIRTUAL TABLE plain USING fts5(name, area, kind, tokenize = 'porter unicode61')"
        )
        for entity in registry.entities.values():
            kind = " ".join(filter(None, (entity.kind, entity.device.role, *entity.device.fields)))
            area = registry.naming.area_settings(entity.area_key)
            place = f"{entity.area or ''} {area.floor if area else ''}"
            row = int(entity.device.key), entity.name, place, kind
            self._connection.execute("INSERT INTO plain (rowid, name, area, kind) VALUES (?, ?, ?, ?)", row)

    def find(self, query: str) -> list[int]:
        match = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query))
        found = self._connection.execute("SELECT rowid FROM plain WHERE plain MATCH ? ORDER BY rank", (match,))
        return [row for (row,) in found]


def anything(entity: Entity) -> bool:
    return True


def judge(home: Home) -> Iterator[Read | Write]:
    registry = furnish(home.rooms)
    with closing(Store(None)) as store:
        search, plain = Search(registry, store), PlainIndex(registry)
        asyncio.run(search.index.save())
        for level in ("ordinary", "hard"):
            for request, meant in home.requests[level].items():
                ours, theirs = _numbers(search.find(request, anything)), plain.find(request)
                yield Read(home.language, level, request, _leads(ours, meant), _leads(theirs, meant))
        for phrase, allowed in home.requests["writes"].items():
            try:
                moved = _numbers(search.resolve(phrase, anything).entities)
            except Refused:
                moved = []
            yield Write(home.language, phrase, set(allowed), set(moved))


def _numbers(entities: Sequence[Entity]) -> list[int]:
    return [int(entity.device.key) for entity in entities]


def _leads(found: Sequence[int], meant: Sequence[int]) -> bool:
    return set(found[: len(meant)]) == set(meant)
