"""A real Home Assistant through Lintel, against the same one asked directly. Prints one line of JSON.

    HASS=$(.ci/install-home-assistant) unshare -n sh -c 'ip link set lo up; python -m benchmarks.homeassistant'

Home Assistant gets its rooms of lamps and thermometers from a simulated controller, as in `benchmarks.compare`.
"""

import argparse
import asyncio
import itertools
import json
import statistics
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

import psutil
import tomlkit
import uvloop
from websockets.asyncio.client import connect

from benchmarks.compare.client import PlainClient
from benchmarks.compare.contenders import PORT, HomeAssistant, Lintel
from benchmarks.compare.measuring import BROKER_PORT, retry, running, settle
from benchmarks.compare.workload import LAMPS_PER_ROOM, ROOM, Stopwatch, controller

LINTEL_PORT = 8750


def lintel_on(hass, folder, environment):
    """Return a Lintel whose only controller is Home Assistant."""
    lintel = Lintel(folder, environment)
    tables = tomlkit.parse((folder / "config.toml").read_text())
    del tables["larnitech"]
    tables["hub"]["listen"] = f"127.0.0.1:{LINTEL_PORT}"
    tables["homeassistant"] = {"ha": {"url": f"127.0.0.1:{PORT}", "key": hass.token(), "writes": "on"}}
    (folder / "config.toml").write_text(tomlkit.dumps(tables))
    return lintel


def time_calls(hub, client, lamps, proof):
    """Return the median ms of listing a room, and of turning on a lamp that is off."""
    figures = {}
    for job in ("room", "set"):
        replies = [client.call(*getattr(hub, job)(client.tools, lamp)) for lamp in lamps]
        assert all(f"Lamp {lamp}" in text for lamp, (text, _) in zip(lamps, replies, strict=True)), replies[0]
        figures[job] = statistics.median(ms for _, ms in replies)
    assert all(proof in text for text, _ in replies), replies[0]
    return figures


async def time_changes(token, watch, count):
    """Return the ms that each change took to a WebSocket client of Home Assistant, and to MQTT through Lintel."""
    async with connect(f"ws://127.0.0.1:{PORT}/api/websocket", max_size=None, compression=None) as socket:
        for request in ({"type": "auth", "access_token": token}, {"id": 1, "type": "subscribe_entities"}):
            await socket.recv()
            await socket.send(json.dumps(request))
        await socket.recv(), await socket.recv()
        watch.reset()
        direct = []
        for probe in itertools.islice(itertools.cycle(watch.probes), count):
            started = time.perf_counter()
            watch.send(probe)
            while "sensor.probe" not in await socket.recv():
                pass
            direct.append((time.perf_counter() - started) * 1e3)
            async with asyncio.timeout(30):
                while len(watch.delays) < len(direct):
                    await asyncio.sleep(0.01)
        return direct, [delay * 1e3 for delay in watch.delays]


async def measure(folder, size, calls, changes):
    (folder / "broker.conf").write_text(f"listener {BROKER_PORT}\nallow_anonymous true\nset_tcp_nodelay true\n")
    async with AsyncExitStack() as stack:
        simulator = await stack.enter_async_context(controller(size))
        await stack.enter_async_context(running(["mosquitto", "-c", "broker.conf"], folder, {}))
        watch, loop = Stopwatch(simulator), asyncio.get_running_loop()
        link, _ = await retry(lambda: loop.create_connection(lambda: watch, "127.0.0.1", BROKER_PORT))
        stack.callback(link.close)
        environment = {"CONTROLLER_URL": simulator.url, "CONTROLLER_KEY": simulator.key}
        environment["BROKER_PORT"] = str(BROKER_PORT)
        hass = HomeAssistant(folder, environment)
        (folder / "configuration.yaml").write_text("larnitech_feed:\nrecorder:\n")  # Only Lintel publishes on MQTT.
        process = await stack.enter_async_context(running(hass.command, folder, environment))
        direct = await retry(lambda: asyncio.to_thread(PlainClient, PORT, hass.path, hass.token()))
        await settle(process)
        lintel = lintel_on(hass, folder, environment)
        async with running(lintel.command, folder, environment) as first_start:
            await settle(first_start)
        await settle(hub := await stack.enter_async_context(running(lintel.command, folder, environment)))
        through = await retry(lambda: asyncio.to_thread(PlainClient, LINTEL_PORT, lintel.path, lintel.token()))
        lamps = [ROOM * (turn // LAMPS_PER_ROOM) + turn % LAMPS_PER_ROOM for turn in range(2 * calls)]
        own = await asyncio.to_thread(time_calls, hass, direct, lamps[::2], "success")
        ours = await asyncio.to_thread(time_calls, lintel, through, lamps[1::2], '"outcome":"confirmed"')
        socket, mqtt = await time_changes(hass.token(), watch, changes)
        resident = hub.memory_info().rss
    added = [later - earlier for earlier, later in zip(socket, mqtt, strict=True)]
    return {
        "entities": size,
        "memory_mb_lintel": resident / 2**20,
        "room_ms_own_mcp": own["room"],
        "room_ms_lintel": ours["room"],
        "room_times_faster": own["room"] / ours["room"],
        "set_ms_own_mcp_unconfirmed": own["set"],
        "set_ms_lintel_confirmed": ours["set"],
        "change_ms_websocket": statistics.median(socket),
        "change_ms_lintel_mqtt": statistics.median(mqtt),
        "change_added_ms": statistics.median(added),
        "change_added_p99_ms": statistics.quantiles(added, n=100, method="inclusive")[-1],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, default=2000)
    parser.add_argument("--calls", type=int, default=40)
    parser.add_argument("--changes", type=int, default=500)
    options = parser.parse_args()
    if {name for name, link in psutil.net_if_stats().items() if link.isup} != {"lo"}:
        sys.exit("Home Assistant announces itself everywhere. Run this under `unshare -n`, with only loopback up.")
    with tempfile.TemporaryDirectory() as scratch:
        figures = uvloop.run(measure(Path(scratch), options.entities, options.calls, options.changes))
    print(json.dumps({name: round(figure, 2) for name, figure in figures.items()}))
