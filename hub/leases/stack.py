"""The leases on one entity: how one is added, how one ends beneath another, and when a person has taken over."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

from msgspec.structs import replace

from hub.access import Caller, Scope
from hub.entities.guarded_moves import Guards
from hub.intent_normalising import COLORS, DARK, merge, together
from hub.leases.timer_record import Timer
from hub.model import Entity, Intent, State, Value
from hub.values import agrees, is_near, shows

_NO_FIELD = frozenset({""})
"""Stands for the fields of a lease that sets none, so that two such leases still overlap."""


@dataclass(frozen=True)
class Stack:
    """An entity's leases, oldest first. Each leads back to what showed before it. A change makes a new stack."""

    entity: Entity
    guards: Guards
    leases: tuple[Timer, ...] = ()

    def fields(self, lease: Timer) -> Collection[str]:
        return together(self.entity, {*(lease.holds or ()), *lease.intent.state}) or _NO_FIELD

    def on(self, names: Iterable[str]) -> list[Timer]:
        wanted = together(self.entity, names) or _NO_FIELD
        return [lease for lease in self.leases if not wanted.isdisjoint(self.fields(lease))]

    def is_relock(self, lease: Timer) -> bool:
        """Say whether a lease ends by locking, closing or switching off something guarded."""
        entity = self.entity
        return bool(entity.protection) and leads_elsewhere(entity, lease) and self.guards.is_safe(entity, lease.intent)

    def may_end(self, caller: Caller, lease: Timer) -> bool:
        return caller.scope is Scope.ADMIN or not self.is_relock(lease)

    def latest_end(self, lease: Timer, due: float | None) -> float | None:
        """Return `due`, or the earlier end of someone else's relock that this lease may not postpone."""
        beneath = (each for each in self.on(self.fields(lease)) if each.rank < lease.rank and each.owner != lease.owner)
        ends = [due, *(each.due for each in beneath if not self.may_end(lease.caller, each))]
        return min((end for end in ends if end is not None), default=None)

    def taken(self, new: Timer, closing: Intent | None) -> Self:
        """Put a lease on top, in place of its owner's last. One that would have nothing to put back is not taken.

        `closing` ends it in that case, if no other lease says how: "on for ten minutes" ends in off.
        """
        beneath = self.on(self.fields(new))
        others = [lease for lease in beneath if lease.owner != new.owner]
        if beneath and (last := beneath[-1]).before is not None and new.intent.state and not last.intent.action:
            shown = {name: value for name, value in (last.holds or {}).items() if name in self.entity.writable}
            new = replace(new, intent=merge(new.intent, Intent(shown)))  # It was caught on its way there.
        new = replace(new, rank=max((lease.rank for lease in self.leases), default=0) + 1)
        new = replace(new, due=self.latest_end(new, new.due))
        stack = self._with((*self.leases, new))
        for lease in beneath:
            if lease.owner == new.owner:
                stack = stack.handed_over(lease.id)
        *rest, new = stack.leases
        if others or leads_elsewhere(self.entity, new):
            return stack
        return self._with([*rest, replace(new, intent=closing)] if closing else rest)

    def handed_over(self, lease_id: str) -> Self:
        """Pass a lease's way back to those that cover it. It stays only with the fields that none of them holds."""
        place = [lease.id for lease in self.leases].index(lease_id)
        leases, ending = list(self.leases), self.leases[place]
        for index, upper in enumerate(leases[place + 1 :], place + 1):
            if not (covered := set(self.fields(ending)).intersection(self.fields(upper))):
                continue
            rest = {name: value for name, value in ending.intent.state.items() if name not in covered}
            if not self.is_relock(upper):
                back = _continued(_only(ending.intent, covered), upper.intent)
                leases[index] = replace(upper, intent=back, holds=self._still_held(ending, upper, covered))
            if not rest:
                return self._with(lease for lease in leases if lease.id != lease_id)
            holds = {name: value for name, value in (ending.holds or {}).items() if name not in covered}
            leases[place] = ending = replace(ending, intent=Intent(rest), holds=holds)
        return self._with(leases)

    def amended(self, command: int, expected: State, basis: State) -> Self:
        """Let a command's leases hold what a later step of the same command has set."""

        def amend(lease: Timer) -> Timer:
            replaced, fields = together(self.entity, expected), self.fields(lease)
            holds = {name: value for name, value in (lease.holds or {}).items() if name not in replaced}
            holds |= {name: value for name, value in expected.items() if name in fields}
            return replace(lease, holds=holds, before=readings(holds, basis))

        own = [lease for lease in self.on(expected) if lease.caller.command == command]
        return self._with(amend(lease) if lease in own else lease for lease in self.leases)

    def reviewed(self, now: float, at_rest: bool = False) -> Self:
        """Note which leases the entity has followed, and drop an ended one whose way back it shows.

        `at_rest` says that the entity's fade or travel is over, wherever that left it.
        """
        entity, leases = self.entity, list[Timer]()
        for lease in self.leases:
            if self.on(self.fields(lease))[-1] is lease:
                if lease.is_due(now) and is_back(entity, lease) and not entity.device.polled:
                    continue
                if lease.before is not None and (at_rest or shows(entity, lease.holds or {})):
                    lease = replace(lease, before=None)
            leases.append(lease)
        return self._with(leases)

    def changed_by_others(self, now: float) -> set[str]:
        """Return the leased fields whose readings the leases do not explain."""
        entity, changed, covered = self.entity, set[str](), set[str]()
        for lease in reversed(self.leases) if entity.available and not entity.state.get("moving") else ():
            held = (lease.holds or {}).keys() - covered
            changed |= {name for name in held if not _explains(entity, lease, name, now)}
            covered.update(self.fields(lease))
        return changed

    def judged_by_reading(self, now: float) -> set[str]:
        """Return the fields for which `changed_by_others` decides. On the rest of a look, any change is a person's."""
        judged = set[str]()
        for lease in self.leases:
            unsettled = lease.before is not None or lease.is_due(now)
            judged = judged.difference(self.fields(lease)).union(self.fields(lease) if unsettled else lease.holds or ())
        return judged

    def lost_to(self, names: Collection[str]) -> list[Timer]:
        """Return the leases that a person ends by changing these fields. A relock waits until it is not needed."""
        return [
            lease
            for lease in (self.on(names) if names else ())
            if not self.is_relock(lease) or shows(self.entity, lease.intent.state)
        ]

    def _still_held(self, ending: Timer, upper: Timer, covered: Collection[str]) -> State:
        """A colour for a while, over a level for a while, goes on to hold that level too."""
        state, fields = self.entity.state, self.entity.device.fields
        held = (ending.holds or {}).items()
        shown = {
            name: value for name, value in held if name in covered and is_near(fields.get(name), value, state.get(name))
        }
        return _continued(Intent(upper.holds or {}), Intent(shown)).state

    def _with(self, leases: Iterable[Timer]) -> Self:
        return type(self)(self.entity, self.guards, tuple(leases))


