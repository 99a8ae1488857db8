import time

import pytest

from hub.errors import SetupError
from hub.history.retention import Retention
from tests.history.records import at, replay
from tests.support.house import running_house, spawned_house
from tests.support.programs import eventually
from tests.support.villa import (
    CEILING,
    HEATING,
    KEY,
    SOCKET,
    SPOTS,
    THERMOMETER,
    tables,
)


async def test_each_change_names_its_cause(home, villa):
    reply = await home.call("set_state", targets=[CEILING], state={"on": True})
    villa.push("1:1", {"state": "off"})
    await eventually(lambda: not home.hub.registry.entities[CEILING].state["on"])

    changes = (await home.call("get_history", target="kitchen ceiling"))["changes"]
    assert [(each["from"], each["to"], each["cause"], each.get("command")) for each in changes] == [
        (None, False, "found on connecting", None),
        (False, True, "token:admin", reply["command"]),
        (True, False, "outside the hub", None),
    ]


async def test_a_restart_adds_nothing_but_what_changed_meanwhile(villa, tmp_path):
    async with running_house(tmp_path, tables(villa)):
        pass
    villa.push("3:1", {"state": 25})

    async with running_house(tmp_path, tables(villa)) as home:
        assert [each["to"] for each in (await home.call("get_history", target=THERMOMETER))["changes"]] == [19.5, 25]
        assert len((await home.call("get_history", target=CEILING))["changes"]) == 1
    assert villa.writes == []


async def test_a_long_history_is_read_in_pages(home):
    replay(home, THERMOMETER, "temperature", [(at("2025-05-01") + step, step) for step in range(5)])
    asked = {"target": THERMOMETER, "since": "2025-05-01", "limit": 3}

    newer = await home.call("get_history", until="2025-05-02", **asked)
    older = await home.call("get_history", until=newer["more"].split("'")[1], **asked)

    assert [(each["from"], each["to"]) for each in older["changes"] + newer["changes"]] == [
        (None, 0),
        (0, 1),
        (1, 2),
        (2, 3),
        (3, 4),
    ]


async def test_a_mean_is_weighted_by_time_and_carries_into_a_quiet_bucket(home):
    replay(home, THERMOMETER, "temperature", [(at("2025-05-01T09:00"), 10), (at("2025-05-01T10:45"), 30)])

    reply = await home.call(
        "get_history",
        target=THERMOMETER,
        field="temperature",
        since="2025-05-01T10:00",
        until="2025-05-01T12:00",
        bucket="1h",
    )

    assert [(each["min"], each["max"], each["mean"]) for each in reply["buckets"]] == [(10, 30, 15), (30, 30, 30)]


async def test_days_follow_the_homes_clock_for_time_in_state_and_energy(home):
    replay(home, SOCKET, "on", [(at("2025-03-29T12:00"), True), (at("2025-03-31T06:00"), False)])
    meter = [("29T20:00", 100), ("30T08:00", 103), ("30T23:30", 104.5), ("31T01:00", 0.5), ("31T02:00", 2)]
    replay(home, SOCKET, "energy", [(at(f"2025-03-{when}"), kwh) for when, kwh in meter])

    short_day, next_day = (
        await home.call("get_history", target=SOCKET, since="2025-03-30", until="2025-04-01", bucket="1d")
    )["buckets"]

    assert (short_day["on"], short_day["energy"]) == ({"seconds": {"true": 23 * 3600}}, {"kwh": 4.5})
    assert (next_day["on"], next_day["energy"]) == ({"seconds": {"false": 18 * 3600, "true": 6 * 3600}}, {"kwh": 2})


async def test_history_says_where_its_record_begins(home):
    reply = await home.call("get_history", target=CEILING, since="2025-01-01", until="2025-01-02")

    assert (reply["changes"], reply["known_since"]) == ([], None)


async def stored(home, entity_id):
    changes = (await home.call("get_history", target=entity_id, since="2020-01-01", limit=2000))["changes"]
    return [each["to"] for each in changes]


