import asyncio
import sqlite3
from contextlib import closing

import pytest

from adapters.larnitech.simulator import LarnitechSimulator
from adapters.larnitech.simulator.sample_homes import record
from tests.rules.home import (
    BATH,
    DOOR,
    DRY,
    FREEZER,
    LEAK,
    OFF,
    OPEN,
    RECORDS,
    SHUT,
    SHUT_OFF,
    SINK,
    VALVE,
    WET,
    alerts,
    window,
)
from tests.support.house import ToolError
from tests.support.programs import eventually

WARM = {"name": "Warm", "when": "temperature > -10", "notify": ["phone"]}
GARAGE = {"name": "Garage", "when": "open = true", "targets": ["Garage Door"], "notify": ["phone"]}


async def test_a_leak_reaches_phone_and_mail_and_then_an_all_clear(home):
    async with home.running(LEAK | {"notify": ["phone", "mail"]}) as house:
        await home.push(house, SINK, WET)
        assert await home.told(house) == ["Leak"]
        [alert] = (await house.call("get_overview"))["alerts"]
        assert (alert["state"], alert["entity"]) == ("firing", "villa.1-1")
        await eventually(lambda: house.hub.bulletins.latest["alerts"] == [alert])
        await home.push(house, SINK, DRY)
        assert await home.told(house) == home.mail.subjects == ["Leak", "All clear: Leak"]
        assert home.phone.messages[0]["message"] == home.mail.mails[0].body == "Water at Sink Sensor in Kitchen"
        assert (await house.call("get_overview"))["alerts"] == []


async def test_an_acknowledged_leak_stays_quiet_through_a_dropout_and_a_restart(home):
    async with home.running(LEAK, phone={"priority": "emergency"}) as house:
        await home.push(house, SINK, WET)
        await eventually(lambda: home.phone.ringing)
        await house.call("update_alert", alert="leak")
        await home.outage(house)
        assert await home.told(house) == ["Leak"]
        assert not home.phone.ringing
    async with home.running(LEAK | {"remind": 1}) as house:
        await asyncio.sleep(1.1)
        assert await home.told(house) == ["Leak"]
        assert [(each["state"], each["by"]) for each in await alerts(house)] == [("acknowledged", "token:admin")]


async def test_a_leak_that_is_there_at_first_start_moves_nothing_but_one_that_begins_in_an_outage_does(home):
    home.sim.push(SINK, WET)
    async with home.running(LEAK, SHUT_OFF) as house:
        assert await home.told(house) == ["Leak"]
        await home.outage(house)
        assert (await home.told(house), home.sim.writes) == (["Leak"], [])
        await home.outage(house, lambda: home.sim.push(BATH, WET))
        assert await home.told(house) == ["Leak", "Leak"]
        await eventually(lambda: home.sim.writes == [(VALVE, OFF)])


async def test_a_kill_during_the_wait_or_with_the_mail_server_down_loses_no_alert(home):
    rules = LEAK | {"notify": ["mail"]}, GARAGE | {"for": "3s"}
    await home.mail.stop()

    def stored():
        with closing(sqlite3.connect(home.folder / "data" / "lintel.db")) as store:
            return store.execute("SELECT count(*) FROM documents WHERE collection = 'alerts'").fetchone() == (2,)

    async with home.spawned(*rules) as house:
        await home.push(house, SINK, WET)
        await home.push(house, DOOR, OPEN)
        await eventually(stored)
        await house.kill()
    home.sim.push(SINK, DRY)
    await home.mail.start()
    async with home.running(*rules) as house:
        await eventually(lambda: home.phone.messages)
        assert await home.told(house) == ["Garage"]
    text = " ".join(f"{mail.subject} {mail.body}" for mail in home.mail.mails)
    assert (text.count("Water at Sink Sensor"), text.count("All clear")) == (1, 1)


async def test_a_value_that_flaps_a_thousand_times_makes_a_handful_of_messages(home):
    async with home.running(WARM, alerts={"fold": 0, "settle": 2}) as house:
        for _ in range(1000):
            for reading in (-9, -11):
                home.sim.push(FREEZER, {"state": reading})
                await asyncio.sleep(0)
        await eventually(lambda: house.hub.metrics.counters["rules_fired_total"] == 1000)
        await eventually(lambda: alerts(house, state="cleared"))
        assert len(await home.told(house)) <= 4
        assert home.phone.titles[-1] == "All clear: Warm"


