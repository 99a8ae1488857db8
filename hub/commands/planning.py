"""Resolves, authorises, validates and plans a whole command. Pure, so a preview is the plan unexecuted."""

from collections import ChainMap
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import cycle
from typing import NamedTuple

from hub.access import Caller
from hub.commands.durations import endings
from hub.commands.orders import Look, Order, Resumption
from hub.commands.plan import Plan
from hub.commands.rights import Rights
from hub.commands.timers import Timer
from hub.entities.guards import Guard, Guards
from hub.entities.registry import Registry
from hub.entities.selection import Selection, Selector
from hub.entities.sweeps import is_swept
from hub.errors import Forbidden, Refused, suggest
from hub.intents import fit, merge, settle, translate
from hub.model import Entity, Intent, Kind, Move, Outcome, Result, Role, State, Value
from hub.supervisor import Controller
from hub.values import shows
from hub.writes import Reach

MAX_MOVES = 20_000
DEEPEST_NESTING = 8


@dataclass(frozen=True)
class PlanningContext:
    """What planning looks at."""

    registry: Registry
    controllers: Mapping[str, Controller]
    selection: Selection
    guards: Guards
    rights: Rights
    busy: Container[str]
    """The entities that are being written to, or are fading."""
    pending: Callable[[str], Timer | None]
    """The revert that an entity is waiting for."""
    level_before_fade: Callable[[Entity], Value]


class _Leaf(NamedTuple):
    entity: Entity
    asked: Intent
    named: bool
    """Asked for by name, so it must do all that is asked. One of many does what it can."""
    path: tuple[str, ...]
    """The groups, scenes and sequences that it was reached through."""


