"""From a frame to messages. Only numbers and fixed words ever enter one: QLC+ takes any other word for widget 0."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from adapters.qlc.commands import plan_steps
from adapters.qlc.commands.channel_output import ChannelOutput
from adapters.qlc.files.workspace import Function, Widget
from adapters.qlc.fixtures.channel_levels import Values
from adapters.qlc.fixtures.entities import Unit
from adapters.qlc.live.affected_entities import AffectedEntities
from adapters.qlc.live.control_entities import GRAND_MASTER, PAD_SIZE
from adapters.qlc.live.session import TICK, Session
from adapters.qlc.protocol.websocket import API
from hub.errors import Offline, Rejected
from hub.model import State

_PAUSE_AND_STOP_SWAPPED = "1"
_WAITS = (TICK, TICK, 2 * TICK, 4 * TICK, 12 * TICK)
_DESIGN_MODE = "It moved, but its output did not. QLC+ may be in design mode, or a submaster may be down."


class Sender:
    """Sends frames, and says so where what QLC+ reads back is not what leaves it."""

    def __init__(self, session: Session, affected: AffectedEntities) -> None:
        self._session, self._affected = session, affected
        self._desk, self._memory, self._reporter = session.desk, session.memory, session.reporter
        self.output = ChannelOutput(session)
        self._covered: dict[str, dict[int, tuple[int, bool]]] = {}
        """For each flashing light, what its channels read before and whether the hub held them."""

    async def send(self, frame: plan_steps.Frame) -> str | None:
        """Return why it may not have had its effect, if there is a reason to think so."""
        rig, program = self._session.rig, self._session.program
        if frame.on in rig.units:
            if fault := rig.faults.get(frame.on):
                raise Rejected(fault)
            return await self._to_unit(rig.units[frame.on], frame)
        if frame.on in rig.controls:
            return await self._to_control(rig.controls[frame.on], frame)
        if not (isinstance(frame, plan_steps.Slide) and frame.on == GRAND_MASTER.key and program.has_grand_master):
            raise Rejected("QLC+ no longer has it.")
        await self._desk.send({}, [message := f"GM_VALUE|{frame.value}"])
        self._reporter.pushed(message)  # QLC+ pushes nothing if it was there already.
        return None

    async def _to_unit(self, unit: Unit, frame: plan_steps.Frame) -> str | None:
        match frame:
            case plan_steps.Show(state=state):
                await self.output.write(channels := self.channels_for(unit, state))
                doubt = self._reporter.blackout_reason if state.get("on") else unit.unstoppable
                doubt = doubt or unit.overridden(state, self._desk.expected)
                return f"Its channels are set, but {doubt}" if doubt else unit.fixture.interference(channels)
            case plan_steps.Release():
                held = self._session.rig.held_by(unit, self._memory.held)
                await self._desk.send(dict.fromkeys(held) if frame.channels is None else frame.channels)
            case plan_steps.Flash():
                channels = self.channels_for(unit, frame.state, remember=False)
                covered = {} if frame.first else self._covered.get(frame.on, {})
                now = {at: (self._desk.expected[at], at in self._memory.held) for at in channels}
                self._covered[frame.on] = now | covered
                await self.output.write(channels)
            case plan_steps.Restore():
                await self._restore(self._covered.pop(frame.on, {}))
        return None

    def channels_for(self, unit: Unit, state: State, remember: bool = True) -> Values:
        if not unit.driver:
            return self._desk.dark(unit.addresses)
        channels, look = unit.write(state, self._desk.expected, self._memory.looks.get(unit.device.key))
        if remember and look:
            self._memory.looks[unit.device.key] = look
        return channels

    async def _restore(self, covered: Mapping[int, tuple[int, bool]]) -> None:
        rig, values = self._session.rig, self._desk.values
        await self._desk.send({at: value if held else None for at, (value, held) in covered.items()})
        if released := {at: value for at, (value, held) in covered.items() if value and not held}:
            # What no function gives back was the operator's override, or a shutter that a stopped scene left open.
            await asyncio.sleep(2 * TICK)
            await self._desk.send({})
            lost = (at for at, value in released.items() if values.get(at) != value)
            await self._desk.send({at: released[at] for at in lost if not rig.is_changing(at, self._reporter.running)})

    async def _to_control(self, control: Function | Widget, frame: plan_steps.Frame) -> str | None:
        if isinstance(control, Function):
            running = isinstance(frame, plan_steps.Play) and frame.running
            await self._drive(control, [f"{API}setFunctionStatus|{control.id}|{running:d}"], running)
            return None
        match frame:
            case plan_steps.Play():
                moves = await self._now(control, "running") != frame.running
                await self._drive(control, [_play(control, frame.running)] if moves else [], frame.running)
            case plan_steps.Push():
                await self._push(control, frame.state)
            case plan_steps.Slide() if control.type == "SpeedDial":
                await self._send_unpolled(control, f"SPEED_TIME|{frame.value}")
            case plan_steps.Slide():
                return await self._slide(control, frame.value)
            case plan_steps.Point():
                x, y = (percent / 100 * PAD_SIZE for percent in (frame.pan, frame.tilt))
                await self._send_unpolled(control, f"XYPAD|{x:.4f}|{y:.4f}")
            case plan_steps.Advance():
                await self._drive(control, [f"{control.id}|{'NEXT' if frame.forward else 'PREV'}"], True)
            case plan_steps.GoTo():
                await self._go_to(control, frame.step)
        return None

    async def _send_unpolled(self, widget: Widget, message: str) -> None:
        """QLC+ 5 pushes nothing for a widget that has the same id as a page, so then the console is read again."""
        before = self._reporter.states[widget.key]
        await self._drive(widget, [f"{widget.id}|{message}"], True)
        if self._reporter.states.get(widget.key) == before:
            with suppress(Offline):
                await self._session.read_console()

    async def _slide(self, slider: Widget, value: int) -> str | None:
        """In design mode QLC+ 4 moves a slider and drives nothing. No message tells the mode, so watch the output."""
        session, driven = self._session, self._session.rig.outputs_of(slider).highest
        before = {at: self._desk.values.get(at, 0) for at in driven if at not in self._memory.held}
        await self._drive(slider, [f"{slider.id}|{value}"], value > 0)

        def shows() -> bool:
            if slider.children:
                return not self._reporter.running.isdisjoint(slider.children)
            now = {at: self._desk.values.get(at, 0) for at in driven}
            return any(level >= value or level != before.get(at, 0) for at, level in now.items())

        if session.program.is_qml or not (value and driven):
            return None
        await asyncio.sleep(TICK)  # A value that was just released is still in the output.
        return None if await self._until(shows) else _DESIGN_MODE

    async def _go_to(self, cue_list: Widget, step: int) -> None:
        """Where `STEP` only selects, a running list is stopped and played from there, with its light held meanwhile."""
        session, select = self._session, f"{cue_list.id}|STEP|{step - 1}"
        if session.program.plays_selected_cue:
            return await self._drive(cue_list, [select], True)

        def running() -> bool:
            widget = self._reporter.states.get(cue_list.key, {})
            return bool(widget.get("running")) or not self._reporter.running.isdisjoint(cue_list.children)

        await self._desk.send({})
        if not running():
            return await self._drive(cue_list, [select, _play(cue_list, True)], True)
        driven = self._desk.dark(session.rig.outputs_of(cue_list).highest.keys() - self._memory.held.keys())
        lit = {at: value for at in driven if (value := self._desk.values[at])}
        await self._desk.send(lit, [_play(cue_list, False)])
        try:
            if not await self._until(lambda: not running()):
                raise Rejected("Its cue list did not stop, so it could not be played from another cue.")
            await self._drive(cue_list, [select, _play(cue_list, True)], True, keep=lit)
            await self._until(running)
            await asyncio.sleep(TICK)
        finally:
            self._desk.queue({at: None for at, value in lit.items() if self._desk.expected.get(at) == value})

    async def _until(self, test: Callable[[], bool]) -> bool:
        for wait in _WAITS:
            await self._desk.send({})
            if test():
                return True
            await asyncio.sleep(wait)
        return False

    async def _push(self, button: Widget, wanted: bool | None) -> None:
        pressed = bool(await self._now(button, "on"))
        goal = not pressed if wanted is None else wanted
        if goal == pressed:
            values = []
        elif button.action == "Flash" or self._session.program.is_qml:
            values = [255 * goal]  # In QLC+ 5 a toggle turns over on any value.
        else:
            # One that is not in the file may toggle or flash. A release does nothing to a toggle.
            values = [255] if button.in_file or wanted else [255, 0]
        await self._drive(button, [f"{button.id}|{value}" for value in values], goal)

    async def _now(self, widget: Widget, field: str) -> object:
        await self._desk.send({})
        return self._reporter.states.get(widget.key, {}).get(field)

    async def _drive(
        self, control: Function | Widget, messages: Sequence[str], starts: bool, keep: Iterable[int] = ()
    ) -> None:
        blocking = self._affected.blocking_channels(control).difference(keep) if starts else ()
        if starts or control.type == "Slider":
            started = () if isinstance(control, Function) else control.children
            self._session.release.note_asked([control.key, *(f"function-{id}" for id in started)])
        await self._desk.send(dict.fromkeys(blocking), messages)


def _play(cue_list: Widget, running: bool) -> str:
    """Its two buttons each do something else while it plays, depending on their layout."""
    return f"{cue_list.id}|{'PLAY' if running or cue_list.action == _PAUSE_AND_STOP_SWAPPED else 'STOP'}"
