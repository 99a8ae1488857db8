"""Scenes and chasers as elements of a workspace. Only what is named is touched."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent

from adapters.qlc.files.workspace import FOREVER
from adapters.qlc.files.xml import BadFile, text, whole

RUN_ORDERS = {"loop": "Loop", "single_shot": "SingleShot", "ping_pong": "PingPong", "random": "Random"}


class TimedStep(NamedTuple):
    """A step of a chaser, with its times in seconds."""

    function: int
    fade_in: float
    hold: float
    fade_out: float


def find_function(root: Element, id: int) -> Element:
    for element in root.iterfind("Engine/Function"):
        if whole(element.get("ID")) == id:
            return element
    raise BadFile(f"The workspace file has no function {id}. Save the workspace in QLC+ first.")


def add_function(root: Element, element: Element) -> int:
    """Add it after the other functions, under an id of its own, and return that."""
    if (engine := root.find("Engine")) is None:
        raise BadFile("The workspace file has no Engine. Save it again from QLC+.")
    id = max((whole(each.get("ID")) for each in engine.iterfind("Function")), default=-1) + 1
    element.set("ID", str(id))
    indent(element, " ", level=2)
    element.tail = "\n  "
    before = [index for index, each in enumerate(engine) if each.tag in ("Fixture", "FixtureGroup", "Function")]
    engine.insert(before[-1] + 1 if before else len(engine), element)
    return id


def copy_function(root: Element, id: int, name: str) -> int:
    copy = deepcopy(find_function(root, id))
    copy.set("Name", name)
    if bound := copy.get("BoundScene"):  # A sequence owns its scene.
        copy.set("BoundScene", str(copy_function(root, whole(bound), name)))
    return add_function(root, copy)


def remove_function(root: Element, id: int) -> int:
    element = find_function(root, id)
    next(engine for engine in root.iterfind("Engine") if element in engine).remove(element)
    return id


def set_folder(element: Element, folder: str | None) -> None:
    element.attrib.pop("Path", None)
    if folder := "/".join(filter(None, map(str.strip, (folder or "").split("/")))):
        element.set("Path", folder)


def new_function(type: str, name: str, folder: str | None = None, fade_in: float = 0, fade_out: float = 0) -> Element:
    element = Element("Function", ID="", Type=type, Name=name)
    set_folder(element, folder)
    SubElement(element, "Speed", FadeIn=_milliseconds(fade_in), FadeOut=_milliseconds(fade_out), Duration="0")
    return element


def set_values(scene: Element, values: Mapping[int, Mapping[int, int]]) -> None:
    for fixture, channels in sorted(values.items()):
        pairs = ",".join(f"{index},{value}" for index, value in sorted(channels.items()))
        SubElement(scene, "FixtureVal", ID=str(fixture)).text = pairs


def set_order(chaser: Element, run_order: str | None, direction: str | None) -> None:
    if direction:
        _child(chaser, "Direction").text = direction.title()
    if run_order:
        _child(chaser, "RunOrder").text = RUN_ORDERS[run_order]


def set_steps(chaser: Element, steps: Sequence[TimedStep]) -> None:
    """A step that keeps its place and its function keeps its note too."""
    _child(chaser, "SpeedModes").attrib |= dict.fromkeys(("FadeIn", "FadeOut", "Duration"), "PerStep")
    old = chaser.findall("Step")
    for each in old:
        chaser.remove(each)
    for number, step in enumerate(steps):
        element = old[number] if number < len(old) and whole(old[number].text) == step.function else Element("Step")
        element.attrib.pop("Duration", None)
        times = zip(("FadeIn", "Hold", "FadeOut"), map(_milliseconds, step[1:]), strict=True)
        element.attrib |= {"Number": str(number), **dict(times)}
        element.text = str(step.function)
        chaser.append(element)
    indent(chaser, " ", level=2)


def read_timing(root: Element, id: int) -> tuple[dict[str, Any], list[tuple[int, dict[str, Any]]]]:
    """Return a function's order, and its steps with the seconds that each really gets. None is until GO."""
    element = find_function(root, id)
    orders = {word: name for name, word in RUN_ORDERS.items()}
    order = {"run_order": orders.get(text(element, "RunOrder")), "direction": text(element, "Direction").lower()}
    timed = element.get("Type") in ("Chaser", "Sequence")
    speeds = {whole(each.get("ID")): each.find("Speed") for each in root.iterfind("Engine/Function")}
    played = ((whole(step.text), step) for step in element.iterfind("Step"))
    steps = [(id, _times(element, step, speeds.get(id)) if timed else {}) for id, step in played]
    return {name: value for name, value in order.items() if value}, steps


def _times(chaser: Element, step: Element, own: Element | None) -> dict[str, float | None]:
    """`own` is the speed of the function that the step plays."""

    def speed(name: str, default_mode: str) -> tuple[str, int]:
        modes = chaser.find("SpeedModes")
        mode = default_mode if modes is None else modes.get(name, default_mode)
        source = {"PerStep": step, "Common": chaser.find("Speed")}.get(mode, own)
        return mode, 0 if source is None else whole(source.get(name), 0)

    (_, fade_in), (_, fade_out) = speed("FadeIn", "Default"), speed("FadeOut", "Default")
    mode, duration = speed("Duration", "Common")
    hold = duration if duration >= FOREVER else max(0, duration - fade_in)
    hold = whole(step.get("Hold"), hold) if mode == "PerStep" else hold
    times = {"fade_in": fade_in, "hold": hold, "fade_out": fade_out}
    return {name: None if value >= FOREVER else value / 1000 for name, value in times.items()}


def _child(element: Element, tag: str) -> Element:
    found = element.find(tag)
    return SubElement(element, tag) if found is None else found


def _milliseconds(seconds: float) -> str:
    return str(round(seconds * 1000))
