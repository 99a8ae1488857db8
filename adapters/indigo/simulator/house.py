"""The simulated server's objects, and what commands do to them. It knows nothing of sockets."""

import copy
import json
from collections import deque
from collections.abc import Callable, Iterable
from datetime import datetime, tzinfo
from typing import Any

import dictdiffer

from adapters.indigo.object_types import DEVICE, FAMILIES, LOG_FEED, Family, Raw
from adapters.indigo.simulator.command_specs import RULES, STEP_COMMANDS
from adapters.indigo.sql_logger import STATE_KEYS
from hub.signals import Signal

_LOG_SOURCES = {"actionGroup": "Action Group", "trigger": "Trigger", "schedule": "Schedule"}


def family_of(raw: Raw) -> Family:
    return next((family for family in FAMILIES.values() if family.object_type == raw.get("class")), DEVICE)


class House:
    """Holds the objects, and emits the frame that Indigo would for each change."""

    def __init__(self, objects: Iterable[Raw], zone: tzinfo) -> None:
        self.zone = zone
        self.objects: dict[int, Raw] = {}
        self.folders: dict[Family, dict[int, Raw]] = {family: {} for family in FAMILIES.values()}
        self.records: dict[int, Raw] = {}
        """The steps and conditions of automations, which the web API does not show."""
        self.frames: Signal[tuple[str, str]] = Signal()
        """A feed's name, and a frame for it."""
        self.recent_log: deque[str] = deque(maxlen=25)
        self.commands: list[Raw] = []
        """Every command received, valid or not."""
        self.deaf: set[int] = set()
        """Devices whose commands are accepted and change nothing."""
        self.plugin_actions: dict[tuple[str, str], Callable[[Raw], Any]] = {}
        """By plugin id and action id."""
        for raw in objects:
            self.add(raw)

    def of(self, family: Family) -> list[Raw]:
        return [raw for raw in list(self.objects.values()) if family_of(raw) is family]

    def add(self, given: Raw) -> None:
        raw = dict(given)
        if folder := raw.pop("folder", None):
            self.folders[family_of(raw)].setdefault(folder["id"], dict(folder))
        if record := raw.pop("record", None):
            self.records[raw["id"]] = copy.deepcopy(record)
        self.objects[raw["id"]] = raw
        self._emit(raw, "add", objectDict=raw)

    def delete(self, object_id: int) -> None:
        self._emit(self.objects.pop(object_id), "delete", objectId=object_id)

    def push(self, object_id: int, **changes: Any) -> None:
        """Change attributes from outside, such as `onState=True`. `states` are merged into those there are."""
        old = self.objects[object_id]
        new = self.objects[object_id] = old | changes
        if "states" in old:
            new["states"] = _in_step(old["states"], changes)
            new["lastChanged"] = self.now()[:19]
        if old["remoteDisplay"] != new["remoteDisplay"]:
            self._emit(old, "delete", objectId=object_id)
            self._emit(new, "add", objectDict=new)
        else:
            touched = [*changes, "states", "lastChanged"]
            before, after = ({key: raw[key] for key in touched if key in raw} for raw in (old, new))
            if patch := list(dictdiffer.diff(before, after)):
                self._emit(new, "patch", objectId=object_id, patch=patch)
        if new.get("onState") and not old.get("onState"):
            for trigger_id, record in list(self.records.items()):
                if record.get("DeviceID") == object_id and self.objects.get(trigger_id, {}).get("enabled"):
                    self.execute(trigger_id)

    def execute(self, object_id: int) -> None:
        raw, record = self.objects[object_id], self.records.get(object_id, {})
        self.log(raw["name"], _LOG_SOURCES[family_of(raw).name])
        for step in record.get("ActionGroup", record).get("ActionSteps", ()):
            if step["Class"] == 100:
                self.execute(step["ActionGroupID"])
            elif step["Class"] == 201:
                self.push(step["VarID"], value=step["VarValue"])
            elif step["Class"] == 1 and step.get("DeviceID") in self.objects:
                level = {"value": step.get("DeviceActionValue", 0) // 10}
                self._obey(STEP_COMMANDS[step["DeviceAction"]], self.objects[step["DeviceID"]], level)

    def log(self, text: str, source: str = "Application", level: int = 0) -> None:
        entry = {"message": text, "timeStamp": self.now(), "typeStr": source, "typeVal": level}
        self.recent_log.append(json.dumps({"message": "add", "objectType": "indigo.LogEvent", "objectDict": entry}))
        self.frames.emit((LOG_FEED, self.recent_log[-1]))

    def now(self) -> str:
        return datetime.now(self.zone).replace(tzinfo=None).isoformat(timespec="microseconds")

    def command(self, command: Raw) -> Raw:
        self.commands.append(command)
        del self.commands[:-100_000]
        message, reply = str(command.get("message")), {"id": command.get("id")}
        if message.startswith("plugin."):
            problems = self._to_plugin(command, reply)
        elif message == "indigo.server.log":
            self.log(command["messageText"], "Web Server")
            problems = {}
        else:
            problems = self._to_object(message.removeprefix("indigo."), command)
        if problems:
            error = f"invalid command payload received, id: {reply['id']}"
            return reply | {"error": error, "validationErrors": problems}
        return reply | {"success": True}

    def _to_plugin(self, command: Raw, reply: Raw) -> Raw:
        plugin_id = command.get("pluginId", "")
        known = {raw.get("pluginId") for raw in self.of(DEVICE)} | {plugin for plugin, _ in self.plugin_actions}
        if plugin_id not in known:
            return {"pluginId": "the plugin is not installed and enabled"}
        if command["message"] == "plugin.restart":
            self.log(f'Started plugin "{plugin_id}"')
        elif action := self.plugin_actions.get((plugin_id, command.get("actionId", ""))):
            reply["reply_data"] = action(command.get("props", {}))
        else:
            return {"actionId": "the plugin has no such action"}
        return {}

    def _to_object(self, message: str, command: Raw) -> Raw:
        raw, given = self.objects.get(command.get("objectId", 0)), command.get("parameters", {})
        if message not in RULES:
            return {"message": "unknown command"}
        if raw is None or RULES[message].needs not in raw:
            return {"objectId": "no such object, or not one for this command"}
        if raw.get("readOnly") or not RULES[message].valid(raw, given):
            return {"value": "the variable is read-only" if raw.get("readOnly") else RULES[message].error_text}
        if message.endswith(".execute"):
            self.execute(raw["id"])
        else:
            self._obey(message, raw, given)
        return {}

    def _obey(self, message: str, raw: Raw, given: Raw) -> None:
        if raw["id"] not in self.deaf and (changes := RULES[message].effect(raw, given)):
            if family_of(raw) is DEVICE:
                self.log(f'sent "{raw["name"]}" {message.partition(".")[2]}', "Z-Wave")
            self.push(raw["id"], **changes)

    def _emit(self, raw: Raw, message: str, **content: Any) -> None:
        if raw.get("remoteDisplay"):
            family = family_of(raw)
            self.frames.emit(
                (family.feed, json.dumps({"message": message, "objectType": family.object_type} | content))
            )


def _in_step(states: Raw, changes: Raw) -> Raw:
    repeated = {STATE_KEYS[name]: value for name, value in changes.items() if name in STATE_KEYS}
    texts = {
        f"{key}.ui": f"{value} {states[f'{key}.ui'].partition(' ')[2]}"
        for key, value in repeated.items()
        if f"{key}.ui" in states
    }
    return {**states, **repeated, **texts, **changes.get("states", {})}