class Planner:
    """Plans one command for one caller, and gathers what would need a confirmation."""

    def __init__(self, around: PlanningContext, caller: Caller) -> None:
        self._around = around
        self._caller = caller
        self._projected: ChainMap[str, State] = ChainMap()
        self._endings: dict[str, Intent] = {}
        self._planned = 0
        self.asks: dict[str, str] = {}
        self.lost: list[Result] = []
        """Members of groups and scenes that no longer exist."""

    def select(self, selector: Selector, intent: Intent) -> Iterator[tuple[Entity, bool]]:
        """Yield each selected entity, and whether it was asked for by name."""
        for entities, breadth in self._around.selection.for_write(self._caller, selector):
            for entity in entities:
                if breadth != "everything" or is_swept(entity, intent, self._around.guards):
                    yield entity, breadth == "named"

    def order(self, order: Order, later: bool = False) -> list[Plan]:
        intent = order.intent
        ending = order.ending if isinstance(order, Resumption) else None
        if bool(intent.state) == bool(intent.action):
            raise Refused('Say what to do: either a `state`, such as {"on": true}, or an `action`.')
        opened = (leaf for entity, named in self.select(order, intent) for leaf in self._leaves(entity, intent, named))
        leaves = _merged(opened)
        if isinstance(order, Look):
            leaves = _dealt(order, leaves)
        _check_understood(leaves, intent)
        with self._apart() if order.delay else nullcontext():
            fitted = ((self._fitted(leaf, later or bool(order.delay)), leaf) for leaf in leaves)
            plans = [
                self.timed(plan, order.delay, order.duration, not leaf.path, ending) for plan, leaf in fitted if plan
            ]
        if not plans and not self.lost:
            raise Refused("Nothing in that selection can do that. Name the entities, or their `kind`.")
        return plans

    def moves(self, moves: Sequence[Move], later: bool = False, path: tuple[str, ...] = ()) -> list[Plan]:
        """Plan moves by id, each fitted to what its entity can do."""
        return [plan for move in moves for leaf in self._member(move, path) if (plan := self._fitted(leaf, later))]

    def entity(self, entity: Entity, asked: Intent, later: bool = False, path: tuple[str, ...] = ()) -> Plan:
        around, basis = self._around, self._projected.get(entity.id, entity.state)
        asks = around.rights.to_write(self._caller, entity.controller, entity.id)
        intent = settle(entity, asked, basis)
        if intent.state.get("on") and "brightness" not in intent.state and (level := around.level_before_fade(entity)):
            intent = Intent({**intent.state, "brightness": level}, transition=intent.transition)
        if later and not (intent.state or intent.action):
            raise Refused(f"{entity.name}: none of that can be set.")
        plan = Plan(entity=entity, asked=asked, intent=intent, basis=basis, write=None, via=path[0] if path else None)
        in_doubt = later or entity.device.polled or entity.id in self._projected or entity.id in around.busy
        is_so = not intent.action and (not intent.state or (not in_doubt and shows(entity, intent.state, basis)))
        # Asking for what is already so still calls off its revert, and that may be a relock.
        if not is_so or around.pending(entity.id):
            self.asks |= {name: reason for name, reason in asks.items() if name not in self.asks}
            self._pass(around.guards.on_move(entity, intent))
        if is_so:
            return plan
        self._projected[entity.id] = {**basis, **intent.state}
        if around.registry.controllers[entity.controller].online:
            return self._written(plan, path)
        if later and (intent.action == "activate" or entity.role is Role.SCRIPT):
            self._pass(around.guards.on_reach(entity.controller, entity, Reach(opaque=True)))
        return plan

    def timed(
        self, plan: Plan, delay: float | None, duration: float | None, direct: bool = True, ending: Intent | None = None
    ) -> Plan:
        """Add the timing. The end of a `duration` is planned now, to meet its guards while there is someone to ask."""
        if not (delay or duration):
            return plan
        if plan.secret:
            raise Refused(f"{plan.entity.name} holds a secret, which is not stored for later. Set it at once.")
        if not (plan.intent.state or plan.intent.action):
            raise Refused(f"{plan.entity.name}: none of that can be set.")
        ways = [(plan, ending)] if ending else endings(plan, direct, self._ending_of) if duration else ()
        reverts = tuple(self._revert(part, back) for part, back in ways)
        if not delay:
            self._endings |= {revert.entity.id: revert.intent for revert in reverts}
        return replace(plan, delay=delay, duration=duration, reverts=reverts)

    def _ending_of(self, entity_id: str) -> Intent | None:
        """Return how an entity's present `duration` ends, be it from an earlier command or an earlier step."""
        timer = self._around.pending(entity_id)
        return self._endings.get(entity_id) or (timer.intent if timer else None)

    def _revert(self, part: Plan, back: Intent) -> Plan:
        # A fade that a crash cuts short has not been changed by anyone, at whatever level it is found.
        holds = {name: value for name, value in part.expected.items() if name == "on" or not part.intent.transition}
        with self._apart():
            self._projected[part.entity.id] = {**part.basis, **part.intent.state}
            return replace(self.entity(part.entity, back, later=True), basis=holds)

    @contextmanager
    def _apart(self) -> Iterator[None]:
        """Plan what happens at another time, which the steps that follow now must not count on."""
        outer, self._projected = self._projected, self._projected.new_child()
        try:
            yield
        finally:
            self._projected = outer

    def _written(self, plan: Plan, path: tuple[str, ...]) -> Plan:
        around, entity = self._around, plan.entity
        write = around.controllers[entity.controller].adapter.plan(entity, plan.intent)
        around.rights.to_reach(self._caller, write.reach)
        self._pass(around.guards.on_reach(entity.controller, entity, write.reach))
        if write.later:
            lost = list(self.lost)
            with self._apart():
                plan = replace(plan, later=tuple(self.moves(write.later, later=True, path=_deeper(entity, path))))
            self.lost = lost
        return replace(plan, write=write, reached=tuple(self._reached(write.reach)))

    def _reached(self, reach: Reach) -> Iterator[Plan]:
        for move in reach.moves if reach.certain else ():
            if entity := self._around.registry.entities.get(move.entity_id):
                intent = move.intent or Intent()
                with suppress(Refused):
                    intent = settle(entity, intent, entity.state)
                yield Plan(entity=entity, asked=intent, intent=intent, basis=entity.state, write=None)

    def _pass(self, guards: Iterable[Guard]) -> None:
        self.asks |= self._around.rights.to_pass(self._caller, guards)

    def _fitted(self, leaf: _Leaf, later: bool) -> Plan | None:
        asked, note = (leaf.asked, None) if leaf.named else fit(leaf.entity, leaf.asked)
        try:
            plan = self.entity(leaf.entity, asked, later, leaf.path) if asked else None
        except Refused as refusal:
            if leaf.named and not fit(leaf.entity, leaf.asked)[0]:
                # "Lock the front door" may name the door's sensor, when its lock is meant.
                alike = self._around.selection.like(self._caller, leaf.entity.name)
                refusal.candidates = [each.brief() for each in alike if fit(each, leaf.asked)[0]][:5]
            raise
        return replace(plan, note=note) if plan and note else plan

    def _leaves(self, entity: Entity, asked: Intent, named: bool, path: tuple[str, ...] = ()) -> Iterator[_Leaf]:
        """Open groups and scenes, down to the entities that are written to."""
        self._planned += 1
        if self._planned > MAX_MOVES:
            raise Refused(f"That is more than {MAX_MOVES} moves in one command. Send it in parts.")
        asked = translate(entity, asked)
        moves = self._around.controllers[entity.controller].adapter.expand(entity, asked)
        if moves is None:
            yield _Leaf(entity, asked, named, path)
            return
        self._pass(self._around.guards.on_move(entity, asked))
        for move in moves:
            yield from self._member(move, _deeper(entity, path))

    def _member(self, move: Move, path: tuple[str, ...]) -> Iterator[_Leaf]:
        entity = self._around.registry.everything.get(move.entity_id)
        if entity is None:
            self.lost.append(Result(move.entity_id, move.entity_id, Outcome.FAILED, reason="It no longer exists."))
        elif not entity.hidden:
            if not self._caller.reaches(entity):
                raise Forbidden(f"That includes things outside the part of the house given to {self._caller.label}.")
            yield from self._leaves(entity, move.intent or Intent(), False, path)


