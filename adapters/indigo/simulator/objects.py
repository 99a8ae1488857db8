"""Objects in the shape that Indigo sends them. Further keywords are Indigo's own attribute names."""

import zlib
from typing import Any

from adapters.indigo.object_types import Raw
from adapters.indigo.sql_logger import STATE_KEYS

ZWAVE_PLUGIN = "com.perceptiveautomation.indigoplugin.zwave"
_LONG_AGO = "2000-01-01T00:00:00"


def folder(name: str | None) -> Raw:
    folder_id = zlib.crc32(name.encode()) // 2 if name else 0
    return {"class": "indigo.Folder", "id": folder_id, "name": name, "remoteDisplay": True} if name else {}


def element(kind: str, object_id: int, name: str, place: str | None = None, **more: Any) -> Raw:
    basics = {"class": f"indigo.{kind}", "id": object_id, "name": name, "description": "", "remoteDisplay": True}
    props: Raw = {"globalProps": {}, "pluginProps": {}, "sharedProps": {}}
    return basics | props | {"folderId": folder(place).get("id", 0), "folder": folder(place)} | more


def device(kind: str, object_id: int, name: str, place: str | None = None, **more: Any) -> Raw:
    """`props` are the settings of its plugin, which is Z-Wave unless `pluginId` says otherwise."""
    plugin, props = more.setdefault("pluginId", ZWAVE_PLUGIN), more.pop("props", {})
    native = plugin == ZWAVE_PLUGIN
    if native:
        props = {"zwManufactureName": "Acme", "zwModelName": kind, "zwNodeNeighbors": [1], "zwDevSubIndex": 0} | props
    states = {key: more[attribute] for attribute, key in STATE_KEYS.items() if more.get(attribute) is not None}
    usual = {
        "address": str(object_id) if native else "", "batteryLevel": None, "buttonGroupCount": 0, "configured": True,
        "deviceTypeId": f"zw{kind}Type" if native else kind.lower(), "displayStateId": next(iter(states), ""),
        "displayStateImageSel": "indigo.kStateImageSel.NoImage", "displayStateValRaw": None, "displayStateValUi": "",
        "enabled": True, "energyAccumBaseTime": None, "energyAccumTimeDelta": None, "energyAccumTotal": None,
        "energyCurLevel": None, "errorState": "", "globalProps": {plugin: props}, "lastChanged": _LONG_AGO,
        "lastSuccessfulComm": _LONG_AGO, "model": kind or "Custom", "ownerProps": dict(props),
        "protocol": f"indigo.kProtocol.{'ZWave' if native else 'Plugin'}", "subModel": "", "subType": "",
        "supportsAllLightsOnOff": False, "supportsAllOff": False, "supportsOnState": "onState" in more,
        "supportsStatusRequest": True, "version": "1.4",
    }  # fmt: skip
    return element(
        f"{kind}Device", object_id, name, place, **usual | more | {"states": states | more.get("states", {})}
    )


def relay(object_id: int, name: str, place: str | None = None, **more: Any) -> Raw:
    return device("Relay", object_id, name, place, **{"onState": False} | more)


def lock(object_id: int, name: str, place: str | None = None, **more: Any) -> Raw:
    return relay(object_id, name, place, **{"onState": True, "props": {"IsLockSubType": True}} | more)


def dimmer(object_id: int, name: str, place: str | None = None, brightness: int = 0, **more: Any) -> Raw:
    return device("Dimmer", object_id, name, place, **{"onState": brightness > 0, "brightness": brightness} | more)


def bulb(object_id: int, name: str, place: str | None = None, **more: Any) -> Raw:
    usual: Raw = {
        "supportsColor": True, "supportsRGB": True, "supportsWhite": True, "supportsWhiteTemperature": True,
        "redLevel": 100.0, "greenLevel": 70.0, "blueLevel": 40.0, "whiteLevel": 0.0, "whiteTemperature": 2700,
        "pluginId": "org.example.bulbs", "props": {"WhiteTemperatureMin": "2200", "WhiteTemperatureMax": "6500"},
    }  # fmt: skip
    return dimmer(object_id, name, place, **usual | more)


