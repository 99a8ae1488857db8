"""The family house with people in it."""

import asyncio
import random
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from adapters.indigo.simulator.mac import Mac
from adapters.indigo.simulator.server import IndigoSimulator
from hub.tasks import end

_TICK = 4.0
_DRIFTS = {303: (0.1, 17.5, 20), 402: (25, 450, 1100), 504: (15, 20, 400), 603: (0.18, 48, 56)}
"""By sensor: its step and its bounds."""
_LOADS = {102: 1250, 103: 75}


@asynccontextmanager
async def demo_house(folder: Path) -> AsyncIterator[Mapping[str, Any]]:
    async with IndigoSimulator() as house:
        Mac(house, folder / "indigo")
        living = asyncio.create_task(_live(house))
        try:
            yield house.table(writes="on")
        finally:
            await end(living)


async def _live(house: IndigoSimulator) -> None:
    dice = random.Random()
    while True:
        await asyncio.sleep(_TICK)
        sensor, (step, low, high) = dice.choice(list(_DRIFTS.items()))
        drifted = house.objects[sensor]["sensorValue"] + dice.choice((-step, step))
        house.push(sensor, sensorValue=round(min(high, max(low, drifted)), 2))
        for socket, load in _LOADS.items():
            watts = round(load * dice.uniform(0.9, 1.1), 1) if house.objects[socket]["onState"] else 0.0
            total = house.objects[socket]["energyAccumTotal"] + watts * _TICK / 3.6e6
            house.push(socket, energyCurLevel=watts, energyAccumTotal=total)
        room = house.objects[203]
        warmer = room["hvacMode"].endswith("Heat") and room["temperatures"][0] < room["heatSetpoint"]
        house.push(203, temperatures=[round(max(16, room["temperatures"][0] + (0.02 if warmer else -0.01)), 2)])
        if dice.random() < (0.4 if house.objects[503]["onState"] else 0.06):
            house.push(503, onState=not house.objects[503]["onState"])
