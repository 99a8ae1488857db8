"""What is waiting: timers and confirmations."""

import time

from bridge.tools.paging import Offset, page
from hub.access import Caller, Scope
from hub.commands.timers import Timer
from hub.core import Hub
from hub.errors import Forbidden, look_up
from hub.operations import Operations, Reply
from hub.times import stamp

OPERATIONS = Operations[Hub]()


@OPERATIONS.add(Scope.READ)
async def list_timers(hub: Hub, caller: Caller, offset: Offset = 0) -> Reply:
    """The delayed moves, and the reverts that will end a duration, soonest first and 100 at a time."""

    def show(timer: Timer) -> Reply:
        shown = {"timer": timer.id, "id": timer.entity_id, "name": hub.registry.entities[timer.entity_id].name}
        when = {"due": stamp(timer.due, hub.home.timezone), "does": timer.intent, "revert": timer.holds is not None}
        return {**shown, **when, "by": timer.caller.label, "command": timer.caller.command}

    return page("timers", list(_visible(hub, caller).values()), offset, 100, show)


@OPERATIONS.add(Scope.WRITE)
async def cancel_timer(hub: Hub, caller: Caller, timer: str) -> Reply:
    """Cancel one of your timers by its id. An admin can cancel anyone's."""
    if not await hub.commands.timers.cancel(caller, look_up(_visible(hub, caller), timer, "timer")):
        raise Forbidden("That timer is someone else's, so cancelling it needs the admin scope.")
    return {"cancelled": timer}


@OPERATIONS.add(Scope.WRITE, changes=False)
async def list_confirmations(hub: Hub, caller: Caller) -> Reply:
    """The commands that wait for your second yes."""
    listed = [
        {"token": each.token, "by": each.caller.label, "tool": each.request.tool, "reasons": each.reasons}
        | {"preview": each.prepared.preview, "expires_in": round(each.expires - time.monotonic())}
        for each in hub.commands.confirmations.waiting_for(caller)
    ]
    return {"confirmations": listed}


def _visible(hub: Hub, caller: Caller) -> dict[str, Timer]:
    entities = hub.registry.entities
    return {
        t.id: t for t in hub.commands.timers.all() if t.entity_id in entities and caller.sees(entities[t.entity_id])
    }
