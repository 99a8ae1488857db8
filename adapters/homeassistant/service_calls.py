"""What the adapter and its operations share: the current connection, and sending on it."""

import asyncio
from abc import ABC
from contextlib import suppress
from typing import Any

from adapters.homeassistant.change_causes import Causes
from adapters.homeassistant.codes import Codes
from adapters.homeassistant.domains.locks_and_alarms import JAMMED, LOCK_ENDS
from adapters.homeassistant.entity_record import Record
from adapters.homeassistant.mirror import Mirror
from adapters.homeassistant.planning import ServiceCall
from adapters.homeassistant.settings import HomeAssistantSettings
from hub.access import Caller
from hub.adapter import Adapter, Link
from hub.errors import Offline, Rejected
from hub.model import Outcome
from hub.secrets import BLANK
from hub.writes import Verdict

LOCK_TIMEOUT = 20.0


class Client(Adapter[HomeAssistantSettings], ABC):
    """Calls services. Home Assistant's `success` says only that nothing raised an error, so it is never an outcome."""

    def __init__(self, settings: HomeAssistantSettings, link: Link) -> None:
        super().__init__(settings, link)
        self._mirror: Mirror | None = None
        self._causes = Causes()
        self._codes = Codes(link, settings.codes)

    @property
    def mirror(self) -> Mirror:
        if not (self._mirror and self._mirror.live):
            raise Offline(f"{self.link.name} is offline: {self.link.offline_reason or 'the connection has closed'}.")
        return self._mirror

    async def call(self, domain: str, service: str, data: dict[str, Any], response: bool = False) -> Any:
        body = {"domain": domain, "service": service, "service_data": data, "return_response": response}
        called = await self.mirror.connection.request("call_service", dict[str, Any], **body)
        self._causes.began(called["context"]["id"], None)
        return called.get("response")

    async def send(self, frame: ServiceCall, caller: Caller) -> Verdict | None:
        record = self.mirror.by_key.get(frame.key)
        if not (record and record.available):
            raise Rejected("It is unavailable in Home Assistant, which would ignore the command. Nothing was sent.")
        data = frame.data | {"entity_id": record.entity_id}
        code = self.settings.codes.get(self._codes.name_of(record))
        if code and record.domain in ("lock", "alarm_control_panel"):
            data["code"] = code.get_secret_value()
        if record.domain != "lock" or record.assumed:
            await self._call_on(record, frame.service, data)
            return None
        record.changed = asyncio.Event()
        await self._call_on(record, frame.service, data)
        return await self._await_lock(record, record.changed, LOCK_ENDS[frame.service])

    async def _call_on(self, record: Record, service: str, data: dict[str, Any]) -> None:
        try:
            await self.call(record.domain, service, data)
        except Rejected as error:
            # Its errors may quote what they refuse, and a code is too short to be blanked everywhere.
            secret = data.get("code") or (record.is_secret and data["value"])
            reason = str(error).replace(secret, BLANK) if secret else str(error)
            if record.now.get("code_format"):
                name = self._codes.name_of(record)
                reason = f'{reason.rstrip(".")}. Check "{name}" under `codes` for {self.link.name}.'
            raise Rejected(reason) from None

    async def _await_lock(self, record: Record, changed: asyncio.Event, ends: tuple[str, ...]) -> Verdict | None:
        """Most locks answer at once and jam later. One that was jammed before gets its time to try again."""
        mirror = self._mirror
        with suppress(TimeoutError):
            async with asyncio.timeout(LOCK_TIMEOUT):
                while mirror and mirror.live and record.available and record.now.state != ends[0]:
                    if changed.is_set() and record.now.state in (*ends, JAMMED):
                        break
                    changed.clear()
                    await changed.wait()
        return Verdict(Outcome.FAILED, "It is jammed.") if record.now.state == JAMMED else None
