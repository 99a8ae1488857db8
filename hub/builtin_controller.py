"""The controller `hub`, whose entities the hub keeps itself: groups, scenes, sequences, variables and rules."""

import asyncio
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from hub.access import Caller
from hub.adapter import Adapter, Link
from hub.errors import Refused
from hub.model import Entity, Intent, Move, Report
from hub.settings import ControllerSettings
from hub.writes import Verdict, Write


class BuiltinPart(Adapter[ControllerSettings]):
    """An adapter for the keys of the controller `hub` that begin with one of its `prefixes` and a hyphen.

    It never calls `link.snapshot`, which would remove the other parts' entities: `reports` goes into the one snapshot.
    Each frame that it plans is a tuple that begins with the entity's key, by which the frame comes back to it.
    """

    prefixes: ClassVar[tuple[str, ...]]

    def __init__(self, link: Link) -> None:
        super().__init__(ControllerSettings(writes="on"), link)

    @abstractmethod
    def reports(self) -> Iterable[Report]:
        """Return all of its entities as they are now."""

    async def run(self) -> None:
        """Keep its entities current. It is called after the snapshot, and may return."""


class BuiltinController(Adapter[ControllerSettings]):
    """Hands each call to the part whose key it is about. Writes are always on, since no device is behind it."""

    def __init__(self, link: Link, parts: Sequence[BuiltinPart]) -> None:
        super().__init__(ControllerSettings(writes="on"), link)
        self._parts = parts
        self._by_prefix = {prefix: part for part in parts for prefix in part.prefixes}

    async def run(self) -> None:
        reports = {report.device.key: report for part in self._parts for report in part.reports()}
        for entity in self.link.entities():  # An empty snapshot would remove nothing.
            if entity.device.key not in reports:
                self.link.remove(entity.device.key)
        self.link.snapshot(reports.values())
        async with asyncio.TaskGroup() as running:
            for part in self._parts:
                running.create_task(part.run())
            await asyncio.Future()

    def authorise(self, caller: Caller, entity_id: str) -> None:
        self._part(entity_id.partition(".")[2]).authorise(caller, entity_id)

    def expand(self, entity: Entity, intent: Intent) -> Sequence[Move] | None:
        return self._part(entity.device.key).expand(entity, intent)

    def plan(self, entity: Entity, intent: Intent) -> Write:
        return self._part(entity.device.key).plan(entity, intent)

    async def send(self, frame: Sequence[Any], caller: Caller) -> Verdict | None:
        return await self._part(frame[0]).send(frame, caller)

    def details(self, key: str) -> Mapping[str, Any]:
        return self._part(key).details(key)

    def relations(self, key: str) -> Mapping[str, Sequence[str]]:
        return self._part(key).relations(key)

    def _part(self, key: str) -> BuiltinPart:
        if part := self._by_prefix.get(key.partition("-")[0]):
            return part
        raise Refused(f"{self.link.entity_id(key)} no longer exists.")
