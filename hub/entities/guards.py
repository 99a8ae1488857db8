"""Which moves are guarded. Judged by what a device is and what the owner marked, never by its name."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from hub.entities.registry import Registry
from hub.model import Entity, Intent, Kind, Role, Value
from hub.writes import Reach

_WAYS_IN = {Role.GATE, Role.GARAGE, Role.DOOR}
_HAZARDS = {Role.SMOKE_MACHINE, Role.LASER}
_SAFE: dict[str, Value] = {
    "on": False, "open": False, "position": 0, "locked": True, "enabled": False, "playing": False, "brightness": 0,
    "speed": 0,
}  # fmt: skip


class Guard(NamedTuple):
    entity_id: str
    reason: str


def _towards_rest(entity: Entity, intent: Intent | None) -> bool:
    """Say whether a move can only lead towards off, closed or locked."""
    if intent is None:
        return False
    if intent.action:
        return intent.action in entity.device.actions and entity.device.actions[intent.action].harmless
    return all(name in _SAFE and _SAFE[name] == value for name, value in intent.state.items())


class Guards:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._guarding: tuple[int, set[str]] = -1, set()

    def level(self, entity: Entity) -> bool | Literal["always"]:
        """True if all but the safe direction is guarded; `always` if which direction is safe cannot be known."""
        device, own = entity.device, self._registry.naming.settings_of(entity.id)
        if own.guarded is False or own.guarded == "always":
            return own.guarded
        roles = {device.role, own.role}
        if not (entity.writable or device.actions):
            return False
        if device.kind not in (Kind.LOCK, Kind.COVER) and (own.kind is Kind.LOCK or roles & _WAYS_IN):
            return "always"  # A bare relay on a door: either edge may open it.
        return bool(
            own.guarded or device.guarded or Kind.LOCK in (device.kind, own.kind) or roles & (_WAYS_IN | _HAZARDS)
        )

    def is_safe(self, entity: Entity, intent: Intent | None) -> bool:
        """Say whether a move is one that may be made late and unasked."""
        return (
            _towards_rest(entity, intent) and entity.role is not Role.SCRIPT and not any(self.on_move(entity, intent))
        )

    def on_move(self, entity: Entity, intent: Intent | None) -> Iterator[Guard]:
        level = self.level(entity)
        guards_either_way = level == "always" and not (intent and intent.action)
        if guards_either_way or (level and not _towards_rest(entity, intent)):
            name = "something hidden" if entity.hidden else entity.name
            yield Guard(entity.id, f"it is a guarded move on {name}")

    def on_reach(self, controller: str, source: Entity | None, reach: Reach) -> Iterator[Guard]:
        for move in reach.moves:
            if reached := self._registry.everything.get(move.entity_id):
                yield from self.on_move(reached, move.intent)
        vouched_for = source and self._registry.naming.settings_of(source.id).guarded is False
        if reach.opaque and not vouched_for and controller in self._controllers_with_guards():
            reason = f"the hub cannot see what {source.name if source else 'this'} does, and it could open something"
            fix = f" (if it cannot, the owner can run `lintel guard {source.id} off`)" if source else ""
            yield Guard(source.id if source else controller, reason + fix)

    def _controllers_with_guards(self) -> set[str]:
        if self._guarding[0] != self._registry.revision:
            guarded = filter(self.level, self._registry.everything.values())
            self._guarding = self._registry.revision, {entity.controller for entity in guarded}
        return self._guarding[1]