async def test_an_alert_with_a_clearing_condition_ends_only_there(home):
    async with home.running(WARM | {"clear": "temperature < -15"}) as house:
        for reading in (-9, -12, -8, -14):
            await home.push(house, FREEZER, {"state": reading})
        assert await home.told(house) == ["Warm"]
        await home.push(house, FREEZER, {"state": -16})
        assert await home.told(house) == ["Warm", "All clear: Warm"]
        assert home.phone.messages[1]["message"] == "Freezer (Kitchen): temperature is -16 °C."


async def test_what_ends_before_its_wait_is_over_says_nothing(home):
    async with home.running(GARAGE | {"for": "10m"}) as house:
        await home.push(house, DOOR, OPEN)
        assert [each["state"] for each in await alerts(house)] == ["pending"]
        await home.push(house, DOOR, SHUT)
        assert await alerts(house) == await home.told(house) == []


async def test_a_dead_controller_is_one_alert_and_not_one_for_each_device(home):
    gone = {"name": "Gone", "when": "available = false", "notify": ["phone"]}
    async with home.running(gone, {"name": "Down", "when": "controller_offline", "notify": ["mail"]}) as house:
        await home.sim.stop()
        await eventually(lambda: home.phone.messages and home.mail.mails)
        await home.sim.start()
        await house.all_online()
        assert await home.told(house) == ["Gone", "All clear: Gone"]
        assert home.mail.subjects == ["Down", "All clear: Down"]
        assert home.phone.messages[0]["message"].startswith("villa is offline, because")


async def test_a_controller_that_is_down_from_the_first_start_is_reported(home):
    await home.sim.stop()
    async with home.running({"name": "Down", "when": "controller_offline", "notify": "phone"}, online=False):
        await eventually(lambda: home.phone.titles == ["Down"])


async def test_a_silent_sensor_is_reported_until_it_speaks(home):
    async with home.running({"name": "Mute", "when": "silent > 1s", "targets": "Freezer", "notify": "phone"}):
        await eventually(lambda: home.phone.titles == ["Mute"])
        home.sim.push(FREEZER, {"state": -17})
        await eventually(lambda: "All clear: Mute" in home.phone.titles)


async def test_the_hubs_own_groups_are_never_silent(home):
    async with home.running() as house:
        await house.call("save_group", name="Lamps", members=["Kitchen Lamp", "Porch Lamp"])
        assert (await house.call("save_rule", name="Mute", when="silent > 1h"))["tests"] == len(["villa", *RECORDS])


async def test_an_unanswered_alert_is_repeated_and_escalated(home):
    async with home.running(LEAK | {"remind": 1, "escalate_after": 0.3, "escalate_to": "mail"}) as house:
        await home.push(house, SINK, WET)
        await eventually(lambda: home.phone.titles[:2] == ["Leak", "Still: Leak"] and home.mail.mails)
        await home.push(house, SINK, DRY)
        await eventually(lambda: "All clear" in home.mail.subjects[-1] + home.mail.mails[-1].body)


async def test_a_snoozed_alert_comes_back(home):
    async with home.running(LEAK) as house:
        await home.push(house, SINK, WET)
        [alert] = await alerts(house)
        reply = await house.call("update_alert", alert=alert["id"], action="snooze", duration="0.5s")
        assert reply["alerts"][0]["state"] == "snoozed"
        await eventually(lambda: home.phone.titles == ["Leak", "Still: Leak"])


async def test_quiet_hours_hold_all_but_urgent_alerts(home):
    async with home.running(GARAGE, LEAK | {"urgent": True}, alerts={"quiet_hours": window(-600, 600)}) as house:
        await home.push(house, DOOR, OPEN)
        await home.push(house, SINK, WET)
        await eventually(lambda: home.phone.messages)
        assert [(each["title"], each["priority"]) for each in home.phone.messages] == [("Leak", "1")]
        await house.reconfigure(home.tables(GARAGE, LEAK, alerts={"quiet_hours": window(-600, 1.5)}))
        await eventually(lambda: home.phone.titles == ["Leak", "Garage"])


