"""Arguments from a function's signature: a flat schema to show, and lenient parsing of what callers send."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import msgspec
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from hub.errors import Refused, suggest

MAX_ITEMS = 1000
DEEPEST = 12
_STRICTNESS = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, protected_namespaces=())
_NOISE = {"title", "$defs", "$ref", "anyOf", "allOf", "additionalProperties", "propertyNames"}


def about(description: str, **limits: Any) -> Any:
    """Describe an argument: `name: Annotated[str, about("The new name.", max_length=100)]`."""
    return Field(description=description or None, **limits)


class Arguments:
    def __init__(self, build: Callable[[], type[BaseModel]]) -> None:
        self._build = build  # Late, because a hundred models would slow every start.

    @classmethod
    def of(cls, function: Callable[..., object]) -> "Arguments":
        def build() -> type[BaseModel]:
            _, *parameters = inspect.signature(function, eval_str=True).parameters.values()
            fields: dict[str, Any] = {
                each.name: (each.annotation, ... if each.default is each.empty else each.default)
                for each in parameters
                if each.name != "caller"
            }
            return create_model(function.__name__, __config__=_STRICTNESS, **fields)

        return cls(build)

    @cached_property
    def _model(self) -> type[BaseModel]:
        return self._build()

    @cached_property
    def schema(self) -> dict[str, Any]:
        return flat_schema(self._model)

    def parse(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return every argument, checked and with its default, or raise `Refused`."""
        known = self.schema["properties"]
        if unknown := next((name for name in given if name not in known), None):
            raise Refused(f"There is no argument '{unknown[:100]}'. {suggest(unknown, known)}")
        meant = {name: _unwrap(value, known[name]) for name, value in given.items() if value not in (None, "")}
        check_size(meant)
        try:
            return dict(self._model.model_validate(meant))
        except ValidationError as error:
            raise Refused(describe_invalid(error)) from None


def flat_schema(model: type[BaseModel]) -> dict[str, Any]:
    """Return a JSON Schema with no `anyOf`, `$ref` or type lists, which some clients cannot read."""
    whole = model.model_json_schema()
    whole.pop("description", None)
    return _flatten(whole, whole.get("$defs", {}))


def describe_invalid(error: ValidationError) -> str:
    """Say where and what, without echoing the input, which may be secret."""
    return " ".join(
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].removeprefix('Value error, ')}.".removeprefix(": ")
        for problem in error.errors()[:5]
    )


def check_size(data: object, depth: int = 0) -> None:
    if isinstance(data, dict | list):
        if depth > DEEPEST:
            raise Refused(f"The arguments are nested more than {DEEPEST} deep.")
        if len(data) > MAX_ITEMS:
            raise Refused(f"A list or table holds {len(data)} items; the limit is {MAX_ITEMS}. Send it in parts.")
        for item in data.values() if isinstance(data, dict) else data:
            check_size(item, depth + 1)


def _unwrap(value: Any, schema: Mapping[str, Any]) -> Any:
    """Take a list or a table that was sent as JSON text, and one item where a list is wanted."""
    wanted = {"array": list, "object": dict}.get(schema.get("type", ""))
    if wanted and isinstance(value, str):
        with suppress(msgspec.DecodeError, RecursionError):
            value = msgspec.json.decode(value, type=wanted)
    return [value] if wanted is list and not isinstance(value, list | tuple) else value


def _flatten(schema: Mapping[str, Any], definitions: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    if "$ref" in schema:
        flat = _flatten(definitions[schema["$ref"].rpartition("/")[2]], definitions)
        flat.pop("description", None)
    if options := [option for option in schema.get("anyOf", ()) if option.get("type") != "null"]:
        flat |= _flatten(options[0], definitions)
    for word, value in schema.items():
        if word == "properties":
            flat[word] = {name: _flatten(part, definitions) for name, part in value.items()}
        elif word == "items":
            flat[word] = _flatten(value, definitions)
        elif word not in _NOISE and (word != "default" or value):
            flat[word] = value
    return flat


def plain(model: BaseModel) -> object:
    """Turn parsed arguments back into JSON-like data. For msgspec's `enc_hook`."""
    return model.model_dump(mode="json", by_alias=True, exclude_defaults=True)
