"""What is retained is true, whatever restarts."""

import asyncio
import itertools
import re
import signal

from adapters.larnitech.simulator import LarnitechSimulator
from adapters.larnitech.simulator.sample_homes import record
from tests.mqtt.home import DIMMER, KEY, LAMP, PROBE, RECORDS, fault, house_on, one_broker, tables
from tests.support.house import running_house, spawned_house
from tests.support.mqtt import Mosquitto, client, retained, subscriber
from tests.support.programs import eventually


def probes(count):
    return [record(f"2:{n}", "temperature-sensor", f"Probe {n}", "Lab", {"state": 1}) for n in range(1, count + 1)]


async def test_a_newcomer_learns_the_house_and_odd_names_stay_text(tmp_path, sim, broker, bus):
    async with house_on(bus, tmp_path, tables(sim, broker)) as house:
        sim.push("1:3", {"state": 22.5})
        await bus.sees(f"{PROBE}/state", {"temperature": 22.5})
        kept = await retained(broker.port)
        assert house.hub.metrics.counters["mqtt_reconnects_total"] == 0
    assert kept["lintel/status"] == kept["lintel/villa/status"] == "online"
    assert kept[f"{PROBE}/state"] == {"temperature": 22.5, "available": True}
    assert kept[f"{DIMMER}/state"] == {"on": True, "brightness": 40, "available": True}
    info = kept[f"{DIMMER}/info"]
    assert (info["id"], info["name"], info["kind"], info["area"]) == ("villa.1-2", "RGB+CW #1/2", "light", "Hall/#+")
    assert info["writable"] == ["on", "brightness"]


@one_broker
async def test_an_offline_controller_keeps_its_entities_marked_unavailable(tmp_path, sim, broker, bus):
    async with house_on(bus, tmp_path, tables(sim, broker)):
        await sim.stop()
        await bus.sees("lintel/villa/status", "offline")
        await bus.sees(f"{PROBE}/state", {"temperature": 20.5, "available": False})
        sim.push("1:3", {"state": 5})
        await sim.start()
        await bus.sees("lintel/villa/status", "online")
        assert bus.latest[f"{PROBE}/state"] == {"temperature": 5, "available": True}


async def test_killing_the_hub_turns_its_status_offline(tmp_path, sim, broker, bus):
    async with spawned_house(tmp_path, tables(sim, broker)) as house:
        await bus.sees("lintel/status", "online")
        await house.kill()
        await bus.sees("lintel/status", "offline")
    assert (await retained(broker.port))["lintel/status"] == "offline"


async def test_after_the_broker_dies_in_a_storm_every_state_is_the_controllers(tmp_path, broker):
    async with LarnitechSimulator(probes(100)) as sim, running_house(tmp_path, tables(sim, broker)) as house:
        values = itertools.count(1)

        async def storm(rounds):
            for _ in range(rounds):
                for n in range(1, 101):
                    sim.push(f"2:{n}", {"state": next(values) % 997 / 10})
                await asyncio.sleep(0.005)

        async with subscriber(broker.port) as bus:
            await bus.sees("lintel/status", "online")
        raging = asyncio.create_task(storm(30))
        await asyncio.sleep(0.03)
        await broker.kill()
        await raging
        assert "offline" in await fault(house)
        assert house.hub.metrics.gauges["mqtt_queue"]() == 0
        await broker.start()
        wanted = {
            f"lintel/villa/2-{n}/state": {"temperature": sim.status(f"2:{n}")["state"], "available": True}
            for n in range(1, 101)
        }

        async def true():
            return await retained(broker.port, "lintel/+/+/state") == wanted

        await eventually(true)
        assert not house.hub.problems.text_of("mqtt")


@one_broker
async def test_a_healthy_broker_gets_every_change_in_order(tmp_path, sim, broker, bus):
    async with house_on(bus, tmp_path, tables(sim, broker)):
        values = [n / 10 for n in range(300, 800)]
        for value in values:
            sim.push("1:3", {"state": value})
        await bus.sees(f"{PROBE}/state", {"temperature": values[-1]})
    heard = [state["temperature"] for state in bus.on(f"{PROBE}/state")]
    assert [value for value, _ in itertools.groupby(heard)][-500:] == values


