"""Reads at once, writes on one thread, so that the loop never waits for the disk."""

import asyncio
import os
import sqlite3
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from hub.errors import SetupError, StoreError
from hub.metrics import Metrics
from hub.signals import Signal
from hub.store.schema import check_essentials, connect, migrate, set_durable

T = TypeVar("T")
Parameters = Sequence[Any] | Mapping[str, Any]

FILE_NAME = "lintel.db"
LOCK_TIMEOUT = 2.0
MAX_WAITING_WRITES = 5000


class Database:
    """The SQLite file. A failure is a `StoreError`, and is announced on `problems` until a write succeeds."""

    def __init__(self, folder: Path | None, metrics: Metrics | None = None) -> None:
        """Open the store in `folder`, or one in memory for None. Raise `StoreError` if the file is damaged."""
        self._metrics = metrics or Metrics()
        self.path = folder / FILE_NAME if folder else None
        self._uri = _create(self.path) if self.path else f"file:/{uuid.uuid4().hex}?vfs=memdb"
        self._waiting = 0
        self._damage: str | None = None
        self.failing = False
        self.problems: Signal[tuple[str, str | None]] = Signal()
        """The id of a problem, with its text, or None once it is over."""
        self._metrics.gauges["store_queue"] = lambda: self._waiting
        with self._translated():
            self._writer = connect(self._uri, LOCK_TIMEOUT)
            try:
                migrate(self._writer)
                check_essentials(self._writer)
                self._reader = connect(self._uri, LOCK_TIMEOUT)
                self._reader.execute("PRAGMA cache_size = -256")  # KiB. It reads by key, and the system caches too.
            except BaseException:
                self._writer.close()
                raise
        self._thread = ThreadPoolExecutor(1, "store")

    def read(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        """Run a quick, indexed query here and now. It sees every write that has been awaited."""
        try:
            return self._reader.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise self._announce(self._fault(error)) from error

    async def scan(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Run a query that may take long, on a thread and a connection of its own."""

        def run() -> T:
            with self._translated(), closing(connect(self._uri, LOCK_TIMEOUT)) as connection:
                return work(connection)

        try:
            return await asyncio.to_thread(run)
        except StoreError as error:
            raise self._announce(error) from error.__cause__

    async def write(self, work: Callable[[sqlite3.Connection], T], durable: bool = False) -> T:
        """Run `work` in one transaction, after all earlier writes. Once this returns, a kill loses none of it.

        If it is `durable`, neither does a power cut. That waits for the disk, and so do the writes behind it.

        Each row of an `executemany` has to win the interpreter lock back from a busy loop. For many rows, pass one
        JSON array to `json_each`.
        """
        if self._waiting >= MAX_WAITING_WRITES:
            raise StoreError("The store is not keeping up with writes. Check its disk.")
        self._waiting += 1
        write = self._write_durably if durable else self.write_now
        try:
            result = await asyncio.get_running_loop().run_in_executor(self._thread, write, work)
        except StoreError as error:
            raise self._announce(error) from error.__cause__
        finally:
            self._waiting -= 1
        if self.failing:
            self.failing = False
            self.problems.emit(("store", None))
        return result

    def write_now(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Write on this thread. Only for a command that runs no loop."""
        if self._damage:
            raise StoreError(self._damage)
        with self._translated(), self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            return work(self._writer)

    async def execute(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        return await self.write(lambda connection: connection.execute(sql, parameters).fetchall())

    def close(self) -> None:
        self._thread.shutdown()
        self._reader.close()
        self._writer.close()

    def _write_durably(self, work: Callable[[sqlite3.Connection], T]) -> T:
        with self._translated():
            set_durable(self._writer, True)
            try:
                return self.write_now(work)
            finally:
                set_durable(self._writer, False)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._fault(error) from error

    def _fault(self, error: sqlite3.Error) -> StoreError:
        fault = f"The store cannot be used: {error}. Check its disk, and run `lintel doctor`."
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            self._damage = fault  # Writing on could spoil what can still be rescued.
        self._metrics.counters["store_errors_total"] += 1
        return StoreError(fault)

    def _announce(self, error: StoreError) -> StoreError:
        self.failing = True
        self.problems.emit(("store", str(error)))
        return error


def _create(path: Path) -> str:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Opening an existing file outside SQLite would drop this process's locks on it.
        if not path.exists():
            path.touch(mode=0o600)
    except OSError as error:
        raise SetupError(f"Cannot write to {path.parent}: {error.strerror}. Set `data_dir` under [hub].") from None
    if os.access(path.parent, os.W_OK):
        return path.resolve().as_uri()
    # SQLite cannot make its shared-memory file here. With no log left over, the file alone is whole.
    return f"{path.resolve().as_uri()}?mode=ro{'' if path.with_name(f'{FILE_NAME}-wal').exists() else '&immutable=1'}"
