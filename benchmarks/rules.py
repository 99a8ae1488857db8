"""What 1,000 rules and 200 formulas add to the cost of an event, and how soon an alert is handed to its channel.

The events are of the sensors that they read. Costs are the hub's CPU time from the controller's socket to
Mosquitto, and again with MQTT off, with history on; the simulator runs on a thread of its own. Formulas rest
by the wall clock, so their share is too high on a busy machine.
"""

import argparse
import asyncio
import gc
import json
import statistics
import tempfile
import threading
import time
from collections import defaultdict
from itertools import chain, cycle, islice, pairwise, product
from pathlib import Path

import tomlkit
import uvloop

from adapters.larnitech.simulator import LarnitechSimulator, generate_home
from benchmarks.larnitech import event_cost, until
from benchmarks.stalls import OWNER, longest_turn
from bridge.app import running
from bridge.config.loading import load_config
from bridge.notify.channel_protocol import Channel
from bridge.notify.service import NotificationService
from bridge.notify.settings import AlertSettings
from hub.rules.rule import Rule
from hub.variables.definition import VariableSettings
from tests.support.mqtt import Mosquitto

RULES, FORMULAS, ROUNDS = 1000, 200, 7
USUAL = {"temperature": "> 50", "humidity": "> 99", "co2": "> 5000", "illuminance": "> 9999", "open": "= true"}


class Stopwatch(Channel):
    kind = "stopwatch"

    def __init__(self):
        self.handed = asyncio.Queue()

    async def send(self, delivery):
        self.handed.put_nowait(time.perf_counter())


def household_rules(hub):
    """One for each sensor, the thermometers first, and then again from the start if there are too few."""
    entities = hub.registry.entities.values()
    tests = [
        (each.id, f"{field} {limit}") for field, limit in USUAL.items() for each in entities if field in each.state
    ]
    chosen = (tests * RULES)[:RULES]
    return [Rule(name=f"Rule {number}", targets=target, when=when) for number, (target, when) in enumerate(chosen)]


