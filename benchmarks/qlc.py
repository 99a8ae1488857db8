"""From a command to the DMX that the real QLC+ sends: latency, the frame rate of fades, and the cost of polling.

`LINTEL_QLCPLUS` names another QLC+ to run. `benchmarks.cues` times a GO on one of the hub's own sequences.
"""

import asyncio
import json
import random
import statistics
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
import uvloop

from tests.qlc.rigs import act, cue_list
from tests.support.house import spawned_house
from tests.support.qlc import FOREVER, chaser, dimmer, rgb, running_qlc, scene

COMMANDS = 100
FADE = 3
IDLE = 10
SCENES = "".join(scene(id, f"Scene {id}", {0: [id + 1]}) for id in range(100))


def say(figure, **numbers):
    print(json.dumps({"figure": figure} | {name: round(number, 2) for name, number in numbers.items()}), flush=True)


def spread(milliseconds):
    return {
        "median_ms": statistics.median(milliseconds),
        "p95_ms": statistics.quantiles(milliseconds, n=20, method="inclusive")[-1],
        "worst_ms": max(milliseconds),
    }


@asynccontextmanager
async def rig(engine, universes=1, console=""):
    with tempfile.TemporaryDirectory() as folder:
        async with (
            running_qlc(Path(folder), engine + SCENES, console, universes) as qlc,
            spawned_house(Path(folder), {"qlc": {"stage": qlc.table(writes="on")}}) as house,
        ):
            yield qlc, house


async def delays(qlc, send, universe):
    """Return the milliseconds from each call of `send` until its value leaves QLC+, at random moments of its tick."""
    measured = []
    for number in range(COMMANDS):
        await asyncio.sleep(random.uniform(0.02, 0.06))
        qlc.frames.clear()
        started, value = time.perf_counter(), 255 * (number % 2 == 0)
        await send(value)
        await qlc.shows(1, [value], universe)
        arrived = next(at for at, where, data in qlc.frames if where == universe and data[0] == value)
        measured.append((arrived - started) * 1e3)
    return measured


async def latency_and_idle(universe):
    engine = "".join(rgb(id, f"Par {id}", 1 + id * 3, universe) for id in range(170))
    async with rig(engine, universe) as (qlc, house):
        measured = await delays(qlc, lambda value: house.set("stage.fixture-0", on=bool(value)), universe)
        say(f"MCP call to DMX, universe {universe}", **spread(measured))

        seen = []
        for number in range(20):
            await asyncio.sleep(random.uniform(0, 0.2))
            await qlc.tell(f"CH|{universe * 512 - 508}|{255 * (number % 2 == 0)}")
            started = time.perf_counter()
            while (await house.state("stage.fixture-1"))["on"] != (number % 2 == 0):
                await asyncio.sleep(0.005)
            seen.append((time.perf_counter() - started) * 1e3)
        say(f"change in QLC+ to the hub, universe {universe}", **spread(seen))

        await asyncio.sleep(3)
        hub = psutil.Process(house.process.pid)
        hub.cpu_percent()
        await asyncio.sleep(IDLE)
        say(f"idle with 170 lights and 100 scenes, universe {universe}", cpu_percent=hub.cpu_percent())


async def go():
    engine = dimmer(0, "Lamp", 1) + scene(100, "Up", {0: [255]}) + scene(101, "Down", {0: [0]})
    async with rig(engine + chaser(102, "Act", [100, 101], FOREVER), console=cue_list(0, "Cues", 102)) as (qlc, house):
        measured = await delays(qlc, lambda _: act(house, "stage.widget-0", "next"), universe=1)
        say("GO on a QLC+ cue list to DMX", **spread(measured))


async def fade(name, engine):
    async with rig(engine) as (qlc, house):
        await house.call("set_state", kind="light", state={"brightness": 100}, transition=FADE)
        qlc.frames.clear()
        await asyncio.sleep(FADE + 1)
        # The slowest channel counts, between the first frame seen and the one that completes the fade.
        seconds = next(at for at, _, data in qlc.frames if min(data[:510]) == 255) - qlc.frames[0][0]
        frames = min(len(qlc.seen(channel)) for channel in range(1, 511)) - 1
        say(f"fade of {name}", frames_per_second=frames / seconds)


async def main():
    await latency_and_idle(universe=1)
    await latency_and_idle(universe=2)
    await go()
    await fade("170 RGB lights", "".join(rgb(id, f"Par {id}", 1 + id * 3) for id in range(170)))
    await fade("512 dimmers", dimmer(0, "Pack", 1, 512))


if __name__ == "__main__":
    uvloop.run(main())
