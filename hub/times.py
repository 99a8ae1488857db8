"""Durations and moments as people write them."""

import math
import re
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Annotated

from pydantic import BeforeValidator

_SECONDS = {
    word: seconds
    for words, seconds in {
        "ms": 0.001,
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": 86400,
        "w week weeks": 604800,
    }.items()
    for word in words.split()
}
_PART = re.compile(r"(\d+(?:\.\d+)?)\s*([a-z]+)\s*")
_CLOCK = re.compile(r"(\d+:)?\d+:[0-5]\d(\.\d+)?")
_TIME_OF_DAY = re.compile(r"\d\d?(:\d\d?){0,2}")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MAX_DAYS = {"day": 1, "week": 7, "month": 31, "year": 366}
MAX_DURATION = 100 * 365 * 86400
NIGHT = time(22), time(7)


def parse_duration(given: object) -> float:
    """Return the seconds in `90`, `"10m"` or `"1h 30m"`, or raise ValueError."""
    text = str(given).strip().lower()[:100]
    parts = _PART.findall(text)
    if _CLOCK.fullmatch(text):
        raise ValueError(
            f"'{text}' could be a length or a time of day. Write a length as '23m' or '1h30m'; "
            "for a time of day, save a rule with `at`"
        )
    if parts and not _PART.sub("", text) and all(unit in _SECONDS for _, unit in parts):
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    else:
        seconds = float(text) if re.fullmatch(r"\d*\.?\d+(e-\d+)?", text) else math.nan
    if not seconds <= MAX_DURATION:
        raise ValueError(f"'{text}' is not a duration. Write seconds, or a form such as '30s', '10m' or '1h30m'")
    return float(seconds)


def parse_cue_time(given: object) -> float:
    """Read a place in a show as cue sheets write it: `"0:32.500"`, `"1:23:45"`, `"32s"`, or bare milliseconds."""
    text = str(given).strip()[:100]
    if _CLOCK.fullmatch(text):
        text = f"{sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(':')))):f}s"
    return parse_duration(f"{text}ms" if text.replace(".", "", 1).isdecimal() else text)


Seconds = Annotated[float, BeforeValidator(parse_duration, json_schema_input_type=str)]


def parse_moment(given: str, now: datetime) -> datetime:
    """Read `2h` (ago), `07:30`, `monday 18:00`, an ISO date and time, or a period's start, in the zone of `now`."""
    text = " ".join(given[:100].lower().split()).removesuffix(" ago").removeprefix("-")
    day, _, clock = text.rpartition(" ") if " " in text or ":" not in text else ("today", "", text)
    try:
        if text == "now":
            return now
        if period := parse_period(text, now):
            return period[0]
        if _TIME_OF_DAY.fullmatch(clock) and (named := _named_day(day, now.date())):
            return datetime.combine(named, time(*map(int, clock.split(":"))), now.tzinfo)  # type: ignore[arg-type]
        if re.match(r"\d{4}-", text):
            moment = datetime.fromisoformat(text.upper())
            return moment if moment.tzinfo else moment.replace(tzinfo=now.tzinfo)
        return datetime.fromtimestamp(now.timestamp() - parse_duration(text), now.tzinfo)
    except (ValueError, TypeError, OverflowError):
        examples = "'2h', 'yesterday', 'last night', 'this week', 'monday 07:30' or '2026-03-14T18:00'"
        raise ValueError(f"'{given[:100]}' is not a time. Write a form such as {examples}") from None


def parse_period(given: str, now: datetime) -> tuple[datetime, datetime] | None:
    """Return the start and end of `yesterday`, `monday`, `last night`, `this week`, `last month` or `2026-01`."""
    text, today = " ".join(given[:100].lower().split()), now.date()
    which, _, unit = text.partition(" ")
    if text in ("last night", "overnight"):
        start, end = datetime.combine(today - timedelta(1), NIGHT[0]), datetime.combine(today, NIGHT[1])
        return start.replace(tzinfo=now.tzinfo), end.replace(tzinfo=now.tzinfo)
    if which in ("this", "last") and unit in ("week", "month", "year"):
        first = _first_day(unit, today)
        first = _first_day(unit, first - timedelta(1)) if which == "last" else first
    elif re.fullmatch(r"[12]\d{3}-(0[1-9]|1[0-2])", text):
        first, unit = date.fromisoformat(f"{text}-01"), "month"
    elif day := _named_day(text, today):
        first, unit = day, "day"
    else:
        return None
    following = _first_day(unit, first + timedelta(_MAX_DAYS[unit]))
    return datetime.combine(first, time(), now.tzinfo), datetime.combine(following, time(), now.tzinfo)


def end_of(unit: str, at: float, zone: tzinfo) -> int:
    """Return when the local hour, day or month that holds `at` ends, whatever the clocks do in it."""
    local = datetime.fromtimestamp(at := math.floor(at), zone)
    if unit == "hour":
        return at + 3600 - local.minute * 60 - local.second
    following = _first_day(unit, _first_day(unit, local.date()) + timedelta(_MAX_DAYS[unit]))
    return int(datetime.combine(following, time(), zone).timestamp())


def _first_day(unit: str, day: date) -> date:
    before = {"day": 0, "week": day.weekday(), "month": day.day - 1, "year": day.timetuple().tm_yday - 1}
    return day - timedelta(before[unit])


def _named_day(text: str, today: date) -> date | None:
    """A weekday is its latest, which may be today. With `last` it is never today."""
    if text in ("today", "yesterday"):
        return today - timedelta(text == "yesterday")
    if (weekday := text.removeprefix("last ")) in _WEEKDAYS:
        back = (today.weekday() - _WEEKDAYS.index(weekday)) % 7
        return today - timedelta(back or (0 if weekday == text else 7))
    return date.fromisoformat(text) if re.fullmatch(r"[12]\d{3}-\d\d-\d\d", text) else None


def stamp(at: float, zone: tzinfo) -> str:
    return datetime.fromtimestamp(at, zone).isoformat(timespec="seconds")
