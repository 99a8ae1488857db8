"""The hub with its tools, on a virtual clock, with controllers that live in memory."""

import asyncio
import json
from contextlib import asynccontextmanager
from functools import wraps
from unittest.mock import patch

import msgspec

from bridge.interface_base import Wiring
from bridge.tools.core_tools import CoreTools
from bridge.tools.toolbox import Toolbox
from hub import fields, scheduler
from hub.access import Caller, Scope, Source
from hub.adapter import Adapter
from hub.core import ControllerSetup, Hub, Setup
from hub.errors import Offline, Rejected, Unanswered
from hub.history import recorder, rollups
from hub.model import Device, Field, Kind, Report
from hub.rules.rule import Rule
from hub.settings import ControllerSettings, EntitySettings, HubSettings
from hub.times import parse_duration
from hub.writes import Step, Write
from tests.simulation.clock import NOON, virtual_time
from tests.support.house import ToolError

ADMIN = Caller(name="owner", source=Source.CLI, scope=Scope.ADMIN)
DEGREES = Field("number", unit="°C")
SWITCH, DIMMER = {"on": fields.SWITCHABLE}, {"on": fields.SWITCHABLE, "brightness": fields.LEVEL}
DEVICES = {
    "villa": [
        ("Hall Motion", "Hall", Kind.SENSOR, {"motion": fields.FLAG}, {"motion": False}),
        ("Stairs Motion", "Hall", Kind.SENSOR, {"motion": fields.FLAG}, {"motion": False}),
        ("Hall Light", "Hall", Kind.LIGHT, SWITCH, {"on": False}),
        ("Bedroom Window", "Bedroom", Kind.SENSOR, {"open": fields.FLAG}, {"open": False}),
        ("Bedroom Radiator", "Bedroom", Kind.CLIMATE, {"target": Field("number", True, "°C")}, {"target": 21}),
        ("Bedroom Light", "Bedroom", Kind.LIGHT, DIMMER, {"on": False, "brightness": 0}),
        ("Heater", "Bedroom", Kind.SWITCH, SWITCH, {"on": False}),
        ("Heater Socket", "Sauna", Kind.SWITCH, SWITCH, {"on": False}),
        ("House mode", None, Kind.VARIABLE, {"value": fields.choice("home", "away")}, {"value": "home"}),
        ("Washing Machine", "Cellar", Kind.SWITCH, SWITCH | {"power": fields.POWER}, {"on": True, "power": 1}),
        ("Bathroom Humidity", "Bathroom", Kind.SENSOR, {"humidity": fields.PERCENT}, {"humidity": 50}),
        ("Bathroom Fan", "Bathroom", Kind.FAN, SWITCH, {"on": False}),
        ("Sink Sensor", "Kitchen", Kind.SENSOR, {"leak": fields.FLAG}, {"leak": False, "battery": 80}),
        ("Bath Sensor", "Bathroom", Kind.SENSOR, {"leak": fields.FLAG}, {"leak": False}),
        ("Smoke Detector", "Hall", Kind.SENSOR, {"smoke": fields.FLAG}, {"smoke": False}),
        ("Garage Door", "Garage", Kind.SENSOR, {"open": fields.FLAG}, {"open": False}),
        ("Front Door", "Hall", Kind.LOCK, {"locked": fields.SWITCHABLE}, {"locked": True}),
        ("Outdoor Temperature", "Garden", Kind.SENSOR, {"temperature": DEGREES}, {"temperature": 4.5}),
        ("Tree Lights", "Garden", Kind.LIGHT, SWITCH, {"on": False}),
        ("Dining Light", "Dining", Kind.LIGHT, DIMMER, {"on": False, "brightness": 0}),
    ],
    "annex": [
        ("Water Main", "Cellar", Kind.VALVE, {"open": fields.SWITCHABLE}, {"open": True}),
        ("Sideboard Light", "Dining", Kind.LIGHT, DIMMER, {"on": False, "brightness": 0}),
    ],
}


def key_of(name):
    return name.lower().replace(" ", "-")


def on_virtual_time(start=NOON):
    """Run an async test that takes the fixture `virtual`. Its other parameters come from pytest."""

    def decorate(test):
        @wraps(test)
        def run(virtual, **parameters):
            with (  # At its usual pace, housekeeping would be most of what a simulated day costs.
                patch.object(scheduler, "CLOCK_CHECK", 50),
                patch.object(rollups, "THEN_EVERY", 86400),
                patch.object(recorder, "HEARTBEAT", 3600),
                virtual_time(start) as virtual.clock,
            ):
                virtual.clock.run(test(virtual, **parameters))

        return run

    return decorate