async def test_a_stalled_broker_makes_state_collapse_to_the_latest(tmp_path, sim, mosquitto):
    async with (
        subscriber(mosquitto.port, "lintel/+/status") as bus,
        running_house(tmp_path, tables(sim, mosquitto)) as house,
    ):
        await bus.sees("lintel/villa/status", "online")
        mosquitto.process.send_signal(signal.SIGSTOP)
        for number in range(40_000):
            house.hub.registry.update("villa.1-3", {"temperature": number})
        assert house.hub.metrics.gauges["mqtt_queue"]() < 5100
        assert (await house.call("get_overview"))["problems"]["dropped"]["mqtt_states_dropped_total"] > 0
        mosquitto.process.send_signal(signal.SIGCONT)
        async with subscriber(mosquitto.port, f"{PROBE}/state") as late:
            await late.sees(f"{PROBE}/state", {"temperature": 39_999})


async def test_what_a_broker_kept_from_before_its_restart_is_put_right(tmp_path, sim):
    async with Mosquitto(tmp_path, persistence=True) as broker, running_house(tmp_path, tables(sim, broker)) as house:
        async with subscriber(broker.port) as bus:
            await bus.sees("lintel/villa/status", "online")
        await broker.stop()
        sim.push("1:3", {"state": 7})
        await house.reconfigure(tables(sim, broker) | {"entities": {"villa.1-1": {"hidden": True}}})
        await broker.start()
        async with subscriber(broker.port) as bus:
            await bus.sees(f"{PROBE}/state", {"temperature": 7})
            await bus.sees("lintel/status", "online")
            await bus.sees(f"{LAMP}/info", None)
            await bus.sees(f"{LAMP}/state", None)


async def test_what_went_while_the_hub_was_down_is_cleared_and_nothing_else(tmp_path, sim, broker, bus):
    others = {"lintel/barn/status": "online", "lintel/barn/hub/claim": "x", "homeassistant/light/else/a/config": "x"}
    for topic, payload in (others | {"lintel/hub/gone": "x"}).items():
        await bus.publish(topic, payload, retain=True)
    both = tables(sim, broker, discovery=True)
    both["larnitech"]["shed"] = sim.table()
    async with house_on(bus, tmp_path, both):
        await eventually(lambda: any("shed_1--7" in topic for topic in list(bus.latest)))
    async with LarnitechSimulator(RECORDS[:2]) as smaller:
        after = tables(smaller, broker, discovery=True) | {"entities": {"villa.1-1": {"hidden": True}}}
        async with house_on(bus, tmp_path, after):

            async def only_the_dimmer():
                kept = await retained(broker.port)
                return {topic for topic in kept if not topic.startswith("lintel/hub/")} == {
                    *others, "lintel/status", "lintel/villa/status", f"{DIMMER}/info", f"{DIMMER}/state",
                    "homeassistant/light/lintel_hub/villa_1--2_light/config",
                }  # fmt: skip

            await eventually(only_the_dimmer)
            await bus.sees("lintel/hub/gone", None)


async def test_entities_that_the_hub_forgot_wait_for_their_offline_controller(tmp_path, sim, mosquitto):
    async with subscriber(mosquitto.port) as bus:
        for base in (LAMP, "lintel/villa/9-9"):
            await bus.publish(f"{base}/info", {"name": "Old"}, retain=True)
            await bus.publish(f"{base}/state", {"on": True, "available": True}, retain=True)
        await sim.stop()
        async with house_on(bus, tmp_path, tables(sim, mosquitto), online=False):
            await bus.sees(f"{LAMP}/state", None)
            await sim.start()
            await bus.sees("lintel/villa/9-9/info", None)
            await bus.sees(f"{LAMP}/info", {"name": "Lamp"})
            assert "" not in bus.on(f"{LAMP}/info")


@one_broker
async def test_hiding_and_renaming_show_at_once(tmp_path, sim, broker, bus):
    async with house_on(bus, tmp_path, tables(sim, broker)) as house:
        changes = {"entities": {"villa.1-1": {"hidden": True}, "villa.1-3": {"name": "Thermometer"}}}
        await house.reconfigure(tables(sim, broker, writes="off") | changes)
        await bus.sees(f"{PROBE}/info", {"name": "Thermometer"})
        await bus.sees(f"{DIMMER}/info", {"writes": "off"})
        assert not await retained(broker.port, f"{LAMP}/#")


@one_broker
async def test_a_press_is_neither_retained_nor_replayed(tmp_path, sim, broker):
    async with running_house(tmp_path, tables(sim, broker)) as house:
        async with subscriber(broker.port) as bus:
            await bus.sees("lintel/status", "online")
            house.hub.link("villa").event("1-5", "press")
            await bus.sees(f"{KEY}/event", {"event": "press"})
        assert not await retained(broker.port, f"{KEY}/event")
        await broker.kill()
        await fault(house)
        house.hub.link("villa").event("1-5", "press")
        await broker.start()
        async with subscriber(broker.port) as bus:
            await bus.sees("lintel/status", "online")
        assert not bus.on(f"{KEY}/event")
        assert house.hub.metrics.counters["mqtt_events_dropped_total"] == 1


