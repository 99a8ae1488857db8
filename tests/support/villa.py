"""A small home with one of everything that commands treat specially."""

from adapters.larnitech.simulator.sample_homes import record

CEILING, SPOTS, STRIP, BED_CEILING, SOCKET, PUMP = (f"villa.1-{number}" for number in range(1, 7))
LOCK, GATE, BLIND, VALVE, HEATING, SCHEME = (f"villa.2-{number}" for number in range(1, 7))
THERMOMETER, LEAK, WINDOW, KEY = (f"villa.3-{number}" for number in range(1, 5))

RECORDS = [
    record("1:1", "lamp", "Ceiling", "Kitchen", {"state": "off"}),
    record("1:2", "dimmer-lamp", "Spots", "Kitchen", {"state": "off", "level": 40}),
    record("1:3", "rgb-lamp", "Strip", "Kitchen", {"state": "off", "level": 80, "hue": 0, "saturation": 100}),
    record("1:4", "lamp", "Ceiling", "Bedroom", {"state": "off"}),
    record("1:5", "lamp/socket", "Kettle", "Kitchen", {"state": "off"}),
    record("1:6", "lamp/pump", "Circulator", "Kitchen", {"state": "on"}),
    record("2:1", "lamp/lock", "Front Door", "Hall", {"state": "off"}),
    record("2:2", "gate", "Drive Gate", "Hall", {"state": "closed"}),
    record("2:3", "blinds", "Shade", "Hall", {"position": 100, "target": 100}),
    record("2:4", "valve", "Water Main", "Kitchen", {"state": "opened"}),
    record(
        "2:5",
        "valve-heating",
        "Radiator",
        "Kitchen",
        {"state": "on", "automation": "Eco", "target": 21, "current": 20},
        automations=["Eco"],
    ),
    record("2:6", "light-scheme", "Welcome", "Hall", {"state": "off"}),
    record("3:1", "temperature-sensor", "Thermometer", "Bedroom", {"state": 19.5}),
    record("3:2", "leak-sensor", "Under Sink", "Kitchen", {"state": "ok"}),
    record("3:3", "door-sensor", "Skylight", "Bedroom", {"state": "closed"}),
    record("3:4", "switch", "Bell Push", "Hall", {"state": "undefined"}),
]


def addr(entity_id):
    return entity_id.partition(".")[2].replace("-", ":")


def tables(sim, writes="on", **more):
    return {"larnitech": {"villa": sim.table(writes=writes)}, **more}


def written(sim):
    """Return the ids of the entities that were written to, in order."""
    return [f"villa.{address.replace(':', '-')}" for address, _ in sim.writes]


def outcomes(reply):
    return {result["id"]: result["outcome"] for result in reply["results"]}
