"""The longest that each tool, a reload, a republish and a connection hold the loop, in ms of its CPU time."""

import asyncio
import json
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import uvloop
from msgspec.structs import replace

from adapters.larnitech.simulator import LarnitechSimulator, generate_home
from benchmarks.tools import calls
from bridge.app import running
from bridge.cli.running.memory import managed_memory
from bridge.config.loading import load_config
from hub.access import Caller, Scope, Source
from tests.support.house import write_config
from tests.support.mqtt import Mosquitto
from tests.support.programs import eventually

OWNER = Caller(name="benchmark", source=Source.CLI, scope=Scope.ADMIN)
ONE_CONTROLLER = replace(OWNER, controllers=frozenset(["home"]))
TWO_ROOMS = replace(OWNER, areas=frozenset(["office", "kitchen"]))


def wide_calls(turn):
    """Calls that concern much of the house, or that are refused. Each is a caller, a tool and its arguments."""

    def find(caller=OWNER, **arguments):
        return caller, "find_entities", arguments

    def operate(tool, operation, **arguments):
        return OWNER, tool, {"controller": "hub", "operation": operation, "arguments": arguments}

    def preview(target):
        return OWNER, "set_state", {"targets": [target], "state": {"on": True}, "preview": True}

    return {
        "find a common word": find(query=("lights", "sensor", "home")[turn]),
        "find a typo": find(query=("celing ligt", "temprature", "bdrm blnd")[turn]),
        "find nothing": find(query=("aquarium", "kitchen aquarium pump", "zq")[turn]),
        "ask the whole house": find(query=("what is on", "is everything closed", "anything offline")[turn]),
        "find by kind": find(kind=("light", "sensor", "cover")[turn], offset=500),
        "find by two fields": find(where=("on and brightness > 50", "not available", "silent > 60")[turn]),
        "find, limited": find(ONE_CONTROLLER, query=("lights that are on", "", "sensors")[turn]),
        "find, two rooms": find(TWO_ROOMS, query=("lights", "", "what is on")[turn]),
        "get_overview, limited": ((ONE_CONTROLLER, TWO_ROOMS)[turn % 2], "get_overview", {}),
        "get_entity, many": (OWNER, "get_entity", {"target": ("light", "temperature", "lights")[turn]}),
        "refuse a vague target": preview(("light", "spots", "lights that are on")[turn]),
        "refuse what cannot move": preview(("sensors", "sensor", "motion sensors")[turn]),
        "refuse an area": find(area=f"Ofice {turn}"),
        "list_areas": operate("query_platform", "list_areas"),
        "list_guarded": operate("query_platform", "list_guarded"),
        "edit_area": operate("manage_platform", "edit_area", area=f"Kitchen {turn + 2}", floor="Attic"),
        "merge areas": operate("manage_platform", "edit_area", area="Kitchen 9", merge=[f"Office {turn + 2}"]),
        "set after a merge": preview("kitchen 5 lights"),
    }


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


async def measure(size, sim, far, broker, folder):
    lamps = [each for each in sim.records.values() if each["type"] == "lamp" and "sub-type" not in each]
    tables, figures = {"larnitech": {"home": sim.table()}, "mqtt": broker.table()}, {"entities": size}
    async with (
        running(load_config(write_config(folder, tables))) as app,
        managed_memory(app.wiring.hub.registry.entities),
    ):

        async def call(name, caller, tool, arguments):
            async with longest_turn(figures, name):
                answer = await app.wiring.toolbox.answer(caller, tool, arguments)
            assert bool(answer.error) == name.startswith("refuse"), answer.text

        async with longest_turn(figures, "connect", 6 + size / 2000):
            await eventually(lambda: app.wiring.hub.registry.controllers["home"].online, 60)
        group = {"name": "Many", "members": [each["name"] for each in lamps[:200]]}
        await call("save_group", OWNER, "save_group", group)
        for turn in range(3):
            for name, (tool, arguments) in calls(lamps, turn).items():
                await call(name, OWNER, tool, arguments)
            for name, wide in wide_calls(turn).items():
                await call(name, *wide)
        async with longest_turn(figures, "reload", 3 + size / 5000):
            write_config(folder, tables | {"areas": {"Office": {"floor": "Upstairs"}}})
            await app.reload()
        for target in ("all lights", "everything"):
            await call(target, OWNER, "set_state", {"targets": [target], "state": {"on": True}, "preview": True})
        await broker.kill()
        async with longest_turn(figures, "republish", 5 + size / 2500):
            await broker.start()
        async with longest_turn(figures, "reconnect", 8 + size / 2500):
            far.call_soon_threadsafe(sim.drop_clients)
        labels = {each: {"tags": ["listed"]} for each in app.wiring.hub.registry.entities}
        write_config(folder, tables | {"entities": labels})
        async with longest_turn(figures, "reload, a table for each entity", 3 + size / 2500):
            await app.reload()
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
                    print(json.dumps(await measure(size, sim, far, broker, Path(name))), flush=True)
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(sim.stop(), far))
    finally:
        far.call_soon_threadsafe(far.stop)
        await serving


if __name__ == "__main__":
    uvloop.run(main([int(size) for size in sys.argv[1:]] or [2000, 20000]))
