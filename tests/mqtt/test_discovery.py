"""What Home Assistant is offered. tests/homeassistant/test_discovery.py puts the real one to work on it."""

import json

from hypothesis import given
from hypothesis import strategies as st

from adapters.mqtt_shared.topics import join_ids, split_ids
from tests.mqtt.home import house_on, one_broker, tables
from tests.support.mqtt import subscriber
from tests.support.programs import eventually


def offered(bus, number):
    """Return the configs of one entity, by domain and key."""
    ending = f"/lintel_hub/villa_1--{number}_"
    topics = {topic: config for topic, config in dict(bus.latest).items() if ending in topic}
    return {
        f"{topic.split('/')[1]}.{topic.split(ending)[1].removesuffix('/config')}": config
        for topic, config in topics.items()
    }


@one_broker
async def test_each_kind_is_announced_with_its_device_class_unit_and_availability(tmp_path, sim, broker, bus):
    async with house_on(bus, tmp_path, tables(sim, broker, discovery=True)):
        await eventually(lambda: all(offered(bus, number) for number in range(1, 8)))
    probe = offered(bus, 3)["sensor.temperature"]
    assert [probe[key] for key in ("device_class", "unit_of_measurement", "state_class")] == [
        "temperature", "°C", "measurement",
    ]  # fmt: skip
    assert (probe["device"]["name"], probe["device"]["suggested_area"]) == ("Probe", "Hall")
    assert [layer["topic"] for layer in probe["availability"]] == ["lintel/status", "lintel/villa/status", "~/state"]
    assert offered(bus, 2)["light.light"]["device"]["name"] == "RGB+CW #1/2"
    assert "press" in offered(bus, 5)["event.event"]["event_types"]
    assert "Eco" in offered(bus, 6)["climate.climate"]["preset_modes"]
    assert offered(bus, 7)["cover.cover"]["set_position_topic"] == "~/set"


async def test_only_what_would_be_let_through_is_offered(tmp_path, sim, mosquitto):
    config = tables(sim, mosquitto, discovery=True)
    async with subscriber(mosquitto.port) as bus, house_on(bus, tmp_path, config) as house:
        gate = (await eventually(lambda: offered(bus, 4)))["cover.cover"]
        assert gate["payload_open"] is None
        assert (await bus.command(gate["~"], gate["payload_close"]))["outcome"] == "unchanged"
        marks = {"villa.1-4": {"unattended": "mqtt"}, "villa.1-1": {"guarded": True}}
        await house.reconfigure(config | {"entities": marks})
        await eventually(lambda: offered(bus, 4)["cover.cover"]["payload_open"])
        await eventually(lambda: offered(bus, 1).keys() == {"binary_sensor.on", "button.turn_off"})
        for writes in ("confirm", "on", "off"):
            await house.reconfigure(tables(sim, mosquitto, writes, discovery=True))
            await eventually(lambda wanted=writes == "on": ("~/set" in json.dumps(dict(bus.latest))) == wanted)
        await eventually(lambda: offered(bus, 2).keys() == {"binary_sensor.on", "sensor.brightness"})


@one_broker
async def test_it_is_sent_again_when_home_assistant_announces_itself(tmp_path, sim, broker, bus):
    topic = "homeassistant/light/lintel_hub/villa_1--1_light/config"
    async with house_on(bus, tmp_path, tables(sim, broker, discovery=True)):
        await eventually(lambda: offered(bus, 1))
        await bus.publish(topic, "", retain=True)
        await bus.sees(topic, None)
        await bus.publish("homeassistant/status", "online")
        await eventually(lambda: offered(bus, 1))


async def test_a_reading_that_turns_up_later_is_announced(tmp_path, sim, mosquitto):
    async with (
        subscriber(mosquitto.port) as bus,
        house_on(bus, tmp_path, tables(sim, mosquitto, discovery=True)) as house,
    ):
        await eventually(lambda: offered(bus, 3))
        house.hub.link("villa").update("1-3", {"temperature": 20, "battery": 50, "a/b #": 1})
        await eventually(lambda: len(offered(bus, 3)) == 3)
    assert offered(bus, 3)["sensor.battery"]["device_class"] == "battery"


async def test_turning_it_off_withdraws_it(tmp_path, sim, mosquitto):
    async with (
        subscriber(mosquitto.port) as bus,
        house_on(bus, tmp_path, tables(sim, mosquitto, discovery=True)) as house,
    ):
        await eventually(lambda: offered(bus, 1))
        await house.reconfigure(tables(sim, mosquitto))
        await eventually(lambda: not any(topic.endswith("/config") for topic in list(bus.latest)))


@one_broker
async def test_a_missed_withdrawal_is_repeated_when_it_returns(tmp_path, sim, broker, bus, monkeypatch):
    monkeypatch.setattr("bridge.mqtt.retained_cleanup.SAVED_WITHIN", 0)
    topic = "homeassistant/light/lintel_hub/villa_1--1_light/config"
    async with house_on(bus, tmp_path, tables(sim, broker, discovery=True)) as house:
        await eventually(lambda: "villa_1--1" in str(house.hub.store.read("SELECT body FROM documents")))
        await house.reconfigure(tables(sim, broker))
        await bus.sees(topic, None)
        async with subscriber(broker.port, topic) as home_assistant:

            async def told():
                await home_assistant.publish("homeassistant/status", "online")
                return "" in home_assistant.on(topic)

            await eventually(told)


async def test_whether_a_scene_is_guarded_follows_what_it_reaches(tmp_path, sim, mosquitto):
    config = tables(sim, mosquitto, discovery=True)
    async with subscriber(mosquitto.port) as bus, house_on(bus, tmp_path, config) as house:
        await house.call("save_group", name="Openings", members=["villa.1-7"])
        await house.call("save_scene", name="Out", steps=[{"targets": ["Openings"], "state": {"open": True}}])
        [scene] = await eventually(lambda: [topic for topic in list(bus.latest) if "/scene/" in topic])
        info = (await bus.sees(scene, {"payload_on": "ACTIVATE"}))["~"] + "/info"
        await house.call("save_group", name="Openings", add=["villa.1-4"])
        await bus.sees(scene, None)
        await bus.sees(info, {"guarded": True})


@given(st.lists(st.text("a1_-", min_size=1), min_size=1, max_size=3))
def test_joined_ids_come_apart_again(parts):
    assert split_ids(join_ids(*parts, "last_one"))[: len(parts)] == parts
