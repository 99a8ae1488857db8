"""Tools that other Indigo plugins provide by manifest, as operations."""

import re
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from adapters.indigo.incoming_redaction import scrub
from adapters.indigo.object_types import Raw
from adapters.indigo.operations.table import anything
from adapters.indigo.server_context import ServerState
from hub.access import Scope
from hub.arguments import Arguments
from hub.operations import Operation

MAX_TOOLS = 200
_TYPES: Raw = {"string": str, "integer": int, "number": float, "boolean": bool, "array": list, "object": dict}


def provided_operation(tool: Raw) -> Operation[ServerState]:
    listed = tool["schema"].get("properties")
    parts = listed.items() if isinstance(listed, dict) else ()
    properties = {name: part for name, part in parts if isinstance(part, dict)}
    names = {_argument_name(name): name for name in properties}

    async def use(server: ServerState, /, **arguments: Any) -> Raw:
        given = {names[name]: value for name, value in arguments.items() if value is not None}
        request = {key: tool[key] for key in ("plugin", "tool", "write")} | {"given": given}
        return await server.redacted(server.companion.call("use_provided_tool", request, tool["timeout"]))

    required = tool["schema"].get("required")
    return Operation(
        name=tool["name"],
        help=scrub(" ".join(tool["description"].split()))[:300],
        arguments=Arguments(partial(_model, properties, required if isinstance(required, list) else [])),
        function=use,
        scope=Scope.ADMIN if tool["write"] else Scope.READ,
        reach=anything if tool["write"] else None,
    )


def _argument_name(name: str) -> str:
    """`target` and `caller` mean something to the hub, and a model's own attributes cannot be fields."""
    usable = re.fullmatch(r"[A-Za-z]\w*", name) and name not in ("target", "caller") and not hasattr(BaseModel, name)
    return name if usable else "its_" + re.sub(r"\W", "_", name)


def _model(properties: Raw, required: list[Any]) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for name, part in properties.items():
        choices, kind = part.get("enum"), _TYPES.get(str(part.get("type")), Any)
        if isinstance(choices, list) and choices and all(isinstance(choice, str) for choice in choices):
            kind = Literal[tuple(choices)]
        described = Field(... if name in required else None, description=str(part.get("description", ""))[:200] or None)
        fields[_argument_name(name)] = kind, described
    return create_model("Provided", __config__=ConfigDict(extra="forbid", protected_namespaces=()), **fields)
