"""Ties the names in an expression to entities by id, so that a rename changes nothing, and reads those entities."""

from collections.abc import Iterable, Mapping

from hub.access import Caller
from hub.conditions.expression import UNREADABLE, Read, Reference
from hub.entities.registry import Registry
from hub.entities.selection import Selection
from hub.errors import Refused, suggest
from hub.model import Entity, State, Value

AVAILABLE = "available"


def bind(selection: Selection, caller: Caller, references: Iterable[Reference]) -> dict[str, str]:
    """Return the id for each name. Refuse a name that is not one entity, or a field that it does not have."""
    ids = {}
    for name, field, _ in references:
        if name is None:
            raise Refused(f"Say whose `{field}` is meant, as in '\"Porch\".{field}'.")
        if not has_field(entity := selection.one(caller, name), field):
            known = {*entity.device.fields, *entity.state}
            raise Refused(f"{entity.name} has no field `{field[:100]}`. {suggest(field, known)}")
        ids[name] = entity.id
    return ids


def has_field(entity: Entity, field: str) -> bool:
    return field in entity.device.fields or field in entity.state or field == AVAILABLE


def read_field(entity: Entity | None, field: str) -> Value:
    return read_state(entity.state, entity.available, field) if entity else UNREADABLE


def read_state(state: State, available: bool, field: str) -> Value:
    """What an unavailable entity last said is not known to hold, except for a fault, which is often the reason."""
    if field == AVAILABLE:
        return available
    return state.get(field) if available or (field == "fault" and state.get(field)) else UNREADABLE


def reader(registry: Registry, ids: Mapping[str, str]) -> Read:
    return lambda reference: read_field(registry.entities.get(ids.get(reference.entity or "", "")), reference.field)
