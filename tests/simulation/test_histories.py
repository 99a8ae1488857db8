"""Random histories of commands, people and faults, on the real hub, checked against `model.py`.

`LINTEL_HISTORIES=10000` makes the long run, and `LINTEL_SEED` chooses other histories.
"""

import asyncio
import os
import shutil
import tempfile
from contextlib import ExitStack, suppress
from functools import cache, wraps
from math import inf
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from hub.access import Scope
from hub.commands.requested_changes import Order
from hub.errors import Forbidden, Refused
from hub.rules.rule import Rule
from hub.store import Store
from tests.simulation.clock import virtual_time
from tests.simulation.model import Delay, Promise
from tests.simulation.world import ADMIN, GUEST, OTHER_ADMIN, World

HISTORIES, SEED = int(os.environ.get("LINTEL_HISTORIES", 300)), int(os.environ.get("LINTEL_SEED", 0))
CLOCK_CHECK = 30.0
"""In place of every second, which would be most of the work of an hour."""

VALUES = {
    "lamp": (True, False),
    "dimmer": (100, 60, 30, 0),
    "pump": (False, True),
    "heating": (28, 21, 17),
    "lock": (False, True),
    "relay": (True, False),
}
FIELD = {"dimmer": "brightness", "heating": "target", "lock": "locked"}

devices, values = st.integers(0, 1), st.integers(0, 3)
CALLERS = {caller.name: caller for caller in (ADMIN, OTHER_ADMIN, GUEST)}
callers = st.sampled_from(["owner", *CALLERS])
LINGER = 45.9
lengths = st.sampled_from([20.3, 150.7, 900.1])
lengths_or_none = st.none() | lengths

RULE = {"name": "Lit", "when": "motion", "keep": [{"targets": "sim.lamp", "state": {"on": True}}], "linger": LINGER}


@cache
def empty_store():
    folder = tempfile.TemporaryDirectory()
    Store(Path(folder.name)).close()
    return folder


def step(**strategies):
    """Make a rule of a coroutine. It starts clear of any deadline, and everything is checked after it."""

    def decorate(work):
        @wraps(work)
        def run(self, **arguments):
            self.clock.run(self.checked(work(self, **arguments)))

        return rule(**strategies)(run)

    return decorate


