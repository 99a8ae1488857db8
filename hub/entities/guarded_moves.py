"""Which moves are guarded."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from hub.entities.registry import Registry
from hub.model import DISARMED, Entity, Intent, Kind, Role, Value
from hub.writes import Reach

_AT_REST: dict[str, Value] = {
    "on": False, "open": False, "position": 0, "locked": True, "enabled": False, "playing": False, "brightness": 0,
    "speed": 0,
}  # fmt: skip


class Guard(NamedTuple):
    """Why a move needs `admin` and a confirmation, and the entity whose settings can allow it."""

    entity_id: str
    reason: str


def towards_rest(entity: Entity, intent: Intent | None) -> bool:
    """Say whether a move can only lead towards off, closed, locked or armed."""
    if intent is None:
        return False
    if intent.action:
        return intent.action in entity.device.actions and entity.device.actions[intent.action].harmless
    if entity.device.kind is Kind.ALARM:
        return all(name == "mode" and value != DISARMED for name, value in intent.state.items())
    return is_at_rest(intent.state)


def is_at_rest(state: Mapping[str, object]) -> bool:
    """Say whether each of these fields is off, closed or locked."""
    return all(name in _AT_REST and _AT_REST[name] == value for name, value in state.items())


def is_guarded(entity: Entity, intent: Intent | None) -> bool:
    """Say whether this move on the entity itself is guarded, whatever else it may start."""
    if not (protection := entity.protection):
        return False
    return (protection.always and not (intent and intent.action)) or not towards_rest(entity, intent)


def how_to_lift(entity: Entity) -> str:
    command = f"run `lintel guard {entity.id} off`"
    if entity.protection and entity.protection.by_name and entity.device.kind is Kind.LIGHT:
        return f'set `kind = "light"` under [entities."{entity.id}"] in the config if it is a light, or {command}'
    return command


class Guards:
    """Finds the guards that a move meets, on the entity itself and on all that it reaches."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._guarding: tuple[int, set[str]] = -1, set()

    def level(self, entity: Entity) -> bool | Literal["always"]:
        """True if all but the safe direction is guarded; `always` if which direction is safe cannot be known."""
        return "always" if entity.protection and entity.protection.always else bool(entity.protection)

    def is_safe(self, entity: Entity, intent: Intent | None) -> bool:
        """Say whether a move is one that may be made late and unasked."""
        return towards_rest(entity, intent) and entity.role is not Role.SCRIPT and not is_guarded(entity, intent)

    def on_move(self, entity: Entity, intent: Intent | None) -> Iterator[Guard]:
        if not (entity.protection and is_guarded(entity, intent)):
            return
        reason = f"it is a guarded move on {'something hidden' if entity.hidden else entity.name}"
        if entity.protection.by_name and not entity.hidden:
            reason += f" ({entity.protection.reason}; if that is wrong, the owner can {how_to_lift(entity)})"
        yield Guard(entity.id, reason)

    def on_reach(self, controller: str, source: Entity | None, reach: Reach) -> Iterator[Guard]:
        for move in reach.moves:
            if reached := self._registry.everything.get(move.entity_id):
                yield from self.on_move(reached, move.intent)
        vouched_for = source and self._registry.naming.settings_of(source.id).guarded is False
        if reach.opaque and not vouched_for and controller in self._controllers_with_guards():
            reason = f"the hub cannot see what {source.name if source else 'this'} does, and it could open something"
            fix = f" (if it cannot, the owner can {how_to_lift(source)})" if source else ""
            yield Guard(source.id if source else controller, reason + fix)

    def _controllers_with_guards(self) -> set[str]:
        registry = self._registry
        if self._guarding[0] != registry.revision:
            self._guarding = registry.revision, {e.controller for e in registry.everything.values() if e.protection}
        return self._guarding[1]