def household_formulas(hub):
    """The mean temperature of each room, and the difference between two thermometers for the rest."""
    thermometers = [each for each in hub.registry.entities.values() if "temperature" in each.state]
    rooms = list(dict.fromkeys(each.area for each in thermometers if each.area))[: FORMULAS // 2]
    means = [{"formula": "mean(temperature)", "area": room} for room in rooms]
    pairs = pairwise(cycle(thermometers))
    differences = ({"formula": f"{one.id}.temperature - {other.id}.temperature"} for one, other in pairs)
    tables = islice(chain(means, differences), FORMULAS)
    return {f"formula_{number}": VariableSettings(**table) for number, table in enumerate(tables)}


async def at_rest():
    """Wait until new rules and formulas are bound, indexed and published, which is no cost of an event."""
    quiet = 0
    while quiet < 2:
        started = time.thread_time()
        await asyncio.sleep(0.7)
        quiet = quiet + 1 if time.thread_time() - started < 0.01 else 0


async def edits(app, turns):
    """Save and try what looks at much of the house, noting the longest turn of the loop for each."""
    lights = [each.id for each in app.wiring.hub.registry.entities.values() if each.kind == "light"][:50]
    warm = {"name": "Warm", "when": "temperature > 50", "then": [{"targets": lights[:1], "state": {"on": True}}]}
    away = {"name": "Warm while away", "when": 'temperature > 50 and "Away".value'}
    for name, tool, arguments in (
        ("first_call", "save_rule", warm | {"dry_run": True}),  # It builds the tool's model and schema.
        ("dry_run", "save_rule", warm | {"dry_run": True}),
        ("save_rule", "save_rule", warm),
        ("save_scene", "save_scene", {"name": "As it is", "capture_targets": lights}),
        ("save_variable", "save_variable", {"name": "Indoors", "formula": "mean(temperature)"}),
        ("save_variable", "save_variable", {"name": "Away", "value": False}),
        ("save_rule", "save_rule", warm | away),
        ("named_entity_changes", "set_state", {"targets": ["Away"], "state": {"value": True}}),
        ("at_with_when", "save_rule", warm | {"name": "Timed", "when": "temperature > 0", "at": "+0.1s"}),
    ):
        async with longest_turn(turns, name, settle=1.5):
            assert not (answer := await app.wiring.toolbox.answer(OWNER, tool, arguments)).error, answer.text


async def hand_over(service, sim, far_loop, rules):
    """Return the milliseconds from the controller's event to the channel's `send`, for a hundred leaks."""
    stopwatch, waits = Stopwatch(), []
    service.outbox.configure({"stopwatch": stopwatch}, AlertSettings(fold=0))
    service.hub.notifier.channels = service.outbox.channels
    service.hub.rules.configure([*rules, Rule(name="Leak", when="leak", notify="stopwatch")], settle=0)
    await asyncio.sleep(1)
    sensor = next(addr for addr, record in sim.records.items() if record["type"] == "leak-sensor")
    for state in ("leakage", "ok") * 100:
        started = time.perf_counter()
        far_loop.call_soon_threadsafe(sim.push, sensor, {"state": state})
        waits.append((await stopwatch.handed.get() - started) * 1e3)
        await asyncio.sleep(0.005)
    return waits[::2]


async def measure(size, events, far_loop, folder, mqtt):
    sim = LarnitechSimulator(generate_home(size))
    await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(sim.start(), far_loop))
    tables = {"hub": {"listen": "127.0.0.1:0", "data_dir": "data"}, "mqtt": mqtt}
    (folder / "config.toml").write_text(tomlkit.dumps(tables | {"larnitech": {"villa": sim.table()}}))
    async with running(load_config(folder / "config.toml")) as app:
        hub, service = app.wiring.hub, next(part for part in app.interfaces if isinstance(part, NotificationService))
        await until(lambda: hub.registry.controllers["villa"].online)
        await asyncio.sleep(2 + size / 4000)
        rules, costs, turns = household_rules(hub), defaultdict(list), {}
        formulas = household_formulas(hub)
        gc.freeze()  # As `lintel serve` does.
        for count, with_formulas in ((0, False), (RULES, False), (RULES, True)) * ROUNDS:
            async with longest_turn(turns, "reload", settle=0.7):
                hub.rules.configure(rules[:count], settle=0)
                await asyncio.sleep(0)
                hub.variables.configure(formulas if with_formulas else {})
            await at_rest()
            costs[count, with_formulas].append(await event_cost(hub, sim, far_loop, events))
        await edits(app, turns)
        waits = await hand_over(service, sim, far_loop, rules)
    await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(sim.stop(), far_loop))
    without, with_rules, with_both = map(statistics.median, costs.values())
    return {
        "entities": size,
        "rules": RULES,
        "formulas": FORMULAS,
        "mqtt": "url" in mqtt,
        "event_us": without,
        "event_with_rules_us": with_rules,
        "event_with_both_us": with_both,
        "lost_to_rules_percent": round((1 - without / with_rules) * 100, 1),
        "throughput_lost_percent": round((1 - without / with_both) * 100, 1),
        "longest_turn_ms": turns,
        "hand_over_median_ms": round(statistics.median(waits), 2),
        "hand_over_worst_ms": round(max(waits), 2),
    }


async def with_broker(size, events, far_loop, folder):
    async with Mosquitto(folder) as broker:
        return await measure(size, events, far_loop, folder, broker.table(discovery=False))


def without_mqtt(size, events, far_loop, folder):
    return measure(size, events, far_loop, folder, {"enabled": False})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[2000, 20_000])
    parser.add_argument("--events", type=int, default=10_000)
    options, far_loop = parser.parse_args(), uvloop.new_event_loop()
    threading.Thread(target=far_loop.run_forever, daemon=True).start()
    for size, run in product(options.sizes, (with_broker, without_mqtt)):
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(uvloop.run(run(size, options.events, far_loop, Path(folder)))), flush=True)


if __name__ == "__main__":
    main()
