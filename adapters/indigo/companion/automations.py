"""What triggers, schedules and action groups contain.

They come from undocumented requests to the server. What those do not give is taken from its database file, which is
saved minutes late: good enough to put a guard on something, but never to take one off.
"""

import hashlib
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from . import without_code
from .call_registry import Host, call, plain, typed
from .jobs import Refusal

Record = dict[str, Any]

_LISTS = {"actionGroup": "GetActionGroupList", "trigger": "GetEventTriggerList", "schedule": "GetEventScheduleList"}
_SAVED_LISTS = {"actionGroup": "ActionGroupList", "trigger": "TriggerList", "schedule": "TDTriggerList"}
_WATCHED = {501: "DeviceID", 502: "VarID"}
_ACTED_ON = {1: "DeviceID", 100: "ActionGroupID", 201: "VarID"}
_FOR_ALL_DEVICES = range(4)
"""The actions, such as "all off", that name no device."""
_SUBJECTS = {"DeviceID": "device", "DevID": "device", "VarID": "variable", "ActionGroupID": "actionGroup"}
_OWN_SUBJECT = {100: ["ActionGroupID"], 201: ["VarID"], 502: ["VarID"]}
"""By class. A device's id that is left over in such a record must not pass for its subject."""
_DEVICE_STEPS = {
    4: "turn_on", 5: "turn_off", 6: "toggle", 7: "set_brightness", 8: "brighten", 9: "dim", 10: "set_color",
    11: "status_request", 28: "lock", 29: "unlock", 30: "open", 31: "close",
}  # fmt: skip
_STEPS = {3: "thermostat", 9: "utility", 100: "run", 101: "script", 201: "set_variable", 999: "plugin"}
_EVENTS = {501: "device_state", 502: "variable", 509: "startup", 598: "plugin_event"}
_CHANGES = {110: "becomes_true", 111: "becomes_false", 112: "becomes_equal", 115: "becomes_less_than", 116: "changes"}
_TIMES = {0: "clock", 1: "sunrise", 2: "sunset", 3: "interval"}
_CONDITIONS = {1: "dark", 2: "daylight", 3: "variable", 5: "time_window", 7: "device_state"}
_SETTINGS = {
    "DeviceStateSelector": "state", "DevState": "state", "DeviceStateValue": "value", "DevValue": "value",
    "VarValue": "value", "HVACActionValue": "value", "HVACAction": "action_code", "DevComp": "comparison_code",
    "VarState": "comparison_code", "StartTimeDate": "from", "EndTimeDate": "to", "PluginID": "plugin",
    "TypeLabelPlugin": "plugin_action", "ScriptSource": "script",
}  # fmt: skip
_TIMING = {"clock": "Time", "sunrise": "SunDelta", "sunset": "SunDelta", "interval": "Countdown"}


def ids_in(text: str) -> list[int]:
    """Return the numbers that are long enough to be Indigo's ids."""
    return sorted({int(digits) for digits in re.findall(r"(?<![\w.])\d{5,10}(?![\w.])", text)})


def _particulars(record: Record) -> Record:
    keys = _OWN_SUBJECT.get(record.get("Class", 0), _SUBJECTS)
    subject = next(({"kind": _SUBJECTS[key], "id": record[key]} for key in keys if record.get(key)), {})
    settings = {name: record[key] for key, name in _SETTINGS.items() if record.get(key, "") != ""}
    # A plugin's props may hold passwords, so only the ids in them leave the Mac.
    mentioned = ids_in(f"{record.get('ScriptSource', '')} {record.get('MetaProps', '')}")
    return subject | settings | ({"mentions": mentioned} if mentioned else {})


def _step(record: Record) -> Record:
    code, action = record.get("Class", 0), record.get("DeviceAction", -1)
    does = _DEVICE_STEPS.get(action) if code == 1 or (code, action) == (9, 11) else _STEPS.get(code)
    step = {"does": does or "unknown"} | _particulars(record)
    if does == "set_brightness":
        step["value"] = record.get("DeviceActionValue", 0) / 10
    if record.get("DelayAction"):
        step["delay"] = record.get("DelayAmount")
    if record.get("AutoComplement"):
        step["reversed_after"] = record.get("ComplementCountdown")
    return step


