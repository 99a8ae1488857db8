"""What can only be read: sensors, events and people."""

from adapters.homeassistant.domain_profile import (
    ON_OFF,
    STATE_TEXT,
    Channel,
    HassState,
    Profile,
    choices,
    flag,
    number,
    text,
)
from adapters.homeassistant.units import Temperatures, scale_of, scaled
from hub import fields
from hub.model import Field, Kind, Role, Value

_MEASURES = {
    "humidity": ("humidity", "%"),
    "battery": ("battery", "%"),
    "illuminance": ("illuminance", "lx"),
    "carbon_dioxide": ("co2", "ppm"),
    "power": ("power", "W"),
    "energy": ("energy", "kWh"),
    "voltage": ("voltage", "V"),
    "current": ("current", "A"),
    "atmospheric_pressure": ("pressure", "hPa"),
    "pressure": ("pressure", "hPa"),
}
"""By device class, the hub's field and unit. Any other reading is `value`, in the unit that it has."""
_NOT_NUMBERS = (None, "date", "enum", "timestamp", "uptime")
_FLAGS = {
    "motion": "motion", "occupancy": "motion", "door": "open", "garage_door": "open", "window": "open",
    "opening": "open", "moisture": "leak", "battery": "battery_low", "battery_charging": "charging", "lock": "locked",
    "problem": "fault", "connectivity": "connected", "safety": "alarm",
}  # fmt: skip
_FLAGS |= {
    name: name for name in ("smoke", "gas", "carbon_monoxide", "glass_break", "tamper", "running", "vibration", "sound")
}
_ROLES = {"door": Role.DOOR, "garage_door": Role.GARAGE, "window": Role.WINDOW}


def sensor(now: HassState, temperatures: Temperatures) -> Profile:
    device_class, unit = text(now.get("device_class")), text(now.get("unit_of_measurement")) or None
    if not (unit or now.get("state_class")) and device_class in _NOT_NUMBERS:
        return Profile(Kind.SENSOR, {"value": STATE_TEXT})
    name, scale = "value", scale_of(unit, device_class, temperatures)
    if scale.unit == temperatures.ours and device_class in ("temperature", None):
        name = "temperature"
    elif (usual := _MEASURES.get(device_class or "")) and scaled(unit, usual[1]).unit == usual[1]:
        name, scale = usual[0], scaled(unit, usual[1])
    reading = Channel(Field("number", unit=scale.unit), lambda now: scale.read(number(now.state)))
    return Profile(Kind.SENSOR, {name: reading})


def binary_sensor(now: HassState, _: Temperatures) -> Profile:
    device_class = text(now.get("device_class")) or ""
    meanings = {"on": False, "off": True} if device_class == "lock" else ON_OFF
    return Profile(Kind.SENSOR, {_FLAGS.get(device_class, "value"): flag(meanings)}, role=_ROLES.get(device_class))


def event(now: HassState, _: Temperatures) -> Profile:
    kind = Kind.SENSOR if now.get("device_class") == "motion" else Kind.BUTTON
    return Profile(kind, events=choices(now.get("event_types")))


def _is_home(now: HassState) -> Value:
    return None if text(now.state) is None else now.state == "home"


def _zone(now: HassState) -> Value:
    return "away" if now.state == "not_home" else text(now.state)


def person(_: HassState, __: Temperatures) -> Profile:
    return Profile(Kind.PERSON, {"home": Channel(fields.FLAG, _is_home), "zone": Channel(fields.TEXT, _zone)})
