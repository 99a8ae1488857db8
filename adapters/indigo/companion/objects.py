"""Making, changing and deleting Indigo's objects, and the device commands that its API lacks."""

import json
from typing import Any

from .call_registry import KINDS, Host, call
from .jobs import Refusal

_BROADCASTS = {
    "all_off": ("device", "allOff"), "lights_on": ("dimmer", "allLightsOn"), "lights_off": ("dimmer", "allLightsOff"),
}  # fmt: skip
_SENT = {"outcome": "sent"}


def _made(kind: str, made: Any) -> dict[str, Any]:
    return {"kind": kind, "id": made.id, "name": made.name}


def _folder(host: Host, kind: str, name: str) -> Any:
    folders = {folder.name: folder for folder in host.collection(kind).folders}
    if name not in folders:
        raise Refusal(f"There is no {kind} folder '{name}'. list_folders shows them, and create_folder makes one.")
    return folders[name]


def _folder_id(host: Host, kind: str, name: str | None) -> int:
    return _folder(host, kind, name).id if name else 0


def _replace(element: Any, **changes: Any) -> None:
    for attribute, value in changes.items():
        if value is not None:
            setattr(element, attribute, value)
    element.replaceOnServer()


@call()
def create_variable(host: Host, name: str, value: str, folder: str | None) -> Any:
    made = host.indigo.variable.create(name, value=value, folder=_folder_id(host, "variable", folder))
    return _made("variable", made)


@call()
def create_device(
    host: Host, name: str, plugin: str, device_type: str, props: dict[str, Any] | None, folder: str | None
) -> Any:
    made = host.indigo.device.create(
        protocol=host.indigo.kProtocol.Plugin,
        name=name,
        pluginId=plugin,
        deviceTypeId=device_type,
        props=props or {},
        folder=_folder_id(host, "device", folder),
    )
    return _made("device", made)


@call()
def create_automation(host: Host, kind: str, name: str, folder: str | None) -> Any:
    return _made(kind, host.commands(kind).create(name=name, folder=_folder_id(host, kind, folder)))


@call()
def edit(host: Host, kind: str, id: int, name: str | None, description: str | None) -> Any:
    _replace(host.collection(kind)[id], name=name, description=description)
    return _made(kind, host.collection(kind)[id])


@call()
def retarget_trigger(
    host: Host, kind: str, id: int, device: int | None, state: str | None, change: str | None, value: str | None
) -> Any:
    trigger = host.collection(kind)[id]
    if not hasattr(trigger, "stateSelector"):
        raise Refusal(f"{trigger.name} is no trigger on a device's state.")
    if (state or trigger.stateSelector) not in host.indigo.devices[device or trigger.deviceId].states:
        raise Refusal(f"That device has no state '{state or trigger.stateSelector}'. Give `state`, as Indigo names it.")
    how = getattr(host.indigo.kStateChange, change.title().replace("_", "")) if change else None
    _replace(trigger, deviceId=device, stateSelector=state, stateChangeType=how, stateValue=value)
    return _made(kind, trigger)


@call()
def move_to_folder(host: Host, kind: str, id: int, folder: str | None) -> Any:
    host.commands(kind).moveToFolder(id, value=_folder_id(host, kind, folder))
    return {"folder": folder}


@call()
def duplicate(host: Host, kind: str, id: int, name: str) -> Any:
    return _made(kind, host.commands(kind).duplicate(id, duplicateName=name))


@call("allowDeletes")
def delete(host: Host, kind: str, id: int) -> Any:
    name = host.collection(kind)[id].name
    host.commands(kind).delete(id)
    return {"deleted": name}


@call()
def create_folder(host: Host, kind: str, name: str) -> Any:
    return {"folder": host.collection(kind).folder.create(name).name}


@call()
def rename_folder(host: Host, kind: str, folder: str, name: str) -> Any:
    _replace(_folder(host, kind, folder), name=name)
    return {"folder": name}


@call("allowDeletes")
def delete_folder(host: Host, kind: str, folder: str, with_contents: bool) -> Any:
    found = _folder(host, kind, folder)
    if not with_contents and any(each.folderId == found.id for each in host.collection(kind)):
        raise Refusal(f"The folder '{folder}' is not empty. Move its contents out, or set `with_contents`.")
    host.collection(kind).folder.delete(found, deleteAllChildren=with_contents)
    return {"deleted": folder}


@call()
def get_dependencies(host: Host, kind: str, id: int) -> Any:
    found = host.commands(kind).getDependencies(id)
    listed = ((each, item) for each in KINDS for item in found.get(f"{each}s", ()))
    return {"dependents": [{"kind": each, "id": item["ID"], "name": item["Name"]} for each, item in listed]}


@call()
def get_device_group(host: Host, kind: str, id: int) -> Any:
    members = host.commands(kind).getGroupList(id)
    return {"members": [{"kind": kind, "id": each, "root": at == 0} for at, each in enumerate(members)]}


@call()
def beep(host: Host, kind: str, id: int) -> Any:
    host.commands(kind).beep(id)
    return _SENT


@call()
def ping(host: Host, kind: str, id: int) -> Any:
    echo = host.commands(kind).ping(id, suppressLogging=True)
    return {"answered": echo["Success"], "milliseconds": echo["TimeDelta"] if echo["Success"] else None}


@call()
def reset_energy(host: Host, kind: str, id: int) -> Any:
    if (total := host.indigo.devices[id].energyAccumTotal) is None:
        raise Refusal("That device keeps no energy total.")
    host.commands(kind).resetEnergyAccumTotal(id)
    return _SENT | {"was_kwh": total}


@call()
def broadcast(host: Host, command: str) -> Any:
    kind, function = _BROADCASTS[command]
    getattr(getattr(host.indigo, kind), function)()
    return _SENT


@call()
def run_unconditionally(host: Host, kind: str, id: int) -> Any:
    host.commands(kind).execute(id, ignoreConditions=True)
    return _SENT


@call()
def remove_delayed_actions(host: Host, kind: str | None = None, id: int | None = None) -> Any:
    if kind:
        host.commands(kind).removeDelayedActions(id)
    else:
        host.indigo.server.removeAllDelayedActions()
    return _SENT


@call()
def fire_event(host: Host, name: str, data: dict[str, Any] | None) -> Any:
    fired = [each for each in list(host.listeners.values()) if each.pluginProps.get("name", "") in ("", name)]
    if not fired:
        raise Refusal(f"No enabled trigger listens for '{name}'. Make one in Indigo, of the type Lintel Event.")
    # `indigo.Dict` takes neither None nor every key, so the data travels as text.
    payload = host.indigo.Dict()
    payload["name"], payload["data"] = name, json.dumps(data or {})
    takes_data = tuple(map(int, host.indigo.server.version.split(".")[:2])) >= (2025, 1)
    if data and not takes_data:
        raise Refusal("Indigo passes data to a trigger only from version 2025.1. Leave `data` out.")
    for trigger in fired:
        host.indigo.trigger.execute(trigger, **{"trigger_data": payload} if takes_data else {})
    return _SENT | {"triggers": [_made("trigger", each) for each in fired]}
