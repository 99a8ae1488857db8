"""Each rule as an entity, so that a command, a scene or another rule can switch it."""

import asyncio

from hub import fields
from hub.access import Caller
from hub.adapter import Link
from hub.builtin_controller import BuiltinPart
from hub.errors import Refused, Rejected
from hub.model import Device, Entity, Intent, Kind, Report
from hub.rules import editing
from hub.rules.engine import RuleEngine
from hub.rules.repository import Entry
from hub.rules.rule import key_of
from hub.tasks import pause
from hub.writes import Step, Write


class RuleEntities(BuiltinPart):
    """Shows the rules on the controller `hub`. Switching one needs the same rights as with `save_rule`."""

    prefixes = ("rule",)

    def __init__(self, link: Link, engine: RuleEngine) -> None:
        super().__init__(link)
        self._engine = engine
        self._names: dict[str, str] = {}
        """Each rule's name, by its entity's key."""
        self._outdated: asyncio.Queue[str | None] = asyncio.Queue()
        engine.refreshed.subscribe(self._outdated.put_nowait)

    def reports(self) -> list[Report]:
        if not self._engine.configured:  # Until then they stay as last known, with their labels and timers.
            return [Report(entity.device, entity.state) for entity in self._entities()]
        return list(map(self._report, self._engine.repository.entries))

    async def run(self) -> None:
        while True:
            name = await self._outdated.get()
            if name is None:
                for key in {entity.device.key for entity in self._entities()} - self._names.keys():
                    self.link.remove(key)
            elif name in self._engine.repository.entries:
                self.link.report(self._report(name))
            else:
                self._names.pop(key_of(name), None)
                self.link.remove(key_of(name))
            await pause()

    def authorise(self, caller: Caller, entity_id: str) -> None:
        if entry := self._entry(entity_id.partition(".")[2]):
            self._engine.repository.authorise(caller, entry)

    def plan(self, entity: Entity, intent: Intent) -> Write:
        return Write(steps=(Step((entity.device.key, bool(intent.state["enabled"]))),))

    async def send(self, frame: tuple[str, bool], caller: Caller) -> None:
        key, enabled = frame
        if (entry := self._entry(key)) is None:
            raise Rejected("That rule no longer exists.")
        try:
            await editing.switch(self._engine, caller, entry.rule.name, enabled)
        except Refused as refusal:
            raise Rejected(str(refusal)) from None
        self.link.report(self._report(entry.rule.name))

    def _entry(self, key: str) -> Entry | None:
        return self._engine.repository.entries.get(self._names.get(key, ""))

    def _entities(self) -> list[Entity]:
        return [entity for entity in self.link.entities() if entity.device.key.startswith("rule-")]

    def _report(self, name: str) -> Report:
        self._names[key := key_of(name)] = name
        # A rule is often named after its device, and must not compete with it.
        device = Device(key=key, name=f"Rule: {name}", kind=Kind.AUTOMATION, fields={"enabled": fields.SWITCHABLE})
        return Report(device, {"enabled": name in self._engine.in_force})
