"""The real hub on a virtual clock, with a house that does as it is told."""

import asyncio
import json
import re
import time
from contextlib import asynccontextmanager
from datetime import date
from pathlib import Path

import pytest

from bridge.tools.presence_replay import OPERATIONS
from hub import fields
from hub.access import Caller, Scope, Source
from hub.adapter import Adapter
from hub.commands.requested_changes import Order
from hub.core import ControllerSetup, Hub, Setup
from hub.errors import Refused
from hub.model import Device, Kind, Report, Role
from hub.settings import ControllerSettings, EntitySettings, HubSettings
from hub.variables.definition import VariableSettings
from hub.writes import Step, Write
from tests.simulation.clock import NOON, virtual_time

OWNER = Caller(name="owner", source=Source.CLI, scope=Scope.ADMIN)
MINUTE, DAY = 60, 86400
NEXT_SATURDAY = date(2026, 3, 21)
MANUAL = (Path(__file__).parents[2] / "docs/scenes.md").read_text(encoding="utf-8")
IN_THE_MANUAL = json.loads(re.search(r"^replay_presence (.*)", MANUAL, re.MULTILINE)[1])
DIMMER = {"on": fields.SWITCHABLE, "brightness": fields.LEVEL}
DEVICES = [
    Device(key="lamp", name="Floor Lamp", kind=Kind.LIGHT, area="Den", fields=DIMMER),
    Device(key="blind", name="Shade", kind=Kind.COVER, area="Den", fields={"open": fields.SWITCHABLE}),
    Device(key="gate", name="Gate", kind=Kind.COVER, role=Role.GATE, area="Den", fields={"open": fields.SWITCHABLE}),
    Device(key="kettle", name="Kettle", kind=Kind.SWITCH, area="Den", fields={"on": fields.SWITCHABLE}),
]


class House:
    """Times are days since the first Saturday, and minutes since 20:00."""

    def __init__(self, clock, folder):
        self.clock, self.folder, self.writes = clock, folder, []
        self.entities = {}
        self.states = {"lamp": {"on": False, "brightness": 40}, "kettle": {"on": False}}
        self.states |= {"blind": {"open": True}, "gate": {"open": True}}

    @asynccontextmanager
    async def running(house):
        class Obedient(Adapter):
            async def run(self):
                house.link = self.link
                self.link.snapshot(Report(each, house.states[each.key]) for each in DEVICES)
                await asyncio.Future()

            def plan(self, entity, intent):
                return Write(steps=(Step((entity.device.key, intent.state)),))

            async def send(self, frame, caller):
                house.writes.append((round((time.time() - NOON) % DAY / MINUTE - 480, 1), *frame))
                house.touch(frame[0], **frame[1])

        controllers = {"home": ControllerSetup("test", Obedient, ControllerSettings(writes="on"))}
        variables = {"House mode": VariableSettings(choices=["home", "away"])}
        home = HubSettings(timezone="Europe/Berlin")
        house.hub = Hub(Setup(home, controllers, house.entities, {}, variables), house.folder)
        house.hub.start()
        await asyncio.sleep(1)
        try:
            yield
        finally:
            await house.hub.close()

    def touch(self, key, **state):
        self.states[key] = self.states[key] | state
        self.link.update(key, self.states[key])

    async def wait_until(self, minute, day=None):
        if day is not None:
            self.clock.jump(NOON + day * DAY + (480 + minute) * MINUTE - 5 - time.time())
        await asyncio.sleep((480 + minute) * MINUTE - (time.time() - NOON) % DAY)

    async def live_an_evening(self):
        await self.wait_until(0, day=0)
        for key, state in (
            ("lamp", {"on": True}),
            ("kettle", {"on": True}),
            ("blind", {"open": False}),
            ("gate", {"open": False}),
        ):
            self.touch(key, **state)
        await self.wait_until(1)
        self.touch("lamp", brightness=70)
        await self.wait_until(10)
        for key, state in (
            ("lamp", {"on": False}),
            ("kettle", {"on": False}),
            ("blind", {"open": True}),
            ("gate", {"open": True}),
        ):
            self.touch(key, **state)

    async def call(self, operation="replay_presence", **given):
        return await self.hub.commands.operate(OWNER, None, OPERATIONS.bound_to(self.hub.presence)[operation], given)

    async def plan_and_wait_until_just_before(self):
        await self.live_an_evening()
        await self.wait_until(-3, day=7)
        await self.call(area="Den", until=str(NEXT_SATURDAY), jitter=0)
        await self.wait_until(-2)

    async def mode(self, value):
        await self.hub.commands.command(OWNER, [Order(targets=["House mode"], state={"value": value})])

    def switched(self, key):
        field = next(iter(self.states[key]))
        return [(round(minute), state[field]) for minute, each, state in self.writes if each == key and field in state]


def on_a_virtual_clock(scenario):
    def test(tmp_path):
        with virtual_time() as clock:
            clock.run(scenario(House(clock, tmp_path)))

    return test


