"""Brokers on free ports, and a client that remembers what it hears."""

import asyncio
import getpass
import json
import socket
import uuid
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion

from bridge.mqtt.settings import MqttSettings
from tests.support.programs import eventually, free_port, need


class _Broker:
    """Use it with `async with`. After `kill`, `start` comes back on the same port."""

    def __init__(self):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"

    def table(self, **more):
        """Return the `[mqtt]` table that reaches it."""
        return {"url": self.url, **more}

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.kill()


class Mosquitto(_Broker):
    """`more` is further lines of its config. With `persistence`, `stop` saves the retained messages."""

    def __init__(self, folder, more="allow_anonymous true", persistence=False):
        super().__init__()
        self.folder, self.process = folder / f"mosquitto-{self.port}", None
        self.folder.mkdir(parents=True)
        (self.folder / "conf").write_text(
            f"user {getpass.getuser()}\nset_tcp_nodelay true\npersistence {str(persistence).lower()}\n"
            f"persistence_location {self.folder}/\nlistener {self.port} 127.0.0.1\n{more}\n"
        )

    async def start(self):
        with (self.folder / "log").open("w") as log:
            command = need("mosquitto"), "-c", self.folder / "conf"
            self.process = await asyncio.create_subprocess_exec(*command, stdout=log, stderr=log)

        def listening():
            said = (self.folder / "log").read_text()
            assert self.process.returncode is None, said
            return " running" in said

        await eventually(listening)

    async def stop(self):
        self.process.terminate()
        await self.process.wait()

    async def kill(self):
        if self.process.returncode is None:
            self.process.kill()
        await self.process.wait()


class Embedded(_Broker):
    """The hub's embedded broker on its own, so that it can outlive a hub, or die before it."""

    async def start(self):
        from bridge.mqtt.broker import embedded_broker

        self._running = AsyncExitStack()
        listener = self._running.enter_context(socket.create_server(("127.0.0.1", self.port)))
        self.publish = await self._running.enter_async_context(embedded_broker(listener, MqttSettings()))

    async def kill(self):
        await self._running.aclose()


class Subscriber:
    def __init__(self, client):
        self.client = client
        self.messages = []
        self.latest = {}
        """The payload by topic, decoded if it is JSON. A cleared topic is absent."""

    def on(self, topic):
        """Return every payload heard on a topic."""
        return [_decoded(message.payload) for message in list(self.messages) if message.topic == topic]

    async def sees(self, topic, expected):
        """Wait for a payload, or for a JSON object that holds these fields. None waits for the topic to be clear."""

        def there():
            found = self.latest.get(topic)
            return expected.items() <= (found or {}).items() if isinstance(expected, dict) else found == expected

        try:
            await eventually(there)
        except AssertionError:
            raise AssertionError(f"{topic} holds {self.latest.get(topic)!r}, not {expected!r}") from None
        return self.latest.get(topic)

    async def publish(self, topic, payload, retain=False, properties=None):
        payload = json.dumps(payload) if isinstance(payload, dict) else payload
        sent = self.client.publish(topic, payload, 1, retain, properties)
        await eventually(sent.is_published)

    async def command(self, base, payload, **options):
        """Publish on `<base>/set`, and return the next result."""
        before = len(self.on(f"{base}/result"))
        await self.publish(f"{base}/set", payload, **options)
        return (await eventually(lambda: self.on(f"{base}/result")[before:]))[0]

    def _heard(self, _, __, message):
        self.messages.append(message)
        if message.payload:
            self.latest[message.topic] = _decoded(message.payload)
        else:
            self.latest.pop(message.topic, None)


@asynccontextmanager
async def subscriber(port, topic="#", login=None, version=4, name=""):
    """Yield a subscriber that has received what is retained. It does not reconnect."""
    protocol = MQTTv5 if version == 5 else MQTTv311
    client = Client(CallbackAPIVersion.VERSION2, name, protocol=protocol, reconnect_on_failure=False)
    listening, marker, answers = Subscriber(client), f"marker/{uuid.uuid4().hex}", []
    client.on_message = listening._heard
    client.on_connect = lambda _, __, ___, reason, ____: answers.append(reason)
    client.on_subscribe = lambda *_: answers.append("subscribed")
    if login:
        client.username_pw_set(*login)
    client.connect("127.0.0.1", port)
    client.loop_start()
    try:
        if (await eventually(lambda: answers))[0].is_failure:
            raise PermissionError(str(answers[0]))
        client.subscribe([(topic, 0), (marker, 0)])
        await eventually(lambda: "subscribed" in answers)
        await listening.publish(marker, "here")
        await listening.sees(marker, "here")
        yield listening
    finally:
        client.disconnect()
        await asyncio.to_thread(client.loop_stop)


async def retained(port, topic="#", **options):
    """Return what a newcomer is told, by topic."""
    async with subscriber(port, topic, **options) as newcomer:
        return {each.topic: _decoded(each.payload) for each in list(newcomer.messages) if each.retain}


async def client(program, port, options):
    """Start `mosquitto_pub` or `mosquitto_sub`."""
    command = need(program, "mosquitto-clients"), "-h", "127.0.0.1", "-p", str(port), *options.split()
    return await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)


def _decoded(payload):
    with suppress(ValueError, RecursionError):
        return json.loads(payload)
    return payload.decode(errors="replace")
