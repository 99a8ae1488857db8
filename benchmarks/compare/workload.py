"""The home, its events and the subscriber that times them. All cheap enough not to be what is measured."""

import asyncio
import itertools
import re
import time

from adapters.larnitech.simulator import LarnitechSimulator
from adapters.larnitech.simulator.sample_homes import record

ROOM, LAMPS_PER_ROOM = 20, 8
_EVENT = b'{"event":"statuses","devices":[{"addr":"%b","type":"temperature-sensor","status":{"state":%b}}]}'
_CONNECT = bytes([0x10, 17, 0, 4, *b"MQTT", 4, 2, 0, 0, 0, 5, *b"timer"])
# A state topic, then a bare number or Lintel's object. A packet's next byte is its header, which can be a digit.
_READING = re.compile(rb'/state(?:\{[^{}]*?"temperature":)?(\d+\.\d)')


def controller(size):
    """Rooms of 8 lamps and 12 thermometers."""

    def device(number):
        addr, room = f"{100 + number // 250}:{number % 250 + 1}", f"Room {number // ROOM}"
        if number % ROOM < LAMPS_PER_ROOM:
            return record(addr, "lamp", f"Lamp {number}", room, {"state": "off"})
        return record(addr, "temperature-sensor", f"Probe {number}", room, {"state": 0.5})

    simulator = LarnitechSimulator(map(device, range(size)))
    simulator.idle_limit = 86400
    return simulator


class Stopwatch(asyncio.Protocol):
    """Sends temperatures and subscribes to the broker. No value is in flight twice, so a value names its event."""

    def __init__(self, simulator, topics=b"#"):
        self._simulator = simulator
        self._subscribe = bytes([0x82, len(topics) + 5, 0, 1, 0, len(topics), *topics, 0])
        self.probes = [addr for addr, device in simulator.records.items() if device["type"] != "lamp"]
        self._turns = itertools.cycle(self.probes)
        # A prime number of them, so that no probe is given the value that it has.
        self._values = itertools.cycle([f"{n // 9 + 1}.{n % 9 + 1}".encode() for n in range(887)])
        self._unread = b""
        self._arrived = asyncio.Event()
        self.in_flight, self.delays = {}, []

    def connection_made(self, transport):
        self.transport = transport
        transport.write(_CONNECT + self._subscribe)

    def data_received(self, data):
        now, data, end = time.perf_counter(), self._unread + data, 0
        for found in _READING.finditer(data):
            end = found.end()
            if sent := self.in_flight.pop(found[1], None):
                self.delays.append(now - sent)
        self._unread = data[max(end, len(data) - 200) :]
        self._arrived.set()

    def send(self, addr=None):
        addr, value = addr or next(self._turns), next(self._values)
        self.in_flight[value] = time.perf_counter()
        self.emit(addr, value)

    def emit(self, addr, value):
        self._simulator.status(addr)["state"] = float(value)
        self._simulator.send_raw(_EVENT % (addr.encode(), value))

    def reset(self):
        self.in_flight, self.delays = {}, []

    async def catch_up(self, leaving=0):
        """An event that is lost makes this time out, so a figure means that none was."""
        while len(self.in_flight) > leaving:
            self._arrived.clear()
            async with asyncio.timeout(60):
                await self._arrived.wait()

    async def steady(self, events, per_second=100):
        """Return each event's delay, in ms."""
        self.reset()
        for _ in range(events):
            self.send()
            await asyncio.sleep(1 / per_second)
        await self.catch_up()
        return [delay * 1e3 for delay in self.delays]

    async def flat_out(self, events):
        """Return events a second, with up to 100 in flight."""
        self.reset()
        started, window = time.perf_counter(), min(100, len(self.probes) - 1)
        for _ in range(events):
            self.send()
            if len(self.in_flight) > window:
                await self.catch_up(window)
        await self.catch_up()
        return events / (time.perf_counter() - started)
