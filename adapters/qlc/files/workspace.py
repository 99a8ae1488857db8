"""Reads a workspace (`.qxw`): where fixtures are patched, and what functions and widgets drive."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Literal
from xml.etree.ElementTree import Element

from msgspec import Struct

from adapters.qlc.files.xml import BadFile, text, tidy_name, whole

UNIVERSE = 512
NO_ID = 2**32 - 1
Part = int | Literal["position", "light"]
"""A channel by its index, or all of a fixture's channels of one sort."""
Drives = Mapping[tuple[int, Part], int]
"""The highest value that something gives, by fixture id and part."""


class Patch(Struct, frozen=True, kw_only=True):
    id: int
    name: str
    manufacturer: str
    model: str
    mode: str
    start: int
    """Its first channel, counted from 0 across all universes."""
    channels: int
    group: str | None


class Control(Struct, frozen=True, kw_only=True):
    """Something in QLC+ that drives fixtures, by itself or through functions."""

    id: int
    name: str
    type: str
    drives: Drives = {}
    children: tuple[int, ...] = ()
    opaque: bool = False
    """It does more than `drives` and `children` say, as a script does."""
    in_file: bool = True
    """False if only the running QLC+ has it, so that nothing is known of what it does."""


class Function(Control, frozen=True, kw_only=True):
    folder: str = ""
    internal: bool = False

    @property
    def key(self) -> str:
        return f"function-{self.id}"


class Widget(Control, frozen=True, kw_only=True):
    action: str = ""
    """A button's action, a slider's mode, or a cue list's layout of buttons. Empty if unknown."""
    raised: bool = False
    """A slider that was saved above 0, and starts there."""

    @property
    def key(self) -> str:
        return f"widget-{self.id}"


class Workspace(Struct, frozen=True):
    patches: tuple[Patch, ...] = ()
    functions: Mapping[int, Function] = {}
    widgets: Mapping[int, Widget] = {}
    startup: int = NO_ID
    """The function that QLC+ starts when it loads the workspace."""


def read_workspace(root: Element) -> Workspace:
    groups = {whole(group.get("ID")): group for group in root.iterfind("Engine/FixtureGroup")}
    members = {id: {whole(head.get("Fixture")) for head in group.iterfind("Head")} for id, group in groups.items()}
    largest_first = sorted(groups, key=lambda id: -len(members[id]))
    smallest_group = {fixture: text(groups[id], "Name") for id in largest_first for fixture in members[id]}
    # Of two with one id, QLC+ keeps the first.
    patches = {
        each.id: each for each in (_patch(each, smallest_group) for each in root.findall("Engine/Fixture")[::-1])
    }
    functions = (_function(each, members) for each in root.findall("Engine/Function")[::-1])
    widgets = (_widget(each) for each in root.iterfind("VirtualConsole//*[@ID]") if each.tag in _WIDGET_ACTIONS)
    engine = root.find("Engine")
    return Workspace(
        tuple(reversed(patches.values())),
        {each.id: each for each in functions},
        {each.id: each for each in widgets},
        NO_ID if engine is None else whole(engine.get("Autostart"), NO_ID),
    )


def _patch(element: Element, groups: Mapping[int, str]) -> Patch:
    name = text(element, "Name")
    numbers = {tag: whole(element.findtext(tag, "0")) for tag in ("ID", "Universe", "Address", "Channels")}
    if wrong := next((tag for tag, number in numbers.items() if number < 0), None):
        raise BadFile(f"The {wrong} of the fixture '{name}' is not a whole number. Save the workspace again from QLC+.")
    id, universe, address, channels = numbers.values()
    channels = min(UNIVERSE, max(1, channels))
    return Patch(
        id=id,
        name=name or f"Fixture {id}",
        manufacturer=text(element, "Manufacturer"),
        model=text(element, "Model"),
        mode=text(element, "Mode"),
        start=universe * UNIVERSE + (address if address + channels <= UNIVERSE else 0),  # As QLC+ does.
        channels=channels,
        group=groups.get(id) or None,
    )


