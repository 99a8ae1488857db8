"""In Home Assistant a battery is an entity of its own. In the hub it is a field of what it powers."""

from collections.abc import Collection

from adapters.homeassistant.domains import DOMAINS
from adapters.homeassistant.entity_record import Record

_RANK = {domain: rank for rank, domain in enumerate(DOMAINS)}


def join_batteries(parts: Collection[Record]) -> tuple[Record, ...]:
    """Give one device's battery to its main entity alone, so that a low one alerts once. Return those it joined."""
    for record in parts:
        record.batteries, record.powers = (), None
    batteries = {each.domain: each for each in sorted(parts, key=_precedence, reverse=True) if each.is_battery}
    owner = min((each for each in parts if not each.secondary), key=_precedence, default=None)
    if not (batteries and owner) or owner.now.get("device_class") == "battery":
        return ()
    owner.batteries = tuple(batteries.values())
    for battery in owner.batteries:
        battery.powers = owner
    return owner, *owner.batteries


def _precedence(record: Record) -> tuple[int, str]:
    return _RANK.get(record.domain, len(_RANK)), record.key
