"""Times each everyday tool over MCP, on generated homes of three sizes. Medians, in ms."""

import asyncio
import json
import statistics
import sys
import tempfile
from pathlib import Path

import uvloop

from adapters.larnitech.simulator import LarnitechSimulator, generate_home
from benchmarks.compare.client import PlainClient
from tests.support.house import spawned_house

ROUNDS = 21


def calls(lamps, turn):
    lamp, on = lamps[turn % len(lamps)], turn % 2 == 0
    return {
        "get_overview": ("get_overview", {}),
        "find after a rename": ("find_entities", {"query": "bedroom wall light"}),
        "find by words": ("find_entities", {"query": "kitchen floor lamp"}),
        "find by area": ("find_entities", {"area": "Office"}),
        "find by state": ("find_entities", {"where": "temperature > 27.9"}),
        "find by question": ("find_entities", {"query": "are any doors or windows open"}),
        "get_entity": ("get_entity", {"target": lamp["name"]}),
        "set one": ("set_state", {"targets": [lamps[0]["name"]], "state": {"on": on}}),
        "undo": ("undo", {}),
        "set by phrase": ("set_state", {"targets": ["bedroom lights"], "state": {"on": on}, "preview": True}),
        "set many": ("set_state", {"targets": ["Many"], "state": {"on": not on}}),
        "get_history": ("get_history", {"target": lamps[0]["name"]}),
        "timeline": ("get_history", {}),
        "get_statistics": ("get_statistics", {"field": "on"}),
        "watch_changes": ("watch_changes", {}),
        "get_audit_log": ("get_audit_log", {}),
        "save_scene": ("save_scene", {"name": "Kept", "capture_targets": [each["name"] for each in lamps[:10]]}),
        "apply_look": ("apply_look", {"template": "party" if on else "warm", "area": "Office"}),
        "edit_entity": ("edit_entity", {"target": lamp["name"], "aliases": [f"alias {turn}"]}),
    }


def time_calls(port, token, lamps):
    client, times = PlainClient(port, "/mcp", token), {}
    client.call("save_group", {"name": "Many", "members": [each["name"] for each in lamps[:200]]})
    for turn in range(ROUNDS):
        for name, call in calls(lamps, turn).items():
            times.setdefault(name, []).append(client.call(*call)[1])
    return {"many": len(lamps[:200])} | {name: round(statistics.median(each), 2) for name, each in times.items()}


async def main(sizes):
    for size in sizes:
        records = generate_home(size, seed=size)
        lamps = [each for each in records if each["type"] == "lamp" and "sub-type" not in each]
        with tempfile.TemporaryDirectory() as folder:
            async with (
                LarnitechSimulator(records) as sim,
                spawned_house(Path(folder), {"larnitech": {"home": sim.table()}}) as house,
            ):
                await asyncio.sleep(2 + size / 4000)
                figures = await asyncio.to_thread(time_calls, int(house.url.rpartition(":")[2]), house.token, lamps)
        print(json.dumps({"entities": size} | figures), flush=True)


if __name__ == "__main__":
    uvloop.run(main([int(size) for size in sys.argv[1:]] or [200, 2000, 20000]))
