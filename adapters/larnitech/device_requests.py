"""One controller's devices, read and written. The adapter keeps them current, and operations work on them."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from adapters.larnitech.device import Site, Widget
from adapters.larnitech.frames import DETAILED, Message, entries, error_text
from adapters.larnitech.mirror import Mirror
from adapters.larnitech.settings import LarnitechSettings
from adapters.larnitech.websocket import Connection, Handler
from hub.access import Caller
from hub.adapter import Adapter, Documents, Link
from hub.errors import Offline, Refused, Rejected, StoreError, Unanswered


class Client(Adapter[LarnitechSettings]):
    """The requests that concern one device. Each is sent once, and fails with `Offline` while there is no socket."""

    def __init__(self, settings: LarnitechSettings, link: Link) -> None:
        super().__init__(settings, link)
        self._site = Site(link.home.temperature_unit, settings.motion_threshold)
        self._mirror = Mirror(link, self._site)
        self._connection: Connection | None = None

    @cached_property
    def _paused(self) -> Documents[str]:
        return self.link.documents(f"larnitech.{self.link.name}.paused", str)

    async def send(self, frame: Any, caller: Caller) -> None:
        addr, status = frame["addr"], frame["status"]
        reply = await self._request({"request": "status-set", "addr": addr, "status": status})
        if said := error_text(reply):
            raise Rejected(f"The controller refused it: {said}.")
        if not any(entry["addr"] == addr and entry.get("success") is True for entry in entries(reply)):
            if "damaged" in reply:
                raise Unanswered("its answer could not be read")
            raise Rejected("The controller did not accept it. It answers so for a device that cannot be written to.")
        with suppress(StoreError):  # The store reports its own fault, and the rest of the write must still go out.
            if "remember" in frame:
                await self._paused.put(addr, frame["remember"])
            elif addr in self._paused and ("automation" in status or status.get("state") == "on"):
                await self._paused.delete(addr)

    async def refresh(self, key: str) -> None:
        await self._read(key.replace("-", ":"))

    def details(self, key: str) -> Mapping[str, Any]:
        widget = self._mirror.widgets.get(key.replace("-", ":"))
        return widget.details() if widget else {}

    def widget(self, key: str) -> Widget:
        if not (widget := self._mirror.widgets.get(key.replace("-", ":"))):
            raise Refused(f"{self.link.name} has not described {self.link.entity_id(key)}. Is it online?")
        return widget

    async def _request(self, body: Message, apply: Handler | None = None, within: float | None = None) -> Message:
        if not self._connection:
            raise Offline("it is not connected")
        return await self._connection.request(body, apply, within)

    async def _read(self, addr: str) -> None:
        await self._request({"request": "status-get", "addr": addr, **DETAILED}, self._mirror.on_status)
