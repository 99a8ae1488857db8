"""A rule as its author writes it, in the config or through a tool."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from hub.commands.requested_changes import Order
from hub.conditions import SILENT, Condition, Reference, parse_condition
from hub.conditions.binding import AVAILABLE
from hub.entities.selection import AnyKind, Selector
from hub.errors import Refused, look_up
from hub.model import OWN
from hub.rules.calendar import Schedule, Window, check_place, parse_dates, parse_days, parse_schedule, parse_window
from hub.rules.templates import check_step_value, check_template, fields_of, named_reading, step_expression
from hub.settings import HubSettings, Settings, Words
from hub.times import Seconds

EVENT, CONTROLLER_OFFLINE = "event", "controller_offline"
OUTAGE_FIELDS = frozenset({AVAILABLE, SILENT, CONTROLLER_OFFLINE})
THIS_ENTITY, THIS_AREA = "{id}", "{area}"
STEP_KEYS = ("then", "keep", "on_clear")
MAX_JITTER = 6 * 3600
MAX_CHARACTERS = 50_000


def key_of(name: str) -> str:
    """Return the key of a rule's entity."""
    return f"rule-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:10]}"


def is_aimed(order: Order) -> bool:
    """Say whether a step acts on the entity that fired, or on its area."""
    return THIS_ENTITY in order.targets or order.area == THIS_AREA


def parsed_by(parse: Callable[[Any], object]) -> AfterValidator:
    """Keep the text as it was written, but only if it parses."""

    def check(given: Any) -> Any:
        try:
            parse(given)
        except Refused as refusal:
            raise ValueError(str(refusal).removesuffix(".")) from None
        return given

    return AfterValidator(check)


ConditionText = Annotated[str, parsed_by(parse_condition)]
WindowText = Annotated[str, parsed_by(parse_window)]
Orders = Annotated[tuple[Order, ...], BeforeValidator(lambda given: [given] if isinstance(given, dict) else given)]


