"""Single values from the wire. Whatever is not plainly a value reads as None."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from hub.units import TemperatureUnit, convert_temperature, tidy

T = TypeVar("T")

ON_OFF = {"on": True, "off": False}
MAX_TEXT_LENGTH = 4096
_CONTROL = dict.fromkeys({*range(0x20), 0x7F} - {ord("\t"), ord("\n")})
_HEX = re.compile(r"0[xX]((?:[0-9a-fA-F]{2})+)")
_LOGIN = re.compile(r"(?<=://)[^/@\s]*@")
_DECIMAL = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")


def number(raw: Any) -> float | None:
    """The controller has rounded it already, and rounding again would be a good part of what an event costs."""
    if type(raw) is float or type(raw) is int:
        return None if not -1e15 < raw < 1e15 else raw if raw % 1 else int(raw)
    return tidy(float(raw), 3) if type(raw) is str and _DECIMAL.fullmatch(raw) else None


def percent(raw: Any) -> float | None:
    """A script's light can read 101.6, which is the byte for "unchanged" and no level."""
    value = number(raw)
    return value if value is not None and 0 <= value <= 100 else None


def level(raw: Any) -> int | None:
    """percent-snap: 5 is stored as 5.2. In whole numbers, what was written is what is read."""
    value = percent(raw)
    return None if value is None else max(round(value), 1 if value else 0)


def degrees(raw: Any, unit: TemperatureUnit) -> float | None:
    """no-value: the lowest few numbers stand for no reading."""
    value = number(raw)
    return convert_temperature(value, "C", unit) if value is not None and value >= -124.9 else None


def count(raw: Any) -> float | None:
    """no-value: so does the highest 16-bit number."""
    return None if raw == 0xFFFF else number(raw)


def word(raw: Any, meanings: Mapping[str, T]) -> T | None:
    return meanings.get(raw) if type(raw) is str else None


def one_of(raw: Any, words: tuple[str, ...]) -> str | None:
    return raw if raw in words else None


def mask(raw: Any) -> int | None:
    if type(raw) is str and re.fullmatch("0[xX][0-9a-fA-F]{1,8}", raw):
        return int(raw, 16)
    return raw if type(raw) is int and raw >= 0 else None


def text(raw: Any) -> str | None:
    return raw[:MAX_TEXT_LENGTH].translate(_CONTROL).strip() if type(raw) is str else None


def label(raw: Any) -> str:
    """name-escapes: in a name, `\\10` is the line break of the vendor's app."""
    return " ".join((text(raw) or "").replace("\\10", " ").split())


def without_login(url: str) -> str:
    return _LOGIN.sub("", url)


def octets(raw: Any) -> bytes:
    return bytes.fromhex(found[1]) if type(raw) is str and (found := _HEX.fullmatch(raw)) else b""
