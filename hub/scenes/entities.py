"""The groups, scenes and sequences as entities of the controller `hub`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from msgspec.structs import replace

from hub import fields
from hub.access import Caller
from hub.adapter import Link
from hub.audit import Audit
from hub.builtin_controller import BuiltinPart
from hub.commands.service import CommandService
from hub.entities.registry import Registry
from hub.errors import Refused
from hub.model import Change, Device, Entity, Intent, Move, Report
from hub.scenes.groups import shared_fields, shared_state
from hub.scenes.models import AnySaved, Group, Scene, Sequence
from hub.scenes.repository import SceneRepository
from hub.scenes.sequence_control import Frame, Playback, actions_of, fields_of
from hub.scheduler import Scheduler
from hub.writes import Write

MAX_SAVED = 2000
_SECONDS_PER_MEMBER = 2e-4  # A large group waits a little, so that a burst from its members is summed up once.


class Scenes(BuiltinPart):
    """The adapter for what is saved. It opens a group or scene into moves, so members' guards and `writes` hold."""

    prefixes = ("group", "scene", "sequence")

    def __init__(self, link: Link, registry: Registry, commands: CommandService, audit: Audit) -> None:
        super().__init__(link)
        self._registry = registry
        self.repository = SceneRepository(link, registry, commands)
        self.playback = Playback(link, self.repository, commands, audit)
        self.saved = self.repository.saved
        self._groups_of: dict[str, list[str]] = {}
        self._resynced: set[str] = set()
        self._scheduler = Scheduler()
        registry.changed.subscribe(self._member_changed)
        registry.described.subscribe(self._renew_groups)
        registry.removed.subscribe(self._renew_groups)

    def reports(self) -> list[Report]:
        return [self._report(key) for key in self.saved]

    async def run(self) -> None:
        self._index()
        self.playback.finish_interrupted()

    async def close(self) -> None:
        self._scheduler.close()
        await self.playback.close()

    async def save(self, key: str, item: AnySaved) -> Entity:
        entity_id = self.link.entity_id(key)
        if key not in self.saved and len(self.saved) >= MAX_SAVED:
            raise Refused(f"{MAX_SAVED} groups, scenes and sequences are saved, which is the limit. Delete some.")
        if entity_id in self.repository.within(item.member_ids):
            raise Refused(f"{item.name} would contain itself.")
        await self.saved.put(key, item)
        self._index()
        self.link.report(self._report(key))
        # Whether it, and whatever holds it, is guarded may have changed, though no description has.
        affected = [key]
        while outer := set(self.repository.holders(map(self.link.entity_id, affected))).difference(affected):
            affected += outer
        for each in affected:
            self.link.republish(each)
        return self._registry.everything[entity_id]

    async def delete(self, key: str) -> None:
        await self.saved.delete(key)
        self.playback.stop(key)
        self._index()
        self.link.remove(key)

    def expand(self, entity: Entity, intent: Intent) -> list[Move] | None:
        return self.repository.expand(entity, intent)

    def plan(self, entity: Entity, intent: Intent) -> Write:
        return self.playback.plan(entity.device.key, self._sequence(entity.device.key), intent)

    async def send(self, frame: Frame, caller: Caller) -> None:
        await self.playback.send(frame, self._sequence(frame[0]), caller)

    def details(self, key: str) -> Mapping[str, Any]:
        item, player = self.saved.get(key), self.playback.players.get(key)
        if not isinstance(item, Sequence):
            return {}
        elapsed = {"elapsed": round(player.elapsed, 3)} if player else {}
        return {"cues": len(item.cues), "length": item.length, "repeat": item.repeat} | elapsed

    def relations(self, key: str) -> Mapping[str, list[str]]:
        return {"members": self.saved[key].member_ids} if key in self.saved else {}

    def _sequence(self, key: str) -> Sequence:
        if not isinstance(sequence := self.saved.get(key), Sequence):
            raise Refused(f"{self.link.entity_id(key)} no longer exists.")
        return sequence

    def _report(self, key: str) -> Report:
        item = self.saved[key]
        device = Device(key=key, name=item.name, kind=item.kind, area=item.area, notes=item.description)
        if isinstance(item, Group):
            members = self.repository.members(item)
            return Report(replace(device, fields=shared_fields(members)), shared_state(members))
        if isinstance(item, Scene):
            return Report(replace(device, actions={"activate": fields.ACTIVATE}))
        return Report(replace(device, fields=fields_of(item), actions=actions_of(item)), self.playback.state(key, item))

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
            self._registry.expect_changes(groups, change.cause, 1)

    def _renew_groups(self, member: Entity, resync: bool = True) -> None:
        for key in self._groups_of.get(member.id, ()):
            if key not in self._scheduler and (group := self.saved.get(key)):
                self._scheduler.after(key, len(group.member_ids) * _SECONDS_PER_MEMBER, partial(self._renew, key))
            if resync:
                self._resynced.add(key)

    def _renew(self, key: str) -> None:
        if key in self.saved:
            # What a member learned by connecting must not look like a fresh change of its group.
            self.link.report(self._report(key), resync=key in self._resynced)
        self._resynced.discard(key)
