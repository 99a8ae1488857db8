"""One case for each thing that a lease promises, on the real hub and a virtual clock."""

import sqlite3
from asyncio import gather, sleep
from contextlib import closing

import msgspec
import pytest

from hub.commands.requested_changes import Order
from hub.errors import Forbidden, Refused, StoreError
from tests.simulation.clock import NOON, virtual_time
from tests.simulation.world import ADMIN, GUEST, OTHER_ADMIN, World


@pytest.fixture
def run(tmp_path):
    async def in_a_world(story, clock):
        world = World(tmp_path)
        world.jump = clock.jump
        await world.start()
        try:
            await story(world)
        finally:
            await world.kill()

    with virtual_time() as clock:
        yield lambda story: clock.run(in_a_world(story, clock))


def virtual(story):
    def test(run):
        run(story)

    return test


def written(world):
    return [each.state for each in world.sent]


@virtual
async def test_a_relock_that_meets_a_hung_link_is_made_when_it_mends(world):
    await world.order(ADMIN, "lock", {"locked": False}, duration=3)
    await sleep(2.5)
    world.set_link("hung")
    await sleep(2)
    world.set_link("up")
    await sleep(5)

    assert (world.states["lock"], world.timers("lock"), world.problems("lock")) == ({"locked": True}, [], [])


@virtual
async def test_what_is_owed_for_a_minute_is_a_problem_until_the_device_follows(world):
    await world.order(ADMIN, "heating", {"target": 28}, duration=10)
    world.ignoring.add("heating")
    await sleep(65)
    assert world.problems("heating") == []
    await sleep(10)
    assert "Putting Heating back (target 21) is overdue" in world.problems("heating")[0].text
    assert list(world.hub.commands.ignored()) == ["sim.heating"]

    world.ignoring.clear()
    await sleep(120)
    assert (world.states["heating"]["target"], world.problems("heating"), world.hub.commands.ignored()) == (21, [], {})


@virtual
async def test_two_hours_late_a_setpoint_is_put_back_but_a_pump_is_not_started(world):
    await world.order(ADMIN, "heating", {"target": 28}, duration=10)
    await world.order(ADMIN, "pump", {"on": False}, duration=10)
    await world.kill()
    await sleep(7200)
    await world.start()
    await sleep(1)

    assert (world.states["heating"]["target"], world.states["pump"]) == (21, {"on": False})
    assert "over an hour late" in world.problems("pump")[0].text


@virtual
async def test_a_pulse_relay_is_not_repeated(world):
    await world.order(ADMIN, "relay", {"on": True}, duration=1)
    world.ignoring.add("relay")
    await sleep(600)

    assert written(world) == [{"on": True}, {"on": False}]
    assert "tried only once" in world.problems("relay")[0].text


@virtual
async def test_leases_stack_and_the_last_returns_to_before_the_first(world):
    await world.order(ADMIN, "heating", {"target": 17, "fan": "high"}, duration=100)
    await world.order(OTHER_ADMIN, "heating", {"target": 28}, duration=200)
    await world.order(GUEST, "heating", {"target": 24}, duration=50)

    seen = []
    for wait in (60, 50, 100):
        await sleep(wait)
        seen.append(tuple(world.states["heating"].values()))
    assert seen == [(28, "high"), (28, "low"), (21, "low")]


@virtual
async def test_a_field_that_is_not_leased_is_the_persons_to_change(world):
    await world.order(ADMIN, "heating", {"target": 28}, duration=100)
    await sleep(10)
    world.change("heating", fan="high")
    await sleep(100)

    assert world.states["heating"] == {"target": 21, "fan": "high"}


@virtual
async def test_99_for_100_is_no_change_but_dimming_by_hand_is(world):
    for level, ends_on in ((99, False), (40, True)):
        world.change("dimmer", on=False, brightness=100)
        await world.order(ADMIN, "dimmer", {"on": True}, duration=60)
        await sleep(10)
        world.change("dimmer", brightness=level)
        await sleep(60)
        assert world.states["dimmer"]["on"] is ends_on


@virtual
async def test_closing_and_stopping_a_gate_does_not_remove_its_relock(world):
    await world.order(ADMIN, "gate", {"position": 100}, duration=60)
    await sleep(20)
    await world.order(GUEST, "gate", {"position": 0})
    await world.order(GUEST, "gate", action="stop")
    [relock] = world.timers("gate")
    with pytest.raises(Forbidden):
        world.hub.commands.timers.cancel(GUEST, relock)
    await sleep(60)

    assert (world.states["gate"], world.timers("gate")) == ({"position": 0, "moving": False}, [])


@virtual
async def test_a_rule_that_is_released_while_its_command_waits_leaves_nothing_on(world):
    commands = world.hub.commands

    async def release():
        commands.timers.release("hall")

    await gather(commands.keep(ADMIN, [Order(targets=["sim.lamp"], state={"on": True})], "hall"), release())
    await sleep(1)

    assert (written(world), commands.timers.owners()) == ([{"on": True}, {"on": False}], set())


