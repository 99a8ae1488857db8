"""Lights and switches."""

from msgspec.structs import replace

from adapters.homeassistant.domain_profile import (
    POWER,
    Call,
    Channel,
    HassState,
    Profile,
    chosen,
    number,
    only_off,
    present,
    setting,
    texts,
)
from adapters.homeassistant.units import Temperatures
from hub import fields
from hub.colors import to_hex, to_rgb
from hub.errors import Refused
from hub.model import Kind, Role, Value

_EFFECT = 4
_COLOR_MODES = ("hs", "xy", "rgb", "rgbw", "rgbww")
_XY_TOLERANCE = 15  # Home Assistant's own way from RGB to xy and back loses up to 12 of 255.


def _read_brightness(now: HassState) -> Value:
    level = number(now.get("brightness"))
    return None if level is None else min(100, max(1, round(level / 2.55)))


def _level(percent: float) -> int:
    return max(1, round(percent * 2.55))


_BRIGHTNESS = Channel(
    fields.LEVEL,
    _read_brightness,
    lambda percent: Call("turn_on", {"brightness": _level(percent)}),
    lambda percent: max(1, round(_level(percent) / 2.55)),
)


def _read_color(now: HassState) -> Value:
    """A white has an RGB value too, but only what the light is set by can be written back."""
    given = now.get("rgb_color")
    if now.get("color_mode") not in _COLOR_MODES or not isinstance(given, list) or len(given) != 3:
        return None
    red, green, blue = ((number(part) or 0) / 255 for part in given)
    return to_hex((red, green, blue))


def _at_full_level(color: str) -> str:
    red, green, blue = to_rgb(color)
    if not (peak := max(red, green, blue)):
        raise Refused("A light cannot shine black. Turn it off instead.")
    return to_hex((red / peak, green / peak, blue / peak))


def _color(modes: set[str]) -> Channel:
    """In the modes hs and xy a colour has no level of its own."""
    return Channel(
        replace(fields.COLOR, tolerance=_XY_TOLERANCE) if "xy" in modes else fields.COLOR,
        _read_color,
        lambda color: Call("turn_on", {"rgb_color": list(bytes.fromhex(color[1:]))}),
        None if modes & {"rgb", "rgbw", "rgbww"} else _at_full_level,
    )


def _kelvin(now: HassState) -> Channel:
    low, high = number(now.get("min_color_temp_kelvin")) or 2000, number(now.get("max_color_temp_kelvin")) or 6535
    write = setting("turn_on", "color_temp_kelvin")
    return Channel(fields.kelvin(low, high), lambda now: number(now.get("color_temp_kelvin")), write)


def light(now: HassState, _: Temperatures) -> Profile:
    modes = set(texts(now.get("supported_color_modes")))
    channels = present(
        on=POWER,
        brightness=_BRIGHTNESS if modes - {"onoff", "unknown"} else None,
        color=_color(modes) if modes.intersection(_COLOR_MODES) else None,
        kelvin=_kelvin(now) if "color_temp" in modes else None,
        effect=chosen(now.get("effect_list"), "effect", "turn_on") if now.supports(_EFFECT) else None,
    )
    return Profile(Kind.LIGHT, channels, adjust=only_off)


def switch(now: HassState, _: Temperatures) -> Profile:
    return Profile(Kind.SWITCH, {"on": POWER}, role=Role.SOCKET if now.get("device_class") == "outlet" else None)
