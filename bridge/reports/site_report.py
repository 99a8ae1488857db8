"""The printable page about one installation."""

from collections import defaultdict
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

Row = dict[str, Any]


def render(*, entities: list[Row], absences: list[Row], **sections: Any) -> str:
    """Return one HTML page that loads nothing and runs nothing. `absences` are statistics of `available`."""
    rooms: defaultdict[str, list[Row]] = defaultdict(list)
    away = {row["id"]: row["seconds"]["false"] for row in absences if "seconds" in row}
    several_sites = len({entity["site"] for entity in entities}) > 1
    devices = sorted((each | {"seconds_away": away.get(each["id"], 0)} for each in entities), key=_by_place)
    for device in devices:
        site = f"{device['site']}: " if several_sites and device["site"] else ""
        rooms[site + (device["area"] or "No area")].append(device)
    environment = Environment(autoescape=True, undefined=StrictUndefined, finalize=_blank_if_none, trim_blocks=True)
    environment.filters |= {"moment": _moment, "duration": _duration}
    template = environment.from_string(files(__package__).joinpath("site_report.html").read_text(encoding="utf-8"))
    return template.render(devices=devices, rooms=rooms, **sections)


def _by_place(device: Row) -> tuple[str, bool, str, str]:
    return device["site"] or "", not device["area"], (device["area"] or "").casefold(), device["name"].casefold()


def _blank_if_none(value: object) -> object:
    return "" if value is None else value


def _moment(stamp: str) -> str:
    return stamp[:16].replace("T", " ")


def _duration(seconds: float) -> str:
    size, unit = next(each for each in ((86400, "d"), (3600, "h"), (60, "min"), (1, "s")) if each[0] <= max(seconds, 1))
    return f"{seconds / size:.3g} {unit}"
