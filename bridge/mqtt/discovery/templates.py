"""Jinja for Home Assistant. Whatever comes from a device enters only as a quoted literal."""

import json
from collections.abc import Mapping

from hub.model import Value


def literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def show(expression: str) -> str:
    """Unknown renders as `None`, which Home Assistant reads as unknown too."""
    return f"{{{{ {expression} }}}}"


def field(name: str) -> str:
    # A cleared topic has no JSON, and can arrive before the entity is gone.
    return f"(value_json|default({{}})).get({literal(name)})"


def number(name: str, form: str = "") -> str:
    return show(f"{field(name)}{form} if {field(name)} is number else none")


def mapped(key: str, table: Mapping[Value, object]) -> str:
    pairs = ", ".join(f"{literal(given)}: {literal(meant)}" for given, meant in table.items())
    return f"{{{pairs}}}.get({key})"


def either(name: str, true: str = "ON", false: str = "OFF") -> str:
    return show(mapped(field(name), {True: true, False: false}))


def one_of(name: str, choices: tuple[str, ...]) -> str:
    return show(f"{field(name)} if {field(name)} in {literal(choices)} else none")


def setter(name: str) -> str:
    return show(f'{{"state": {{{literal(name)}: value}} }}|to_json')


def payload(name: str, value: Value) -> str:
    """Not a template, but the fixed command that sets one field."""
    return literal({"state": {name: value}})
