"""The history of many entities, its gaps and its causes."""

import time
from datetime import datetime

import pytest

from hub.history import recorder
from tests.history.records import at, clock_at, come_back, go_offline, replay
from tests.support.house import ToolError, running_house, spawned_house
from tests.support.programs import eventually
from tests.support.villa import BED_CEILING, CEILING, LEAK, SPOTS, THERMOMETER, WINDOW, tables

MAY_1 = {"since": "2025-05-01", "until": "2025-05-02"}


def changes_in(reply):
    return [(each.get("id"), each["field"], each["to"]) for each in reply["changes"]]


async def test_with_no_selector_it_lists_events_and_commands_but_not_readings(home):
    replay(home, THERMOMETER, "temperature", [(time.time(), 20)])
    replay(home, WINDOW, "open", [(time.time(), True)])
    await home.set(CEILING, on=True)
    with pytest.raises(ToolError):
        await home.set(CEILING, on="sideways")

    reply = await home.call("get_history", since="last night")

    assert [
        (*what, each["cause"], each.get("outcome"))
        for what, each in zip(changes_in(reply), reply["changes"], strict=True)
    ] == [
        (WINDOW, "open", True, "outside the hub", None),
        (None, "command", "set_state", "token:admin", "confirmed"),
        (CEILING, "on", True, "token:admin", None),
        (None, "command", "set_state", "token:admin", "refused"),
    ]
    assert changes_in(await home.call("get_history", area="Bedroom")) == [
        (THERMOMETER, "temperature", 20),
        (WINDOW, "open", True),
    ]


async def test_an_alert_is_on_the_timeline(home, villa):
    await home.call("save_rule", name="Flood", when="leak = true", message="Water at {name}")
    villa.push("3:2", {"state": "leakage"})

    async def alerted():
        return (LEAK, "alert", "Flood: Water at Under Sink") in changes_in(await home.call("get_history"))

    await eventually(alerted)


async def test_a_timeline_is_read_in_pages(home):
    for day, entity_id in enumerate([CEILING, BED_CEILING, SPOTS], 1):
        replay(home, entity_id, "on", [(f"2025-0{day}-01", True), (f"2025-0{day}-02", False)])
    asked = {"kind": "light", "since": "2025-01-01", "limit": 4}

    newer = await home.call("get_history", until="2025-06-01", **asked)
    older = await home.call("get_history", until=newer["more"].split("'")[1], **asked)

    assert [(each["id"], each["from"], each["to"]) for each in older["changes"] + newer["changes"]] == [
        (entity_id, *change) for entity_id in (CEILING, BED_CEILING, SPOTS) for change in ((None, True), (True, False))
    ]


async def test_a_timeline_shows_nothing_hidden_and_nothing_beyond_a_tokens_limits(home, villa):
    await home.call("set_state", targets=[CEILING, BED_CEILING, SPOTS], state={"on": True})
    home.hub.recorder.note_alert(None, "Cold: the house is cold")
    home.hub.recorder.note_alert(BED_CEILING, "Cold: the kitchen is cold")
    await home.reconfigure(tables(villa, entities={SPOTS: {"hidden": True}}))

    async with home.assistant("guest", "read", areas=["Bedroom"]) as guest:
        assert changes_in(await guest.call("get_history")) == [(BED_CEILING, "on", True)]
        assert "cold" not in str(await guest.call("get_history", target=BED_CEILING))
    assert {each[0] for each in changes_in(await home.call("get_history"))} == {None, CEILING, BED_CEILING}


