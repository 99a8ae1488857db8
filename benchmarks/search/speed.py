"""Time inside the process, on a stored index, with the requests of every language."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from benchmarks.search.homes import estate, furnish, homes
from benchmarks.search.quality import PlainIndex, anything
from hub.errors import Refused
from hub.search import Search
from hub.store import Store


async def measure(size: int) -> dict[str, object]:
    tuning = list(homes("tuning"))
    reads = [request for home in tuning for level in ("ordinary", "hard") for request in home.requests[level]]
    writes = [phrase for home in tuning for phrase in home.requests["writes"]]
    registry = furnish(estate(size))
    with TemporaryDirectory() as folder, closing(Store(Path(folder))) as store:
        indexing, stall = await _saving(Search(registry, store))
        search = Search(registry, store)
        restart, _ = await _saving(search)
        return {
            "entities": len(registry.entities),
            "index_s": indexing,
            "longest_stall_ms": stall,
            "restart_s": restart,
            "find_first_time_ms": _timed(lambda query: search.find(query, anything), reads),
            "find_again_ms": _timed(lambda query: search.find(query, anything), reads * 3),
            "resolve_ms": _timed(lambda phrase: search.resolve(phrase, anything), writes),
            "plain_fts5_ms": _timed(PlainIndex(registry).find, reads),
        }


async def _saving(search: Search) -> tuple[float, float]:
    """Return how long it takes to bring the index up to date, and the longest that the loop is held meanwhile."""
    started, longest = time.perf_counter(), 0.0
    saving = asyncio.create_task(search.save())
    while not saving.done():
        before = time.thread_time()
        await asyncio.sleep(0)
        longest = max(longest, time.thread_time() - before)
    await saving
    return round(time.perf_counter() - started, 3), round(longest * 1000, 1)


def _timed(ask: Callable[[str], object], queries: Sequence[str]) -> dict[str, float]:
    times = []
    for query in queries:
        started = time.perf_counter()
        with suppress(Refused):
            ask(query)
        times.append((time.perf_counter() - started) * 1000)
    return {"median": round(median(times), 3), "p99": round(quantiles(times, n=100, method="inclusive")[98], 3)}
