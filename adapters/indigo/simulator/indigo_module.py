"""A stand-in for the `indigo` module that plugins import, working on the simulated house."""

import random
import re
from collections.abc import Callable, Iterator
from datetime import date, datetime, time
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from adapters.indigo.object_types import ACTION_GROUP, DEVICE, FAMILIES, SCHEDULE, TRIGGER, VARIABLE, Family, Raw
from adapters.indigo.simulator import objects as make
from adapters.indigo.simulator.house import House

_TRIGGER_FIELDS = {
    "deviceId": "DeviceID", "stateSelector": "DeviceStateSelector", "stateChangeType": "DeviceStateChange",
    "stateValue": "DeviceStateValue",
}  # fmt: skip
_STATE_CHANGES = (
    "BecomesTrue",
    "BecomesFalse",
    "BecomesEqual",
    "BecomesNotEqual",
    "BecomesGreaterThan",
    "BecomesLessThan",
    "Changes",
)
_LISTS = {"GetActionGroupList": ACTION_GROUP, "GetEventTriggerList": TRIGGER, "GetEventScheduleList": SCHEDULE}
_NOTED = {
    "device": ("beep", "allOff", "removeDelayedActions"),
    "dimmer": ("allLightsOn", "allLightsOff"),
    "trigger": ("removeDelayedActions",),
    "schedule": ("removeDelayedActions",),
    "server": ("removeAllDelayedActions",),
    "zwave": (
        "startNetworkOptimize", "stopNetworkOptimize", "enterInclusionMode", "enterExclusionMode",
        "exitInclusionExclusionMode",
    ),
}  # fmt: skip
"""Calls that change nothing that the house shows. They are only noted."""


class Dict:
    """Like `indigo.Dict`, it is no `dict`, holds no None, and takes only XML names as keys."""

    def __init__(self, **items: Any) -> None:
        self._items: Raw = {}
        self.items, self.get = self._items.items, self._items.get
        for name, value in items.items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if value is None or not re.fullmatch(r"(?!xml)[A-Za-z][\w.-]*", name, re.ASCII):
            raise ValueError(f"an indigo.Dict cannot hold {name}")
        self._items[name] = value

    def __getitem__(self, name: str) -> Any:
        return self._items[name]


class PluginBase:
    """Stands in for `indigo.PluginBase`."""

    def __init__(self, plugin_id: str, display_name: str, version: str, prefs: Raw, **_: Any) -> None:
        self.pluginPrefs = prefs


class Collection:
    """`indigo.devices` and its like, with the commands of `indigo.device` that every family has."""

    def __init__(self, house: House, family: Family) -> None:
        self._house, self._family = house, family
        self.folder = SimpleNamespace(create=self._create_folder, delete=self._delete_folder)

    def __iter__(self) -> Iterator[Any]:
        return (self[raw["id"]] for raw in self._house.of(self._family))

    def __getitem__(self, object_id: int) -> Any:
        """Return a copy, whose edits count only after `replaceOnServer`."""
        record = self._house.records.get(object_id, {})
        watched = {name: record.get(key, "") for name, key in _TRIGGER_FIELDS.items() if record.get("Class") == 501}
        element = SimpleNamespace(**self._house.objects[object_id], **watched)

        def replace() -> None:
            self._check_name(element.name, object_id)
            record.update({_TRIGGER_FIELDS[name]: getattr(element, name) for name in watched})
            self._house.push(object_id, name=element.name, description=element.description)

        element.replaceOnServer = replace
        return element

    @property
    def folders(self) -> list[Any]:
        def editable(raw: Raw) -> Any:
            folder: Any = SimpleNamespace(**raw, replaceOnServer=lambda: raw.update(name=folder.name))
            return folder

        return [editable(raw) for raw in self._house.folders[self._family].values()]

    def commands(self) -> SimpleNamespace:
        return SimpleNamespace(
            create=self._create,
            delete=self._house.delete,
            duplicate=lambda original, duplicateName: self._add(
                self._house.objects[original] | {"name": duplicateName, "record": self._house.records.get(original)}
            ),
            moveToFolder=lambda object_id, value: self._house.push(object_id, folderId=value),
            getDependencies=self._dependencies,
        )

    def _check_name(self, name: str, object_id: int) -> None:
        if any(raw["name"] == name and raw["id"] != object_id for raw in self._house.of(self._family)):
            raise ValueError("NameNotUniqueError")
        if self._family is VARIABLE and not re.fullmatch(r"\w+", name):
            raise ValueError("InvalidParameterError: a variable's name holds only letters, digits and underscores")

    def _add(self, raw: Raw) -> Any:
        self._check_name(raw["name"], 0)
        self._house.add(raw | {"id": (object_id := random.randrange(10**8, 2**31))})
        return self[object_id]

    def _create(self, name: str, folder: int, **more: Any) -> Any:
        if self._family is DEVICE:
            return self._add(make.device("", 0, name, folderId=folder, **more))
        return self._add(
            make.element(self._family.object_type.removeprefix("indigo."), 0, name, folderId=folder, **more)
        )

    def _dependencies(self, object_id: int) -> Dict:
        def users(family: Family) -> list[Dict]:
            records = ((raw, self._house.records.get(raw["id"])) for raw in self._house.of(family))
            return [
                Dict(ID=raw["id"], Name=raw["name"])
                for raw, record in records
                if re.search(rf"ID': {object_id}\b", str(record))
            ]

        return Dict(**{f"{family.name}s": users(family) for family in FAMILIES.values()})

    def _create_folder(self, name: str) -> Any:
        if name in (folder.name for folder in self.folders):
            raise ValueError("NameNotUniqueError")
        self._house.folders[self._family][make.folder(name)["id"]] = make.folder(name)
        return self.folders[-1]

    def _delete_folder(self, folder: Any, deleteAllChildren: bool) -> None:
        for raw in self._house.of(self._family):
            if raw["folderId"] == folder.id and deleteAllChildren:
                self._house.delete(raw["id"])
        del self._house.folders[self._family][folder.id]


