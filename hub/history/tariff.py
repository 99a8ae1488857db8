"""The `[energy]` table: which meters count others too, and what a kWh costs when."""

import math
from datetime import datetime, time, tzinfo
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, pairwise
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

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
    """Another price for a part of each day, which may run past midnight."""

    start: _TimeOfDay = Field(alias="from", description="When it begins, such as `23:30`.")
    end: _TimeOfDay = Field(alias="to", description="When it ends.")
    price: _Price = Field(description="The price of a kWh in that time.")

    @property
    def minutes(self) -> tuple[int, int]:
        return _minute(self.start), _minute(self.end)

    def holds_at(self, minute: int) -> bool:
        start, end = self.minutes
        return (minute - start) % MINUTES_A_DAY < (end - start) % MINUTES_A_DAY


class EnergySettings(Settings):
    """The main meters, the sub-meters and the tariff."""

    main_meter: Words = Field((), description="The id of the meter for the whole home; several, for phases or sites.")
    sub_meters: dict[str, Words] = Field({}, description="By a meter's id, the ids of the devices that it counts too.")
    price: _Price | None = Field(None, description="The price of a kWh, outside any `rates`.")
    currency: str | None = Field(None, max_length=10, description="Shown beside costs, such as `EUR`.")
    rates: tuple[Rate, ...] = Field(
        (), max_length=48, description="Other prices by time of day: `from`, `to`, `price`."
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
        if any(rate.start == rate.end for rate in self.rates):
            raise ValueError("a rate ends when it begins. For one price all day, use `price` alone")
        for one, other in combinations(self.rates, 2):
            if one.holds_at(other.minutes[0]) or other.holds_at(one.minutes[0]):
                raise ValueError(f"the rates from {one.start:%H:%M} and {other.start:%H:%M} overlap. Shorten one")
        return self


class Tariff:
    """Prices by the local clock. A flat price is not its concern: that multiplies any sum."""

    def __init__(self, settings: EnergySettings, zone: tzinfo) -> None:
        self.zone = zone
        self.settings = settings
        self._changes = sorted({minute for rate in settings.rates for minute in rate.minutes})
        rates = [(*rate.minutes, rate.price) for rate in settings.rates]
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
        minute = _minute(datetime.fromtimestamp(at, self.zone))
        return next((rate.price for rate in self.settings.rates if rate.holds_at(minute)), self.settings.price or 0)


def _minute(moment: time | datetime) -> int:
    return moment.hour * 60 + moment.minute
