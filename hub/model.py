"""What a house is made of. Values are frozen structs: as plain as dataclasses, and cheap enough to make per event."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct

Value = bool | int | float | str | None
"""One reading. Unknown is None, never 0 or off."""
State = Mapping[str, Value]

OWN = "hub"
"""The controller that holds the hub's own groups, scenes, sequences and operations."""
DISARMED = "disarmed"
"""The one `mode` of an alarm panel that is guarded."""


class Kind(StrEnum):
    """What sort of thing an entity is. It decides which fields and words apply."""

    LIGHT = "light"
    SWITCH = "switch"
    COVER = "cover"
    LOCK = "lock"
    VALVE = "valve"
    CLIMATE = "climate"
    FAN = "fan"
    SENSOR = "sensor"
    BUTTON = "button"
    MEDIA = "media"
    ALARM = "alarm"
    PERSON = "person"
    VARIABLE = "variable"
    SCENE = "scene"
    SEQUENCE = "sequence"
    AUTOMATION = "automation"
    GROUP = "group"
    OTHER = "other"


class Role(StrEnum):
    """What a device is within its kind, as the platform declares it. Never guessed from a name."""

    GATE = "gate"
    GARAGE = "garage"
    DOOR = "door"
    WINDOW = "window"
    BLIND = "blind"
    SMOKE_MACHINE = "smoke_machine"
    LASER = "laser"
    SIREN = "siren"
    SOCKET = "socket"
    PUMP = "pump"
    HEATER = "heater"
    SPRINKLER = "sprinkler"
    SCRIPT = "script"
    HEAT_METER = "heat_meter"
    MAIN_METER = "main_meter"
    PRODUCTION_METER = "production_meter"


class Field(Struct, frozen=True, omit_defaults=True):
    """Describes one state field, or one argument of an action."""

    type: Literal["bool", "number", "text", "color", "choice"]
    writable: bool = False
    unit: str | None = None
    minimum: float | None = None
    maximum: float | None = None
    step: float | None = None
    choices: tuple[str, ...] = ()
    tolerance: float = 0
    """How far a reading may be from a request and still be it. For a colour: per channel, out of 255."""
    secret: bool = False
    """It can be written but reads as unknown, and what is written stays out of previews and records."""


class Action(Struct, frozen=True, omit_defaults=True):
    """Describes something that a device can be told to do and that is no state, such as `stop`."""

    help: str = ""
    arguments: Mapping[str, Field] = {}
    """Checked by the hub where given. The adapter refuses a missing one and checks any it lists in `free`."""
    free: tuple[str, ...] = ()
    """Arguments that are no single value, such as a list of minutes."""
    harmless: bool = False
    """It can open or start nothing, so no guard applies."""


