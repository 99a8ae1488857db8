"""A family house with people in it, for `lintel demo`."""

import asyncio
import math
import random
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from adapters.larnitech.simulator.climate import demand
from adapters.larnitech.simulator.sample_homes import PRESETS, Record, record
from adapters.larnitech.simulator.server import LarnitechSimulator

TICK = 2.0
_HEATED = {"automations": PRESETS}
_DRY, _AT_REST = {"state": "ok"}, {"state": "undefined"}
_ON, _OFF = {"state": "on"}, {"state": "off"}
_METER = {"0": {"typ": "Energy", "dim": "Wh"}, "1": {"typ": "Power", "dim": "W"}, "2": {"typ": "Volume", "dim": "m3"}}

HOUSE = [
    record("101:1", "lamp", "Kitchen Ceiling", "Kitchen", _ON),
    record("101:2", "dimmer-lamp", "Worktop Lights", "Kitchen", _ON | {"level": 70, "color-white": 60}),
    record("101:3", "lamp/socket", "Coffee Machine", "Kitchen", _OFF),
    record("101:4", "leak-sensor", "Dishwasher Leak Sensor", "Kitchen", _DRY),
    record("101:5", "temperature-sensor", "Kitchen Temperature", "Kitchen", {"state": 22.1}),
    record("101:6", "switch", "Kitchen Wall Key", "Kitchen", _AT_REST, linked=[{"addr": "101:1"}]),
    record("101:7", "speaker", "Kitchen Radio", "Kitchen", {
        "state": "pause", "url": "http://radio.example/jazz", "volume": 24, "priority": 0, "position": "0.000",
    }),
    record("102:1", "dimmer-lamp", "Living Room Spots", "Living Room", _ON | {"level": 40}),
    record("102:2", "rgb-lamp", "Bookshelf Strip", "Living Room", _ON | {"level": 60, "hue": 8, "saturation": 80}),
    record("102:3", "blinds", "Terrace Blinds", "Living Room", {"position": 0, "target": 0}),
    record("102:4", "valve-heating/warm-floor", "Living Room Floor Heating", "Living Room", _OFF | {
        "automation": "Comfort", "target": 22, "current": 22.2,
    }, **_HEATED),
    record("102:5", "co2-sensor", "Living Room CO2", "Living Room", {"state": 640}),
    record("102:6", "light-scheme", "Quiet Evening", "Living Room", _OFF),
    record("103:1", "dimmer-lamp", "Bedside Lamps", "Bedroom", _OFF | {"level": 30, "color-white": 90}),
    record("103:2", "blinds", "Bedroom Blinds", "Bedroom", {"position": 60, "target": 60}),
    record("103:3", "AC", "Bedroom Air Conditioner", "Bedroom", _OFF | {
        "mode": "cool", "target": 23, "current": 20.4, "fan": "auto", "vane-ver": 3,
    }),
    record("103:4", "door-sensor/contact", "Bedroom Window", "Bedroom", {"state": "closed"}),
    record("104:1", "lamp", "Mirror Light", "Bathroom", _OFF),
    record("104:2", "lamp/air-fan", "Extractor Fan", "Bathroom", _OFF),
    record("104:3", "valve-heating/warm-floor", "Bathroom Floor Heating", "Bathroom", _ON | {
        "automation": "Comfort", "target": 25, "current": 24.3,
    }, **_HEATED),
    record("104:4", "humidity-sensor", "Bathroom Humidity", "Bathroom", {"state": 58}),
    record("104:5", "leak-sensor", "Washing Machine Leak Sensor", "Bathroom", _DRY),
    record("105:1", "lamp", "Hall Ceiling", "Hall", _OFF),
    record("105:2", "lamp/lock", "Front Door Lock", "Hall", _OFF),
    record("105:3", "door-sensor", "Front Door", "Hall", {"state": "closed"}),
    record("105:4", "motion-sensor", "Hall Motion", "Hall", {"state": 0}),
    record("105:5", "door-sensor/smoke", "Smoke Alarm", "Hall", {"state": "closed"}),
    record("105:6", "script", "Away Mode", "Hall", _OFF),
    record("105:7", "switch", "Hall Wall Key", "Hall", _AT_REST, linked=[{"addr": "105:1"}]),
    record("106:1", "gate", "Garage Door", "Garage", {"state": "closed"}),
    record("106:2", "lamp", "Garage Light", "Garage", _OFF),
    record("106:3", "valve", "Water Main", "Garage", {"state": "opened"}),
    record("106:4", "json/MBUS", "Heat Meter", "Garage", {"0": 8412000, "1": 2100, "2": 412.5, "descr": _METER}),
    record("107:1", "gate", "Driveway Gate", "Garden", {"state": "closed"}),
    record("107:2", "lamp", "Path Lights", "Garden", _ON),
    record("107:3", "lamp/pump", "Pond Pump", "Garden", _ON),
    record("107:4", "temperature-sensor", "Outside Temperature", "Garden", {"state": 8.5}),
    record("107:5", "illumination-sensor", "Daylight", "Garden", {"state": 45}),
]  # fmt: skip
_SCHEMES: dict[str, dict[str, Record]] = {
    "102:6": {"102:1": _ON | {"level": 20}, "102:2": _ON | {"level": 40, "hue": 6}, "102:3": {"target": 100}},
    "105:6": dict.fromkeys(("101:1", "101:2", "101:3", "102:1", "102:2", "103:1", "104:1", "105:1"), _OFF),
}
_SWINGS = {"101:5": 0.6, "102:5": 120, "104:4": 9, "107:4": 1.5, "107:5": 12}
"""How far each sensor wanders from where it starts."""


