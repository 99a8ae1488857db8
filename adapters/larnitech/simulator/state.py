"""The simulated controller's devices: their statuses, and what goes on in them over time."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

from adapters.larnitech.simulator.sample_homes import Record
from hub.tasks import Tasks

Status = dict[str, Any]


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
