"""QLC+ as the hub sees it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from importlib.resources import files
from pathlib import Path
from typing import Any

from adapters.qlc.commands.frames import Darken, Frame, Show
from adapters.qlc.commands.planning import plan_control, plan_grand_master, plan_unit
from adapters.qlc.live.controls import GRAND_MASTER
from adapters.qlc.operations import channels, functions, reading
from adapters.qlc.operations.context import Context
from adapters.qlc.settings import QlcSettings
from hub.access import Caller
from hub.adapter import Adapter, Link
from hub.errors import Refused
from hub.model import Entity, Intent, Outcome
from hub.operations import Bound, Operations
from hub.writes import Verdict, Write


class QlcAdapter(Adapter[QlcSettings]):
    settings_model = QlcSettings
    operations = Operations(reading.OPERATIONS | channels.OPERATIONS | functions.OPERATIONS)
    docs = files("adapters.qlc") / "docs"
    fade_interval = 0.025

    def __init__(self, settings: QlcSettings, link: Link) -> None:
        super().__init__(settings, link)
        self._context = Context(settings, link)
        self._session = self._context.session

    async def run(self) -> None:
        await self._session.run()

    def plan(self, entity: Entity, intent: Intent) -> Write:
        key, rig = entity.device.key, self._session.rig
        if key in rig.units:
            return plan_unit(rig.units[key], intent, entity.state, self._context.reaches)
        if key in rig.controls:
            return plan_control(rig.controls[key], intent, self._context.reaches)
        if key == GRAND_MASTER.key:
            return plan_grand_master(key, intent, self._context.reaches)
        raise Refused(f"QLC+ no longer has {entity.name}.")

    async def send(self, frame: Frame, caller: Caller) -> Verdict | None:
        await self._context.sender.send(frame)
        if not (isinstance(frame, Show | Darken) and (unit := self._session.rig.units.get(frame.on))):
            return None
        doubt = (
            self._session.reporter.blackout_reason
            if isinstance(frame, Show) and frame.state["on"]
            else unit.unstoppable
        )
        return Verdict(Outcome.UNCONFIRMED, f"Its channels are set, but {doubt}") if doubt else None

    def offered(self) -> Mapping[str, Bound]:
        return self.operations.bound_to(self._context)

    async def refresh(self, key: str) -> None:
        await self._session.desk.send({})

    def details(self, key: str) -> Mapping[str, Any]:
        return reading.details(self._context, key)

    def relations(self, key: str) -> Mapping[str, Sequence[str]]:
        related = reading.relations(self._session.rig, key)
        return {name: [self.link.entity_id(each) for each in keys] for name, keys in related.items() if keys}

    @classmethod
    def simulate(cls, folder: Path) -> AbstractAsyncContextManager[Mapping[str, Any]]:
        from adapters.qlc.demo.simulator import simulated

        return simulated(folder)
