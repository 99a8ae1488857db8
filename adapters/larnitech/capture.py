"""Records what a controller says, and plays it back on the simulator. Recording writes to no device."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Annotated, Any
from urllib.parse import urlsplit
from xml.etree import ElementTree

import msgspec

from adapters.larnitech.device import ADDRESS, UNASSIGNED_AREA, UNUSED_NAME, Site, Status, Widget
from adapters.larnitech.device_types import UNKNOWN, row_for
from adapters.larnitech.frames import DETAILED, Message, entries, error_text
from adapters.larnitech.project_file import PROJECT_WAIT, read_project
from adapters.larnitech.settings import LarnitechSettings
from adapters.larnitech.simulator import LarnitechSimulator
from adapters.larnitech.websocket import connected
from hub.adapter import Anonymiser, Recording, playing
from hub.errors import Offline, Unanswered
from hub.tasks import end

_WORDS = r"type|sub-type|modes?|fans?|vane-(hor|ver)|funs|dim|typ|func|vtype|system"
_OF_ANY_TYPE, _OF_HARDWARE = re.compile(_WORDS), re.compile(f"{_WORDS}|state")
"""The keys that hold the vendor's words. A script can put any text in `state`."""
_NAMES = {"name": "Device", "area": "Area", "automation": "Preset", "automations": "Preset"}
_RESERVED = (UNASSIGNED_AREA, UNUSED_NAME, "always-off")
_ADDRESSES = re.compile(rf"{ADDRESS.pattern}([;, ]{ADDRESS.pattern})*")
_SHORT_HEX = re.compile(r"0[xX][0-9a-fA-F]{1,32}")
_SERIAL = re.compile("fabric|ident|serial|address|customer", re.IGNORECASE)
_KNOWN = {
    "addr", "type", "sub-type", "name", "area", "status", "linked", "automations", "modes", "fans", "funs", "t-min",
    "t-delta", "vane-hor", "vane-ver", "door", "cameras",
}  # fmt: skip


async def record(settings: LarnitechSettings, seconds: float, anonymiser: Anonymiser) -> Recording:
    anonymiser.hide(urlsplit(settings.address).hostname, settings.serial)
    try:
        return await _record(settings, seconds, anonymiser, with_project=True)
    except Unanswered:  # Some controllers hang when they are asked for it.
        return await _record(settings, seconds, anonymiser, with_project=False)


async def _record(settings: LarnitechSettings, seconds: float, anonymiser: Anonymiser, with_project: bool) -> Recording:
    recording = Recording(settings={"motion_threshold": settings.motion_threshold})
    records: dict[str, Message] = {}
    clock, started, project = asyncio.get_running_loop().time, 0.0, None

    def on_snapshot(reply: Message) -> None:
        nonlocal started
        started = clock()
        records.update((each["addr"], each) for each in entries(reply) if ADDRESS.fullmatch(each["addr"]))

    def on_event(message: Message) -> None:
        known = [entry for entry in entries(message) if entry["addr"] in records]
        if devices := [_anonymous(entry, records[entry["addr"]], anonymiser) for entry in known]:
            recording.add_event(clock() - started, {"event": "statuses", "devices": devices})

    async with connected(settings, on_event, partial(recording.note, "A message that is not JSON.")) as connection:
        reading = asyncio.create_task(connection.until_lost())
        try:
            await connection.authorize(settings.key.get_secret_value())
            if with_project:
                within = min(PROJECT_WAIT, settings.timeout)
                project = read_project(await connection.request({"request": "logic-get"}, within=within))
            if said := error_text(await connection.request({"request": "status-subscribe", **DETAILED})):
                recording.note(f"It refused to send events: {said}.")
            reply = await connection.request({"request": "get-devices", **DETAILED}, on_snapshot)
            if not records:
                raise Offline(f"it sent no devices: {error_text(reply) or 'the list was empty'}")
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.shield(reading), seconds)
        finally:
            await end(reading)
            _ = reading.cancelled() or reading.exception()  # A request has reported it.
    devices = [_anonymous(each, each, anonymiser) for each in records.values()]
    facts = {addr: anonymiser.copy(each, _OF_ANY_TYPE) for addr, each in (project or {}).items() if addr in records}
    recording.snapshot = {"devices": devices, "project": facts}
    for device in devices:
        for finding in _not_understood(device):
            recording.note(finding)
    return recording


