"""What the Indigo adapter costs at several sizes of house: becoming searchable, and a patch.

The simulator runs in a process of its own, so that times and memory are the hub's alone. `searchable_s` runs from the
arrival of the device list to the first search that finds the last device. `patch_us` includes the hub's own listeners.

`--traffic` counts what an idle house sends and receives in a day, on a virtual clock. The bytes are those of TLS, plus
an estimate for TCP and IP: 52 for each segment, and as many for its acknowledgement.
"""

import argparse
import asyncio
import json
import multiprocessing
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import looptime
import psutil
import uvloop

from adapters.indigo.adapter import IndigoAdapter
from adapters.indigo.companion import PLUGIN_ID
from adapters.indigo.feeds import Feed
from adapters.indigo.settings import IndigoSettings
from hub.access import Caller, Scope, Source
from hub.core import ControllerSetup, Hub, Setup
from hub.settings import HubSettings
from hub.tasks import end

OWNER = Caller(name="benchmark", source=Source.CLI, scope=Scope.READ)


async def simulate(size, patches, pipe):
    from adapters.indigo.simulator import IndigoSimulator, generate_home

    async with IndigoSimulator(generate_home(size)) as sim:
        pipe.send((sim.table(), sim.objects[10_000 + size - 1]["name"]))
        await asyncio.to_thread(pipe.recv)
        # All are made before the first is sent, so that the hub meets a flood and not a trickle.
        probes = [raw["id"] for raw in sim.objects.values() if "sensorValue" in raw]
        for index in range(patches):
            probe = probes[index % len(probes)]
            sim.push(probe, sensorValue=round((sim.objects[probe]["sensorValue"] + 0.1) % 40, 1))
        await asyncio.to_thread(pipe.recv)


def serve(*arguments):
    uvloop.run(simulate(*arguments))


def note_arrival():
    """Return a list that gets the moment at which the device list arrived, before it was parsed."""
    moments, take, parse = [], Feed._take_list, json.loads
    began = 0.0

    def loads(text, **options):
        nonlocal began
        began = time.perf_counter()
        return parse(text, **options)

    async def take_list(feed, listed):
        if listed:
            moments.append(began)
            json.loads, Feed._take_list = parse, take
        await take(feed, listed)

    json.loads, Feed._take_list = loads, take_list
    return moments


async def until_idle():
    """Wait out the indexing and the first save, which are no part of a patch."""
    cpu = -1.0
    while time.process_time() - cpu > 0.05:
        cpu = time.process_time()
        await asyncio.sleep(1.5)


async def measure(size, patches, pipe, folder):
    table, last_name = await asyncio.to_thread(pipe.recv)
    controller = ControllerSetup("indigo", IndigoAdapter, IndigoSettings(**table))
    hub = Hub(Setup(HubSettings(), {"mac": controller}, {}, {}), folder)
    arrived, started = note_arrival(), time.perf_counter()
    hub.start()
    while not (hub.registry.controllers["mac"].online and hub.search.find(last_name, OWNER.sees)):
        await asyncio.sleep(0.002)
    searchable = time.perf_counter()
    await until_idle()
    resident, left, done = psutil.Process().memory_info().rss, patches, asyncio.Event()

    def count(_):
        nonlocal left
        left -= 1
        if not left:
            done.set()

    hub.registry.changed.subscribe(count)
    cpu = time.thread_time()
    pipe.send("flood")
    await asyncio.wait_for(done.wait(), 120)
    cpu = time.thread_time() - cpu
    await hub.close()
    pipe.send("stop")
    return {
        "devices": size,
        "connect_to_searchable_s": round(searchable - started, 3),
        "searchable_s": round(searchable - arrived[0], 3),
        "patch_us": round(cpu / patches * 1e6, 1),
        "resident_mb": round(resident / 1e6),
    }


class Meter:
    """A relay in front of the simulator that counts what passes."""

    def __init__(self, port):
        self.port, self.bytes = port, 0

    async def relay(self, *near):
        far = await asyncio.open_connection("127.0.0.1", self.port)
        self.bytes += 7 * 52  # Opening and closing.
        await asyncio.gather(self._pump(near[0], far[1]), self._pump(far[0], near[1]))

    async def _pump(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(1448):
                self.bytes += len(data) + 2 * 52
                writer.write(data)
        writer.close()


async def idle(devices, hours, metered, folder):
    from adapters.indigo.simulator import IndigoSimulator, generate_home
    from adapters.indigo.simulator import objects as make
    from adapters.indigo.simulator.mac import Mac

    pem = folder / "server.pem"
    request = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=mac -out {pem} -keyout {pem}"
    subprocess.run(request.split(), check=True, capture_output=True)
    groups = [make.action_group(at, f"Scene {at}", make.step(10_000, "on")) for at in range(1, devices // 5)]
    async with IndigoSimulator([*generate_home(devices), *groups], certificate=pem) as sim:
        Mac(sim, folder)
        meter, requests = Meter(sim.port), []
        answer = sim.plugins[PLUGIN_ID]
        sim.plugins[PLUGIN_ID] = lambda *request: requests.append(request) or answer(*request)
        relay = await asyncio.start_server(meter.relay, "127.0.0.1", 0)
        url = f"https://127.0.0.1:{relay.sockets[0].getsockname()[1]}"
        settings = IndigoSettings(**sim.table(url=url, certificate=pem, metered=metered))
        hub = Hub(Setup(HubSettings(), {}, {}, {}), folder)
        running = asyncio.create_task((adapter := IndigoAdapter(settings, hub.link("mac"))).run())
        while not (adapter.automations.contents or running.done()):
            await asyncio.sleep(1)
        connecting = meter.bytes
        await asyncio.sleep(3600 * hours)
        assert not running.done(), running.exception()
        total = meter.bytes
        await end(running)
        await hub.close()
        relay.close()
    return {
        "metered": metered,
        "connecting_mb": round(connecting / 1e6, 2),
        "idle_mb": round((total - connecting) / 1e6, 2),
        "companion_requests": len(requests),
    }


def traffic(devices, hours, metered):
    virtual = looptime.make_event_loop_class(asyncio.SelectorEventLoop)
    with tempfile.TemporaryDirectory() as folder, asyncio.Runner(loop_factory=lambda: virtual(noop_cycles=1)) as runner:
        return runner.run(idle(devices, hours, metered, Path(folder)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 2000, 20_000])
    parser.add_argument("--patches", type=int, default=20_000)
    parser.add_argument("--traffic", action="store_true", help="Count a day's bytes for 500 devices instead.")
    options = parser.parse_args()
    if options.traffic:
        print(json.dumps(traffic(500, 24, metered=True)))
        return
    for size in options.sizes:
        ours, theirs = multiprocessing.Pipe()
        far = multiprocessing.get_context("spawn").Process(
            target=serve, args=(size, options.patches, theirs), daemon=True
        )
        far.start()
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(uvloop.run(measure(size, options.patches, ours, Path(folder)))), flush=True)
        far.join()


if __name__ == "__main__":
    main()
