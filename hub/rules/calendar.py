"""Times of day, windows and schedules, in the house's own zone and under its own sun.

A clock time is worked out once for each calendar day, so a change of clocks can neither skip nor double it.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from cronsim import CronSim, CronSimError

from hub.errors import Refused
from hub.settings import HubSettings
from hub.times import parse_duration

DAY = timedelta(days=1)
_WEEK = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_RANGES = {"weekdays": "mon-fri", "weekend": "sat-sun", "weekends": "sat-sun"}
_NAMED_WINDOWS = {"dark": "sunset to sunrise", "daylight": "sunrise to sunset"}
_TIME = r"(?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d)?|24:00|sun(?:rise|set)(?: ?[+-] ?(?:\d{1,3} ?(?:h|min|m)){1,2})?"
_WINDOW = re.compile(rf"({_TIME}) ?(?:to|-|–) ?({_TIME})")
_DATE = r"(?:\d{4}-)?\d\d-\d\d"
_DATES = re.compile(rf"({_DATE})(?: ?(?:to|–|\.\.) ?({_DATE}))?")
_MAX_RUNS_WITHIN_JITTER = 400


class TimeOfDay(NamedTuple):
    """A time by the clock, or by the sun."""

    clock: time
    """For a time that follows the sun, this only tells morning from evening."""
    sun: str | None = None
    offset: float = 0

    def on(self, day: date, home: HubSettings) -> float:
        if self.sun:
            return _sun_time(self.sun, day, home.latitude or 0, home.longitude or 0, home.timezone) + self.offset
        return datetime.combine(day, self.clock, home.timezone).timestamp()


class DateRange(NamedTuple):
    """Both ends belong to it. Each is (year, month, day), or (month, day) for every year."""

    first: tuple[int, ...]
    last: tuple[int, ...]

    def includes(self, day: date) -> bool:
        key = (day.year, day.month, day.day)[-len(self.first) :]
        return self.first <= key <= self.last if self.first <= self.last else not self.last < key < self.first


class Window(NamedTuple):
    """The times at which a rule may fire."""

    start: TimeOfDay
    end: TimeOfDay
    days: frozenset[int]
    """The weekdays on which it opens. It may close on the next."""
    dates: tuple[DateRange, ...] = ()

    @property
    def follows_sun(self) -> bool:
        return bool(self.start.sun or self.end.sun)

    def holds(self, at: float, home: HubSettings) -> bool:
        return any(start <= at < end for start, end in self._spans(at, home))

    def next_edge(self, after: float, home: HubSettings) -> float:
        """Return when to look again: no later than its next opening or closing."""
        edges = (edge for span in self._spans(after, home) for edge in span if edge > after)
        return min(edges, default=after + DAY.total_seconds() / 2)

    def closing(self, at: float, home: HubSettings) -> float | None:
        """Return when it closes after a moment within it, if that is by the next day."""
        edge = self.next_edge(at, home)
        return None if self.holds(edge, home) else edge

    def _spans(self, around: float, home: HubSettings) -> Iterator[tuple[float, float]]:
        overnight = self.end.clock <= self.start.clock
        if self.follows_sun:
            # "sunset to 22:00" is empty on a day when the sun sets later. It does not last until tomorrow.
            small_hours = self.end.clock.hour < 4
            overnight = small_hours or self.end.clock.hour < 12 <= self.start.clock.hour
        for day in _days_around(around, home, ahead=1):
            if day.weekday() in self.days and (not self.dates or any(each.includes(day) for each in self.dates)):
                yield self.start.on(day, home), self.end.on(day + DAY * overnight, home)


class Schedule(NamedTuple):
    """The moments at which a rule fires."""

    times: tuple[TimeOfDay, ...]
    crons: tuple[str, ...]
    dates: tuple[datetime, ...]
    jitter: float = 0
    seed: str = ""

    @property
    def follows_sun(self) -> bool:
        return any(each.sun for each in self.times)

    @property
    def repeats(self) -> bool:
        return bool(self.times or self.crons)

    def next_run(self, after: float, home: HubSettings) -> float | None:
        """Return the first run after a moment. A run's jitter is the same whenever it is asked for."""
        best = None
        for planned in islice(self._planned(after - self.jitter, home), _MAX_RUNS_WITHIN_JITTER):
            if best is not None and planned >= best:
                break
            if after < (at := planned + self._offset(planned)) < (best or at + 1):
                best = at
        return best

    def _offset(self, planned: float) -> float:
        return int.from_bytes(hashlib.sha256(f"{self.seed} {planned:.0f}".encode()).digest()[:4]) % int(self.jitter + 1)

    def _planned(self, after: float, home: HubSettings) -> Iterator[float]:
        while (at := self._next_planned(after, home)) is not None:
            yield (after := at)

    def _next_planned(self, after: float, home: HubSettings) -> float | None:
        runs = [each.on(day, home) for each in self.times for day in _days_around(after, home, ahead=2)]
        runs += [each.replace(tzinfo=each.tzinfo or home.timezone).timestamp() for each in self.dates]
        for cron in self.crons:
            moments = (moment.timestamp() for moment in CronSim(cron, datetime.fromtimestamp(after, home.timezone)))
            # In the hour that repeats, cronsim first offers the run of its first pass again.
            runs.append(next((at for at in moments if at > after), after))
        return min((at for at in runs if at > after), default=None)


