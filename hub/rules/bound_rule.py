"""One rule, tied to the house as it is now: whom it is about, and what it reads of them.

A subject is an entity's id, a controller's name, or `HOUSE` for a rule that only names its entities or has none.
"""

import logging
from collections.abc import Iterable, Mapping
from datetime import datetime

from hub.access import Caller
from hub.conditions import SILENT, UNREADABLE, Read, Reference
from hub.errors import Refused, suggest
from hub.model import OWN, Change, Entity, Event, Kind, Value
from hub.notices import Notice, Occasion
from hub.rules.calendar import check_place
from hub.rules.context import RuleContext
from hub.rules.matching import Match
from hub.rules.rule import AVAILABLE, CONTROLLER_OFFLINE, EVENT, OUTAGE_FIELDS, Rule
from hub.rules.templates import STATE, fill, spell
from hub.supervisor import CONNECTING
from hub.text import fold

log = logging.getLogger(__name__)

HOUSE = ""
_NOT_RUN = "\nIts commands were not run, because the hub did not see this as it happened."


class BoundRule:
    def __init__(self, context: RuleContext, rule: Rule, author: Caller, listening: Mapping[str, float]) -> None:
        """`listening` says since when each controller has been heard without a long gap."""
        self.rule = rule
        self.author = author
        self.fields = frozenset(reference.field for reference in rule.references)
        self.matches: dict[str, Match] = {}
        self.allowed = True
        """Whether its window is open."""
        self.members: Mapping[str, Entity] = {}
        self.named: dict[str, Entity] = {}
        self.controllers: list[str] = []
        self.unresolved: list[Refused] = []
        self.doubts: list[str] = []
        self._context = context
        self._listening = listening
        on_state_alone = self.fields.isdisjoint(OUTAGE_FIELDS) and all(each.entity is None for each in rule.references)
        self._plain = rule.condition if on_state_alone and not rule.momentary else None

    def bind(self) -> None:
        """Look its names and its selection up again."""
        rule, registry, self.unresolved = self.rule, self._context.registry, []
        self.named = {}
        for name in dict.fromkeys(each.entity for each in rule.references if each.entity is not None):
            try:
                self.named[name] = self._context.selection.one(self.author, name)
            except Refused as refusal:
                self.unresolved.append(refusal)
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

    def subjects(self) -> list[str]:
        if not self.rule.own_fields:
            return [HOUSE]
        return [*self.controllers, *(entity.id for entity in self.members.values() if self.suits(entity))]

    def suits(self, entity: Entity) -> bool:
        """Say whether an entity has any of the fields that are tested."""
        fields = self.rule.own_fields
        if EVENT in fields:
            return bool(entity.device.events)
        if fields <= OUTAGE_FIELDS:
            return CONTROLLER_OFFLINE not in fields and entity.controller != OWN
        return not (fields.isdisjoint(entity.state) and fields.isdisjoint(entity.device.fields))

    def unmoved_by(self, entity: Entity) -> bool:
        """Settle the usual case quickly: it did not hold for this entity, and still does not."""
        if self._plain is None or entity.id in self.matches:
            return self.rule.momentary
        if self._plain.limit is None:
            return not self._plain.holds(entity)
        field, compare, number = self._plain.limit
        return isinstance(value := entity.state.get(field), (float, int)) and not compare(value, number)

    def witnessed(self, subject: str, change: Change) -> bool:
        """Say whether a change is something that happened, and not the first news of what may be old."""
        if change.resync or self.rule.condition is None:
            return False
        back, entity = change.changed.get(AVAILABLE) is True, change.entity
        # A group has no value while its members differ, which is no gap in what is known.
        tested = () if entity.kind is Kind.GROUP else self.fields.intersection(change.changed) - {AVAILABLE}
        if not (back or any(change.previous.get(field) is None for field in tested)):
            return True
        read = self.reader(subject)

        def read_before(reference: Reference) -> Value:
            if self._owner(subject, reference) is not entity or reference.field == SILENT:
                return read(reference)
            if reference.field == AVAILABLE:
                return not back
            return UNREADABLE if back else change.previous.get(reference.field)

        return self.rule.condition.test(read_before) is False

    def involved(self, subject: str) -> list[Entity]:
        return [*filter(None, [self.members.get(subject)]), *self.named.values()]

    def reader(self, subject: str, event: Event | None = None) -> Read:
        if subject in self.controllers:
            return lambda reference: self._read_controller(subject, reference)

        def read(reference: Reference) -> Value:
            entity, field = self._owner(subject, reference), reference.field
            if entity is None:
                return UNREADABLE
            if event and event.entity is entity and (field == EVENT or field in event.data):
                return event.data.get(field, event.name)
            if field in OUTAGE_FIELDS:
                return self._read_presence(entity, reference)
            return entity.state.get(field) if entity.available else UNREADABLE

        return read

    def notice(
        self, subject: str, since: float, occasion: Occasion, event: Event | None = None, *, live: bool = True
    ) -> Notice:
        rule, now = self.rule, self._context.registry.clock()
        values = self._values(subject, event) | {"time": self._clock(now, now), "since": self._clock(since, now)}
        title, message = rule.title, rule.message
        if occasion is Occasion.ALL_CLEAR or (subject in self.controllers and CONTROLLER_OFFLINE not in self.fields):
            title = message = None  # Those words describe a device's problem, which this is not.
        usual = "{name} ({area}): {readings}" if values["area"] else "{name}: {readings}"
        if subject == HOUSE:
            usual = "{readings}" if rule.when else "{rule}"
        lead = "All clear: " if occasion is Occasion.ALL_CLEAR else ""
        return Notice(
            occasion=occasion,
            title=lead + " ".join(fill(title or "{rule}", values).split()),
            body=fill(message or usual, values | {"area": values["area"] or "no area"})
            + ("" if live or not rule.then else _NOT_RUN),
            at=now,
            urgent=rule.urgent,
            rule=rule.name,
            subject=str(values["id"] or "") or None,
        )

    def reconsider(self) -> None:
        """Note and log its warnings, unless a controller that is away may have what it lacks."""
        if all(status.online for status in self._context.registry.controllers.values()):
            before, self.doubts = self.doubts, self.warnings()
            if self.doubts and self.doubts != before:
                log.warning("The rule %r: %s", self.rule.name, " ".join(self.doubts))

    def warnings(self) -> list[str]:
        """Say why it may never fire."""
        try:
            check_place(self._context.home, self.rule.window, self.rule.schedule)
        except Refused as refusal:
            return [str(refusal)]
        if self.unresolved:
            return [str(refusal) for refusal in self.unresolved]
        if CONTROLLER_OFFLINE in self.fields:
            return [] if self.controllers else ["It matches no controller."]
        if self.rule.own_fields and not self.members:
            return ["It matches no entity."]
        return [warning for reference in self.rule.references for warning in self._doubts(reference)]

    def _doubts(self, reference: Reference) -> Iterable[str]:
        entities = list(self.members.values()) if reference.entity is None else [self.named[reference.entity]]
        field = reference.field
        if field in OUTAGE_FIELDS:
            return
        if field == EVENT:
            if not (choices := {name for entity in entities for name in entity.device.events}):
                yield "Nothing that it tests sends events."
        elif having := [each for each in entities if field in each.state or field in each.device.fields]:
            described = [each.device.fields.get(field) for each in having]
            closed = [each.choices for each in described if each and (each.choices or each.type in ("bool", "number"))]
            choices = {choice for each in closed for choice in each or ("true", "false", "a number")}
            choices = choices if len(closed) == len(described) else set()
        else:
            known = {name for entity in entities for name in (*entity.state, *entity.device.fields)}
            yield f"Nothing that it tests has a field '{field}'. {suggest(field, known)}"
            return
        for compared, word in (pair for each in self.rule.conditions for pair in each.words):
            if choices and compared == reference and word not in map(fold, choices):
                yield f"'{field}' is never '{word}'. {suggest(word, choices)}"

    def _select(self) -> Iterable[Entity]:
        selection, selector = self._context.selection, self.rule.selector
        # Each target alone, so that one device that is gone does not take the others with it.
        for target in selector.targets or [None]:
            try:
                if target is None:
                    pool, accept = selection.narrow(self.author, selector)
                    yield from filter(accept, pool)
                else:
                    for found in selection.for_write(self.author, selector.model_copy(update={"targets": (target,)})):
                        yield from found.entities
            except Refused as refusal:
                self.unresolved.append(refusal)

    def _owner(self, subject: str, reference: Reference) -> Entity | None:
        return self.members.get(subject) if reference.entity is None else self.named.get(reference.entity)

    def _read_presence(self, entity: Entity, reference: Reference) -> Value:
        status = self._context.registry.controllers.get(entity.controller)
        if status is None or status.reason == CONNECTING or reference.field == CONTROLLER_OFFLINE:
            return UNREADABLE
        if not status.online and reference.entity is None:
            return UNREADABLE  # The controller is then the one subject that stands for them all.
        if reference.field == AVAILABLE:
            return entity.available
        now, listening = self._context.registry.clock(), self._listening.get(entity.controller, status.since)
        if entity.reported_at < listening and now - listening <= max(self.rule.silences):
            return UNREADABLE  # It may have spoken while the hub was not listening.
        return now - entity.reported_at

    def _read_controller(self, name: str, reference: Reference) -> Value:
        status = self._context.registry.controllers.get(name)
        if status is None or status.reason == CONNECTING or reference.entity is not None:
            return UNREADABLE
        silence = 0 if status.online else self._context.registry.clock() - status.since
        readings = {AVAILABLE: status.online, CONTROLLER_OFFLINE: not status.online, SILENT: silence}
        return readings.get(reference.field, UNREADABLE)

    def _values(self, subject: str, event: Event | None) -> dict[str, Value]:
        values: dict[str, Value] = {"rule": self.rule.name, "name": self.rule.name, "area": None, "id": None}
        if subject in self.controllers and (status := self._context.registry.controllers.get(subject)):
            state = "online" if status.online else f"offline, because {status.reason}"
            return values | dict.fromkeys(("name", "id", "controller"), subject) | {"value": state, "readings": state}
        read, tested, readings = self.reader(subject, event), dict[str, Value](), []
        for reference in self.rule.references:
            value = None if (value := read(reference)) is UNREADABLE else value
            if reference.field == SILENT and isinstance(value, float):
                value = f"{value / 60:.0f} min"
            tested.setdefault(reference.field, value)
            owner = self.named.get(reference.entity or "")
            readings.append(f"{owner.name + ' ' if owner else ''}{reference.field} = {spell(value)}")
        for entity in [event.entity] if event and subject == HOUSE else self.involved(subject)[:1]:
            values |= {"name": entity.name, "area": entity.area, "id": entity.id, "controller": entity.controller}
            values |= {STATE + field: value for field, value in entity.state.items()}
        return tested | values | {"value": next(iter(tested.values()), None), "readings": ", ".join(readings)}

    def _clock(self, at: float, now: float) -> str:
        moment, today = (datetime.fromtimestamp(each, self._context.home.timezone) for each in (at, now))
        return f"{moment:%H:%M}" if moment.date() == today.date() else f"{moment:%Y-%m-%d %H:%M}"
