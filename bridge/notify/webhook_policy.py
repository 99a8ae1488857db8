"""Where a webhook may send. Pure: it judges a URL and the addresses of its host, and looks nothing up."""

import re
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Annotated, NamedTuple
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from hub.errors import Forbidden, Refused
from hub.settings import OneOrMany, Settings

_HOST = r"[a-z0-9_-]+(\.[a-z0-9_-]+)*"
_CARRY_IPV4 = tuple(map(IPv6Network, ("::/96", "64:ff9b::/96", "64:ff9b:1::/48", "2002::/16", "2001::/32")))
_WIDEST_PREFIX = 7  # fc00::/7, the largest private range.


def _entry(given: str) -> str:
    entry = given.lower().removesuffix(".")
    if re.fullmatch(rf"(\*\.)?{_HOST}", entry) and not re.fullmatch(r"[\d.]+", entry):
        return entry
    try:
        return str(ip_network(entry, strict=False))
    except ValueError:
        raise ValueError("write a host, '*.example.org' or a CIDR such as '192.168.1.0/24', not a URL") from None


Entries = Annotated[tuple[Annotated[str, AfterValidator(_entry)], ...], OneOrMany]


class WebhookSettings(Settings):
    """Where webhooks may post."""

    enabled: bool = Field(False, description="Whether webhooks can be made, and are sent.")
    allow: Entries = Field((), description="Hosts, `*.example.org` and CIDRs for HTTPS. Private addresses need a CIDR.")
    allow_http: Entries = Field((), description="The same for plain HTTP, which is meant for receivers on the LAN.")


class Destination(NamedTuple):
    """Where a webhook's URL leads."""

    host: str
    port: int
    secure: bool


def check_url(url: str, settings: WebhookSettings) -> Destination:
    """Refuse what can be refused before the name is looked up."""
    if not settings.enabled:
        raise Forbidden("Webhooks are off. The owner can set `enabled = true` and `allow` under [webhooks].")
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").removesuffix("."), parts.port
    except ValueError:
        raise Refused("That is not a URL. Write one such as 'https://hooks.example.org/house'.") from None
    plain = re.fullmatch(r"[!-\[\]-~]+", url) and "@" not in parts.netloc
    if not (plain and parts.scheme in ("https", "http") and re.fullmatch(rf"{_HOST}|[0-9a-f:.]+", host)):
        raise Refused("Write a URL such as 'https://hooks.example.org/house': in ASCII, with no spaces and no login.")
    destination = Destination(host, port or (443 if parts.scheme == "https" else 80), parts.scheme == "https")
    if not (_named(destination, settings) or _networks(destination, settings)):
        raise _not_listed(destination)
    return destination


def check_addresses(destination: Destination, addresses: Sequence[str], settings: WebhookSettings) -> None:
    """Refuse unless every address may be reached: one bad address among good ones is how a name is rebound."""
    networks = _networks(destination, settings)
    for address in map(ip_address, addresses):
        address = (isinstance(address, IPv6Address) and address.ipv4_mapped) or address
        covering = [network for network in networks if address in network]
        if not _is_public(address) and not any(map(_is_private_range, covering)):
            raise Forbidden(
                f"{destination.host} is at {address}, which is not a public address. The owner can name it by a "
                f"private CIDR in `{_key(destination)}` under [webhooks]."
            )
        if not (covering or _named(destination, settings)):
            raise _not_listed(destination)


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    tunnelled = isinstance(address, IPv6Address) and (address.is_site_local or any(address in n for n in _CARRY_IPV4))
    return address.is_global and not (address.is_multicast or tunnelled)


def _is_private_range(network: IPv4Network | IPv6Network) -> bool:
    """`0.0.0.0/0` holds the router's address too, but nobody who writes it has named the router."""
    return network.prefixlen >= _WIDEST_PREFIX and not (_is_public(network[0]) or _is_public(network[-1]))


def _key(destination: Destination) -> str:
    return "allow" if destination.secure else "allow_http"


def _named(destination: Destination, settings: WebhookSettings) -> bool:
    host, entries = destination.host, getattr(settings, _key(destination))
    return any(host.endswith(entry[1:]) if entry.startswith("*.") else host == entry for entry in entries)


def _networks(destination: Destination, settings: WebhookSettings) -> list[IPv4Network | IPv6Network]:
    return [ip_network(entry) for entry in getattr(settings, _key(destination)) if "/" in entry]


def _not_listed(destination: Destination) -> Forbidden:
    return Forbidden(f"{destination.host} is not in `{_key(destination)}` under [webhooks]. The owner can add it.")
