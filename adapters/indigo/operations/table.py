"""The table of operations, and what its rows share."""

from collections.abc import Callable, Mapping
from functools import update_wrapper
from typing import Annotated, Any, Literal

from adapters.indigo.automation_contents import run_by
from adapters.indigo.object_types import ACTION_GROUP, FAMILIES, Family, Raw
from adapters.indigo.server_context import ServerState
from hub.access import Scope
from hub.arguments import about
from hub.model import Move
from hub.operations import Operations
from hub.writes import Reach

OPERATIONS = Operations[ServerState]()

Target = Annotated[str, about("An id or a name.")]
Name = Annotated[str, about("", min_length=1, max_length=200)]
Folder = Annotated[str | None, about("A folder's name; leave out for the top level.")]
Plugin = Annotated[str, about("A plugin's id.", pattern=r"^\w[\w.-]{0,199}$")]
Limit = Annotated[int, about("", ge=1, le=200)]
Offset = Annotated[int, about("", ge=0)]
FolderKind = Literal["device", "variable", "action_group", "trigger", "schedule"]


def family_called(kind: str) -> Family:
    return FAMILIES.get(kind, ACTION_GROUP)


def page(name: str, items: list[Raw], limit: int, offset: int) -> Raw:
    more = {"more": f"Ask again with offset={offset + limit}."} if len(items) > offset + limit else {}
    return {"total": len(items), name: items[offset : offset + limit]} | more


def passed_on(scope: Scope, *only_for: Family, **traits: Any) -> Callable[[Callable[..., None]], None]:
    """Add an operation that is the companion's call of the same name. The function only checks its arguments."""

    def register(declaration: Callable[..., None]) -> None:
        async def forward(server: ServerState, /, **arguments: Any) -> Raw:
            if arguments.get("target"):
                server.find(arguments["target"], *only_for)
            declaration(server, **arguments)
            if "kind" in arguments:
                arguments["kind"] = family_called(arguments["kind"]).name
            return await server.ask(declaration.__name__, **arguments)

        update_wrapper(forward, declaration)
        OPERATIONS.add(scope, **traits)(forward)

    return register


def anything(server: ServerState, arguments: Mapping[str, Any]) -> Reach:
    """It may move its target, if it has one, and whatever else."""
    target = arguments.get("target")
    return Reach((Move(server.link.entity_id(target)),) if target else (), opaque=True, certain=False)


def the_target(server: ServerState, arguments: Mapping[str, Any]) -> Reach:
    """It may move its target either way, or start what the target runs."""
    obj = server.find(arguments["target"])
    moves = Move(server.link.entity_id(obj.key)), *server.automations.reach(obj).moves
    # Unlike a write, an operation is not checked against Indigo again when it is sent.
    return Reach(moves, opaque=bool(run_by(obj)), certain=False)
