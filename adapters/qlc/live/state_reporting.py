"""Reports the state of each entity to the hub, from what was last read."""

from collections.abc import Iterable, Iterator, Sequence

from adapters.qlc.files.workspace import Function, Widget
from adapters.qlc.files.xml import whole
from adapters.qlc.fixtures.entities import Unit
from adapters.qlc.fixtures.rig import Rig
from adapters.qlc.live.control_entities import GRAND_MASTER, device_of, state_of, step_after
from adapters.qlc.live.held_channels import HeldChannels
from adapters.qlc.protocol.inventory import ONLY_QML
from adapters.qlc.protocol.simple_desk import SimpleDesk
from hub.adapter import Link
from hub.model import Report, State

MAX_CUE_NAME = 200
Moved = tuple[Function | Widget, State, State]
"""A control with its state before and now."""


class StateReporter:
    """Holds the state of every control, and turns what was read into the link's updates."""

    def __init__(self, link: Link, desk: SimpleDesk, memory: HeldChannels) -> None:
        self._link, self._desk, self._memory = link, desk, memory
        self.running: set[int] = set()
        self.active: list[Function | Widget] = []
        """The running functions, and the sliders and flash buttons that are up."""
        self.grand_master: int | None = None
        self.blackout_reason: str | None = None
        """Why the output is darker than the channels read, where that can be seen."""
        self.rig = Rig((), (), {})
        self.states: dict[str, State] = {}
        """Of the controls, by key."""
        self._statuses: Sequence[str] = ()
        self._pushed: dict[str, str] = {}
        """The statuses of speed dials and XY pads, which cannot be polled."""
        self._stale_widgets = False

    def report_all(self, rig: Rig, statuses: Sequence[str], has_grand_master: bool) -> None:
        self.rig, self._statuses = rig, statuses
        self.states = {control.key: self._control_state(control, status) for control, status in self._pairs()}
        self._note_active()
        self.blackout_reason = self._blackout_reason()
        grand_master = [Report(GRAND_MASTER, self._grand_master_state())] if has_grand_master else []
        self._link.snapshot([*self._reports(), *grand_master])
        self._stale_widgets = True  # Only now can cues be named after their functions' entities.

    def report_channels(self, addresses: Iterable[int]) -> None:
        for unit in self.rig.touched(addresses):
            if unit.driver and unit.device.key not in self.rig.faults:
                self._link.update(unit.device.key, self._state(unit))

    def report_controls(self, statuses: Sequence[str]) -> list[Moved]:
        if statuses == self._statuses and not self._stale_widgets:
            return []
        moved, earlier, self._statuses = [], self._statuses, statuses
        for (control, status), was in zip(self._pairs(), earlier, strict=True):
            if status == was and not (self._stale_widgets and isinstance(control, Widget)):
                continue
            if (state := self._control_state(control, status)) != (before := self.states[control.key]):
                self.states[control.key] = state
                self._link.update(control.key, state)
                moved.append((control, before, state))
        self._link.update(GRAND_MASTER.key, self._grand_master_state())
        self._stale_widgets = False
        self._note_active()
        if (reason := self._blackout_reason()) != self.blackout_reason:
            self.blackout_reason = reason
            self.report_channels(self.rig.units_at)
        return moved

    def pushed(self, message: str) -> None:
        """Other widgets and functions are pushed too, but not by every version or at all times, so they are polled."""
        match message.split("|"):
            case ["GM_VALUE", value, *_] if 0 <= whole(value) <= 255:
                self.grand_master = whole(value)
            case [id, "SPEED_STATE", time, *_] if whole(id) >= 0:
                self._pushed[f"widget-{whole(id)}"] = time
            case [id, "XYPAD", x, y] if whole(id) >= 0:
                self._pushed[f"widget-{whole(id)}"] = f"{x}|{y}"
            case _:
                return
        self._stale_widgets = True

    def cue_names(self, chaser: Function) -> list[str]:
        return [self._cue_name(chaser, step) for step in range(1, len(chaser.cues) + 1)]

    def _cue_name(self, chaser: Function, step: int) -> str:
        cue = chaser.cues[step - 1]
        function = self._link.entity(f"function-{cue.function}")
        return (cue.note or (function.name if function and not function.hidden else f"Cue {step}"))[:MAX_CUE_NAME]

    def _pairs(self) -> Iterator[tuple[Function | Widget, str]]:
        return zip(self.rig.controls.values(), self._statuses, strict=True)

    def _control_state(self, control: Function | Widget, status: str) -> State:
        state = state_of(control, self._pushed.get(control.key, "") if control.type in ONLY_QML else status)
        if control.type != "CueList":
            return state
        chaser, step = self.rig.chaser_of(control), state["step"]
        if not (chaser and isinstance(step, int) and step <= len(chaser.cues)):
            return {**state, "cue": None, "next_cue": None}
        following = step_after(chaser, step)
        next_cue = following and self._cue_name(chaser, following)
        return {**state, "cue": self._cue_name(chaser, step), "next_cue": next_cue}

    def _note_active(self) -> None:
        self.active = [
            each
            for key, each in self.rig.controls.items()
            if (isinstance(each, Function) or each.type == "Slider" or each.action == "Flash")
            and any(self.states[key].values())
        ]
        self.running = {each.id for each in self.active if isinstance(each, Function)}

    def _blackout_reason(self) -> str | None:
        if any(each.action == "Blackout" and self.states[each.key]["on"] for each in self.rig.widgets.values()):
            return "QLC+ is in blackout, so nothing that is set leaves it."
        return "QLC+'s grand master is at 0, so no light leaves it." if self.grand_master == 0 else None

    def _grand_master_state(self) -> State:
        return {"value": None if self.grand_master is None else round(self.grand_master / 2.55)}

    def _state(self, unit: Unit) -> State:
        key = unit.device.key
        if faults := [fault for fault in (unit.fixture.missing, self.rig.faults.get(key)) if fault]:
            return {"fault": " ".join(faults)}
        state = unit.state(self._desk.values, self._memory.looks.get(key))
        return {**state, "fault": self.blackout_reason} if self.blackout_reason and state.get("on") else state

    def _reports(self) -> Iterator[Report]:
        for key, unit in self.rig.units.items():
            yield Report(unit.device, self._state(unit), key not in self.rig.faults)
        for key, control in self.rig.controls.items():
            yield Report(device_of(control, self.rig.area_of(control)), self.states[key])