@virtual
async def test_a_command_on_one_light_does_not_overtake_an_earlier_one_on_many(world):
    both, one = Order(kind="light", state={"on": True}), Order(targets=["sim.lamp"], state={"on": False})

    await gather(*(world.hub.commands.command(ADMIN, [order]) for order in (both, one)))

    assert world.states["lamp"] == {"on": False}


@virtual
async def test_setting_the_clock_changes_no_length_even_across_a_restart(world):
    await world.order(ADMIN, "lock", {"locked": False}, duration=100)
    world.jump(-86400)
    await sleep(50)
    await world.kill()
    await world.start()
    await sleep(45)
    assert world.states["lock"] == {"locked": False}
    await sleep(10)
    assert world.states["lock"] == {"locked": True}


@virtual
async def test_an_unlock_that_was_cancelled_while_the_store_was_locked_does_not_come_back(world):
    await world.order(ADMIN, "lock", {"locked": False})
    await world.order(ADMIN, "lock", {"locked": True}, duration=25)
    world.store_locked = True
    assert "warning" in await world.order(ADMIN, "lock", {"locked": True})
    await world.kill()
    world.store_locked = False
    await world.start()
    await sleep(60)

    assert world.states["lock"] == {"locked": True}


@virtual
async def test_with_a_locked_store_a_delay_still_runs_and_undo_reverses_nothing_older(world):
    await world.order(ADMIN, "pump", {"on": False})
    await world.order(GUEST, "heating", {"target": 17}, delay=5)
    world.store_locked = True
    await world.order(ADMIN, "lamp", {"on": True})
    with pytest.raises(StoreError):
        await world.hub.commands.undo(ADMIN, None)
    await sleep(10)
    assert world.states["heating"]["target"] == 17

    await world.kill()
    world.store_locked = False
    await world.start()
    with pytest.raises(Refused, match="a later one may be missing"):
        await world.hub.commands.undo(ADMIN, None)
    assert world.states["pump"] == {"on": False}


@virtual
async def test_a_fade_out_that_a_crash_cuts_short_is_finished_and_its_level_is_kept(world):
    await world.order(ADMIN, "dimmer", {"brightness": 80})
    reply = await world.order(ADMIN, "dimmer", {"on": False}, transition=20)
    await sleep(10)
    await world.kill()
    await world.start()
    await sleep(1)
    assert world.states["dimmer"]["on"] is False
    [entry] = await world.hub.audit.entries("id = :id", {"id": reply["command"]}, 1)
    assert [outcome for _, outcome, _ in entry.outcomes] == ["in_progress", "unconfirmed"]

    await world.stop()
    await world.start()
    await world.order(ADMIN, "dimmer", {"on": True})
    assert world.states["dimmer"] == {"on": True, "brightness": 80}


@virtual
async def test_on_in_the_middle_of_a_fade_goes_to_the_full_level(world):
    for goal, level in (({"on": False}, 30), ({"brightness": 90}, 90)):
        await world.order(ADMIN, "dimmer", goal, transition=20)
        await sleep(10)
        [result] = (await world.order(ADMIN, "dimmer", {"on": True}))["results"]
        assert (result.outcome, result.state) == ("confirmed", {"on": True, "brightness": level})


@virtual
async def test_lock_it_is_not_answered_from_memory_while_the_link_hangs(world):
    world.set_link("hung")
    world.change("lock", locked=False)

    [result] = (await world.order(GUEST, "lock", {"locked": True}))["results"]

    assert result.outcome == "unconfirmed"


@virtual
async def test_timers_of_the_released_format_carry_over(world):
    await world.stop()
    caller = {"name": "owner", "door": "web", "scope": "admin", "command": 7, "approved": ["sim.lock"]}
    common = {"made": NOON - 5, "due": NOON + 30, "caller": caller}
    rows = [
        {"id": "a", "entity_id": "sim.lock", "intent": {"state": {"locked": True}}, "holds": {"locked": False}},
        {"id": "b", "entity_id": "sim.pump", "intent": {"state": {"on": "off"}}, "duration": 10.0},
    ]
    with closing(sqlite3.connect(world.folder / "lintel.db")) as database, database:
        bodies = [(row["id"], msgspec.json.encode(row | common).decode()) for row in rows]
        database.executemany("INSERT INTO documents VALUES ('timers', ?, ?)", bodies)
    world.change("lock", locked=False)
    await world.start()
    await sleep(60)

    assert sorted(written(world), key=str) == [{"locked": True}, {"on": False}, {"on": True}]


@virtual
async def test_asking_again_for_only_a_part_of_a_lease_still_puts_all_of_it_back(world):
    await world.order(ADMIN, "dimmer", {"brightness": 100}, duration=60)
    await world.order(ADMIN, "dimmer", {"on": True}, duration=120)
    await sleep(130)

    assert world.states["dimmer"] == {"on": True, "brightness": 30}


@virtual
async def test_a_light_switched_on_by_hand_during_an_outage_keeps_its_level(world):
    await world.order(ADMIN, "dimmer", {"on": False}, duration=10)
    world.set_link("down")
    world.change("dimmer", on=True, brightness=60)
    await sleep(30)
    world.set_link("up")
    await sleep(30)

    assert world.states["dimmer"] == {"on": True, "brightness": 60}
