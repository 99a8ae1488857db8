"""What a group can do and what state it is in, from its members. Pure."""

from collections.abc import Sequence

from msgspec.structs import replace

from hub.fields import FLAG
from hub.intent_normalising import capture
from hub.model import Entity, Field, Intent, Move, State, Value
from hub.scenes.models import Group

MIXED = "mixed"
"""Tells members that disagree from members that cannot be read, since either makes a field null."""


def shared_fields(members: Sequence[Entity]) -> dict[str, Field]:
    fields = {MIXED: FLAG}
    for member in members:
        for name in member.writable:
            fields.setdefault(name, member.device.fields[name])
    return fields


def shared_state(members: Sequence[Entity]) -> State:
    """A field has a value only where all the members that have it agree, so that writing it back changes nothing."""
    seen: dict[str, set[Value]] = {}
    for member in members:
        for name in member.writable:
            seen.setdefault(name, set()).add(member.state.get(name) if member.available else None)
    mixed = any(len(values - {None}) > 1 for values in seen.values())
    return {name: next(iter(values)) if len(values) == 1 else None for name, values in seen.items()} | {MIXED: mixed}


def moves_of(group: Group, members: Sequence[Entity], intent: Intent) -> list[Move]:
    if None in intent.state.values() and intent.state.items() <= shared_state(members).items():
        # A mixed state written back: passed on, its colour alone would switch on the members that are off.
        return [Move(member.id, capture(member, member.state)) for member in members if member.available]
    state = {name: value for name, value in intent.state.items() if value is not None and name != MIXED}
    for name, value in state.items():
        if value == "toggle" and name != "value":
            state[name] = not any(member.state.get(name) for member in members)  # All the same way: off if any is on.
    return [Move(member, replace(intent, state=state)) for member in group.members]
