"""Finding controllers. This runs in a network namespace of its own, where nothing else can be reached."""

import json
import subprocess
import sys

import pytest

from tests.support.programs import need

HOUSE = """
import json, socket
from zeroconf import ServiceInfo, Zeroconf
from bridge.cli.setup.discovery import discover

nothing = discover()
with Zeroconf() as zeroconf, socket.create_server(("127.0.0.1", 8176)), socket.create_server(("127.0.0.1", 9999)):
    for service, port in (("_home-assistant._tcp.local.", 8124), ("_indigo._tcp.local.", 7624)):
        zeroconf.register_service(
            ServiceInfo(service, f"House.{service}", port, parsed_addresses=["127.0.0.7"], server="house.local."),
            cooperating_responders=True,
        )
    print(json.dumps([nothing, sorted(discover())]))
"""


def test_controllers_are_found_on_their_usual_ports_and_by_the_services_that_their_adapters_declare():
    isolated = need("unshare", "util-linux"), "--map-root-user", "--net"
    if subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("this system allows no network namespace")
    ip = need("ip", "iproute2")
    script = f'{ip} link set lo up multicast on && {ip} route add 224.0.0.0/4 dev lo && exec "$@"'
    nothing, found = json.loads(
        subprocess.check_output([*isolated, "sh", "-c", script, "sh", sys.executable, "-c", HOUSE])
    )
    assert nothing == []
    assert found == [
        ["homeassistant", "http://127.0.0.7:8124"],
        ["indigo", "http://127.0.0.1:8176"],
        ["qlc", "http://127.0.0.1:9999"],
    ]
