"""Braces in messages and in steps. A template is filled from a flat table, so it can reach nothing else."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from string import Formatter

import msgspec

from hub.conditions import Expression, Reference, parse_expression
from hub.errors import Refused, suggest
from hub.model import Value

SUMMARY = "summary"
FIELDS = ("name", "area", "id", "controller", "rule", "value", "readings", "time", "since", SUMMARY)
STATE = "state."


def check_template(template: str, tested: Collection[str]) -> None:
    """Raise ValueError unless each field is a documented one, one that the rule tests, or a named reading."""
    known = {*FIELDS, *tested}
    try:
        parts = list(Formatter().parse(template))
    except ValueError:
        raise ValueError("a brace stands alone. Write {name} for a field, and {{ or }} for a brace") from None
    for _, field, layout, conversion in parts:
        if field is None:
            continue
        if layout or conversion:
            raise ValueError(f"write {{{field[:100]}}} with nothing after its name")
        of_state = field.startswith(STATE) and field.removeprefix(STATE).isidentifier()
        if not (field in known or of_state or named_reading(field)):
            raise ValueError(f"there is no field {{{field[:100]}}}. {suggest(field, known).removesuffix('.')}")


def fields_of(*templates: str | None) -> list[str]:
    return [field for each in templates for _, field, _, _ in Formatter().parse(each or "") if field]


def named_reading(field: str) -> Reference | None:
    """Read `"Porch".temperature` or `villa.1-2.temperature`."""
    entity, _, name = field.rpartition(".")
    quoted = len(entity) > 2 and entity[0] == entity[-1] and entity[0] in "\"'"
    if name.isidentifier() and (quoted or ("." in entity and entity.partition(".")[0] not in (*FIELDS, "state"))):
        return Reference(entity[1:-1] if quoted else entity, name)
    return None


def fill(template: str, values: Mapping[str, Value]) -> str:
    parts = Formatter().parse(template)
    return "".join(text + ("" if field is None else str(values.get(field, "unknown"))) for text, field, _, _ in parts)


def step_expression(value: object) -> Expression | None:
    """Return what a step's value such as `"{brightness / 2}"` stands for, or None if it stands for itself."""
    with suppress(Refused):
        return parse_expression(text) if (text := _between_braces(value)) else None
    return None


def check_step_value(value: object) -> None:
    """Refuse braces that hold neither an expression nor JSON."""
    if text := _between_braces(value):
        try:
            msgspec.json.decode(str(value))
        except (msgspec.DecodeError, RecursionError):
            parse_expression(text)


def _between_braces(value: object) -> str | None:
    return value[1:-1] if isinstance(value, str) and value.startswith("{") and value.endswith("}") else None
