"""What the Larnitech adapter costs at several sizes of house: a snapshot, a resync, an event and a write.

The simulator runs on a thread of its own, so that CPU times are the hub's alone. `event_us` is the adapter with the
registry; `event_with_history_us` adds the hub's own listeners. MQTT is measured by `benchmarks.compare`.
"""

import argparse
import asyncio
import json
import statistics
import tempfile
import threading
import time
from pathlib import Path

import uvloop

from adapters.larnitech.adapter import LarnitechAdapter
from adapters.larnitech.settings import LarnitechSettings
from adapters.larnitech.simulator import LarnitechSimulator, generate_home
from hub.core import ControllerSetup, Hub, Setup
from hub.settings import HubSettings
from hub.signals import Signal

BATCH = 100


async def until(test):
    async with asyncio.timeout(120):
        while not test():
            await asyncio.sleep(0.001)


async def event_cost(hub, sim, far_loop, events):
    """Return the hub's CPU microseconds for each of a stream of temperature events."""
    probes = [addr for addr, record in sim.records.items() if record["type"] == "temperature-sensor"]
    seen, done = 0, asyncio.Event()

    def count(change):
        nonlocal seen
        if change.entity.controller == "hub":  # A formula's result is part of the cost, and no event.
            return
        seen += 1
        if not seen % BATCH:
            done.set()

    def push(first):
        for index in range(first, first + BATCH):
            addr = probes[index % len(probes)]
            sim.push(addr, {"state": round((sim.status(addr)["state"] + 0.1) % 40, 1)})

    unsubscribe, started = hub.registry.changed.subscribe(count), time.thread_time()
    for first in range(0, events, BATCH):
        done.clear()
        far_loop.call_soon_threadsafe(push, first)
        await done.wait()
    unsubscribe()
    return round((time.thread_time() - started) / seen * 1e6, 1)


def time_snapshots(adapter):
    """Return a list that gets the moment each snapshot arrived, and how long it held up the loop."""
    spans, apply = [], adapter._mirror.on_snapshot

    def timed(reply):
        arrived, cpu = time.perf_counter(), time.thread_time()
        apply(reply)
        spans.append((arrived, time.thread_time() - cpu))

    adapter._mirror.on_snapshot = timed
    return spans


async def measure(size, events, far_loop, folder):
    sim = LarnitechSimulator(generate_home(size))
    await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(sim.start(), far_loop))
    controller = ControllerSetup("larnitech", LarnitechAdapter, LarnitechSettings(**sim.table()))
    hub = Hub(Setup(HubSettings(), {"villa": controller}, {}, {}), folder)
    hub.start()
    adapter = hub.controllers["villa"].adapter
    spans, last = time_snapshots(adapter), list(sim.records.values())[-1]
    await until(lambda: spans and hub.search.find(last["name"], bool))
    figures = {"entities": size, "snapshot_to_searchable_ms": round((time.perf_counter() - spans[0][0]) * 1e3)}
    await adapter._take_snapshot()
    figures |= {"snapshot_cpu_ms": round(spans[0][1] * 1e3), "resync_cpu_ms": round(spans[1][1] * 1e3)}
    await asyncio.sleep(1)
    figures["event_with_history_us"] = await event_cost(hub, sim, far_loop, events)
    hub.registry.changed = Signal()
    figures["event_us"] = await event_cost(hub, sim, far_loop, events)
    trips = []
    for turn in range(200):
        started = time.perf_counter()
        await adapter.send({"addr": "101:1", "status": {"state": ("on", "off")[turn % 2]}}, None)
        trips.append(time.perf_counter() - started)
    await hub.close()
    await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(sim.stop(), far_loop))
    return figures | {"write_acknowledged_ms": round(statistics.median(trips) * 1e3, 2)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, nargs="+", default=[200, 2000, 20_000])
    parser.add_argument("--events", type=int, default=20_000)
    options, far_loop = parser.parse_args(), uvloop.new_event_loop()
    threading.Thread(target=far_loop.run_forever, daemon=True).start()
    for size in options.entities:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(uvloop.run(measure(size, options.events, far_loop, Path(folder)))), flush=True)


if __name__ == "__main__":
    main()
