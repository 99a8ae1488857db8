"""Reads a workspace (`.qxw`): where fixtures are patched, and what functions and widgets drive."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Literal
from xml.etree.ElementTree import Element

from msgspec import Struct

from adapters.qlc.files.xml import BadFile, text, tidy_name, whole

UNIVERSE = 512
NO_ID = 2**32 - 1
FOREVER = NO_ID - 1
"""As a time: until somebody moves on. `NO_ID` as a time means the default."""
Part = int | Literal["position", "light"]
"""A channel by its index, or all of a fixture's channels of one sort."""
Drives = Mapping[tuple[int, Part], int]
"""The highest value that something gives, by fixture id and part."""


class Patch(Struct, frozen=True, kw_only=True):
    """Where a fixture is, and which definition it has."""

    id: int
    name: str
    manufacturer: str
    model: str
    mode: str
    start: int
    """Its first channel, counted from 0 across all universes."""
    channels: int
    group: str | None
    modifiers: Mapping[int, str] = {}
    """The names of its channel modifiers, by channel index."""


class Cue(Struct, frozen=True):
    """A step of a chaser, as a cue list shows it."""

    function: int
    note: str
    waits: bool
    """It stays until somebody moves on."""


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
    """A scene, a chaser or anything else from QLC+'s function manager."""

    folder: str = ""
    internal: bool = False
    fade_out: float = 0
    """The most seconds for which it may still show once it has stopped."""
    cues: tuple[Cue, ...] = ()
    order: tuple[str, str] = ("Loop", "Forward")

    @property
    def key(self) -> str:
        return f"function-{self.id}"


class Widget(Control, frozen=True, kw_only=True):
    """A control on the virtual console."""

    action: str = ""
    """A button's action, a slider's mode, or a cue list's layout of buttons. Empty if unknown."""
    raised: bool = False
    """A slider that was saved above 0, and starts there."""
    limits: tuple[int, int] = (0, 255)
    monitors: bool = False
    """A slider that also moves by itself, to follow its channels."""

    @property
    def key(self) -> str:
        return f"widget-{self.id}"


class Workspace(Struct, frozen=True):
    """All that the hub uses of a workspace file."""

    patches: tuple[Patch, ...] = ()
    functions: Mapping[int, Function] = {}
    widgets: Mapping[int, Widget] = {}
    startup: int = NO_ID
    """The function that QLC+ starts when it loads the workspace."""
    unnumbered: tuple[Widget, ...] = ()
    """Widgets whose id is missing or taken, in the file's order. QLC+ numbers them as it loads."""
    audio_bars: tuple[tuple[int, int], ...] | None = None
    """The fixture ids and channels that audio triggers drive; None if no trigger has a DMX bar."""


def read_workspace(root: Element, cross_universe: bool = True) -> Workspace:
    """`cross_universe` says whether this QLC+ lets a fixture run on into the next universe."""
    groups = {whole(group.get("ID")): group for group in root.iterfind("Engine/FixtureGroup")}
    members = {id: {whole(head.get("Fixture")) for head in group.iterfind("Head")} for id, group in groups.items()}
    largest_first = sorted(groups, key=lambda id: -len(members[id]))
    smallest_group = {fixture: text(groups[id], "Name") for id in largest_first for fixture in members[id]}
    # Of two with one id, QLC+ keeps the first.
    patches = (_patch(each, smallest_group, cross_universe) for each in root.findall("Engine/Fixture")[::-1])
    functions = (_function(each, members) for each in root.findall("Engine/Function")[::-1])
    widgets, unnumbered = dict[int, Widget](), []
    for element in _with_contents(root.iterfind("VirtualConsole/Frame")):
        if element.tag in _WIDGET_ACTIONS:
            widget = _widget(element)
            if not 0 <= widget.id < NO_ID or widgets.setdefault(widget.id, widget) is not widget:
                unnumbered.append(widget)
    bars = root.findall("VirtualConsole//AudioTriggers/*[@Type='1']")
    engine = root.find("Engine")
    return Workspace(
        tuple(reversed({each.id: each for each in patches}.values())),
        {each.id: each for each in functions},
        widgets,
        NO_ID if engine is None else whole(engine.get("Autostart"), NO_ID),
        tuple(unnumbered),
        tuple(pair for bar in bars for pair in _pairs(bar.findtext("DMXChannels"))) if bars else None,
    )


