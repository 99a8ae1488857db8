"""Creates, changes and deletes groups, scenes and sequences, for those who may."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from msgspec.structs import replace

from hub.access import Caller, Scope
from hub.commands.service import CommandService
from hub.conditions import SILENT, parse_condition
from hub.conditions.binding import has_field
from hub.entities.registry import Registry
from hub.entities.selection import Choice, Selection, Selector
from hub.entities.sweeps import left_out_reply
from hub.errors import Refused
from hub.intent_normalising import capture
from hub.model import OWN, Entity, Intent, Kind
from hub.operations import Reply
from hub.scenes.entities import Scenes
from hub.scenes.models import AnySaved, Group, Repeat, SavedMove, Scene, Sequence
from hub.scenes.steps import GO, Step, TimedStep, check_cues, to_cues
from hub.search import Search
from hub.tasks import paced, pause
from hub.text import fold

S = TypeVar("S", Group, Scene, Sequence)
MAX_LEFT_OUT = 50


@dataclass
class SceneEditor:
    """Makes one change at a time, so that parallel calls lose nothing and take no name twice.

    Nobody saves a move that they could not make, and only an admin changes what could take away a cue that locks.
    """

    _scenes: Scenes
    _registry: Registry
    _selection: Selection
    _search: Search
    _commands: CommandService
    _editing: asyncio.Lock

    async def save_group(
        self,
        caller: Caller,
        name: str,
        members: tuple[str, ...],
        add: Iterable[str],
        remove: tuple[str, ...],
        description: str | None,
    ) -> Reply:
        async with self._turn(caller):
            key, group = self._open(caller, Group, name, description)
            # A member that no longer exists can only be named by its id.
            leaving = {*remove, *self._ids(caller, [target for target in remove if target not in group.members])}
            given = self._choices(caller, (*members, *add))
            chosen = (entity.id for choice in given for entity, _ in choice.entities)
            staying = dict.fromkeys([*(() if members else group.members), *chosen])
            group = replace(group, members=tuple(member for member in staying if member not in leaving))
            if guarded := next(filter(self._commands.guarded, self._scenes.repository.members(group)), None):
                caller.require(Scope.ADMIN, f"A group with {guarded.name} in it, which is guarded,")
            if not group.members:
                raise Refused("A group needs at least one member. To remove the group, use the operation delete_saved.")
            spared = {each: why for choice in given for each, why in choice.left_out.items() if each.id not in staying}
            return await self._save(caller, key, group) | left_out_reply(spared)

    async def save_scene(
        self,
        caller: Caller,
        name: str,
        steps: Iterable[Step],
        captured: tuple[str, ...],
        area: str | None,
        description: str | None,
    ) -> Reply:
        async with self._turn(caller):
            key, scene = self._open(caller, Scene, name, description)
            self._commands.check_names(caller, steps)
            seen = [_as_it_is(each) for each in self._leaves(self._ids(caller, captured))]
            moves = [move for move in seen if move.intent]
            moves += [move async for step in paced(steps) for move in self._resolve(caller, step)]
            if not moves and (captured or not scene.moves):
                raise Refused("Give `steps`, or `capture_targets` that can be set and whose state is known.")
            scene = replace(scene, moves=tuple(moves) or scene.moves, area=area or scene.area)
            self._commands.check(caller, scene.moves)
            await pause()
            left_out = [move.entity_id for move in seen if not move.intent][:MAX_LEFT_OUT]
            return await self._save(caller, key, scene) | ({"left_out": left_out} if left_out else {})

    async def save_sequence(
        self, caller: Caller, name: str, steps: list[TimedStep] | None, repeat: Repeat | None, description: str | None
    ) -> Reply:
        async with self._turn(caller):
            key, sequence = self._open(caller, Sequence, name, description)
            sequence = replace(sequence, repeat=repeat or sequence.repeat)
            if steps:
                cues, length = to_cues(steps, [self._resolve(caller, step) async for step in paced(steps)])
                sequence = replace(sequence, cues=cues, length=length)
            check_cues(sequence)
            self._commands.check(caller, sequence.all_moves)
            await pause()
            return await self._save(caller, key, replace(sequence, tempo=min(sequence.tempo, sequence.fastest_tempo)))

    async def rename(self, caller: Caller, target: str, name: str, area: str | None) -> Reply:
        async with self._turn(caller):
            entity, item = self._find(caller, target)
            self._check_rights(caller, entity, item)
            return await self._save(caller, entity.device.key, replace(item, name=name, area=area or item.area))

    async def duplicate(self, caller: Caller, target: str, name: str) -> Reply:
        async with self._turn(caller):
            entity, item = self._find(caller, target)
            if self._commands.guarded(entity):
                caller.require(Scope.ADMIN, f"Copying {entity.name}, which is guarded,")
            self._commands.check(caller, item.all_moves)
            return await self._save(caller, _new_key(item.kind), replace(item, name=name))

    async def delete(self, caller: Caller, target: str) -> Reply:
        """Delete one that nothing else holds, and return what it was."""
        async with self._turn(caller):
            entity, item = self._find(caller, target)
            self._check_rights(caller, entity, item)
            if users := self._users(entity):
                names = (each.name if caller.sees(each) else "something hidden" for each in users[:10])
                raise Refused(f"{entity.name} is used by {', '.join(names)}. Change or delete that first.")
            was = self.describe(caller, entity.id)
            await self._scenes.delete(entity.device.key)
            return was

    def describe(self, caller: Caller, target: str) -> Reply:
        entity, item = self._find(caller, target)
        reply = entity.brief() | {"description": item.description, **self._scenes.details(entity.device.key)}
        if isinstance(item, Group):
            return reply | {"members": self._described(caller, map(SavedMove, item.members))}
        if isinstance(item, Scene):
            return reply | {"moves": self._described(caller, item.moves)}
        cues, origin = [], 0.0
        for cue in item.cues:
            origin = cue.at if cue.go else origin
            noted = {key: value for key, value in (("name", cue.name), ("go", cue.go), ("add", cue.add)) if value}
            at = GO if cue.go else round(cue.at - origin, 6)
            cues.append({"at": at, **noted, "moves": self._described(caller, cue.moves)})
        return reply | {"cues": cues}

    @asynccontextmanager
    async def _turn(self, caller: Caller) -> AsyncIterator[None]:
        caller.require_whole_house("Saving groups, scenes and sequences")
        async with self._editing:
            yield

    def _find(self, caller: Caller, target: str) -> tuple[Entity, AnySaved]:
        entity = self._selection.one(caller, target, OWN)
        if not (item := self._scenes.repository.get(entity.id)):
            raise Refused(f"{entity.name} is not a group, a scene or a sequence.")
        return entity, item

    def _open(self, caller: Caller, shape: type[S], name: str, description: str | None) -> tuple[str, S]:
        """Return the one of this name or id to change, or a new one."""
        wanted = fold(name)
        for key, item in self._scenes.saved.items():
            entity = self._scenes.link.entity(key)
            if isinstance(item, shape) and entity and caller.sees(entity) and wanted in (entity.id, fold(entity.name)):
                self._check_rights(caller, entity, item)
                return key, replace(item, description=description or item.description)
        return _new_key(shape.kind), shape(name=name, description=description or "")

    def _check_rights(self, caller: Caller, entity: Entity, item: AnySaved) -> None:
        if caller.scope.covers(Scope.ADMIN):
            return
        if self._commands.guarded(entity):
            caller.require(Scope.ADMIN, f"Changing {entity.name}, which is guarded,")
        self._scenes.playback.check_control(entity.device.key, caller)
        players = self._scenes.playback.players.values()
        in_use = self._users(entity) or any(entity.id in player.sequence.member_ids for player in players)
        if (item.by != caller.label or in_use) and self._scenes.repository.holds_guarded(entity.id):
            what = f"Changing {entity.name}, which others may count on to close or lock something,"
            caller.require(Scope.ADMIN, what)

    def _users(self, entity: Entity) -> list[Entity]:
        return list(filter(None, map(self._scenes.link.entity, self._scenes.repository.holders([entity.id]))))

    async def _save(self, caller: Caller, key: str, item: AnySaved) -> Reply:
        own = self._registry.entities.get(self._scenes.link.entity_id(key))
        # An unchanged name stays, even if a device has since taken it.
        if not own or fold(own.name) != fold(item.name):
            self._search.check_free(item.name, caller.sees, own)
        entity = await self._scenes.save(key, replace(item, by=caller.label))
        return entity.brief() | {"members": len(self._described(caller, map(SavedMove, item.member_ids)))}

    def _resolve(self, caller: Caller, step: Step) -> list[SavedMove]:
        """A step's `where` is kept, to be tested each time that it runs, on each member of a group."""
        moves = self._commands.resolve(caller, step.model_copy(update={"where": None}))
        if not step.where:
            return [SavedMove(move.entity_id, move.intent) for move in moves]
        kept = [(leaf, move.intent) for move in moves for leaf in self._leaves([move.entity_id])]
        _check_where(step.where, [leaf for leaf, _ in kept])
        return [SavedMove(leaf.id, intent, step.where) for leaf, intent in kept]

    def _ids(self, caller: Caller, targets: Iterable[str]) -> list[str]:
        return [entity.id for choice in self._choices(caller, targets) for entity, _ in choice.entities]

    def _choices(self, caller: Caller, targets: Iterable[str]) -> list[Choice]:
        """Return what a write to each target would be about, with "everything" as sparing as ever."""
        return [self._selection.choose(caller, Selector(targets=(each,)), Intent({"on": True})) for each in targets]

    def _leaves(self, entity_ids: Iterable[str]) -> list[Entity]:
        entities = map(self._registry.entities.get, self._scenes.repository.within(entity_ids, Group))
        return [entity for entity in entities if entity and entity.kind is not Kind.GROUP]

    def _described(self, caller: Caller, moves: Iterable[SavedMove]) -> list[dict[str, Any]]:
        found = ((move, self._registry.everything.get(move.entity_id)) for move in moves)
        return [
            {"id": move.entity_id, "name": entity.name if entity else None}
            | {key: value for key, value in (("does", move.intent), ("where", move.where)) if value}
            for move, entity in found
            if (caller.sees(entity) if entity else not caller.limited)
        ]


def _check_where(where: str, entities: list[Entity]) -> None:
    condition = parse_condition(where)
    if condition.changes or any(reference.entity for reference in condition.references):
        raise Refused("A step's `where` tests each entity's own fields as they are, as in 'on' or 'brightness > 50'.")
    for _, field, _ in condition.references:
        if field != SILENT and not any(has_field(entity, field) for entity in entities):
            raise Refused(f"`where` tests `{field[:100]}`, which none of the step's entities has.")


def _as_it_is(entity: Entity) -> SavedMove:
    return SavedMove(entity.id, capture(entity, entity.state) if entity.available else None)


def _new_key(kind: Kind) -> str:
    return f"{kind}-{secrets.token_hex(4)}"
