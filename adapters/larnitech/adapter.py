"""The adapter: connects to a controller, keeps its devices current, and plans writes."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from adapters.larnitech.device import ADDRESS
from adapters.larnitech.device_requests import Client
from adapters.larnitech.frames import DETAILED, entries, error_text
from adapters.larnitech.operations import OPERATIONS
from adapters.larnitech.project_file import PROJECT_WAIT, read_project
from adapters.larnitech.settings import LarnitechSettings
from adapters.larnitech.websocket import connected
from hub.adapter import Anonymiser, Recording
from hub.errors import Offline, Refused
from hub.model import Entity, Intent
from hub.writes import Step, Write

SNAPSHOT_GAP = 1.0
PROJECT_RETRY = 3600.0


class LarnitechAdapter(Client):
    """One Larnitech controller, through API2."""

    settings_model = LarnitechSettings
    operations = OPERATIONS
    docs = files(__package__) / "docs"
    identifying_details = frozenset({"hr"})  # An M-Bus meter's header starts with its serial number.
    _project_due = 0.0

    async def run(self) -> None:
        self._site.paused = self._paused
        mirror = self._mirror
        mirror.live = False
        async with (
            connected(self.settings, mirror.on_event, mirror.on_damage) as connection,
            asyncio.TaskGroup() as tasks,
        ):
            self._connection = connection
            tasks.create_task(connection.until_lost())
            await connection.authorize(self.settings.key.get_secret_value())
            await self._synchronise()
            tasks.create_task(self._keep_alive())
            await self._keep_current()

    def plan(self, entity: Entity, intent: Intent) -> Write:
        widget = self.widget(entity.device.key)
        if not widget.row.write:
            raise Refused(f"{entity.name} is read-only.")
        return widget.row.write(widget, intent)

    def preset_level(self, entity: Entity, brightness: float) -> Sequence[Step]:
        widget = self.widget(entity.device.key)
        if widget.record.get("type") == "virtual" or "level" not in widget.status:  # A script may take it for "on".
            return ()
        return (Step({"addr": widget.addr, "status": {"state": "off", "level": brightness}}),)

    def relations(self, key: str) -> Mapping[str, Sequence[str]]:
        record = self.details(key)
        wired = {"linked": [entry["addr"] for entry in entries({"devices": record.get("linked")})]}
        wired |= {name: ADDRESS.findall(str(record.get(name))) for name in ("door", "cameras")}
        return {name: [self.link.entity_id(addr.replace(":", "-")) for addr in addrs] for name, addrs in wired.items()}

    @classmethod
    def simulate(cls, folder: Path) -> AbstractAsyncContextManager[Mapping[str, Any]]:
        from adapters.larnitech.simulator.demo import demo_house

        return demo_house()

    @classmethod
    async def capture(cls, settings: LarnitechSettings, seconds: float, anonymiser: Anonymiser) -> Recording:
        from adapters.larnitech.capture import record

        return await record(settings, seconds, anonymiser)

    @classmethod
    def replay(cls, recording: Recording) -> AbstractAsyncContextManager[Mapping[str, Any]]:
        from adapters.larnitech.capture import replay

        return replay(recording)

    async def _synchronise(self) -> None:
        """Subscribe before the snapshot, so that no change falls between them."""
        await self._read_project()
        if said := error_text(await self._request({"request": "status-subscribe", **DETAILED})):
            raise Offline(f"it refused to send events: {said}")
        await self._take_snapshot()

    async def _read_project(self) -> None:
        """It is optional. A controller that hangs or hangs up when asked is not asked again for a good while."""
        if (now := asyncio.get_running_loop().time()) >= self._project_due:
            self._project_due = now + PROJECT_RETRY
            reply = await self._request({"request": "logic-get"}, within=min(PROJECT_WAIT, self.settings.timeout))
            self._project_due = 0
            if (project := await asyncio.to_thread(read_project, reply)) is not None:
                self._site.project = project

    async def _take_snapshot(self) -> None:
        self._mirror.expect_snapshot()
        reply = await self._request({"request": "get-devices", **DETAILED}, self._mirror.on_snapshot)
        if not self._mirror.live:
            raise Offline(f"it sent no devices: {error_text(reply) or 'the list was empty'}")

    async def _keep_alive(self) -> None:
        """idle-close: it drops a client that asks nothing. The reply's timeout is also the test of life."""
        while True:
            await asyncio.sleep(self.settings.tested_every)
            await self._read(next(iter(self._mirror.widgets)))

    async def _keep_current(self) -> None:
        """No event announces a new, renamed or removed device, nor a key that has vanished."""
        mirror, clock = self._mirror, asyncio.get_running_loop().time
        taken, gap = clock(), SNAPSHOT_GAP
        while True:
            mirror.needs_reading.clear()
            due = taken + (min(gap, self.settings.resync) if mirror.incomplete else self.settings.resync)
            if (started := clock()) >= due:
                known = set(mirror.widgets)
                await self._take_snapshot()
                if mirror.widgets.keys() - known:
                    await self._synchronise()  # The subscription may not cover what was added since.
                taken = clock()
                gap = max(SNAPSHOT_GAP, 10 * (taken - started))  # Writes wait while a snapshot is on its way.
            elif mirror.to_reread:
                await self._read(mirror.to_reread.pop())
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(due):
                        await mirror.needs_reading.wait()
