"""Writes channels, and makes sure that they reach the output.

Once QLC+ has loaded a second workspace, its Simple Desk takes values and reads them back, but may be cut off from the
output. Nothing announces that. So a write is checked, unless a value that passed the check still stands.
"""

import asyncio
from functools import partial

from adapters.qlc.files.workspace import UNIVERSE
from adapters.qlc.live.session import TICK, Session
from adapters.qlc.protocol.simple_desk import Changes
from adapters.qlc.protocol.websocket import API
from hub.errors import Offline, Rejected, Unanswered

_WAITS = (TICK, TICK, 4 * TICK, 12 * TICK)


class ChannelOutput:
    """Every held value is written through this, and the first on each universe is checked."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._desk, self._memory = session.desk, session.memory
        self._checks: dict[int, asyncio.Task[None]] = {}

    async def write(self, changes: Changes) -> None:
        """Return once the values are held and read back, or raise `ControllerError`."""
        values, verified = self._desk.values, self._memory.verified
        doubtful = {
            address // UNIVERSE: (address, values.get(address, 0), value)
            for address, value in changes.items()
            if address // UNIVERSE not in verified and value is not None and value != values.get(address, 0)
        }
        await self._desk.send(changes)
        for universe, channel in doubtful.items():
            # Lights that are set together share one check.
            if universe not in verified:
                if universe not in self._checks:
                    self._checks[universe] = check = self._session.tasks.spawn(self._verify(universe, *channel))
                    check.add_done_callback(partial(self._checks.pop, universe))
                await asyncio.wait([check := self._checks[universe]])
                if check.cancelled():
                    raise Unanswered("The connection to QLC+ was lost.")
                check.result()

    async def _verify(self, universe: int, address: int, before: int, sent: int) -> None:
        try:
            if await self._arrives(address, before, sent):
                return
            if await self._reconnect(universe) and await self._arrives(address, before, sent):
                return
            await self._desk.send(dict.fromkeys(self._held(universe)))
        except Offline as error:
            raise Unanswered(str(error)) from None
        raise Rejected(
            f"Since QLC+ loaded a workspace, its Simple Desk does not reach universe {universe + 1}. "
            "Reset that universe in the Simple Desk, or restart QLC+."
        )

    async def _arrives(self, address: int, before: int, sent: int) -> bool:
        for wait in _WAITS:
            await asyncio.sleep(wait)
            reading, now = await self._desk.probe(address), self._memory.held.get(address)
            if reading is None or now is None or now == before:
                return True  # Another write has taken the channel, and answers for it.
            # A fade may have moved on meanwhile, with the output a tick behind it.
            if reading != before and min(sent, now) <= reading <= max(sent, now):
                self._memory.verify(address // UNIVERSE)
                return True
        return False

    async def _reconnect(self, universe: int) -> bool:
        """Reset the universe on the desk. Before 4.14 that works only for the one that the desk shows."""
        if self._session.program.version < (4, 14) and await self._session.pages.shown_universe() != universe:
            return False
        if await self._would_lose_values(universe):
            return False
        held = self._held(universe)
        await self._desk.send({}, [f"{API}sdResetUniverse|{universe + 1}"])
        await self._desk.send(held)
        return True

    async def _would_lose_values(self, universe: int) -> bool:
        """A reset zeroes what nothing drives: an operator's faders, and heads that a stopped scene left aimed."""
        span = range(universe * UNIVERSE, (universe + 1) * UNIVERSE)
        await self._desk.send({}, read=span)
        kept = set(self._memory.held).union(*(each.highest for each in self._session.release.playing()))
        return any(self._desk.values.get(address) for address in span if address not in kept)

    def _held(self, universe: int) -> dict[int, int]:
        return {address: value for address, value in self._memory.held.items() if address // UNIVERSE == universe}
