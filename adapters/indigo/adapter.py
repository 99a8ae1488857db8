"""The adapter: connects to an Indigo server, and carries the hub's commands to it."""

import asyncio
import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from adapters.indigo.automation_contents import CAUSE_AFTER, CAUSE_BEFORE, LOG_SOURCES, key_of, run_by
from adapters.indigo.companion_client import INSTALL
from adapters.indigo.devices.catalogue import encode
from adapters.indigo.devices.thermostats import lacks_unit
from adapters.indigo.event_log import follow_log
from adapters.indigo.feeds import Feed, keep_trying, read_one, read_undisplayed
from adapters.indigo.object_details import ZWAVE, details_of
from adapters.indigo.object_types import ACTION_GROUP, DEVICE, FAMILIES, Family, Raw
from adapters.indigo.operations import OPERATIONS
from adapters.indigo.operations.plugin_tools import MAX_TOOLS, provided_operation
from adapters.indigo.server_context import ServerState
from adapters.indigo.settings import PORT, IndigoSettings
from adapters.indigo.sql_logger import logged_readings
from hub.access import Caller
from hub.adapter import Anonymiser, Discovery, Link, Question, Reading, Recording
from hub.controller_log import Line
from hub.errors import ControllerError, Offline, Rejected, Unanswered
from hub.model import Entity, Intent, Move
from hub.operations import Bound, Operations
from hub.writes import Reach, Step, Write

CHECKS_PER_TOOL_SCAN = 6
METERED_RETRY = 30.0
"""Each attempt to connect can download the whole house."""
_NOT_LISTED = (
    "Indigo does not give the companion plugin the steps of every automation. Whatever could run those is guarded, "
    "and what Lintel shows of them is from Indigo's database file, which can be minutes old."
)
_RELATIONS = {
    "watches": "watched_by", "tests": "tested_by", "acts_on": "controlled_by", "acts_through_a_group": "controlled_by",
    "mentions": "mentioned_by",
}  # fmt: skip
_DIRECTIONS = "on", "locked"
"""The fields that decide which triggers a write sets off."""


