"""Built-in looks. A look's states are given to the lights in turn, and each light does what it can."""

from collections.abc import Mapping
from typing import Any

from hub.colors import WHITES
from hub.commands.requested_changes import Look
from hub.errors import Refused, look_up
from hub.fields import COLOR
from hub.model import State
from hub.text import fold
from hub.values import read_value


def _colors(brightness: int, *colors: str) -> tuple[State, ...]:
    return tuple({"color": color, "brightness": brightness} for color in colors)


def _white(brightness: int, kelvin: int) -> tuple[State, ...]:
    return ({"kelvin": kelvin, "brightness": brightness},)


TEMPLATES: Mapping[str, tuple[State, ...]] = {
    "ambient": _white(35, 2700),
    "bright": _white(100, 4000),
    "candle": _white(15, 1900),
    "cool": _white(85, 6500),
    "dinner": _white(45, 2400),
    "focus": _white(100, 5000),
    "movie": _white(10, 2400),
    "night": _white(5, 2000),
    "reading": _white(85, 3200),
    "video": _white(90, 5600),
    "warm": _white(70, 2700),
    "dramatic": _colors(60, "#ff0020", "#2000ff"),
    "forest": _colors(55, "#10a020", "#80c000", "#007050"),
    "ocean": _colors(60, "#0050ff", "#00c8d0", "#0018a0"),
    "party": _colors(100, "#ff0080", "#00c0ff", "#ffb000", "#8000ff", "#00ff60"),
    "sunset": _colors(60, "#ff5000", "#ff9020", "#e02060"),
}


def look_orders(
    template: str | None, palette: Mapping[str, str], targets: tuple[str, ...], **common: Any
) -> list[Look]:
    """Return the orders for a template on targets, or for a palette. `common` goes into each."""
    if bool(template) == bool(palette) or (palette and targets):
        raise Refused("Give either a `template` with `targets` or an `area`, or a `palette`.")
    if template:
        return [Look(targets=targets, states=look_up(TEMPLATES, fold(template), "template"), **common)]
    return [Look(targets=(target,), states=(_hue(given),), **common) for target, given in palette.items()]


def _hue(given: str) -> State:
    kelvin = given.strip().upper().removesuffix("K").strip()
    if kelvin.isdecimal() and len(kelvin) in (4, 5):
        return {"kelvin": int(kelvin)}
    try:
        return {"color": given if fold(given) in WHITES else read_value(COLOR, given, None)}
    except ValueError as error:
        raise Refused(f"A palette {error}.") from None
