"""The controller's own view of a device, for what the entity model leaves out."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any

from adapters.larnitech.device_requests import Client
from adapters.larnitech.device_types import write_builders
from hub.access import Caller, Scope
from hub.arguments import about
from hub.errors import ControllerError, Refused, Rejected, Unanswered
from hub.model import Kind, Move, Outcome, Role
from hub.operations import Operations
from hub.secrets import blank
from hub.writes import Reach

Target = Annotated[str, about("One device: its id or name.")]
OPERATIONS: Operations[Client] = Operations()


@OPERATIONS.add(Scope.READ)
async def raw_status(adapter: Client, target: Target) -> dict[str, Any]:
    """Read a device from the controller now, and return its record and status in API2's own terms."""
    await adapter.refresh(adapter.widget(target).key)
    return dict(blank(adapter.details(target)))


def _anything_on_it(adapter: Client, arguments: Mapping[str, Any]) -> Reach:
    device = adapter.widget(arguments["target"]).device
    runs_logic = device.kind in (Kind.SCENE, Kind.OTHER) or device.role is Role.SCRIPT
    return Reach((Move(adapter.link.entity_id(device.key)),), opaque=runs_logic)


@OPERATIONS.add(reach=_anything_on_it)
async def raw_write(
    adapter: Client,
    caller: Caller,
    target: Target,
    status: Annotated[dict[str, Any], about('An API2 status, such as {"state": "on"}.')],
) -> dict[str, Any]:
    """Send one status exactly as given, with no quirk handled, and return the status before and after. Prefer
    set_state: the controller acknowledges what it ignores."""
    if not status:
        raise Refused('`status` is empty. Give the keys to write, such as {"state": "on"}.')
    addr, before = adapter.widget(target).addr, adapter.details(target)["status"]
    outcome, reason = Outcome.SENT, None
    try:
        await adapter.send({"addr": addr, "status": status}, caller)
    except (Rejected, Unanswered) as error:
        outcome, reason = Outcome.FAILED if isinstance(error, Rejected) else Outcome.UNCONFIRMED, str(error)
    await asyncio.sleep(write_builders.SETTLE)
    after = None
    with suppress(ControllerError):
        await adapter.refresh(target)
        after = adapter.details(target).get("status")
    return {"outcome": outcome, "reason": reason, "before": blank(before), "after": blank(after)}
