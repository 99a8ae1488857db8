"""Keeps the hub's entities equal to Home Assistant's, for as long as one connection lasts."""

import asyncio
from collections import defaultdict
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from adapters.homeassistant.change_causes import Causes, Context
from adapters.homeassistant.codes import Codes
from adapters.homeassistant.domain_profile import DESCRIBING, UNAVAILABLE, HassState, text
from adapters.homeassistant.domains import profile_of
from adapters.homeassistant.domains.scenes_and_scripts import PRESS
from adapters.homeassistant.energy_dashboard import read_meters
from adapters.homeassistant.entity_record import Record, join_batteries
from adapters.homeassistant.registries import Entry, Layout, read_entries
from adapters.homeassistant.units import Temperatures
from adapters.homeassistant.websocket import Connection
from hub.adapter import Link
from hub.errors import Offline
from hub.model import Kind, Report
from hub.scheduler import Scheduler
from hub.tasks import paced

MISSING_FOR = 600.0
"""How long an entity may be missing before it is removed. An integration that is loading has none."""
GATHER_FOR = 0.1
DASHBOARD_EVERY = 30.0
_UNITS = {"metric": "°C", "us_customary": "°F", "imperial": "°F"}
_LAYOUT_EVENTS = ("device_registry_updated", "area_registry_updated", "floor_registry_updated")


class _Parts(Struct):
    s: str | None = None
    a: dict[str, Any] = {}
    c: str | dict[str, str | None] | None = None


class _Difference(Struct):
    plus: _Parts = field(name="+", default_factory=_Parts)
    minus: dict[str, list[str]] = field(name="-", default_factory=dict)


class _States(Struct):
    added: dict[str, Raw] = field(name="a", default_factory=dict)
    changed: dict[str, _Difference] = field(name="c", default_factory=dict)
    removed: tuple[str, ...] = field(name="r", default=())


class _Event(Struct):
    data: dict[str, Any]


class _Config(Struct):
    state: str
    unit_system: dict[str, str]
    recovery_mode: bool = False


_decode_parts = msgspec.json.Decoder(_Parts).decode
_decode_states = msgspec.json.Decoder(_States).decode


