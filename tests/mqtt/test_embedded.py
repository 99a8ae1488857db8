"""The broker that the hub runs when it has no `url`."""

import asyncio
import gc
import random
import signal
import socket
import subprocess
import sys
from contextlib import asynccontextmanager, closing, suppress

import pytest
from amqtt.mqtt.connect import ConnectPacket

from adapters.mqtt_shared.connecting import connected
from adapters.mqtt_shared.settings import BrokerSettings
from bridge.http.server import bind
from hub.errors import SetupError
from tests.mqtt.home import KEY, LAMP, PROBE, fault
from tests.support.house import running_house
from tests.support.mqtt import Embedded, client, retained, subscriber
from tests.support.programs import eventually, free_port

LOGIN = ("house", "correct-horse")


def own_broker(sim, port, **more):
    return {"larnitech": {"villa": sim.table()}, "mqtt": {"listen": f"127.0.0.1:{port}", **more}}


async def test_with_no_url_the_hub_is_its_own_broker_behind_its_password(tmp_path, sim):
    port = free_port()
    config = own_broker(sim, port, username=LOGIN[0], password=LOGIN[1])
    async with running_house(tmp_path, config) as house, subscriber(port, login=LOGIN, name="panel") as bus:
        for login in (None, (LOGIN[0], "wrong")):
            with pytest.raises(PermissionError):
                await retained(port, login=login, name="panel")
        await bus.sees("lintel/villa/status", "online")
        await (await client("mosquitto_pub", port, f"-u {LOGIN[0]} -P {LOGIN[1]} -q 2 -t {LAMP}/set -m ON")).wait()
        await bus.sees(f"{LAMP}/result", {"outcome": "confirmed"})
        assert "retained" in (await bus.command(LAMP, "OFF", retain=True))["error"]
        assert list(await retained(port, "lintel/status", login=LOGIN)) == ["lintel/status"]
        await house.reconfigure({"larnitech": {"villa": sim.table()}})
        await bus.sees("lintel/status", "offline")
    socket.create_server(("127.0.0.1", port)).close()


async def test_every_change_arrives_in_order_and_hiding_clears(tmp_path, sim):
    port = free_port()
    async with running_house(tmp_path, own_broker(sim, port)) as house, subscriber(port) as bus:
        await bus.sees("lintel/villa/status", "online")
        for number in range(2000):
            house.hub.registry.update("villa.1-3", {"temperature": number})
        await house.reconfigure(own_broker(sim, port) | {"entities": {"villa.1-3": {"hidden": True}}})
        await eventually(lambda: "" in bus.on(f"{PROBE}/state"))
        assert [state["temperature"] for state in bus.on(f"{PROBE}/state") if state][-2000:] == list(range(2000))
        assert not await retained(port, f"{PROBE}/#")


async def test_nothing_is_saved_up_for_a_client_that_is_away(tmp_path, sim):
    port = free_port()
    async with running_house(tmp_path, own_broker(sim, port)) as house, subscriber(port) as bus:
        await bus.sees("lintel/status", "online")
        options = f"-c -i flows -q 1 -t {KEY}/event -t lintel/status -C 1"
        await (await client("mosquitto_sub", port, options)).communicate()
        house.hub.link("villa").event("1-5", "press")
        await bus.sees(f"{KEY}/event", {"event": "press"})
        assert (await (await client("mosquitto_sub", port, options)).communicate())[0] == b"online\n"


async def test_a_client_that_comes_back_replaces_its_old_connection():
    async with (
        Embedded() as broker,
        subscriber(broker.port, name="panel") as old,
        subscriber(broker.port, name="panel") as new,
    ):
        await eventually(lambda: not old.client.is_connected())
        await new.publish("still", "here")
        await new.sees("still", "here")


async def test_a_newcomer_may_be_told_more_than_a_client_may_fall_behind(monkeypatch):
    monkeypatch.setattr("bridge.mqtt.broker.MAX_UNREAD", 2**20)
    async with Embedded() as broker:
        for number in range(100):
            broker.publish(f"bulk/{number}", b"x" * 200_000, True)
        assert len(await retained(broker.port, "bulk/+")) == 100


async def test_what_a_client_sent_just_before_leaving_is_kept():
    async with Embedded() as broker, subscriber(broker.port, "parting/#") as bus:
        async with connected(BrokerSettings(url=broker.url)) as connection:
            for number in range(300):
                connection.publish("parting/words", str(number))
        await eventually(lambda: bus.on("parting/words") == list(range(300)))


async def test_a_client_that_stops_reading_is_cut_off(monkeypatch):
    monkeypatch.setattr("bridge.mqtt.broker.MAX_UNREAD", 1000)
    async with Embedded() as broker, subscriber(broker.port, "wills/#") as bus:
        await bus.publish("bulk", "first", retain=True)
        slow = await client("mosquitto_sub", broker.port, "-t bulk -C 999 --will-topic wills/slow --will-payload gone")
        try:
            await slow.stdout.readline()
            slow.send_signal(signal.SIGSTOP)
            for _ in range(12):
                await bus.publish("bulk", "x" * 2**20)
            await bus.sees("wills/slow", "gone")
        finally:
            slow.kill()
            await slow.communicate()


async def test_clients_that_were_refused_are_forgotten(tmp_path):
    port = free_port()
    async with running_house(tmp_path, {"mqtt": {"listen": f"127.0.0.1:{port}", "username": "a", "password": "b"}}):
        for _ in range(3):
            with pytest.raises(PermissionError):
                await retained(port, login=("stranger", "wrong"))

        def forgotten():
            gc.collect()
            return not any(type(each) is ConnectPacket and each.username == "stranger" for each in gc.get_objects())

        await eventually(forgotten)


