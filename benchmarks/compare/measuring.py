"""One contender, one home, several runs."""

import asyncio
import os
import statistics
import tempfile
import threading
import time
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.compare.client import PlainClient
from benchmarks.compare.contenders import PORT
from benchmarks.compare.workload import LAMPS_PER_ROOM, ROOM, Stopwatch, controller

BROKER_PORT = 1884
CALLS, STEADY_EVENTS, IDLE_SECONDS = 15, 500, 5


async def measure(contender, size, runs, events):
    """Yield the figures of each run. The first start, which sets the hub up, is not one of them."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "broker.conf").write_text(f"listener {BROKER_PORT}\nallow_anonymous true\nset_tcp_nodelay true\n")
        async with controller(size) as simulator, running(["mosquitto", "-c", "broker.conf"], folder, {}):
            watch, loop = Stopwatch(simulator), asyncio.get_running_loop()
            link, _ = await retry(lambda: loop.create_connection(lambda: watch, "127.0.0.1", BROKER_PORT))
            environment = {"CONTROLLER_URL": simulator.url, "CONTROLLER_KEY": simulator.key}
            environment["BROKER_PORT"] = str(BROKER_PORT)
            hub = contender(folder, environment)
            async with running(hub.command, folder, environment) as process:
                if hub.path:
                    await retry(lambda: asyncio.to_thread(_connect, hub))
                await settle(process)
            for _ in range(runs):
                for addr in simulator.records.keys() - watch.probes:
                    simulator.status(addr)["state"] = "off"
                yield await _run(hub, watch, size, events, folder, environment)
            link.close()


async def _run(hub, watch, size, events, folder, environment):
    started = time.perf_counter()
    async with running(hub.command, folder, environment) as process:
        await _until_events_flow(watch)
        client = hub.path and await retry(lambda: asyncio.to_thread(_connect, hub))
        figures = {"start_s": time.perf_counter() - started}
        await settle(process)
        figures |= await _idle(process)
        figures |= _spread("latency", await watch.steady(STEADY_EVENTS))
        if client:
            figures |= await asyncio.to_thread(_calls, hub, client, size)
            figures |= _spread("busy_latency", await _while_calling(hub, client, watch))
        figures["memory_mb"] = process.memory_info().rss / 2**20
    stored = _stored(folder, hub)
    async with running(hub.command, folder, environment) as process:
        await _until_events_flow(watch)
        await settle(process)
        used = _cpu(process)
        figures["events_per_s"] = await watch.flat_out(events)
        await settle(process)  # History that is still being written counts.
        figures["cpu_us_per_event"] = (_cpu(process) - used) / events * 1e6
        figures["memory_after_flood_mb"] = process.memory_info().rss / 2**20
    return figures | {"disk_bytes_per_change": (_stored(folder, hub) - stored) / events}


def _connect(hub):
    return PlainClient(PORT, hub.path, hub.token())


def _calls(hub, client, size):
    figures = {}
    lamps = [ROOM * (turn * 37 % (size // ROOM)) + turn % LAMPS_PER_ROOM for turn in range(CALLS)]
    for job in ("room", "read", "set"):
        replies = [client.call(*getattr(hub, job)(client.tools, lamp)) for lamp in lamps]
        assert all(f"Lamp {lamp}" in text for lamp, (text, _) in zip(lamps, replies, strict=True)), replies[0]
        figures[f"{job}_ms"] = statistics.median(ms for _, ms in replies)
        figures[f"{job}_bytes"] = max(len(text.encode()) for text, _ in replies)
    return figures


async def _while_calling(hub, client, watch):
    """Time events while a client lists a room again and again, 50 ms after each reply."""
    done = threading.Event()

    def keep_calling():
        while not done.wait(0.05):
            client.call(*hub.room(client.tools, 0))

    calling = asyncio.create_task(asyncio.to_thread(keep_calling))
    try:
        return await watch.steady(STEADY_EVENTS)
    finally:
        done.set()
        await calling


async def _idle(process):
    used, written = _cpu(process), process.io_counters().write_bytes
    await asyncio.sleep(IDLE_SECONDS)
    share = (_cpu(process) - used) / IDLE_SECONDS
    return {"idle_cpu_percent": share * 100, "idle_disk_bytes": process.io_counters().write_bytes - written}


async def _until_events_flow(watch):
    watch.reset()
    async with asyncio.timeout(600):
        while not watch.delays:
            watch.send(watch.probes[-1])
            await asyncio.sleep(0.02)


async def settle(process):
    """Wait for six quiet seconds: both hubs write their history within five."""
    quiet = 0
    while quiet < 6:
        used = _cpu(process)
        await asyncio.sleep(1)
        quiet += _cpu(process) - used < 0.2


def _spread(name, delays):
    return {
        f"{name}_ms": statistics.median(delays),
        f"{name}_p99_ms": statistics.quantiles(delays, n=100, method="inclusive")[-1],
    }


def _cpu(process):
    return sum(process.cpu_times()[:2])


def _stored(folder, hub):
    return sum(file.stat().st_size for file in folder.glob(hub.data))


async def retry(attempt):
    async with asyncio.timeout(300):
        while True:
            with suppress(OSError):
                return await attempt()
            await asyncio.sleep(0.02)


@asynccontextmanager
async def running(command, folder, environment):
    with (folder / "log").open("a") as log:
        process = psutil.Popen(command, cwd=folder, env=os.environ | environment, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.terminate()
        await asyncio.to_thread(process.wait)
