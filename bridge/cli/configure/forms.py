"""Fills a config table from its settings model, by asking or from KEY=VALUE words. It knows no vendor."""

import sys
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import typer
from pydantic import BaseModel, SecretStr, ValidationError
from pydantic.fields import FieldInfo

from bridge.cli.output import say
from bridge.config.editing import Draft
from hub.errors import Refused, look_up, suggest
from hub.settings import ControllerSettings

_REFERENCES = "env:", "file:"


class Form:
    """The values of one table while they are gathered. Secrets among them reach only their own files."""

    def __init__(self, model: type[BaseModel], config: Path, given: Mapping[str, str]) -> None:
        self._model = model
        self._folder = config.expanduser().absolute().parent
        self._fields = {field.alias or name: field for name, field in model.model_fields.items()}
        self.values: dict[str, Any] = {}
        for key, text in given.items():
            field = look_up(self._fields, key, "setting")
            self.values |= {key: self._typed(field, text)} if text else {}

    @property
    def secrets(self) -> list[str]:
        return [key for key, field in self._fields.items() if SecretStr in _types(field.annotation)]

    def ask_missing_secrets(self) -> None:
        for key in self.secrets:
            if key not in self.values and self._is_wanted(key):
                self.values[key] = read_secret(key)

    def interview(self) -> None:
        """Ask for the address, a login, what is required or marked `ask`, and then for more until it is complete."""
        keys = [key for key in self._fields if key not in {*self.values, *ControllerSettings.model_fields}]
        rest = []
        for key in keys:
            if self._is_wanted(key):
                self._ask(key)
            elif self._fields[key].default is None:
                rest.append(key)
        while rest and self._problem():
            self._ask(rest.pop(0))

    def revise(self, otherwise: str) -> bool:
        """Let one setting be changed, and say whether it was."""
        say(f"Its settings are: {', '.join(self._fields)}.")
        while key := typer.prompt(f"Which one to change (Enter to {otherwise})", "", show_default=False).strip():
            if key in self._fields:
                self._ask(key)
                return True
            say(suggest(key, self._fields))
        return False

    def _is_wanted(self, key: str) -> bool:
        field = self._fields[key]
        marked = isinstance(field.json_schema_extra, dict) and bool(field.json_schema_extra.get("ask"))
        companions = {"password": "username" in self.values, "port": "url" not in self._fields}
        return field.is_required() or marked or key in ("url", "username") or companions.get(key, False)

    def table(self, draft: Draft, owner: str) -> dict[str, Any]:
        """Return the table for the config, in which each secret has given way to the name of its file."""
        literal = [key for key in self.secrets if not str(self.values.get(key, "env:")).startswith(_REFERENCES)]
        return self.values | {key: draft.keep_secret(owner, key, self.values[key]) for key in literal}

    def _ask(self, key: str) -> None:
        field = self._fields[key]
        say(f"\n  {(field.description or key).replace('`', '')}")
        shown = "" if field.is_required() else f" [{'Enter to skip' if field.default in (None, ()) else field.default}]"
        while True:
            default = None if field.is_required() else ""
            text = typer.prompt(f"  {key}{shown}", default, hide_input=key in self.secrets, show_default=False).strip()
            self.values.pop(key, None)
            if text:
                self.values[key] = self._typed(field, text)
            if not (problem := self._problem(key)):
                return
            say(f"  {problem}")

    def _problem(self, key: str | None = None) -> str | None:
        """Say what is wrong with one value, or with the table as a whole."""
        try:
            self._model.model_validate(self.values, context={"folder": self._folder})
        except ValidationError as error:
            own = (each["msg"] for each in error.errors() if key is None or each["loc"][:1] == (key,))
            return next((f"{text.removeprefix('Value error, ')}." for text in own), None)
        return None

    def _typed(self, field: FieldInfo, text: str) -> Any:
        types = set(_types(field.annotation))
        if SecretStr in types:
            return text
        if types & {tuple, list} and not text.startswith("["):
            item = FieldInfo(annotation=Path if Path in types else str)
            return [self._typed(item, each.strip()) for each in text.split(",")]
        if Path in types and not text.startswith("["):
            # Typed here, it is relative to this folder; in the config it would be relative to that file.
            return str(Path(text.strip("'\"")).expanduser().absolute())
        if types & {int, float, bool, tuple, list, dict}:
            with suppress(tomllib.TOMLDecodeError):
                return tomllib.loads(f"value = {text}")["value"]
        return text


def read_secret(key: str) -> str:
    """Take it from a hidden prompt, or in a script from a line of standard input."""
    secret: str = typer.prompt(f"{key} (not shown)", hide_input=True) if sys.stdin.isatty() else sys.stdin.readline()
    if not secret.strip():
        raise Refused(f"No {key} was given. Pipe it in, or give {key}=env:NAME or {key}=file:PATH.")
    return secret.strip()


def _types(annotation: Any) -> Iterator[object]:
    """Yield every class in a type such as `tuple[Annotated[Path, …], ...] | None`."""
    if isinstance(origin := getattr(annotation, "__origin__", annotation), type):
        yield origin
    for part in get_args(annotation):
        yield from _types(part)