def _conditions(record: Record) -> list[Record]:
    if (code := record.get("Type", -1)) == 0:
        return []
    compound = record.get("ConditionList") or {}
    if code != 100 or not compound.get("Conditions"):
        return [{"test": _CONDITIONS.get(code, "unknown")} | _particulars(record)]
    parts = [each for part in compound["Conditions"] for each in _conditions(part)]
    return [{"test": "all" if compound.get("Logic") else "any", "of": parts}]


def _when(kind: str, record: Record) -> list[Record]:
    if kind == "schedule":
        time = _TIMES.get(record.get("TimeType", -1), "unknown")
        return [{"event": time, "seconds": record.get(_TIMING.get(time, ""))}]
    if kind == "trigger":
        change = _CHANGES.get(record.get("DeviceStateChange", 0))
        event = {"event": _EVENTS.get(record.get("Class", 0), "unknown")} | _particulars(record)
        return [event | ({"change": change} if change else {})]
    return []


def _automation(kind: str, record: Record) -> Record:
    steps = record.get("ActionGroup", record).get("ActionSteps")
    return {
        "kind": kind,
        "id": record["ID"],
        "when": _when(kind, record),
        "conditions": [] if kind == "actionGroup" else _conditions(record.get("Condition") or {}),
        # Steps that are left out, or kept somewhere that is not known here, must not pass for no steps.
        "steps": [_step(step) for step in steps] if steps and isinstance(steps, list) else [{"does": "unknown"}],
    }


def _names_its_subject(record: Record, keys: dict[int, str]) -> bool:
    code = record.get("Class")
    return isinstance(code, int) and (code not in keys or isinstance(record.get(keys[code]), int))


def _is_for_all_devices(step: Record) -> bool:
    return step.get("Class") == 1 and step.get("DeviceAction") in _FOR_ALL_DEVICES


def _has_the_known_shape(kind: str, record: Record) -> bool:
    steps = record.get("ActionGroup", record).get("ActionSteps")
    if not isinstance(steps, list) or (kind == "trigger" and not _names_its_subject(record, _WATCHED)):
        return False
    return all(_is_for_all_devices(step) or _names_its_subject(step, _ACTED_ON) for step in steps)


def _from_server(host: Host, kind: str) -> dict[int, Record]:
    found = {}
    with suppress(Exception):  # The request is undocumented, so it may fail in any way.
        for record in map(plain, host.indigo.rawServerRequest(_LISTS[kind])):
            if _has_the_known_shape(kind, record):
                found[record["ID"]] = _automation(kind, record)
    return found


@lru_cache(maxsize=1)
def _from_file(path: Path, saved_at: int) -> dict[int, Record]:
    try:
        root = ElementTree.parse(path).getroot()
    except ElementTree.ParseError:
        raise Refusal("Indigo is saving its database file just now. Try again.") from None
    found = (_automation(kind, typed(each)) for kind, tag in _SAVED_LISTS.items() for each in root.findall(f"{tag}/*"))
    return {each["id"]: each for each in found}


def _all_of(host: Host, kind: str) -> list[Record]:
    """The documented API says which there are, so that a list with gaps does not pass for the whole."""
    ids, found = [each.id for each in host.collection(kind)], _from_server(host, kind)
    for id in (id for id in ids if id not in found):
        path = Path(host.indigo.server.getDbFilePath())
        saved = _from_file(path, path.stat().st_mtime_ns).get(id) or _automation(kind, {"ID": id})
        found[id] = saved | {"may_be_outdated": True}
    return list(found.values())


@call()
def read_automations(host: Host, known: str | None) -> Any:
    """Leave the contents out if the caller has this version of them."""
    found = [each for kind in _LISTS for each in _all_of(host, kind)]
    found = found if host.allows("allowCode") else without_code(found)
    version = hashlib.sha256(repr(found).encode()).hexdigest()[:32]
    return {"version": version} | ({} if version == known else {"automations": found})
