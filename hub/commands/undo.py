"""Undo: what is recorded for it when a command runs, and what is made of that record later."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from hub.access import Caller
from hub.audit import Audit, Entry
from hub.commands.confirmations import Prepared
from hub.commands.execution import Done
from hub.commands.ongoing_effects import OngoingEffects
from hub.commands.plan import Plan
from hub.commands.requested_changes import Order, Reversal
from hub.entities.registry import Registry
from hub.errors import Forbidden, Refused
from hub.intent_normalising import RIVALS, merge, restorer
from hub.leases.repository import Timers
from hub.model import Entity, Intent, Kind, Outcome, State
from hub.operations import Reply
from hub.secrets import BLANK
from hub.values import is_near, shows

_ITS_OUTCOMES = "SELECT 1 FROM outcomes WHERE command = commands.id"
_CARRIED_OUT = f"EXISTS ({_ITS_OUTCOMES} AND outcome NOT IN ('refused', 'awaiting_confirmation', 'declined'))"
_UNDONE = """SELECT 1 FROM commands AS later WHERE later.caller = :caller AND later.id > commands.id
    AND later.tool = 'undo' AND later.arguments ->> 'command' = commands.id AND EXISTS (SELECT 1 FROM outcomes
    WHERE command = later.id AND outcome IN ('done', 'partly', 'nothing_undone', 'unchanged'))"""
_LAST = f"caller = :caller AND tool NOT IN ('undo', 'timer') AND {_CARRIED_OUT} AND NOT EXISTS ({_UNDONE})"
_ITS_UNDO = f"""id > :command AND tool = 'undo' AND arguments ->> 'command' = :command
    AND EXISTS ({_ITS_OUTCOMES} AND outcome = 'done')"""
_ITS_TIMERS = "caller = :caller AND id > :command AND tool = 'timer' AND arguments ->> 'set_by' = :command"


class UndoRecord(msgspec.Struct, frozen=True, array_like=True):
    """How to put one entity back, as it is kept in the record."""

    entity_id: str
    intent: Intent | None
    unit: str | None = None
    """Of its temperatures, if it holds any."""
    ending: tuple[float, Intent] | None = None
    """When and how the lease that it was under would have ended."""
    left: State = {}
    """How the command left it. If it is otherwise by now, someone has changed it since."""


def ways_back(done: Sequence[Done], registry: Registry) -> list[UndoRecord]:
    ways: dict[str, UndoRecord] = {}
    for each in done:
        idle = each.result.outcome is Outcome.UNCHANGED and not (each.displaced or each.plan.leases)
        if idle or each.result.outcome in (Outcome.FAILED, Outcome.SCHEDULED):
            continue
        for entity, back, left in _changes(each, registry):
            ended = [lease for lease in each.displaced if lease.entity_id == entity.id]
            dues = [lease.due for lease in ended if lease.due is not None]
            ending = (
                (max(dues), ended[0].intent) if dues and (ended[0].intent.state or ended[0].intent.action) else None
            )
            unit = entity.temperature_unit(back.state) if back else None
            ways[entity.id] = _joined(ways.get(entity.id), UndoRecord(entity.id, back, unit, ending, left))
    return list(ways.values())


def _changes(done: Done, registry: Registry) -> Iterator[tuple[Entity, Intent | None, State]]:
    """Yield what a plan set and what the hub saw move with it, each with its way back and how it was left."""
    plan, parts = done.plan, done.plan.ways_back()
    if parts[0][0] is plan and parts[0][1] and parts[0][1].action:
        parts += [way for part in plan.reached for way in part.ways_back() if way[1]]
    known = {part.entity.id for part, back in parts if back}
    reach = plan.write.reach if plan.write else None
    within = {move.entity_id for move in reach.moves} if reach else set()
    for part, back in parts:
        if back or part is plan or part.entity.id not in done.others_before:
            yield part.entity, back and _only_what_moved(part, back), part.expected if back and back.state else {}
    for cue in plan.later:
        yield cue.entity, None, {}
    for entity_id, before in done.others_before.items():
        entity = registry.everything.get(entity_id)
        reached = entity_id in within or (reach and reach.opaque)
        if entity and reached and entity_id not in known and entity.device.kind is not Kind.SCENE:
            moving = entity.state.get("moving")
            left = {name: entity.state.get(name) for name in entity.writable}
            if left := {name: value for name, value in left.items() if moving or value != before.get(name)}:
                yield entity, restorer(entity, Intent(left), before), {} if moving else left


def _only_what_moved(part: Plan, back: Intent) -> Intent:
    """Undoing a colour must not take back the level that someone has set since."""
    if not (back.state and part.intent.state) or back.state.get("on") is False or part.intent.state.get("on") is False:
        return back
    names = {*part.intent.state, *(name for name in back.state if part.entity.state.get(name) != back.state[name])}
    names = names.union(*(rivals for rivals in RIVALS if rivals & names))
    return Intent({name: value for name, value in back.state.items() if name in names})


def _joined(first: UndoRecord | None, later: UndoRecord) -> UndoRecord:
    """A batch goes back to before its first step, from where its last one left off."""
    if first is None:
        return later
    back = first.intent
    if back and later.intent and back.state and later.intent.state:
        back = merge(later.intent, back)
    return msgspec.structs.replace(first, intent=back, unit=first.unit or later.unit, left=later.left)


@dataclass
class Undoing:
    """The undo of one command: the orders that put things back, and what they cannot."""

    command: int
    orders: list[Order] = field(default_factory=list)
    cannot: list[dict[str, Any]] = field(default_factory=list)

    def around(self, moves: Prepared, timers: Timers) -> Prepared:
        """Wrap the planned orders, so that they also cancel the command's timers and say what is left."""

        async def run(caller: Caller) -> tuple[Reply, str, dict[str, Any]]:
            own = [timer for timer in timers.all() if timer.caller.command == self.command]
            reply, _, details = await moves.run(caller)
            failed = {result.id for result in reply["results"] if result.went_wrong}
            cannot = list(self.cannot)
            # A lease ends with its entity's move. Where that was not made, it is still the way to get there.
            for timer in (each for each in own if not each.is_lease and timers.get(each.id)):
                try:
                    timers.cancel(caller, timer)
                except Forbidden:
                    cannot.append({"reason": f"Timer {timer.id} is someone else's, and still waits."})
            cancelled = [timer.id for timer in own if not timers.get(timer.id)]
            moved = cancelled or any(result.outcome is not Outcome.UNCHANGED for result in reply["results"])
            outcomes = ("partly", "nothing_undone") if cannot else ("done", "unchanged")
            more = {
                "undone": not (failed or cannot) and self.command,
                "cannot_undo": cannot,
                "cancelled_timers": cancelled,
            }
            reply |= {name: value for name, value in more.items() if value}
            noted = {"undoes": self.command} | ({"reason": cannot[0]["reason"]} if cannot else {})
            return reply, "failed" if failed else outcomes[not moved], details | noted

        return replace(moves, run=run)