def detector(object_id: int, name: str, place: str | None, sub_type: str, **more: Any) -> Raw:
    return device("Sensor", object_id, name, place, **{"onState": False, "subType": sub_type} | more)


def meter(object_id: int, name: str, place: str | None, value: float, unit: str, **more: Any) -> Raw:
    usual: Raw = {"supportsSensorValue": True, "sensorValue": value, "states": {"sensorValue.ui": f"{value} {unit}"}}
    return device("Sensor", object_id, name, place, **usual | more)


def thermostat(object_id: int, name: str, place: str | None = None, unit: str = "°C", **more: Any) -> Raw:
    usual: Raw = {
        "heatSetpoint": 20.5, "coolSetpoint": 0.0, "hvacMode": "indigo.kHvacMode.Heat", "temperatures": [20.1],
        "humidities": [], "fanMode": "indigo.kFanMode.Auto", "heatIsOn": False, "coolIsOn": False, "fanIsOn": False,
        "supportsHeatSetpoint": True, "supportsCoolSetpoint": False, "supportsHvacOperationMode": True,
        "supportsHvacFanMode": False,
    } | more  # fmt: skip
    shown = {"setpointHeat.ui": f"{usual['heatSetpoint']} {unit}"} if unit else {}
    return device("Thermostat", object_id, name, place, states=shown, **usual)


def fan(object_id: int, name: str, place: str | None = None, **more: Any) -> Raw:
    usual: Raw = {"onState": False, "speedIndex": 0, "speedIndexCount": 4, "speedLevel": 0}
    return device("SpeedControl", object_id, name, place, **usual | more)


def sprinkler(object_id: int, name: str, place: str | None, zones: dict[str, float], **more: Any) -> Raw:
    """`zones` gives each zone's longest run, with 0 for a disabled one."""
    usual: Raw = {
        "activeZone": None, "pausedScheduleZone": None, "zoneCount": len(zones), "zoneNames": list(zones),
        "zoneEnableList": [bool(minutes) for minutes in zones.values()], "zoneMaxDurations": list(zones.values()),
        "zoneScheduledDurations": [], "pluginId": "org.example.watering",
    }  # fmt: skip
    return device("Sprinkler", object_id, name, place, **usual | more)


def variable(object_id: int, name: str, value: str, place: str | None = None, **more: Any) -> Raw:
    return element("Variable", object_id, name, place, **{"value": value, "readOnly": False} | more)


def action_group(object_id: int, name: str, *steps: Raw, **more: Any) -> Raw:
    """`record` is what only a plugin can read."""
    return element("ActionGroup", object_id, name, record={"ActionSteps": list(steps)}, **more)


def automation(kind: str, object_id: int, name: str, record: Raw, *steps: Raw, **more: Any) -> Raw:
    record = {"Condition": {"Type": 0}, "ActionGroup": {"ActionSteps": list(steps)}} | record
    return element(kind, object_id, name, None, record=record, **{"enabled": True} | more)


def trigger(object_id: int, name: str, watched: int, *steps: Raw, **more: Any) -> Raw:
    """It fires when the watched device turns on."""
    record = {"Class": 501, "DeviceID": watched, "DeviceStateSelector": "onOffState", "DeviceStateChange": 110}
    return automation("Trigger", object_id, name, record, *steps, **more)


def schedule(object_id: int, name: str, next_run: str, *steps: Raw, **more: Any) -> Raw:
    record = {"TimeType": 0, "Time": int(next_run[11:13]) * 3600 + int(next_run[14:16]) * 60}
    return automation("Schedule", object_id, name, record, *steps, nextExecution=next_run, timeType=0, **more)


def step(device_id: int, action: str | int, **more: Any) -> Raw:
    """Make a step that does `on`, `off`, `lock` or `unlock`, or sets a brightness."""
    if isinstance(action, int):
        return {"Class": 1, "DeviceID": device_id, "DeviceAction": 7, "DeviceActionValue": action * 10} | more
    code = {"on": 4, "off": 5, "lock": 28, "unlock": 29}[action]
    return {"Class": 1, "DeviceID": device_id, "DeviceAction": code} | more