class Household(RuleBasedStateMachine):
    """Each history is about two of the devices, so that its steps meet."""

    def __init__(self):
        super().__init__()
        self.cleanup = ExitStack()
        self.folder = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))
        shutil.copytree(empty_store().name, self.folder, dirs_exist_ok=True)
        self.cleanup.enter_context(patch("hub.scheduler.CLOCK_CHECK", CLOCK_CHECK))
        self.clock = self.cleanup.enter_context(virtual_time())
        self.world, self.promises, self.failed = None, [], False
        self.motion_since = inf
        self.permits = []
        """For each guarded move that a person has confirmed: its device, and from when until when."""

    @initialize(keys=st.lists(st.sampled_from(list(VALUES)), min_size=2, max_size=2, unique=True))
    def start(self, keys):
        async def start():
            self.world = World(self.folder, [Rule.model_validate(RULE)])
            await self.world.start()

        self.clock.run(start())
        self.promises = [Promise(key, self.reading(key)) for key in keys]

    def teardown(self):
        with self.cleanup:
            try:
                if self.world and not self.failed:
                    self.clock.run(self.checked(self.let_everything_end()))
            finally:
                if self.world and self.world.hub:
                    self.clock.run(self.world.kill())

    @step(device=devices, value=values, caller=callers, duration=lengths)
    async def set_for_a_while(self, device, value, caller, duration):
        await self.command(device, value, caller, duration)

    @step(device=devices, value=values, caller=callers)
    async def set_for_good(self, device, value, caller):
        await self.command(device, value, caller)

    @step(device=devices, value=values, caller=callers, delay=lengths, duration=lengths_or_none)
    async def set_later(self, device, value, caller, delay, duration):
        await self.command(device, value, caller, duration, delay + 3.1)

    @step(device=devices, first=values, last=values, durations=st.tuples(lengths_or_none, lengths_or_none))
    async def send_two_at_once(self, device, first, last, durations):
        if not self.promises[device].is_guarded(False):
            replies = [
                self.send(device, value, ADMIN.name, each) for value, each in zip((first, last), durations, strict=True)
            ]
            for note in await asyncio.gather(*replies):
                note()

    @step(device=devices, value=values)
    async def change_by_hand(self, device, value):
        self.by_hand(device, value)

    @step()
    async def come_or_go(self):
        self.turn_motion()

    def turn_motion(self):
        if lamp := next((promise for promise in self.promises if promise.key == "lamp"), None):
            self.world.change("motion", motion=(moving := not self.world.states["motion"]["motion"]))
            self.motion_since = self.world.now() if moving else inf
            if moving:
                lamp.lease("rule", True, inf, by_rule=True)
            for lease in lamp.leases:
                if lease.owner == "rule" and not moving:
                    lease.end = self.world.now() + LINGER

    @step()
    async def dimmer_reports_one_less(self):
        if self.world.states["dimmer"]["brightness"] == 100:
            self.world.change("dimmer", brightness=99)

    @step(device=devices, caller=callers)
    async def cancel_delays(self, device, caller):
        promise, timers = self.promises[device], self.world.hub.commands.timers
        for timer in self.world.timers(promise.key):
            with suppress(Forbidden):
                if not timer.is_lease:
                    timers.cancel(CALLERS[caller], timer)
        promise.delays = [each for each in promise.delays if caller == GUEST.name != each.owner]
        await timers.saved()

    @step(seconds=st.sampled_from([5, 60, 400]))
    async def wait(self, seconds):
        await asyncio.sleep(seconds)

    @step(days=st.sampled_from([-30, -0.02, 0.02, 30]))
    async def set_clock(self, days):
        self.clock.jump(days * 86400)
        await asyncio.sleep(CLOCK_CHECK + 1)

    @step(locked=st.booleans())
    async def lock_store(self, locked):
        self.world.store_locked = locked
        await asyncio.sleep(0 if locked else 6)

    @step(
        fault=st.sampled_from(["hung", "down", "kill", "stop"]),
        seconds=st.sampled_from([2, 2, 25, 100, 100, 3800]),
        at_next_end=st.booleans(),
        hand=st.none() | st.tuples(devices, values),
        asked=st.none() | st.tuples(devices, values, callers, lengths_or_none),
    )
    async def lose_touch(self, fault, seconds, at_next_end, hand, asked):
        world, restarts = self.world, fault in ("kill", "stop")
        if at_next_end and (end := min(promise.next_end for promise in self.promises)) < inf:
            await asyncio.sleep(end - 0.8 - world.now())
            self.check()
        seconds = min(seconds, 25) if fault == "hung" else seconds
        if restarts:
            await self.end_hub(fault)
        else:
            world.set_link(fault)
            await asyncio.sleep(0.01)
        back = world.now() + seconds
        for promise in self.promises:
            promise.known &= not (world.store_locked and promise.delays)
            due = [each for each in (*promise.leases, *promise.delays) if each.end < back + 40]
            promise.may_be_problem |= bool(due and hand) and promise.is_guarded(False)  # The hub cannot see the hand.
            promise.known &= not (hand and fault == "hung" and promise.delays)  # It is seen as if made afterwards.
            promise.known &= len(due) < 2 and not (due and hand and len(promise.leases) > 1)
            if promise.key == "lamp" and self.motion_since < inf:  # A rule gives up on a sensor that is away or silent.
                promise.known &= seconds < 600 and world.now() - self.motion_since < 7200
        if hand:
            self.by_hand(*hand)
        if asked and not restarts and seconds > 20:
            await self.command(*asked)
        await asyncio.sleep(back - world.now())
        await world.start() if restarts else world.set_link("up")
        for promise in self.promises:
            promise.pass_time(world.now(), world.now(), restarts)
            promise.pass_time(world.now() + 35, world.now() + 35 * (fault == "hung") + 4 * (fault == "down"))
        await asyncio.sleep(35)

    async def end_hub(self, how):
        await (self.world.kill() if how == "kill" else self.world.stop())
        self.permits.clear()
        for promise in self.promises:
            promise.known &= not self.world.store_locked
            promise.left_to_person &= promise.known
            owed = [each.value for each in (*promise.leases[:-1], *promise.delays)]
            promise.may_be_problem |= any(map(promise.is_guarded, owed + [promise.base] * bool(promise.leases)))
        self.world.store_locked = False

    async def let_everything_end(self):
        self.world.store_locked = False
        if self.motion_since < inf:
            self.turn_motion()
        timers = self.world.hub.commands.timers
        await asyncio.sleep(0.2)
        await asyncio.sleep(
            max((each.due + (each.duration or 0) - timers.now() + 5 for each in timers.all()), default=0)
        )
        assert timers.all() == []

    async def command(self, device, value, caller, duration=None, delay=None):
        (await self.send(device, value, caller, duration, delay))()

    async def send(self, device, value, caller, duration=None, delay=None):
        """Send a command, and return the call that notes its reply in the model."""
        promise, world, caller = self.promises[device], self.world, CALLERS[caller]
        value, began = VALUES[promise.key][value % len(VALUES[promise.key])], world.now()
        order = Order(targets=[f"sim.{promise.key}"], state=_state(promise.key, value), duration=duration, delay=delay)
        was_left_to_person, promise.left_to_person = promise.left_to_person, False
        try:
            reply = await world.hub.commands.command(caller, [order])
            if token := reply.get("confirm_token"):
                assert caller.scope is Scope.ADMIN
                starts = {delay or 0, (delay or 0) + (duration or 0)}
                self.permits += [(promise.key, began + each - 0.1, began + each + 8) for each in starts]
                reply = await world.hub.commands.confirm(caller, token)
        except Refused:
            assert caller is GUEST and promise.is_guarded(False)
            promise.left_to_person = was_left_to_person
            return lambda: None
        [result] = reply["results"]
        if result.outcome in ("confirmed", "unchanged"):
            assert world.link == "up", "it said done, though the controller could not be reached"
        elif result.outcome != "scheduled":
            assert world.link != "up" or world.store_locked, result

        def note():
            promise.known &= result.outcome != "unconfirmed"
            if promise.key == "lock":  # Whose relock may be postponed by whom is left to the tests of single cases.
                promise.known &= not (duration and len(promise.leases) + len(promise.delays) + bool(delay) > 1)
            if result.outcome == "scheduled":
                promise.delays.append(Delay(caller.name, value, began + delay, duration, bool(token)))
            elif result.outcome != "failed" and duration:
                promise.lease(caller.name, value, began + duration, confirmed=bool(token))
            elif result.outcome != "failed":
                promise.set(value)

        return note

    def by_hand(self, device, value):
        promise = self.promises[device]
        value = VALUES[promise.key][value % len(VALUES[promise.key])]
        if value != self.reading(promise.key):
            self.world.change(promise.key, **_state(promise.key, value))
            promise.change_by_hand(value)

    def reading(self, key):
        state = self.world.states[key]
        if key == "dimmer":
            return round(state["brightness"], -1) if state["on"] else 0
        return state[FIELD.get(key, "on")]

    async def checked(self, work):
        self.failed, self.store_was_locked = True, self.world.store_locked
        await asyncio.sleep(0.1)
        await work
        await asyncio.sleep(0.2)
        while self.is_near_a_deadline():
            await asyncio.sleep(1)
        self.check()
        self.failed = False

    def is_near_a_deadline(self):
        for promise in self.promises:
            # What could not be stored might stay on for good, so it is not begun.
            promise.may_be_problem |= self.store_was_locked and any(each.duration for each in promise.delays)
            promise.pass_time(self.world.now() - 0.5)
        return any(promise.next_end < self.world.now() + 1.5 for promise in self.promises)

    def check(self):
        sent, self.world.sent = self.world.sent, []
        for promise in self.promises:
            for write in (each for each in sent if each.key == promise.key):
                self.check_write(promise, write)
            self.check_state(promise)

    def check_write(self, promise, write):
        assert not promise.left_to_person, f"{write} undid a person's change"
        if promise.is_guarded(write.state.get("locked")):
            permits = [each for each in self.permits if each[0] == write.key and each[1] <= write.at <= each[2]]
            assert permits, f"{write} is guarded, and was not confirmed for that moment"
            self.permits.remove(permits[0])

    def check_state(self, promise):
        world, reading = self.world, self.reading(promise.key)
        problems = world.problems(promise.key)
        assert not [each for each in world.timers(promise.key) if each.is_due(world.hub.commands.timers.now() - 40)]
        if promise.known:
            assert problems or not promise.must_be_problem, f"{promise} was dropped or made late, and nobody was told"
            assert promise.may_be_problem if problems else reading == promise.value, (promise, reading, problems)
        if problems or not (promise.known or world.timers(promise.key)):
            self.begin_anew(promise, problems)
        promise.may_be_problem = promise.must_be_problem = False

    def begin_anew(self, promise, problems):
        """Do as an owner does who has looked at a problem."""
        for problem in problems:
            self.world.hub.problems.dismiss(problem.id)
        for timer in self.world.timers(promise.key):
            self.world.hub.commands.timers.cancel(ADMIN, timer)
        promise.set(self.reading(promise.key))
        promise.delays, promise.known = [], True


def _state(key, value):
    if key == "dimmer":
        return {"on": True, "brightness": value} if value else {"on": False}
    return {FIELD.get(key, "on"): value}


@pytest.mark.timeout(120 + HISTORIES * 3)
def test_the_hub_keeps_what_it_owes_and_gives_way_to_people():
    chosen = settings(max_examples=HISTORIES, stateful_step_count=20, derandomize=False)
    run_state_machine_as_test(seed(SEED)(Household), settings=chosen)