def _deeper(entity: Entity, path: tuple[str, ...]) -> tuple[str, ...]:
    if entity.id in path or len(path) >= DEEPEST_NESTING:
        raise Refused(f"{entity.name} contains itself, or is nested more than {DEEPEST_NESTING} deep.")
    return *path, entity.id


def _merged(leaves: Iterable[_Leaf]) -> list[_Leaf]:
    merged: dict[str, _Leaf] = {}
    for leaf in leaves:
        earlier = merged.get(leaf.entity.id)
        merged[leaf.entity.id] = leaf._replace(asked=merge(earlier.asked, leaf.asked)) if earlier else leaf
    return list(merged.values())


def _dealt(look: Look, leaves: Sequence[_Leaf]) -> list[_Leaf]:
    lights = (leaf for leaf in leaves if leaf.entity.kind is Kind.LIGHT)
    return [
        leaf._replace(
            asked=translate(leaf.entity, Intent({"on": True, **state}, transition=look.transition)), named=False
        )
        for leaf, state in zip(lights, cycle(look.states))
    ]


def _check_understood(leaves: Sequence[_Leaf], intent: Intent) -> None:
    """Refuse a field that fits none of the entities, because fitting would silently drop a slip of the pen."""
    offered = {name for leaf in leaves for name in leaf.entity.writable}
    for name in intent.state.keys() - offered:
        if any(name in leaf.asked.state and not leaf.named for leaf in leaves):
            raise Refused(f"None of those entities has a writable `{name[:100]}`. {suggest(name, offered)}")
