"""One rule, tied to the house as it is now: whom it is about, and what it reads of them.

A subject is an entity's id, a controller's name, or `HOUSE` for a rule that only names its entities or has none.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from msgspec import Struct

from hub.access import Caller
from hub.commands.requested_changes import Order
from hub.conditions import SILENT, UNREADABLE, Read, Reference
from hub.conditions.binding import AVAILABLE, NARROWING, NameBindings, TargetLost, read_field
from hub.errors import Refused
from hub.model import OWN, Change, Entity, Event, Kind, Value
from hub.rules.condition_timing import Match, judge
from hub.rules.context import RuleContext
from hub.rules.rule import CONTROLLER_OFFLINE, EVENT, OUTAGE_FIELDS, STEP_KEYS, THIS_AREA, THIS_ENTITY, Rule
from hub.supervisor import CONNECTING

HOUSE = ""


class Trigger(NamedTuple):
    """What a rule is tested for, and the event or change that led to the test."""

    subject: str
    source: Event | Change | None = None

    @property
    def chain(self) -> tuple[str, ...]:
        """The rules whose commands led to it."""
        return self.source.cause.chain if isinstance(self.source, Change) and self.source.cause else ()


class PastRuns(Struct, omit_defaults=True):
    """The times of a rule's schedule that have come. 0 stands for none."""

    last_due: float = 0
    last_made: float = 0
    made_before_set_back: float = 0
    """A clock that is far behind may be put right again, and then jumps over runs that were made."""

    def set_back(self) -> None:
        self.made_before_set_back = self.last_made or self.made_before_set_back
        self.last_due = self.last_made = 0


