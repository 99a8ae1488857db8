"""The ways to reach a broker, and what is said when they fail."""

import asyncio
import re
import signal
import subprocess

import pytest

from adapters.mqtt_shared.connecting import connected
from adapters.mqtt_shared.settings import BrokerSettings, Endpoint
from bridge.config.loading import load_config
from hub.errors import Offline, SetupError
from tests.mqtt.home import LAMP, fault, house_on, tables
from tests.support.house import running_house, write_config
from tests.support.mqtt import Mosquitto, retained, subscriber
from tests.support.programs import eventually, free_port, need

LOGIN = ("house", "correct-horse")


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    """Two self-signed certificates, each its own authority."""
    folder = tmp_path_factory.mktemp("pems")
    for name in ("broker", "client"):
        request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -days 1"
        files = f"-addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"
        subprocess.run([need("openssl"), *f"{request} {files}".split()], cwd=folder, check=True, capture_output=True)
    return folder


def second_listener(port, scheme, pems):
    lines = f"allow_anonymous true\nlistener {port} 127.0.0.1\n"
    if scheme in ("ws", "wss"):
        lines += "protocol websockets\nsocket_domain ipv4\n"
    if scheme in ("mqtts", "wss"):
        lines += f"cafile {pems}/client.pem\ncertfile {pems}/broker.pem\nkeyfile {pems}/broker.key\n"
    return lines + ("require_certificate true" if scheme == "mqtts" else "")


def reaching(port, scheme, pems):
    table = {"url": f"{scheme}://127.0.0.1:{port}/"}
    if scheme in ("mqtts", "wss"):
        table["ca_file"] = f"{pems}/broker.pem"
    return table | ({"cert_file": f"{pems}/client.pem", "key_file": f"{pems}/client.key"} if scheme == "mqtts" else {})


@pytest.mark.parametrize(
    ("scheme", "protocol", "qos"), [("mqtt", "3.1.1", 2), ("mqtts", 5, 1), ("ws", "5", 0), ("wss", "3.1.1", 1)]
)
async def test_each_transport_carries_state_and_commands(tmp_path, sim, pems, scheme, protocol, qos):
    port = free_port()
    async with Mosquitto(tmp_path, second_listener(port, scheme, pems)) as broker, subscriber(broker.port) as bus:
        config = tables(sim, broker, protocol=protocol, qos=qos, **reaching(port, scheme, pems))
        async with house_on(bus, tmp_path, config):
            assert (await bus.command(LAMP, "ON"))["outcome"] == "confirmed"
            assert bus.latest[f"{LAMP}/state"]["on"]


@pytest.mark.parametrize(("scheme", "qos"), [("mqtts", 0), ("ws", 0), ("ws", 2)])
async def test_a_full_socket_loses_and_garbles_nothing(tmp_path, pems, scheme, qos):
    port = free_port()
    async with (
        Mosquitto(tmp_path, second_listener(port, scheme, pems)) as broker,
        connected(BrokerSettings(**reaching(port, scheme, pems), qos=qos)) as connection,
    ):
        broker.process.send_signal(signal.SIGSTOP)
        wanted = {f"full/{number}": f"{number}".rjust(999, "x") for number in range(900)}
        wanted["full/5"] = "x" * 450_000  # As the list of a large house's entities, which no socket takes at once.
        assert all(connection.publish(topic, payload, retain=True) for topic, payload in wanted.items())
        await asyncio.sleep(0.1)
        assert connection.waiting
        broker.process.send_signal(signal.SIGCONT)

        async def all_there():
            return await retained(broker.port, "full/#") == wanted

        await eventually(all_there)


async def test_paho_still_needs_the_fix_for_partial_frames(tmp_path, pems, monkeypatch):
    monkeypatch.setattr("adapters.mqtt_shared.connection.retry_partial_frames", lambda _: None)
    port = free_port()
    async with (
        Mosquitto(tmp_path, second_listener(port, "ws", pems)) as broker,
        connected(BrokerSettings(**reaching(port, "ws", pems))) as connection,
    ):
        broker.process.send_signal(signal.SIGSTOP)
        connection.publish("large", "x" * 4_000_000)
        await connection.drain()
        assert not connection._client.want_write(), "paho now keeps the rest: delete paho_websocket_fix.py"