@asynccontextmanager
async def demo_house() -> AsyncIterator[dict[str, Any]]:
    async with LarnitechSimulator(HOUSE, travel=6) as sim:
        sim.schemes, sim.pulse = _SCHEMES, 5
        sim.tasks.spawn(_drift(sim))
        sim.tasks.spawn(_walk_about(sim))
        yield sim.table()


async def _drift(sim: LarnitechSimulator) -> None:
    usual, seconds = {addr: sim.status(addr)["state"] for addr in _SWINGS}, 0.0
    while True:
        for order, (addr, swing) in enumerate(_SWINGS.items()):
            await asyncio.sleep(TICK)
            seconds += TICK
            reading = usual[addr] + swing * math.sin(seconds / (60 + 17 * order))
            sim.push(addr, {"state": round(reading, 1 if swing < 50 else None)})
        for addr in ("102:4", "104:3"):
            floor = sim.status(addr)
            current = min(30, max(16, floor["current"] + (0.1 if floor["state"] == "on" else -0.05)))
            sim.push(addr, {"current": round(current, 2)})
            if "target" in floor:
                sim.push(addr, _ON if demand(floor) else _OFF)
        watts = 900 + 1200 * sum(sim.status(addr)["state"] == "on" for addr in ("102:4", "104:3"))
        sim.push("106:4", {"0": sim.status("106:4")["0"] + math.ceil(watts * TICK * len(_SWINGS) / 3600), "1": watts})


async def _walk_about(sim: LarnitechSimulator) -> None:
    """Someone crosses the hall and uses its light. No other output changes unasked, so what one sets stays set."""
    dice = random.Random()
    while True:
        await asyncio.sleep(dice.uniform(8, 20))
        sim.push("105:4", {"state": dice.randrange(40, 90)})
        sim.push("105:7", {"hex": "0xFC00"})
        sim.push("105:7", {"hex": "0xFF00"})
        sim.write("105:1", _OFF if sim.status("105:1")["state"] == "on" else _ON)
        door = dice.random() < 0.3
        if door:
            sim.push("105:3", {"state": "opened"})
        await asyncio.sleep(5)
        sim.push("105:4", {"state": 0})
        if door:
            sim.push("105:3", {"state": "closed"})
