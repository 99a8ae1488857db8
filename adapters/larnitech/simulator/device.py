"""One simulated device, as its handler sees it."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from adapters.larnitech.simulator.state import Devices, Status

FollowUp = Coroutine[Any, Any, None] | None


class NotAcknowledged(Exception):
    """The write is answered without `success`."""


class InvalidParameter(Exception):
    """The write is answered with error 9."""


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