async def test_a_command_whose_answer_mqtt_cannot_carry_holds_up_no_other(tmp_path, sim, mosquitto):
    async with subscriber(mosquitto.port) as bus, house_on(bus, tmp_path, tables(sim, mosquitto, qos=1)) as house:
        await bus.publish("lintel/villa/".ljust(65_531, "x") + "/set", "ON")
        assert (await bus.command(LAMP, "ON"))["outcome"] == "confirmed"
        assert not house.hub.metrics.counters["mqtt_reconnects_total"]


@pytest.mark.parametrize(
    ("without", "why"), [(["ca_file"], "TLS with"), (["cert_file", "key_file"], "certificate|cert_file")]
)
async def test_a_tls_failure_names_its_cause(tmp_path, sim, pems, without, why):
    port = free_port()
    table = {key: value for key, value in reaching(port, "mqtts", pems).items() if key not in without}
    async with (
        Mosquitto(tmp_path, second_listener(port, "mqtts", pems)) as broker,
        running_house(tmp_path, tables(sim, broker, **table)) as house,
    ):
        assert re.search(why, await fault(house))


async def test_a_wrong_password_is_reported_and_a_reload_cures_it(tmp_path, sim):
    subprocess.run([need("mosquitto_passwd", "mosquitto"), "-b", "-c", tmp_path / "users", *LOGIN], check=True)
    async with (
        Mosquitto(tmp_path, f"password_file {tmp_path}/users") as broker,
        running_house(tmp_path, tables(sim, broker, username=LOGIN[0], password="wrong-one")) as house,
        subscriber(broker.port, login=LOGIN) as bus,
    ):
        assert "refused the login" in await fault(house)
        await house.reconfigure(tables(sim, broker, username=LOGIN[0], password=LOGIN[1]))
        await bus.sees("lintel/status", "online")
        assert not house.hub.problems.text_of("mqtt")


async def test_a_broker_that_falls_silent_is_noticed(mosquitto):
    with pytest.raises(Offline, match="Keep alive"):
        async with connected(BrokerSettings(url=mosquitto.url).model_copy(update={"keepalive": 1})):
            mosquitto.process.send_signal(signal.SIGSTOP)
            await asyncio.sleep(15)


@pytest.mark.parametrize(
    ("table", "why"),
    [
        ({"listen": "0.0.0.0:0"}, "Set a `username` and a `password`"),
        ({"listen": "hub.example:0", "username": "me"}, "Set a `username` and a `password`"),
        ({"protocol": 5}, "3.1.1 only"),
        ({"url": "http://broker.example"}, "mqtt.url: write it as"),
        ({"url": "broker.example:port"}, "mqtt.url"),
        ({"url": "mqtt://me:hush@broker.example"}, "Use `username` and `password`"),
        ({"url": "broker.example", "password": "p"}, "needs a `username`"),
        ({"url": "broker.example", "ca_file": "config.toml"}, "mqtts://"),
        ({"url": "mqtts://broker.example", "ca_file": "nothing.pem"}, "there is no file"),
        ({"prefix": "house/#"}, "mqtt.prefix: a prefix holds only"),
        ({"qos": 3}, "mqtt.qos"),
    ],
)
def test_a_config_mistake_names_its_fix(tmp_path, table, why):
    with pytest.raises(SetupError, match=why):
        load_config(write_config(tmp_path, {"mqtt": table}))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (" broker.example ", ("mqtt", "broker.example", 1883)),
        ("broker.example:1884/", ("mqtt", "broker.example", 1884)),
        ("SSL://broker.example", ("mqtts", "broker.example", 8883)),
        ("wss://[::1]", ("wss", "::1", 443)),
    ],
)
def test_a_url_is_read_as_people_type_it(typed, meant):
    assert Endpoint.parse(BrokerSettings(url=typed).url)[:3] == meant
