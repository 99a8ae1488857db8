"""Fixture definitions and widgets to build test rigs from, and a hub in front of the real QLC+."""

from contextlib import asynccontextmanager
from xml.sax.saxutils import quoteattr

from tests.support.house import running_house
from tests.support.programs import eventually
from tests.support.qlc import fixture, running_qlc


def preset(name, preset=None):
    return name, f'<Channel Name="{name}" Preset="{preset or "Intensity" + name}"/>'


def custom(name, group, *ranges, colour=""):
    """Each range is (low, high, label), then perhaps its attributes."""
    body = f'<Group Byte="0">{group}</Group>' + (f"<Colour>{colour}</Colour>" if colour else "")
    for low, high, label, *more in ranges:
        body += f'<Capability Min="{low}" Max="{high}" {" ".join(more)}>{label}</Capability>'
    return name, f'<Channel Name="{name}">{body}</Channel>'


RGB = [preset("Red"), preset("Green"), preset("Blue")]
MASTER = preset("Dimmer", "IntensityMasterDimmer")
SHUTTER = custom(
    "Shutter",
    "Shutter",
    (0, 9, "Closed", 'Preset="ShutterClose"'),
    (10, 30, "Open", 'Preset="ShutterOpen"'),
    (40, 140, "Strobe", 'Preset="StrobeFreqRange" Res1="2" Res2="12"'),
    (200, 220, "Reset", 'Preset="ResetAll"'),
    (221, 255, "Lamp off", 'Preset="LampOff"'),
)
WHEEL = custom(
    "Wheel",
    "Colour",
    (0, 9, "Open"),
    (10, 19, "Red", 'Preset="ColorMacro" Res1="#ff0000"'),
    (20, 29, "Blue", 'Preset="ColorMacro" Res1="#0000ff"'),
    (30, 39, "Red and blue", 'Preset="ColorDoubleMacro" Res1="#ff0000" Res2="#0000ff"'),
    (128, 255, "Rainbow"),
)
MACROS = custom("Color Macros", "Colour", (0, 15, "No function"), (16, 127, "Amber"), (128, 255, "Congo"))
PROGRAMS = custom("Programs", "Effect", (0, 31, "Off"), (32, 127, "Program 1"), (128, 255, "Sound active"))
CONTROL = custom(
    "Control", "Maintenance", (0, 9, "Normal"), (10, 19, "Blackout with colour change"), (20, 99, "Reset"),
    (100, 255, "Program 1"),
)  # fmt: skip
MODELS = {
    "Rgbw": ("Color Changer", [MASTER, *RGB, preset("White"), preset("Strobe", "ShutterStrobeSlowFast")]),
    "Hex": ("Color Changer", [*RGB, preset("White"), preset("Amber"), preset("UV")]),
    "Tunable": ("Color Changer", [preset("Warm White", "IntensityWhite"), preset("Cold White", "IntensityWhite")]),
    "Cmy": ("Moving Head", [MASTER, preset("Cyan"), preset("Magenta"), preset("Yellow"), WHEEL]),
    "Spot": (
        "Moving Head",
        [
            preset("Pan", "PositionPan"),
            preset("Tilt", "PositionTilt"),
            SHUTTER,
            MASTER,
            WHEEL,
            custom("Mode", "Effect"),
        ],
    ),
    "Head": (
        "Moving Head",
        [
            preset("Pan", "PositionPan"),
            preset("Pan fine", "PositionPanFine"),
            preset("Tilt", "PositionTilt"),
            MASTER,
            custom("Gobo", "Gobo", (0, 9, "Open"), (10, 20, "Stars"), (21, 29, "Leaves"), (30, 255, "Stars shaking")),
            custom("Pan/Tilt speed", "Pan"),
        ],
    ),
    "Fine": ("Dimmer", [MASTER, preset("Dimmer fine", "IntensityMasterDimmerFine")]),
    "Hsv": ("Color Changer", [preset("Hue"), preset("Saturation"), preset("Value")]),
    "Shared": (
        "Scanner",
        [custom("Dimmer/Reset", "Intensity", (0, 9, "Blackout"), (10, 110, "Dimmer"), (111, 255, "Reset"))],
    ),
    "Bar": (
        "LED Bar (Pixels)",
        [MASTER, *(preset(f"{each} {n}", f"Intensity{each}") for n in (1, 2) for each in ("Red", "Green", "Blue"))],
        [(1, 2, 3), (4, 5, 6)],
    ),
    "Par": ("Color Changer", [MASTER, *RGB, MACROS, PROGRAMS, custom("Pan/Tilt macro", "Effect")]),
    "Strip": ("Color Changer", [*RGB, MACROS]),
    "Moded": (
        "Color Changer",
        [*RGB, custom("Mode", "Effect", (0, 9, "Blackout"), (10, 20, "RGB mode"), (21, 255, "Auto"))],
    ),
    "Duo": (
        "Moving Head",
        [*RGB, *(preset(f"{each} 2", f"Intensity{each}") for each in ("Red", "Green", "Blue")), CONTROL],
        [(0, 1, 2), (3, 4, 5)],
    ),
    "Showy": ("Color Changer", [*RGB, custom("Show", "Effect", (0, 127, "Auto"), (128, 255, "Sound active"))]),
    "Twin": ("Effect", [MASTER, WHEEL, ("Wheel 2", WHEEL[1].replace('"Wheel"', '"Wheel 2"'))]),
    "Flower": ("Flower", [MASTER, custom("Gobo", "Gobo", (0, 9, "Open"), (10, 19, "Blackout"), (20, 255, "Dots"))]),
    "Laser": ("Laser", [custom("Mode", "Effect", (0, 49, "Sound active"), (50, 99, "Laser off"), (100, 255, "DMX"))]),
    "Combo": ("Effect", [*RGB, custom("Red Laser", "Intensity", (0, 255, "Level"), colour="Red")]),
    "Party": ("Effect", [MASTER, custom("Laser", "Intensity", (0, 255, "Level")), custom("Show", "Effect")]),
}


