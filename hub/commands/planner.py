"""Resolves, authorises, validates and plans a whole command. Pure, so a preview is the plan unexecuted."""

from collections import ChainMap
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import NamedTuple

from hub.access import Caller
from hub.commands.authorisation import Rights
from hub.commands.plan import NewLease, Plan, Terms
from hub.commands.requested_changes import Look, Order, Reversal
from hub.entities.guarded_moves import Guard, Guards
from hub.entities.registry import Registry
from hub.entities.selection import Selection, Selector
from hub.errors import Forbidden, Refused, suggest
from hub.intent_normalising import POWER_FIELDS, capture, fit, merge, restorer, settle, translate
from hub.leases.repository import Timers
from hub.leases.stack import Stack, leads_elsewhere, readings
from hub.leases.timer_record import Timer
from hub.model import Entity, Intent, Kind, Move, Outcome, Result, Role, State, Value
from hub.supervisor import Controller
from hub.values import shows
from hub.writes import Reach

MAX_MOVES = 20_000
MAX_NAMES = 1000
MAX_NESTING = 8
_BEGINNINGS = {**dict.fromkeys(POWER_FIELDS, True), "locked": False}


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
    timers: Timers
    resting_level: Callable[[Entity], Value]
    """The brightness that "on" means for a light whose own level a fade has changed."""


class _Leaf(NamedTuple):
    entity: Entity
    asked: Intent
    named: bool
    """Asked for by name, so it must do all that is asked. One of many does what it can."""
    path: tuple[str, ...]
    """The groups, scenes and sequences that it was reached through."""
    stored: bool = False
    """A scene or a sequence names it, so it could do this when that was saved."""


