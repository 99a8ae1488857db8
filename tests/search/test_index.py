import asyncio
from contextlib import closing, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.search.homes import furnish
from hub.access import Caller, Scope, Source
from hub.entities.naming import Naming
from hub.entities.selection import Selection, Selector
from hub.entities.sweeps import can_do
from hub.errors import Refused, StoreError
from hub.metrics import Metrics
from hub.model import Device, Intent, Kind, Report
from hub.search import Search
from hub.secrets import remember_secret
from hub.settings import AreaSettings
from hub.store import Store
from hub.tasks import end
from tests.support.programs import eventually

ROOMS = {"Kitchen": {"1": "light: Spots", "2": "light: Pendant"}, "Hall": {"3": "light: Lantern"}}


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path, Metrics())) as store:
        yield store


def anything(entity):
    return True


def keys(entities):
    return sorted(entity.device.key for entity in entities)


def describe(registry, key, name, area, **more):
    registry.report("home", Report(Device(key=key, name=name, kind=Kind.LIGHT, area=area, **more)))


def stored(store, word):
    return len(store.read("SELECT rowid FROM search WHERE search MATCH ?", (word,)))


async def writes_so_far(store):
    return await store.write(lambda connection: connection.total_changes)


async def test_a_restart_and_a_change_of_state_write_nothing(store):
    await Search(furnish(ROOMS), store).index.save()
    before = await writes_so_far(store)

    registry = furnish(ROOMS)
    search = Search(registry, store)
    registry.update("home.1", {"on": True})
    await search.index.save()

    assert await writes_so_far(store) == before
    assert keys(search.find("kitchen lights that are on", anything)) == ["1"]


async def test_a_write_never_sees_a_row_that_is_out_of_date(store):
    registry = furnish(ROOMS)
    search = Search(registry, store)
    await search.index.save()
    assert keys(search.resolve("kitchen lights", anything).entities) == ["1", "2"]

    describe(registry, "1", "Downlights", "Hall")
    describe(registry, "4", "Cooker Hood", "Kitchen")
    registry.remove("home.2")

    for each in (search, Search(registry, store)):
        assert keys(each.resolve("kitchen lights", anything).entities) == ["4"]
        assert keys(each.find("cooker", anything)) == ["4"]
        with pytest.raises(Refused):
            each.resolve("Pendant", anything)


async def test_the_stored_rows_follow_the_house(store):
    registry = furnish(ROOMS)
    search = Search(registry, store)
    running = asyncio.create_task(search.run())
    await eventually(lambda: stored(store, "kitchen") == 2)

    for name in ("Globe", "Spots", "Orb"):
        describe(registry, "1", name, "Kitchen")
        await asyncio.sleep(0)
    registry.remove("home.3")
    describe(registry, "3", "Lantern", "Hall")
    registry.remove("home.2")

    await eventually(lambda: (stored(store, "orb"), stored(store, "kitchen"), stored(store, "lantern")) == (1, 1, 1))
    assert keys(search.find("lights", anything)) == ["1", "3"]
    running.cancel()


async def test_a_full_disk_loses_no_entity_and_the_rows_are_written_later(store):
    registry = furnish(ROOMS)
    search = Search(registry, store)
    await search.index.save()
    await store.execute("PRAGMA max_page_count = 1")
    for number in range(10, 310):
        describe(registry, str(number), f"Bollard {number}", "Garden")

    with pytest.raises(StoreError, match="full"):
        await search.index.save()
    assert len(search.resolve("garden lights", anything).entities) == len(search.find("bolard", anything)) == 300

    await store.execute("PRAGMA max_page_count = 100000")
    await search.index.save()
    assert stored(store, "bollard") == len(search.find("bollards", anything)) == 300


@pytest.mark.parametrize("asked_before", [False, True])
async def test_an_index_that_cannot_be_read_is_done_without(store, asked_before):
    search = Search(furnish(ROOMS), store)
    await search.index.save()
    if asked_before:
        search.find("lantern", anything)
    await store.execute("DROP TABLE search")

    assert keys(search.resolve("kitchen lights", anything).entities) == ["1", "2"]


async def test_a_secret_is_not_indexed(store):
    remember_secret("tangerinequokka")
    registry = furnish(ROOMS)
    describe(registry, "4", "Camera tangerinequokka", "Hall", notes="The login is tangerinequokka, says the installer")
    search = Search(registry, store)
    await search.index.save()

    assert keys(search.find("installer", anything)) == ["4"]
    assert search.find("tangerine", anything) == []
    assert not any(b"quokka" in path.read_bytes() for path in store.path.parent.iterdir())


async def test_common_words_are_read_ahead_and_stay_current(store, monkeypatch):
    registry = furnish({f"Room {n}": {str(n): "light: Bollard"} for n in range(150)})
    await Search(registry, store).save()
    search = Search(registry, store)
    await search.save()
    describe(registry, "0", "Lantern", "Room 0")
    describe(registry, "new", "Bollard", "Room 0")
    registry.remove("home.1")
    asked = []
    monkeypatch.setattr(store, "read", lambda _, key: asked.append(key[1]) or [("[]",)])

    assert keys(search.find("bollard", anything)) == sorted([*map(str, range(2, 150)), "new"])
    assert "bollard" not in asked


