"""Resident memory of `lintel serve` on each simulated platform, with homes of mixed devices. Prints lines of JSON.

As in `benchmarks.compare`, it is read in the second run of the hub, after calls over MCP.
"""

import json
import sys
import tempfile
from pathlib import Path

import psutil
import uvloop

from adapters.indigo import simulator as indigo
from adapters.larnitech import simulator as larnitech
from benchmarks.compare.measuring import settle
from tests.support.house import spawned_house
from tests.support.mqtt import Mosquitto

PLATFORMS = {
    "larnitech": lambda size: larnitech.LarnitechSimulator(larnitech.generate_home(size)),
    "indigo": lambda size: indigo.IndigoSimulator(indigo.generate_home(size)),
}


async def measure(platform, size, folder):
    async with PLATFORMS[platform](size) as sim, Mosquitto(folder) as broker:
        tables = {platform: {"home": sim.table(writes="on")}, "mqtt": broker.table()}
        for _ in range(2):
            async with spawned_house(folder, tables) as house:
                await house.client.list_tools()
                lights = await house.call("find_entities", query="kitchen lights")
                await house.call("set_state", targets=[lights["entities"][0]["id"]], state={"on": True})
                await settle(process := psutil.Process(house.process.pid))
                resident = process.memory_info().rss
    return {"platform": platform, "entities": size, "memory_mb": round(resident / 2**20, 1)}


for size in map(int, sys.argv[1:] or (2000, 20000)):
    for platform in PLATFORMS:
        with tempfile.TemporaryDirectory() as scratch:
            print(json.dumps(uvloop.run(measure(platform, size, Path(scratch)))), flush=True)
