import httpx2

from adapters.larnitech.simulator import LarnitechSimulator
from adapters.larnitech.simulator.sample_homes import record
from tests.support.house import running_house, spawned_house
from tests.support.programs import eventually
from tests.support.villa import (
    CEILING,
    GATE,
    KEY,
    LEAK,
    LOCK,
    RECORDS,
    THERMOMETER,
    WINDOW,
    tables,
)


def ids(problems, name):
    return [each["id"] for each in problems.get(name, ())]


async def test_problems_are_found_by_kind_and_state_not_by_name(tmp_path):
    misleading = [record(f"4:{n}", "lamp", "Open Door Lock Light", "Hall", {"state": "on"}) for n in (1, 2)]
    async with LarnitechSimulator(RECORDS + misleading) as sim, running_house(tmp_path, tables(sim)) as home:
        for address, status in {"2:1": {"state": "on"}, "3:3": {"state": "opened"}, "3:2": {"malfunction": 3}}.items():
            sim.push(address, status)
        await eventually(lambda: home.hub.registry.entities[LEAK].state.get("fault"))
        registry = home.hub.registry
        registry.update(KEY, {"battery": 7})
        registry.entities[THERMOMETER].reported_at -= 2 * 86400

        problems = (await home.call("get_overview"))["problems"]

    assert (ids(problems, "open"), ids(problems, "unlocked"), ids(problems, "faults")) == ([WINDOW], [LOCK], [LEAK])
    assert (ids(problems, "low_battery"), ids(problems, "stale")) == ([KEY], [THERMOMETER])
    assert [each["ids"] for each in problems["duplicate_names"]] == [["villa.4-1", "villa.4-2"]]


async def test_a_controller_that_is_down_at_start_is_unavailable_not_missing(villa, tmp_path):
    async with running_house(tmp_path, tables(villa)):
        await villa.stop()

    async with running_house(tmp_path, tables(villa), online=False) as home:
        thermometer = await home.call("get_entity", target="Thermometer")
        assert (thermometer["available"], thermometer["state"]) == (False, {"temperature": 19.5})
        problems = (await home.call("get_overview"))["problems"]
        assert problems["offline"] == ["villa"]
        assert set(ids(problems, "not_known_to_be_shut")) == {LOCK, GATE, WINDOW}
        assert not (await home.query("hub", "check_connection", controller="villa"))["online"]
        await villa.start()
        await home.all_online()
        assert "answer_ms" in await home.query("hub", "check_connection", controller="villa")


async def test_notes_are_served_with_the_docs_and_survive_a_restart(villa, tmp_path):
    async with running_house(tmp_path, tables(villa)) as home:
        await home.manage("hub", "add_note", text="The gate sticks in frost.", topic="larnitech/types")
        await home.manage("hub", "add_note", text="Never above 22 degrees.")

    async with running_house(tmp_path, tables(villa)) as home:
        topics = (await home.call("get_docs"))["topics"]
        page = await home.call("get_docs", topic="larnitech/types")
        other = await home.call("get_docs", topic="qlc")
    assert {
        f"{platform}/{name}"
        for platform in ("indigo", "larnitech", "qlc")
        for name in ("overview", "types", "bugs", "protocol")
    } <= set(topics)
    assert {note["text"] for note in page["notes"]} == {"The gate sticks in frost.", "Never above 22 degrees."}
    assert [note["text"] for note in other["notes"]] == ["Never above 22 degrees."]


async def test_a_bug_report_gives_nothing_of_the_house_away(home, villa):
    story = (
        f"drive gate in the Hall of villa stalls; key {villa.key} at {villa.url}, 192.0.2.7, box.local, me@example.org"
    )

    report = (await home.query("hub", "report_bug", description=story, target=GATE))["report"]

    assert "stalls" in report
    assert '"gate"' in report
    for private in ("drive", "Drive", "Hall", "villa", villa.key, "127.0.0.1", "192.0.2.7", "box.local", "example.org"):
        assert private not in report


async def test_the_hosts_health_and_the_log_are_operations(villa, tmp_path):
    async with spawned_house(tmp_path, tables(villa)) as home:
        await villa.stop()

        async def logged():
            return (await home.query("hub", "recent_log", level="warning"))["lines"]

        assert "villa is offline" in (await eventually(logged))[0]
        health = await home.query("hub", "host_health")
    assert 0 < health["hub"]["memory_mb"] < health["host"]["memory_mb"]["total"]


async def test_metrics_need_a_token(home):
    await home.set(CEILING, on=True)
    async with httpx2.AsyncClient(base_url=home.url, trust_env=False) as http:
        assert (await http.get("/metrics")).status_code == 401
        text = (await http.get("/metrics", headers={"Authorization": f"Bearer {home.token}"})).text

    assert 'lintel_controller_online{controller="villa"} 1.0' in text
    assert "lintel_command_seconds_count 1.0" in text


async def test_a_device_that_ignored_its_last_command_is_shown_until_it_follows(home, villa):
    async def ignored():
        return [each["id"] for each in (await home.call("get_overview"))["problems"].get("ignored_last_command", ())]

    villa.ignore("1:1")
    await home.set("villa.1-1", on=True)
    assert await ignored() == ["villa.1-1"]

    villa.ignore("1:1", False)
    await home.set("villa.1-1", on=True)
    assert await ignored() == []