class IndigoAdapter(ServerState):
    """One Indigo server, through its WebSocket and HTTP APIs and, if it is installed, the companion plugin."""

    settings_model = IndigoSettings
    operations = OPERATIONS
    docs = files("adapters.indigo") / "docs"
    fade_interval = 1.0
    # `_indigo._tcp` belongs to the astronomy software of the same name, and the vendor documents no service.
    discovery = Discovery("http://{host}:{port}", local_ports=(PORT,))

    def __init__(self, settings: IndigoSettings, link: Link) -> None:
        super().__init__(settings, link)
        self._tools: list[Raw] = []
        self._provided = Operations[ServerState]()
        self._feeds: dict[Family, Feed] = {}
        self._next_attempt = 0.0

    async def run(self) -> None:
        if self.settings.is_metered:
            clock = asyncio.get_running_loop().time
            await asyncio.sleep(self._next_attempt - clock())
            self._next_attempt = clock() + METERED_RETRY
        poll = self.settings.intervals.poll
        try:
            async with self.web.opened(), asyncio.TaskGroup() as tasks:
                await self._read_undisplayed()
                for family in FAMILIES.values():
                    feed = self._feeds[family] = Feed(family, self.web, self.mirror, self.link, tasks.create_task)
                    tasks.create_task(keep_trying(feed.run, poll))
                for feed in self._feeds.values():
                    await feed.loading()
                await self.mirror.publish()
                tasks.create_task(keep_trying(partial(follow_log, self.web, self.link, self.zone), poll))
                tasks.create_task(self._watch_companion())
                tasks.create_task(self._poll())
        finally:
            self.mirror.published = False
            self.link.problem("companion", None)

    async def _read_undisplayed(self) -> None:
        for family in FAMILIES.values():
            if family.basic:
                await read_undisplayed(self.web, self.mirror, family)

    async def _poll(self) -> None:
        intervals = self.settings.intervals
        for turn in count(1):
            await asyncio.sleep(intervals.poll)
            for feed in self._feeds.values():
                await feed.ask_again()
            # One lost answer is no outage; the feeds notice those.
            with suppress(Unanswered):
                if turn % intervals.polls_per_listing == 0:
                    await self._read_undisplayed()
                for obj in self.visible(*FAMILIES.values()):
                    if not obj.live:
                        await read_one(self.web, self.mirror, obj.key)

    async def _watch_companion(self) -> None:
        """Indigo can log each request, so they grow rarer until an automation is added. A write asks for itself."""
        intervals, polls, checks = self.settings.intervals, 1, 0
        while self.companion.configured:
            added = self.mirror.automations_added
            try:
                await self.automations.load()
                if checks % CHECKS_PER_TOOL_SCAN == 0:
                    await self._scan_tools()
            except ControllerError as error:
                self.link.problem("companion", str(error))
                checks = 0
            else:
                self.link.problem("companion", _NOT_LISTED if self.automations.outdated else None)
                checks += 1
            for _ in range(polls):
                await asyncio.sleep(intervals.poll)
                if self.mirror.automations_added != added:
                    polls = 1
                    break
            else:
                polls = min(2 * polls, intervals.polls_per_companion_check)

    async def _scan_tools(self) -> None:
        tools = (await self.companion.call("provided_tools", {}))["tools"][:MAX_TOOLS]
        if tools != self._tools:
            self._tools = tools
            self._provided = Operations({tool["name"]: provided_operation(tool) for tool in tools})

    def plan(self, entity: Entity, intent: Intent) -> Write:
        obj = self.find(entity.device.key)
        commands, expected = encode(obj.profile, obj.raw, intent, entity.state)
        stops_short = intent.action == "status_request" or intent.state == {"enabled": False}
        runs = not stops_short and run_by(obj)
        reach = self.automations.reach(obj) if runs else Reach()
        frame: Raw = {"object": obj.key} | ({"proof": _digest(reach)} if runs and not reach.opaque else {})
        frame |= {name: intent.state[name] for name in _DIRECTIONS if name in intent.state}
        if further := self.automations.guarded_by_triggers(obj, intent):
            frame["trigger_guards"] = list(map(_digest, further))
        if further and not stops_short:
            reach = Reach(reach.moves + further, reach.opaque, certain=False)
        return Write(
            steps=tuple(Step(frame | {"message": f"indigo.{name}", "parameters": given}) for name, given in commands),
            expect=expected,
            timeout=obj.profile.timeout,
            settle=0.3 if runs and not expected else 0,  # To see what it moves.
            read_back=None if obj.live or not expected else 0.5,
            reach=reach,
        )

    async def send(self, frame: Any, caller: Caller) -> None:
        # A polled object's last reading may be old, and must not be what confirms the write.
        try:
            await read_one(self.web, self.mirror, frame["object"])
        except Unanswered as error:
            raise Offline(f"Nothing was sent, since {error}.") from None
        obj = self.find(frame["object"])
        if obj.family is DEVICE and obj.raw.get("enabled") is False:
            raise Rejected("It is disabled in Indigo. The operation enable_device turns it back on.")
        if "proof" in frame:
            # The guards were judged on contents read a while ago, and no feed reports an edited step.
            with suppress(ControllerError):
                await self.automations.load()
            if _digest(self.automations.reach(obj)) != frame["proof"]:
                raise Rejected("What it runs has changed, or can no longer be seen. Send the command again.")
        elif self.companion.configured:
            await self.automations.reload_if_old(self.settings.intervals.poll)
        # Compared with the plan, since anything may have read the contents while this write waited.
        intent = Intent({name: frame[name] for name in _DIRECTIONS if name in frame})
        if set(map(_digest, self.automations.guarded_by_triggers(obj, intent))) - set(frame.get("trigger_guards", ())):
            raise Rejected("A trigger that it sets off has changed, and makes a guarded move. Send the command again.")
        parameters = {"parameters": frame["parameters"]} if frame["parameters"] else {}
        await self.web.command(frame["message"], objectId=obj.raw["id"], **parameters)

    def offered(self) -> Mapping[str, Bound]:
        return {**self._provided.bound_to(self), **super().offered()}

    async def refresh(self, key: str) -> None:
        if (obj := self.mirror.objects.get(key)) and obj.live:
            await self._feeds[obj.family].read_again(obj.raw["id"])
        await read_one(self.web, self.mirror, key)

    def questions(self) -> Sequence[Question]:
        asked = [
            Question(f"Which unit does {entity.name} use in Indigo?", ("temperature_units", obj.key), ("C", "F"))
            for obj in self.visible(DEVICE)
            if lacks_unit(obj.raw, self.mirror.locale) and (entity := self.link.entity(obj.key))
        ]
        if self.visible(ACTION_GROUP) and not self.companion.configured:
            asked.append(Question(f"Indigo does not say what its action groups do. Lintel can read them. {INSTALL}"))
        return asked

    def details(self, key: str) -> Mapping[str, Any]:
        return details_of(self.mirror, self.mirror.objects[key]) if key in self.mirror.objects else {}

    def relations(self, key: str) -> Mapping[str, Sequence[str]]:
        related: defaultdict[str, list[str]] = defaultdict(list)
        for role, user in self.automations.users_of(key):
            related[_RELATIONS[role]].append(user)
        related["controls"] += filter(None, map(key_of, self.automations.contents.get(key, {}).get("steps", ())))
        if (obj := self.mirror.objects.get(key)) and obj.raw.get("protocol") == ZWAVE:
            twins = (each for each in self.mirror.of(DEVICE) if each.raw.get("address") == obj.raw.get("address"))
            related["same_node"] += (
                each.key for each in twins if each is not obj and each.raw.get("protocol") == ZWAVE
            )
        return {name: [self.link.entity_id(each) for each in dict.fromkeys(keys)] for name, keys in related.items()}

    async def history(self, key: str, since: float, until: float) -> Sequence[Reading]:
        return await logged_readings(self.companion, self.find(key), since, until) if self.companion.configured else ()

    async def explain(self, key: str, moments: Sequence[float]) -> Mapping[float, str]:
        ordered = sorted(moments)

        def ran_then(line: Line) -> bool:
            after = bisect_left(ordered, line.at - CAUSE_AFTER)
            return line.source in LOG_SOURCES and after < len(ordered) and ordered[after] <= line.at + CAUSE_BEFORE

        lines = await self.link.event_log.search(ordered[0] - CAUSE_BEFORE, ordered[-1] + CAUSE_AFTER, ran_then, 2000)
        return self.automations.likely_causes(key, moments, lines)

    @classmethod
    def simulate(cls, folder: Path) -> AbstractAsyncContextManager[Mapping[str, Any]]:
        from adapters.indigo.simulator.demo import demo_house

        return demo_house(folder)

    @classmethod
    async def capture(cls, settings: IndigoSettings, seconds: float, anonymiser: Anonymiser) -> Recording:
        from adapters.indigo.capture import record

        return await record(settings, seconds, anonymiser)

    @classmethod
    def replay(cls, recording: Recording) -> AbstractAsyncContextManager[Mapping[str, Any]]:
        from adapters.indigo.capture import replay

        return replay(recording)


def _digest(moved: Reach | Move) -> str:
    return f"{zlib.crc32(msgspec.json.encode(moved)):08x}"