async def test_a_press_is_not_saved_up_for_a_client_that_is_away_at_any_qos(tmp_path, sim, mosquitto):
    async with subscriber(mosquitto.port) as bus, house_on(bus, tmp_path, tables(sim, mosquitto, qos=1)) as house:
        options = f"-c -i flows -q 1 -t {KEY}/event -t lintel/status -C 1"
        await (await client("mosquitto_sub", mosquitto.port, options)).communicate()
        for _ in range(50):
            house.hub.link("villa").event("1-5", "press")
        await eventually(lambda: len(bus.on(f"{KEY}/event")) == 50)
        assert (await (await client("mosquitto_sub", mosquitto.port, options)).communicate())[0] == b"online\n"


async def test_an_alert_leaves_the_bus_when_its_entity_is_hidden(tmp_path, sim, mosquitto):
    config = tables(sim, mosquitto) | {
        "rules": [{"name": "Warm", "targets": ["villa.1-3"], "when": "temperature > 5", "notify": []}]
    }
    async with subscriber(mosquitto.port) as bus, house_on(bus, tmp_path, config) as house:
        await eventually(lambda: "Probe" in str(bus.latest.get("lintel/hub/alerts")))
        await house.reconfigure(config | {"entities": {"villa.1-3": {"hidden": True}}})
        await bus.sees("lintel/hub/alerts", [])


@one_broker
async def test_bulletins_are_retained_and_secrets_are_blanked(tmp_path, sim, broker, bus):
    async with house_on(bus, tmp_path, tables(sim, broker)) as house:
        house.hub.bulletins.post("news", {"text": f"the key is {sim.key}"})
        await bus.sees("lintel/hub/news", {"text": "the key is [secret]"})
        assert "lintel/hub/news" in await retained(broker.port)


async def test_a_second_hub_on_the_prefix_stands_by_and_both_say_so(tmp_path, sim, broker, bus, monkeypatch):
    monkeypatch.setattr("bridge.mqtt.client.REFUSED_WAIT", 0.2)
    (tmp_path / "second").mkdir()
    async with LarnitechSimulator(probes(1)) as other, running_house(tmp_path, tables(sim, broker)) as first:
        await bus.sees("lintel/villa/status", "online")
        async with running_house(tmp_path / "second", tables(other, broker)) as second:
            assert "has the prefix 'lintel', so this one stands by" in await fault(second)
            assert "wants the MQTT prefix" in await fault(first, "mqtt_prefix")
            await eventually(lambda: second.hub.metrics.counters["mqtt_reconnects_total"] >= 3)
            assert first.hub.metrics.counters["mqtt_reconnects_total"] == 0
            assert bus.on("lintel/status") == ["online"]
            assert f"{LAMP}/state" in bus.latest and not bus.on("lintel/villa/2-1/state")
            await first.reconfigure(tables(sim, broker, prefix="elsewhere"))
            await bus.sees("lintel/villa/2-1/state", {"temperature": 1})
            await bus.sees("elsewhere/villa/1-1/state", {"on": False})


@one_broker
async def test_a_late_will_does_not_leave_a_running_hub_offline(tmp_path, sim, broker, bus):
    async with house_on(bus, tmp_path, tables(sim, broker)):
        await bus.publish("lintel/status", "offline", retain=True)
        await eventually(lambda: bus.on("lintel/status") == ["online", "offline", "online"])


async def test_stale_topics_go_even_if_the_broker_will_not_list_them(tmp_path, sim, mosquitto, monkeypatch):
    monkeypatch.setattr("bridge.mqtt.retained_cleanup.SAVED_WITHIN", 0)
    monkeypatch.setattr("bridge.mqtt.retained_cleanup.RetainedCleanup._retained", lambda *_: None)
    config = tables(sim, mosquitto, discovery=True)
    async with subscriber(mosquitto.port) as bus:
        async with house_on(bus, tmp_path, config) as house:
            await eventually(lambda: "villa_1--1" in str(house.hub.store.read("SELECT body FROM documents")))
        async with house_on(bus, tmp_path, config | {"entities": {"villa.1-1": {"hidden": True}}}):
            await eventually(lambda: not any(re.search("1-+1[/_]", topic) for topic in list(bus.latest)))
