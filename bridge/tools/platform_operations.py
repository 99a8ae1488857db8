"""The two tools through which every platform's rarer operations are called."""

from collections.abc import Mapping
from typing import Annotated, Any

from bridge.tools.toolbox import Toolbox
from hub.access import Caller, Scope
from hub.arguments import about
from hub.errors import Refused, look_up
from hub.model import OWN
from hub.operations import Bound, Operations, Reply

TOOLS = Operations[Toolbox]()

ControllerName = Annotated[str, about("A controller's name, or 'hub'.")]
OperationName = Annotated[str | None, about("Leave out to list them.")]


@TOOLS.add(Scope.READ)
async def query_platform(
    toolbox: Toolbox,
    caller: Caller,
    controller: ControllerName = OWN,
    operation: OperationName = None,
    arguments: dict[str, Any] | None = None,
) -> Reply:
    """Read what is particular to a controller (logs, plugins, raw values), or to 'hub' (list_timers, snapshots…)."""
    return await _call(toolbox, caller, controller, operation, arguments or {}, reading=True)


@TOOLS.add(Scope.WRITE, self_recording=True)
async def manage_platform(
    toolbox: Toolbox,
    caller: Caller,
    controller: ControllerName = OWN,
    operation: OperationName = None,
    arguments: dict[str, Any] | None = None,
) -> Reply:
    """Change what is particular to a controller, or to 'hub' (cancel_timer {timer}, snapshots, notes, deleting…)."""
    return await _call(toolbox, caller, controller, operation, arguments or {}, reading=False)


async def _call(
    toolbox: Toolbox, caller: Caller, controller: str, name: str | None, given: Mapping[str, Any], reading: bool
) -> Reply:
    hub = toolbox.hub
    known = (each for each in hub.controllers if caller.knows_controller(each, hub.registry.areas))
    look_up(dict.fromkeys((OWN, *known)), controller, "controller")
    offered = toolbox.operations if controller == OWN else hub.controllers[controller].adapter.offered()
    if not name:
        allowed = (each for each in offered.values() if caller.scope.covers(each.operation.scope))
        return {"operations": [_describe(each) for each in allowed if each.operation.read_only == reading]}
    bound = look_up(offered, name, "operation")
    if reading and not bound.operation.read_only:
        raise Refused(f"{name} changes something. Call it through manage_platform.")
    if controller == OWN:
        return await toolbox.run(caller, bound, given)
    return await hub.commands.operate(caller, controller, bound, given)


def _describe(bound: Bound) -> dict[str, Any]:
    """One short entry: a full schema for each of a hundred operations would drown the caller."""
    operation, schema = bound.operation, bound.operation.arguments.schema
    arguments = {
        name + ("" if name in schema.get("required", ()) else "?"): " ".join(
            filter(None, ("|".join(map(str, part.get("enum", ()))) or part.get("type"), part.get("description")))
        )
        for name, part in schema["properties"].items()
    }
    needs = {"scope": operation.scope if operation.scope is Scope.ADMIN else None, "switch": operation.switch}
    entry = {"name": operation.name, "help": operation.help, "arguments": arguments} | needs
    return {name: value for name, value in entry.items() if value}
