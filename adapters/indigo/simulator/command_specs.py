"""What each command of Indigo's API takes, and which attributes it changes."""

from collections.abc import Callable
from typing import NamedTuple

from adapters.indigo.object_types import Raw

_HVAC_MODES = ("Off", "Heat", "Cool", "HeatCool", "ProgramHeat", "ProgramCool", "ProgramHeatCool")
_LEVELS = ("redLevel", "greenLevel", "blueLevel", "whiteLevel", "whiteLevel2")


class Rule(NamedTuple):
    """What a command needs, and what it does."""

    needs: str
    """An attribute that the object must have."""
    effect: Callable[[Raw, Raw], Raw]
    valid: Callable[[Raw, Raw], object] = lambda raw, given: True
    error_text: str = ""


def _level(raw: Raw, level: int) -> Raw:
    if "speedLevel" in raw:
        index = max(1, round(level * (raw["speedIndexCount"] - 1) / 100)) if level else 0
        return {"onState": level > 0, "speedLevel": level, "speedIndex": index}
    return {"onState": level > 0} | ({"brightness": level} if "brightness" in raw else {})


def _stepped(raw: Raw, index: int) -> Raw:
    return _level(raw, 100 * index // (raw["speedIndexCount"] - 1))


def _speed(raw: Raw, given: Raw) -> Raw:
    changes = _level(raw, given["value"])
    return _stepped(raw, changes["speedIndex"]) if raw["protocol"].endswith("Insteon") else changes


def _zone_after(raw: Raw, direction: int) -> Raw:
    zones = [zone for zone, minutes in enumerate(raw["zoneScheduledDurations"], 1) if minutes][::direction]
    return {"activeZone": next((zone for zone in zones if (zone - (raw["activeZone"] or 0)) * direction > 0), None)}


def _output(raw: Raw, given: Raw) -> Raw:
    outputs = enumerate(raw["binaryOutputs"])
    return {"binaryOutputs": [given["value"] if at == given["index"] else on for at, on in outputs]}


def _percent(raw: Raw, given: Raw) -> bool:
    return type(given.get("value")) is int and 0 <= given["value"] <= 100


def _colors(raw: Raw, given: Raw) -> bool:
    ranges = dict.fromkeys(_LEVELS, (0, 100)) | {"whiteTemperature": (1200, 15000)}
    return all(name in ranges and ranges[name][0] <= value <= ranges[name][1] for name, value in given.items())


def _sets(attribute: str, valid: Callable[[object], bool], error_text: str) -> Rule:
    return Rule(
        attribute, lambda _, given: {attribute: given["value"]}, lambda _, given: valid(given.get("value")), error_text
    )


def _one_of(prefix: str, *words: str) -> tuple[Callable[[object], bool], str]:
    return lambda value: value in [f"{prefix}.{word}" for word in words], f"must be a {prefix}"


_ON = Rule("onState", lambda raw, _: _level(raw, 100))
_OFF = Rule("onState", lambda raw, _: _level(raw, 0))
_ENABLE = _sets("enabled", lambda value: isinstance(value, bool), "must be a boolean")
_NOTHING = Rule("id", lambda raw, _: {})
_DEGREES = (lambda value: isinstance(value, int | float)), "must be a number"

RULES = {
    "device.turnOn": _ON,
    "device.turnOff": _OFF,
    "device.lock": _ON,
    "device.unlock": _OFF,
    "device.statusRequest": _NOTHING,
    "device.enable": _ENABLE,
    "dimmer.setBrightness": Rule(
        "brightness", lambda raw, given: _level(raw, given["value"]), _percent, "must be 0-100"
    ),
    "dimmer.setColorLevels": Rule("redLevel", lambda raw, given: given, _colors, "a level is out of range"),
    "thermostat.setHeatSetpoint": _sets("heatSetpoint", *_DEGREES),
    "thermostat.setCoolSetpoint": _sets("coolSetpoint", *_DEGREES),
    "thermostat.setHvacMode": _sets("hvacMode", *_one_of("indigo.kHvacMode", *_HVAC_MODES)),
    "thermostat.setFanMode": _sets("fanMode", *_one_of("indigo.kFanMode", "Auto", "AlwaysOn")),
    "speedcontrol.setSpeedLevel": Rule("speedLevel", _speed, _percent, "must be 0-100"),
    "speedcontrol.setSpeedIndex": Rule(
        "speedIndex",
        lambda raw, given: _stepped(raw, given["value"]),
        lambda raw, given: given.get("value") in range(raw["speedIndexCount"]),
        "no such speed index",
    ),
    "sprinkler.run": Rule(
        "zoneCount",
        lambda raw, given: {
            "zoneScheduledDurations": given["schedule"],
            **_zone_after({"zoneScheduledDurations": given["schedule"], "activeZone": None}, 1),
        },
        lambda raw, given: len(given.get("schedule", ())) == raw["zoneCount"],
        "the schedule needs a duration for every zone",
    ),
    "sprinkler.setActiveZone": Rule(
        "zoneCount",
        lambda raw, given: {"activeZone": given["index"]},
        lambda raw, given: given.get("index") in range(1, raw["zoneCount"] + 1),
        "no such zone",
    ),
    "sprinkler.stop": Rule("zoneCount", lambda raw, _: {"activeZone": None, "pausedScheduleZone": None}),
    "sprinkler.pause": Rule("zoneCount", lambda raw, _: {"activeZone": None, "pausedScheduleZone": raw["activeZone"]}),
    "sprinkler.resume": Rule(
        "zoneCount", lambda raw, _: {"activeZone": raw["pausedScheduleZone"], "pausedScheduleZone": None}
    ),
    "sprinkler.nextZone": Rule("zoneCount", lambda raw, _: _zone_after(raw, 1)),
    "sprinkler.previousZone": Rule("zoneCount", lambda raw, _: _zone_after(raw, -1)),
    "iodevice.setBinaryOutput": Rule(
        "binaryOutputs",
        _output,
        lambda raw, given: given.get("index") in range(len(raw["binaryOutputs"])),
        "no such output",
    ),
    "variable.updateValue": _sets("value", lambda value: isinstance(value, str), "variable values must be strings"),
    "actionGroup.execute": _NOTHING,
    "trigger.execute": _NOTHING,
    "schedule.execute": _NOTHING,
    "trigger.enable": _ENABLE,
    "schedule.enable": _ENABLE,
}
STEP_COMMANDS = {
    4: "device.turnOn", 5: "device.turnOff", 7: "dimmer.setBrightness", 28: "device.lock", 29: "device.unlock",
}  # fmt: skip
