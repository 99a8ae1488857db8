"""What one entity can show, and what a command by MQTT may do with it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from hub.model import DISARMED, Entity, Field, Intent, Value

Config = dict[str, Any]
STATE, SET, EVENT = "~/state", "~/set", "~/event"
"""Home Assistant replaces `~` with the entity's base topic."""
TOPICS: Config = {"state_topic": STATE, "command_topic": SET}


@dataclass(frozen=True)
class Component:
    """One entity in Home Assistant."""

    domain: str
    key: str
    """Tells it from the others of its device and domain. The main one has none."""
    config: Config
    covers: set[str] = field(default_factory=set)
    """The fields and actions that need no component of their own."""


@dataclass(frozen=True)
class Capabilities:
    """One entity, with the fields that it may show and a test of what MQTT may do to it."""

    entity: Entity
    fields: Mapping[str, Field]
    temperature_unit: str
    allows: Callable[[Intent], bool]

    @cached_property
    def controls(self) -> set[str]:
        """The fields that may be set to anything."""
        return {
            name
            for name, each in self.fields.items()
            if each.writable and all(self.may_set(name, value) for value in _extremes(each))
        }

    def may_set(self, name: str, value: Value) -> bool:
        return name in self.fields and self.fields[name].writable and self.allows(Intent({name: value}))

    def may_run(self, action: str) -> bool:
        return action in self.entity.device.actions and self.allows(Intent(action=action))


def _extremes(described: Field) -> tuple[Value, ...]:
    """Return values that between them meet any guard on the field."""
    samples: dict[str, tuple[Value, ...]] = {
        "bool": (True, False),
        "number": (described.maximum or described.minimum or 1,),
        "choice": (DISARMED,) if DISARMED in described.choices else described.choices[:1],
        "color": ("#ffffff",),
        "text": ("",),
    }
    return samples[described.type]
