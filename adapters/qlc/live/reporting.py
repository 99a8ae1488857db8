"""Tells the hub the state of each entity, from what was last read."""

from collections.abc import Iterable, Iterator, Sequence

from adapters.qlc.files.workspace import Widget
from adapters.qlc.files.xml import whole
from adapters.qlc.fixtures.entities import Unit
from adapters.qlc.fixtures.rig import Rig
from adapters.qlc.live.controls import GRAND_MASTER, device_of, state_of
from adapters.qlc.live.held import HeldChannels
from adapters.qlc.protocol.simple_desk import SimpleDesk
from hub.adapter import Link
from hub.model import Report, State


class Reporter:
    def __init__(self, link: Link, desk: SimpleDesk, memory: HeldChannels) -> None:
        self._link, self._desk, self._memory = link, desk, memory
        self.running: set[int] = set()
        self.grand_master: int | None = None
        self.blackout_reason: str | None = None
        """Why the output is darker than the channels read, where that can be seen."""
        self._rig = Rig()
        self._statuses: Sequence[str] = ()
        self._grand_master_moved = False

    def everything(self, rig: Rig, statuses: Sequence[str], has_grand_master: bool) -> None:
        self._rig, self._statuses = rig, statuses
        self.running, self.blackout_reason = self._running(), self._blackout_reason()
        grand_master = [Report(GRAND_MASTER, self._grand_master_state())] if has_grand_master else []
        self._link.snapshot([*self._reports(), *grand_master])

    def channels(self, addresses: Iterable[int]) -> None:
        for unit in self._rig.touched(addresses):
            if unit.driver and unit.device.key not in self._rig.faults:
                self._link.update(unit.device.key, self._state(unit))

    def controls(self, statuses: Sequence[str]) -> None:
        if statuses == self._statuses and not self._grand_master_moved:
            return
        for control, status, before in zip(self._rig.controls.values(), statuses, self._statuses, strict=True):
            if status != before:
                self._link.update(control.key, state_of(control, status))
        self._link.update(GRAND_MASTER.key, self._grand_master_state())
        self._statuses, self._grand_master_moved = statuses, False
        self.running = self._running()
        if (blackout_reason := self._blackout_reason()) != self.blackout_reason:
            self.blackout_reason = blackout_reason
            self.channels(self._rig.units_at)

    def pushed(self, message: str) -> None:
        """Widgets and functions are pushed too, but not by every version or at all times, so they are polled."""
        word, _, rest = message.partition("|")
        if word == "GM_VALUE" and 0 <= (value := whole(rest.partition("|")[0])) <= 255:
            self.grand_master, self._grand_master_moved = value, True

    def _running(self) -> set[int]:
        return {id for id, status in zip(self._rig.functions, self._statuses, strict=False) if status == "Running"}

    def _blackout_reason(self) -> str | None:
        for control, status in zip(self._rig.controls.values(), self._statuses, strict=True):
            if isinstance(control, Widget) and control.action == "Blackout" and state_of(control, status)["on"]:
                return "QLC+ is in blackout, so nothing that is set leaves it."
        return "QLC+'s grand master is at 0, so no light leaves it." if self.grand_master == 0 else None

    def _grand_master_state(self) -> State:
        return {"value": None if self.grand_master is None else round(self.grand_master / 2.55)}

    def _state(self, unit: Unit) -> State:
        key = unit.device.key
        if faults := [fault for fault in (unit.fixture.missing, self._rig.faults.get(key)) if fault]:
            return {"fault": " ".join(faults)}
        state = unit.driver.state(self._desk.values, self._memory.looks.get(key)) if unit.driver else {}
        return {**state, "fault": self.blackout_reason} if self.blackout_reason and state.get("on") else state

    def _reports(self) -> Iterator[Report]:
        for key, unit in self._rig.units.items():
            yield Report(unit.device, self._state(unit), key not in self._rig.faults)
        for control, status in zip(self._rig.controls.values(), self._statuses, strict=True):
            yield Report(device_of(control, self._rig.area_of(control)), state_of(control, status))
