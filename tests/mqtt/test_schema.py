"""The published description of the bus is current, and true."""

import json
import re
from pathlib import Path

import jsonschema

from bridge.mqtt.asyncapi import document
from tests.mqtt.home import KEY, LAMP, house_on, tables
from tests.support.mqtt import subscriber

PUBLISHED = json.loads((Path(__file__).parents[2] / "docs/mqtt.asyncapi.json").read_text())


def test_it_is_not_stale():
    assert json.loads(json.dumps(document())) == PUBLISHED, (
        "run: python -m bridge.mqtt.asyncapi > docs/mqtt.asyncapi.json"
    )


async def test_all_that_is_said_on_the_bus_fits_it(tmp_path, sim, mosquitto):
    async with subscriber(mosquitto.port, "lintel/#") as bus, house_on(bus, tmp_path, tables(sim, mosquitto)) as house:
        house.hub.bulletins.post("news", ["none"])
        house.hub.link("villa").event("1-5", "press")
        await bus.sees(f"{KEY}/event", {"event": "press"})
        for command in ("ON", {"on": False, "request_id": 1}, {"brightness": 5}):
            await bus.command(LAMP, command)
    channels, met = PUBLISHED["channels"], set()
    for topic in {message.topic for message in bus.messages if message.topic.startswith("lintel/")}:
        name = next(
            name for name in channels if re.fullmatch(re.sub("{.*?}", "[^/]+", channels[name]["address"]), topic)
        )
        schema = {"anyOf": [message["payload"] for message in channels[name]["messages"].values()]}
        for payload in bus.on(topic):
            jsonschema.validate(payload, schema | {"components": PUBLISHED["components"]})
        met.add(name)
    assert met == channels.keys()