async def test_old_numbers_are_thinned_and_older_changes_dropped(home):
    await home.hub.recorder.flush()
    hour = (time.time() - 30 * 86400) // 3600 * 3600
    ancient = [(hour - 500 * 86400 + step, step) for step in range(3)]
    replay(
        home,
        THERMOMETER,
        "temperature",
        ancient + [(hour + step, value) for step, value in enumerate([20, 25, 21, 5, 22, 23])],
    )
    replay(home, CEILING, "on", [(hour + step, step % 2 == 0) for step in range(6)])
    await home.hub.recorder.flush()

    await Retention(home.hub.store, lambda: home.hub.home).prune(time.time())

    assert await stored(home, THERMOMETER) == [2, 25, 5, 23, 19.5]
    assert len(await stored(home, CEILING)) == 7


async def test_a_clock_that_leaps_ahead_does_not_wipe_history(home):
    replay(home, THERMOMETER, "temperature", [(time.time() - 100 + step, step) for step in range(9)])
    before = await stored(home, THERMOMETER)
    retention = Retention(home.hub.store, lambda: home.hub.home)

    await retention.prune(time.time())
    await retention.prune(time.time() + 50 * 365 * 86400)

    assert await stored(home, THERMOMETER) == before


async def test_a_watch_returns_what_moved_since_its_cursor(home, villa):
    cursor = (await home.call("watch_changes"))["cursor"]
    villa.push("3:4", {"hex": "0xFC00"})
    villa.push("1:2", {"state": "on", "level": 60})
    await eventually(lambda: home.hub.registry.entities[SPOTS].state["on"])

    reply = await home.call("watch_changes", cursor=cursor)

    assert [
        (each["id"], each.get("event") or (each["field"], each["from"], each["to"])) for each in reply["changes"]
    ] == [
        (KEY, "press"),
        (SPOTS, ("on", False, True)),
        (SPOTS, ("brightness", 40, 60)),
    ]
    assert await home.call("watch_changes", cursor=reply["cursor"]) == {"cursor": reply["cursor"], "changes": []}


async def test_a_watch_says_when_it_missed_changes(home):
    cursor = (await home.call("watch_changes"))["cursor"]
    replay(home, THERMOMETER, "temperature", [(time.time(), step) for step in range(5001)])

    assert "only the last 5000" in (await home.call("watch_changes", cursor=cursor))["missed"]
    assert "restarted" in (await home.call("watch_changes", cursor="abcdef-3"))["missed"]


async def test_what_changed_after_a_kill_is_recorded_though_the_last_known_state_is_stale(villa, tmp_path):
    async with running_house(tmp_path, tables(villa)):
        pass
    async with spawned_house(tmp_path, tables(villa)) as home:
        await home.set(CEILING, on=True)
        assert await stored(home, CEILING) == [False, True]
        await home.kill()
    villa.push("1:1", {"state": "off"})

    async with running_house(tmp_path, tables(villa)) as home:
        assert await stored(home, CEILING) == [False, True, False]


async def test_a_new_unit_converts_the_history_and_is_refused_while_a_scene_holds_the_old_one(villa, tmp_path):
    fahrenheit = tables(villa, hub={"temperature_unit": "F"})
    async with running_house(tmp_path, tables(villa)) as home:
        await home.call("save_scene", name="Hot", steps=[{"targets": HEATING, "state": {"target": 32}}])
        warmer = await home.call("set_state", targets=HEATING, state={"target": 22})
        await home.reconfigure(fahrenheit)
        assert "restarted" in (await home.call("get_overview"))["problems"]["hub"]["config"]
    with pytest.raises(SetupError, match="scenes or sequences hold temperatures in °C"):
        async with running_house(tmp_path, fahrenheit):
            pass
    async with running_house(tmp_path, tables(villa)) as home:
        await home.manage("hub", "delete_saved", target="Hot")

    async with running_house(tmp_path, fahrenheit) as home:
        assert await stored(home, THERMOMETER) == [67.1]
        assert (await home.call("undo", command=warmer["command"]))["cannot_undo"][0]["id"] == HEATING
