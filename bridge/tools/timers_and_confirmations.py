"""What is waiting: timers and confirmations."""

import time
from functools import partial

from bridge.tools.paging import Offset, page
from hub.access import Caller, Scope
from hub.core import Hub
from hub.errors import Refused, look_up
from hub.leases.timer_record import Timer
from hub.model import Entity
from hub.operations import Operations, Reply
from hub.times import stamp

OPERATIONS = Operations[Hub]()


@OPERATIONS.add(Scope.READ)
async def list_timers(hub: Hub, caller: Caller, target: str | None = None, offset: Offset = 0) -> Reply:
    """The delayed moves, and the leases that will put something back, soonest first and 100 at a time."""
    wanted = {entity.id for entity in await hub.selection.matching(caller, target)} if target else None
    timers = [timer for timer in _visible(hub, caller).values() if wanted is None or timer.entity_id in wanted]
    return page("timers", timers, offset, 100, partial(_show, hub, caller))


@OPERATIONS.add(Scope.WRITE)
async def cancel_timer(hub: Hub, caller: Caller, timer: str) -> Reply:
    """Cancel one of your timers by its id, and leave the device as it is. An admin can cancel anyone's."""
    hub.commands.timers.cancel(caller, look_up(_visible(hub, caller), timer, "timer"))
    return {"cancelled": timer}


@OPERATIONS.add(Scope.WRITE, self_recording=True)
async def end_timer(hub: Hub, caller: Caller, timer: str) -> Reply:
    """End a lease now, and put its device back."""
    lease = look_up(_visible(hub, caller), timer, "timer")
    if not lease.is_lease or not (entity := hub.registry.entities.get(lease.entity_id)):
        raise Refused("That timer has nothing to put back now. `cancel_timer` drops it.")
    return await hub.commands.end_lease(caller, entity, lease)


@OPERATIONS.add(Scope.WRITE, changes=False)
async def list_confirmations(hub: Hub, caller: Caller) -> Reply:
    """The commands that wait for your confirmation."""
    listed = [
        {"token": each.token, "by": each.caller.label, "tool": each.request.tool, "reasons": each.reasons}
        | {"preview": each.prepared.preview, "expires_in": round(each.expires - time.monotonic())}
        for each in hub.commands.confirmations.waiting_for(caller)
    ]
    return {"confirmations": listed}


@OPERATIONS.add(Scope.WRITE, changes=False)
async def get_confirmation(hub: Hub, caller: Caller, token: str) -> Reply:
    """What became of a request for a confirmation: waiting, approved, declined, void or expired."""
    pending = hub.commands.confirmations.find(caller, token)
    return {"status": pending.status} | ({"by": pending.answered_by} if pending.answered_by else {}) | pending.reply


def timers_of(hub: Hub, entity: Entity, caller: Caller) -> list[Reply]:
    return [_show(hub, caller, timer) for timer in hub.commands.timers.on(entity.id)]


def _show(hub: Hub, caller: Caller, timer: Timer) -> Reply:
    timers, entity = hub.commands.timers, hub.registry.everything.get(timer.entity_id)
    shown = {"timer": timer.id, "id": timer.entity_id, "name": entity.name if entity else timer.entity_id}
    when = {"due": timer.due and stamp(timer.due, hub.home.timezone), "does": timer.intent, "revert": timer.is_lease}
    marks = {
        "holds": timer.holds,
        "relock": timer.is_lease and entity and timers.stack(entity).is_relock(timer),
        "owed": timer.is_due(timers.now()),
    }
    whose = {"by": caller.name_for(timer.caller.label), "command": timer.caller.command}
    return {**shown, **when, **whose} | {name: value for name, value in marks.items() if value}


def _visible(hub: Hub, caller: Caller) -> dict[str, Timer]:
    def sees(timer: Timer) -> bool:
        entity = hub.registry.everything.get(timer.entity_id)
        return caller.sees(entity) if entity else not caller.limited

    return {timer.id: timer for timer in hub.commands.timers.all() if sees(timer)}
