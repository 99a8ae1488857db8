"""Records what an Indigo server says, and plays it back on the simulator. Recording sends no command."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import UTC
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import dictdiffer
import msgspec

from adapters.indigo.devices import sensors, sub_types
from adapters.indigo.devices.catalogue import CLASSES, profile_of, read
from adapters.indigo.devices.profile import Locale
from adapters.indigo.feed_patches import READINGS, PatchMismatch, apply_patch
from adapters.indigo.feeds import OPTIONAL_FEED_TIMEOUT, messages, open_feed, read_list
from adapters.indigo.incoming_redaction import is_secret, learn_secrets_of
from adapters.indigo.json_parsing import UNUSED
from adapters.indigo.mirror import ODD_DATA, is_object
from adapters.indigo.object_details import SHOWN
from adapters.indigo.object_types import DEVICE, FAMILIES, PAGE, VARIABLE, Family, Raw
from adapters.indigo.settings import IndigoSettings
from adapters.indigo.simulator import IndigoSimulator
from adapters.indigo.web_client import REQUEST_TIMEOUT, WebClient
from hub.adapter import Anonymiser, Recording, playing
from hub.errors import Offline
from hub.secrets import BLANK

_SETTINGS = {"temperature_unit", "temperature_units", "show_undisplayed"}
_VOCABULARY = re.compile(
    r"class|protocol|pluginId|deviceTypeId|model|version|displayState(Id|ImageSel)|(hvac|fan|color)Mode|\w+Unit"
    r"|(time|date)Type|executionType|sub-type|zw(Manufacture|Model)Name"
)
_PROPS = re.compile(
    r"IsLockSubType|WhiteTemperatureM(in|ax)|ShowCoolHeatEquipmentStateUI|zwClassIds|zw(Manufacture|Model)Name"
    r"|executionType|\w+ActionGroup|sub-type"
)
"""The only plugin settings that are recorded. Any other may be a password."""
_KNOWN = {
    *SHOWN, *READINGS, *UNUSED, "absoluteDate", "absoluteDateTime", "address", "autoDelete", "dehumidifierIsOn",
    "description", "displayStateId", "folder", "folderId", "globalProps", "humidifierIsOn", "model", "name",
    "nextExecution", "ownerProps", "pausedScheduleRemainingZoneDuration", "speedIndexCount", "supportsAllLightsOnOff",
    "supportsCoolSetpoint", "supportsHeatSetpoint", "supportsHvacFanMode", "supportsHvacOperationMode",
    "supportsOnState", "supportsRGB", "supportsSensorValue", "supportsTwoWhiteLevels", "supportsWhite",
    "supportsWhiteTemperature", "suppressLogging", "zoneCount",
}  # fmt: skip
_PIN = re.compile(r"\d{4,}")


async def record(settings: IndigoSettings, seconds: float, anonymiser: Anonymiser) -> Recording:
    web, host = WebClient(settings), urlsplit(settings.url).hostname or ""
    anonymiser.hide(host, host.partition(".")[0].lstrip("0123456789"))
    recording = Recording(settings=settings.model_dump(mode="json", include=_SETTINGS, exclude_defaults=True))
    recorders = [_Recorder(family, anonymiser, recording) for family in FAMILIES.values()]
    async with web.opened():
        # All secrets are learned before anything is copied.
        for each in recorders:
            each.take(await read_list(web, each.family) if each.family.basic else [])
        async with asyncio.TaskGroup() as tasks:
            for each in recorders:
                tasks.create_task(each.follow(web, seconds))
    recording.events.sort(key=lambda event: event[0])
    return recording


class _Recorder:
    """Follows one family's real objects, so that each patch can be made anew between two anonymous copies."""

    def __init__(self, family: Family, anonymiser: Anonymiser, recording: Recording) -> None:
        self.family = family
        self._anonymiser, self._recording = anonymiser, recording
        self._objects: dict[int, Raw] = {}

    def take(self, listed: list[Any]) -> None:
        """Only objects that came over HTTP have their folder, so each is laid over what is known of it."""
        for raw in filter(is_object, listed):
            self._objects[raw["id"]] = self._objects.get(raw["id"], {}) | raw
            learn_secrets_of(self.family, raw)

    async def follow(self, web: WebClient, seconds: float) -> None:
        family, clock = self.family, asyncio.get_running_loop().time
        started = None
        with suppress(TimeoutError, *() if family.basic else (Offline,)):
            if socket := await open_feed(web, family.feed, family.basic):
                async with socket, asyncio.timeout(REQUEST_TIMEOUT if family.basic else OPTIONAL_FEED_TIMEOUT) as limit:
                    await socket.send(
                        json.dumps({"id": "list", "message": "refresh", "objectType": family.object_type})
                    )
                    async for message in messages(socket):
                        if started is not None:
                            self._recording.add_event(clock() - started, self._event(message))
                        elif isinstance(message.get("list"), list):
                            self.take(message["list"])
                            self._recording.snapshot[family.name] = list(map(self._copy, self._objects.values()))
                            limit.reschedule((started := clock()) + seconds)
        if started is None and family.basic:
            raise Offline(f"it does not list its {family.name}s")
        if started is None:
            self._recording.note(f"There is no {family.feed}.")

    def _event(self, message: Raw) -> Raw | None:
        verb, object_id = message.get("message"), message.get("objectId")
        raw = self._objects.get(object_id) if type(object_id) is int else None
        heading = {"message": verb, "objectType": self.family.object_type}
        if verb == "add" and is_object(added := message.get("objectDict")) and added:
            self.take([added])
            return heading | {"objectDict": self._copy(self._objects[added["id"]])}
        if verb == "delete" and raw:
            return heading | {"objectId": object_id}
        if verb == "patch" and raw:
            before = self._copy(raw)
            with suppress(PatchMismatch):
                apply_patch(raw, message.get("patch"))
                learn_secrets_of(self.family, raw)
                return heading | {"objectId": object_id, "patch": list(dictdiffer.diff(before, self._copy(raw)))}
        shape = ", ".join(self._anonymiser.copy(dict.fromkeys(message)))
        self._recording.note(f"A message on the {self.family.feed} does not fit its objects. It has: {shape}.")
        return None

    def _copy(self, raw: Raw) -> Raw:
        copy = _anonymous(self.family, raw, self._anonymiser)
        for finding in _not_understood(self.family, copy):
            self._recording.note(finding)
        return copy


