"""How late timed cues reach a controller under 1,000 events a second, and how soon a GO is in the real QLC+'s DMX.

`LINTEL_QLCPLUS` names another QLC+ to run. It sends a frame every 20 ms.
"""

import argparse
import asyncio
import itertools
import json
import random
import statistics
import tempfile
import time
from pathlib import Path

import uvloop

from benchmarks.compare.workload import controller
from tests.support.house import spawned_house
from tests.support.mqtt import Mosquitto
from tests.support.qlc import rgb, running_qlc, scene

STEP = 0.3


async def flood(sim):
    probes = itertools.cycle(addr for addr, device in sim.records.items() if device["type"] != "lamp")
    started, sent = time.monotonic(), 0
    while True:
        await asyncio.sleep(0.005)
        while sent < (time.monotonic() - started) * 1000:
            sim.push(next(probes), {"state": sent % 887 / 10})
            sent += 1


def spread(milliseconds):
    percentiles = statistics.quantiles(milliseconds, n=100, method="inclusive")
    figures = {"median_ms": percentiles[49], "p95_ms": percentiles[94], "p99_ms": percentiles[98]}
    return {name: round(ms, 2) for name, ms in (figures | {"worst_ms": max(milliseconds)}).items()}


async def go_to_dmx(count):
    """From the MCP call to the first frame with the new scene alone in it, at random moments of QLC+'s tick."""
    colors = {"Blue": [0, 0, 255], "Pink": [255, 0, 80]}
    engine = rgb(0, "Wash", 1) + "".join(scene(id, name, {0: colors[name]}) for id, name in enumerate(colors))
    names, waits = list(colors) * (count // 2), []
    with tempfile.TemporaryDirectory() as folder:
        async with (
            running_qlc(Path(folder), engine) as qlc,
            spawned_house(Path(folder), {"qlc": {"stage": qlc.table(writes="on")}}) as house,
        ):
            await house.call("save_sequence", name="Play", steps=[{"at": "go", "targets": [name]} for name in names])
            await house.call("run_action", targets=["Play"])
            for name in names:
                await asyncio.sleep(random.uniform(0.2, 0.24))
                qlc.frames.clear()
                started = time.perf_counter()
                await house.call("run_action", targets=["Play"], action="next")
                await qlc.shows(1, colors[name])
                waits.append(next(at for at, _, data in qlc.frames if list(data[:3]) == colors[name]) - started)
    return {"figure": "GO to DMX", "cues": len(waits)} | spread([wait * 1e3 for wait in waits])


async def lateness(seconds):
    count, arrivals = int(seconds / STEP), []
    steps = [{"at": f"{n * STEP:.1f}s", "targets": ["Lamp 0"], "state": {"on": n % 2 == 0}} for n in range(count)]
    with tempfile.TemporaryDirectory() as folder:
        async with controller(2000) as sim, Mosquitto(Path(folder)) as broker:
            write = sim.write
            sim.write = lambda addr, status: arrivals.append(time.monotonic()) or write(addr, status)
            async with spawned_house(
                Path(folder), {"larnitech": {"home": sim.table()}, "mqtt": broker.table()}
            ) as house:
                await house.call("save_sequence", name="Show", steps=steps)
                flooding = asyncio.create_task(flood(sim))
                await asyncio.sleep(3)
                await house.call("run_action", targets=["Show"])
                await asyncio.sleep(seconds + 1)
                flooding.cancel()
    assert len(arrivals) == count
    # The hub's own start cannot be seen from here, so lateness is counted from the most punctual cue.
    offsets = [arrival - number * STEP for number, arrival in enumerate(arrivals)]
    return {"figure": "lateness", "cues": count} | spread([(offset - min(offsets)) * 1e3 for offset in offsets])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300, help="of timed cues; 0 leaves them out")
    parser.add_argument("--gos", type=int, default=200, help="0 leaves them out")
    options = parser.parse_args()
    for measure, amount in ((go_to_dmx, options.gos), (lateness, options.seconds)):
        if amount:
            print(json.dumps(uvloop.run(measure(amount))), flush=True)


if __name__ == "__main__":
    main()
