import asyncio
from types import SimpleNamespace

import pytest

from hub import tasks


@pytest.mark.parametrize("jobs", [1, 20])
async def test_long_jobs_share_one_turn_of_the_loop_evenly(monkeypatch, jobs):
    done, step = [], tasks.MAX_TURN / 100
    monkeypatch.setattr(tasks, "time", SimpleNamespace(perf_counter=lambda: len(done) * step))
    monkeypatch.setattr(tasks, "_resumed", 0)

    async def job(number):
        async for _ in tasks.paced(range(1000)):
            done.append(number)

    running, turns = asyncio.gather(*map(job, range(jobs))), []
    while not running.done():
        before = len(done)
        await asyncio.sleep(0)
        turns.append(done[before:])
    assert len(done) == jobs * 1000
    assert len(set(turns[2])) == jobs
    assert 80 <= len(turns[2]) <= 130
