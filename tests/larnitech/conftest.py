from contextlib import AsyncExitStack

import pytest

from adapters.larnitech.device_types import write_builders
from adapters.larnitech.simulator import LarnitechSimulator
from tests.support.house import running_house


@pytest.fixture
def brisk(monkeypatch):
    """Shorten the hub's pauses. Those of the simulator in `villa` are shorter still."""
    monkeypatch.setattr(write_builders, "SETTLE", 0.15)
    monkeypatch.setattr(write_builders, "READ_BACK", 0.05)
    monkeypatch.setattr("adapters.larnitech.adapter.SNAPSHOT_GAP", 0.05)


@pytest.fixture
async def villa(tmp_path, brisk):
    """`sim, house = await villa(*records, **settings)`: a hub with one controller, `villa`."""
    async with AsyncExitStack() as stack:

        async def start(*records, hub=None, online=True, prepare=lambda sim: None, **settings):
            sim = await stack.enter_async_context(LarnitechSimulator(records, travel=0.05))
            sim.rethink = 0.02
            prepare(sim)
            tables = {"hub": hub or {}, "larnitech": {"villa": sim.table(**settings)}}
            return sim, await stack.enter_async_context(running_house(tmp_path, tables, online))

        yield start
