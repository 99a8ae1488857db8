import asyncio
from itertools import count

import pytest
from msgspec.structs import replace

from bridge.tools.entities import find_entities, get_entity
from bridge.tools.overview import get_overview
from hub.access import Caller, Scope, Source
from hub.entities.consistent_reads import read_consistently
from hub.entities.naming import Naming
from hub.entities.registry import Registry
from hub.model import Device, Kind, Report
from hub.tasks import pause
from tests.support.villa import LOCK

OWNER = Caller(name="owner", source=Source.CLI, scope=Scope.ADMIN)


@pytest.fixture
def hub(home, monkeypatch):
    monkeypatch.setattr("hub.tasks.MAX_TURN", -1)
    monkeypatch.setattr("hub.tasks.in_batches.__defaults__", (1,))
    return home.app.wiring.hub


async def replies_with_a_change_in_each_pause(hub, read, change):
    lock = hub.registry.entities[LOCK]
    shut, replies = Report(lock.device, {"locked": True}), []
    for pauses in count():
        hub.registry.report("villa", shut)
        await hub.search.save()
        await read()
        reading = asyncio.create_task(read())
        for _ in range(pauses + 1):
            await asyncio.sleep(0)
        if reading.done():
            break
        change(hub.registry, shut)
        replies.append(await reading)
    assert replies
    return replies


def unlock(registry, shut):
    registry.update(LOCK, {"locked": False})


def hide(registry, shut):
    registry.report("villa", Report(replace(shut.device, hidden=True), shut.state))


def remove(registry, shut):
    registry.remove(LOCK)


@pytest.mark.parametrize("change", [unlock, hide, remove])
@pytest.mark.parametrize(
    "arguments", [{"query": "is everything locked"}, {"query": "which doors are unlocked"}, {"where": "locked = true"}]
)
async def test_a_search_answers_for_the_house_as_it_is_at_the_end(hub, arguments, change):
    async def read():
        return await find_entities(hub, OWNER, kind=Kind.LOCK, **arguments)

    shut = Report(hub.registry.entities[LOCK].device, {"locked": True})
    change(hub.registry, shut)
    expected = await read()
    hub.registry.report("villa", shut)

    for reply in await replies_with_a_change_in_each_pause(hub, read, change):
        assert reply == expected


async def test_the_overview_misses_no_lock_that_opens_while_it_is_read(hub, home):
    async def read():
        return await get_overview(home.app.wiring.toolbox, OWNER)

    for reply in await replies_with_a_change_in_each_pause(hub, read, unlock):
        assert [row["id"] for row in reply["problems"]["unlocked"]] == [LOCK]


async def test_an_entity_that_is_removed_while_it_is_looked_for_is_not_shown(hub):
    async def read():
        return await get_entity(hub, OWNER, "frnt door or skylight")

    for reply in await replies_with_a_change_in_each_pause(hub, read, remove):
        assert LOCK not in str(reply)


async def test_a_read_ends_in_a_house_that_changes_in_every_pause(monkeypatch):
    monkeypatch.setattr("hub.tasks.MAX_TURN", -1)
    registry, numbers = Registry(Naming()), count()

    def add():
        registry.report("home", Report(Device(key=str(next(numbers)), name="Lamp", kind=Kind.LIGHT)))

    async def read():
        asyncio.get_running_loop().call_soon(add)
        before = len(registry.entities)
        await pause()
        return before

    assert await read_consistently(registry, read) == len(registry.entities) > 0