def _pairs(listed: str | None) -> Iterator[tuple[int, int]]:
    numbers = [whole(each, 0) for each in (listed or "").split(",")]
    return zip(numbers[::2], numbers[1::2], strict=False)


def _scene_values(element: Element) -> Drives:
    values: dict[tuple[int, Part], int] = {
        (whole(each.get("Fixture")), whole(each.get("Channel"))): whole(each.text, 0)
        for each in element.iterfind("Value")  # As early versions saved them.
    }
    for each in element.iterfind("FixtureVal"):
        values |= {(whole(each.get("ID")), channel): value for channel, value in _pairs(each.text)}
    return values


def _sequence_values(element: Element) -> Drives:
    values: dict[tuple[int, Part], int] = {}
    for step in element.iterfind("Step"):
        parts = (step.text or "").split(":")
        for fixture, listed in zip(map(whole, parts[::2]), parts[1::2], strict=False):
            for channel, value in _pairs(listed):
                values[fixture, channel] = max(value, values.get((fixture, channel), 0))
    return values


def _effect_parts(element: Element) -> Drives:
    return {
        (whole(each.findtext("ID")), "light" if whole(each.findtext("Mode"), 0) else "position"): 255
        for each in element.iterfind("Fixture")
    }


_DRIVES: Mapping[str, Callable[[Element], Drives]] = {
    "Scene": _scene_values,
    "Sequence": _sequence_values,
    "Chaser": _sequence_values,  # Before 4.11 a sequence was a chaser with values in its steps.
    "EFX": _effect_parts,
}
_KNOWN_TYPES = {*_DRIVES, "Collection", "Show", "RGBMatrix", "Audio", "Video"}
_WIDGET_ACTIONS = {
    "Button": ("Action", "Toggle"),
    "Slider": ("SliderMode", "Playback"),
    "CueList": ("PlaybackLayout", "0"),
}


def _function(element: Element, groups: Mapping[int, set[int]]) -> Function:
    type = element.get("Type", "")
    drives = _DRIVES[type](element) if type in _DRIVES else {}
    if type == "RGBMatrix":
        drives = {(fixture, "light"): 255 for fixture in groups.get(whole(element.findtext("FixtureGroup")), ())}
    garbled = any(re.search(r"[^\d,\s]", each.text or "") for each in element.iterfind("FixtureVal"))
    named = [
        *(step.text for step in element.iterfind("Step")),
        *(item.get("ID") for item in element.iterfind("Track/ShowFunction")),
        *(track.get("SceneID") for track in element.iterfind("Track")),
        *(bound.get("BoundScene") for bound in (element, *element.iterfind("Sequence"))),
    ]
    return Function(
        id=whole(element.get("ID")),
        name=tidy_name(element.get("Name", "")),
        type=type,
        folder=element.get("Path", ""),
        internal=element.get("Hidden", "").lower() == "true",
        drives=drives,
        children=_ids(named),
        opaque=type not in _KNOWN_TYPES or element.find("Palette") is not None or garbled,
    )


def _widget(element: Element) -> Widget:
    tag, default = _WIDGET_ACTIONS[element.tag]
    action = text(element, tag) or default
    named = [element.findtext("Chaser")]
    if action in ("Toggle", "Flash", "Adjust"):
        named = [each.get("ID") or each.get("Function") for each in element if each.tag in ("Function", "Adjust")]
    elif action == "Playback":
        named = [element.findtext("Playback/Function")]
    levels = element.iterfind("Level/Channel") if action == "Level" else ()
    return Widget(
        id=whole(element.get("ID")),
        name=tidy_name(element.get("Caption", "")),
        type=element.tag,
        action=action,
        drives={(whole(each.get("Fixture")), whole(each.text)): 255 for each in levels},
        children=_ids(named),
        raised=any(whole(each.get("Value")) > 0 for each in element.iterfind("Level")),
        opaque=action in ("Submaster", "GrandMaster"),
    )


def _ids(named: list[str | None]) -> tuple[int, ...]:
    return tuple(id for id in map(whole, named) if 0 <= id < NO_ID)
