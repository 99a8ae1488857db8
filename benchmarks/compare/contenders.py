"""How each hub is set up, started and asked."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import tomlkit

from benchmarks.compare.workload import ROOM

PORT = 8123  # Home Assistant's own; nothing else listens in the benchmark's network.
HERE = Path(__file__).parent


class Lintel:
    """At QoS 1, as Home Assistant publishes."""

    path, data, qos = "/mcp", "data/lintel.db*", 1

    def __init__(self, folder, environment):
        self._lintel, self._config = Path(sys.executable).with_name("lintel"), folder / "config.toml"
        broker = f"127.0.0.1:{environment['BROKER_PORT']}"
        controller = {"url": environment["CONTROLLER_URL"], "key": environment["CONTROLLER_KEY"], "writes": "on"}
        tables = {
            "hub": {"listen": f"127.0.0.1:{PORT}", "data_dir": "data", "calls_per_minute": 10**6},
            "mqtt": {"url": f"mqtt://{broker}", "qos": self.qos},
            "larnitech": {"home": controller},
        }
        self._config.write_text(tomlkit.dumps(tables))
        self.command = [self._lintel, "serve", "--config", self._config]
        adding = [self._lintel, "token", "add", "benchmark", "--scope", "admin", "--config", self._config]
        self._token = subprocess.run(adding, check=True, capture_output=True, text=True).stdout.strip()

    def token(self):
        return self._token

    def room(self, tools, lamp):
        return "find_entities", {"area": f"Room {lamp // ROOM}"}

    def read(self, tools, lamp):
        return "get_entity", {"target": f"Lamp {lamp}"}

    def set(self, tools, lamp):
        return "set_state", {"targets": [f"Lamp {lamp}"], "state": {"on": True}}


class LintelAtQos0(Lintel):
    qos = 0


class HomeAssistant:
    path, data = "/api/mcp", "home-assistant_v2.db*"

    def __init__(self, folder, environment):
        self._folder = folder
        shutil.copytree(HERE / "custom_components", folder / "custom_components")
        (folder / "configuration.yaml").write_text("larnitech_feed:\nrecorder:\nmqtt_statestream: {base_topic: ha}\n")
        self.command = [os.environ["HASS"], "--config", folder, "--skip-pip"]

    def token(self):
        return (self._folder / "token").read_text()

    def room(self, tools, lamp):
        return _tool(tools, "GetLiveContext"), {"area": f"Room {lamp // ROOM}"}

    def read(self, tools, lamp):
        return _tool(tools, "GetLiveContext"), {"name": f"Lamp {lamp}"}

    def set(self, tools, lamp):
        return _tool(tools, "HassTurnOn"), {"name": f"Lamp {lamp}"}


class Relay:
    path, data = None, "none"

    def __init__(self, folder, environment):
        self.command = [sys.executable, HERE / "relay.py"]


def _tool(tools, ending):
    return next(name for name in tools if name.endswith(ending))


CONTENDERS = {"lintel": Lintel, "lintel-qos0": LintelAtQos0, "home-assistant": HomeAssistant, "relay": Relay}