def _anonymous(family: Family, raw: Raw, anonymiser: Anonymiser) -> Raw:
    def table(data: Any) -> Raw:
        return data if isinstance(data, dict) else {}

    def props(data: Any) -> Raw:
        kept = {name: value for name, value in table(data).items() if _PROPS.fullmatch(name)}
        ids = {name: value for name, value in kept.items() if name.endswith("ActionGroup") and str(value).isdecimal()}
        return dict(anonymiser.copy(kept, _VOCABULARY)) | ids

    plain = {name: value for name, value in raw.items() if not name.endswith("Props") and name != "folder"}
    if isinstance(states := raw.get("states"), dict):
        plain["states"] = states | {name: BLANK for name in states if is_secret(name)}
    copy: Raw = anonymiser.copy(plain, _VOCABULARY)
    copy |= {name: anonymiser.coarse(copy[name]) for name in copy.keys() - _KNOWN}
    if isinstance(states := copy.get("states"), dict):
        copy["states"] = {
            name: each if sensors.is_understood(name) else anonymiser.coarse(each) for name, each in states.items()
        }
    shown = str(raw.get("displayStateId"))
    for key in {"displayStateValRaw", "displayStateValUi"} & raw.keys():  # They repeat that state.
        copy[key] = BLANK if is_secret(shown) else anonymiser.copy(raw[key], key=shown)
        copy[key] = copy[key] if sensors.is_understood(shown) else anonymiser.coarse(copy[key])
    by_plugin = {plugin: props(each) for plugin, each in table(raw.get("globalProps")).items()}
    copy |= {"ownerProps": props(raw.get("ownerProps")), "globalProps": {k: v for k, v in by_plugin.items() if v}}
    name = str(raw.get("name"))
    secret = family is VARIABLE and is_secret(name)
    copy["name"] = anonymiser.name(name, "Secret" if secret else family.object_type.removeprefix("indigo."))
    if is_object(folder := raw.get("folder")) and folder:
        copy["folder"] = anonymiser.copy(folder, _VOCABULARY) | {"name": anonymiser.name(folder.get("name"), "Area")}
    if isinstance(zones := raw.get("zoneNames"), list):
        copy["zoneNames"] = [anonymiser.name(zone, "Zone") for zone in zones]
    if raw.get("subType"):
        copy["subType"] = _sub_type(raw["subType"])
    if family is VARIABLE and "value" in raw:
        may_be_a_pin = bool(_PIN.fullmatch(str(raw["value"])))
        copy["value"] = (
            BLANK if secret else anonymiser.coarse(anonymiser.copy(raw["value"], key=name, hidden=may_be_a_pin))
        )
    return copy