def definition(model):
    type, channels, *heads = MODELS[model]
    mode = "".join(f'<Channel Number="{number}">{name}</Channel>' for number, (name, _) in enumerate(channels))
    for head in heads[0] if heads else ():
        mode += f"<Head>{''.join(f'<Channel>{index}</Channel>' for index in head)}</Head>"
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE FixtureDefinition>\n'
        '<FixtureDefinition xmlns="http://www.qlcplus.org/FixtureDefinition">\n'
        f"<Manufacturer>Testing</Manufacturer>\n<Model>{model}</Model>\n<Type>{type}</Type>\n"
        + "\n".join(xml for _, xml in channels)
        + f'\n<Mode Name="Full">{mode}</Mode>\n</FixtureDefinition>\n'
    )


DEFINITIONS = {f"{model}.qxf": definition(model) for model in MODELS}


def own(id, model, address, name=None):
    return fixture(id, name or model, address, len(MODELS[model][1]), model, "Full", "Testing")


def button(id, name, function=4294967295, action="Toggle"):
    return f'<Button Caption={quoteattr(name)} ID="{id}"><Function ID="{function}"/><Action>{action}</Action></Button>'


def slider(id, name, fixture, value=0):
    return (
        f'<Slider Caption="{name}" ID="{id}"><SliderMode ValueDisplayStyle="Exact">Level</SliderMode>'
        f'<Level LowLimit="0" HighLimit="255" Value="{value}"><Channel Fixture="{fixture}">0</Channel></Level></Slider>'
    )


def cue_list(id, name, chaser, layout=0):
    return (
        f'<CueList Caption="{name}" ID="{id}"><Chaser>{chaser}</Chaser>'
        f"<PlaybackLayout>{layout}</PlaybackLayout></CueList>"
    )


def tables(qlc, entities=None, **table):
    return {"qlc": {"stage": qlc.table(**{"writes": "on"} | table)}, "entities": entities or {}}


@asynccontextmanager
async def staged(folder, engine, console="", universes=1, entities=None, **table):
    """Yield QLC+ and a hub that knows it as `stage`."""
    async with (
        running_qlc(folder, engine, console, universes, DEFINITIONS) as qlc,
        running_house(folder, tables(qlc, entities, **table)) as house,
    ):
        yield qlc, house


async def act(house, target, action="activate", **arguments):
    [result] = (await house.call("run_action", targets=[target], action=action, arguments=arguments))["results"]
    return result


async def held(house):
    return (await house.query("stage", "get_channel_values"))["held"]


async def reads(house, target, **wanted):
    async def agrees():
        found = (await house.call("find_entities", controller="stage", limit=200))["entities"]
        return any(target in (each["id"], each["name"]) and wanted.items() <= each["state"].items() for each in found)

    await eventually(agrees)
