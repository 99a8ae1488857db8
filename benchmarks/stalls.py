"""The longest that each tool, a rename, a reload and a republish hold the loop, in ms of its thread's CPU time."""

import asyncio
import gc
import json
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import uvloop

from adapters.larnitech.simulator import LarnitechSimulator, generate_home
from benchmarks.tools import calls
from bridge.app import running
from bridge.config.loading import load_config
from hub.access import Caller, Scope, Source
from tests.support.house import write_config
from tests.support.mqtt import Mosquitto
from tests.support.programs import eventually

OWNER = Caller(name="benchmark", source=Source.CLI, scope=Scope.ADMIN)


@asynccontextmanager
async def longest_turn(figures, name, settle=0.05):
    """Keep the worst of all uses under this name. `settle` is for the work that follows."""

    async def watch():
        while True:
            before = time.thread_time()
            await asyncio.sleep(0)
            figures[name] = max(figures.get(name, 0), round((time.thread_time() - before) * 1e3, 1))

    watching = asyncio.create_task(watch())
    await asyncio.sleep(0)
    yield
    await asyncio.sleep(settle)
    watching.cancel()


async def measure(size, sim, broker, folder):
    lamps = [each for each in sim.records.values() if each["type"] == "lamp" and "sub-type" not in each]
    tables, figures = {"larnitech": {"home": sim.table()}, "mqtt": broker.table()}, {"entities": size}
    async with running(load_config(write_config(folder, tables))) as app:
        await eventually(lambda: app.wiring.hub.registry.controllers["home"].online, 60)
        await asyncio.sleep(4 + size / 2000)
        gc.freeze()  # As `lintel serve` does.
        call = app.wiring.toolbox.answer
        await call(OWNER, "save_group", {"name": "Many", "members": [each["name"] for each in lamps[:200]]})
        for turn in range(3):
            for name, (tool, arguments) in calls(lamps, turn).items():
                async with longest_turn(figures, name):
                    assert not (answer := await call(OWNER, tool, arguments)).error, answer.text
        async with longest_turn(figures, "reload", 3 + size / 5000):
            write_config(folder, tables | {"areas": {"Office": {"floor": "Upstairs"}}})
            await app.reload()
        await broker.kill()
        async with longest_turn(figures, "republish", 5 + size / 2500):
            await broker.start()
    return figures


async def main(sizes):
    # The controller has a thread of its own, so that its time is not counted.
    far = uvloop.new_event_loop()
    serving = asyncio.create_task(asyncio.to_thread(far.run_forever))
    try:
        for size in sizes:
            sim = LarnitechSimulator(generate_home(size, seed=size))
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(sim.start(), far))
            with tempfile.TemporaryDirectory() as name:
                async with Mosquitto(Path(name)) as broker:
                    print(json.dumps(await measure(size, sim, broker, Path(name))), flush=True)
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(sim.stop(), far))
    finally:
        far.call_soon_threadsafe(far.stop)
        await serving


if __name__ == "__main__":
    uvloop.run(main([int(size) for size in sys.argv[1:]] or [2000, 20000]))