class VirtualHome:
    """Outlives the hub, as a house does. Devices go by the names that they have at first."""

    def __init__(self, folder):
        self.folder, self.hub, self.clock = folder, None, None
        self.reports = {
            name: (controller, Device(key=key_of(name), name=name, area=area, kind=kind, fields=described))
            for controller, devices in DEVICES.items()
            for name, area, kind, described, _ in devices
        }
        self.states = {name: state for devices in DEVICES.values() for name, *_, state in devices}
        self.writes, self.messages, self.problems_told = [], [], []
        self.down, self.connects_in = set(), {"villa": 0.1, "annex": 2}
        self.hanging, self.rejecting = set(), set()
        self._links, self._went_down = {}, asyncio.Event()

    @asynccontextmanager
    async def running(self, *rules, entities=()):
        home = HubSettings(timezone="Europe/Berlin", latitude=52.5, longitude=13.4)
        setup = ControllerSetup("memory", self._adapter, ControllerSettings(writes="on", site="home"))
        settings = {name: EntitySettings(**table) for name, table in dict(entities).items()}
        self.hub = hub = Hub(Setup(home, dict.fromkeys(DEVICES, setup), settings, {}), self.folder)
        self._toolbox = Toolbox(hub)
        CoreTools(Wiring(hub, self._toolbox, None), None)
        hub.notifier.channels = {"phone": None}
        hub.notifier.notices.subscribe(lambda sent: sent[1] and self.messages.append(sent[0]))
        hub.problems.due.subscribe(lambda problem: self.problems_told.append(problem.text))
        hub.start()
        self.configure(*rules)
        try:
            await self.wait(3)
            yield self
        finally:
            await hub.close()

    def configure(self, *rules):
        self.hub.rules.configure([Rule.model_validate(each) for each in rules], settle=600)

    async def call(self, tool, /, caller=ADMIN, **arguments):
        answer = await self._toolbox.answer(caller, tool, arguments)
        if answer.error:
            raise ToolError(answer.body)
        await self.wait(0.5)
        return json.loads(answer.text)

    async def operate(self, operation, /, caller=ADMIN, **arguments):
        tool = "query_platform" if self._toolbox.operations[operation].operation.read_only else "manage_platform"
        return await self.call(tool, caller, controller="hub", operation=operation, arguments=arguments)

    async def token(self, name, scope="write", **limits):
        secret = await self.hub.tokens.add(name, Scope(scope), **limits)
        return self.hub.tokens.authenticate(secret, Source.MCP)

    async def rule(self, name):
        return (await self.call("get_rules", name=name))["rules"][0]

    async def decisions(self, name):
        """Oldest first."""
        return [each["decision"] for each in reversed((await self.rule(name))["decisions"])]

    async def problems(self):
        return (await self.call("get_overview"))["problems"].get("hub", {})

    async def wait(self, length):
        await asyncio.sleep(parse_duration(length))

    async def change(self, name, available=True, **state):
        """As a person or the weather would."""
        self._apply(name, state, available)
        await self.wait(0.5)

    async def replace(self, name, /, **description):
        """Rename a device on its controller, or with no description remove it."""
        controller, device = self.reports.pop(name)
        if description:
            self.reports[name] = controller, msgspec.structs.replace(device, **description)
        self._snapshot(controller)
        await self.wait(2)

    @asynccontextmanager
    async def outage(self, length, controller="villa"):
        self.down.add(controller)
        self._went_down.set()
        self._went_down.clear()
        await self.wait(1)
        yield
        await self.wait(length)
        self.down.discard(controller)
        await self.wait(6)

    def _apply(self, name, state, available=True):
        self.states[name] = self.states[name] | state
        if link := self._links.get(self.reports[name][0]):
            link.update(key_of(name), self.states[name], available)

    def _snapshot(self, controller):
        reports = [Report(each, self.states[name]) for name, (of, each) in self.reports.items() if of == controller]
        self._links[controller].snapshot(reports)

    def _adapter(self, settings, link):
        home = self

        class InMemory(Adapter):
            fade_interval = 10

            async def run(self):
                await asyncio.sleep(home.connects_in[link.name])
                try:
                    if link.name not in home.down:
                        home._links[link.name] = link
                        home._snapshot(link.name)
                    while link.name not in home.down:
                        await home._went_down.wait()
                finally:
                    home._links.pop(link.name, None)
                raise Offline("its plug is pulled")

            def plan(self, entity, intent):
                return Write(steps=(Step((entity.device.key, dict(intent.state))),))

            async def send(self, frame, caller):
                key, state = frame
                if link.name in home.rejecting:
                    raise Rejected("it is busy")
                if link.name in home.hanging:
                    await asyncio.sleep(10)
                    raise Unanswered("it hangs")
                name = next(each for each in home.reports if key_of(each) == key)
                home.writes.append((name, state))
                home._apply(name, state)

        return InMemory(settings, link)
