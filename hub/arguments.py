"""Arguments from a function's signature: a flat schema to show, and lenient parsing of what callers send."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

import msgspec
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from hub.errors import Refused, suggest
from hub.secrets import BLANK

M = TypeVar("M", bound=BaseModel)
MAX_ITEMS = 1000
MAX_DEPTH = 12
_STRICTNESS = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, protected_namespaces=())
_NAMES_FOR_TARGET = ("target", "targets", "id", "entity", "entity_id", "device", "name")
_NOISE = {"title", "$defs", "$ref", "anyOf", "allOf", "additionalProperties", "propertyNames"}
_NOISE |= {"pattern", "minLength", "maxLength", "minItems", "maxItems"}  # The refusal names a limit that is met.


def about(description: str, **limits: Any) -> Any:
    """Describe an argument: `name: Annotated[str, about("The new name.", max_length=100)]`."""
    return Field(description=description or None, **limits)


class Arguments:
    """The arguments of one tool or operation."""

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
        known, given = self.schema["properties"], self._renamed(given)
        if unknown := next((name for name in given if name not in known), None):
            raise Refused(f"There is no argument '{unknown[:100]}'. {suggest(unknown, known)}")
        meant = {name: _unwrap(value, known[name]) for name, value in given.items() if value not in (None, "")}
        check_size(meant)
        return dict(validated(self._model, meant))

    def for_record(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return arguments that may not parse. The value under an unknown name could be anything, and is left out."""
        known = self.schema["properties"]
        first = islice(self._renamed(given).items(), MAX_ITEMS)
        return {name: _for_record(value, known[name]) if name in known else BLANK for name, value in first}

    def _renamed(self, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """Take `id` or `entity` for `target`, and the like, where the function has no argument of that name."""
        known = self.schema["properties"]
        if given.keys() <= known.keys():
            return given
        wanted = [name for name in ("target", "targets") if name in known and name not in given]
        others = [name for name in _NAMES_FOR_TARGET if name in given and name not in known]
        if not wanted or len(others) != 1:
            return given
        renamed = dict(given)
        value = renamed.pop(others[0])
        several = isinstance(value, list) and len(value) != 1
        name = wanted[-1] if several else wanted[0]
        return renamed | {name: value[0] if name == "target" and isinstance(value, list) and not several else value}


def flat_schema(model: type[BaseModel]) -> dict[str, Any]:
    """Return a JSON Schema with no `anyOf`, `$ref` or type lists, which some clients cannot read."""
    whole = model.model_json_schema()
    whole.pop("description", None)
    return _flatten(whole, whole.get("$defs", {}))


def validated(model: type[M], given: Mapping[str, Any]) -> M:
    """Return the model, or refuse."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise Refused(describe_invalid(error)) from None


def describe_invalid(error: ValidationError) -> str:
    """Say where and what, without echoing the input, which may be secret."""
    return " ".join(
        f"{'.'.join(map(str, each['loc']))[:200]}: {each['msg'].removeprefix('Value error, ')}.".removeprefix(": ")
        for each in error.errors()[:5]
    )


def check_size(data: object, depth: int = 0) -> None:
    if isinstance(data, dict | list):
        if depth > MAX_DEPTH:
            raise Refused(f"The arguments are nested more than {MAX_DEPTH} deep.")
        if len(data) > MAX_ITEMS:
            raise Refused(f"A list or table holds {len(data)} items; the limit is {MAX_ITEMS}. Send it in parts.")
        for item in data.values() if isinstance(data, dict) else data:
            check_size(item, depth + 1)


def _for_record(value: Any, schema: Mapping[str, Any]) -> Any:
    """Broken JSON in place of steps or a state would hide its values from whoever blanks them by name."""
    holds_tables = "object" in (schema.get("type"), schema.get("items", {}).get("type"))
    try:
        check_size(value := _unwrap(value, schema))
    except Refused:
        return "too large"
    items = value if isinstance(value, list) else [value]
    return BLANK if holds_tables and not all(isinstance(item, dict) for item in items) else value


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
