"""Time inside the process, on a stored index, with the requests of every language."""

import time
import types
from collections.abc import Callable, Coroutine, Generator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.search.homes import estate, furnish, homes
from benchmarks.search.quality import PlainIndex, anything
from bridge.cli.running.memory import managed_memory
from hub.errors import Refused
from hub.search import Search
from hub.store import Store
from hub.tasks import without_pausing


async def measure(size: int) -> dict[str, object]:
    tuning = list(homes("tuning"))
    reads = [request for home in tuning for level in ("ordinary", "hard") for request in home.requests[level]]
    writes = [phrase for home in tuning for phrase in home.requests["writes"]]
    registry = furnish(estate(size))
    with TemporaryDirectory() as folder, closing(Store(Path(folder))) as store:
        first = Search(registry, store)
        async with managed_memory(registry.entities):
            indexing, indexing_stall = await _held(first.save())
        search = Search(registry, store)

        async def first_page(query: str) -> None:
            await (await search.answer(query, anything)).found.first(25, anything)

        async with managed_memory(registry.entities):
            restart, restart_stall = await _held(search.save())
            first_time = [await _held(first_page(query)) for query in reads]
        return {
            "entities": len(registry.entities),
            "index_s": round(indexing / 1000, 2),
            "restart_s": round(restart / 1000, 2),
            "indexing_stall_ms": round(max(indexing_stall, restart_stall), 1),
            "find_stall_ms": round(max(stall for _, stall in first_time), 1),
            "find_first_time_ms": _spread([taken for taken, _ in first_time]),
            "find_again_ms": _timed(lambda query: without_pausing(first_page(query)), reads * 3),
            "resolve_ms": _timed(lambda phrase: search.resolve(phrase, anything), writes),
            "plain_fts5_ms": _timed(PlainIndex(registry).find, reads),
        }


@types.coroutine
def _held(work: Coroutine[Any, Any, None]) -> Generator[Any, None, tuple[float, float]]:
    """Await it, and return the ms that it took, and the ms of CPU time of its longest turn on the loop."""
    started, turns = time.perf_counter(), []
    with suppress(StopIteration):
        while True:
            before = time.thread_time()
            try:
                awaited = work.send(None)
            finally:
                turns.append(time.thread_time() - before)
            yield awaited
    return (time.perf_counter() - started) * 1000, max(turns) * 1000


def _timed(ask: Callable[[str], object], queries: Sequence[str]) -> dict[str, float]:
    times = []
    for query in queries:
        started = time.thread_time()
        with suppress(Refused):
            ask(query)
        times.append((time.thread_time() - started) * 1000)
    return _spread(times)


def _spread(times: Sequence[float]) -> dict[str, float]:
    figures = {"median": median(times), "p99": quantiles(times, n=100, method="inclusive")[98], "max": max(times)}
    return {name: round(figure, 2) for name, figure in figures.items()}
