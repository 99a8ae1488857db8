"""What a DMX channel does, worked out from its entry in a fixture definition."""

import re
from xml.etree.ElementTree import Element

from msgspec import Struct

from adapters.qlc.files.xml import text, tidy_name, whole

# The type that QLC+ reports for a channel: its colour if it is an intensity, or else the number of its group.
_COLOURS = {
    "red": "FF0000", "green": "00FF00", "blue": "0000FF", "cyan": "00FFFF", "magenta": "FF00FF", "yellow": "FFFF00",
    "amber": "FF7E00", "white": "FFFFFF", "uv": "9400D3", "lime": "ADFF2F", "indigo": "4B0082",
}  # fmt: skip
_GROUPS = ("intensity", "colour", "gobo", "speed", "pan", "tilt", "shutter", "prism", "beam", "effect", "maintenance")
_PRESET_GROUPS = {
    "Intensity": "intensity", "PositionPan": "pan", "PositionX": "pan", "Position": "tilt", "Speed": "speed",
    "Color": "colour", "Gobo": "gobo", "Shutter": "shutter", "Beam": "beam", "Prism": "prism",
}  # fmt: skip
_PRESET_ROLES = {"masterdimmer": "master", "value": "dimmer", "lightness": "dimmer"}
INTENSITY = "0.#"
MAX_NAME = 200
"""Names are searched with patterns that take quadratic time."""
CLOSED = re.compile(r"^(shutter |light |leds? )?(closed?|black.?out|black|off)$", re.I)

_DIMS = re.compile(r"\bdim(?!.*(curve|mode|fade|effect|control))|intensity|brightness|^master$|^ch ?\d+$", re.I)
_DIMMING = re.compile(r"\bdim|intensity|bright|\b[01] ?%? ?(-+>?|to|>) ?100|100 ?%? ?(-+>?|to) ?0|min.*max", re.I)
_NOT_DIMMING = re.compile(
    r"strob|curve|mode|full|slow|fast|constantly|permanent|random|music|sound|puls|ramp|then|effect|dual"
    r"|dimmer (at )?100 ?%$",
    re.I,
)
_MAY_DIM = re.compile(
    r"^(?!.*(macro|iris|curve|mode\b(?!\))))(.*(dim|intensity|bright|master|shut|strob)|light|ch)", re.I
)
_SHUTS = re.compile(r"shut+er|strob", re.I)
_NAMED_ROLES = {
    "laser": re.compile(r"laser(?!.*(rotat|speed|motor|pattern))", re.I),
    "smoke": re.compile(r"^(?!.*(duration|interval|time|sync|^fan)).*\b(smoke|fog|[hf]aze)", re.I),
}
_WHITES = {"warm": re.compile(r"warm|\bww\b", re.I), "cool": re.compile(r"co(ol|ld)|\bcw\b", re.I)}


class Range(Struct, frozen=True, omit_defaults=True):
    """One of a channel's capabilities."""

    low: int
    high: int
    name: str
    preset: str = ""
    resources: tuple[str, str] = ("", "")
    """A colour on a wheel, or the hertz at each end of a strobe."""

    @property
    def middle(self) -> int:
        return (self.low + self.high) // 2 if self.low else 0

    @property
    def width(self) -> int:
        return self.high - self.low

    def holds(self, value: int) -> bool:
        return self.low <= value <= self.high


class Channel(Struct, frozen=True):
    """A channel of a definition, with the role that the hub gives it."""

    name: str
    role: str
    """A colour, `master`, `dimmer`, `hue`, `saturation`, `smoke` or `laser`; otherwise its group, such as `pan`."""
    reported_as: str | None = None
    """The type that QLC+ gives it, if a definition says."""
    fine: bool = False
    preset: str = ""
    ranges: tuple[Range, ...] = ()


def plain_channel(name: str, role: str) -> Channel:
    return Channel(name, role, INTENSITY + _COLOURS.get(role, "000000"))


def dimming_range(ranges: tuple[Range, ...]) -> Range | None:
    """Return the part of a channel that dims, where it also strobes, resets or strikes the lamp."""
    dimming = [each for each in ranges if _DIMMING.search(each.name) and not _NOT_DIMMING.search(each.name)]
    if len(dimming) > 2 and all(map(_steps_up, dimming, dimming[1:])):
        return Range(dimming[0].low, dimming[-1].high, "Dimmer")
    return max((each for each in dimming if each.width > 15), key=lambda each: each.width, default=None)


def _steps_up(lower: Range, upper: Range) -> bool:
    """As from "Dimmer #1" to "Dimmer #2"."""
    same_words = re.sub(r"\d", "", lower.name) == re.sub(r"\d", "", upper.name)
    one, other = (whole(re.sub(r"\D", "", each.name)) for each in (lower, upper))
    return upper.low == lower.high + 1 and same_words and 0 <= one < other


def read_channel(element: Element) -> Channel:
    name, preset = tidy_name(element.get("Name", ""))[:MAX_NAME], element.get("Preset", "")
    ranges = tuple(_read_range(each) for each in element.iterfind("Capability"))
    if preset and preset != "Custom":
        group = next((group for start, group in _PRESET_GROUPS.items() if preset.startswith(start)), "nothing")
        fine, word = preset.endswith("Fine"), preset.removeprefix("Intensity").removesuffix("Fine").lower()
        role = _PRESET_ROLES.get(word, word) if group == "intensity" else group
    else:
        group, colour = text(element, "Group").lower() or "intensity", text(element, "Colour").lower()
        fine = element.find("Group[@Byte='1']") is not None
        role = colour if group == "intensity" and colour in _COLOURS else _custom_role(name, group, ranges)
    number = _GROUPS.index(group) if group in _GROUPS else None
    reported_as = INTENSITY + _COLOURS.get(role, "000000") if number == 0 else number and str(number)
    if role == "white":
        role = next((white for white, pattern in _WHITES.items() if pattern.search(name)), role)
    if group not in ("speed", "pan", "tilt"):
        role = next((hazard for hazard, pattern in _NAMED_ROLES.items() if pattern.search(name)), role)
    return Channel(name, role, reported_as or None, fine, preset, ranges)


def _custom_role(name: str, group: str, ranges: tuple[Range, ...]) -> str:
    # Whatever group a definition files it under, a dimmer or shutter that is closed at 0 keeps the light in.
    closed_at_0 = any(each.holds(0) and CLOSED.match(each.name) for each in ranges)
    if group not in ("intensity", "shutter") and not (closed_at_0 and re.search("dim|shut", name, re.I)):
        return "shutter" if any(each.preset == "ShutterOpen" for each in ranges) and _SHUTS.search(name) else group
    shared = len(ranges) > 1
    if _MAY_DIM.search(name) and dimming_range(ranges) if shared else group == "intensity" and _DIMS.search(name):
        return "dimmer"
    return "shutter" if _SHUTS.search(name) else group


def _read_range(element: Element) -> Range:
    low, high = (min(255, whole(element.get(end), 0)) for end in ("Min", "Max"))
    resources = element.get("Res1") or element.get("Color", ""), element.get("Res2") or element.get("Color2", "")
    return Range(low, high, text(element)[:MAX_NAME], element.get("Preset", ""), resources)
