"""What an entity is, in the meanings of the word lists."""

from collections.abc import Set

from hub.model import Kind, Role

LIGHTS = {"lamp", "dimmer", "spot", "pendant", "chandelier", "sconce", "floor_lamp", "night_light", "strip"}
LIGHTS |= {"string_lights", "lantern"}
HANGINGS = {"blind", "curtain", "awning"}
OPENINGS = {"gate", "door", "window"}
_WARMERS = {"heater", "floor_heating", "boiler"}
_MEASURES = {"temperature", "humidity", "illuminance", "co2", "motion", "leak", "smoke", "power", "energy", "battery"}
_ALSO_MEASURED = {"open": "contact", "battery_low": "battery"}

# What a name can make of each kind. A light named "Front Door" is still no door.
_SORTS: dict[Kind, Set[str]] = {
    Kind.LIGHT: LIGHTS,
    Kind.SWITCH: {"socket", "pump", "sprinkler", "air_conditioner", "extractor", "siren", *_WARMERS},
    Kind.COVER: HANGINGS | OPENINGS,
    Kind.LOCK: {"door", "gate"},
    Kind.VALVE: {"sprinkler"},
    Kind.CLIMATE: {"air_conditioner", *_WARMERS},
    Kind.FAN: {"extractor"},
    Kind.SENSOR: {"contact", *OPENINGS, *_MEASURES},
    Kind.MEDIA: {"speaker", "tv"},
}

BROADER = {
    **dict.fromkeys(LIGHTS, "light"),
    "curtain": "blind",
    "awning": "blind",
    "extractor": "fan",
    "speaker": "media",
    "tv": "media",
    "floor_heating": "heater",
    "air_conditioner": "climate",
    "socket": "switch",
    "cold_water": "water",
    "hot_water": "water",
    "kids_room": "bedroom",
    "guest_room": "bedroom",
    "toilet": "bathroom",
    "entrance": "hall",
    "landing": "hall",
    **dict.fromkeys(("garden", "terrace", "porch", "driveway", "balcony"), "outside"),
    "ground_floor": "downstairs",
    "one_floor_up": "upstairs",
    "two_floors_up": "upstairs",
}
"""A search for the broader meaning also finds the narrower, and falls back on it. A write never does."""

_AKIN = {
    "climate": {"heater", "air_conditioner"},
    "fan": {"extractor", "speed"},
    "valve": {"water"},
    "leak": {"water"},
    "sprinkler": {"water"},
    "lock": {"door"},
    "light": {"brightness", "color"},
    "cover": {"position"},
    "media": {"volume"},
}


def sorts(kind: Kind, role: Role | None, fields: Set[str], named: Set[str]) -> set[str]:
    """Return what an entity surely is: by its kind, its role, what it measures and the meanings in its name."""
    found = {*(named & _SORTS.get(kind, set()))}
    if kind is Kind.COVER and role not in (None, Role.BLIND):
        found &= OPENINGS
    elif kind is Kind.COVER and (role or found & HANGINGS):
        return {kind, *(found & HANGINGS or {"blind"})}  # "Patio Door Blind" is no door.
    if kind is Kind.SENSOR:
        found |= _measures(fields)
    if "floor_lamp" in found:
        found.add("lamp")
    if role:
        found.add("door" if role is Role.GARAGE else role)
    return {kind, *found}


def related_meanings(sure: Set[str], role: Role | None, fields: Set[str]) -> set[str]:
    """Return what else someone who searches may take it for."""
    found = {akin for sort in sure for akin in _AKIN.get(sort, ())} | _measures(fields) - {"contact"}
    found |= {BROADER[sort] for sort in sure if sort in BROADER}
    if sure & _WARMERS:
        found.discard("air_conditioner")
    elif "air_conditioner" in sure:
        found.discard("heater")
    if role is Role.GARAGE:
        found |= {"garage", "gate"}
    if Kind.COVER in sure and not sure & OPENINGS:
        found |= {"blind", "curtain"}
    if "contact" in sure and not sure & OPENINGS:
        found |= {"door", "window"}
    return found - sure


def _measures(fields: Set[str]) -> set[str]:
    return _MEASURES & fields | {measure for field, measure in _ALSO_MEASURED.items() if field in fields}
