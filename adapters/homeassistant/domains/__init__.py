"""The table of domains: what each of Home Assistant's is to the hub."""

from collections.abc import Callable, Mapping

from adapters.homeassistant.domain_profile import DESCRIBING, STATE_TEXT, HassState, Profile
from adapters.homeassistant.domains import (
    climate_and_fans,
    covers_and_valves,
    input_helpers,
    lights_and_switches,
    locks_and_alarms,
    media,
    scenes_and_scripts,
    sensors,
)
from adapters.homeassistant.units import Temperatures
from hub.model import Kind

DOMAINS: Mapping[str, Callable[[HassState, Temperatures], Profile]] = {
    "light": lights_and_switches.light,
    "switch": lights_and_switches.switch,
    "cover": covers_and_valves.cover,
    "valve": covers_and_valves.valve,
    "lock": locks_and_alarms.lock,
    "alarm_control_panel": locks_and_alarms.alarm_panel,
    "siren": locks_and_alarms.siren,
    "climate": climate_and_fans.climate,
    "fan": climate_and_fans.fan,
    "media_player": media.player,
    "sensor": sensors.sensor,
    "binary_sensor": sensors.binary_sensor,
    "event": sensors.event,
    "person": sensors.person,
    "button": scenes_and_scripts.button,
    "input_button": scenes_and_scripts.button,
    "scene": scenes_and_scripts.scene,
    "script": scenes_and_scripts.script,
    "automation": scenes_and_scripts.automation,
    "input_boolean": input_helpers.boolean,
    "number": input_helpers.amount,
    "input_number": input_helpers.amount,
    "select": input_helpers.select,
    "input_select": input_helpers.select,
    "text": input_helpers.free_text,
    "input_text": input_helpers.free_text,
    "input_datetime": input_helpers.date_or_time,
}
MAX_SHARED = 1000
_shared: dict[str, Profile] = {}
_OTHER = Profile(Kind.OTHER, {"value": STATE_TEXT})


def profile_of(domain: str, now: HassState, temperatures: Temperatures) -> Profile:
    """A house has many entities but few shapes of them, so those that are described alike share one profile."""
    if domain not in DOMAINS:
        return _OTHER
    shape = {name: name in DESCRIBING and value for name, value in now.attributes.items() if name != "friendly_name"}
    if (key := repr((domain, temperatures, shape))) not in _shared:
        if len(_shared) >= MAX_SHARED:
            _shared.clear()
        _shared[key] = DOMAINS[domain](now, temperatures)
    return _shared[key]
