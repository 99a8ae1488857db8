"""Everything that reaches the terminal. Names come from controllers, so none may act as markup or an escape code."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import typer

# Control characters but the newline, line separators, the marks that reorder text, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_PIPE_WIDTH = 10_000
_NEVER_WRAPPED = {"id", "outcome", "timer"}
_TIME_COLUMNS = {"at", "since", "due", "created", "expires", "snoozed_until"}


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def say(text: str = "") -> None:
    typer.echo(printable(text))


def warn(text: str) -> None:
    typer.echo(printable(text), err=True)


def show_json(data: object, indent: int | None = 2) -> None:
    say(json.dumps(data, ensure_ascii=False, indent=indent))


def words(value: Any) -> str:
    """Write any JSON value on one line."""
    if isinstance(value, Mapping):
        return " ".join(f"{words(name)}={'unknown' if each is None else words(each)}" for name, each in value.items())
    if isinstance(value, list | tuple):
        return ("; " if any(isinstance(each, Mapping) for each in value) else ", ").join(map(words, value))
    if isinstance(value, str):
        return printable(value).replace("\n", "\\n")
    return "" if value is None else json.dumps(value)


def local_time(stamp: str) -> str:
    return stamp[:19].replace("T", " ")


def show_list(
    key: str, rows: Sequence[Mapping[str, Any]], as_json: bool, empty: str, columns: Iterable[str] = ()
) -> None:
    """Show a table, or for a script the rows under this key."""
    if as_json:
        show_json({key: rows})
    else:
        show_table(rows, columns, empty)


def show_table(
    rows: Sequence[Mapping[str, Any]], columns: Iterable[str] = (), empty: str = "None.", err: bool = False
) -> None:
    """Show the named columns, or else all. One that is empty in every row is left out."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    if not rows:
        say(empty)
        return
    names = columns or dict.fromkeys(name for row in rows for name in row)
    cells = {name: [words(row.get(name)) for row in rows] for name in names}
    for name in cells.keys() & _TIME_COLUMNS:
        cells[name] = list(map(local_time, cells[name]))
    cells = {name: column for name, column in cells.items() if any(column)}
    headers = (Column(Text(words(name).upper()), overflow="fold", no_wrap=name in _NEVER_WRAPPED) for name in cells)
    table = Table(*headers, box=None, pad_edge=False)
    for row in zip(*cells.values(), strict=True):
        table.add_row(*map(Text, row))
    if err or sys.stdout.isatty():
        Console(stderr=err).print(table)
        return
    # In a pipe, a row stays on its line, for grep.
    with (console := Console(width=_PIPE_WIDTH, color_system=None)).capture() as captured:
        console.print(table)
    say("\n".join(line.rstrip() for line in captured.get().splitlines()))


def show_details(details: Mapping[str, Any]) -> None:
    width = max(map(len, details), default=0)
    for name, value in details.items():
        nested = isinstance(value, Mapping) and any(isinstance(each, Mapping | list) for each in value.values())
        lines = [f"{words(key)}: {words(each)}" for key, each in value.items()] if nested else [words(value)]
        if any(lines):
            say(f"{name:{width}}  " + f"\n{'':{width}}  ".join(lines))


@contextmanager
def progress(what: str) -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(words(what))):
        yield
