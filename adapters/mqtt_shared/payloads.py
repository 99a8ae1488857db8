"""What is said on the bus. The published schema is generated from these, docstrings included."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from hub.model import Action, Field, Kind, Outcome, Result, Role, Value
from hub.secrets import blank_json
from hub.units import TemperatureUnit

MOUNT = "mount"
"""The platform whose entities belong to another hub."""
MAX_COMMAND_SIZE = 32 * 1024
EntityId = Annotated[str, Meta(pattern=r"^[a-z0-9_-]+\.[a-z0-9_-]+$(?!\n)", max_length=500)]
RequestId = Annotated[str, Meta(max_length=200)] | int
Span = Annotated[float | str, Meta(description="Seconds, or a form such as `10m`.")]

_encode = msgspec.json.Encoder().encode


class Info(Struct, kw_only=True, omit_defaults=True):
    """What an entity is."""

    id: EntityId
    name: str
    kind: Kind
    area: str | None
    writable: list[str]
    writes: Annotated[Literal["off", "confirm", "on"], Meta(description="Its controller's `writes`.")]
    role: Role | None = None
    fields: Mapping[str, Field] = {}
    actions: Mapping[str, Action] = {}
    events: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    model: str = ""
    guarded: Annotated[bool, Meta(description="Some move on it is guarded.")] = False
    guarded_always: Annotated[bool, Meta(description="Moves towards off, closed and locked are guarded too.")] = False
    secondary: Annotated[bool, Meta(description="A setting or a diagnostic, which lists and sweeps leave out.")] = False
    mounted: Annotated[bool, Meta(description="It belongs to another hub, which this one has mounted.")] = False


class Happening(Struct, omit_defaults=True):
    """A button press or the like."""

    event: str
    at: Annotated[float, Meta(description="Unix time.")]
    data: Mapping[str, Value] = {}


class Command(Struct, kw_only=True, omit_defaults=True):
    """What to do. Any other key is a state field, as if it stood in `state`."""

    request_id: Annotated[RequestId | None, Meta(description="Comes back in the result. Use each once.")] = None
    state: dict[str, Any] = {}
    action: str | None = None
    arguments: dict[str, Any] = {}
    transition: Span | None = None
    delay: Span | None = None
    duration: Span | None = None
    via: Annotated[tuple[str, ...], Meta(max_length=8, description="The hubs that passed it on. Mounts set it.")] = ()


class Answer(Struct, kw_only=True, omit_defaults=True):
    """What came of a command."""

    request_id: RequestId | None = None
    id: str
    outcome: Annotated[Outcome, Meta(description="The worst of `results`; `failed` for a refusal.")]
    reason: str | None = None
    error: Annotated[str | None, Meta(description="Why it was refused. Nothing was sent.")] = None
    state: Mapping[str, Value] | None = None
    command: Annotated[int | None, Meta(description="Its number in the audit log.")] = None
    results: Annotated[list[Result], Meta(description="One for each entity; several for a group or a scene.")] = []
    warning: str | None = None
    repeated: Annotated[bool, Meta(description="The command came before. This is its first outcome again.")] = False


class Site(Struct):
    """The hub behind a prefix."""

    hub: Annotated[str, Meta(description="Names one run of one hub.")]
    temperature_unit: TemperatureUnit
    entities: Annotated[list[EntityId], Meta(description="All that it publishes, except those it has mounted.")]


class Claim(Struct, frozen=True):
    """Settles which hub has a prefix: the one that has run longest."""

    since: float
    hub: str
    host: str
    holding: Annotated[bool, Meta(description="False while it only asks whether the prefix is free.")]


def to_json(payload: object) -> str:
    return blank_json(_encode(payload).decode())