class Planner:
    """Plans one command for one caller, and gathers what would need a confirmation."""

    def __init__(self, context: PlanningContext, caller: Caller) -> None:
        self._context = context
        self._caller = caller
        self._projected: ChainMap[str, State] = ChainMap()
        self._stacks: dict[str, Stack] = {}
        self._planned = 0
        self.asks: dict[str, str] = {}
        self.lost: list[Result] = []
        """Members of groups and scenes that no longer exist, or can no longer do their part."""
        self.left_out: dict[Entity, str] = {}

    def order(self, order: Order, later: bool = False, kept: Terms | None = None) -> list[Plan]:
        """Plan one order. `later` says that it is only checked now, and `kept` that a rule holds it."""
        intent, undo = order.intent, order if isinstance(order, Reversal) else None
        if bool(intent.state) == bool(intent.action):
            raise Refused('Say what to do: either a `state`, such as {"on": true}, or an `action`.')
        if kept and (order.delay or order.duration):
            raise Refused("A step that a rule keeps takes no `delay` or `duration`. Use the rule's `linger`.")
        terms = Terms(order.duration, ending=undo.ending if undo else None) if order.duration else kept
        if len(distinct := tuple(dict.fromkeys(order.targets))) < len(order.targets):
            order = order.model_copy(update={"targets": distinct})
        choice = self._context.selection.choose(self._caller, order, intent)
        self.left_out |= choice.left_out
        leaves = _merged(leaf for entity, named in choice.entities for leaf in self._leaves(entity, intent, named))
        if isinstance(order, Look):
            leaves = _dealt(order, leaves)
        _check_understood(leaves, intent)
        with self._apart() if order.delay else nullcontext():
            plans = [
                self.timed(plan, order.delay, terms and terms._replace(direct=not leaf.path))
                for leaf in leaves
                if (plan := self._fitted(leaf, later or bool(order.delay)))
            ]
        if leaves and not plans and not self.lost:
            raise Refused("Nothing in that selection can do that. Name the entities, or their `kind`.")
        return [replace(plan, undoes=undo.undoes) for plan in plans] if undo else plans

    def moves(self, moves: Sequence[Move], later: bool = False, path: tuple[str, ...] = ()) -> list[Plan]:
        """Plan moves by id, each fitted to what its entity can do."""
        return [plan for move in moves for leaf in self._member(move, path) if (plan := self._fitted(leaf, later))]

    def entity(self, entity: Entity, asked: Intent, later: bool = False, path: tuple[str, ...] = ()) -> Plan:
        context, basis = self._context, self._projected.get(entity.id, entity.state)
        asks = context.rights.to_write(self._caller, entity.controller, entity.id)
        intent = settle(entity, asked, basis)
        if intent.state.get("on") and "brightness" not in intent.state and (level := context.resting_level(entity)):
            intent = Intent({**intent.state, "brightness": level}, transition=intent.transition)
        if later and not (intent.state or intent.action):
            raise Refused(f"{entity.name}: none of that can be set.")
        plan = Plan(entity=entity, asked=asked, intent=intent, basis=basis, write=None, path=path)
        in_doubt = later or entity.device.polled or entity.id in self._projected or entity.id in context.busy
        is_so = not intent.action and (not intent.state or (not in_doubt and shows(entity, intent.state, basis)))
        # Asking for what is already so still ends its lease, and that may be a relock.
        if not is_so or any(timer.is_lease for timer in context.timers.on(entity.id)):
            self.asks |= {name: reason for name, reason in asks.items() if name not in self.asks}
            self._pass(context.guards.on_move(entity, intent))
        if is_so:
            return plan
        self._projected[entity.id] = {**basis, **intent.state}
        if context.registry.controllers[entity.controller].online:
            return self._written(plan, path)
        if later and (intent.action == "activate" or entity.role is Role.SCRIPT):
            self._pass(context.guards.on_reach(entity.controller, entity, Reach(opaque=True)))
        return plan

    def timed(self, plan: Plan, delay: float | None, terms: Terms | None) -> Plan:
        """Add the timing. The way back is planned now, to meet its guards while there is someone to ask."""
        if not (delay or terms):
            return plan
        if plan.secret:
            raise Refused(f"{plan.entity.name} holds a secret, which is not stored for later. Set it at once.")
        if not (plan.intent.state or plan.intent.action):
            raise Refused(f"{plan.entity.name}: none of that can be set.")
        return replace(self._leased(plan, terms, now=not delay) if terms else plan, delay=delay)

    def _leased(self, plan: Plan, terms: Terms, now: bool) -> Plan:
        leases, then = list[NewLease](), list[Move]()
        own = terms.ending or plan.back or restorer(plan.entity, plan.intent, plan.basis)
        # A scene that runs under a lease already ends by being stopped, not light by light.
        started = plan.intent.action and any(lease.intent.action for lease in self._stack(plan.entity).leases)
        for part, back in [(plan, own)] if own or started else plan.ways_back():
            entity, stack = part.entity, self._stack(part.entity)
            leases.append(new := self._lease(part, back, terms, stack, direct=terms.direct and part is plan))
            stack = stack.taken(new.lease, new.closing)
            if now:
                self._stacks[entity.id] = stack
            taken = next((lease for lease in stack.leases if lease.id == new.lease.id), None)
            if taken and terms.attended and leads_elsewhere(entity, taken):
                with self._apart():
                    self._projected[entity.id] = {**part.basis, **part.intent.state}
                    then.append(Move(entity.id, self.entity(entity, taken.intent, later=True).intent))
        return replace(plan, terms=terms, leases=tuple(leases), then=tuple(then))

    def _stack(self, entity: Entity) -> Stack:
        return self._stacks.get(entity.id) or self._context.timers.stack(entity)

    def _lease(self, part: Plan, back: Intent | None, terms: Terms, stack: Stack, direct: bool) -> NewLease:
        entity, now = part.entity, self._context.timers.now()
        # "On for ten minutes" ends in off, even if it was on already. A rule leaves alone what already was so.
        opposite = {name: not value for name, value in _BEGINNINGS.items() if part.intent.state == {name: value}}
        closing = Intent(opposite) if opposite and direct and not terms.kept_for else None
        holds = part.expected or ({"running": True} if part.intent.action and "running" in part.basis else {})
        already = bool(holds) and shows(entity, holds, part.basis)
        if back is None and not (closing or stack.on(holds) or (terms.kept_for and already)):
            raise Refused(
                f"The hub cannot tell how to put {entity.name} back afterwards. "
                "Use set_state, apply_look or a scene made with save_scene instead."
            )
        if back and back.state:
            with suppress(Refused):
                back = settle(entity, back, {**part.basis, **part.intent.state})
        lease = Timer(
            entity_id=entity.id,
            intent=back or Intent(),
            made=now,
            due=None if terms.seconds is None else now + terms.seconds,
            caller=self._caller,
            holds=holds,
            before=readings(holds, part.basis),
            kept_for=terms.kept_for,
        )
        return NewLease(entity, lease, closing)

    @contextmanager
    def _apart(self) -> Iterator[None]:
        """Plan what happens at another time, which the steps that follow now must not count on."""
        outer, self._projected = self._projected, self._projected.new_child()
        try:
            yield
        finally:
            self._projected = outer

    def _written(self, plan: Plan, path: tuple[str, ...]) -> Plan:
        context, entity = self._context, plan.entity
        adapter = context.controllers[entity.controller].adapter
        write = adapter.plan(entity, plan.intent)
        context.rights.to_reach(self._caller, write.reach)
        self._pass(context.guards.on_reach(entity.controller, entity, write.reach))
        if write.later:
            lost = list(self.lost)
            with self._apart():
                plan = replace(plan, later=tuple(self.moves(write.later, later=True, path=_deeper(entity, path))))
            self.lost = lost
        back = adapter.way_back(entity, plan.intent.state) if plan.intent.state else None
        return replace(plan, write=write, back=back, reached=tuple(self._reached(write.reach)))

    def _reached(self, reach: Reach) -> Iterator[Plan]:
        for move in reach.moves if reach.certain else ():
            if entity := self._context.registry.entities.get(move.entity_id):
                intent = move.intent or Intent()
                with suppress(Refused):
                    intent = settle(entity, intent, entity.state)
                back = self._context.controllers[entity.controller].adapter.way_back(entity, entity.writable)
                back = back or (None if intent.state else capture(entity, entity.state))
                yield Plan(entity=entity, asked=intent, intent=intent, basis=entity.state, write=None, back=back)

    def _pass(self, guards: Iterable[Guard]) -> None:
        self.asks |= self._context.rights.to_pass(self._caller, guards)

    def _fitted(self, leaf: _Leaf, later: bool) -> Plan | None:
        asked, note = (leaf.asked, None) if leaf.named else fit(leaf.entity, leaf.asked)
        if asked is None:
            if leaf.stored:
                reason = "It can no longer do this. Save the scene or sequence again."
                self.lost.append(Result.of(leaf.entity, Outcome.FAILED, reason))
            return None
        plan = self.entity(leaf.entity, asked, later, leaf.path)
        return replace(plan, note=note) if note else plan

    def _leaves(
        self, entity: Entity, asked: Intent, named: bool, path: tuple[str, ...] = (), stored: bool = False
    ) -> Iterator[_Leaf]:
        """Open groups and scenes, down to the entities that are written to."""
        self._planned += 1
        if self._planned > MAX_MOVES:
            raise Refused(f"That is more than {MAX_MOVES} moves in one command. Send it in parts.")
        asked = translate(entity, asked)
        members = self._context.controllers[entity.controller].adapter.expand(entity, asked)
        if members is None:
            yield _Leaf(entity, asked, named, path, stored)
            return
        self._pass(self._context.guards.on_move(entity, asked))
        for move in members:
            yield from self._member(move, _deeper(entity, path), stored=entity.device.kind is not Kind.GROUP)

    def _member(self, move: Move, path: tuple[str, ...], stored: bool = True) -> Iterator[_Leaf]:
        entity = self._context.registry.everything.get(move.entity_id)
        if entity is None:
            self.lost.append(Result(move.entity_id, move.entity_id, Outcome.FAILED, reason="It no longer exists."))
        elif not entity.hidden:
            if not self._caller.reaches(entity):
                raise Forbidden(f"That includes things outside the part of the house given to {self._caller.label}.")
            yield from self._leaves(entity, move.intent or Intent(), False, path, stored)


def check_names(registry: Registry, caller: Caller, selectors: Iterable[Selector]) -> None:
    """Refuse more names than can be looked up quickly. An id costs next to nothing."""
    texts = (text for each in selectors for text in (*each.targets, *each.exclude))
    names = (text for text in texts if not ((entity := registry.entities.get(text)) and caller.sees(entity)))
    if any(True for _ in islice(names, MAX_NAMES, None)):
        raise Refused(f"That has more than {MAX_NAMES:,} names and phrases. Give ids, an `area` or a group.")


def _deeper(entity: Entity, path: tuple[str, ...]) -> tuple[str, ...]:
    if entity.id in path or len(path) >= MAX_NESTING:
        raise Refused(f"{entity.name} contains itself, or is nested more than {MAX_NESTING} deep.")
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