def _with_contents(elements: Iterable[Element]) -> Iterator[Element]:
    """Yield them and all that the frames among them hold."""
    for element in elements:
        yield element
        if element.tag in ("Frame", "SoloFrame"):
            yield from _with_contents(element)


def _patch(element: Element, groups: Mapping[int, str], cross_universe: bool) -> Patch:
    name = text(element, "Name")
    numbers = {tag: whole(element.findtext(tag, "0")) for tag in ("ID", "Universe", "Address", "Channels")}
    if wrong := next((tag for tag, number in numbers.items() if number < 0), None):
        raise BadFile(f"The {wrong} of the fixture '{name}' is not a whole number. Save the workspace again from QLC+.")
    id, universe, address, channels = numbers.values()
    channels = min(UNIVERSE, max(1, channels))
    fits = address + channels <= UNIVERSE or (cross_universe and element.find("CrossUniverse") is not None)
    return Patch(
        id=id,
        name=name or f"Fixture {id}",
        manufacturer=text(element, "Manufacturer"),
        model=text(element, "Model"),
        mode=text(element, "Mode"),
        start=universe * UNIVERSE + (address if fits else 0),  # As QLC+ does.
        channels=channels,
        group=groups.get(id) or None,
        modifiers={whole(each.get("Channel")): each.get("Name", "") for each in element.iterfind("Modifier")},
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
    "SpeedDial": ("Action", ""),
    "XYPad": ("Action", ""),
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
    fades = (whole(each.get("FadeOut"), 0) for each in element)
    return Function(
        id=whole(element.get("ID")),
        name=tidy_name(element.get("Name", "")),
        type=type,
        folder=element.get("Path", ""),
        internal=element.get("Hidden", "").lower() == "true",
        drives=drives,
        children=_ids(named),
        opaque=type not in _KNOWN_TYPES or element.find("Palette") is not None or garbled,
        fade_out=max((each for each in fades if each < FOREVER), default=0) / 1000,
        cues=_cues(element) if type in ("Chaser", "Sequence") else (),
        order=(text(element, "RunOrder") or "Loop", text(element, "Direction") or "Forward"),
    )


def _cues(chaser: Element) -> tuple[Cue, ...]:
    per_step = chaser.find("SpeedModes[@Duration='PerStep']") is not None
    all_wait = chaser.find(f"Speed[@Duration='{FOREVER}']") is not None
    return tuple(
        Cue(
            whole(step.text),
            tidy_name(step.get("Note", "")),
            str(FOREVER) in (step.get("Hold"), step.get("Duration")) if per_step else all_wait,
        )
        for step in chaser.iterfind("Step")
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
    drives: dict[tuple[int, Part], int] = {(whole(each.get("Fixture")), whole(each.text)): 255 for each in levels}
    drives |= {(whole(each.get("ID")), "position"): 255 for each in element.iterfind("Fixture")}  # Of an XY pad.
    level = element.find("Level") if action == "Level" else None
    limits = {} if level is None else level.attrib
    high = min(255, whole(limits.get("HighLimit"), 255))
    return Widget(
        id=whole(element.get("ID")),
        name=tidy_name(element.get("Caption", "")),
        type=element.tag,
        action=action,
        drives=drives,
        children=_ids(named),
        raised=any(whole(each.get("Value")) > 0 for each in element.iterfind("Level")),
        limits=(min(high, whole(limits.get("LowLimit"), 0)), high),
        monitors=any(each.get("Monitor", "false") != "false" for each in element.iterfind("SliderMode")),
        opaque=action in ("Submaster", "GrandMaster"),
    )


def _ids(named: list[str | None]) -> tuple[int, ...]:
    return tuple(id for id in map(whole, named) if 0 <= id < NO_ID)