class Device(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What an adapter says a thing is. Its state travels beside it."""

    key: str
    """From the platform's own id, never from a name; only `a-z 0-9 _ -`."""
    name: str
    kind: Kind
    area: str | None = None
    floor: str | None = None
    """The floor that its area is on."""
    area_aliases: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    role: Role | None = None
    fields: Mapping[str, Field] = {}
    """Every writable field, and the readings that it is known to have. The state may hold more."""
    actions: Mapping[str, Action] = {}
    events: tuple[str, ...] = ()
    model: str = ""
    address: str = ""
    hardware: str = ""
    """Alike for the parts of one piece of hardware, where the platform has a device for each of its readings."""
    included_in: str = ""
    """The key of a meter that counts this device's energy too."""
    notes: str = ""
    guarded: bool | Literal["always"] = False
    """Its controller says that some move on it is guarded, as another hub does; `always` if off and closed are too."""
    polled: bool = False
    """Its state may be old, so a write is sent even if it seems to be so already."""
    hidden: bool = False
    """An internal channel. The owner can still show it."""
    secondary: bool = False
    """A setting or a diagnostic. It stays out of lists, plurals and sweeps, and is reached by its name or id."""


class Report(Struct, frozen=True):
    """A device with its whole state."""

    device: Device
    state: State = {}
    available: bool = True


class Intent(Struct, frozen=True, omit_defaults=True):
    """What is asked of one entity: a state, or an action."""

    state: State = {}
    action: str | None = None
    arguments: Mapping[str, Any] = {}
    transition: float | None = None


class Move(Struct, frozen=True):
    """An intent for one entity."""

    entity_id: str
    intent: Intent | None = None
    """None when the entity is touched in a way that cannot be known, which is judged as the worst."""


class Outcome(StrEnum):
    """What became of a move. Only `confirmed` and `unchanged` mean that the device shows what was asked."""

    CONFIRMED = "confirmed"
    UNCHANGED = "unchanged"
    IN_PROGRESS = "in_progress"
    SENT = "sent"
    SCHEDULED = "scheduled"
    UNCONFIRMED = "unconfirmed"
    FAILED = "failed"


class Cause(Struct, frozen=True):
    """The command behind a change."""

    by: str
    command: int
    chain: tuple[str, ...] = ()
    """The rules that led to it, oldest first, so that a loop can be seen."""


class Protection(Struct, frozen=True):
    """Why an entity is guarded."""

    reason: str
    always: bool = False
    """Off, closed and locked are guarded too, because which direction is safe cannot be known."""
    by_name: bool = False


class Entity:
    """A device as the house knows it. Only the registry changes one, and it replaces `state` and never edits it."""

    __slots__ = (
        "aliases", "area", "area_key", "available", "changed_at", "controller", "device", "hidden", "id", "kind",
        "name", "notes", "protection", "reported_at", "role", "secondary", "site", "state", "sweep", "tags",
    )  # fmt: skip

    name: str
    kind: Kind
    role: Role | None
    area: str | None
    area_key: str | None
    aliases: tuple[str, ...]
    tags: tuple[str, ...]
    notes: str
    hidden: bool
    secondary: bool
    site: str | None
    """The other home that it is in, or None for this one."""
    sweep: bool | None
    protection: Protection | None

    def __init__(self, controller: str, device: Device, state: State, at: float) -> None:
        self.id = f"{controller}.{device.key}"
        self.controller = controller
        self.device = device
        self.state = state
        self.available = False
        self.changed_at = at
        self.reported_at = at
        """When the device last spoke, even to repeat itself."""

    def __repr__(self) -> str:
        return f"<{self.id} {self.name!r}>"

    @property
    def writable(self) -> list[str]:
        return [name for name, field in self.device.fields.items() if field.writable]

    def temperature_unit(self, names: Iterable[str]) -> str | None:
        """Return `°C` or `°F` if one of these fields is a temperature."""
        units = (field.unit for field in map(self.device.fields.get, names) if field)
        return next((unit for unit in units if unit in ("°C", "°F")), None)

    def brief(self) -> dict[str, object]:
        """Return enough to tell this entity from its namesakes."""
        brief: dict[str, object] = {"id": self.id, "name": self.name, "kind": self.kind, "area": self.area}
        return brief | {"site": self.site} if self.site else brief


class Change(Struct, frozen=True, gc=False):
    """One change of an entity's state, as every subscriber is told of it."""

    entity: Entity
    changed: State
    """The new values. `available` appears here too; a field that vanished is None."""
    previous: State
    """The whole state before."""
    at: float
    cause: Cause | None = None
    resync: bool = False
    """Learned by connecting or losing the controller, not seen happening. Nothing may move because of it."""


class Event(Struct, frozen=True, gc=False):
    """Something that happens and leaves no state, such as `press`, `hold` or `release` on a button."""

    entity: Entity
    name: str
    at: float
    data: State = {}
    cause: Cause | None = None


class Result(Struct):
    """What a command did to one entity."""

    id: str
    name: str
    outcome: Outcome
    state: State = {}
    side_effects: list[dict[str, Any]] = []
    reason: str | None = None

    @classmethod
    def of(cls, entity: Entity, outcome: Outcome, reason: str | None = None) -> "Result":
        return cls(entity.id, entity.name, outcome, entity.state, reason=reason)

    @property
    def went_wrong(self) -> bool:
        return self.outcome in (Outcome.FAILED, Outcome.UNCONFIRMED)

    def note(self, sentence: str | None) -> None:
        self.reason = " ".join(filter(None, (self.reason, sentence))) or None