def stand_in(house: House, install: Path, plugins: dict[str, Any], noted: list[tuple[str, Any, Raw]]) -> Any:
    """`noted` collects the name, arguments and keywords of calls whose effect the house does not show."""

    def note(name: str, result: Callable[..., Any] | None, *arguments: Any, **keywords: Any) -> Any:
        noted.append((name, arguments, keywords))
        return result(*arguments) if result else None

    def now() -> datetime:
        return datetime.fromisoformat(house.now())

    def at(hour: int, day: date) -> datetime:
        return datetime.combine(day, time(hour))

    def group_of(device_id: int) -> list[int]:
        address = house.objects[device_id]["address"]
        return [
            raw["id"] for raw in house.of(DEVICE) if raw["id"] == device_id or (address and raw["address"] == address)
        ]

    def record(raw: Raw, **more: Any) -> Dict:
        return Dict(Name=raw["name"], **house.records.get(raw["id"], {}), **more)

    def raw_request(request: str, given: Any = None) -> Any:
        if request in _LISTS:
            return [record(raw, ID=raw["id"]) for raw in house.of(_LISTS[request])]
        return record(house.objects[given["ID"]])

    indigo = SimpleNamespace(
        Dict=Dict,
        PluginBase=PluginBase,
        kProtocol=SimpleNamespace(Plugin="indigo.kProtocol.Plugin"),
        kStateChange=SimpleNamespace(**{name: code for code, name in enumerate(_STATE_CHANGES, 110)}),
        rawServerRequest=raw_request,
        dimmer=SimpleNamespace(),
        zwave=SimpleNamespace(
            isEnabled=lambda: True, sendConfigParm=partial(note, "zwave.sendConfigParm", lambda: Dict(cmdSuccess=True))
        ),
        server=SimpleNamespace(
            version="2025.2.0",
            apiVersion="3.8",
            getTime=now,
            getInstallFolderPath=lambda: str(install),
            getDbFilePath=lambda: str(install / "Databases" / "House.indiDb"),
            getWebServerURL=lambda: "http://localhost:8176",
            getReflectorURL=lambda: None,
            getLatitudeAndLongitude=lambda: (51.48, 0.0),
            calculateSunrise=partial(at, 7),
            calculateSunset=partial(at, 19),
            getDeprecatedElems=lambda includeWarnings: Dict(),
            getPluginList=lambda includeDisabled: list(plugins.values()),
            getPlugin=lambda plugin_id: plugins.get(plugin_id, SimpleNamespace(isInstalled=lambda: False)),
        ),
    )
    for family in FAMILIES.values():
        collection = Collection(house, family)
        vars(indigo).update({f"{family.name}s": collection, family.name: collection.commands()})
    for kind in ("trigger", "schedule"):
        run = partial(
            note, f"{kind}.execute", lambda which: house.execute(which if isinstance(which, int) else which.id)
        )
        getattr(indigo, kind).execute = run
    for kind, names in _NOTED.items():
        vars(getattr(indigo, kind)).update({name: partial(note, f"{kind}.{name}", None) for name in names})
    indigo.device.getGroupList = group_of
    indigo.device.ping = lambda device_id, suppressLogging: Dict(Success=device_id not in house.deaf, TimeDelta=24)
    indigo.device.resetEnergyAccumTotal = lambda device_id: house.push(device_id, energyAccumTotal=0.0)
    return indigo
