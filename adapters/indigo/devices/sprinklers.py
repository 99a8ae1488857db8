"""Sprinkler controllers: one valve entity, with actions for its zones."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from adapters.indigo.devices.profile import Channel, Command, DeviceAction, Locale, Profile, number, plain_action
from adapters.indigo.incoming_redaction import clean
from adapters.indigo.object_types import Raw
from hub import fields
from hub.errors import Refused, look_up
from hub.model import Action, Field, Kind, Role, State
from hub.text import fold


def _zone(raw: Raw) -> int:
    """Idle is null here, and 0 among the states."""
    return int(number(raw.get("activeZone")) or 0)


def _zone_name(raw: Raw) -> str | None:
    names = raw.get("zoneNames") or ()
    return clean(names[_zone(raw) - 1]) if 0 < _zone(raw) <= len(names) else None


def _close(raw: Raw, opening: bool) -> Command:
    if opening:
        raise Refused(f"{raw['name']} has several zones. Use its action run_zone or run_schedule.")
    return "sprinkler.stop", {}


def _check_zone(raw: Raw, zone: int, minutes: float = 0) -> None:
    name, longest = raw["zoneNames"][zone - 1], raw["zoneMaxDurations"][zone - 1]
    if not raw["zoneEnableList"][zone - 1]:
        raise Refused(f"{raw['name']}: zone {zone} ({name}) is disabled in Indigo.")
    if longest and minutes > longest:
        raise Refused(f"{raw['name']}: zone {zone} ({name}) may run for {longest:g} minutes at most.")


def _run_schedule(raw: Raw, given: Mapping[str, Any]) -> tuple[Command, State]:
    listed = given.get("minutes")
    parts = listed if isinstance(listed, list) else str(listed).strip("[]").replace(",", " ").split()
    minutes = [each for each in map(number, parts) if each is not None and 0 <= each <= 1440]
    if not len(parts) == len(minutes) == raw["zoneCount"] or not any(minutes):
        raise Refused(f"{raw['name']}: give `minutes` as a list of {raw['zoneCount']} numbers, 0 to skip a zone.")
    running = [zone for zone, each in enumerate(minutes, 1) if each]
    for zone in running:
        _check_zone(raw, zone, minutes[zone - 1])
    # A zone that was running anyway proves nothing of the new schedule.
    return ("sprinkler.run", {"schedule": minutes}), {} if running[0] == _zone(raw) else {"zone": running[0]}


def _run_zone(raw: Raw, given: Mapping[str, Any]) -> tuple[Command, State]:
    zones = {label: zone for zone, name in enumerate(raw["zoneNames"], 1) for label in (fold(name), str(zone))}
    zone = look_up(zones, fold(given.get("zone", "")), "zone")
    if "minutes" in given:
        minutes = [given["minutes"] if each == zone else 0 for each in range(1, raw["zoneCount"] + 1)]
        return _run_schedule(raw, {"minutes": minutes})
    _check_zone(raw, zone)
    return ("sprinkler.setActiveZone", {"index": zone}), {"zone": zone}


def _skip(message: str, raw: Raw, given: Mapping[str, Any]) -> tuple[Command, State]:
    if not _zone(raw):
        raise Refused(f"{raw['name']} is not running. Use run_zone or run_schedule.")
    return (message, {}), {}


_PROFILE = Profile(
    Kind.VALVE,
    {
        "open": Channel(fields.SWITCHABLE, lambda raw: bool(_zone(raw)), _close),
        "zone": Channel(fields.NUMBER, lambda raw: _zone(raw) or None),
        "zone_name": Channel(fields.TEXT, _zone_name),
        "paused": Channel(fields.FLAG, lambda raw: bool(raw.get("pausedScheduleZone"))),
    },
    {
        "run_zone": DeviceAction(
            Action(
                "Water one zone, by name or number.",
                {"zone": fields.TEXT, "minutes": Field("number", minimum=0.1, maximum=1440)},
            ),
            _run_zone,
        ),
        "run_schedule": DeviceAction(
            Action("Water the zones in turn: minutes for each.", free=("minutes",)), _run_schedule
        ),
        "stop": plain_action(fields.STOP, "sprinkler.stop", open=False, paused=False),
        "pause": plain_action(Action("Pause the schedule.", harmless=True), "sprinkler.pause", paused=True),
        "resume": plain_action(Action("Go on with a paused schedule."), "sprinkler.resume", open=True, paused=False),
        "next_zone": DeviceAction(Action("Skip to the next zone."), partial(_skip, "sprinkler.nextZone")),
        "previous_zone": DeviceAction(Action("Go back a zone."), partial(_skip, "sprinkler.previousZone")),
    },
    Role.SPRINKLER,
    timeout=8,
)


def sprinkler(raw: Raw, locale: Locale) -> Profile:
    return _PROFILE
