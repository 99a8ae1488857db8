"""The table of domains: what each of Home Assistant's is to the hub."""

from collections.abc import Callable, Mapping

from adapters.homeassistant.domains import air, helpers, lights, media, openings, routines, security, sensors
from adapters.homeassistant.profile import STATE_TEXT, HassState, Profile
from adapters.homeassistant.units import Temperatures
from hub.model import Kind

DOMAINS: Mapping[str, Callable[[HassState, Temperatures], Profile]] = {
    "light": lights.light,
    "switch": lights.switch,
    "cover": openings.cover,
    "valve": openings.valve,
    "lock": security.lock,
    "alarm_control_panel": security.alarm_panel,
    "siren": security.siren,
    "climate": air.climate,
    "fan": air.fan,
    "media_player": media.player,
    "sensor": sensors.sensor,
    "binary_sensor": sensors.binary_sensor,
    "event": sensors.event,
    "person": sensors.person,
    "button": routines.button,
    "input_button": routines.button,
    "scene": routines.scene,
    "script": routines.script,
    "automation": routines.automation,
    "input_boolean": helpers.boolean,
    "number": helpers.amount,
    "input_number": helpers.amount,
    "select": helpers.select,
    "input_select": helpers.select,
    "text": helpers.free_text,
    "input_text": helpers.free_text,
    "input_datetime": helpers.date_or_time,
}
_OTHER = Profile(Kind.OTHER, {"value": STATE_TEXT})


def profile_of(domain: str, now: HassState, temperatures: Temperatures) -> Profile:
    return DOMAINS[domain](now, temperatures) if domain in DOMAINS else _OTHER
