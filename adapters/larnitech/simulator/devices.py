"""The simulated controller's devices: their statuses, and what goes on in them over time."""

import asyncio
import copy
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Iterable
from typing import Any

from adapters.larnitech.simulator.sample_homes import Record
from hub.tasks import Tasks

Status = dict[str, Any]
FollowUp = Coroutine[Any, Any, None] | None


class NotAcknowledged(Exception):
    """The write is answered without `success`."""


class InvalidParameter(Exception):
    """The write is answered with error 9."""


class Devices(ABC):
    """The records, and the switches for their quirks."""

    def __init__(self, records: Iterable[Record], travel: float) -> None:
        self.records: dict[str, Record] = {record["addr"]: {"status": {}} | copy.deepcopy(record) for record in records}
        self.travel = travel
        """Seconds for a gate or a blind to arrive."""
        self.pulse: float | None = None
        """Seconds after which a released lock shuts again. None for one that latches."""
        self.rethink = 0.3
        """Seconds after a write at which the controller overrides it, where it does."""
        self.schemes: dict[str, dict[str, Status]] = {}
        """What each scheme or script does to other devices when it goes on."""
        self.fixed_fans: set[str] = set()
        """fancoil-fan-reverts: the fancoils whose speed returns to 100."""
        self.silent: set[str] = set()
        """no-event-after-write: the devices that change without an event."""
        self.interrupted: dict[str, list[Status]] = {}
        """By speaker, the sources that wait under the one that plays."""
        self.tasks = Tasks()
        self._ignoring: set[str] = set()

    @abstractmethod
    def announce(self, addr: str, news: Status) -> None:
        """Send the event."""

    def status(self, addr: str) -> Status:
        status: Status = self.records[addr]["status"]
        return status

    def push(self, addr: str, status: Status) -> None:
        """Change a device from outside, and send exactly these keys as the event."""
        stored = self.status(addr)
        if stored.get("state") == "undefined" or status.get("state") == "undefined":
            stored.clear()
        if "state" in status:
            stored.pop("malfunction", None)
        stored.update(status)
        if addr not in self.silent:
            self.announce(addr, status)

    def ignore(self, addr: str, ignoring: bool = True) -> None:
        """ack-means-nothing: acknowledge writes to it, and do nothing."""
        (self._ignoring.add if ignoring else self._ignoring.discard)(addr)

    @abstractmethod
    def write(self, addr: str, status: Status) -> bool:
        """Carry out a write, and say whether the device takes any."""


class SimulatedDevice:
    """What a handler may read and change of its device."""

    def __init__(self, devices: Devices, addr: str) -> None:
        self.devices, self.addr = devices, addr
        self.record, self.status = devices.records[addr], devices.status(addr)

    def change(self, wanted: Status) -> None:
        """partial-events: only what differs is announced."""
        if news := {key: value for key, value in wanted.items() if self.status.get(key) != value}:
            self.devices.push(self.addr, news)

    def drop(self, *keys: str) -> None:
        """vanishing-keys: no event tells."""
        for key in keys:
            self.status.pop(key, None)

    async def later(self, wanted: Status, seconds: float | None = None) -> None:
        await asyncio.sleep(self.devices.rethink if seconds is None else seconds)
        self.change(wanted)

    def switched(self, write: Status) -> Status:
        return {"state": write["state"]} if write.get("state") in ("on", "off") else {}

    def stored(self, write: Status, *keys: str) -> Status:
        """percent-snap, for the keys that this device has."""
        return {key: round(int(value * 2.5 + 0.5) * 0.4, 1) for key, value in self.taken(write, *keys).items()}

    def taken(self, write: Status, *keys: str) -> Status:
        """ack-means-nothing: a key that the status lacks is dropped."""
        return {key: write[key] for key in keys if key in write and key in self.status}