class Rule(Settings):
    """What to test and when, and what to do and whom to tell. A rule that validates is coherent in itself."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str = Field(min_length=1, max_length=80, description="Unique. It is also the title of its messages.")
    when: ConditionText | None = Field(None, description="The condition, such as `leak = true`.")
    targets: Words = Field((), description="The entities to test. Default: all that have the fields.")
    area: str | None = Field(None, description="Test only entities in this area or on this floor.")
    kind: AnyKind | None = Field(None, description="Test only entities of this kind.")
    controller: str | None = Field(None, description="Test only this controller, or its entities.")
    tag: str | None = Field(None, description="Test only entities with this tag.")
    hold: Seconds = Field(0, alias="for", description="How long the condition must hold first.")
    clear: ConditionText | None = Field(None, description="Once it has fired, it ends only when this holds.")
    armed_by: ConditionText | None = Field(None, description="Fire only if this has held since the last firing.")
    during: WindowText | None = Field(None, description="Fire only within `22:00-06:00`, `sunset to 23:00`, `dark`…")
    days: Annotated[Words, parsed_by(parse_days)] = Field((), description="Fire only on `mon`, `fri-sun`, `weekdays`…")
    dates: Annotated[Words, parsed_by(parse_dates)] = Field((), description="Fire only on `12-24`, `12-01 to 01-06`…")
    at: Annotated[Words, parsed_by(parse_schedule)] = Field(
        (), description="Fire at `07:30`, `sunset-15m`, `2027-03-14 18:00` or by cron."
    )
    jitter: Seconds = Field(0, le=MAX_JITTER, description="Fire up to this much later than `at`, at random.")
    then: Orders = Field((), max_length=100, description="Commands, each with the arguments of a step of `run_batch`.")
    keep: Orders = Field((), max_length=100, description="States to hold while the condition does, and then put back.")
    linger: Seconds = Field(0, description="How long `keep` goes on after the condition has cleared.")
    on_clear: Orders = Field((), max_length=100, description="Commands for when the condition clears.")
    notify: Words = Field((), description="The channels to tell.")
    title: str | None = Field(None, max_length=250, description="A template for the title.")
    message: str | None = Field(None, max_length=2000, description="A template for the text.")
    urgent: bool = Field(False, description="Ignore quiet hours.")
    remind: Seconds | None = Field(None, description="Repeat this often until it is acknowledged or clears.")
    escalate_after: Seconds | None = Field(None, description="How long it may go unacknowledged.")
    escalate_to: Words = Field((), description="The channels to tell after that.")
    all_clear: bool = Field(True, description="Send a message when it ends.")
    once: bool = Field(False, description="Switch itself off after it has fired.")
    enabled: bool = Field(True, description="Whether it is in force.")

    @field_validator("name")
    @classmethod
    def _one_line(cls, name: str) -> str:
        return " ".join(name.split())

    @field_validator("title", "message")
    @classmethod
    def _known_fields(cls, template: str | None, info: ValidationInfo) -> str | None:
        if template and "when" in info.data:
            references = parse_condition(info.data["when"]).references if info.data["when"] else ()
            check_template(template, [reference.field for reference in references])
        return template

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        fields = {reference.field for reference in self.references}
        mistakes = {
            "say when it fires, with `when = 'leak = true'` or `at = '07:30'`": not (
                self.when or self.at or (self.keep and self.window)
            ),
            "with only a window, a rule can only `keep`. For `then`, `on_clear` or `notify`, add `when` or `at`": (
                not (self.when or self.at) and (self.then or self.on_clear or self.channels or self.clear)
            ),
            "`clear` and `armed_by` are states, so they take no `event` and no `changed(…)`": any(
                each.changes or EVENT in (reference.field for reference in each.references)
                for each in filter(None, (self.clearing, self.arming))
            ),
            "`keep` and `on_clear` need a condition that lasts: no `at`, `event`, `changed(…)` or `once`. "
            "For a set time, give a step of `then` a `duration`": (
                (self.keep or self.on_clear) and (self.momentary or self.once)
            ),
            "say what it does, with `then` or `notify`": self.momentary and not (self.then or self.notify),
            "an event or a change has its own moment. Leave out `at`": self.at and (EVENT in fields or self.changes),
            "a step of `keep` lasts as long as the condition. Use `for` and `linger`, not `delay` and `duration`": any(
                step.delay or step.duration for step in self.keep
            ),
            "`linger` goes with `keep`": self.linger and not self.keep,
            "`jitter` goes with `at`": self.jitter and not self.at,
            "an event or a schedule does not last, so `for` and `clear` do not apply": (
                self.momentary and (self.hold or self.clear)
            ),
            "only an alert that lasts can be repeated. Leave out `remind` and `escalate_to`": (
                not self.raises_alerts and (self.remind or self.escalate_to)
            ),
            "`escalate_after` and `escalate_to` go together": (self.escalate_after is None) == bool(self.escalate_to),
            "`remind` is at least a second": self.remind is not None and self.remind < 1,
            f"`{CONTROLLER_OFFLINE}` stands alone. Narrow it with `controller`": (
                CONTROLLER_OFFLINE in fields and (len(self.references) > 1 or not self.own_fields)
            ),
            f"`when` names several entities, so {THIS_ENTITY} and {THIS_AREA} could mean any. Put them in `targets`": (
                any(map(is_aimed, self.steps))
                and not self.own_fields
                and len({each.entity for each in self.references}) > 1
            ),
            "`targets`, `area`, `kind`, `controller` and `tag` choose what `when` tests, and it has no field for them. "
            "What a command acts on goes inside `then`": self.narrowed and not self.own_fields,
        }
        if mistake := next((text for text, made in mistakes.items() if made), None):
            raise ValueError(mistake)
        return self

    def check_against(self, home: HubSettings, channels: Mapping[str, object] | None) -> None:
        """Refuse it if it needs what the config lacks. None stands for channels that cannot be known yet."""
        if len(self.model_dump_json(exclude_defaults=True)) > MAX_CHARACTERS:
            raise Refused(f"A rule can have {MAX_CHARACTERS:,} characters. Put long lists in a group or a scene.")
        check_place(home, self.window, self.schedule)
        for value in _values(self.steps):
            check_step_value(value)
        if channels is not None:
            for name in self.channels:
                look_up(channels, name, "channel")

    def written(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)

    def names_under(self, keys: Collection[str]) -> set[str]:
        """Return the names of devices that are written under these keys."""
        conditions = {"when": self.condition, "clear": self.clearing, "armed_by": self.arming}
        steps = [step for key in STEP_KEYS if key in keys for step in getattr(self, key)]
        readings = [read for key, each in conditions.items() if each and key in keys for read in each.references]
        readings += _quoted([getattr(self, key) for key in ("title", "message") if key in keys], steps)
        names = {name for step in steps for name in (*step.targets, *step.exclude)}
        return names.union(self.targets if "targets" in keys else (), (each.entity for each in readings if each.entity))

    @property
    def entity_id(self) -> str:
        return f"{OWN}.{key_of(self.name)}"

    @cached_property
    def condition(self) -> Condition | None:
        return parse_condition(self.when) if self.when else None

    @cached_property
    def clearing(self) -> Condition | None:
        return parse_condition(self.clear) if self.clear else None

    @cached_property
    def arming(self) -> Condition | None:
        return parse_condition(self.armed_by) if self.armed_by else None

    @cached_property
    def conditions(self) -> list[Condition]:
        return [each for each in (self.condition, self.clearing, self.arming) if each]

    @cached_property
    def changes(self) -> tuple[Reference, ...]:
        return self.condition.changes if self.condition else ()

    @cached_property
    def steps(self) -> tuple[Order, ...]:
        return *self.then, *self.keep, *self.on_clear

    @cached_property
    def references(self) -> tuple[Reference, ...]:
        return tuple(dict.fromkeys(reference for each in self.conditions for reference in each.references))

    @cached_property
    def quoted(self) -> list[Reference]:
        """The readings that its messages and its steps' values take, which it does not wait for."""
        return list(_quoted((self.title, self.message), self.steps))

    @cached_property
    def own_fields(self) -> frozenset[str]:
        """The fields that are read from each selected entity, as against those of entities that it names."""
        return frozenset(reference.field for reference in self.references if reference.entity is None)

    @cached_property
    def names_entities(self) -> bool:
        return any(reference.entity is not None for reference in self.references)

    @cached_property
    def silences(self) -> list[float]:
        return [length for each in self.conditions for length in each.silences]

    @cached_property
    def window(self) -> Window | None:
        return parse_window(self.during, self.days, self.dates) if self.during or self.days or self.dates else None

    @cached_property
    def schedule(self) -> Schedule | None:
        return parse_schedule(self.at, self.jitter, self.name) if self.at else None

    @cached_property
    def selector(self) -> Selector:
        return Selector(targets=self.targets, area=self.area, kind=self.kind, controller=self.controller, tag=self.tag)

    @cached_property
    def narrowed(self) -> bool:
        return self.selector != Selector()

    @cached_property
    def momentary(self) -> bool:
        """It fires on an event, a change or a schedule, and leaves nothing to clear."""
        return bool(self.at or self.changes) or any(reference.field == EVENT for reference in self.references)

    @cached_property
    def raises_alerts(self) -> bool:
        """Otherwise it sends single messages: "the washing is done" needs no acknowledgement and no all-clear."""
        single = self.once or (self.armed_by and self.notify and not (self.remind or self.escalate_to))
        return not (self.momentary or single) and bool(self.channels or not self.steps)

    @property
    def channels(self) -> tuple[str, ...]:
        return *self.notify, *self.escalate_to


def _values(steps: Iterable[Order]) -> Iterator[object]:
    return (value for step in steps for value in (*step.state.values(), *step.arguments.values()))


def _quoted(templates: Iterable[str | None], steps: Iterable[Order]) -> Iterator[Reference]:
    yield from filter(None, map(named_reading, fields_of(*templates)))
    for expression in filter(None, map(step_expression, _values(steps))):
        yield from expression.references