async def test_an_offline_controller_is_a_gap(home):
    replay(home, CEILING, "on", [("2025-05-01", True)])
    go_offline(home, "2025-05-01T06:00")
    come_back(home, "2025-05-01T18:00")
    gap = {
        "from": "2025-05-01T06:00:00+02:00",
        "until": "2025-05-01T18:00:00+02:00",
        "reason": "the controller was offline",
    }

    one = await home.call("get_history", target=CEILING, field="on", bucket="12h", **MAY_1)
    many = await home.call("get_history", **MAY_1)

    assert (one["gaps"], one["covered"]) == ([gap], 0.5)
    assert [(each["seconds"], each["covered"]) for each in one["buckets"]] == [({"true": 6 * 3600}, 0.5)] * 2
    assert (many["gaps"], many["covered"]) == ([{"controller": "villa"} | gap], 0.5)


@pytest.mark.parametrize("killed", [False, True], ids=["stopped", "killed"])
async def test_the_time_that_the_hub_was_away_is_a_gap(villa, tmp_path, killed):
    async with running_house(tmp_path, tables(villa)):
        pass
    async with (spawned_house if killed else running_house)(tmp_path, tables(villa)) as home:
        alive = time.time()
        await home.set(CEILING, on=True)
        await home.call("get_history", target=CEILING)
        if killed:
            await home.kill()
    away = time.time()

    async with running_house(tmp_path, tables(villa)) as home:
        _, gap = (await home.call("get_history", target=CEILING))["gaps"]

    start, end = (datetime.fromisoformat(gap[edge]).timestamp() for edge in ("from", "until"))
    assert (gap["reason"], int(alive) <= start <= away, int(away) <= end) == ("the hub was not running", True, True)


async def test_changes_that_could_not_be_kept_are_a_gap(villa, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_WAITING", 300)
    async with running_house(tmp_path, tables(villa)) as home:
        await home.hub.recorder.flush()
        replay(home, CEILING, "on", [(at("2025-05-01") + 72 * turn, turn % 2 == 0) for turn in range(401)])
        with clock_at(home, "2025-05-01T18:00"):
            await home.hub.recorder.flush()

        reply = await home.call("get_history", target=CEILING, field="on", bucket="6h", **MAY_1)

    [gap] = reply["gaps"]
    assert (gap["from"][11:16], gap["until"][11:16], gap["reason"]) == ("06:00", "18:00", recorder.NOT_STORED)
    seconds = [{"true": 3 * 3600, "false": 3 * 3600}, None, None, {"true": 6 * 3600}]
    assert [each.get("seconds") for each in reply["buckets"]] == seconds


async def test_the_time_that_an_entity_was_hidden_is_a_gap(home, villa):
    await home.reconfigure(tables(villa, entities={CEILING: {"hidden": True}}))
    home.hub.registry.update(CEILING, {"on": True})
    await home.reconfigure(tables(villa))

    reply = await home.call("get_history", target=CEILING, field="on")

    assert (len(reply["gaps"]), [each["to"] for each in reply["changes"]]) == (1, [False, True])


@pytest.mark.parametrize("kind", ["scene", "sequence"])
async def test_a_cause_names_the_scene_and_a_scene_shows_its_runs(home, kind):
    await home.call(f"save_{kind}", name="Evening", steps=[{"targets": [BED_CEILING], "state": {"on": True}}])
    command = (await home.call("run_action", targets=["Evening"], action="activate"))["command"]
    await eventually(lambda: home.hub.registry.entities[BED_CEILING].state["on"])

    assert (await home.call("get_history", target=BED_CEILING))["changes"][-1]["via"] == f"{kind} Evening"
    runs = (await home.call("get_history", target="Evening"))["changes"]
    assert ("token:admin", command) in [(each["cause"], each.get("command")) for each in runs]
    async with home.assistant("guest", "read", areas=["Bedroom"]) as guest:
        assert (await guest.call("get_history", target=BED_CEILING))["changes"][-1]["via"] == f"a {kind}"


async def test_a_cause_names_the_undo(home):
    command = (await home.call("set_state", targets=[CEILING], state={"on": True}))["command"]
    await home.call("undo")

    changes = (await home.call("get_history", kind="light"))["changes"]

    assert [each.get("via") for each in changes] == [None, f"undo of command {command}"]