def _anonymous(entry: Message, record: Message, anonymiser: Anonymiser) -> Message:
    """Copy a device's record, or an event about it."""
    row, model = row_for(record), f"{record.get('type')}/{record.get('sub-type')}"
    vocabulary = _OF_ANY_TYPE if row is UNKNOWN or model.startswith("virtual/") else _OF_HARDWARE
    described = record["status"].get("descr") if type(record.get("status")) is dict else None
    registers = described.items() if type(described) is dict else ()
    serials = {"hr", *(key for key, about in registers if _SERIAL.search(str(about)))}

    def copy(key: str, value: Any) -> Any:
        if key == "status" and row.hidden:
            return {}  # A card reader emits card numbers, and a serial port anything.
        if type(value) is list and key in (*_NAMES, "linked"):
            return [copy(key, each) for each in value]
        if type(value) is dict and key in ("status", "linked"):
            return {safe: copy(name, value[name]) for name in value for safe in anonymiser.copy({name: None})}
        if key in _NAMES:
            return value if value in _RESERVED else anonymiser.name(value, _NAMES[key])
        if key in ("addr", "door", "cameras") and _ADDRESSES.fullmatch(str(value)):
            return value
        if type(value) is str and _SHORT_HEX.fullmatch(value) and "text" not in model and key not in serials:
            return value
        return anonymiser.copy(value, vocabulary, key, hidden=key in serials)

    copied = {key: copy(key, value) for key, value in entry.items()}
    of_unknown_meaning = copied.keys() - (_KNOWN - {"status"} if vocabulary is _OF_ANY_TYPE else _KNOWN)
    return copied | {key: anonymiser.coarse(copied[key]) for key in of_unknown_meaning}


class _Watched(dict[str, Any]):
    """A status that notes which of its keys are read."""

    def __init__(self, status: Status, unread: set[str]) -> None:
        super().__init__(status)
        self._unread = unread

    def __getitem__(self, key: str) -> Any:
        self._unread.discard(key)
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        self._unread.discard(key)
        return super().get(key, default)


def _not_understood(record: Message) -> Iterator[str]:
    widget = Widget(record, row_for(record), Site())
    if widget.row is UNKNOWN:
        yield f"The type {widget.model}."
    elif not widget.row.hidden:
        status = record["status"] if type(record.get("status")) is dict else {}
        unread = status.keys() - {"hr"}
        widget.status, widget.known = _Watched(status, unread), _Watched({}, unread)
        widget.report()
        unread = set() if widget.faulty or widget.row.events else unread
        yield from (f"The field {key} of {widget.model}." for key in sorted(unread | (record.keys() - _KNOWN)))


class _Device(msgspec.Struct):
    """What the simulator relies on."""

    addr: Annotated[str, msgspec.Meta(pattern=f"^{ADDRESS.pattern}$")]
    status: dict[str, Any] | str | None = None


class _Snapshot(msgspec.Struct):
    devices: Annotated[list[_Device], msgspec.Meta(min_length=1)]
    project: dict[str, dict[str, str]]


@asynccontextmanager
async def replay(recording: Recording) -> AsyncIterator[Mapping[str, Any]]:
    snapshot = msgspec.convert(recording.snapshot, _Snapshot)
    records = [
        record | {"status": {"hex": device.status} if type(device.status) is str else device.status or {}}
        for record, device in zip(recording.snapshot["devices"], snapshot.devices, strict=True)
    ]
    project = ElementTree.Element("smart-house")
    project.extend([ElementTree.Element("item", facts | {"addr": addr}) for addr, facts in snapshot.project.items()])
    async with LarnitechSimulator(records) as sim, playing(recording, partial(_apply, sim)):
        sim.project = ElementTree.tostring(project, "unicode")
        yield {name: value for name, value in recording.settings.items() if name == "motion_threshold"} | sim.table()


def _apply(sim: LarnitechSimulator, message: Message) -> None:
    for entry in entries(message):
        if type(entry.get("status")) is dict:
            sim.push(entry["addr"], entry["status"])
        else:
            sim.send_raw(msgspec.json.encode(message | {"devices": [entry]}))
