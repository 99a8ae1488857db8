"""The hub's own controller. Its groups, scenes and sequences are entities like any other."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from hub import fields
from hub.access import Caller
from hub.adapter import Link
from hub.audit import Audit
from hub.commands.service import CommandService
from hub.entities.registry import Registry
from hub.errors import Refused, look_up
from hub.model import Change, Device, Entity, Intent, Move, Report
from hub.own_controller import OwnPart
from hub.scenes.groups import moves_of, shared_fields, shared_state
from hub.scenes.player import Player
from hub.scenes.saved import AnySaved, Group, Saved, Scene, Sequence
from hub.store import Documents
from hub.tasks import Tasks
from hub.writes import Step, Write

MAX_SAVED = 2000
MAX_PLAYING = 50
_SECONDS_PER_MEMBER = 2e-4  # A large group waits a little, so that a burst from its members is summed up once.


class Scenes(OwnPart):
    prefixes = ("group", "scene", "sequence")

    def __init__(self, link: Link, registry: Registry, commands: CommandService, audit: Audit) -> None:
        super().__init__(link)
        self._registry = registry
        self._commands = commands
        self._audit = audit
        self.saved: Documents[AnySaved] = link.documents("shows", AnySaved)  # type: ignore[arg-type]
        self._players: dict[str, Player] = {}
        self._groups_of: dict[str, list[str]] = {}
        self._due: dict[str, asyncio.TimerHandle] = {}
        self._resynced: set[str] = set()
        self._tasks = Tasks()

    def reports(self) -> list[Report]:
        return [self._report(key) for key in self.saved]

    async def run(self) -> None:
        registry = self._registry
        self._index()
        if self.link.offline_reason:
            self.link.snapshot(self.reports())
        subscriptions = [registry.changed.subscribe(self._member_changed)]
        subscriptions += [signal.subscribe(self._renew_groups) for signal in (registry.described, registry.removed)]
        try:
            await asyncio.Future()
        finally:
            for end in (*subscriptions, *(handle.cancel for handle in self._due.values())):
                end()

    async def close(self) -> None:
        for player in self._players.values():
            player.stop()
        await self._tasks.finish(3)

    async def save(self, key: str, item: AnySaved) -> Entity:
        if key not in self.saved and len(self.saved) >= MAX_SAVED:
            raise Refused(f"{MAX_SAVED} groups, scenes and sequences are saved, which is the limit. Delete some.")
        if self.link.entity_id(key) in self.within(item.member_ids):
            raise Refused(f"{item.name} would contain itself.")
        await self.saved.put(key, item)
        self._index()
        self.link.report(self._report(key))
        # Whether it, and whatever holds it, is guarded may have changed, though no description has.
        for entity in self._registry.of(self.link.name):
            if not entity.hidden and self.link.entity_id(key) in self.within([entity.id]):
                self._registry.described.emit(entity)
        return self._registry.everything[self.link.entity_id(key)]

    async def delete(self, key: str) -> None:
        await self.saved.delete(key)
        self._stop(key)
        self._index()
        self.link.remove(key)

    def within(self, entity_ids: Iterable[str], shape: type[Saved] = Saved) -> list[str]:
        """Return these ids and those of everything inside the ones of this shape, each once."""
        found = list(dict.fromkeys(entity_ids))
        seen = set(found)
        for entity_id in found:
            if isinstance(item := self.saved.get(entity_id.removeprefix(self.link.entity_id(""))), shape):
                found += [member for member in item.member_ids if member not in seen]
                seen.update(item.member_ids)
        return found

    def expand(self, entity: Entity, intent: Intent) -> list[Move] | None:
        item = self.saved.get(entity.device.key)
        if isinstance(item, Group):
            return moves_of(item, self._members(item), intent)
        if isinstance(item, Scene):
            if intent.action != "activate":
                raise Refused(f"{entity.name} is a scene, which can only be activated. `undo` takes it back.")
            return [_with_transition(move, intent.transition) for move in item.moves]
        return None

    def plan(self, entity: Entity, intent: Intent) -> Write:
        key, starting = entity.device.key, intent.action == "activate"
        if starting and len(self._players) >= MAX_PLAYING:
            raise Refused(f"{MAX_PLAYING} sequences are playing, which is the limit. Stop one.")
        later = look_up(self.saved, key, "sequence").all_moves if starting else ()
        return Write(steps=(Step((key, intent.action)),), expect={"running": starting}, later=later)

    async def send(self, frame: tuple[str, str], caller: Caller) -> None:
        key, action = frame
        if (player := self._players.get(key)) and (entity := self.link.entity(key)) and self._commands.guarded(entity):
            caller.require_own(player.caller.label, "Stopping a guarded sequence")  # It may be about to lock again.
        self._stop(key)
        if action == "activate" and isinstance(sequence := self.saved.get(key), Sequence):
            self._players[key] = player = Player(self._commands, self._audit, sequence, caller)
            self._tasks.spawn(self._play(key, player))
        self.link.update(key, {"running": key in self._players})

    def details(self, key: str) -> Mapping[str, Any]:
        item, player = self.saved.get(key), self._players.get(key)
        if not isinstance(item, Sequence):
            return {}
        elapsed = {"elapsed": round(player.elapsed, 3)} if player else {}
        return {"cues": len(item.cues), "length": item.length, "repeat": item.repeat} | elapsed

    def relations(self, key: str) -> Mapping[str, list[str]]:
        return {"members": self.saved[key].member_ids} if key in self.saved else {}

    async def _play(self, key: str, player: Player) -> None:
        try:
            await player.play()
        finally:
            if self._players.get(key) is player:
                del self._players[key]
                self.link.update(key, {"running": False})

    def _stop(self, key: str) -> None:
        if player := self._players.pop(key, None):
            player.stop()
            for inner, other in list(self._players.items()):
                if other.caller.command == player.caller.command and player.has_cued(self.link.entity_id(inner)):
                    self._stop(inner)
                    self.link.update(inner, {"running": False})

    def _report(self, key: str) -> Report:
        item = self.saved[key]
        device = Device(key=key, name=item.name, kind=item.kind, area=item.area, notes=item.description)
        if isinstance(item, Group):
            members = self._members(item)
            return Report(replace(device, fields=shared_fields(members)), shared_state(members))
        if isinstance(item, Scene):
            return Report(replace(device, actions={"activate": fields.ACTIVATE}))
        actions = {"activate": fields.ACTIVATE, "stop": fields.STOP}
        return Report(
            replace(device, fields={"running": fields.FLAG}, actions=actions), {"running": key in self._players}
        )

    def _members(self, group: Group) -> list[Entity]:
        return [member for member in map(self._registry.entities.get, group.members) if member]

    def _index(self) -> None:
        self._groups_of = {}
        for key, item in self.saved.items():
            for member in item.members if isinstance(item, Group) else ():
                self._groups_of.setdefault(member, []).append(key)

    def _member_changed(self, change: Change) -> None:
        if change.entity.id in self._groups_of:
            unknown_before = change.previous.get("on", True) is None or "available" in change.changed
            self._renew_groups(change.entity, change.resync or unknown_before)
            groups = map(self.link.entity_id, self._groups_of[change.entity.id])
            self._registry.foresee(groups, change.cause, 1)

    def _renew_groups(self, member: Entity, resync: bool = True) -> None:
        for key in self._groups_of.get(member.id, ()):
            if key not in self._due:
                wait = len(self.saved[key].member_ids) * _SECONDS_PER_MEMBER
                self._due[key] = asyncio.get_running_loop().call_later(wait, self._renew, key)
            if resync:
                self._resynced.add(key)

    def _renew(self, key: str) -> None:
        del self._due[key]
        if key in self.saved:
            # What a member learned by connecting must not look like a fresh change of its group.
            self.link.report(self._report(key), resync=key in self._resynced)
        self._resynced.discard(key)


def _with_transition(move: Move, transition: float | None) -> Move:
    return Move(move.entity_id, replace(move.intent, transition=transition)) if transition and move.intent else move