def readings(names: Iterable[str], state: State) -> State:
    """Return the readings of these fields. A light that is off is dark, whatever level it remembers."""
    dark: State = {"brightness": 0} if state.get("on") is False else {}
    return {name: dark.get(name, state.get(name)) for name in names}


def leads_elsewhere(entity: Entity, lease: Timer) -> bool:
    """Say whether the way back leads anywhere but to what the lease holds."""
    back, holds = lease.intent, lease.holds or {}
    if back.action or holds.keys().isdisjoint(back.state):
        return bool(back.action or back.state)
    if back.state.get("on") is holds.get("on") is False and back.state.keys() <= together(entity, ["on"]):
        return False
    fields = entity.device.fields
    return bool(back.state) and any(
        not agrees(fields.get(name), value, back.state[name]) if name in back.state else name in COLORS
        for name, value in holds.items()
    )


def is_back(entity: Entity, lease: Timer) -> bool:
    return not lease.intent.action and shows(entity, lease.intent.state)


def _only(intent: Intent, names: Collection[str]) -> Intent:
    return replace(intent, state={name: value for name, value in intent.state.items() if name in names})


def _continued(earlier: Intent, back: Intent) -> Intent:
    """Ten more minutes go back to where the first ten began."""
    if earlier.action or back.action:
        return earlier if earlier.action or earlier.state else back
    merged = merge(back, earlier)
    return _only(merged, {*merged.state} - DARK) if merged.state.get("on") is False else merged


def _explains(entity: Entity, lease: Timer, name: str, now: float) -> bool:
    field, reading, held = entity.device.fields.get(name), entity.state.get(name), (lease.holds or {})[name]
    if reading is None or is_near(field, held, reading):
        return True
    if lease.is_due(now) and name in lease.intent.state and _is_on_its_way_back(entity, lease):
        return True
    if lease.before is None:
        return False
    if name in DARK and entity.state.get("on") is False:
        return True  # `on` decides.
    was = lease.before.get(name)
    gradual = field is not None and field.unit == "%"
    return was is None or name in COLORS or is_near(field, was, reading) or (gradual and _between(was, reading, held))


def _is_on_its_way_back(entity: Entity, lease: Timer) -> bool:
    """Say whether each field is either put back or still held, as after a write of which only a part arrived."""
    fields, holds = entity.device.fields, lease.holds or {}
    return all(
        any(is_near(fields.get(name), value, entity.state.get(name)) for value in (back, holds.get(name, back)))
        for name, back in lease.intent.state.items()
    )


def _between(one: Value, reading: Value, other: Value) -> bool:
    low, middle, high = (float(each or 0) for each in (one, reading, other))
    return min(low, high) <= middle <= max(low, high)