class Mirror:
    """Changes of state reach the hub at once. What needs a look at the registries is gathered, and follows shortly.

    Nothing is removed unless Home Assistant deleted it or it stays away, and what returns is no change that was seen.
    """

    def __init__(self, link: Link, connection: Connection, causes: Causes, codes: Codes) -> None:
        self.connection = connection
        self.by_id: dict[str, Record] = {}
        self.by_key: dict[str, Record] = {}
        self.wrappers: dict[str, list[Record]] = {}
        """What shows a switch as a lock, a cover or the like, by `Entry.wraps`."""
        self.live = False
        self._link = link
        self._causes = causes
        self._codes = codes
        self._layout = Layout()
        self._temperatures = Temperatures("°C", f"°{link.home.temperature_unit}")
        self._stale: set[str] = set()
        self._replaced: list[Record] = []
        """Those that went, and whose entity id was taken again before the registry was read."""
        self._unpublished: dict[str, Report] = {}
        self._layout_is_stale = True
        self._needs_reading = asyncio.Event()
        self._removals = Scheduler()

    async def run(self) -> None:
        try:
            await self._begin()
            while True:
                await self._needs_reading.wait()
                await asyncio.sleep(GATHER_FOR)
                await self._read_registries()
        finally:
            self.live = False
            self._removals.close()
            for record in self.by_key.values():
                if record.changed:
                    record.changed.set()

    async def follow_dashboard(self) -> None:
        """Home Assistant sends no event when the Energy dashboard is edited."""
        while True:
            await asyncio.sleep(DASHBOARD_EVERY)
            if self.live and await read_meters(self.connection) != self._layout.meters:
                self._on_layout()

    def find(self, entity_id: str) -> Record | None:
        """Return an entity that the hub has."""
        record = self.by_id.get(entity_id)
        return record if record and record.device and self.by_key.get(record.key) is record else None

    async def _begin(self) -> None:
        connection = self.connection
        await connection.request("supported_features", object, features={"coalesce_messages": 1})
        await connection.subscribe("subscribe_events", self._on_config, event_type="core_config_updated")
        await self._read_config()
        await connection.subscribe("subscribe_events", self._on_row, event_type="entity_registry_updated")
        for event_type in _LAYOUT_EVENTS:
            await connection.subscribe("subscribe_events", self._on_layout, event_type=event_type)
        await connection.subscribe("subscribe_entities", self._on_states)
        await connection.catch_up()
        await self._read_registries()
        missing = [entity for entity in self._link.entities() if entity.device.key not in self.by_key]
        reports, self._unpublished = self._unpublished.values(), {}
        self._link.snapshot([*reports, *(Report(entity.device, entity.state, False) for entity in missing)])
        self.live = True
        for entity in missing:
            self._remove_later(entity.device.key)

    async def _read_config(self) -> None:
        config = await self.connection.request("get_config", _Config)
        if config.recovery_mode:
            raise Offline("it is in recovery mode, without its devices. Its own log says what to mend")
        if config.state != "RUNNING":
            raise Offline("it is starting or stopping. Lintel waits until its integrations have loaded")
        self._temperatures = self._temperatures._replace(theirs=config.unit_system["temperature"])

    def _on_config(self, event: Raw) -> None:
        """A thermostat's numbers carry no unit, and stay in the old one until it next reports."""
        unit = _UNITS.get(str(msgspec.json.decode(event, type=_Event).data.get("unit_system")))
        if unit and unit != self._temperatures.theirs:
            self._temperatures = self._temperatures._replace(theirs=unit)
            for record in self.by_id.values():
                if record.domain == "climate":
                    record.outdated = True
                    self._look_up(record.entity_id)

    def _on_row(self, event: Raw) -> None:
        change = msgspec.json.decode(event, type=_Event).data
        if record := self.by_id.get(change["entity_id"]):
            record.deleted |= change["action"] == "remove"
            self._look_up(record.entity_id)

    def _on_layout(self, _: Raw | None = None) -> None:
        self._layout_is_stale = True
        self._needs_reading.set()

    def _look_up(self, entity_id: str) -> None:
        self._stale.add(entity_id)
        self._needs_reading.set()

    async def _on_states(self, event: Raw) -> None:
        states = _decode_states(event)
        if states.added:
            async for entity_id, parts in paced(states.added.items()):
                self._on_added(entity_id, _decode_parts(parts))
        for entity_id, difference in states.changed.items():
            if record := self.by_id.get(entity_id):
                self._on_change(record, difference)
        for entity_id in states.removed:
            if record := self.by_id.get(entity_id):
                record.gone = True
                self._look_up(entity_id)

    def _on_added(self, entity_id: str, parts: _Parts) -> None:
        if earlier := self.by_id.get(entity_id):
            self._replaced.append(earlier)
        self.by_id[entity_id] = Record(entity_id, HassState(parts.s or "", parts.a), Context().updated(parts.c))
        self._look_up(entity_id)

    def _on_change(self, record: Record, difference: _Difference) -> None:
        now, plus, before = record.now, difference.plus, record.now.state
        anew = difference.minus or any(name in DESCRIBING or name not in now.attributes for name in plus.a)
        now.state = before if plus.s is None else plus.s
        now.attributes |= plus.a
        for name in difference.minus.get("a", ()):
            now.attributes.pop(name, None)
        record.context = record.context.updated(plus.c)
        returned, record.outdated = before == UNAVAILABLE or record.outdated, False
        if not record.device:
            return
        if anew or returned:
            self._describe(record)
        self._publish(record, resync=returned or "restored" in now.attributes)
        if self.live and not returned and record.available:
            self._note_event(record, plus)

    def _publish(self, record: Record, resync: bool) -> None:
        if not self.live:
            self._unpublished |= {
                each.key: self._report(each) for each in (record, record.powers) if each and each.device
            }
            return
        report = self._report(record)
        key = report.device.key
        entity = self._link.entity(key)
        if resync or not entity or entity.device is not report.device:
            self._link.report(report, resync)
        else:
            self._link.update(key, report.state, report.available)
        if entity and not resync and entity.changed_at == entity.reported_at:
            self._causes.changed(key, entity.changed_at, record.context)
        if record.powers and record.powers.device:
            self._link.report(self._report(record.powers), resync)
        if record.changed:
            record.changed.set()

    def _note_event(self, record: Record, plus: _Parts) -> None:
        """The state of a button, an event and a scene is the time when it last happened."""
        profile = record.profile
        if profile.events and (text(plus.s) or plus.a.get("event_type")):
            self._link.event(record.key, text(record.now.get("event_type")) or PRESS)
        elif "last_triggered" in plus.a or (plus.s and profile.kind is Kind.SCENE and not profile.role):
            self._causes.began(record.context.id, record.key)

    def _report(self, record: Record) -> Report:
        assert record.device
        known = None if record.available else self._link.entity(record.key)
        return Report(record.device, known.state if known else record.read(), record.available)

    def _describe(self, record: Record) -> None:
        if record.available or not record.device:  # An unavailable entity has lost most of its attributes.
            record.profile = profile_of(record.domain, record.now, self._temperatures)
        # As a light among lights, a group would bring in a member that a sweep was told to leave out.
        members = map(self.by_id.get, record.contents) if record.is_group else ()
        kind = Kind.GROUP if any(each and not each.secondary for each in members) else record.profile.kind
        if (device := record.describe(self._layout, kind, self.by_id)) != record.device:
            record.device = device
        if kind is Kind.PERSON:
            self._causes.people[text(record.now.get("user_id"))] = record.key

    async def _read_registries(self) -> None:
        self._needs_reading.clear()
        stale, replaced = self._stale, self._replaced
        self._stale, self._replaced = set(), []
        entries = await read_entries(self.connection, stale)
        devices = {entry.device_id for entry in entries.values() if entry and entry.device_id}
        if everything := self._layout_is_stale or not devices <= self._layout.devices.keys():
            self._layout_is_stale = False
            await self._layout.read(self.connection)
        current, lost = set(), [(record, record.deleted) for record in replaced if record.gone]
        async for entity_id, entry in paced(entries.items()):
            # What has changed again meanwhile waits for the next round, since this answer may be about its past.
            if (record := self.by_id.get(entity_id)) and entity_id not in self._stale:
                current.add(record)
                if record.gone:
                    lost.append((record, record.deleted or bool(entry and entry.disabled_by)))
                else:
                    self._adopt(record, entry)
        async for record, for_good in paced(lost):
            self._lose(record, for_good)
        current |= await self._relate()
        await self._describe_all(list(self.by_key.values() if everything else current))

    async def _describe_all(self, records: list[Record]) -> None:
        """Batteries come first, since their fields are part of another entity."""
        async for record in paced(sorted(records, key=lambda each: each.powers is None)):
            if self.by_key.get(record.key) is record:
                self._describe(record)
                self._publish(record, resync=True)

    def _adopt(self, record: Record, entry: Entry | None) -> None:
        if entry and self._layout.is_from_lintel(entry):
            del self.by_id[record.entity_id]
            return
        if entry and not record.entry and self.by_key.get(record.key) is record:
            self._remove(record.key)  # It has gained a row, and with it another key.
        record.entry = entry or record.entry  # One that has lost its row is about to go, or to be renamed.
        if (earlier := self.by_key.get(record.key)) and earlier is not record:
            earlier.device = None
        self.by_key[record.key] = record
        self._codes.note(record)
        self._removals.cancel(record.key)

    def _lose(self, record: Record, for_good: bool) -> None:
        if self.by_key.get(record.key) is not record:
            if self.by_id.get(record.entity_id) is record:
                del self.by_id[record.entity_id]
        elif for_good:
            self._remove(record.key)
        else:
            self._remove_later(record.key)

    def _remove_later(self, key: str) -> None:
        self._removals.within(key, MISSING_FOR, partial(self._remove, key))

    def _remove(self, key: str) -> None:
        record = self.by_key.pop(key, None)
        if record:
            record.device = None
            self._look_up(record.entity_id)  # To forget it, and to find its battery another place.
        self._unpublished.pop(key, None)
        self._link.remove(key)

    async def _relate(self) -> set[Record]:
        """Join batteries to their devices, and return all whose description depends on another entity."""
        related, wrappers, by_device = set(), defaultdict(list), defaultdict(list)
        async for record in paced(list(self.by_key.values())):
            if record.batteries or record.powers or record.is_group or record.entity_id in self._layout.meters:
                related.add(record)
            if entry := record.entry:
                by_device[entry.device_id or entry.id].append(record)
                if entry.wraps:
                    wrappers[entry.wraps].append(record)
        self.wrappers = wrappers
        async for parts in paced(by_device.values()):
            related.update(join_batteries(parts))
        return related
