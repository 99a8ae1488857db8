"""Changes to TOML text that leave every comment where its author put it."""

import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, Table

_TO_DELETE = "lintel: this line goes"


def with_value(text: str, place: Sequence[str], value: Any) -> str:
    """Set the value at a place, or remove what is there for None. Raise ValueError if that cannot be done safely."""
    wanted = tomllib.loads(text)
    _assign(wanted, place, value)
    newline = "\r\n" if "\r\n" in text else "\n"
    for edit in (_between_comments, _in_place):
        with suppress(TOMLKitError, tomllib.TOMLDecodeError):
            edited = edit(text.replace(newline, "\n"), place, value)
            if _without_empty(tomllib.loads(edited)) == _without_empty(wanted):
                return edited.replace("\n", newline)
    raise ValueError("it is written in a form that cannot be edited safely")


def holds(tables: Any, place: Sequence[str]) -> bool:
    return not place or (isinstance(tables, Mapping) and place[0] in tables and holds(tables[place[0]], place[1:]))


def _between_comments(text: str, place: Sequence[str], value: Any) -> str:
    """tomlkit counts the comment above a header to the table before it, and would drop it or write below it."""
    document = tomlkit.parse(text)
    parent = _at(document, place[:-1]) if holds(document, place[:-1]) else None
    if holds(document, place):
        if not isinstance(table := _at(document, place), Table):
            return _in_place(text, place, value)
        _mark_for_deletion(table)
        text = "".join(line for line in document.as_string().splitlines(keepends=True) if _TO_DELETE not in line)
    elif value is not None and isinstance(parent, Table) and not isinstance(value, Mapping):
        comments = []
        while parent.value.body and parent.value.body[-1][0] is None:
            comments.append(parent.value.body.pop())
        parent[place[-1]] = value
        parent.value.body.extend(reversed(comments))
        return document.as_string()
    if value is None:
        return text
    table = tomlkit.dumps(reduce(lambda inner, name: {name: inner}, reversed(place), value))
    return f"{text.rstrip()}\n\n{table}".lstrip("\n")


def _in_place(text: str, place: Sequence[str], value: Any) -> str:
    _assign(document := tomlkit.parse(text), place, value)
    return document.as_string()


def _mark_for_deletion(table: Table) -> None:
    for name, item in list(table.items()):
        if isinstance(item, Table | AoT):
            for inner in item if isinstance(item, AoT) else [item]:
                _mark_for_deletion(inner)
        else:
            del table[name]
    table.comment(_TO_DELETE)


def _at(tables: Any, place: Sequence[str]) -> Any:
    return reduce(lambda table, name: table[name], place, tables)


def _assign(tables: Any, place: Sequence[str], value: Any) -> None:
    if value is None:
        if holds(tables, place):
            del _at(tables, place[:-1])[place[-1]]
    elif len(place) > 1 and holds(tables, place[:1]) and isinstance(tables[place[0]], Mapping):
        _assign(tables[place[0]], place[1:], value)
    else:
        tables[place[0]] = reduce(lambda inner, name: {name: inner}, reversed(place[1:]), value)


def _without_empty(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {name: kept for name, each in value.items() if (kept := _without_empty(each)) != {}}