class UndoLog:
    """Finds the command to undo in the audit log. Where the log may lack a newer one, it refuses to guess."""

    def __init__(self, audit: Audit, registry: Registry, timers: Timers, effects: OngoingEffects) -> None:
        self._audit = audit
        self._registry = registry
        self._timers = timers
        self._effects = effects
        self.under_way: dict[int, str] = {}
        """The callers of the commands that have no outcome yet."""

    async def undoing(self, caller: Caller, command: int | None) -> Undoing:
        """With no command, take the caller's last one that is not undone, so that undo steps back."""
        entry = await (self._last(caller) if command is None else self._named(caller, command))
        undoing = Undoing(entry.id)
        if (ways := _recorded_ways(entry)) is None:
            undoing.cannot.append({"reason": f"Command {entry.id} ({entry.tool}) set no state that could be put back."})
        elif any(outcome == "scheduled" for _, outcome, _ in entry.outcomes) or not ways:
            fired = await self._audit.entries(_ITS_TIMERS, {"caller": entry.caller, "command": entry.id}, 20_000)
            ways = [way for timer in fired for way in _recorded_ways(timer) or ()] + ways
        for way in {way.entity_id: way for way in ways or ()}.values():
            self._add(undoing, way, caller)
        return undoing

    async def _last(self, caller: Caller) -> Entry:
        running = [command for command, label in self.under_way.items() if label == caller.label]
        entries = await self._audit.entries(_LAST, {"caller": caller.label}, 1)
        if running and max(running) > (entries[0].id if entries else 0):
            raise Refused(f"Your command {max(running)} is still under way, so nothing was undone. Try again.")
        if not entries:
            raise Refused("There is nothing to undo.")
        if entries[0].id < self._audit.complete_from:
            raise Refused(
                "The hub or its store has failed since your last recorded command, so a later one may be missing. "
                f"To undo {entries[0].id} ({entries[0].tool}) all the same, give it as `command`."
            )
        return entries[0]

    async def _named(self, caller: Caller, command: int) -> Entry:
        entries = await self._audit.entries("id = :command", {"command": command}, 1)
        if not entries or (caller.limited and entries[0].caller != caller.label):
            raise Refused(f"There is no command {command}.")
        if undone := await self._audit.entries(_ITS_UNDO, {"command": command}, 1):
            raise Refused(f"Command {command} has been undone already, by command {undone[0].id}.")
        return entries[0]

    def _add(self, undoing: Undoing, way: UndoRecord, caller: Caller) -> None:
        entity, back = self._registry.entities.get(way.entity_id), way.intent
        if not entity or not caller.sees(entity):
            gone = {"reason": "Some of what it changed no longer exists, or is not open to this token."}
            undoing.cannot += [] if gone in undoing.cannot else [gone]
        elif not back or way.unit != entity.temperature_unit(back.state) or BLANK in str(back.state):
            reason = "It ran something that cannot be taken back, or the state before it is not known."
            undoing.cannot.append({"id": entity.id, "name": entity.name, "reason": reason})
        elif self._changed_since(entity, way, back, undoing.command):
            reason = "It has been changed since, so it was left alone. `was` is how it was before the command."
            undoing.cannot.append({"id": entity.id, "name": entity.name, "reason": reason, "was": back.state})
        elif way.ending and (seconds := way.ending[0] - self._timers.now()) > 0:
            undoing.orders.append(
                Reversal.of(entity.id, back, undoes=undoing.command, duration=seconds, ending=way.ending[1])
            )
        else:
            undoing.orders.append(Reversal.of(entity.id, way.ending[1] if way.ending else back, undoes=undoing.command))

    def _changed_since(self, entity: Entity, way: UndoRecord, back: Intent, command: int) -> bool:
        effect, state, fields = self._effects.running.get(entity.id), entity.state, entity.device.fields
        if (effect and effect.command == command) or (shows(entity, back.state) and not way.ending):
            return False
        if way.ending and shows(entity, way.ending[1].state) and way.ending[0] < self._timers.now():
            return False
        known = {name: value for name, value in way.left.items() if None not in (value, state.get(name))}
        return not all(is_near(fields.get(name), value, state[name]) for name, value in known.items())


def _recorded_ways(entry: Entry) -> list[UndoRecord] | None:
    recorded = next((details["undo"] for *_, details in entry.outcomes if "undo" in details), None)
    return None if recorded is None else msgspec.convert(recorded, list[UndoRecord])
