"""Gives held channels back to QLC+, so that the person at the desk always wins."""

import time
from collections.abc import Iterable, Iterator, Sequence

from adapters.qlc.files.channel_roles import INTENSITY
from adapters.qlc.files.workspace import Function, Widget
from adapters.qlc.fixtures.lights import Light
from adapters.qlc.fixtures.rig import DrivenOutputs
from adapters.qlc.fixtures.smoke_and_lasers import Hazard
from adapters.qlc.live.held_channels import HeldChannels
from adapters.qlc.live.state_reporting import Moved, StateReporter
from adapters.qlc.protocol.simple_desk import SimpleDesk
from hub.model import State

_SHOWS_WITHIN = 1.0
"""How long QLC+ may take to show what the hub asked of it."""
_DARK_FOR = 0.15
"""A channel that is released before its zero has gone out would read as lit again until the next tick."""


class ChannelRelease:
    """Decides which held channels to release. It never lights anything that nobody asked for.

    They go when a function that drives them is started in QLC+, when a widget that drives them is used there, and
    when their light is dark and would stay so without them.
    """

    def __init__(self, desk: SimpleDesk, memory: HeldChannels, reporter: StateReporter) -> None:
        self._desk, self._memory, self._reporter = desk, memory, reporter
        self._asked: dict[str, float] = {}
        """Until when a control's next move is the hub's own doing."""
        self._fading_out: dict[str, float] = {}
        self._idle_since: dict[int, float] = {}
        self._written_at = 0.0
        self._due = True

    def note_asked(self, keys: Iterable[str]) -> None:
        self._asked |= dict.fromkeys(keys, time.monotonic() + _SHOWS_WITHIN)

    def note_written(self, addresses: Iterable[int]) -> None:
        for address in self._idle_since.keys() & addresses if self._idle_since else ():
            del self._idle_since[address]
        self._written_at, self._due = time.monotonic(), True

    def playing(self) -> list[DrivenOutputs]:
        return [self._reporter.rig.outputs_of(control) for control in self._reporter.active]

    def to_release(self, moved: Sequence[Moved], just_set: set[int]) -> set[int]:
        """Take in what a poll saw. `just_set` is newer than anything that it shows."""
        now, rig = time.monotonic(), self._reporter.rig
        self._due |= bool(moved or self._asked or self._fading_out or self._idle_since)
        self._asked = {key: until for key, until in self._asked.items() if until > now}
        self._fading_out = {key: until for key, until in self._fading_out.items() if until > now}
        used = []
        for control, before, state in moved:
            if not any(state.values()) and (fade_out := rig.outputs_of(control).fade_out):
                self._fading_out[control.key] = now + fade_out + _SHOWS_WITHIN
            if (any(state.values()) or control.type in ("Slider", "XYPad")) and not self._asked.pop(control.key, None):
                used.append((control, before, state))
        if self._due:
            self._idle_since, self._due = {at: self._idle_since.get(at, now) for at in self._idle()}, False
        if not self._memory.held:
            return set()
        # A chaser's next step is no new start.
        steps = {id for each in self.playing() for id in each.functions} if used else set()
        wanted = {at for each in used for at in self._wanted_by(*each, steps)}
        return (wanted - just_set) | {at for at, since in self._idle_since.items() if now - since >= _DARK_FOR}

    def _wanted_by(self, control: Function | Widget, before: State, state: State, steps: set[int]) -> set[int]:
        rig, held = self._reporter.rig, self._memory.held
        if isinstance(control, Function):
            return set() if control.id in steps else rig.blocking_channels(rig.outputs_of(control), held)
        if chaser := rig.chaser_of(control):
            cues = dict(enumerate(chaser.cues, 1))
            left, reached = (cues.get(int(each["step"] or 0)) for each in (before, state))
            if not (left and reached and left.waits and before["step"] != state["step"]):
                return set()  # It was started, which its chaser shows, or it went on by itself.
            return rig.blocking_channels(rig.outputs_of(rig.functions.get(reached.function, chaser)), held)
        outputs = rig.outputs_of(control)
        if control.monitors and self._may_have_followed(outputs, state):
            return set()
        if control.type != "Slider" or state["value"]:
            return rig.blocking_channels(outputs, held)
        # A fader that is pulled down must not uncover what a scene still plays.
        lit = {at for at in outputs.highest if held.get(at)}
        return lit.difference(*(unit.addresses for unit in rig.touched(lit) if isinstance(unit.driver, Hazard)))

    def _may_have_followed(self, slider: DrivenOutputs, state: State) -> bool:
        others = (each for each in self._lighting() if each.type != "Slider")
        return (
            time.monotonic() < self._written_at + _SHOWS_WITHIN
            or state["value"] in (0, *map(self._memory.held.get, slider.highest))
            or any(self._reporter.rig.outputs_of(each).highest.keys() & slider.highest.keys() for each in others)
        )

    def _lighting(self) -> list[Function | Widget]:
        """Return what plays, with what is about to and what is still fading out."""
        controls = self._reporter.rig.controls
        return self._reporter.active + [controls[key] for key in (*self._asked, *self._fading_out) if key in controls]

    def _idle(self) -> Iterator[int]:
        rig, desk, held = self._reporter.rig, self._desk, self._memory.held
        # Other channels, such as a colour wheel, would not stay where they are.
        zeros = {at for at, value in held.items() if not value and desk.types.get(at, "").startswith(INTENSITY)}
        lighting = self._lighting() if zeros else []
        if any(not each.in_file or (each.opaque and isinstance(each, Function)) for each in lighting):
            return
        busy = {at for each in lighting for at, value in rig.outputs_of(each).highest.items() if value}
        busy = busy.union(rig.audio_driven, *(job.changes for job in desk.jobs))
        for unit in rig.touched(zeros):
            light, key = unit.driver, unit.device.key
            if not isinstance(light, Light) or unit.head or key in rig.faults or not busy.isdisjoint(unit.addresses):
                continue
            if light.state(desk.values, self._memory.looks.get(key))["on"] is False:
                yield from (unit.addresses & zeros) | (light.strobing(desk.values) & held.keys())
