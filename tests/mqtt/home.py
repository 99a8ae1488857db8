"""A small home, and a hub that is on the bus with it."""

from contextlib import asynccontextmanager

import pytest

from adapters.larnitech.simulator.sample_homes import record
from tests.support.house import running_house
from tests.support.programs import eventually

one_broker = pytest.mark.parametrize("broker", ["mosquitto"], indirect=True)
"""For a test in which the kind of broker plays no part."""
HEATING = {"state": "on", "automation": "Comfort", "target": 21, "current": 20}
RECORDS = [
    record("1:1", "lamp", "Lamp", "Hall", {"state": "off"}),
    record("1:2", "dimmer-lamp", "\tRGB+CW #1/2", "Hall/#+", {"state": "on", "level": 40}),
    record("1:3", "temperature-sensor", "Probe", "Hall", {"state": 20.5}),
    record("1:4", "gate", "Gate", "Yard", {"state": "closed"}),
    record("1:5", "switch", "Key", "Hall", {"state": "undefined"}),
    record("1:6", "valve-heating", "Heating", "Hall", HEATING, automations=["Eco", "Comfort"]),
    record("1:7", "blinds", "Blind", "Hall", {"position": 100, "target": 100}),
]
LAMP, DIMMER, PROBE, GATE, KEY, HEATER, BLIND = (f"lintel/villa/1-{number}" for number in range(1, 8))


def tables(sim, broker, writes="on", **mqtt):
    return {"larnitech": {"villa": sim.table(writes=writes)}, "mqtt": broker.table(**mqtt)}


@asynccontextmanager
async def house_on(bus, folder, tables, online=True):
    """Run a hub, and wait until the subscriber has heard that it is online."""
    folder.mkdir(exist_ok=True)
    prefix = tables["mqtt"].get("prefix", "lintel")
    async with running_house(folder, tables, online) as house:
        await bus.sees(f"{prefix}/status", "online")
        if online:
            await bus.sees(f"{prefix}/villa/status", "online")
        yield house
    await bus.sees(f"{prefix}/status", "offline")


async def fault(house, part="mqtt"):
    """Wait for the overview to show a fault, and return it."""

    async def shown():
        return (await house.call("get_overview"))["problems"].get("hub", {}).get(part)

    return await eventually(shown)
