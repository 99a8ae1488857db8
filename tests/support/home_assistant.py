"""The real Home Assistant, in a network of its own that has only loopback, and a client that acts as its owner."""

import asyncio
import itertools
import json
import os
import secrets
import socket
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx2
import pytest
import websockets

from tests.support import home_assistant_relay
from tests.support.home_assistant_relay import MQTT_PORT, relay_to
from tests.support.programs import eventually, need

START_TIMEOUT = 240


def program():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = Path(os.environ.get("HASS") or cache / "lintel/home-assistant/venv/bin/hass")
    if not path.exists():
        _give_up("needs Home Assistant: run .ci/install-home-assistant")
    return path


def _give_up(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def _isolated():
    """Return the start of a command that runs the rest with loopback as its only network."""
    unshare = [need("unshare", "util-linux"), "--net", *(["--map-root-user"] if os.getuid() else [])]
    command = [*unshare, "sh", "-c", '"$0" link set lo up && exec "$@"', need("ip", "iproute2")]
    if subprocess.run([*command, "true"], capture_output=True).returncode:
        _give_up("needs a network namespace: run as root, or allow unprivileged user namespaces")
    return command


class HomeAssistant:
    """One installation in `folder`. Its address stays the same across `stop` and `start`."""

    def __init__(self, folder):
        self.folder, self.token, self._process = folder, None, None
        self._command = [program(), "--config", folder, "--skip-pip"]
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def table(self, **more):
        return {"url": self.url, "key": self.token, "writes": "on"} | more

    def log(self):
        return (self.folder / "log").read_text()

    def start(self):
        listener = self._listener.fileno()
        relay = [sys.executable, "-P", home_assistant_relay.__file__, str(listener)]
        with (self.folder / "log").open("a") as log:
            streams = {"stdin": subprocess.PIPE, "stdout": log, "stderr": log, "pass_fds": [listener]}
            self._process = subprocess.Popen([*_isolated(), *relay, *self._command], cwd=self.folder, **streams)

    def stop(self):
        self._process.communicate()

    def close(self):
        if self._process:
            self.stop()
        self._listener.close()

    def http(self):
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return httpx2.AsyncClient(base_url=self.url, headers=headers, trust_env=False, verify=False, timeout=60)

    async def onboard(self):
        """Create its owner and a long-lived token, as a new user does in the browser."""
        client = {"client_id": f"{self.url}/"}
        user = {"name": "Olivia", "username": "olivia", "password": secrets.token_hex(8), "language": "en"}
        async with self.http() as http:
            await self._until(http, "/api/onboarding", lambda _: True)
            code = (await http.post("/api/onboarding/users", json=client | user)).json()["auth_code"]
            grant = await http.post("/auth/token", data=client | {"grant_type": "authorization_code", "code": code})
        self.token = grant.json()["access_token"]
        async with self.owner() as owner:
            self.token = await owner.ask("auth/long_lived_access_token", client_name="Lintel", lifespan=1)
        await self.running()

    async def running(self):
        def loaded(entries):
            return not {entry["state"] for entry in entries} & {"not_loaded", "setup_in_progress"}

        async with self.http() as http:
            await self._until(http, "/api/config", lambda config: config["state"] == "RUNNING")
            await self._until(http, "/api/config/config_entries/entry", loaded)

    async def _until(self, http, path, test):
        async def passes():
            assert self._process.poll() is None, self.log()
            await asyncio.sleep(0.2)
            with suppress(httpx2.TransportError):
                return (reply := await http.get(path)).is_success and test(reply.json())

        await eventually(passes, within=START_TIMEOUT)

    @asynccontextmanager
    async def owner(self):
        address = f"ws://127.0.0.1:{self.port}/api/websocket"
        async with websockets.connect(address, max_size=None, proxy=None) as connection, self.http() as http:
            await connection.recv()
            await connection.send(json.dumps({"type": "auth", "access_token": self.token}))
            assert json.loads(await connection.recv())["type"] == "auth_ok"
            yield Owner(connection, http)

    @asynccontextmanager
    async def on_broker(self, owner, port, protocol):
        """Add the MQTT integration for the broker on a port of this machine, and yield its entry's path."""
        outward = relay_to(lambda: asyncio.open_connection("127.0.0.1", port))
        async with await asyncio.start_unix_server(outward, self.folder / "broker"):
            flow = await owner.post("config/config_entries/flow", handler="mqtt")
            broker = {"broker": "127.0.0.1", "port": MQTT_PORT, "protocol": protocol}
            broker["other_settings"] = {"set_ca_cert": "off", "set_client_cert": False, "transport": "tcp"}
            done = await owner.post(f"config/config_entries/flow/{flow['flow_id']}", **broker)
            assert done["type"] == "create_entry", done
            entry = f"config/config_entries/entry/{done['result']['entry_id']}"
            try:
                yield entry
            finally:
                await owner.http.delete(f"/api/{entry}")


class Owner:
    """What a person does in Home Assistant itself."""

    def __init__(self, connection, http):
        self.http, self._connection, self._ids = http, connection, itertools.count(1)

    async def ask(self, command, /, **body):
        await self._connection.send(json.dumps({"id": next(self._ids), "type": command} | body))
        reply = json.loads(await self._connection.recv())
        assert reply["success"], reply
        return reply["result"]

    async def post(self, path, /, **body):
        reply = await self.http.post(f"/api/{path}", json=body)
        assert reply.is_success, f"{path}: {reply.text}"
        return reply.json()

    async def call(self, service, entity_id, /, **data):
        await self.post(f"services/{service.replace('.', '/')}", entity_id=entity_id, **data)

    async def state(self, entity_id):
        """Return its attributes, with `state` among them."""
        found = (await self.http.get(f"/api/states/{entity_id}")).json()
        return found["attributes"] | {"state": found["state"]}

    async def write(self, entity_id, state, /, **attributes):
        """Set a state outright, as a script that feeds Home Assistant does."""
        await self.post(f"states/{entity_id}", state=state, attributes=attributes)