async def test_a_long_search_pauses_and_does_not_return_what_was_hidden_meanwhile(store, monkeypatch):
    registry = furnish({"Garden": {str(n): f"light: Bollard {n}" for n in range(600)}})
    search = Search(registry, store)
    found = (await search.answer("bollard", anything)).found
    monkeypatch.setattr("hub.tasks.MAX_TURN", 0)
    asyncio.get_running_loop().call_soon(lambda: describe(registry, "0", "Bollard 0", "Garden", hidden=True))

    assert keys(await found.first(3, lambda entity: not entity.hidden)) == ["1", "10"]


def test_a_plural_that_a_crowd_shares_is_refused_unless_it_is_in_one_area(store):
    registry = furnish({"Garden": {str(n): f"light: Path Spot {n}" for n in range(120)}})
    search = Search(registry, store)
    assert len(search.resolve("spots", anything).entities) == 120

    describe(registry, "last", "Wall Spot", "Hall")
    with pytest.raises(Refused, match="several areas"):
        search.resolve("spots", anything)


@pytest.mark.parametrize(
    ("target", "state", "count", "first"),
    [
        ("the door", {"locked": True}, 1, "Door Lock"),
        ("the ceiling spots", {"on": True}, 1, "Ceiling Spots"),
        ("sprinklers", {"on": True}, 120, "Zone 0"),
    ],
)
def test_words_that_hundreds_share_still_name_what_they_single_out(store, monkeypatch, target, state, count, first):
    rooms = {f"Room {n}": {f"d{n}": f"door: Door Contact {n}", f"s{n}": f"light: Ceiling Spot {n}"} for n in range(510)}
    rooms["Garden"] = {f"z{n}": f"sprinkler: Zone {n}" for n in range(120)}
    rooms["Shed"] = {"1": "lock: Door Lock", "2": "light: Ceiling Spots", "3": "temperature: Sprinklers Water"}
    registry = furnish(rooms)
    selection = Selection(registry, Search(registry, store), lambda group: ())
    asked = []
    monkeypatch.setattr("hub.entities.selection.can_do", lambda *move: asked.append(move) or can_do(*move))
    caller = Caller(name="owner", source=Source.CLI, scope=Scope.ADMIN)

    chosen = selection.choose(caller, Selector(targets=(target,)), Intent(state)).entities

    assert (len(chosen), chosen[0][0].name) == (count, first)
    assert len(asked) < 10


def test_a_floor_that_only_a_hidden_device_reports_is_followed(store):
    registry = furnish(ROOMS)
    search = Search(registry, store)
    describe(registry, "4", "Relay", "Kitchen", floor="Upstairs")
    assert keys(search.resolve("lights upstairs", anything).entities) == ["1", "2", "4"]

    describe(registry, "4", "Relay", "Kitchen", floor="Cellar", hidden=True)

    assert search.match("lights upstairs", anything) is None
    assert keys(search.resolve("cellar lights", anything).entities) == ["1", "2"]


AREAS = st.sampled_from(["Kitchen", "Hall", "Guest Room"])
STEPS = st.one_of(
    st.tuples(st.just("describe"), st.sampled_from("123"), st.sampled_from(["Spots", "Globe", "E-Bike"]), AREAS),
    st.tuples(st.just("remove"), st.sampled_from("123")),
    st.tuples(st.just("floor"), AREAS, st.sampled_from(["Upstairs", "Cellar"])),
    st.tuples(st.sampled_from(["ask", "wait", "restart"])),
)
PHRASES = (
    "spots",
    "e-bike",
    "kitchen lights",
    "hall globe",
    "lights upstairs",
    "everything in the cellar",
    "guest room",
)


def answers(search):
    found = [search.find(phrase, anything) for phrase in PHRASES]
    for phrase in PHRASES:
        with suppress(Refused):
            found.append((phrase, search.resolve(phrase, anything)))
    return found


@settings(max_examples=60)
@given(st.lists(STEPS, max_size=15))
def test_answers_after_any_changes_are_those_of_a_new_index(steps):
    async def play(store, empty):
        registry = furnish(ROOMS)
        search = Search(registry, store)
        running = asyncio.create_task(search.run())
        for step, *details in (*steps, ("ask",)):
            await asyncio.sleep(0.002 if step == "wait" else 0)
            if step == "describe":
                describe(registry, *details)
            elif step == "remove":
                registry.remove(f"home.{details[0]}")
            elif step == "floor":
                registry.rename(Naming(areas={details[0]: AreaSettings(floor=details[1])}))
            elif step == "restart":
                await end(running)
                search = Search(registry, store)
                running = asyncio.create_task(search.run())
            elif step == "ask":
                assert answers(search) == answers(Search(registry, empty))
        await end(running)

    with closing(Store(None)) as store, closing(Store(None)) as empty:
        asyncio.run(play(store, empty))
        assert not store.failing
