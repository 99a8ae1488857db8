"""The tool and the operations for the hub's own variables."""

from contextlib import suppress
from typing import Annotated, Any

import msgspec
from pydantic import BeforeValidator

from hub.access import Caller, Scope
from hub.arguments import about
from hub.operations import Operations, Reply
from hub.variables.definition import Label
from hub.variables.editing import VariableEditor

TOOLS = Operations[VariableEditor]()
OPERATIONS = Operations[VariableEditor]()


def _typed(given: object) -> object:
    """A flat schema has one type, so "true" and "21.5" arrive as text. "007" stays text, as 7 is not the same."""
    with suppress(msgspec.DecodeError):
        if isinstance(given, str):
            value = msgspec.json.decode(given, type=bool | int | float)
            return value if msgspec.json.encode(value).decode() == given else given
    return given


@TOOLS.add(Scope.WRITE)
async def save_variable(
    editor: VariableEditor,
    caller: Caller,
    name: Label,
    value: Annotated[Any, BeforeValidator(_typed, json_schema_input_type=str)] = None,
    choices: tuple[str, ...] = (),
    unit: str | None = None,
    formula: Annotated[str | None, about('e.g. mean(temperature), any(open), "Grid".power - "PV".power')] = None,
    targets: tuple[str, ...] = (),
    area: str | None = None,
    kind: str | None = None,
    controller: str | None = None,
    tag: str | None = None,
) -> Reply:
    """Create a flag, number, text or choice (a house mode), or a value derived by formula over the selectors."""
    given = {"value": value, "choices": choices, "unit": unit, "formula": formula, "targets": targets}
    given |= {"area": area, "kind": kind, "controller": controller, "tag": tag}
    return await editor.save(caller, name.strip(), {key: each for key, each in given.items() if each not in (None, ())})


@OPERATIONS.add(Scope.READ)
async def describe_variable(editor: VariableEditor, caller: Caller, target: str) -> Reply:
    """How one of the hub's variables is defined."""
    return editor.describe(caller, target)


@OPERATIONS.add(Scope.WRITE)
async def delete_variable(editor: VariableEditor, caller: Caller, target: str) -> Reply:
    """Delete one of the hub's variables. The reply holds what it was."""
    return {"deleted": await editor.delete(caller, target)}
