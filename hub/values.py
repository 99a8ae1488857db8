"""One value against one field: reading it leniently, checking it strictly, and comparing it with a reading."""

import math
import re
from typing import Any

import msgspec

from hub.colors import parse_color
from hub.errors import suggest
from hub.model import Entity, Field, State, Value
from hub.text import fold
from hub.units import tidy

MAX_TEXT_LENGTH = 16384
PERCENT_SLACK = 2
_FLAGS = {"true": True, "on": True, "yes": True, "1": True, "false": False, "off": False, "no": False, "0": False}
_NUMBER = re.compile(r"([+-]?)\s*(\d{1,15}(?:\.\d+)?)\s*(.*)")


def read_value(field: Field, given: Any, current: Value) -> Value:
    """Return the absolute value that is meant, or raise ValueError with what is allowed."""
    if field.type == "text":
        text = given if isinstance(given, str) else msgspec.json.encode(given).decode()
        if len(text) > MAX_TEXT_LENGTH:
            raise ValueError(f"takes at most {MAX_TEXT_LENGTH} characters")
        return text
    word = str(given).strip()[:100]
    if field.type == "number":
        return _read_number(field, given, word, current)
    if field.type == "bool":
        return _read_flag(word.lower(), current)
    if field.type == "choice":
        if matching := [choice for choice in field.choices if fold(choice) == fold(word)]:
            return word if word in matching else matching[0]
        raise ValueError(f"takes one of {', '.join(field.choices)}, not '{word}'. {suggest(word, field.choices)}")
    try:
        return parse_color(word)
    except ValueError:
        raise ValueError(f"takes #rrggbb, a CSS colour name, 'warm' or 'cool', not '{word}'") from None


def is_relative(field: Field, given: object) -> bool:
    word = given.strip().lower() if isinstance(given, str) else ""
    return word == "toggle" if field.type == "bool" else field.type == "number" and word.startswith(("+", "-"))


def _read_flag(word: str, current: Value) -> bool:
    if word == "toggle":
        if current is None:
            raise ValueError("is unknown now, so it cannot be toggled. Give true or false")
        return not current
    if word not in _FLAGS:
        raise ValueError(f"takes true, false or 'toggle', not '{word}'")
    return _FLAGS[word]


def _read_number(field: Field, given: Any, word: str, current: Value) -> float:
    low = -math.inf if field.minimum is None else field.minimum
    high = math.inf if field.maximum is None else field.maximum
    if isinstance(given, int | float) and not isinstance(given, bool) and abs(given) < 1e15:
        number = float(given)
    elif word.lower() == "off" and low == 0:
        number = 0
    elif (parts := _NUMBER.fullmatch(word)) and _bare(parts[3]) in ("", _bare(field.unit or "")):
        number = float(parts[1] + parts[2])
        if parts[1]:
            if not isinstance(current, int | float):
                raise ValueError("is unknown now, so it cannot be changed by an amount. Give the value itself")
            number += current
            # "Ten brighter" at 95 means all the way; a thermostat is never pushed to its limit on a guess.
            number = min(high, max(low, number)) if field.unit in ("%", "K") else number
    else:
        raise ValueError(f"takes a number{f' in {field.unit}' if field.unit else ''}, not '{word}'")
    if not low <= number <= high and number != current:
        raise ValueError(f"takes {low:g} to {high:g}, not {number:g}")
    return tidy(number, 4)


def _bare(unit: str) -> str:
    return unit.lower().replace("°", "").strip()


def agrees(field: Field | None, wanted: Value, reading: Value) -> bool:
    if wanted == reading:
        return True
    if field is None or wanted is None or reading is None:
        return False
    if field.type == "color":
        pairs = zip(bytes.fromhex(str(wanted)[1:]), bytes.fromhex(str(reading)[1:]), strict=True)
        return all(abs(one - other) <= field.tolerance for one, other in pairs)
    if isinstance(wanted, str) or isinstance(reading, str):
        return False
    return field.type == "number" and abs(wanted - reading) <= field.tolerance + 1e-9


def is_near(field: Field | None, wanted: Value, reading: Value) -> bool:
    """As `agrees`, for telling a change by hand from rounding: a dimmer with 99 steps reports 99 for 100."""
    if field and field.unit == "%" and isinstance(wanted, int | float) and isinstance(reading, int | float):
        return abs(wanted - reading) <= max(field.tolerance, PERCENT_SLACK)
    return agrees(field, wanted, reading)


def shows(entity: Entity, wanted: State, state: State | None = None) -> bool:
    """Say whether an entity is reachable, at rest and in the wanted state."""
    state, fields = entity.state if state is None else state, entity.device.fields
    at_rest = entity.available and not state.get("moving")
    return at_rest and all(agrees(fields.get(name), value, state.get(name)) for name, value in wanted.items())
