"""The saved groups, scenes and sequences, and what is inside each."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec.structs import replace

from hub.adapter import Link
from hub.commands.service import CommandService
from hub.conditions import parse_condition
from hub.entities.registry import Registry
from hub.errors import Refused
from hub.intent_normalising import translate
from hub.model import Entity, Intent, Kind, Move
from hub.scenes.groups import moves_of
from hub.scenes.models import AnySaved, Group, Saved, SavedMove, Scene
from hub.store import Documents


class SceneRepository:
    """The groups, scenes and sequences by key. None contains itself, however deeply."""

    def __init__(self, link: Link, registry: Registry, commands: CommandService) -> None:
        self._link = link
        self._registry = registry
        self._commands = commands
        self.saved: Documents[AnySaved] = link.documents("shows", AnySaved)  # type: ignore[arg-type]

    def get(self, entity_id: str) -> AnySaved | None:
        return self.saved.get(entity_id.removeprefix(self._link.entity_id("")))

    def within(self, entity_ids: Iterable[str], shape: type[Saved] = Saved) -> list[str]:
        """Return these ids and those of everything inside the ones of this shape, each once."""
        found = list(dict.fromkeys(entity_ids))
        seen = set(found)
        for entity_id in found:
            if isinstance(item := self.get(entity_id), shape):
                found += [member for member in item.member_ids if member not in seen]
                seen.update(item.member_ids)
        return found

    def holders(self, entity_ids: Iterable[str]) -> list[str]:
        """Return the keys of those that have one of these as a member."""
        wanted = set(entity_ids)
        return [key for key, item in self.saved.items() if not wanted.isdisjoint(item.member_ids)]

    def holds_guarded(self, entity_id: str) -> bool:
        """Say whether it is, or has inside it, something guarded, even if it only closes or locks that."""
        return any(
            self._link.is_guarded(Move(entity.id)) if self.get(entity.id) else self._commands.guarded(entity)
            for entity in map(self._registry.everything.get, self.within([entity_id]))
            if entity
        )

    def members(self, group: Group) -> list[Entity]:
        return [member for member in map(self._registry.entities.get, group.members) if member]

    def expand(self, entity: Entity, intent: Intent) -> list[Move] | None:
        """Return the moves that a group or a scene stands for now."""
        item = self.get(entity.id)
        if isinstance(item, Group):
            return moves_of(item, self.members(item), intent)
        if isinstance(item, Scene):
            if intent.action != "activate":
                raise Refused(f"{entity.name} is a scene, which can only be activated. `undo` takes it back.")
            return [_with_transition(move, intent.transition) for move in self.due(item.moves)]
        return None

    def due(self, moves: Iterable[SavedMove]) -> list[Move]:
        """Leave out the moves whose `where` does not hold."""
        return [move for move in moves if not move.where or self._meets(move.entity_id, move.where)]

    def expanded(self, moves: Iterable[Move]) -> Iterator[tuple[Entity, Intent]]:
        """Yield what these moves come to, with groups and scenes opened."""
        for move in moves:
            if move.intent and (entity := self._registry.everything.get(move.entity_id)):
                with suppress(Refused):  # Planning the move reports it.
                    inner = self.expand(entity, intent := translate(entity, move.intent))
                    yield from [(entity, intent)] if inner is None else self.expanded(inner)

    def functions(self, moves: Iterable[Move]) -> Iterator[tuple[str, str]]:
        """Yield the id and the action of each move on what runs until it is stopped, as a desk's scene does."""
        entities, kinds = self._registry.entities, (Kind.GROUP, Kind.SCENE, Kind.SEQUENCE)
        holders = (move for move in moves if (each := entities.get(move.entity_id)) and each.device.kind in kinds)
        for entity, intent in self.expanded(holders):
            if intent.action and entity.device.kind in kinds and "stop" in entity.device.actions and not entity.hidden:
                yield entity.id, intent.action

    def may_be_replaced(self, entity_id: str) -> bool:
        """A sequence with a lock in it may be about to lock it, be it this hub's or another's."""
        if self.get(entity_id):
            return not self.holds_guarded(entity_id)
        stop = Move(entity_id, Intent(action="stop"))
        return entity_id in self._registry.entities and not self._link.is_guarded(stop)

    def _meets(self, entity_id: str, where: str) -> bool:
        entity = self._registry.entities.get(entity_id)
        return not entity or bool(entity.available and parse_condition(where).holds(entity))


def _with_transition(move: Move, transition: float | None) -> Move:
    return Move(move.entity_id, replace(move.intent, transition=transition)) if transition and move.intent else move
