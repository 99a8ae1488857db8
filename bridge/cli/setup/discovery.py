"""Finds controllers where their adapters say to look: on this machine's usual ports, and by mDNS. It scans nothing."""

import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from bridge.config.installed_adapters import adapter_of, platforms

if TYPE_CHECKING:
    from hub.adapter import Discovery

THIS_MACHINE = "127.0.0.1"
"""By this address, and not by its name, because macOS never keeps a program from it."""
CONNECT_TIMEOUT, LISTEN_TIME, RESOLVE_TIMEOUT = 0.5, 1.5, 1.0
MAX_ANNOUNCED = 10


class Found(NamedTuple):
    """Something that may be a controller. Nothing has been sent to it."""

    platform: str
    url: str


def discover() -> list[Found]:
    declared = {name: discovery for name in platforms() if (discovery := adapter_of(name).discovery)}
    announcing = {each.mdns_service: name for name, each in declared.items() if each.mdns_service}
    places = dict.fromkeys((*_on_this_machine(declared), *(_announced(announcing) if announcing else ())))
    return [Found(name, declared[name].url.format(host=host, port=port)) for name, host, port in places]


def _on_this_machine(declared: Mapping[str, "Discovery"]) -> Iterator[tuple[str, str, int]]:
    for name, discovery in declared.items():
        for port in discovery.local_ports:
            with suppress(OSError):
                socket.create_connection((THIS_MACHINE, port), CONNECT_TIMEOUT).close()
                yield name, THIS_MACHINE, port


def _announced(platform_of: Mapping[str, str]) -> Iterator[tuple[str, str, int]]:
    from zeroconf import Error, IPVersion, ServiceBrowser, Zeroconf

    heard: dict[str, str] = {}

    def note(name: str, service_type: str, **_: object) -> None:
        heard[name] = service_type

    # Without a network, or where multicast is forbidden, the address is simply typed.
    with suppress(OSError, RuntimeError, Error), Zeroconf(ip_version=IPVersion.V4Only) as zeroconf:
        with ServiceBrowser(zeroconf, list(platform_of), [note]):
            time.sleep(LISTEN_TIME)
        for name, service in sorted(heard.items())[:MAX_ANNOUNCED]:
            info = zeroconf.get_service_info(service, name, int(RESOLVE_TIMEOUT * 1000))
            if info and info.port and (addresses := info.parsed_addresses(IPVersion.V4Only)):
                yield platform_of[service], addresses[0], info.port
