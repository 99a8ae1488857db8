"""What it takes to undo a command, read from the record."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from hub.access import Caller
from hub.audit import Audit, Entry
from hub.commands.confirmations import Prepared
from hub.commands.orders import Order, Resumption
from hub.commands.timers import Timers
from hub.entities.registry import Registry
from hub.errors import Refused
from hub.model import Intent
from hub.operations import Reply
from hub.secrets import BLANK

_ITS_OUTCOMES = "SELECT 1 FROM outcomes WHERE command = commands.id"
_CARRIED_OUT = f"EXISTS ({_ITS_OUTCOMES} AND outcome NOT IN ('refused', 'awaiting_confirmation', 'declined'))"
_UNDONE = """SELECT 1 FROM commands AS later WHERE later.caller = :caller AND later.id > commands.id
    AND later.tool = 'undo' AND later.arguments ->> 'command' = commands.id
    AND EXISTS (SELECT 1 FROM outcomes WHERE command = later.id AND outcome = 'done')"""
_LAST = f"caller = :caller AND tool NOT IN ('undo', 'timer') AND {_CARRIED_OUT} AND NOT EXISTS ({_UNDONE})"
_ITS_TIMERS = "caller = :caller AND id > :command AND tool = 'timer' AND arguments ->> 'set_by' = :command"


class WayBack(msgspec.Struct, frozen=True, array_like=True):
    """How to put one entity back, as it is kept in the record."""

    entity_id: str
    intent: Intent | None
    unit: str | None = None
    """Of its temperatures, if it holds any."""
    ending: tuple[float, Intent] | None = None
    """When and how the `duration` that it was in would have ended."""


@dataclass
class Undoing:
    command: int
    orders: list[Order] = field(default_factory=list)
    cannot: list[dict[str, Any]] = field(default_factory=list)
    left: set[str] = field(default_factory=set)
    """The entities that cannot be put back."""

    def around(self, moves: Prepared, timers: Timers) -> Prepared:
        """Wrap the planned orders, so that they also cancel the command's timers and say what is left."""

        async def run(caller: Caller) -> tuple[Reply, str, dict[str, Any]]:
            reply, _, details = await moves.run(caller)
            failed = {result.id for result in reply["results"] if result.went_wrong}
            cancelled, cannot = [], list(self.cannot)
            for timer in timers.all():
                # Where putting it back failed, its own revert is still the way to get there.
                needed = timer.holds is not None and timer.entity_id in failed | self.left
                if timer.caller.command == self.command and not needed:
                    if await timers.cancel(caller, timer):
                        cancelled.append(timer.id)
                    else:
                        cannot.append({"reason": f"Timer {timer.id} is someone else's, and still waits."})
            more = {
                "undone": not (failed or cannot) and self.command,
                "cannot_undo": cannot,
                "cancelled_timers": cancelled,
            }
            return (
                reply | {name: value for name, value in more.items() if value},
                "failed" if failed else "done",
                details,
            )

        return replace(moves, run=run)


async def read_undoing(audit: Audit, registry: Registry, caller: Caller, command: int | None) -> Undoing:
    """With no command, take the caller's last one that was carried out and is not undone, so that undo steps back."""
    test = _LAST if command is None else "id = :command"
    entries = await audit.entries(test, {"caller": caller.label, "command": command}, 1)
    if not entries:
        raise Refused("There is nothing to undo." if command is None else f"There is no command {command}.")
    entry, undoing = entries[0], Undoing(entries[0].id)
    if (ways := _ways_back(entry)) is None:
        undoing.cannot.append({"reason": f"Command {entry.id} ({entry.tool}) set no state that could be put back."})
    elif any(outcome == "scheduled" for _, outcome, _ in entry.outcomes) or not ways:
        fired = await audit.entries(_ITS_TIMERS, {"caller": entry.caller, "command": entry.id}, 20_000)
        ways = [way for timer in fired for way in _ways_back(timer) or ()] + ways
    for way in {way.entity_id: way for way in ways or ()}.values():
        _add(undoing, way, registry, caller)
    return undoing


def _ways_back(entry: Entry) -> list[WayBack] | None:
    recorded = next((details["undo"] for *_, details in entry.outcomes if "undo" in details), None)
    return None if recorded is None else msgspec.convert(recorded, list[WayBack])


def _add(undoing: Undoing, way: WayBack, registry: Registry, caller: Caller) -> None:
    entity = registry.entities.get(way.entity_id)
    if not entity or not caller.sees(entity):
        gone = {"reason": "Some of what it changed no longer exists, or is not open to this token."}
        undoing.left.add(way.entity_id)
        undoing.cannot += [] if gone in undoing.cannot else [gone]
    elif not way.intent or way.unit != entity.temperature_unit(way.intent.state) or BLANK in str(way.intent.state):
        reason = "It ran something that cannot be taken back, or the state before it is not known."
        undoing.left.add(entity.id)
        undoing.cannot.append({"id": entity.id, "name": entity.name, "reason": reason})
    elif not way.ending:
        undoing.orders.append(Order.of(entity.id, way.intent))
    elif (seconds := way.ending[0] - time.time()) > 0:
        undoing.orders.append(Resumption.of(entity.id, way.intent, duration=seconds, ending=way.ending[1]))
    else:
        undoing.orders.append(Order.of(entity.id, way.ending[1]))
