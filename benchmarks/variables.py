"""What 200 formulas and 1,000 rules take from the hub's throughput of events.

Every event is of a thermometer that formulas read: most of them average ten, and a few the whole house. Costs are the
hub's CPU time from the controller's socket to Mosquitto, and again with MQTT off, with history on.
"""

import argparse
import asyncio
import json
import statistics
import tempfile
import threading
import time
from contextlib import nullcontext
from itertools import cycle, islice, product
from pathlib import Path

import uvloop

from adapters.larnitech.simulator import LarnitechSimulator, generate_home
from benchmarks.larnitech import until
from bridge.app import running
from bridge.config.loading import load_config
from tests.support.house import write_config
from tests.support.mqtt import Mosquitto

FORMULAS, RULES, ROUNDS, BATCH = 200, 1000, 5, 100
USUAL = {"temperature": "> 50", "humidity": "> 99", "co2": "> 5000", "illuminance": "> 9999", "open": "= true"}


def household(hub):
    """Return the config's tables for each case."""
    entities = list(hub.registry.entities.values())
    thermometers = cycle(each.id for each in entities if each.state.keys() == {"temperature"})
    tests = [
        (each.id, f"{field} {limit}") for field, limit in USUAL.items() for each in entities if field in each.state
    ]
    whole = ("mean(temperature)", "max(temperature)", "any(open)", "count(on)")
    variables = {f"House {number}": {"formula": formula} for number, formula in enumerate(whole)}
    for number in range(FORMULAS - len(whole)):
        variables[f"Zone {number}"] = {"formula": "mean(temperature)", "targets": list(islice(thermometers, 10))}
    rules = [
        {"name": f"Rule {number}", "targets": [target], "when": when}
        for number, (target, when) in enumerate(islice(cycle(tests), RULES))
    ]
    return {"plain": {}, "formulas": {"variables": variables}, "both": {"variables": variables, "rules": rules}}


async def idle():
    """Wait until what a reload sets off, such as publishing and indexing, is over."""
    before = -1
    while time.thread_time() - before > 0.01:
        before = time.thread_time()
        await asyncio.sleep(1.5)


async def event_cost(hub, sim, far_loop, events):
    """Return the CPU microseconds for each event of the controller's, with all that follows from it."""
    probes = cycle(addr for addr, record in sim.records.items() if record["type"] == "temperature-sensor")
    seen, done = 0, asyncio.Event()

    def count(change):
        nonlocal seen
        seen += change.entity.controller == "villa"
        if change.entity.controller == "villa" and not seen % BATCH:
            done.set()

    def push():
        for addr in islice(probes, BATCH):
            sim.push(addr, {"state": round((sim.status(addr)["state"] + 0.1) % 40, 1)})

    unsubscribe, started = hub.registry.changed.subscribe(count), time.thread_time()
    for _ in range(events // BATCH):
        done.clear()
        far_loop.call_soon_threadsafe(push)
        await done.wait()
    unsubscribe()
    return (time.thread_time() - started) / seen * 1e6


async def measure(size, with_mqtt, events, far_loop, folder):
    sim = LarnitechSimulator(generate_home(size))
    await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(sim.start(), far_loop))
    async with Mosquitto(folder) if with_mqtt else nullcontext() as broker:
        tables = {"larnitech": {"villa": sim.table()}} | ({"mqtt": broker.table(discovery=False)} if broker else {})
        async with running(load_config(write_config(folder, tables))) as app:
            hub = app.wiring.hub
            await until(lambda: hub.registry.controllers["villa"].online)
            cases, costs = household(hub), {}
            for name in list(cases) * ROUNDS:
                write_config(folder, tables | cases[name])
                await app.reload()
                await idle()
                costs.setdefault(name, []).append(await event_cost(hub, sim, far_loop, events))
            assert hub.registry.entities["hub.variable-zone-0"].state["value"] is not None
    await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(sim.stop(), far_loop))
    medians = {name: statistics.median(each) for name, each in costs.items()}
    lost = {f"{name}_lost_percent": (1 - medians["plain"] / medians[name]) * 100 for name in ("formulas", "both")}
    figures = {f"{name}_event_us": each for name, each in medians.items()} | lost
    return {"entities": size, "mqtt": with_mqtt} | {name: round(each, 1) for name, each in figures.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[2000, 20_000])
    parser.add_argument("--events", type=int, default=50_000)
    options, far_loop = parser.parse_args(), uvloop.new_event_loop()
    threading.Thread(target=far_loop.run_forever, daemon=True).start()
    for size, with_mqtt in product(options.sizes, (True, False)):
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(uvloop.run(measure(size, with_mqtt, options.events, far_loop, Path(folder)))), flush=True)


if __name__ == "__main__":
    main()
