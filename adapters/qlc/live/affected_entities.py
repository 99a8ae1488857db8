"""Which entities a write may move, so that guards hold through functions, widgets and raw channels."""

from collections.abc import Iterable

from adapters.qlc.files.workspace import Function, Widget
from adapters.qlc.fixtures.entities import Unit
from adapters.qlc.fixtures.lights import DARK, Light
from adapters.qlc.fixtures.smoke_and_lasers import Hazard
from adapters.qlc.live.session import Session
from adapters.qlc.protocol.simple_desk import Changes
from hub.adapter import Link
from hub.model import Intent, Move
from hub.writes import Reach


class AffectedEntities:
    """Works out the reach of a write from the rig and from what plays now. When in doubt, it names more."""

    def __init__(self, session: Session, link: Link) -> None:
        self._session, self._link = session, link

    def shown(self, key: str) -> bool:
        entity = self._link.entity(key)
        return bool(entity and not entity.hidden)

    def channels(self, changes: Changes, opaque: bool = False) -> Reach:
        """A channel that is raised or released may start anything. One that is zeroed hardly ever does."""
        rig = self._session.rig
        raised = rig.touched(at for at, value in changes.items() if value != 0 or at in rig.live_at_zero)
        return Reach(self._moves(rig.touched(changes), {unit.device.key for unit in raised}), opaque)

    def darkening(self, addresses: Iterable[int]) -> Reach:
        return Reach(self._moves(self._session.rig.touched(addresses), set()))

    def starting(self, control: Function | Widget) -> Reach:
        outputs = self._session.rig.outputs_of(control)
        return self.channels(outputs.highest, outputs.opaque)

    def stopping(self, control: Function | Widget) -> Reach:
        """What the hub holds is not moved by it, and its fades go on."""
        driven = self._session.rig.outputs_of(control).highest.keys() - self._session.memory.held.keys()
        # A slider sets its channels to 0. A function leaves a mode channel where it is.
        return self.channels(dict.fromkeys(driven, 0)) if control.type == "Slider" else self.darkening(driven)

    def releasing(self, addresses: Iterable[int]) -> Reach:
        """A released channel falls to 0 unless something in QLC+ drives it."""
        live = self._session.release.playing()
        return self.channels(
            {at: max((each.opaque or each.highest.get(at, 0) for each in live), default=0) for at in addresses}
        )

    def releasing_beside(self, unit: Unit) -> Reach:
        return self.beside(unit, self.releasing(self._session.rig.held_by(unit, self._session.memory.held)))

    def beside(self, unit: Unit, reach: Reach) -> Reach:
        """Leave out the unit itself. A light can share a programme channel with the laser that is built into it."""
        return Reach(tuple(move for move in reach.moves if move.entity_id != self._link.entity_id(unit.device.key)))

    def blocking_channels(self, control: Function | Widget) -> set[int]:
        """Return the channels to release for it. If its own are unknown: only of dark lights that will stay dark."""
        rig, held, playing = self._session.rig, self._session.memory.held, self._session.release.playing()
        blocking = rig.blocking_channels(outputs := rig.outputs_of(control), held)
        if not outputs.anywhere or any(each.opaque for each in playing):
            return blocking
        driven = rig.touched(at for each in playing for at in each.highest)
        dark = filter(self._is_dark_light, set(rig.touched(held)).difference(driven))
        return blocking.union(*(unit.addresses & held.keys() for unit in dark))

    def _is_dark_light(self, unit: Unit) -> bool:
        entity = self._link.entity(unit.device.key) if isinstance(unit.driver, Light) and not unit.head else None
        return bool(entity and not entity.hidden and entity.state.get("on") is False)

    def may_stay_blocked(self, control: Function | Widget) -> bool:
        """Say whether held channels will remain that it may want."""
        unknown = self._session.rig.outputs_of(control).anywhere
        return unknown and bool(self._session.memory.held.keys() - self.blocking_channels(control))

    def lifting_blackout(self) -> Reach:
        """Lifting the blackout or the grand master lets out the smoke and the lasers that are set behind it."""
        hazards = (unit for unit in self._session.rig.units.values() if isinstance(unit.driver, Hazard))
        values, live_at_zero = self._session.desk.values, self._session.rig.live_at_zero
        live = [unit for unit in hazards if any(values.get(at) or at in live_at_zero for at in unit.addresses)]
        return Reach(self._moves(live, {unit.device.key for unit in live}), certain=False)

    def _moves(self, units: Iterable[Unit], raised: set[str]) -> tuple[Move, ...]:
        keys = (unit.device.key for unit in units if not unit.head or self.shown(unit.device.key))
        return tuple(Move(self._link.entity_id(key), None if key in raised else Intent(DARK)) for key in keys)
