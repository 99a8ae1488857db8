"""Home Assistant's registries of entities, devices, areas and floors, as far as the hub uses them."""

from collections.abc import Collection
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct

from adapters.homeassistant.energy_dashboard import Meter, read_meters
from adapters.homeassistant.websocket import Connection
from adapters.mqtt_shared.topics import join_ids
from hub.tasks import in_batches, paced

BATCH = 250


class _Wrapping(Struct):
    entity_id: str = ""


class _Options(Struct):
    """Only what is listed here is read: others hold the default codes of locks and alarms."""

    switch_as_x: _Wrapping | None = None


class Entry(Struct):
    """An entity's row in the registry. One without a unique id has none."""

    id: str
    platform: str
    unique_id: Any = None
    device_id: str | None = None
    area_id: str | None = None
    entity_category: str | None = None
    hidden_by: str | None = None
    disabled_by: str | None = None
    aliases: tuple[str | None, ...] = ()
    options: _Options | None = None

    @property
    def secondary(self) -> bool:
        return bool(self.entity_category or self.hidden_by)

    @property
    def wraps(self) -> str | None:
        """The switch that it shows as a lock, a cover or the like, by entity id or by row id."""
        return self.options.switch_as_x.entity_id if self.options and self.options.switch_as_x else None


class _Device(Struct):
    id: str
    area_id: str | None = None
    parent_device_id: str | None = None
    manufacturer: Any = None
    model: Any = None
    identifiers: tuple[Any, ...] = ()
    """Pairs of a domain and an id, but nothing holds an integration to that."""


class _Area(Struct):
    area_id: str
    name: str
    floor_id: str | None = None
    aliases: tuple[str, ...] = ()


class _Floor(Struct):
    floor_id: str
    name: str


class Place(NamedTuple):
    """Where an entity is."""

    area: str | None = None
    floor: str | None = None
    aliases: tuple[str, ...] = ()


async def read_entries(connection: Connection, entity_ids: Collection[str]) -> dict[str, Entry | None]:
    """Ask in batches, so that no reply holds up either side."""
    entries: dict[str, Entry | None] = {}
    async for batch in in_batches(entity_ids, BATCH):
        entries |= await connection.request(
            "config/entity_registry/get_entries", dict[str, Entry | None], entity_ids=batch
        )
    return entries


class Layout:
    """The devices, areas and floors, and what the meters measure."""

    def __init__(self) -> None:
        self.devices: dict[str | None, _Device] = {}
        self.meters: dict[str | None, Meter] = {}
        self._places: dict[str | None, Place] = {}

    async def read(self, connection: Connection) -> None:
        listed = await connection.request("config/device_registry/list", list[Raw])
        devices = [msgspec.json.decode(each, type=_Device) async for each in paced(listed)]
        areas = await connection.request("config/area_registry/list", list[_Area])
        floors = await connection.request("config/floor_registry/list", list[_Floor])
        self.meters = await read_meters(connection)
        names: dict[str | None, str] = {floor.floor_id: floor.name for floor in floors}
        self.devices = {device.id: device for device in devices}
        self._places = {each.area_id: Place(each.name, names.get(each.floor_id), each.aliases) for each in areas}

    def place(self, entry: Entry) -> Place:
        """An entity without an area has its device's, and that its parent's."""
        device = self.devices.get(entry.device_id)
        parent = self.devices.get(device.parent_device_id) if device else None
        area_id = next((each.area_id for each in (entry, device, parent) if each and each.area_id), None)
        return self._places.get(area_id, Place())

    def model(self, entry: Entry) -> str:
        device = self.devices.get(entry.device_id)
        return " ".join(str(part) for part in (device.manufacturer, device.model) if part) if device else ""

    def is_from_lintel(self, entry: Entry) -> bool:
        """Know a hub's MQTT discovery by its ids: `PREFIX/ENTITY` for the device, and that prefix in the entity's."""
        device = self.devices.get(entry.device_id) if entry.platform == "mqtt" else None
        identifiers = device.identifiers if device else ()
        prefixes = (str(each[-1]).split("/")[:-1] for each in identifiers if isinstance(each, list) and each)
        return any(str(entry.unique_id).startswith(join_ids(*prefix, "hub_")) for prefix in prefixes if prefix)
