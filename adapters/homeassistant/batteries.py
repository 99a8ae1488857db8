"""In Home Assistant a battery is an entity of its own. In the hub it is a field of what it powers."""

from collections.abc import Collection, Iterable

from adapters.homeassistant.domains import DOMAINS
from adapters.homeassistant.entity_record import Record

_RANK = {domain: rank for rank, domain in enumerate(DOMAINS)}


def join_batteries(records: Collection[Record]) -> Iterable[Record]:
    """Give each device's battery to its main entity alone, so that a low one alerts once. Return those entities."""
    batteries: dict[str | None, dict[str, Record]] = {}
    for record in records:
        if record.is_battery and record.entry:
            of_device = batteries.setdefault(record.entry.device_id, {})
            of_device[record.domain] = min(record, of_device.get(record.domain, record), key=_precedence)
    owners: dict[str | None, Record] = {}
    for record in records:
        if record.entry and (device_id := record.entry.device_id) in batteries and not record.secondary:
            owners[device_id] = min(record, owners.get(device_id, record), key=_precedence)
    for device_id, owner in owners.items():
        if owner.now.get("device_class") != "battery":
            owner.batteries = tuple(batteries[device_id].values())
        for battery in owner.batteries:
            battery.powers = owner
    return owners.values()


def _precedence(record: Record) -> tuple[int, str]:
    return _RANK.get(record.domain, len(_RANK)), record.key