async def test_a_taken_port_that_the_owner_chose_stops_the_start_with_one_line(tmp_path, mosquitto):
    with pytest.raises(SetupError, match=f'^[^\n]*already in use[^\n]*`url = "{mosquitto.url}"`[^\n]*$'):
        async with running_house(tmp_path, {"mqtt": {"listen": f"127.0.0.1:{mosquitto.port}"}}):
            pass


async def test_a_taken_default_port_leaves_the_hub_serving_until_a_reload_finds_it_free(tmp_path, sim, monkeypatch):
    config = {"larnitech": {"villa": sim.table()}, "mqtt": {}}
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr("bridge.mqtt.lifecycle.bind", lambda _, fix: bind(f"127.0.0.1:{port}", fix))
        async with running_house(tmp_path, config) as house:
            assert "already in use" in await fault(house)
            assert (await house.set("Lamp", on=True))["outcome"] == "confirmed"
            taken.close()
            await house.reconfigure(config)
            async with subscriber(port) as bus:
                await bus.sees(f"{LAMP}/state", {"on": True})
            assert not house.hub.problems.text_of("mqtt")


def test_amqtt_is_imported_only_for_the_embedded_broker():
    subprocess.run([sys.executable, "-c", "import sys, bridge.app; assert 'amqtt' not in sys.modules"], check=True)


def text(value):
    return len(value).to_bytes(2) + value.encode()


def packet(kind, body):
    return bytes([kind, len(body)]) + body


@asynccontextmanager
async def raw_client(broker, keepalive=0):
    """A client with a will, which sends only the bytes that it is given."""
    reader, writer = await asyncio.open_connection("127.0.0.1", broker.port)
    greeting = text("MQTT") + b"\x04\x06" + keepalive.to_bytes(2) + text("raw") + text("wills/raw") + text("gone")
    writer.write(packet(0x10, greeting))
    assert await reader.readexactly(4) == b"\x20\x02\x00\x00"
    with closing(writer):
        yield reader, writer


async def test_a_client_that_falls_silent_is_dropped_and_its_will_is_published():
    async with Embedded() as broker, subscriber(broker.port, "wills/#") as bus, raw_client(broker, 1) as (reader, _):
        await bus.sees("wills/raw", "gone")
        assert await reader.read() == b""


async def test_a_client_that_says_goodbye_leaves_no_will():
    async with Embedded() as broker, subscriber(broker.port, "#") as bus, raw_client(broker) as (reader, writer):
        writer.write(packet(0xE0, b""))
        await reader.read()
        broker.publish("after", b"that", False)
        await bus.sees("after", "that")
        assert bus.on("wills/raw") == []


async def test_a_message_that_is_repeated_at_qos_2_is_passed_on_once():
    async with Embedded() as broker, subscriber(broker.port, "#") as bus, raw_client(broker) as (_, writer):
        body = text("once") + b"\x00\x07only"
        writer.write(
            packet(0x34, body) + packet(0x3C, body) + packet(0x62, b"\x00\x07") + packet(0x30, text("end") + b"x")
        )
        await bus.sees("end", "x")
        assert bus.on("once") == ["only"]


async def test_random_bytes_cost_a_client_its_connection_and_nobody_else_anything():
    dice = random.Random(7)
    async with Embedded() as broker, subscriber(broker.port, "still/#") as bus:
        for kind in range(16):
            async with raw_client(broker) as (reader, writer):
                writer.write(b"".join(packet(kind << 4 | dice.randrange(16), dice.randbytes(9)) for _ in range(5)))
                writer.write_eof()
                with suppress(ConnectionError):
                    await reader.read()
        await bus.publish("still/here", "yes")
        await bus.sees("still/here", "yes")


async def subscribe(reader, writer, *filters):
    """Return which of the filters were granted."""
    writer.write(packet(0x82, b"\x00\x01" + b"".join(text(each) + b"\x00" for each in filters)))
    return [code == 0 for code in (await reader.readexactly(4 + len(filters)))[4:]]


async def test_filters_are_bounded_for_all_clients_together_and_freed_when_one_leaves(monkeypatch):
    monkeypatch.setattr("bridge.mqtt.broker.MAX_WILDCARDS", 2)
    monkeypatch.setattr("bridge.mqtt.broker.MAX_FILTERS_SIZE", 5000)
    async with Embedded() as broker:
        for _ in range(3):
            async with raw_client(broker) as (reader, writer):
                assert await subscribe(reader, writer, "+/a", "+/b", "+/c", "+/a") == [True, True, False, True]
                assert await subscribe(reader, writer, "a/" * 9, "b/" * 9, "c") == [True, False, True]
                writer.write(packet(0xE0, b""))
                await reader.read()


@pytest.mark.parametrize(
    "sent", [packet(0x31, text("a\0b") + b"x"), b"\x82\x80\x80\x40"], ids=["NUL", "1 MiB of filters"]
)
async def test_a_packet_that_would_harm_others_costs_a_client_its_connection(sent):
    async with Embedded() as broker, raw_client(broker) as (reader, writer):
        writer.write(sent)
        assert await asyncio.wait_for(reader.read(), 20) == b""


async def test_nothing_is_kept_for_a_client_that_leaves_without_reading():
    async with Embedded() as broker, subscriber(broker.port, "wills/#") as bus, raw_client(broker) as (reader, writer):
        await subscribe(reader, writer, "bulk")
        writer.transport.pause_reading()
        broker.publish("bulk", bytes(30 * 2**20), False)
        writer.write(packet(0xF0, b""))
        await bus.sees("wills/raw", "gone")
        writer.transport.resume_reading()
        with suppress(ConnectionResetError):
            assert len(await reader.read()) < 30 * 2**20
