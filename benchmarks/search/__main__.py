"""Run as `python -m benchmarks.search [speed] [tuning] [held_out]`. Only the tuning half lists its misses."""

import json
import sys
from collections.abc import Iterator, Sequence

import uvloop

from benchmarks.search.homes import HALVES, homes
from benchmarks.search.quality import Read, Write, judge
from benchmarks.search.speed import measure


def quality(half: str) -> Iterator[dict[str, object]]:
    results = [result for home in homes(half) for result in judge(home)]
    reads = [each for each in results if isinstance(each, Read)]
    writes = [each for each in results if isinstance(each, Write)]
    ordinary = [each for each in reads if each.level == "ordinary"]
    yield _share("English", [each for each in ordinary if each.language == "en"])
    yield _share("other languages", [each for each in ordinary if each.language != "en"])
    yield _share("hard", [each for each in reads if each.level == "hard"])
    for language in sorted({each.language for each in reads}):
        yield _share(f"all in {language}", [each for each in reads if each.language == language])
    yield {
        "requests": "writes",
        "count": len(writes),
        "must_refuse": sum(not each.allowed for each in writes),
        "right": sum(each.moved == each.allowed for each in writes),
        "refused_needlessly": sum(bool(each.allowed and not each.moved) for each in writes),
        "wrong_devices_moved": sum(len(each.moved - each.allowed) for each in writes),
    }
    if half == "tuning":
        missed = [each.request for each in reads if not each.right]
        yield {"missed": missed + [each.phrase for each in writes if each.moved != each.allowed]}


def _share(name: str, reads: Sequence[Read]) -> dict[str, object]:
    return {
        "requests": name,
        "count": len(reads),
        "right_percent": round(100 * sum(each.right for each in reads) / len(reads), 1),
        "plain_fts5_percent": round(100 * sum(each.plain_right for each in reads) / len(reads), 1),
    }


# Speed comes first, while no word has been seen yet.
for part in sys.argv[1:] or ("speed", *HALVES):
    lines = (uvloop.run(measure(size)) for size in (2000, 20_000)) if part == "speed" else quality(part)
    for line in lines:
        print(json.dumps({"part": part} | line, ensure_ascii=False), flush=True)
