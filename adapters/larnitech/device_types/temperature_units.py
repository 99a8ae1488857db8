"""Temperatures, which the controller keeps in °C, in the hub's unit."""

from functools import lru_cache
from typing import Any

from adapters.larnitech.device import Widget
from adapters.larnitech.wire_values import degrees, number
from hub.model import Field
from hub.units import TemperatureUnit, convert_temperature

THERMOMETER: dict[TemperatureUnit, Field] = {"C": Field("number", unit="°C"), "F": Field("number", unit="°F")}


def setpoint(widget: Widget, lowest: float, highest: float, step: float = 0.5) -> Field:
    """The limits and the step are in °C. Limits in the record come first."""
    start, span = number(widget.record.get("t-min")), number(widget.record.get("t-delta"))
    start = lowest if start is None else start
    return _setpoint(widget.site.unit, start, start + (span if span and span > 0 else highest - lowest), step)


@lru_cache(maxsize=256)
def _setpoint(unit: TemperatureUnit, lowest: float, highest: float, step: float) -> Field:
    return Field(
        "number",
        writable=True,
        unit=f"°{unit}",
        minimum=convert_temperature(lowest, "C", unit),
        maximum=convert_temperature(highest, "C", unit),
        step=step if unit == "C" else 1,
        tolerance=0.05 if unit == "C" else 0.15,
    )


def room_temperature(widget: Widget, key: str = "current") -> float | None:
    """no-value: a climate device without a sensor reports exactly 0."""
    return degrees(widget.status.get(key) or None, widget.site.unit)


def celsius(widget: Widget, wanted: Any) -> float:
    return convert_temperature(wanted, widget.site.unit, "C")
