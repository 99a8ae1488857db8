"""The `[energy]` table: which meters count others too, and what a kWh costs when."""

import math
from datetime import datetime, time, tzinfo
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, pairwise
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from hub.rules.calendar import DateRange, parse_dates, parse_days
from hub.settings import Settings, Words
from hub.times import end_of

MINUTES_A_DAY = 24 * 60


def _whole_minute(given: time) -> time:
    if given.second or given.microsecond or given.tzinfo:
        raise ValueError("write hours and minutes in the hub's time zone, such as '23:30'")
    return given


_Price = Annotated[float, Field(allow_inf_nan=False)]
_TimeOfDay = Annotated[time, AfterValidator(_whole_minute)]


class Rate(Settings):
    """Another price for a part of the day, for some days, or both. Days go by the calendar, as on a bill."""

    start: _TimeOfDay | None = Field(None, alias="from", description="When it begins, such as `23:30`.")
    end: _TimeOfDay | None = Field(None, alias="to", description="When it ends.")
    days: Words = Field((), description="Only on `mon`, `fri-sun`, `weekend`…")
    dates: Words = Field((), description="Only on `12-24`, `2026-01-01 to 2026-06-30`…")
    price: _Price = Field(description="The price of a kWh in that time.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.start is None) != (self.end is None):
            raise ValueError("give both `from` and `to`, or neither for the whole day")
        if self.start is not None and self.start == self.end:
            raise ValueError("a rate ends when it begins. For the whole day, leave out `from` and `to`")
        if self.calendar == (parse_days(()), ()) and self.start is None:
            raise ValueError("give `from` and `to`, `days` or `dates`. For one price at all times, use `price` alone")
        return self

    @cached_property
    def calendar(self) -> tuple[frozenset[int], tuple[DateRange, ...]]:
        return parse_days(self.days), parse_dates(self.dates)

    @cached_property
    def minutes(self) -> tuple[int, int]:
        """The first, and how many it lasts. It may run past midnight."""
        start, end = _minute(self.start or time()), _minute(self.end or time())
        return start, (end - start) % MINUTES_A_DAY or MINUTES_A_DAY

    def holds_at(self, local: datetime) -> bool:
        days, dates = self.calendar
        on_the_day = local.weekday() in days and (not dates or any(each.includes(local) for each in dates))
        return on_the_day and self.spans(_minute(local))

    def spans(self, first: int, count: int = 1) -> bool:
        """Whether these minutes are all within its part of the day."""
        start, length = self.minutes
        return length == MINUTES_A_DAY or (first - start) % MINUTES_A_DAY + count <= length

    def covers(self, other: "Rate") -> bool:
        (days, dates), (its_days, its_dates) = self.calendar, other.calendar
        within = (any(a == b or a.first <= b.first <= b.last <= a.last for a in dates) for b in its_dates)
        return self.spans(*other.minutes) and days >= its_days and (not dates or (bool(its_dates) and all(within)))


class EnergySettings(Settings):
    """The main meters, the sub-meters and the tariff."""

    main_meter: Words = Field((), description="The id of the meter for the whole home; several, for phases or sites.")
    sub_meters: dict[str, Words] = Field({}, description="By a meter's id, the ids of the devices that it counts too.")
    price: _Price | None = Field(None, description="The price of a kWh, outside any `rates`.")
    currency: str | None = Field(None, max_length=10, description="Shown beside costs, such as `EUR`.")
    rates: tuple[Rate, ...] = Field(
        (),
        max_length=100,
        description="Each a `price` with `from` and `to`, `days` or `dates`. The first that fits holds.",
    )

    @property
    def included(self) -> dict[str, str]:
        """By a device's id, its sub-meter's."""
        return {device: meter for meter, devices in self.sub_meters.items() for device in devices}

    @model_validator(mode="after")
    def _check_sub_meters(self) -> Self:
        try:
            TopologicalSorter(self.sub_meters).prepare()
        except CycleError as error:
            raise ValueError(f"in `sub_meters`, {error.args[1][0]} is behind itself. Take it out of one list") from None
        return self

    @model_validator(mode="after")
    def _check_rates(self) -> Self:
        if self.rates and self.price is None:
            raise ValueError("add `price`, for the times that no rate covers")
        for (first, one), (second, other) in combinations(enumerate(self.rates, 1), 2):
            alike = one.start and other.start and one.calendar == other.calendar
            if alike and (one.spans(other.minutes[0]) or other.spans(one.minutes[0])):
                raise ValueError(f"the rates from {one.start:%H:%M} and {other.start:%H:%M} overlap. Shorten one")
            if one.covers(other):
                raise ValueError(f"rate {second} never holds, since rate {first} fits first. Put it before that one")
        return self


class Tariff:
    """Prices by the local clock. A flat price is not its concern: that multiplies any sum."""

    def __init__(self, settings: EnergySettings, zone: tzinfo) -> None:
        self.zone = zone
        self.settings = settings
        self._changes = {_minute(edge) for rate in settings.rates for edge in (rate.start, rate.end) if edge}
        rates = [(*rate.minutes, *rate.days, *rate.dates, rate.price) for rate in settings.rates]
        self.name = f"{zone} {settings.price} {rates}" if rates else ""
        """Tells stored costs that were worked out with these prices from others. Empty without rates."""

    def hours(self, start: float, end: float) -> list[float]:
        """Return the bounds of the local hours in a span. An hour in which the price changes is cut there."""
        bounds = [start]
        while (at := bounds[-1]) < end:
            local = datetime.fromtimestamp(at, self.zone)
            waits = ((minute - _minute(local) - 1) % MINUTES_A_DAY + 1 for minute in self._changes)
            change = math.floor(at) - local.second + 60 * min(waits, default=MINUTES_A_DAY)
            bounds.append(min(end, change, end_of("hour", at, self.zone)))
        return bounds

    def price(self, start: float, end: float) -> float:
        """Return the mean price over a span."""
        if not self.name:
            return 0
        return sum(self._price_at(a) * (b - a) for a, b in pairwise(self.hours(start, end))) / (end - start)

    def _price_at(self, at: float) -> float:
        local = datetime.fromtimestamp(at, self.zone)
        return next((rate.price for rate in self.settings.rates if rate.holds_at(local)), self.settings.price or 0)


def _minute(moment: time | datetime) -> int:
    return moment.hour * 60 + moment.minute
