"""From a frame to messages. Only numbers and fixed words ever enter one: QLC+ takes any other word for widget 0."""

import asyncio
import time
from collections.abc import Mapping, Sequence

from adapters.qlc.commands import frames
from adapters.qlc.commands.output import Output
from adapters.qlc.files.workspace import Function, Widget
from adapters.qlc.fixtures.entities import Unit
from adapters.qlc.fixtures.faders import Values
from adapters.qlc.fixtures.lights import Light
from adapters.qlc.live.controls import GRAND_MASTER
from adapters.qlc.live.reach import Reaches
from adapters.qlc.live.session import TICK, Session
from adapters.qlc.protocol.websocket import API
from hub.adapter import Link
from hub.errors import Rejected
from hub.model import State

_PAUSE_AND_STOP_SWAPPED = "1"


class Sender:
    def __init__(self, session: Session, link: Link, reaches: Reaches) -> None:
        self._session, self._link, self._reaches = session, link, reaches
        self._desk, self._memory = session.desk, session.memory
        self.output = Output(session, reaches)
        self._covered: dict[str, dict[int, tuple[int, bool]]] = {}
        """For each flashing light, what its channels read before and whether the hub held them."""

    async def send(self, frame: frames.Frame) -> None:
        rig = self._session.rig
        if frame.on in rig.units:
            if fault := rig.faults.get(frame.on):
                raise Rejected(fault)
            await self._to_unit(rig.units[frame.on], frame)
        elif frame.on in rig.controls:
            await self._to_control(rig.controls[frame.on], frame)
        elif (
            isinstance(frame, frames.Slide) and frame.on == GRAND_MASTER.key and self._session.program.has_grand_master
        ):
            await self._desk.send({}, [f"GM_VALUE|{frame.value}"])
        else:
            raise Rejected("QLC+ no longer has it.")

    async def _to_unit(self, unit: Unit, frame: frames.Frame) -> None:
        match frame:
            case frames.Show():
                await self.output.write(self._channels(unit, frame.state, remember=True))
            case frames.Darken():
                await self.output.write(self.darken(unit))
            case frames.Release():
                await self._desk.send(dict.fromkeys(self._session.rig.share_of(unit, self._memory.held)))
            case frames.Flash():
                channels = self._channels(unit, frame.state, remember=False)
                covered = {} if frame.first else self._covered.get(frame.on, {})
                now = {at: (self._desk.expected[at], at in self._memory.held) for at in channels}
                self._covered[frame.on] = now | covered
                await self.output.write(channels)
            case frames.Restore():
                await self._restore(self._covered.pop(frame.on, {}))

    def darken(self, unit: Unit) -> Values:
        if unit.driver:
            return self._channels(unit, {"on": False}, remember=True)
        return self._desk.dark(unit.addresses)

    def _channels(self, unit: Unit, state: State, remember: bool) -> Values:
        if not isinstance(unit.driver, Light):
            return unit.driver.write(state) if unit.driver else {}
        channels, look = unit.driver.write(state, self._desk.expected, self._memory.looks.get(unit.device.key))
        if remember:
            self._memory.looks[unit.device.key] = look
        return channels

    async def _restore(self, covered: Mapping[int, tuple[int, bool]]) -> None:
        session, values = self._session, self._desk.values
        await self._desk.send({at: value if held else None for at, (value, held) in covered.items()})
        if released := {at: value for at, (value, held) in covered.items() if value and not held}:
            # What no function gives back was the operator's override, or a shutter that a stopped scene left open.
            await asyncio.sleep(2 * TICK)
            await self._desk.send({})
            lost = (at for at, value in released.items() if values.get(at) != value)
            await self._desk.send(
                {at: released[at] for at in lost if not session.rig.is_changing(at, session.reporter.running)}
            )

    async def _to_control(self, control: Function | Widget, frame: frames.Frame) -> None:
        match frame:
            case frames.Play() if isinstance(control, Function):
                await self._drive(control, [f"{API}setFunctionStatus|{control.id}|{frame.running:d}"], frame.running)
            case frames.Play() if isinstance(control, Widget):
                # Its two buttons each do something else while it plays, depending on their layout.
                word = "PLAY" if frame.running or control.action == _PAUSE_AND_STOP_SWAPPED else "STOP"
                moves = await self._now(control, "running") != frame.running
                await self._drive(control, [f"{control.id}|{word}"] if moves else [], frame.running)
            case frames.Push() if isinstance(control, Widget):
                await self._push(control, frame.state)
            case frames.Slide():
                await self._drive(control, [f"{control.id}|{frame.value}"], frame.value > 0)
            case frames.Cue():
                await self._drive(control, [f"{control.id}|{frame.word}"], True)

    async def _push(self, button: Widget, wanted: bool | None) -> None:
        pressed = bool(await self._now(button, "on"))
        goal = not pressed if wanted is None else wanted
        if goal == pressed:
            values = []
        elif button.action == "Flash" or self._session.program.version >= (5,):
            values = [255 * goal]  # In QLC+ 5 a toggle turns over on any value.
        elif button.in_file:
            values = [255]
        else:
            # It may toggle or flash. A release does nothing to a toggle.
            values = [255, 0] if wanted is not True else [255]
        await self._drive(button, [f"{button.id}|{value}" for value in values], goal)

    async def _now(self, widget: Widget, field: str) -> object:
        await self._desk.send({})
        entity = self._link.entity(widget.key)
        return entity and entity.state.get(field)

    async def _drive(self, control: Function | Widget, messages: Sequence[str], starts: bool) -> None:
        blocking = self._reaches.in_the_way(control) if starts else ()
        if starts:
            functions = (control.id,) if isinstance(control, Function) else control.children
            self._session.starting |= dict.fromkeys(functions, time.monotonic())
        await self._desk.send(dict.fromkeys(blocking), messages)
