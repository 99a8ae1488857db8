"""What a relay or a dimmer drives, by its sub-type, its Z-Wave class and its type in Indigo's Alexa plugin."""

import re
from enum import IntEnum, auto
from functools import lru_cache

from adapters.indigo.devices.profile import flag, owner_props
from adapters.indigo.object_types import Raw


class Load(IntEnum):
    """Where two sources disagree, the earlier member wins, since it calls for more caution."""

    LOCK = auto()
    GARAGE = auto()
    GATE = auto()
    DOOR = auto()
    SIREN = auto()
    BELL = auto()
    VALVE = auto()
    BLIND = auto()
    FAN = auto()
    LIGHT = auto()
    SOCKET = auto()
    GENERIC = auto()


_LOADS = {
    "lock": Load.LOCK, "garagecontroller": Load.GARAGE, "doorcontroller": Load.DOOR, "doorbell": Load.BELL,
    "siren": Load.SIREN, "valve": Load.VALVE, "blind": Load.BLIND, "fan": Load.FAN, "bulb": Load.LIGHT,
    "colorbulb": Load.LIGHT, "colordimmer": Load.LIGHT, "dimmer": Load.LIGHT, "outlet": Load.SOCKET,
    "plugin": Load.SOCKET, "inline": Load.GENERIC, "switch": Load.GENERIC,
    "value": Load.VALVE,  # One page of Indigo's manual spells Valve so.
}  # fmt: skip
"""All of `kRelayDeviceSubType` and `kDimmerDeviceSubType`."""
_OTHERS = (
    "analog binary co carbonmonoxide doorwindow gasleak glassbreak humidity illuminance motion presence pressure smoke "
    "tamper temperature uv vibration voltage waterleak zone "
    "amplifier automobile camera keypad mobile remote robot security speaker streaming television weather other"
)
"""All of `kSensorDeviceSubType` and `kDeviceSubType`. Such devices cannot be written to."""
WORDS = {
    "lock": Load.LOCK, "garage": Load.GARAGE, "gate": Load.GATE, "door": Load.DOOR, "bell": Load.BELL,
    "doorbell": Load.BELL, "siren": Load.SIREN, "valve": Load.VALVE, "blind": Load.BLIND, "fan": Load.FAN,
    "light": Load.LIGHT, "lamp": Load.LIGHT, "outlet": Load.SOCKET,
}  # fmt: skip
"""For the free text that plugins also put there."""
_ENTRY_CONTROL = 64
_BARRIERS: dict[object, Load] = {6: Load.GATE, 7: Load.GARAGE, 8: Load.GARAGE, 9: Load.GARAGE}
"""Z-Wave's generic class of locks and barriers, and its specific classes. The others are doors and their locks."""
_ALEXA = "com.indigodomo.indigoplugin.alexa"


def words(text: object) -> list[str]:
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", str(text)).lower())


def split(sub_type: object) -> tuple[str, str]:
    """Part `Switch,ui=Spa Pump` into the sub-type and the label that Indigo shows for it."""
    name, _, label = str(sub_type or "")[:200].partition("ui=")
    return name.rstrip(", ").rpartition("SubType.")[2], label


def is_known(sub_type: object) -> bool:
    return "".join(words(split(sub_type)[0])) in {"", *_LOADS, *_OTHERS.split()}


@lru_cache(maxsize=1024)
def _declared(sub_type: str) -> Load:
    name, label = split(sub_type)
    load = _LOADS.get("".join(words(name))) or _in_words(name)
    # A label is a name: it can make a bare module a gate, but never makes anything a light.
    labelled = _in_words(label) if load in (Load.GENERIC, Load.SOCKET) else load
    return labelled if labelled < Load.LIGHT else load


def _in_words(text: str) -> Load:
    named = [WORDS[word] for word in words(text) if word in WORDS]
    if named and named[-1] in (Load.SIREN, Load.BELL, Load.LIGHT, Load.FAN):
        return named[-1]  # A door bell or a garage light opens nothing.
    return min(named, default=Load.GENERIC)


def load_of(raw: Raw) -> Load:
    for_alexa = (raw.get("globalProps") or {}).get(_ALEXA, {}).get("sub-type")
    load = min(_declared(str(raw.get("subType") or "")), _declared(str(for_alexa or "")))
    match owner_props(raw).get("zwClassIds"):
        case [_, generic, specific, *_] if generic == _ENTRY_CONTROL and not takes_lock_commands(raw):
            return min(load, _BARRIERS.get(specific, Load.DOOR))
    return load


def takes_lock_commands(raw: Raw) -> bool:
    """Say whether `onState` means locked."""
    by_type = raw.get("deviceTypeId") == "zwLockType" or words(split(raw.get("subType"))[0]) == ["lock"]
    return by_type or bool(flag(owner_props(raw).get("IsLockSubType")))
