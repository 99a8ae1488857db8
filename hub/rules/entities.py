"""Each rule as an entity, so that a command, a scene or another rule can switch it."""

import asyncio

from hub import fields
from hub.access import Caller
from hub.adapter import Link
from hub.errors import Refused, Rejected
from hub.model import Device, Entity, Intent, Kind, Report
from hub.own_controller import OwnPart
from hub.rules import editing
from hub.rules.engine import RuleEngine
from hub.rules.repository import Entry
from hub.writes import Step, Write

_REPORTS_AT_ONCE = 50


class RuleEntities(OwnPart):
    """Shows the rules on the controller `hub`. Switching one needs the same rights as with `save_rule`."""

    prefixes = ("rule",)

    def __init__(self, link: Link, engine: RuleEngine) -> None:
        super().__init__(link)
        self._engine = engine
        self._outdated = asyncio.Event()
        engine.refreshed.subscribe(lambda _: self._outdated.set())

    def reports(self) -> list[Report]:
        if not self._engine.configured:  # Until then they stay as last known, with their labels and timers.
            return [Report(entity.device, entity.state) for entity in self._entities()]
        return list(map(self._report, self._engine.repository.entries.values()))

    async def run(self) -> None:
        while await self._outdated.wait():
            self._outdated.clear()
            entries = list(self._engine.repository.entries.values())
            for key in {entity.device.key for entity in self._entities()} - {entry.rule.key for entry in entries}:
                self.link.remove(key)
            for number, entry in enumerate(entries, 1):
                self.link.report(self._report(entry))
                if not number % _REPORTS_AT_ONCE:
                    await asyncio.sleep(0)

    def plan(self, entity: Entity, intent: Intent) -> Write:
        return Write(steps=(Step((entity.device.key, bool(intent.state["enabled"]))),))

    async def send(self, frame: tuple[str, bool], caller: Caller) -> None:
        key, enabled = frame
        entries = self._engine.repository.entries
        if (name := next((name for name, entry in entries.items() if entry.rule.key == key), None)) is None:
            raise Rejected("That rule no longer exists.")
        try:
            await editing.switch(self._engine, caller, name, enabled)
        except Refused as refusal:
            raise Rejected(str(refusal)) from None
        self.link.report(self._report(self._engine.repository.entries[name]))

    def _entities(self) -> list[Entity]:
        return [entity for entity in self.link.entities() if entity.device.key.startswith("rule-")]

    def _report(self, entry: Entry) -> Report:
        # A rule is often named after its device, and must not compete with it.
        name = f"Rule: {entry.rule.name}"
        device = Device(key=entry.rule.key, name=name, kind=Kind.AUTOMATION, fields={"enabled": fields.SWITCHABLE})
        return Report(device, {"enabled": entry.rule.name in self._engine.in_force})
