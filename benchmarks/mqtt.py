"""What the bus costs: one publish, a republish after the broker's death, the embedded broker, and a mounted site."""

import argparse
import asyncio
import json
import time
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import uvloop

from adapters.larnitech.simulator import LarnitechSimulator, generate_home
from adapters.mqtt_shared.connecting import connected
from adapters.mqtt_shared.settings import BrokerSettings
from benchmarks.compare.measuring import settle
from benchmarks.compare.workload import Stopwatch, controller
from tests.support.house import spawned_house
from tests.support.mqtt import Mosquitto
from tests.support.programs import free_port

now = time.perf_counter
STATE = '{"temperature":21.5,"available":true}'
STATES = b"lintel/+/+/state"


def report(case, **figures):
    print(json.dumps({"case": case} | {name: round(value, 2) for name, value in figures.items()}), flush=True)


def cpu_seconds(house):
    return sum(psutil.Process(house.process.pid).cpu_times()[:2])


@asynccontextmanager
async def listening(url, *filters):
    """Yield a connection, and a queue of what it hears."""
    async with connected(BrokerSettings(url=url)) as connection:
        heard = asyncio.Queue()
        await connection.subscribe(filters, heard.put_nowait)
        yield connection, heard


async def until_online(url, topic):
    async with listening(url, topic) as (_, heard), asyncio.timeout(120):
        while (await heard.get()).payload != b"online":
            pass


@asynccontextmanager
async def hub(folder, tables):
    folder.mkdir()
    async with spawned_house(folder, tables, online=False) as house:
        yield house


async def publish_cost(broker, count):
    for qos, burst in ((0, 1), (0, 100), (1, 100)):
        async with connected(BrokerSettings(url=broker.url, qos=qos)) as connection:
            started = time.process_time()
            for _ in range(count // burst):
                for _ in range(burst):
                    connection.publish("cost/villa/101-3/state", STATE, True)
                await connection.drain()
            report("publish", qos=qos, burst=burst, cpu_us=(time.process_time() - started) / count * 1e6)


async def republish(folder, sim, size, discovery):
    async with (
        Mosquitto(folder) as broker,
        hub(folder / "hub", {"larnitech": {"villa": sim.table()}, "mqtt": broker.table(discovery=discovery)}) as house,
    ):
        await until_online(broker.url, "lintel/villa/status")
        while psutil.Process(house.process.pid).cpu_percent(0.5) > 10:
            await asyncio.sleep(0)
        await broker.kill()
        await broker.start()
        returned, times, waits = now(), {}, []
        async with listening(broker.url, "lintel/status", "lintel/hub/claim") as (connection, heard):
            answers = asyncio.Queue()
            await connection.subscribe(["lintel/+/+/result"], answers.put_nowait)

            async def command():
                while True:
                    sent = now()
                    connection.publish("lintel/villa/101-1/set", "TOGGLE")
                    with suppress(TimeoutError):  # The first may come before the hub has subscribed.
                        await asyncio.wait_for(answers.get(), 5 if waits else 0.2)
                        waits.append(now() - sent)
                    await asyncio.sleep(0.02)

            commanding = asyncio.create_task(command())
            while "lintel/status" not in times:
                times.setdefault((await heard.get()).topic, now())
            await asyncio.sleep(3)
            commanding.cancel()
        report(
            "republish",
            entities=size,
            discovery=discovery,
            from_return_s=times["lintel/status"] - returned,
            from_reconnect_s=times["lintel/status"] - times["lintel/hub/claim"],
            commands=len(waits),
            slowest_command_ms=max(waits) * 1e3,
        )


class OtherSite(Stopwatch):
    """Publishes as the other site's hub does, which in real life has a machine of its own."""

    def emit(self, addr, value):
        topic = f"barn/villa/{addr.replace(':', '-')}/state".encode()
        body = bytes([0, len(topic)]) + topic + b'{"temperature":%b,"available":true}' % value
        self.transport.write(bytes([0x31, len(body)]) + body)


async def stream(house, port, watch, count):
    """Measure changes on their way to a subscriber. One that is lost or collapsed ends the run."""
    link, _ = await asyncio.get_running_loop().create_connection(lambda: watch, "127.0.0.1", port)
    await asyncio.sleep(3)
    used = cpu_seconds(house)
    figures = {
        "events_per_s": await watch.flat_out(count),
        "cpu_us_per_event": (cpu_seconds(house) - used) / count * 1e6,
    }
    link.close()
    return figures | {"rss_mb": psutil.Process(house.process.pid).memory_info().rss / 2**20}


async def embedded(folder, sim, size, count):
    listen, started = f"127.0.0.1:{(port := free_port())}", now()
    async with hub(folder, {"larnitech": {"villa": sim.table()}, "mqtt": {"listen": listen}}) as house:
        await until_online(listen, "lintel/villa/status")
        figures = {"launch_to_online_s": now() - started}
        await asyncio.sleep(3)
        started = now()
        async with listening(listen, "lintel/+/+/state") as (_, heard), asyncio.timeout(60):
            for _ in range(size):
                await heard.get()
        figures["newcomer_s"] = now() - started
        figures |= await stream(house, port, Stopwatch(sim, STATES), count)
        report("embedded", entities=size, **figures)


async def mounted(folder, sim, size, count):
    async with Mosquitto(folder) as broker:
        site = {"larnitech": {"villa": sim.table()}, "mqtt": broker.table(prefix="barn")}
        async with hub(folder / "site", site) as other:
            await until_online(broker.url, "barn/villa/status")
            report("local", entities=size, **await stream(other, broker.port, Stopwatch(sim, b"barn/+/+/state"), count))
            started, mount = now(), {"barn": broker.table(prefix="barn")}
            async with hub(folder / "main", {"mount": mount, "mqtt": broker.table()}) as house:
                await until_online(broker.url, "lintel/barn/status")
                report("mounting", entities=size, seconds=now() - started)
                for case, watch in (("mount", OtherSite), ("mount, with both hubs on this machine", Stopwatch)):
                    await settle(psutil.Process(house.process.pid))
                    report(case, entities=size, **await stream(house, broker.port, watch(sim, STATES), count))


async def main(options, folder):
    async with Mosquitto(folder) as broker:
        await publish_cost(broker, options.events)
    for size in options.entities:
        (place := folder / str(size)).mkdir()
        async with LarnitechSimulator(generate_home(size)) as sim:
            for discovery in (False, True):
                await republish(place / f"republish-{discovery}", sim, size, discovery)
        async with controller(size) as sim:
            await embedded(place / "embedded", sim, size, options.events)
            await mounted(place / "mounted", sim, size, options.events)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", nargs="+", type=int, default=[2000, 20000])
    parser.add_argument("--events", type=int, default=40000)
    with TemporaryDirectory() as scratch:
        uvloop.run(main(parser.parse_args(), Path(scratch)))
