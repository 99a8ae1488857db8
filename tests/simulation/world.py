"""A real hub on a controller that lives in memory, with the faults that a house meets."""

import asyncio
from typing import NamedTuple
from zoneinfo import ZoneInfo

from hub import fields
from hub.access import Caller, Scope, Source
from hub.adapter import Adapter
from hub.commands.requested_changes import Order
from hub.core import ControllerSetup, Hub, Setup
from hub.errors import Offline, StoreError, Unanswered
from hub.model import Device, Field, Kind, Report, Role
from hub.settings import ControllerSettings, HubSettings
from hub.writes import Step, Write

ADMIN, OTHER_ADMIN = (Caller(name=name, source=Source.WEB, scope=Scope.ADMIN) for name in ("owner", "partner"))
GUEST = Caller(name="guest", source=Source.WEB, scope=Scope.WRITE)
LATENCY, ANSWER_TIMEOUT, TRAVEL = 0.01, 2.0, 10.0

_ON = {"on": fields.SWITCHABLE}
_TARGET = Field("number", writable=True, unit="°C", minimum=5, maximum=35)
DEVICES = {
    "lamp": (Kind.LIGHT, None, _ON, {"on": False}),
    "dimmer": (Kind.LIGHT, None, _ON | {"brightness": fields.LEVEL}, {"on": True, "brightness": 30}),
    "pump": (Kind.SWITCH, Role.PUMP, _ON, {"on": True}),
    "heating": (
        Kind.CLIMATE,
        None,
        {"target": _TARGET, "fan": fields.choice("low", "high")},
        {"target": 21, "fan": "low"},
    ),
    "lock": (Kind.LOCK, None, {"locked": fields.SWITCHABLE}, {"locked": True}),
    "relay": (Kind.SWITCH, Role.GARAGE, _ON, {"on": False}),
    "gate": (
        Kind.COVER,
        Role.GATE,
        {"position": fields.LEVEL, "moving": fields.FLAG},
        {"position": 0, "moving": False},
    ),
    "motion": (Kind.SENSOR, None, {"motion": fields.FLAG}, {"motion": False}),
}


class Sent(NamedTuple):
    at: float
    key: str
    state: dict


class World:
    """The devices, which outlive every run of the hub. `link` is `up`, `hung` or `down`."""

    def __init__(self, folder, rules=()):
        self.folder, self.rules = folder, rules
        self.states = {key: state for key, (*_, state) in DEVICES.items()}
        self.sent: list[Sent] = []
        self.ignoring = set()
        self.link = "up"
        self.store_locked = False
        self.hub = self.connection = None
        self.now = asyncio.get_running_loop().time
        self._travel = None

    async def start(self):
        world = self

        class Attached(Controller):
            def __init__(self, settings, link):
                super().__init__(settings, link)
                self.world = world

        controllers = {"sim": ControllerSetup("sim", Attached, ControllerSettings(writes="on"))}
        self.hub = hub = Hub(Setup(HubSettings(timezone=ZoneInfo("Europe/Berlin")), controllers, {}, {}), self.folder)
        write = hub.store.write_now

        def write_unless_locked(work):
            if self.store_locked or self.hub is not hub:
                raise StoreError("The store cannot be used: database is locked.")
            return write(work)

        hub.store.write_now = write_unless_locked
        hub.start()
        hub.rules.configure(self.rules, settle=0)
        await asyncio.sleep(0.1)

    async def stop(self):
        await self.hub.close()
        self.hub = self.connection = None

    async def kill(self):
        """From this moment, nothing of the hub reaches the store or a device."""
        hub, self.hub, self.connection = self.hub, None, None
        await hub.close()

    def set_link(self, link):
        self.link = link
        if self.connection and link == "down":
            self.connection.lost.set()
        for key in self.states if link == "up" else ():
            self.report(key)

    def change(self, key, **state):
        self.states[key] = self.states[key] | state
        self.report(key)

    def report(self, key):
        if self.connection and self.link == "up":
            self.connection.link.update(key, self.states[key])

    def receive(self, key, state):
        self.sent.append(Sent(self.now(), key, state))
        if key in self.ignoring:
            return
        if key != "gate":
            self.change(key, **state)
            return
        if self._travel:
            self._travel.cancel()
        if state:
            self.change(key, moving=True, position=50)
            arrive = lambda: self.change(key, moving=False, **state)  # noqa: E731
            self._travel = asyncio.get_running_loop().call_later(TRAVEL, arrive)
        else:
            self.change(key, moving=False)

    async def order(self, caller, key, state=None, **more):
        """Send one order, confirm it if need be, and return the reply."""
        reply = await self.hub.commands.command(caller, [Order(targets=[f"sim.{key}"], state=state or {}, **more)])
        return await self.hub.commands.confirm(caller, reply["confirm_token"]) if "confirm_token" in reply else reply

    def timers(self, key):
        return self.hub.commands.timers.on(f"sim.{key}")

    def problems(self, key):
        return [problem for problem in self.hub.problems.standing() if f"sim.{key}" in problem.entities]


class Controller(Adapter):
    settings_model = ControllerSettings

    async def run(self):
        if self.world.link != "up" or not self.world.hub:
            raise Offline("it cannot be reached")
        self.lost, self.world.connection = asyncio.Event(), self
        self.link.snapshot(Report(_device(key), state) for key, state in self.world.states.items())
        await self.lost.wait()
        self.world.connection = None
        raise Offline("it closed the connection")

    def plan(self, entity, intent):
        return Write(
            steps=(Step((entity.device.key, dict(intent.state))),), expect={"moving": False} if intent.action else None
        )

    async def send(self, frame, caller):
        await self._exchange()
        self.world.receive(*frame)

    async def refresh(self, key):
        await self._exchange()
        self.world.report(key)

    async def _exchange(self):
        await asyncio.sleep(LATENCY)
        if self.world.connection is not self:
            raise Offline("it is not connected")
        if self.world.link != "up":
            await asyncio.sleep(ANSWER_TIMEOUT)
            raise Unanswered("it did not answer")


def _device(key):
    kind, role, described, _ = DEVICES[key]
    actions = {"stop": fields.STOP} if key == "gate" else {}
    return Device(key=key, name=key.title(), kind=kind, role=role, fields=described, actions=actions)
