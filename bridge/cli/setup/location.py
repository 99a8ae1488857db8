"""Where the house is, for sunrise and sunset. The cities come with tzdata and astral, so nothing is sent."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import typer
from astral import Observer, geocoder, sun

from bridge.cli.configure.apply_edits import changing
from bridge.cli.output import say
from bridge.config.files import ConfigFiles
from hub.text import fold

MAX_ANSWER_LENGTH = 100
_ANGLE = r"([+-]?\d{{1,3}}(?:[.,]\d+)?) ?°? ?([{}]?)"
_COORDINATES = re.compile(rf"\(?{_ANGLE.format('NS')}(?:[,;]? |[,;](?=.*\.)){_ANGLE.format('EW')}\)?")
_ISO_6709 = re.compile(r"([+-]\d\d)(\d\d)(?:\d\d)?([+-]\d{3})(\d\d)(?:\d\d)?")


class Place(NamedTuple):
    """A city, or a point that was typed."""

    name: str
    latitude: float
    longitude: float
    zone: str | None = None


def ask_location(config: Path) -> None:
    home = ConfigFiles(config).home
    if home.latitude is not None and home.longitude is not None:
        say(f"It is at {home.latitude}, {home.longitude}.")
        return
    say("Rules such as 'after dark' need this. Name the nearest large city, or paste coordinates from a map.")
    suggested = next((each.name for each in _zone_cities() if each.zone == str(home.timezone)), "skip")
    while (answer := typer.prompt("Where is the house (or skip)", suggested)).strip().lower() != "skip":
        try:
            place = find_place(answer, home.timezone)
        except ValueError as error:
            say(str(error))
            continue
        zone = _zone_for(place, home.timezone)
        with changing(config) as draft:
            draft.put(("hub", "latitude"), place.latitude)
            draft.put(("hub", "longitude"), place.longitude)
            if zone != home.timezone:
                draft.put(("hub", "timezone"), str(zone))
        with suppress(ValueError):  # Near a pole it may not set today.
            sunset = sun.sunset(Observer(place.latitude, place.longitude), tzinfo=zone)
            say(f"Today the sun sets there at {sunset:%H:%M}.")
        return


def find_place(answer: str, zone: ZoneInfo) -> Place:
    """Read coordinates or a city's name. Of cities that share a name, take the one nearest this time zone."""
    answer = " ".join(answer[:MAX_ANSWER_LENGTH].replace("−", "-").split())
    if found := _COORDINATES.fullmatch(answer.upper()):
        latitude, longitude = _degrees(found[1], found[2]), _degrees(found[3], found[4])
        if abs(latitude) > 90 or abs(longitude) > 180:
            raise ValueError("The latitude comes first and is at most 90. The longitude is at most 180.")
        return Place(answer, latitude, longitude)
    cities = defaultdict(list)
    for city in (*_zone_cities(), *_astral_cities()):
        cities[fold(city.name)].append(city)
    if named := cities.get(name := fold(answer)):
        return min(named, key=lambda city: abs(city.longitude - _meridian(zone)))
    similar = "".join(f"Did you mean {cities[each][0].name}? " for each in get_close_matches(name, cities, 1, 0.8))
    raise ValueError(f"{similar}Only capitals and some large cities are known. Coordinates look like 52.52, 13.40.")


def _meridian(zone: ZoneInfo) -> float:
    return (datetime.now(zone).utcoffset() or timedelta()) / timedelta(hours=1) * 15


def _degrees(number: str, side: str) -> float:
    degrees = round(float(number.replace(",", ".")), 2)  # A kilometre moves the sunset by seconds.
    return -abs(degrees) if side in ("S", "W") else degrees


def _zone_for(place: Place, own: ZoneInfo) -> ZoneInfo:
    """A new server often runs on UTC, and then `07:00` in a rule would not be the household's."""
    now = datetime.now(own)
    with suppress(KeyError):
        if place.zone and (theirs := ZoneInfo(place.zone)).utcoffset(now.replace(tzinfo=None)) != now.utcoffset():
            question = f"This machine keeps {own} time, and {place.name} keeps {theirs}. Use {theirs} for the house?"
            return theirs if typer.confirm(question, default=True) else own
    return own


def _zone_cities() -> Iterator[Place]:
    for line in (files("tzdata") / "zoneinfo" / "zone.tab").read_text(encoding="utf-8").splitlines():
        if not line.startswith("#") and (found := _ISO_6709.fullmatch((columns := line.split("\t"))[1])):
            name = columns[2].rpartition("/")[2].replace("_", " ")
            yield Place(name, _sexagesimal(found[1], found[2]), _sexagesimal(found[3], found[4]), columns[2])


def _sexagesimal(degrees: str, minutes: str) -> float:
    return round(int(degrees) + int(degrees[0] + minutes) / 60, 2)


def _astral_cities() -> Iterator[Place]:
    for city in geocoder.all_locations(geocoder.database()):
        yield Place(city.name, round(city.latitude, 2), round(city.longitude, 2), city.timezone)
