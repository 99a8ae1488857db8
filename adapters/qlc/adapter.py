"""QLC+ as the hub sees it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from importlib.resources import files
from pathlib import Path
from typing import Any, ClassVar

from adapters.qlc.commands.plan_steps import Frame
from adapters.qlc.commands.planning import plan_control, plan_grand_master, plan_unit
from adapters.qlc.fixtures.lights import Light
from adapters.qlc.live.control_entities import GRAND_MASTER
from adapters.qlc.operations import function_edits, queries, raw_channels
from adapters.qlc.operations.context import Context
from adapters.qlc.settings import QlcSettings
from hub.access import Caller
from hub.adapter import Adapter, Discovery, Link, Question
from hub.errors import Refused
from hub.model import Entity, Intent, Outcome
from hub.operations import Bound, Operations
from hub.writes import Verdict, Write

_ADD_BUTTON = (
    "Lintel cannot see QLC+'s blackout, and would confirm lights that stay dark. "
    "Add a button with the action Toggle Blackout to the virtual console, and save the workspace."
)


class QlcAdapter(Adapter[QlcSettings]):
    """One QLC+. Its fixtures come from the workspace file, and everything else from its web API."""

    settings_model = QlcSettings
    operations = Operations(queries.OPERATIONS | raw_channels.OPERATIONS | function_edits.OPERATIONS)
    docs = files("adapters.qlc") / "docs"
    resources: ClassVar = {"workspace": "get_workspace"}
    discovery = Discovery(url="http://{host}:{port}", local_ports=(9999,))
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
            return plan_unit(rig.units[key], intent, entity.state, self._context.affected)
        if control := rig.controls.get(key):
            chaser = rig.chaser_of(control) if intent.action == "go_to" else None
            cues = self._session.reporter.cue_names(chaser) if chaser else ()
            return plan_control(control, intent, entity.state, cues, self._context.affected)
        if key == GRAND_MASTER.key:
            return plan_grand_master(key, intent, self._context.affected)
        raise Refused(f"QLC+ no longer has {entity.name}.")

    async def send(self, frame: Frame, caller: Caller) -> Verdict | None:
        doubt = await self._context.sender.send(frame)
        return Verdict(Outcome.UNCONFIRMED, doubt) if doubt else None

    def way_back(self, entity: Entity, names: Collection[str]) -> Intent | None:
        """A light that follows something in QLC+ goes back to following it, or it would stay lit when that stops.

        One that shows a macro gets its channels back, since its state does not tell how it looked.
        """
        session, unit = self._session, self._session.rig.units.get(entity.device.key)
        if not (unit and isinstance(unit.driver, Light)) or unit.device.key in session.rig.faults:
            return None
        addresses = {at for name in names for at in unit.position.addresses_of.get(name, unit.addresses)}
        held, values = session.memory.held, session.desk.values
        played = {at for each in session.release.playing() for at in addresses if each.anywhere or at in each.highest}
        by_macro = any(macro.address in addresses and macro.effect(values) for macro in unit.driver.macros)
        if played <= held.keys() and not by_macro:
            return None
        # What nothing drives would fall to 0 if it were released.
        levels = {at: held.get(at, None if at in played else values[at] or None) for at in sorted(addresses)}
        channels = {str(at - unit.fixture.span.start + 1): level for at, level in levels.items()}
        return Intent(action="release", arguments={"channels": channels})

    def offered(self) -> Mapping[str, Bound]:
        return self.operations.bound_to(self._context)

    async def refresh(self, key: str) -> None:
        await self._session.desk.send({})

    def questions(self) -> Sequence[Question]:
        """Only in QLC+ 4 does such a button follow a blackout that was set elsewhere."""
        rig = self._session.rig
        visible = any(widget.action == "Blackout" for widget in rig.widgets.values())
        return () if visible or not rig.fixtures or self._session.program.is_qml else [Question(_ADD_BUTTON)]

    def details(self, key: str) -> Mapping[str, Any]:
        return queries.details(self._context, key)

    def relations(self, key: str) -> Mapping[str, Sequence[str]]:
        related = queries.relations(self._session.rig, key)
        return {name: [self.link.entity_id(each) for each in keys] for name, keys in related.items() if keys}

    @classmethod
    def simulate(cls, folder: Path) -> AbstractAsyncContextManager[Mapping[str, Any]]:
        from adapters.qlc.demo.simulator import simulated

        return simulated(folder)