def _sub_type(sub_type: object) -> str:
    """Plugins put names and addresses here too. Of such text, only the words that Lintel goes by are kept."""

    def meaningful(text: str) -> str:
        return " ".join(word for word in sub_types.words(text) if word in sub_types.WORDS or word in sensors.WORDS)

    name, label = sub_types.split(sub_type)
    name = name if re.fullmatch(r"[A-Za-z/ -]{1,30}2?", name) else meaningful(name)
    return f"{name},ui={meaningful(label)}" if label else name


def _not_understood(family: Family, raw: Raw) -> Iterator[str]:
    what = str(raw.get("class"))
    if what not in (family.object_type, *CLASSES):
        yield f"The class {what}."
    if not sub_types.is_known(raw.get("subType")):
        yield f"The sub-type '{sub_types.split(raw['subType'])[0]}' of {what}."
    if family is not PAGE:
        yield from (f"The field {name} of {what}." for name in raw.keys() - _KNOWN)
    try:
        read(family, profile_of(family, raw, Locale("C", None, {}, UTC)), raw)
    except ODD_DATA:
        yield f"The {family.name} {raw['id']}, which cannot be read."


class _Folder(msgspec.Struct):
    id: int


class _Object(msgspec.Struct):
    """What the simulator relies on."""

    id: int
    name: str
    folderId: int | None = 0
    folder: _Folder | None = None


@asynccontextmanager
async def replay(recording: Recording) -> AsyncIterator[Mapping[str, Any]]:
    listed = msgspec.convert(recording.snapshot, dict[str, list[_Object]])
    if not listed or not listed.keys() <= FAMILIES.keys():
        raise ValueError(f"its snapshot must list some of {', '.join(FAMILIES)}")
    objects = [_simulated(FAMILIES[name], raw) for name, raws in recording.snapshot.items() for raw in raws]
    async with IndigoSimulator(objects) as sim, playing(recording, partial(_apply, sim)):
        yield {name: value for name, value in recording.settings.items() if name in _SETTINGS} | sim.table()


def _simulated(family: Family, raw: Raw) -> Raw:
    own = {} if family is DEVICE else {"class": family.object_type}
    whole = {"folderId": 0, "remoteDisplay": True} | raw | own | ({} if family.basic else {"remoteDisplay": True})
    whole.pop("record", None)  # The simulator would take it for steps to run.
    return whole


def _apply(sim: IndigoSimulator, message: Raw) -> None:
    if message["message"] == "add":
        family = {each.object_type: each for each in FAMILIES.values()}[message["objectType"]]
        msgspec.convert(message["objectDict"], _Object)
        sim.add(_simulated(family, message["objectDict"]))
    elif message["message"] == "delete":
        sim.delete(message["objectId"])
    else:
        old = sim.objects[message["objectId"]]
        new = dictdiffer.patch(message["patch"], old)
        sim.push(
            old["id"], **{name: value for name, value in new.items() if name == "states" or value != old.get(name)}
        )
