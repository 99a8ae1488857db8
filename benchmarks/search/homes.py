"""The model-labelled homes and their requests, and a large home for timing.

A file is named `LANGUAGE-HOME.toml`. `[home.AREA]` lists devices as `NUMBER = "SORT [STATE]: NAME"`. `[ordinary]` and
`[hard]` map a request to the devices that must come first; `[writes]` maps a phrase to those that may move, where `[]`
means a refusal.
"""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from hub.entities.naming import Naming
from hub.entities.registry import Registry
from hub.fields import FLAG, NUMBER, SWITCHABLE
from hub.model import Device, Kind, Report, Role, Value
from hub.settings import AreaSettings

HALVES = ("tuning", "held_out")
_SORTS: dict[str, tuple[Kind, Role | None, dict[str, Value]]] = {
    **{kind: (Kind(kind), None, {"on": False}) for kind in ("light", "switch", "fan")},
    **{role: (Kind.SWITCH, Role(role), {"on": False}) for role in ("socket", "pump", "sprinkler")},
    **{role: (Kind.COVER, Role(role), {"open": False}) for role in ("blind", "gate", "garage")},
    **{role: (Kind.SENSOR, Role(role), {"open": False}) for role in ("window", "door")},
    **{field: (Kind.SENSOR, None, {field: 21}) for field in ("temperature", "humidity", "co2", "power")},
    **{field: (Kind.SENSOR, None, {field: False}) for field in ("motion", "leak", "smoke")},
    **{kind: (Kind(kind), None, {}) for kind in ("scene", "button")},
    "lock": (Kind.LOCK, None, {"locked": True}),
    "valve": (Kind.VALVE, None, {"open": True}),
    "climate": (Kind.CLIMATE, None, {"on": False, "temperature": 21}),
    "media": (Kind.MEDIA, None, {"playing": False}),
}
_STATES: dict[str, dict[str, Value]] = {"": {}, "on": {"on": True}, "open": {"open": True}, "flat": {"battery": 5}}


class Home(NamedTuple):
    name: str
    language: str
    rooms: dict[str, dict[str, str]]
    requests: dict[str, dict[str, list[int]]]


def homes(half: str) -> Iterator[Home]:
    for path in sorted((Path(__file__).parent / half).glob("*.toml")):
        tables: dict[str, Any] = tomllib.loads(path.read_text(encoding="utf-8"))
        yield Home(path.stem, path.stem.partition("-")[0], tables.pop("home"), tables)


def furnish(rooms: dict[str, dict[str, str]]) -> Registry:
    floors = {area: AreaSettings(floor=devices["floor"]) for area, devices in rooms.items() if "floor" in devices}
    registry = Registry(Naming(areas=floors))
    listed = ((area, key, line) for area, devices in rooms.items() for key, line in devices.items() if key != "floor")
    registry.snapshot("home", [_report(*each) for each in listed])
    return registry


def estate(size: int) -> dict[str, dict[str, str]]:
    """Repeat the tuning homes of every language, with numbered rooms and devices, up to `size` devices."""
    rooms: dict[str, dict[str, str]] = {}
    patterns = [room for home in homes("tuning") for room in home.rooms.items()]
    count = 0
    while count < size:
        copy, place = divmod(len(rooms), len(patterns))
        area, devices = patterns[place]
        room = rooms[f"{area} {len(rooms)}" if copy or area in rooms else area] = {}
        for key, line in devices.items():
            if key == "floor":
                room[key] = line
            elif (count := count + 1) <= size:
                room[str(count)] = f"{line} {copy}" if copy % 2 else line
    return rooms


def _report(area: str, key: str, line: str) -> Report:
    head, _, name = line.partition(": ")
    sort, _, word = head.partition(" ")
    kind, role, usual = _SORTS[sort]
    state = usual | _STATES[word]
    flag = FLAG if kind is Kind.SENSOR else SWITCHABLE
    fields = {field: flag if isinstance(value, bool) else NUMBER for field, value in state.items()}
    return Report(Device(key=key, name=name, kind=kind, area=area or None, role=role, fields=fields), state)
