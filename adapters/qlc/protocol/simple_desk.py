"""The Simple Desk: channel values as last read, and the queue of what is to be sent."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from adapters.qlc.files.channel_roles import INTENSITY
from adapters.qlc.files.workspace import UNIVERSE
from adapters.qlc.protocol.websocket import API
from hub.errors import ControllerError, Offline, Rejected

Changes = Mapping[int, int | None]
"""New values by address. None releases the channel."""
_MAX_JOBS = 10_000


@dataclass(slots=True)
class Job:
    """What one caller wants sent or read in the next exchange."""

    changes: Changes
    messages: Sequence[str]
    read: range
    done: asyncio.Future[ControllerError | None]
    probe: int | None = None
    """A held address whose real output is wanted. The answer is left in `reading`."""
    reading: int | None = None

    @property
    def last_address(self) -> int:
        return max(max(self.changes, default=0), self.read.stop - 1)

    def finish(self, error: ControllerError | None = None) -> None:
        if not self.done.done():  # Whoever waited may have been cancelled.
            self.done.set_result(error)


class SimpleDesk:
    """Does no I/O: the session takes its jobs in order, and gives it the replies."""

    def __init__(self) -> None:
        self.values: dict[int, int] = {}
        self.types: dict[int, str] = {}
        self.overridden: dict[int, bool] = {}
        """Only QLC+ from 4.14.4 tells."""
        self.expected: dict[int, int] = {}
        """The values once the queue has been sent. Each write builds on these."""
        self.jobs: list[Job] = []
        self.open = False
        self._replies: dict[range, str] = {}
        self._wake = asyncio.Event()

    def queue(self, changes: Changes, messages: Sequence[str] = (), read: range = range(0)) -> Job:
        if not self.open:
            raise Offline("QLC+ is not connected.")
        if len(self.jobs) >= _MAX_JOBS:
            raise Rejected(f"{_MAX_JOBS} writes to QLC+ are already waiting. Send fewer.")
        self.jobs.append(job := Job(changes, messages, read, asyncio.get_running_loop().create_future()))
        self._expect(changes)
        self._wake.set()
        return job

    async def send(self, changes: Changes, messages: Sequence[str] = (), read: range = range(0)) -> None:
        """Return once QLC+ has taken it and everything has been read again."""
        if error := await self.queue(changes, messages, read).done:
            raise error

    async def probe(self, address: int) -> int | None:
        """Return what QLC+ really outputs on a channel that is held, or None if it is held no longer."""
        job = self.queue({})
        job.probe = address
        if error := await job.done:
            raise error
        return job.reading

    def wake(self) -> None:
        self._wake.set()

    async def wait(self, timeout: float) -> None:
        """Wait for work, but no longer than until the next poll."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._wake.wait()

    def take(self) -> list[Job]:
        self._wake.clear()
        jobs, self.jobs = self.jobs, []
        return jobs

    def drop(self, error: ControllerError) -> None:
        for job in self.take():
            job.finish(error)

    def forget(self) -> None:
        self.values, self.types, self.overridden, self._replies = {}, {}, {}, {}

    def absorb(self, spans: Sequence[range], replies: Sequence[str]) -> tuple[list[int], bool]:
        """Take in channel replies. Return the addresses whose value changed, and whether any type did."""
        changed, repatched = list[int](), False
        for span, reply in zip(spans, replies, strict=True):
            if self._replies.get(span) == reply:
                continue
            parts = reply.split("|")
            width, rest = divmod(len(parts), len(span))
            if rest or width not in (3, 4) or not "".join(parts[1::width]).isdecimal():
                raise Offline("it answered a request for channel values with something else")
            for address, value, type in zip(span, map(int, parts[1::width]), parts[2::width], strict=True):
                if self.values.get(address) != value:
                    self.values[address] = value
                    changed.append(address)
                repatched |= self.types.get(address, type) != type
                self.types[address] = type
            if width == 4:
                self.overridden |= {address: flag == "1" for address, flag in zip(span, parts[3::4], strict=True)}
        self._replies = dict(zip(spans, replies, strict=True))
        return changed, repatched

    def dark(self, addresses: Iterable[int]) -> dict[int, int]:
        """Return zeros for those that QLC+ takes for intensities, for want of a definition."""
        return {address: 0 for address in addresses if self.types.get(address, "").startswith(INTENSITY)}

    def settle(self) -> None:
        self.expected = dict(self.values)
        for job in self.jobs:
            self._expect(job.changes)

    def _expect(self, changes: Changes) -> None:
        self.expected |= {address: value for address, value in changes.items() if value is not None}


def spans_of(addresses: Iterable[int], universes: int) -> list[range]:
    """Return one span for each universe. Never one that QLC+ lacks: reading that freezes it."""
    by_universe: dict[int, list[int]] = {}
    for address in addresses:
        by_universe.setdefault(address // UNIVERSE, []).append(address)
    return [range(min(some), max(some) + 1) for universe, some in sorted(by_universe.items()) if universe < universes]


def read_message(span: range) -> str:
    return f"{API}getChannelsValues|{span.start // UNIVERSE + 1}|{span.start % UNIVERSE + 1}|{len(span)}"


def write_message(address: int, value: int | None) -> str:
    return f"{API}sdResetChannel|{address + 1}" if value is None else f"CH|{address + 1}|{value}"


def probe_messages(address: int, value: int) -> tuple[str, ...]:
    """A read gives the override if there is one. So lift it, read, and put it back before the next tick."""
    return write_message(address, None), read_message(range(address, address + 1)), write_message(address, value)
