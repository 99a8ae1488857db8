"""Operations, with the same scopes, switches and guards as for any move."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

from hub.access import Caller
from hub.commands.confirmations import Prepared
from hub.commands.execution import Executor
from hub.commands.planning import PlanningContext
from hub.entities.guards import Guard
from hub.errors import Forbidden, Offline
from hub.model import Entity
from hub.operations import Bound, Operation, Reply


def prepare_operation(
    context: PlanningContext,
    executor: Executor,
    controller: str | None,
    bound: Bound,
    given: Mapping[str, Any],
    caller: Caller,
) -> Prepared:
    """`controller` is None for one of the hub's own operations, which answers for what its caller may see."""
    operation = bound.operation
    caller.require(operation.scope, operation.name)
    arguments = operation.arguments.parse(given)
    target = None
    if controller and caller.areas:
        raise Forbidden(f"Platform operations are not kept to an area, and {caller.label} is.")
    if controller and arguments.get("target"):
        target = context.selection.one(caller, arguments["target"], controller)
        arguments["target"] = target.device.key
    asks = _to_write(context, controller, target, operation, caller) if controller and not operation.read_only else {}
    reach = operation.reach(bound.subject, arguments) if operation.reach else None
    if controller and reach:
        asks |= context.rights.to_pass(caller, context.guards.on_reach(controller, target, reach))
    if warning := operation.warning or (operation.switch and "it cannot be undone"):
        asks |= context.rights.to_ask(caller, Guard(operation.name, warning))

    async def run(caller: Caller) -> tuple[Reply, str, dict[str, Any]]:
        async with executor.operating(target, reach, caller) if reach else nullcontext():
            result = await operation.run(bound.subject, caller, arguments)
        reply = result if isinstance(result, dict) else {"result": result}
        return reply, str(reply.get("outcome", "done")), {} if controller else _subject(reply)

    shown = {name: value for name, value in arguments.items() if value is not None}
    preview = {"controller": controller, "operation": operation.name, "arguments": operation.blanked(shown)}
    preview |= {"name": target.name} if target else {}
    return Prepared(preview=[preview], asks=asks, run=run, may_be_secret=not controller)


def _subject(reply: Reply) -> dict[str, str]:
    """Name what an operation was about, since an id in its arguments may mean nothing later."""
    for part in (reply, reply.get("deleted"), *(reply.get("alerts") or ())[:1]):
        if isinstance(part, dict) and isinstance(name := part.get("name") or part.get("message"), str):
            return {"subject": name[:200]}
    return {}


def _to_write(
    context: PlanningContext, controller: str, target: Entity | None, operation: Operation[Any], caller: Caller
) -> dict[str, str]:
    asks = context.rights.to_write(caller, controller, target.id if target else controller)
    if operation.switch and not getattr(context.controllers[controller].adapter.settings, operation.switch):
        raise Forbidden(f"{operation.name} is off until the owner sets `{operation.switch} = true` for {controller}.")
    if not (status := context.registry.controllers[controller]).online:
        raise Offline(f"{controller} is offline: {status.reason}.")
    return asks