class BoundRule:
    """A rule with its names resolved, and what is known of its condition for each subject."""

    def __init__(
        self, context: RuleContext, rule: Rule, author: Caller, names: NameBindings, listening: Mapping[str, float]
    ) -> None:
        """`listening` says since when each controller has been heard without a long gap."""
        self.rule = rule
        self.author = author
        self.names = names
        self.fields = frozenset(reference.field for reference in rule.references)

        self.members: Mapping[str, Entity] = {}
        self.named: dict[str, Entity] = {}
        """The entities that its conditions name."""
        self.quoted: dict[str, Entity] = {}
        """Those that only its messages and its steps' values name."""
        self.controllers: list[str] = []
        self.steps: dict[str, list[Order]] = {}
        """`then`, `keep` and `on_clear`, with ids for names and without what is lost."""
        self.unresolved: list[Refused] = []
        self.warnings: list[str] = []

        self.matches: dict[str, Match] = {}
        self.idle: set[str] = set()
        """The subjects that are known not to match just now."""
        self.gaps: dict[str, float] = {}
        """Those that were idle until this time, and have been unknown since."""
        self.blocked: set[str] = set()
        """The idle ones whose condition holds, but outside the window or unarmed."""
        self.armed: set[str] = set()
        self.keeping: dict[str, str] = {}
        """The subjects for which its `keep` is in force, each with the owner of the leases."""
        self.in_window = True
        self.next_run: float | None = None
        self.past_runs = PastRuns()
        self.saved_at = 0.0
        """When it was put in force, unless that was by the hub's start."""

        self._context = context
        self._listening = listening
        on_state_alone = self.fields.isdisjoint(OUTAGE_FIELDS) and not rule.names_entities
        self._plain = rule.condition if on_state_alone and not (rule.momentary or rule.arming) else None
        self.bind()

    def bind(self) -> None:
        """Look its names and its selection up again."""
        rule, registry, self.unresolved = self.rule, self._context.registry, []
        self.named = self._entities(rule.references)
        self.quoted = self._entities(each for each in rule.quoted if each.entity not in self.named)
        if rule.narrowed or (self.author.limited and rule.own_fields):
            self.members = {entity.id: entity for entity in self._select()}
        else:
            self.members = registry.entities if rule.own_fields else {}
        self.controllers = []
        if rule.own_fields & OUTAGE_FIELDS:
            # A controller that has never answered has no entities yet, and its silence matters most.
            by_entity = rule.targets or rule.area or rule.kind or rule.tag or self.author.areas
            pool = {entity.controller for entity in self.members.values()} if by_entity else registry.controllers
            wanted = (name for name in pool if name != OWN and rule.controller in (None, name))
            self.controllers = list(filter(self.author.sees_controller, wanted))
        self.steps = {key: list(filter(None, map(self._with_ids, getattr(rule, key)))) for key in STEP_KEYS}
        self.names.finish()

    def candidates(self) -> list[str]:
        """Return all that may be subjects. This is quick, while to sift the whole house with `has_subject` is not."""
        return [*self.controllers, *self.members] if self.rule.own_fields else [HOUSE]

    def subjects(self) -> Iterator[str]:
        return filter(self.has_subject, self.candidates())

    def to_test(self) -> list[str]:
        """Return all of which it keeps something in mind between events, or may have to."""
        if self.rule.momentary and not self.rule.arming:
            return []
        return list(dict.fromkeys((*self.matches, *self.keeping, *self.candidates(), *self.idle, *self.gaps)))

    def has_subject(self, subject: str) -> bool:
        entity = self.members.get(subject)
        return self.suits(entity) if entity else subject == HOUSE or subject in self.controllers

    def forget(self, subject: str) -> None:
        """A device that leaves the selection and comes back has not been watched meanwhile."""
        self.idle.discard(subject)
        self.blocked.discard(subject)
        self.gaps.pop(subject, None)

    def suits(self, entity: Entity) -> bool:
        """Say whether an entity has any of the fields that are tested."""
        fields = self.rule.own_fields
        if EVENT in fields:
            return bool(entity.device.events)
        if fields <= OUTAGE_FIELDS:
            return CONTROLLER_OFFLINE not in fields and entity.controller != OWN
        return not (fields.isdisjoint(entity.state) and fields.isdisjoint(entity.device.fields))

    def stays_idle(self, entity: Entity) -> bool:
        """Settle the usual case quickly: the condition was false for this entity, and still is."""
        if (
            (plain := self._plain) is None
            or entity.id not in self.idle
            or entity.id in self.blocked
            or not entity.available
        ):
            return False
        if plain.limit is None:
            return plain.holds(entity) is False
        field, compare, number = plain.limit
        return isinstance(value := entity.state.get(field), (float, int)) and not compare(value, number)

    def is_live(self, subject: str, change: Change) -> bool:
        """Say whether a change is something that happened, and not the first news of what may be old."""
        if change.resync or change.changed.get(AVAILABLE) is True:
            return False
        # A group has no value while its members differ, which is no gap in what is known.
        tested = () if change.entity.kind is Kind.GROUP else self.fields.intersection(change.changed) - {AVAILABLE}
        if self.rule.condition is None or all(change.previous.get(field) is not None for field in tested):
            return True
        read, previous = self.reader(trigger := Trigger(subject)), change.previous

        def read_before(reference: Reference) -> Value:
            is_own = reference.field in tested and self.owner(trigger, reference) is change.entity
            return previous.get(reference.field) if is_own else read(reference)

        return self.rule.condition.test(read_before) is False  # As for `fault != null`.

    def judge(self, subject: str, read: Read) -> bool | None:
        """Test the condition. A field that a device does not have at all leaves no doubt, as in `leak or smoke`."""
        holds = judge(self.rule, self.matches.get(subject), read)
        if holds is None and (entity := self.members.get(subject)) and len(references := self.rule.references) > 1:
            had = {*entity.state, *entity.device.fields, *OUTAGE_FIELDS}
            readings = [read(each) for each in references if each.entity or each.field in had]
            if 0 < len(readings) < len(references) and all(each not in (None, UNREADABLE) for each in readings):
                return False
        return holds

    def involved(self, subject: str) -> list[Entity]:
        return [*filter(None, [self.members.get(subject)]), *self.named.values()]

    def entity_of(self, trigger: Trigger) -> Entity | None:
        """Return the entity that fired."""
        if trigger.subject != HOUSE:
            return self.members.get(trigger.subject)
        return trigger.source.entity if trigger.source else next(iter(self.named.values()), None)

    def owner(self, trigger: Trigger, reference: Reference) -> Entity | None:
        name = reference.entity
        return self.entity_of(trigger) if name is None else self.named.get(name) or self.quoted.get(name)

    def reader(self, trigger: Trigger) -> Read:
        if trigger.subject in self.controllers:
            return lambda reference: self._read_controller(trigger.subject, reference)
        source = trigger.source

        def read(reference: Reference) -> Value:
            entity, field = self.owner(trigger, reference), reference.field
            if entity is None:
                return UNREADABLE
            if reference.changed:
                return isinstance(source, Change) and source.entity is entity and _has_changed(source, field)
            if isinstance(source, Event) and source.entity is entity and (field == EVENT or field in source.data):
                return source.data.get(field, source.name)
            if field in OUTAGE_FIELDS:
                return self._read_presence(entity, reference)
            return read_field(entity, field)

        return read

    @contextmanager
    def _noting_refusal(self) -> Iterator[None]:
        """Each name is looked up alone, so that one device that is gone does not take the others with it."""
        try:
            yield
        except Refused as refusal:
            self.unresolved.append(refusal)

    def _entities(self, references: Iterable[Reference]) -> dict[str, Entity]:
        found = {}
        for name in dict.fromkeys(each.entity for each in references if each.entity is not None):
            with self._noting_refusal():
                found[name] = self.names.entity(name, "read")
        return found

    def _select(self) -> Iterator[Entity]:
        selector = self.rule.selector
        for target in selector.targets or [None]:
            with self._noting_refusal():
                if target is None:
                    pool, accept = self._context.selection.narrow(self.author, selector)
                    yield from filter(accept, pool)
                else:
                    yield from self.names.resolve(target, selector, "test").entities

    def _with_ids(self, step: Order) -> Order | None:
        if step.exclude:
            step = step.model_copy(update={"exclude": tuple(filter(None, map(self.names.exclusion, step.exclude)))})
        fixed = [target for target in step.targets if target != THIS_ENTITY]
        if not fixed or step.area == THIS_AREA:  # It depends on the entity that fires.
            return step
        ids, lost = dict[str, str](), set[str]()
        for target in fixed:
            try:
                entities, breadth = self.names.resolve(target, step, "move")
                ids |= {target: entities[0].id} if breadth == "named" else {}
            except Refused as refusal:
                self.unresolved.append(refusal)
                lost |= {target} if isinstance(refusal, TargetLost) else set()
        left = [target for target in step.targets if target not in lost]
        # An area that only told namesakes apart must not lose a device that is moved to another.
        narrowing = dict.fromkeys(NARROWING) if ids.keys() >= set(left) else {}
        targets = tuple(ids.get(target, target) for target in left)
        return step.model_copy(update={"targets": targets} | narrowing) if left else None

    def _read_presence(self, entity: Entity, reference: Reference) -> Value:
        status = self._context.registry.controllers.get(entity.controller)
        if status is None or status.reason == CONNECTING or reference.field == CONTROLLER_OFFLINE:
            return UNREADABLE
        if not status.online and reference.entity is None:
            return UNREADABLE  # The controller is then the one subject that stands for them all.
        if reference.field == AVAILABLE:
            return entity.available
        now, listening = self._context.now(), self._listening.get(entity.controller, status.since)
        if entity.reported_at < listening and now - listening <= max(self.rule.silences, default=0):
            return UNREADABLE  # It may have spoken while the hub was not listening.
        return now - entity.reported_at

    def _read_controller(self, name: str, reference: Reference) -> Value:
        status = self._context.registry.controllers.get(name)
        if status is None or status.reason == CONNECTING or reference.entity is not None or reference.changed:
            return UNREADABLE
        silence = 0 if status.online else self._context.now() - status.since
        readings = {AVAILABLE: status.online, CONTROLLER_OFFLINE: not status.online, SILENT: silence}
        return readings.get(reference.field, UNREADABLE)


def _has_changed(change: Change, field: str) -> bool:
    """A reading that becomes unknown, or known, has not changed. But a group has none while its members differ."""
    if change.changed.get(field) is None:
        return False
    seen = not change.resync and (field == AVAILABLE or change.entity.kind is Kind.GROUP)
    return seen or change.previous.get(field) is not None
