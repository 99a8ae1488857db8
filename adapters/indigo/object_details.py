"""Indigo's own data on an object. Plugin settings pass by allow-list only, since any of them may be a password."""

from typing import Any

from adapters.indigo.devices.profile import number, owner_props
from adapters.indigo.incoming_redaction import scrub
from adapters.indigo.mirror import IndigoObject, Mirror

ZWAVE = "indigo.kProtocol.ZWave"
SHOWN = (
    "id", "class", "protocol", "pluginId", "deviceTypeId", "subType", "version", "enabled", "remoteDisplay", "readOnly",
    "errorState", "lastChanged", "lastSuccessfulComm", "energyAccumBaseTime", "heatSetpoint", "coolSetpoint",
    "temperatures", "zoneNames", "zoneEnableList", "zoneMaxDurations", "zoneScheduledDurations", "timeType", "dateType",
    "sunDelta", "absoluteTime", "randomizeBy",
)  # fmt: skip
_ZWAVE_PROPS = (
    "zwManufactureName", "zwManufactureId", "zwModelName", "zwModelId", "zwClassIds", "zwClassCmdMapStr",
    "zwEncryptClassCmdMapStr", "zwEncryptionStatusStr", "zwFeatureListStr", "zwNodeNeighbors", "zwAssociationsMap",
    "zwConfigVals", "zwDevEndPoint", "zwDevSubIndex", "zwWakeInterval", "zwLibType", "zwProtoVersMajor",
    "zwProtoVersMinor", "userPollInterval", "userPollingEnabled",
)  # fmt: skip


def details_of(mirror: Mirror, obj: IndigoObject) -> dict[str, Any]:
    raw = obj.raw
    shown = {key: raw.get(key) for key in SHOWN} | {"folder": mirror.folder_of(obj.family, raw).get("name")}
    if raw.get("protocol") == ZWAVE:
        props = owner_props(raw)
        shown["zwave"] = {key: props[key] for key in _ZWAVE_PROPS if key in props}
    return {key: _safe(value) for key, value in shown.items() if value not in (None, "", [])}


def _safe(value: Any) -> Any:
    if isinstance(value, list):
        return [_safe(item) for item in value[:250]]
    return scrub(value) if isinstance(value, str) else number(value) if isinstance(value, float) else value
