"""Invented homes, as API2 records."""

import random
from typing import Any

Record = dict[str, Any]

PRESETS = ["Eco", "Comfort", "Away"]
_ROOMS = ("Kitchen", "Living Room", "Bedroom", "Bathroom", "Hall", "Office", "Nursery", "Guest Room", "Attic", "Cellar")


def record(addr: str, model: str, name: str, area: str, status: Record, **more: Any) -> Record:
    """`model` is `type` or `type/sub-type`."""
    kind, _, variant = model.partition("/")
    described = {"addr": addr, "type": kind} | ({"sub-type": variant} if variant else {})
    return described | {"name": name, "area": area, **more, "status": status}


def generate_home(size: int, seed: int = 0) -> list[Record]:
    """Return that many devices, twenty to a room. Names are unique."""
    dice, records = random.Random(seed), list[Record]()
    while len(records) < size:
        wing, index = divmod(len(records) // 20, len(_ROOMS))
        area = f"{_ROOMS[index]} {wing + 1}" if wing else _ROOMS[index]
        for model, name, status in _furnish(dice):
            more = {"automations": list(PRESETS)} if "automation" in status else {}
            addr = f"{101 + len(records) // 200}:{len(records) % 200 + 1}"
            records.append(record(addr, model, f"{area} {name}", area, status, **more))
    return records[:size]


def _furnish(dice: random.Random) -> list[tuple[str, str, Record]]:
    def switched(**more: Any) -> Record:
        return {"state": dice.choice(("on", "off", "off")), **more}

    def between(low: float, high: float) -> float:
        return round(dice.uniform(low, high), 1)

    shut = dice.choice((0, 40, 100))
    return [
        ("lamp", "Ceiling Light", switched()),
        ("lamp", "Wall Light", switched()),
        ("lamp", "Floor Lamp", switched()),
        ("dimmer-lamp", "Spots", switched(level=dice.randrange(10, 101, 10))),
        ("dimmer-lamp", "Pendant", switched(level=dice.randrange(10, 101, 10), **{"color-white": 60})),
        ("rgb-lamp", "Strip", switched(level=80, hue=dice.randrange(0, 100, 4), saturation=100)),
        ("lamp/socket", "Socket", switched()),
        ("lamp/air-fan", "Fan", switched()),
        ("blinds", "Blind", {"position": shut, "target": shut}),
        ("valve-heating", "Heating", switched(automation="Comfort", target=21, current=between(19, 23))),
        ("temperature-sensor", "Temperature", {"state": between(18, 24)}),
        ("temperature-sensor", "Floor Temperature", {"state": between(20, 28)}),
        ("humidity-sensor", "Humidity", {"state": between(35, 65)}),
        ("illumination-sensor", "Daylight", {"state": between(0, 80)}),
        ("motion-sensor", "Motion", {"state": 0}),
        ("co2-sensor", "CO2", {"state": dice.randrange(420, 1100)}),
        ("door-sensor", "Door", {"state": "closed"}),
        ("leak-sensor", "Leak Sensor", {"state": "ok"}),
        ("switch", "Wall Key", {"state": "undefined"}),
        ("light-scheme", "Evening", {"state": "off"}),
    ]