def check_place(home: HubSettings, *timings: Window | Schedule | None) -> None:
    if None in (home.latitude, home.longitude) and any(each and each.follows_sun for each in timings):
        raise Refused("Sunrise, sunset and dark need `latitude` and `longitude` under [hub] in the config.")


def parse_window(during: str | None, days: Iterable[str] = (), dates: Iterable[str] = ()) -> Window:
    """Read `22:00-06:00`, `sunset-30m to 23:00` or `dark`, or raise ValueError. None is the whole day."""
    text = " ".join((during or "0:00-0:00").lower().split())
    if not (found := _WINDOW.fullmatch(_NAMED_WINDOWS.get(text, text))):
        raise ValueError(f"'{text[:100]}' is not a window. Write '22:00-06:00', 'sunset-30m to 23:00' or 'dark'")
    return Window(_time_of_day(found[1]), _time_of_day(found[2]), parse_days(days), parse_dates(dates))


def parse_dates(given: Iterable[str]) -> tuple[DateRange, ...]:
    """Read `12-24`, `12-01 to 01-06` or `2027-07-01 to 2027-07-14`, or raise ValueError."""
    return tuple(_date_range(" ".join(each.lower().split())) for each in given)


def parse_days(given: Iterable[str]) -> frozenset[int]:
    """Read `mon`, `Friday`, `fri-sun` or `weekdays`, or raise ValueError. No day at all is every day."""
    days: set[int] = set()
    for part in (part.strip().lower() for each in given for part in each.split(",")):
        first, _, last = _DAY_RANGES.get(part, part).partition("-")
        start, end = _weekday(first), _weekday(last or first)
        days.update((start + step) % 7 for step in range((end - start) % 7 + 1))
    return frozenset(days or range(7))


def parse_schedule(given: Iterable[str], jitter: float = 0, seed: str = "") -> Schedule:
    """Read `07:30`, `sunset-15m`, `2027-03-14 18:00` or a cron line, or raise ValueError."""
    times, crons, dates = [], [], []
    for text in (" ".join(each.lower().split()) for each in given):
        try:
            if re.fullmatch(_TIME, text):
                times.append(_time_of_day(text))
            elif re.match(r"2\d{3}-\d\d-\d\d[ t]\d\d:", text):
                dates.append(datetime.fromisoformat(text.upper()))
            elif text.startswith("+"):
                raise ValueError("only save_rule takes a wait from now")
            else:
                CronSim(text, datetime.now().astimezone())
                crons.append(text)
        except (CronSimError, ValueError) as error:
            examples = "'07:30', 'sunset-15m', '2027-03-14 18:00' or a cron line such as '0 8 1 * *'"
            raise ValueError(f"'{text[:100]}' is not a time ({str(error)[:60].lower()}). Write {examples}") from None
    return Schedule(tuple(times), tuple(crons), tuple(dates), jitter, seed)


def _date_range(text: str) -> DateRange:
    with suppress(ValueError):
        if found := _DATES.fullmatch(text):
            first, last = (tuple(map(int, each.split("-"))) for each in (found[1], found[2] or found[1]))
            start, end = (date(*(2000, *each)[-3:]) for each in (first, last))  # A year that has 29 February.
            if len(first) == len(last) and (len(first) == 2 or start <= end):
                return DateRange(first, last)
    examples = "'12-24', '12-01 to 01-06' or '2027-07-01 to 2027-07-14', the month before the day"
    raise ValueError(f"'{text[:100]}' is not a range of dates. Write {examples}")


def _time_of_day(text: str) -> TimeOfDay:
    if not text.startswith("sun"):
        hour, minute, second, *_ = *map(int, text.split(":")), 0
        return TimeOfDay(time(hour % 24, minute, second))
    sun, sign, offset, *_ = *re.split(r" ?([+-])", text), "+", "0"
    return TimeOfDay(time(6 if sun == "sunrise" else 18), sun, parse_duration(offset) * (-1 if sign == "-" else 1))


def _weekday(word: str) -> int:
    for number, name in enumerate(_WEEK):
        if len(word.strip()) >= 3 and name.startswith(word.strip()):
            return number
    raise ValueError(f"'{word[:100]}' is not a day. Write 'mon', 'fri-sun', 'weekdays' or 'weekend'")


def _days_around(at: float, home: HubSettings, ahead: int) -> list[date]:
    today = datetime.fromtimestamp(at, home.timezone).date()
    return [today + DAY * step for step in range(-1, ahead + 1)]


@lru_cache(maxsize=64)
def _sun_time(event: str, day: date, latitude: float, longitude: float, zone: tzinfo) -> float:
    from astral import Observer, sun

    observer = Observer(latitude, longitude)
    noon, direction = sun.noon(observer, day, zone), -1 if event == "sunrise" else 1
    # Far north, a day's sunset can fall after midnight, so it is the one within twelve hours of that day's noon.
    for near in (day, day + DAY * direction):
        try:
            at: float = getattr(sun, event)(observer, near, zone).timestamp()
        except ValueError:
            continue
        if 0 < (at - noon.timestamp()) * direction <= 12 * 3600:
            return at
    # Under the midnight sun the night has no length, and in the polar night the day has none.
    return noon.timestamp() + (direction * 12 * 3600 if sun.elevation(observer, noon) > 0 else 0)
