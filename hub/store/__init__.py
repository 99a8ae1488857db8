"""The one SQLite file."""

from pathlib import Path
from typing import Any, TypeVar

from hub.errors import StoreError
from hub.metrics import Metrics
from hub.store.database import Database
from hub.store.delayed_writer import DelayedWriter
from hub.store.documents import Documents, DocumentTable

__all__ = ["DelayedWriter", "Documents", "Store"]
T = TypeVar("T")


class Store(Database):
    """The database, with its collections of documents."""

    def __init__(self, folder: Path | None, metrics: Metrics | None = None) -> None:
        super().__init__(folder, metrics)
        self._table = DocumentTable(self)
        self._collections: dict[str, Documents[Any]] = {}

    def documents(self, collection: str, shape: type[T]) -> Documents[T]:
        """Return the one instance of a collection."""
        if collection not in self._collections:
            self._collections[collection] = Documents(self._table, collection, shape)
        return self._collections[collection]

    async def saved(self) -> bool:
        """Write all documents now, and say whether they are on disk. What is not is kept for the next try."""
        try:
            await self._table.writer.flush()
        except StoreError:
            return False
        return True

    async def finish(self) -> None:
        """Make the last write of documents, before `close`."""
        await self._table.writer.close()
