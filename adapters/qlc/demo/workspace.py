"""The workspace and the definitions of the demo."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent

from adapters.qlc.files import function_xml
from adapters.qlc.files.xml import to_xml

_MAKER = "Lintel Demo"
_MODELS = {
    "Par": ("Color Changer", "MasterDimmer Red Green Blue White ShutterStrobeSlowFast"),
    "Strip": ("Color Changer", "Red Green Blue"),
    "Lamp": ("Dimmer", "Dimmer"),
    "Fogger": ("Smoke", "Dimmer"),
}
_FIXTURES = (
    ("Cove Strip", "Strip", "Living Room"),
    ("Picture Spot", "Lamp", "Living Room"),
    ("Tree Uplight", "Par", "Garden"),
    ("Pond Light", "Strip", "Garden"),
    ("Stage Wash Left", "Par", "Stage"),
    ("Stage Wash Right", "Par", "Stage"),
    ("Smoke Machine", "Fogger", "Stage"),
)
_SCENES: dict[str, dict[int, tuple[int, ...]]] = {
    "Garden Dusk": {2: (180, 255, 110, 0, 40), 3: (0, 90, 160)},
    "Garden Moonlight": {2: (140, 30, 60, 255, 60), 3: (0, 160, 120)},
    "Stage Red": {4: (255, 255, 0, 0, 0), 5: (255, 255, 40, 0, 0)},
    "Stage Blue": {4: (255, 0, 0, 255, 0), 5: (255, 0, 120, 255, 0)},
    "Big Entrance": {4: (255, 0, 0, 0, 255), 5: (255, 0, 0, 0, 255), 6: (200,)},
}
_CHASERS = {"Garden Drift": ((0, 1), 20), "Stage Chase": ((2, 3), 1)}
_STARTUP = len(_SCENES)


def write_demo_rig(folder: Path) -> Path:
    """Return the path of the workspace. Its definitions lie beside it."""
    folder.mkdir(parents=True, exist_ok=True)
    files = {f"{model}.qxf": _definition(model) for model in _MODELS} | {"demo.qxw": _workspace()}
    for name, root in files.items():
        indent(root, " ")
        (folder / name).write_bytes(to_xml(root))
    return folder / "demo.qxw"


def _with_texts(element: Element, **texts: object) -> Element:
    for tag, value in texts.items():
        SubElement(element, tag).text = str(value)
    return element


def _definition(model: str) -> Element:
    type, names = _MODELS[model]
    root = _with_texts(Element("FixtureDefinition"), Manufacturer=_MAKER, Model=model, Type=type)
    mode = Element("Mode", Name="Standard")
    for number, word in enumerate(names.split()):
        name, preset = ("Strobe", word) if word.startswith("Shutter") else (word, f"Intensity{word}")
        SubElement(root, "Channel", Name=name, Preset=preset)
        SubElement(mode, "Channel", Number=str(number)).text = name
    root.append(mode)
    return root


def _workspace() -> Element:
    root = Element("Workspace")
    engine = SubElement(root, "Engine", Autostart=str(_STARTUP))
    for id, (name, model, _) in enumerate(_FIXTURES):
        place = {"Universe": 0, "Address": id * 10, "Channels": len(_MODELS[model][1].split())}
        _with_texts(
            SubElement(engine, "Fixture"), Manufacturer=_MAKER, Model=model, Mode="Standard", ID=id, Name=name, **place
        )
    for id, area in enumerate(dict.fromkeys(area for *_, area in _FIXTURES)):
        group = _with_texts(SubElement(engine, "FixtureGroup", ID=str(id)), Name=area)
        for member in (number for number, (*_, where) in enumerate(_FIXTURES) if where == area):
            SubElement(group, "Head", X=str(member), Y="0", Fixture=str(member)).text = "0"
    for name, values in _SCENES.items():
        scene = function_xml.new_function("Scene", name)
        function_xml.set_values(scene, {id: dict(enumerate(each)) for id, each in values.items()})
        function_xml.add_function(root, scene)
    for name, (steps, hold) in _CHASERS.items():
        chaser = function_xml.new_function("Chaser", name)
        function_xml.set_order(chaser, "loop", "forward")
        function_xml.set_steps(chaser, [function_xml.TimedStep(id, 0, hold, 0) for id in steps])
        function_xml.add_function(root, chaser)
    return root
