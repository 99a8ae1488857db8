import asyncio
import json
import os
import socket
import sys
import time
from contextlib import closing

import httpx2
import psutil
import pytest

from bridge.mqtt.broker import MAX_UNREAD
from tests.faults.rig import LONG, PROBES, megabytes
from tests.support.house import connect
from tests.support.programs import eventually, free_port
from tests.support.villa import (
    CEILING,
    LEAK,
    SOCKET,
    THERMOMETER,
    addr,
)

EVENT = b'{"event":"statuses","devices":[{"addr":"%b","status":{"state":%d}}]}'


async def flood(rig, events):
    """Send events far faster than the hub can take them, leaving the rest in the sender's buffer."""
    for number in range(events):
        rig.villa.send_raw(EVENT % (PROBES[number % len(PROBES)].encode(), number % 97))
        if number % 1000 == 0:
            await asyncio.sleep(0)


async def caught_up(rig, house):
    marker = rig.dice.randrange(100, 120) + 0.5
    rig.villa.push(addr(THERMOMETER), {"state": marker})

    async def seen():
        return (await house.state(THERMOMETER))["temperature"] == marker

    await eventually(seen, within=100)


async def test_a_leak_that_lasts_one_event_of_a_flood_is_reported_and_commands_still_answer(rig):
    async with rig.hub() as house:
        before = megabytes(house)
        await flood(rig, 300_000 if LONG else 30_000)
        for state in ("leakage", "ok"):
            rig.villa.push(addr(LEAK), {"state": state})
        flooding = asyncio.create_task(flood(rig, 300_000 if LONG else 30_000))

        assert (await house.set("Pendant", brightness=30))["outcome"] == "confirmed"
        await flooding
        await caught_up(rig, house)
        await eventually(lambda: any("Under Sink" in mail.body for mail in rig.mail.mails), within=30)
        assert megabytes(house) < before + 60


def stalled(port, request):
    """Return a client that has asked, and will never read."""
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
    client.connect(("127.0.0.1", port))
    client.sendall(request)
    return closing(client)


async def test_clients_that_stop_reading_cost_bounded_memory(rig):
    port = free_port()
    subscribe = bytes([0x10, 13, 0, 4, *b"MQTT", 4, 2, 0, 0, 0, 1, *b"s", 0x82, 6, 0, 1, 0, 1, *b"#", 0])
    async with rig.hub(mqtt={"listen": f"127.0.0.1:{port}"}) as house:
        body = b'{"limit":500}'
        head = f"POST /api/tools/find_entities HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {house.token}\r\n"
        asking = f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body
        with stalled(port, subscribe), stalled(int(house.url.rpartition(":")[2]), asking * 300):
            levels = []
            for _ in range(25 if LONG else 3):
                await flood(rig, 20_000)
                await caught_up(rig, house)
                levels.append(megabytes(house))

            assert (await house.set(CEILING, on=True))["outcome"] == "confirmed"
    # A flood takes about 12 MB by itself. The broker's allowance for one client is used up by the fifteenth round.
    assert levels[-1] < levels[0] + 15 + MAX_UNREAD / 2**20, levels
    assert all(level < levels[15] + 3 for level in levels[16:]), levels


async def test_a_hundred_clients_at_once_are_all_answered(rig):
    async def client(house, everyone):
        async with connect(house.url, house.token) as assistant:
            await everyone.wait()
            return (await assistant.call("find_entities", kind="lock"))["total"]

    async with rig.hub() as house, rig.load(house):
        everyone = asyncio.Barrier(100)
        assert await asyncio.gather(*(client(house, everyone) for _ in range(100))) == [1] * 100


TOO_MUCH = [
    ("find_entities", b'{"query":"%b"}' % (b"a " * 400_000)),
    ("find_entities", b'{"where":"%b"}' % (b"(" * 400_000)),
    ("find_entities", b'{"query":"%b"}' % (b"a" * 30_000_000)),
    ("set_state", b'{"targets":"villa.1-1","state":{"on":%b}}' % (b"[" * 200_000 + b"]" * 200_000)),
    ("set_state", b'{"targets":"villa.1-1","state":{"on":%b}}' % (b"[" * 100 + b"]" * 100)),
    ("set_state", b'{"targets":[%b"a"],"state":{"on":true}}' % (b'"a",' * 200_000)),
    ("set_state", b'{"targets":"villa.1-2","state":{"brightness":%b}}' % (b"9" * 100_000)),
    ("set_state", b'{"targets":"%b","state":{"on":true}}' % (b"lamp " * 100_000)),
    ("set_state", b'{"area":"%b","state":{"on":true}}' % ("é".encode() * 400_000)),
    ("run_batch", json.dumps({"steps": [{"targets": ["everything"] * 1000, "state": {"on": True}}] * 60}).encode()),
    ("get_history", b'{"target":"villa.3-1","since":"9000w","bucket":"1ms"}'),
    ("get_history", b'{"target":"villa.3-1","since":"300d","bucket":"1ms"}'),
    ("save_rule", b'{"name":"x","when":"%b on"}' % (b"on and " * 100_000)),
    ("save_sequence", b'{"name":"x","steps":[%b{}]}' % (b"{}," * 100_000)),
]


@pytest.mark.skipif(sys.platform != "linux", reason="sets a limit on a running process")
async def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time(rig):
    async with rig.hub() as house:
        hub, headers = psutil.Process(house.process.pid), {"Authorization": f"Bearer {house.token}"}
        hub.rlimit(psutil.RLIMIT_DATA, (hub.memory_info().data + 100 * 2**20,) * 2)
        hub.rlimit(psutil.RLIMIT_CPU, (round(sum(hub.cpu_times()[:2])) + 5,) * 2)
        for tool, body in TOO_MUCH:
            async with httpx2.AsyncClient(base_url=house.url, headers=headers, trust_env=False, verify=False) as http:
                answer = await http.post(f"/api/tools/{tool}", content=body)
            assert answer.status_code in (400, 413), (tool, body[:60], answer.text[:300])
            assert len(answer.text) < 2000, (tool, body[:60])
        assert rig.villa.writes == []
        assert (await house.set(CEILING, on=True))["outcome"] == "confirmed"


@pytest.mark.timeout(4000)
async def test_memory_tasks_and_handles_stay_flat_at_full_load(rig):
    seconds, samples = int(os.environ.get("LINTEL_SOAK", 3600 if LONG else 8)), []
    async with rig.hub() as house:
        hub, ends = psutil.Process(house.process.pid), time.monotonic() + seconds
        while time.monotonic() < ends or len(samples) < 6:
            await flood(rig, 5000)
            await caught_up(rig, house)
            await house.call(
                "set_state", targets=[SOCKET, "Pendant"], state={"on": len(samples) % 2 == 0}, duration="1h"
            )
            await house.call("get_history", target=THERMOMETER)
            tasks = (await house.query("hub", "host_health"))["hub"]["tasks"]
            samples.append((megabytes(house), tasks, hub.num_fds()))
    third = len(samples) // 3
    early, late = ([max(each) for each in zip(*part, strict=True)] for part in (samples[: third * 2], samples[-third:]))
    print(f"{len(samples) * 5000} events; MB, tasks and handles: {early}, then {late}")
    assert all(after <= before + slack for before, after, slack in zip(early, late, (5, 3, 2), strict=True))
