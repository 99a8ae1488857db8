"""One loop owns the connection: it sends what is queued, reads everything back, and reports what changed."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from itertools import starmap

from adapters.qlc.files.workspace import NO_ID, UNIVERSE
from adapters.qlc.files.xml import BadFile, whole
from adapters.qlc.fixtures.entities import Fixture
from adapters.qlc.fixtures.loaded_files import LoadedFiles, stamp_of
from adapters.qlc.fixtures.rig import Rig
from adapters.qlc.live.channel_release import ChannelRelease
from adapters.qlc.live.control_entities import status_query
from adapters.qlc.live.held_channels import HeldChannels
from adapters.qlc.live.state_reporting import StateReporter
from adapters.qlc.protocol.inventory import LISTS, list_controls
from adapters.qlc.protocol.simple_desk import Job, SimpleDesk, probe_messages, read_message, spans_of, write_message
from adapters.qlc.protocol.web_pages import LOAD_TIMEOUT, Program, WebPages
from adapters.qlc.protocol.websocket import API, WebSocket, connected
from adapters.qlc.settings import QlcSettings
from hub.adapter import Link
from hub.errors import Offline, Rejected, Unanswered
from hub.tasks import Tasks

POLL_INTERVAL = 0.2
TICK = 0.025
"""A little more than QLC+ takes to start a function or release a channel."""
_FAST_POLLS = 4
_RESYNC_INTERVAL = 60
_CRASH_WINDOW = 10 * TICK
"""A workspace that QLC+ cannot run brings it down in its first ticks, after the upload has been acknowledged."""


class Session:
    """The connection to one QLC+. It sends jobs in order and once, and reads no universe that QLC+ is known to lack."""

    pages: WebPages
    _socket: WebSocket

    def __init__(self, settings: QlcSettings, link: Link) -> None:
        self._settings, self._link = settings, link
        self.desk = SimpleDesk()
        self.memory = HeldChannels(link)
        self.rig = Rig((), (), {})
        self.program = Program((), 0)
        self.files: LoadedFiles | None = None
        self.reporter = StateReporter(link, self.desk, self.memory)
        self.tasks = Tasks()
        self.lock = asyncio.Lock()
        """Held while anything is asked of QLC+."""
        self.release = ChannelRelease(self.desk, self.memory, self.reporter)
        self._stamp: object = None
        self._spans: list[range] = []
        self._queries: list[str] = []
        self._lists: Sequence[str] = ()
        self._patched: list[int] = []
        self._resynced_at = self._polled_at = 0.0
        self._fast_polls = 0
        """How many of the next polls come a tick apart."""

    async def run(self) -> None:
        self.pages = WebPages(self._settings)
        async with self.pages.http:
            self.program = await self.pages.program()
            async with connected(self._settings, self.program, self._pushed) as self._socket:
                try:
                    self._lists, self.reporter.grand_master = (), None
                    await self.resync()
                    self.desk.open = True
                    await self._poll()
                finally:
                    self.desk.open = False
                    self.desk.drop(Offline("The connection to QLC+ was lost before it was sent."))
                    self._link.problem("workspace", None)
                    self.memory.save_now()
                    await self.tasks.close()

    async def resync(self, reloaded: bool = False) -> None:
        """Learn everything afresh."""
        files = await self._load_files()
        lists = await self._socket.exchange(LISTS)
        controls = await list_controls(self._socket, lists, files.workspace, self.program)
        if reloaded or lists != self._lists:
            await self.read_console()
        self.program = await self.pages.program()
        if self.program.is_qml and self._settings.writes != "off":
            # QLC+ 5 keeps the overrides of a universe that is gone, and crashes on them at the next write to any other.
            gone = {at // UNIVERSE + 1 for at in self.memory.held if at // UNIVERSE >= self.program.universes}
            await self._socket.exchange(f"{API}sdResetUniverse|{number}" for number in gone)
        self._patched = _ends(files.fixtures)
        self._watch()
        before = self.desk.types
        self.desk.forget()
        self.desk.absorb(self._spans, await self._socket.exchange(map(read_message, self._spans)))
        if any(before.get(address, type) != type for address, type in self.desk.types.items()):
            self.desk.drop(Rejected("QLC+ has just been given other fixtures, so this was not sent."))
        rig = Rig(files.fixtures, controls, self.desk.types, files.workspace.audio_bars or ())
        self._queries = [status_query(control) for control in rig.controls.values()]
        statuses = await self._socket.exchange(self._queries)
        self.rig, self._lists = rig, lists
        self.memory.verified.clear()
        self._settle()
        # A universe whose fixtures are gone may be the next to go.
        fixtures = {key: unit.fixture for key, unit in rig.units.items()}
        agreed = (each for key, each in fixtures.items() if key not in rig.faults or each.span[-1] < UNIVERSE)
        self._patched, self._resynced_at = _ends(agreed), time.monotonic()
        self._watch()
        self.reporter.report_all(rig, statuses, self.program.has_grand_master)

    async def read_console(self) -> None:
        for message in await self.pages.console(self.program):
            self.reporter.pushed(message)

    async def reload(self, workspace: bytes) -> None:
        """Have QLC+ run this workspace, and wait until it does. The caller holds `lock`."""
        await self.pages.upload(workspace)
        try:
            await self._socket.exchange(LISTS, LOAD_TIMEOUT)
            await asyncio.sleep(_CRASH_WINDOW)
            await self.resync(reloaded=True)
        except Offline as error:
            raise Unanswered(f"QLC+ took the workspace, then stopped answering ({error}).") from None

    async def _load_files(self) -> LoadedFiles:
        stamp = stamp_of(self._settings.workspace)
        try:
            self.files = await asyncio.to_thread(LoadedFiles, self._settings, self.program.has_cross_universe)
            self._link.problem("workspace", None)
        except BadFile as error:
            if self.files is None:
                raise Offline(f"{error} Mend the file, or `workspace` in the config") from None
            self._link.problem("workspace", f"{error} The last good workspace is still in use.")
        self._stamp = stamp
        return self.files

    def _pushed(self, message: str) -> None:
        self.reporter.pushed(message)
        # An operator's widget must get its channels now, and a short flash falls between two polls.
        if message[:1].isdecimal() and "|CLOCK" not in message and self.memory.held and not self._fast_polls:
            self._fast_polls = _FAST_POLLS
            self.desk.wake()

    async def _poll(self) -> None:
        began = time.monotonic()
        while True:
            await self.desk.wait(TICK if self._fast_polls else max(TICK, began + POLL_INTERVAL - time.monotonic()))
            began = time.monotonic()
            async with self.lock:
                await self._check_universes()
                jobs = self._take()
                try:
                    await self._cycle(jobs)
                finally:
                    for job in jobs:
                        job.finish(Unanswered("The connection to QLC+ was lost."))
            takes_a_tick = any(job.messages or None in job.changes.values() for job in jobs)
            self._fast_polls = _FAST_POLLS if takes_a_tick else max(0, self._fast_polls - 1)

    async def _cycle(self, jobs: list[Job]) -> None:
        changes = {address: value for job in jobs for address, value in job.changes.items()}
        # The frames of a fade only change what is held already. They need not each ask after every function.
        fading = (
            jobs
            and all(job.changes and not job.messages for job in jobs)
            and changes.keys() <= self.memory.held.keys()
            and None not in changes.values()
        )
        thorough = not fading or time.monotonic() > self._polled_at + POLL_INTERVAL / 2
        if changes:
            self.memory.hold(changes)
            self.release.note_written(changes)
            self._watch()
        await self._probe(jobs)
        spans = [*self._spans, *(job.read for job in jobs if job.read)]
        queries = [*map(read_message, spans), *((*LISTS, *self._queries) if thorough else ())]
        orders = [*starmap(write_message, changes.items()), *(message for job in jobs for message in job.messages)]
        # A release is answered too, with a stale page of the desk.
        replies = (await self._socket.exchange([*orders, *queries]))[-len(queries) :]
        lists, statuses = replies[len(spans) :][: len(LISTS)], replies[len(spans) + len(LISTS) :]
        changed, repatched = self.desk.absorb(spans, replies[: len(spans)])
        if repatched or (thorough and self._is_stale(lists)):
            await self.resync()
        else:
            if any(not self.desk.values[address] for address in changed if address not in changes):
                # Each tick begins by zeroing intensities, and a read now and then falls in that moment.
                changed += self.desk.absorb(spans, await self._socket.exchange(map(read_message, spans)))[0]
            if changed or changes:
                self._settle()
                self.reporter.report_channels([*changed, *changes])
            if thorough:
                self._follow_controls(statuses, [*jobs, *self.desk.jobs])
        for job in jobs:
            job.finish()

    async def _probe(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            if job.probe in self.memory.held:
                _, reply = await self._socket.exchange(probe_messages(job.probe, self.memory.held[job.probe]))
                job.reading = whole(reply.split("|")[1])

    async def _check_universes(self) -> None:
        """Touching a universe that is gone freezes QLC+ 4, so look for signs of a reload just before.

        The list itself is not polled: it is on a web page, and QLC+ leaks memory with every page that it serves.
        """
        watched = {0, *(span.start // UNIVERSE for span in self._spans)}
        if len(watched) > 1 and not self.program.is_qml:
            loaded, *lists = await self._socket.exchange([f"{API}isProjectLoaded", *LISTS])
            if loaded == "true" or self._is_stale(lists):
                await self.resync(reloaded=loaded == "true")
        strays = any(job.last_address // UNIVERSE not in watched for job in self.desk.jobs)
        if strays and await self.pages.program() != self.program:
            await self.resync()

    def _is_stale(self, lists: Sequence[str]) -> bool:
        overdue = bool(self.rig.faults) and time.monotonic() > self._resynced_at + _RESYNC_INTERVAL
        return overdue or lists != self._lists or stamp_of(self._settings.workspace) != self._stamp

    def _take(self) -> list[Job]:
        jobs = []
        for job in self.desk.take():
            if (universe := job.last_address // UNIVERSE + 1) > self.program.universes:
                job.finish(Rejected(f"QLC+ has no universe {universe}; it has {self.program.universes}."))
            else:
                jobs.append(job)
        return jobs

    def _watch(self) -> None:
        self._spans = spans_of([*self._patched, *self.memory.held], self.program.universes)

    def _settle(self) -> None:
        self.desk.settle()
        self.memory.reconcile(self.desk.values, {at for at, held in self.desk.overridden.items() if not held})

    def _follow_controls(self, statuses: Sequence[str], jobs: Sequence[Job]) -> None:
        self._polled_at = time.monotonic()
        just_set = {address for job in jobs for address in job.changes}
        released = self.release.to_release(self.reporter.report_controls(statuses), just_set)
        if released and self._settings.writes != "off":
            self.desk.queue(dict.fromkeys(released))


def _ends(fixtures: Iterable[Fixture]) -> list[int]:
    """Return the first and the last address of each fixture in each universe."""
    spans = (each for fixture in fixtures for each in spans_of(fixture.span, NO_ID))
    return list({address for span in spans for address in (span[0], span[-1])})
