"""The config files as one table, which remembers where each key came from."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from bridge.config.paths import config_files, default_data_dir
from hub.errors import SetupError, suggest
from hub.secrets import names_a_secret
from hub.settings import HubSettings

T = TypeVar("T")
Place = tuple[str | int, ...]
MAX_FILE_SIZE = 4 * 2**20
_FIXES = {
    "Invalid value": 'Text goes in straight quotes: key = "value".',
    "Cannot": "That key or table is there twice. Keep one.",
    "Found invalid character '\\r'": "Save it again with the line endings LF or CRLF.",
    "Unescaped": "Put text with a backslash in single quotes.",
}


class ConfigFiles:
    """The merged tables, unchecked. Every error that it raises names the file, the key and the fix."""

    def __init__(self, path: Path, drafts: Mapping[Path, str] | None = None) -> None:
        """`drafts` are texts to take in place of what is in their files."""
        self.path = path = path.expanduser().absolute()
        self.tables: dict[str, Any] = {}
        self._sources: dict[Place, Path] = {}
        self.paths = list(dict.fromkeys((*config_files(path), *(drafts or ()))))
        for file in self.paths:
            self._merge(self.tables, _parse(file, (drafts or {}).get(file)), (), file)

    @cached_property
    def home(self) -> HubSettings:
        return self.check(HubSettings, self.table("hub"), "hub")

    def check(self, shape: type[T], given: object, *place: str | int) -> T:
        """Validate one part, or raise a `SetupError` that names the file, the key and the fix."""
        checker = TypeAdapter(shape)
        try:
            return checker.validate_python(given, context={"folder": self.path.parent})
        except ValidationError as error:
            # A misspelt key is also a missing one, and the misspelling is the cause.
            found = [each for each in error.errors() if each["type"] == "extra_forbidden"] or error.errors()
            problems = (self._explain(each, place, given, checker) for each in found[:10])
            raise SetupError("\n".join(dict.fromkeys(problems))) from None

    def table(self, *place: str) -> Mapping[str, Any]:
        table = self.tables
        for depth, name in enumerate(place, 1):
            if not isinstance(table := table.get(name, {}), dict):
                raise self.mistake(place[:depth], f"must be a table. Start it with a line [{_dotted(place[:depth])}]")
        return table

    def texts(self) -> Iterator[tuple[Place, str]]:
        """Yield every string in the tables, with its place."""
        waiting: list[tuple[Place, Any]] = [((), self.tables)]
        for place, value in waiting:
            if isinstance(value, str):
                yield place, value.strip()
            elif isinstance(value, dict):
                waiting += [((*place, name), each) for name, each in value.items()]

    def variables(self) -> list[str]:
        """Return the environment variables that secrets are taken from."""
        return sorted({text.removeprefix("env:") for _, text in self.texts() if text.startswith("env:")})

    def with_secrets(self) -> Iterator[Path]:
        """Yield the files that hold a secret."""
        for place, text in self.texts():
            if text.startswith("file:"):
                yield self.path.parent / Path(text.removeprefix("file:")).expanduser()
            elif not text.startswith("env:") and (names_a_secret(str(place[-1])) or place[::2] == ("notify", "url")):
                yield self.source_of(place)

    def source_of(self, place: Place) -> Path:
        """Return the file that holds a key, or else the nearest table around it."""
        known = (place[:depth] for depth in range(len(place), 0, -1))
        return next((self._sources[each] for each in known if each in self._sources), self.path)

    def mistake(self, place: Place, what: str) -> SetupError:
        file = self.source_of(place)
        return SetupError(f"{file}: {_dotted(place)}: {what if what.endswith(('.', '?')) else what + '.'}")

    def _explain(self, problem: ErrorDetails, place: Place, given: object, checker: TypeAdapter[Any]) -> str:
        inner = _within(given, problem["loc"], missing=problem["type"] == "missing")
        what = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            what = f"unknown key. {suggest(str(inner[-1]), _keys(checker.json_schema(), nested=len(inner) > 1))}"
        elif problem["type"] == "missing":
            what = "this key is required. Add it"
        return str(self.mistake((*place, *inner), what))

    def _merge(self, into: dict[str, Any], table: Mapping[str, Any], place: Place, file: Path) -> None:
        for name, value in table.items():
            here = *place, name
            if isinstance(value, dict) and isinstance(into.setdefault(name, {}), dict):
                self._merge(into[name], value, here, file)
            elif here == ("rules",) and isinstance(value, list) and isinstance(into.setdefault(name, []), list):
                self._sources |= {(*here, number): file for number, _ in enumerate(value, len(into[name]))}
                into[name] += value
            elif name in into:
                raise SetupError(f"{file}: {_dotted(here)}: also set in {self._sources[here]}. Keep one of them.")
            else:
                into[name] = value
            self._sources.setdefault(here, file)


def data_dir_of(files: ConfigFiles) -> Path:
    """Find the data folder and check nothing else: a shell may lack the secrets that the hub's service has."""
    return files.home.data_dir or default_data_dir()


def read_text(file: Path) -> str:
    try:
        if file.stat().st_size > MAX_FILE_SIZE:
            raise SetupError(f"{file} is larger than 4 MiB, which is the limit for a config file.")
        return file.read_bytes().decode("utf-8-sig")
    except FileNotFoundError:
        raise SetupError(f"There is no config at {file}. Run `lintel setup`, or name one with --config.") from None
    except OSError as error:
        raise SetupError(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeError:
        raise SetupError(f"{file} is not UTF-8 text. Save it again with the encoding UTF-8.") from None


def _parse(file: Path, draft: str | None) -> dict[str, Any]:
    text = read_text(file) if draft is None else draft
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise SetupError(f"{file} is not valid TOML: {error}. {_fix(text, str(error))}".rstrip()) from None


def _fix(text: str, error_text: str) -> str:
    """Never quotes the line, which may hold a key."""
    spot = re.search(r"line (\d+), column (\d+)", error_text)
    found = text.split("\n")[int(spot[1]) - 1][int(spot[2]) - 1 :][:1] if spot else ""
    if found == "`":
        return "Remove the lines of ``` that were copied with it."
    if found.isspace() and not found.isascii():
        return f"That is a {unicodedata.name(found, 'special space').lower()}. Type a plain space in its place."
    return next((fix for start, fix in _FIXES.items() if error_text.startswith(start)), 'Write lines as key = "value".')


def _within(given: Any, location: Place, missing: bool) -> Place:
    """Keep the steps that are in the file; pydantic adds the names of a union's members."""
    steps = []
    for step in location:
        if step in given if isinstance(given, dict) else isinstance(given, list) and isinstance(step, int):
            steps.append(step)
            given = given[step]
    return (*steps, location[-1]) if missing else tuple(steps)


def _keys(schema: Mapping[str, Any], nested: bool) -> set[str]:
    parts: Sequence[Mapping[str, Any]] = list(schema.get("$defs", {}).values())
    if "properties" in schema and not nested:
        parts = [schema]
    return {name for part in parts for name in part.get("properties", ())}


def _dotted(place: Place) -> str:
    steps = (f"[{key + 1}]" if isinstance(key, int) else f'."{key}"' if "." in key else f".{key}" for key in place)
    return "".join(steps).removeprefix(".")
