"""Values that a script or a plugin on the controller sets."""

import struct
from collections.abc import Callable

from adapters.larnitech.device import Fields, Row, Widget
from adapters.larnitech.device_types.temperature_units import THERMOMETER
from adapters.larnitech.wire_values import degrees, number, octets, percent, text
from hub.fields import NUMBER, PERCENT, TEXT
from hub.model import Field, Kind, State
from hub.units import TemperatureUnit, convert_temperature, tidy

_SCALES: dict[str, TemperatureUnit] = {"TS": "C", "°C": "C", "°F": "F"}
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_WEATHER_NOW, _WEATHER_DAY = struct.Struct("<BBbHBBH"), struct.Struct("<BBbb")
_SKIES = {
    "storm": (0, 1, 2), "thunder": (3, 4, 37, 38, 39, 45, 47), "sleet": (5, 6, 7, 18), "rain": (*range(8, 13), 40),
    "snow": (*range(13, 17), 41, 42, 43, 46), "hail": (17, 35), "fog": range(19, 23), "windy": (23, 24), "cold": (25,),
    "cloudy": (26, 27, 28), "partly cloudy": (29, 30, 44), "clear": (31, 32, 33, 34), "hot": (36,),
}  # fmt: skip
_CONDITIONS = {code: sky for sky, codes in _SKIES.items() for code in codes}
"""By Yahoo's weather codes."""


def _word_sensor(widget: Widget) -> float | None:
    """The controller prints any two bytes as a signed 8.8 number, whatever the script meant by them."""
    value, meant = number(widget.status.get("state")), widget.declared.get("vtype", "float").lower()
    if value is None:
        return None
    whole = round(value * 256)
    return {"float": None if value == -128 else value, "int": whole, "uint": whole & 0xFFFF}.get(meant)


def _long_sensor(widget: Widget) -> float | None:
    data = octets(widget.status.get("hex"))
    return tidy(int.from_bytes(data[:4], "little", signed=True) / 256, 3) if len(data) >= 4 else None


def _gauge_fields(widget: Widget) -> Fields:
    unit = text(widget.declared.get("dim")) or None
    return {"temperature": THERMOMETER[widget.site.unit]} if unit in _SCALES else {"value": Field("number", unit=unit)}


def _gauge(measure: Callable[[Widget], float | None]) -> Row:
    def read(widget: Widget) -> State:
        value = measure(widget)
        if not (scale := _SCALES.get(text(widget.declared.get("dim")) or "")):
            return {"value": value}
        value = degrees(value, "C")
        return {"temperature": None if value is None else convert_temperature(value, scale, widget.site.unit)}

    return Row(kind=Kind.SENSOR, fields=_gauge_fields, read=read, wired=False)


def _read_text(widget: Widget) -> State:
    if "state" in widget.status or "hex" not in widget.status:
        return {"value": text(widget.status.get("state"))}
    return {"value": text(octets(widget.status["hex"]).partition(b"\0")[0].decode(errors="replace"))}


def _read_sun(widget: Widget) -> State:
    data = octets(widget.status.get("hex"))
    minutes = struct.unpack_from("<HH", data) if len(data) >= 4 else (1440, 1440)
    rises, sets = (f"{each // 60:02}:{each % 60:02}" if each < 1440 else None for each in minutes)
    return {"sunrise": rises, "sunset": sets}


def _weather_fields(widget: Widget) -> Fields:
    return {
        "condition": TEXT,
        "temperature": THERMOMETER[widget.site.unit],
        "humidity": PERCENT,
        "pressure": Field("number", unit="mmHg"),
        "wind_speed": Field("number", unit="km/h"),
        "wind_bearing": NUMBER,
        "forecast": TEXT,
    }


def _read_weather(widget: Widget) -> State:
    data, unit = octets(widget.status.get("hex")), widget.site.unit
    if len(data) < _WEATHER_NOW.size:
        return dict.fromkeys(_weather_fields(widget))
    code, humidity, celsius, pressure, wind_fraction, wind, bearing = _WEATHER_NOW.unpack_from(data)
    days = (_WEATHER_DAY.unpack_from(data, at) for at in range(_WEATHER_NOW.size, len(data) - 3, _WEATHER_DAY.size))
    forecast = (
        f"{_WEEKDAYS[day]}: {_CONDITIONS.get(sky, 'unknown')}, {degrees(low, unit)} to {degrees(high, unit)} °{unit}"
        for sky, day, low, high in days
        if day < len(_WEEKDAYS)
    )
    return {
        "condition": _CONDITIONS.get(code),
        "temperature": degrees(celsius, unit),
        "humidity": percent(humidity),
        "pressure": pressure or None,
        "wind_speed": tidy(wind + wind_fraction / 250),
        "wind_bearing": bearing % 360,
        "forecast": text("; ".join(forecast)) or None,
    }


_TEXT = Row(kind=Kind.SENSOR, fields={"value": TEXT}, read=_read_text, wired=False)

ROWS = {
    "virtual/sensor": _gauge(_word_sensor),
    "virtual/sensor32": _gauge(_long_sensor),
    "virtual/text": _TEXT,
    "virtual/long-text": _TEXT,
    "virtual/sunrise": Row(kind=Kind.SENSOR, fields={"sunrise": TEXT, "sunset": TEXT}, read=_read_sun, wired=False),
    "virtual/weather": Row(kind=Kind.SENSOR, fields=_weather_fields, read=_read_weather, wired=False),
}
