"""Homes to simulate."""

import random
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from adapters.indigo.object_types import Raw
from adapters.indigo.simulator import objects as make
from adapters.indigo.simulator.objects import step


def family_house() -> list[Raw]:
    tomorrow = (datetime.now(UTC) + timedelta(days=1)).date()
    return [
        make.dimmer(101, "Kitchen Pendants", "Kitchen", 80),
        make.relay(102, "Kettle", "Kitchen", subType="Outlet", energyCurLevel=0.0, energyAccumTotal=38.2),
        make.relay(103, "Fridge", "Kitchen", subType="Outlet", onState=True, energyCurLevel=74.0, energyAccumTotal=212),
        make.detector(104, "Sink Leak Sensor", "Kitchen", "Water Leak", batteryLevel=91),
        make.bulb(201, "Floor Lamp", "Living Room", brightness=45),
        make.dimmer(202, "Bay Window Blind", "Living Room", 100, subType="Blind"),
        make.thermostat(203, "Living Room Thermostat", "Living Room", humidities=[46.0]),
        make.detector(204, "Terrace Door", "Living Room", "Door/Window", batteryLevel=12),
        make.dimmer(301, "Bedside Lamp", "Bedroom"),
        make.fan(302, "Bedroom Fan", "Bedroom"),
        make.meter(303, "Bedroom Temperature", "Bedroom", 18.6, "°C", subType="Temperature", batteryLevel=67),
        make.dimmer(401, "Desk Lamp", "Office", 100),
        make.meter(402, "Office Air", "Office", 720, "ppm", subType="CO2", pluginId="org.example.air"),
        make.lock(501, "Back Door Lock", "Hall", batteryLevel=78),
        make.dimmer(502, "Hall Downlights", "Hall"),
        make.detector(503, "Hall Motion Sensor", "Hall", "Motion", batteryLevel=88),
        make.meter(504, "Hall Light Level", "Hall", 140, "lux", subType="Illuminance", address="503"),
        make.detector(505, "Hall Smoke Alarm", "Hall", "Smoke", batteryLevel=100),
        make.dimmer(506, "Porch Light", "Hall"),
        make.lock(601, "Garage Opener", "Garage", subType="Garage Controller", pluginId="org.example.opener"),
        make.relay(602, "Workbench Light", "Garage", supportsAllLightsOnOff=True),
        make.meter(603, "Garage Temperature", "Garage", 52.16, "°F", batteryLevel=54),
        make.sprinkler(604, "Garden Watering", "Garage", {"Front Lawn": 30, "Roses": 15, "Tomatoes": 20}),
        make.variable(701, "occupancy", "home", "Household"),
        make.variable(702, "price_per_kwh", "0.30", "Household"),
        make.variable(703, "isDaylight", "true", readOnly=True),
        make.action_group(801, "Movie Time", step(101, "off"), step(201, 15), step(202, 0)),
        make.action_group(802, "Bedtime", *(step(light, "off") for light in (101, 201, 401, 502)), step(501, "lock")),
        make.action_group(803, "Welcome Home", step(501, "unlock"), step(502, 100)),
        make.trigger(901, "Light the hall on motion", 503, step(502, 60)),
        make.schedule(902, "Morning tea", f"{tomorrow}T06:45:00", step(102, "on")),
        make.element("ControlPage", 951, "Ground Floor"),
    ]


_ROOMS = ("Kitchen", "Living Room", "Bedroom", "Office", "Hall", "Garage", "Bathroom", "Studio", "Cellar", "Attic")
_FITTINGS: dict[str, Callable[[int, str, str, random.Random], Raw]] = {
    "Ceiling Light": lambda at, name, room, dice: make.dimmer(at, name, room, dice.choice((0, 0, 40, 100))),
    "Wall Light": lambda at, name, room, dice: make.dimmer(at, name, room),
    "Colour Lamp": lambda at, name, room, dice: make.bulb(at, name, room),
    "Socket": lambda at, name, room, dice: make.relay(at, name, room, energyCurLevel=0.0, energyAccumTotal=1.5),
    "Blind": lambda at, name, room, dice: make.dimmer(at, name, room, 100, subType="Blind"),
    "Motion": lambda at, name, room, dice: make.detector(at, name, room, "Motion", batteryLevel=dice.randint(5, 100)),
    "Window": lambda at, name, room, dice: make.detector(at, name, room, "Door/Window"),
    "Temperature": lambda at, name, room, dice: make.meter(at, name, room, dice.randint(170, 240) / 10, "°C"),
    "Radiator": lambda at, name, room, dice: make.thermostat(at, name, room),
    "Extractor": lambda at, name, room, dice: make.fan(at, name, room),
}


def generate_home(size: int, seed: int = 0) -> list[Raw]:
    """Return `size` devices, ten to a room, with ids from 10000."""
    dice, fittings, home = random.Random(seed), list(_FITTINGS.items()), []
    for index in range(size):
        (wing, place), (label, build) = divmod(index // 10, len(_ROOMS)), fittings[index % 10]
        room = f"{_ROOMS[place]} {wing + 1}" if wing else _ROOMS[place]
        home.append(build(10_000 + index, f"{room} {label}", room, dice))
    return home