async def test_a_window_that_opens_finds_what_is_already_so_and_its_end_is_no_all_clear(home):
    async with home.running() as house:
        await home.push(house, DOOR, OPEN)
        await house.call("save_rule", **GARAGE, during=window(600, 1200))
        assert await alerts(house) == []
        await house.call("save_rule", name="Garage", during=window(1.5, 600))
        await eventually(lambda: home.phone.messages)
        await house.call("save_rule", name="Garage", during=window(600, 1200))
        assert await home.told(house) == ["Garage"]


async def test_a_burst_is_one_summary_within_pushovers_limits(home):
    flood = LarnitechSimulator(record(f"2:{n}", "leak-sensor", f"Drain {n}", "Cellar", WET) for n in range(1, 61))
    async with flood, home.running(LEAK, larnitech={"villa": flood.table()}) as house:
        assert await home.told(house) == ["Leak (60)"]
        assert home.phone.messages[0]["message"].endswith(" more")


async def test_a_token_sees_and_answers_only_the_alerts_of_its_areas(home):
    async with home.running(LEAK) as house, house.assistant("cook", areas=["Kitchen"]) as cook:
        await home.push(house, BATH, WET)
        assert (await cook.call("get_overview"))["alerts"] == (await cook.call("get_rules"))["rules"] == []
        with pytest.raises(ToolError, match="no active alert") as refusal:
            await cook.call("update_alert", alert="Leak")
        assert refusal.value.candidates == []


async def test_hiding_an_entity_withdraws_its_alert_with_no_all_clear(home):
    async with home.running(LEAK) as house:
        await home.push(house, SINK, WET)
        await house.reconfigure(home.tables(LEAK, entities={"villa.1-1": {"hidden": True}}))
        assert await home.told(house) == ["Leak"]
        assert await alerts(house) == house.hub.bulletins.latest["alerts"] == []


async def test_alerts_and_commands_go_on_while_the_store_cannot_be_written(home):
    async with home.running(LEAK, SHUT_OFF) as house:
        await house.hub.store.execute("PRAGMA query_only = ON")
        home.sim.push(SINK, WET)
        await eventually(lambda: home.phone.titles == ["Leak"] and home.sim.status(VALVE) == OFF)
        assert "store is failing" in (await house.call("update_alert", alert="Leak"))["warning"]


async def test_what_falls_due_at_start_is_sent_though_the_controller_is_down(home):
    async with home.running(LEAK) as house:
        await home.push(house, SINK, WET)
        await home.told(house)
    await home.sim.stop()
    async with home.running(LEAK | {"escalate_after": 0, "escalate_to": "mail"}, online=False) as house:
        await eventually(lambda: home.mail.subjects == ["Still: Leak"])
        assert [each["entity"] for each in await alerts(house)] == ["villa.1-1"]


async def test_an_alert_is_not_repeated_at_start_if_it_ended_meanwhile_or_was_hidden(home):
    async with home.running(LEAK) as house:
        for sensor in (SINK, BATH):
            await home.push(house, sensor, WET)
        await home.told(house)
    home.sim.push(SINK, DRY)
    rule = LEAK | {"escalate_after": 0, "escalate_to": "mail"}
    async with home.running(rule, entities={"villa.1-2": {"hidden": True}}) as house:
        assert (await home.told(house))[-1] == "All clear: Leak"
        assert home.mail.subjects == await alerts(house) == []


async def test_a_channel_that_is_added_to_a_rule_hears_of_its_open_alert_once(home):
    async with home.running() as house:
        await home.push(house, SINK, WET)
        for channels in ([], ["phone"], ["phone", "mail"], ["mail", "phone"]):
            await house.call("save_rule", name="Leak", when="leak", notify=channels)
            await home.told(house)
        assert home.phone.titles == home.mail.subjects == ["Leak"]


async def test_an_emergency_that_flaps_stops_ringing_when_it_recovers(home):
    async with home.running(LEAK, phone={"priority": 2}) as house:
        for status in (WET, DRY, WET, DRY):
            await home.push(house, SINK, status)
            await home.told(house)
            assert bool(home.phone.ringing) is (status is WET)
