"""From the units that Home Assistant shows to the hub's."""

from typing import NamedTuple

from hub.units import tidy

_SCALES = {
    "W": {"mW": 1e-3, "kW": 1e3, "MW": 1e6, "GW": 1e9, "TW": 1e12, "BTU/h": 0.29307107},
    "kWh": {
        "mWh": 1e-6, "Wh": 1e-3, "MWh": 1e3, "GWh": 1e6, "TWh": 1e9, "J": 1 / 3.6e6, "kJ": 1 / 3600, "MJ": 1 / 3.6,
        "GJ": 1e3 / 3.6, "cal": 4.184 / 3.6e6, "kcal": 4.184 / 3600, "Mcal": 4.184 / 3.6, "Gcal": 4184 / 3.6,
    },
    "V": {"μV": 1e-6, "mV": 1e-3, "kV": 1e3, "MV": 1e6},
    "A": {"μA": 1e-6, "mA": 1e-3},
    "hPa": {
        "mPa": 1e-5, "Pa": 0.01, "kPa": 10, "bar": 1e3, "cbar": 10, "mbar": 1, "mmHg": 1.33322387, "inHg": 33.8638864,
        "inH₂O": 2.49088908, "psi": 68.9475729,
    },
}  # fmt: skip
_DEGREES = {"°C": (1.0, 0.0), "°F": (1.8, 32.0), "K": (1.0, 273.15)}
"""The degrees in one of Celsius, and the freezing point."""


class Temperatures(NamedTuple):
    """Home Assistant's unit of temperature and the hub's, each `°C` or `°F`."""

    theirs: str
    ours: str


class Scale(NamedTuple):
    """A conversion into `unit`."""

    unit: str | None
    factor: float = 1
    offset: float = 0
    places: int = 6

    def read(self, theirs: float | None) -> float | None:
        return None if theirs is None else tidy(theirs * self.factor + self.offset, self.places)

    def write(self, ours: float) -> float:
        return tidy((ours - self.offset) / self.factor, 6)


def degrees(theirs: str, ours: str, difference: bool = False) -> Scale:
    if theirs == ours or theirs not in _DEGREES:
        return Scale(theirs)
    (size, freezing), (our_size, our_freezing) = _DEGREES[theirs], _DEGREES[ours]
    factor = our_size / size
    return Scale(ours, factor, 0 if difference else our_freezing - freezing * factor, places=1)


def scaled(theirs: str | None, ours: str) -> Scale:
    """Return the conversion, or none at all for a unit that is not known."""
    factor = _SCALES.get(ours, {}).get(theirs or "")
    return Scale(ours, factor) if factor else Scale(theirs)


def scale_of(unit: str | None, device_class: str | None, temperatures: Temperatures) -> Scale:
    """Convert a temperature, and nothing else. Kelvin without a class is a colour."""
    if unit in ("°C", "°F") or (unit and device_class in ("temperature", "temperature_delta")):
        return degrees(unit, temperatures.ours, difference=device_class == "temperature_delta")
    return Scale(unit)