@on_a_virtual_clock
async def test_last_weeks_evening_is_replayed_on_lights_and_blinds_until_its_last_date(house):
    async with house.running():
        await house.live_an_evening()
        await house.wait_until(-3, day=7)
        reply = await house.call(area="Den", until=str(NEXT_SATURDAY), jitter=0)
        assert {each["name"]: each["state"] for each in reply["next"]} == {
            "Floor Lamp": {"on": True, "brightness": 70},
            "Shade": {"open": False},
        }
        await house.wait_until(12)
        await house.wait_until(-1, day=14)
        await house.wait_until(2)

        assert (house.switched("lamp"), house.switched("blind")) == ([(0, True), (10, False)], [(0, False), (10, True)])
        assert house.switched("kettle") == house.switched("gate") == []
        assert await house.call("describe_presence") == {"planned": False}


@on_a_virtual_clock
async def test_a_restart_finishes_a_period_and_starts_none_that_it_missed(house):
    async with house.running():
        await house.live_an_evening()
        await house.wait_until(-1, day=7)
        await house.call(targets=["Floor Lamp"], until="2026-04-30", jitter=0)
        await house.wait_until(2)
    async with house.running():
        await house.wait_until(12)
    await house.wait_until(0.5, day=14)
    async with house.running():
        await house.wait_until(3)

    assert house.switched("lamp") == [(0, True), (10, False)]


@on_a_virtual_clock
async def test_it_runs_only_while_its_condition_holds_and_never_copies_itself(house):
    async with house.running():
        await house.live_an_evening()
        await house.wait_until(-4, day=7)
        await house.mode("away")
        await house.call(**IN_THE_MANUAL, jitter="2m")
        await house.wait_until(13)
        [(on, _), (off, _)] = house.switched("lamp")
        assert abs(on) <= 2
        assert off - on == pytest.approx(10, abs=1)
        await house.wait_until(-4, day=14)
        await house.call(**IN_THE_MANUAL, jitter=0)
        assert (await house.call("describe_presence"))["next"][0]["at"] == "2026-03-28T20:00:00+01:00"

        await house.mode("home")
        await house.wait_until(2)

        assert len(house.switched("lamp")) == 2


@on_a_virtual_clock
async def test_it_gives_way_to_someone_in_the_house(house):
    async with house.running():
        await house.plan_and_wait_until_just_before()
        house.touch("blind", open=False)
        house.touch("blind", open=True)
        await house.wait_until(4)
        house.touch("lamp", brightness=100)
        await house.wait_until(12)

        assert (house.switched("lamp"), house.switched("blind")) == ([(0, True)], [])


@on_a_virtual_clock
async def test_a_plan_that_could_not_work_is_refused(house):
    async with house.running():
        for given, cause in [
            ({"targets": ["Floor Lamp"]}, "Say when it ends"),
            ({"targets": ["Floor Lamp"], "until": "2026-03-01"}, "nothing would be replayed"),
            ({"targets": ["Kettle"], "until": "2026-04-01"}, "not a light or a blind"),
            ({"targets": ["Gate"], "until": "2026-04-01"}, "not a light or a blind"),
            ({"targets": ["Floor Lamp"], "when": '"House mode".valeu'}, "Did you mean 'value'"),
            ({"targets": ["Floor Lamp"], "until": "2026-04-01"}, "history shows no evening"),
        ]:
            with pytest.raises(Refused, match=cause):
                await house.call(**given)
        assert await house.call("describe_presence") == {"planned": False}


@on_a_virtual_clock
async def test_a_restart_does_not_forget_that_someone_switched_a_light(house):
    async with house.running():
        await house.plan_and_wait_until_just_before()
        house.touch("lamp", on=True)
        house.touch("lamp", on=False)
    async with house.running():
        await house.wait_until(2)

    assert (house.switched("lamp"), house.switched("blind")) == ([], [(0, False)])


@on_a_virtual_clock
async def test_a_light_that_went_off_while_the_hub_was_away_is_not_replayed_for_all_that_time(house):
    async with house.running():
        await house.wait_until(0, day=0)
        house.touch("lamp", on=True)
    house.states["lamp"] = {"on": False, "brightness": 40}
    await house.wait_until(0, day=1)
    async with house.running():
        await house.wait_until(-3, day=7)
        with pytest.raises(Refused, match="shows no evening"):
            await house.call(area="Den", until=str(NEXT_SATURDAY))


@on_a_virtual_clock
async def test_a_light_that_is_marked_to_be_spared_is_replayed_only_by_its_name(house):
    house.entities = {"home.lamp": EntitySettings(sweep=False)}
    async with house.running():
        await house.live_an_evening()
        await house.wait_until(-3, day=7)

        assert (await house.call(area="Den", until=str(NEXT_SATURDAY)))["entities"] == 1
        assert (await house.call(targets=["Floor Lamp", "Shade"], until=str(NEXT_SATURDAY)))["entities"] == 2
